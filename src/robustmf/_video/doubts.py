"""The stretches of a video that the model does not explain."""

from typing import NamedTuple

from robustmf._video.chunk import Chunk


class Doubt(NamedTuple):
    """Frames from `start` up to `stop`, by index, that the model does not explain; and why."""

    start: int
    stop: int
    why: str


def add_doubt(doubts: list[Doubt], chunk: Chunk) -> None:
    """Note the next chunk's doubt, if it has one. One that goes on from the last joins it."""
    if chunk.doubt:
        goes_on = doubts and (doubts[-1].stop, doubts[-1].why) == (chunk.start, chunk.doubt)
        start = doubts.pop().start if goes_on else chunk.start
        doubts.append(Doubt(start, chunk.start + len(chunk), chunk.doubt))
