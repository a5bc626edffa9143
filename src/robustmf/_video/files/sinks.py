"""The outputs that have a picture for every frame, at the input's size."""

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from robustmf._files.frames.source import FrameSource
from robustmf._files.images import Picture, write_picture
from robustmf._video.files.sound import sound_of
from robustmf._video.files.thumbnails import Thumbnails
from robustmf._video.files.writers import browser_video, lossless_video, mask_video
from robustmf._video.stream import Chunk

Sink = Callable[[Chunk, list[float]], None]


def refuse_unwritable(clip: FrameSource, outputs: Collection[str]) -> None:
    lossless = {"background.mkv", "foreground.mkv"}.intersection(outputs)
    if lossless and clip.dtype not in (np.uint8, np.uint16):
        raise ValueError(f"video files hold 8 or 16 bits a value, but the input is {clip.dtype}")


def opened(
    stack: ExitStack,
    folder: Path,
    outputs: Collection[str],
    clip: FrameSource,
    thumbnails: Thumbnails,
    threads: int,
) -> Iterator[Sink]:
    """A sink for each of the `outputs` that is made here; `stack` closes their files."""
    sound = stack.enter_context(closing(sound_of(clip)))
    videos: dict[str, tuple[Callable, Callable[[Chunk, int], Any]]] = {
        "mask.mkv": (mask_video, lambda chunk, i: chunk._runs[i]),
        "foreground.mkv": (
            lossless_video,
            lambda chunk, i: _cut_out(chunk.frame_of(i), chunk.mask_of(i)),
        ),
        "background.mkv": (lossless_video, lambda chunk, i: chunk.background_of(i)),
        "removed.mp4": (
            partial(browser_video, aspect=clip.aspect, threads=threads, sound=sound),
            lambda chunk, i: thumbnails.display(chunk.background_of(i)),
        ),
    }
    for name, (writer, picture) in videos.items():
        if name in outputs:
            yield partial(_to_video, stack.enter_context(writer(folder / name, clip.rate)), picture)
    if "masks" in outputs:
        (folder / "masks").mkdir()
        yield partial(_to_pictures, folder / "masks")


def number_masks(folder: Path, numbers: Iterable[int]) -> None:
    """Name the masks by their frames' numbers, which are known once all have been read."""
    for position, number in enumerate(numbers):
        (folder / f"{position}.png").rename(folder / f"bin{number:06}.png")


def _to_video(
    write: Callable, picture: Callable[[Chunk, int], Any], chunk: Chunk, times: list[float]
) -> None:
    for index, seconds in enumerate(times):
        write(picture(chunk, index), seconds)


def _to_pictures(folder: Path, chunk: Chunk, times: list[float]) -> None:
    for position, mask in enumerate(chunk.mask, chunk.start):
        write_picture(folder / str(position), Picture(mask))


def _cut_out(pixels: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """RGBA that is clear, and black for players that ignore alpha, outside the mask."""
    cut = np.zeros((*mask.shape, 4), pixels.dtype)
    inside = np.flatnonzero(mask)
    cut.reshape(-1, 4)[inside, :3] = pixels.reshape(mask.size, -1)[inside]
    cut.reshape(-1, 4)[inside, 3] = np.iinfo(pixels.dtype).max
    return cut
