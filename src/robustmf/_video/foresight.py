"""What is known of a recording before it streams: a sample of it, and the empty scene if given."""

from os import PathLike
from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from robustmf._files.frames.source import FrameSource
from robustmf._files.images import flattened, read_pages
from robustmf._video.memory import Foresight, Glimpse
from robustmf._video.options import plain_frame
from robustmf._video.tuning import TUNING
from robustmf._video.windows import window_lengths

# A picture, a picture's file, or the start and end of a span.
KnownBackground: TypeAlias = ArrayLike | str | PathLike[str] | None


def foresight_of(
    clip: FrameSource | None, frame: np.ndarray, background: KnownBackground
) -> Foresight:
    """`frame` is any frame of the recording, and `clip` all of it if it can be read twice."""
    long = clip is not None and (clip.length_hint or np.inf) > window_lengths(frame)[1]
    sample = _glimpses(clip, TUNING.scene_sample) if clip and long else []
    if background is None:
        return Foresight(sample)
    if isinstance(background, str | PathLike):
        background = flattened(next(read_pages(Path(background))))
    if np.shape(background) != (2,):
        return Foresight(sample, [Glimpse.of(0, _like(frame, background))])
    if clip is None:
        raise ValueError("a stream has no times, so its background must be a picture, not a span")
    start, end = np.asarray(background, float).tolist()
    return Foresight(sample, _glimpses(clip.between(start, end), TUNING.window_sample))


def _glimpses(clip: FrameSource, count: int) -> list[Glimpse]:
    """Every fourth keeps its full size, for the background's detail."""
    return [
        Glimpse.of(position, plain_frame(pixels, f"frame {position}"), keep=index % 4 == 0)
        for index, (position, pixels) in enumerate(clip.sample(count))
    ]


def _like(frame: np.ndarray, background: ArrayLike) -> np.ndarray:
    picture = plain_frame(background, "the background")
    if picture.shape[:2] != frame.shape[:2]:
        raise ValueError(
            f"the background is {picture.shape[1]} x {picture.shape[0]} pixels, but the frames "
            f"are {frame.shape[1]} x {frame.shape[0]}"
        )
    return picture
