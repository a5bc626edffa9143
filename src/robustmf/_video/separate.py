"""A whole clip separated in one call."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from robustmf._engine.backends.cluster import is_lazy
from robustmf._engine.backends.cuda import is_on_device
from robustmf._engine.backends.threads import entry_point
from robustmf._engine.memory import require_memory
from robustmf._engine.progress import progress_bars, report
from robustmf._files.frames.open import open_frames
from robustmf._files.frames.source import FrameSource
from robustmf._files.frames.video import VideoFile
from robustmf._files.images import resized
from robustmf._video.chunk import Chunk
from robustmf._video.device_frames import DeviceFrames, suits_device
from robustmf._video.options import checked_settings, watched_region
from robustmf._video.scale import Intake, working_shape
from robustmf._video.stream import chunks_of
from robustmf._video.window import DEFAULT_METHOD

_ADVICE = "Use start and end, or `separate_stream` or `robustmf video`, which take any length."


class Separation:
    """A clip's foreground and background. Each array is made when it is first read.

    Attributes
    ----------
    mask : bool array, frames x height x width
    probability : float32 array of the same shape; above one half in the mask
    background : each frame without its foreground, in the frames' type
    times : each frame's time in a video file, in seconds; otherwise its index
    cuts : the indexes of the frames at which a new scene starts
    aligned : for each frame, whether the camera moved and was followed
    """

    def __init__(self, chunks: list[Chunk], times: np.ndarray) -> None:
        self._chunks, self.times = chunks, times
        lengths = [len(chunk) for chunk in chunks]
        self.cuts = np.flatnonzero(np.diff(np.repeat([c.scene for c in chunks], lengths))) + 1
        self.aligned = np.repeat([chunk.moving for chunk in chunks], lengths)

    def __repr__(self) -> str:
        height, width = self._chunks[0].shape
        return f"<Separation of {len(self.times)} frames of {width} x {height}>"

    @cached_property
    def mask(self) -> np.ndarray:
        return self._joined("mask", lambda chunk: chunk.mask)

    @cached_property
    def probability(self) -> np.ndarray:
        return self._joined("probability", lambda chunk: chunk.probability)

    @cached_property
    def background(self) -> np.ndarray:
        return self._joined("background", _full_size_background)

    def _joined(self, name: str, part_of: Callable[[Chunk], np.ndarray]) -> np.ndarray:
        whole = np.empty(0)
        for chunk in self._chunks:
            part = part_of(replace(chunk))  # The copy takes its cached arrays with it when it goes.
            if chunk.start == 0:
                require_memory(len(self.times) * part[0].nbytes, f"The clip's {name}", _ADVICE)
                whole = np.empty((len(self.times), *part.shape[1:]), part.dtype)
            whole[chunk.start : chunk.start + len(chunk)] = part
        return whole


def _full_size_background(chunk: Chunk) -> np.ndarray:
    return np.stack([resized(picture, chunk.shape) for picture in chunk.background])


def _open(source: Any, start: float | None, end: float | None, device: str) -> FrameSource:
    if is_lazy(source):
        raise ValueError(
            "separate_video will not collect a Dask array unasked. Pass source.compute() if it "
            "fits in memory, or its frames to `separate_stream`, which shares out the windows."
        )
    if device == "cuda" and suits_device(source):
        return DeviceFrames(source, start, end)
    if is_on_device(source):
        raise ValueError("the frames are on the GPU: set device='cuda', or copy them to the host")
    clip = open_frames(source)
    if start is None and end is None and isinstance(clip, VideoFile):
        return clip
    return open_frames(source, start, end, rate=None if isinstance(clip, VideoFile) else 1)


@entry_point
def separate_video(
    source: Any,
    *,
    start: float | None = None,
    end: float | None = None,
    roi: Any = None,
    sensitivity: float = 0.5,
    method: str = DEFAULT_METHOD,
    n_jobs: int | None = None,
    device: str = "cpu",
    verbose: bool = False,
) -> Separation:
    """Separate a video into its background and the objects that move over it.

    Parameters
    ----------
    source : a video file, a folder of pictures, or an array of frames x height x width, with or
        without colour channels last. Any type and units will do; NaN marks a missing pixel.
    start, end : the part to use: seconds of a video file, or indexes of pictures or an array.
    roi : where to look: (x, y, width, height) in pixels, or a mask that is true there.
    sensitivity : from 0 to 1; higher marks fainter objects, and more noise.
    method : the class name of the model. Any but the default is fitted to the plain frames x
        pixels matrix, which is far slower, and grades no pixel between in and out.
    n_jobs : threads; None is every core. The result does not depend on it.
    device : "cpu" or "cuda".
    verbose : whether to show a progress bar.
    """
    settings = checked_settings(sensitivity, method, device, n_jobs)
    clip = _open(source, start, end, device)
    height, width = clip.shape[:2]
    size = working_shape(height, width)
    watched_region(roi, (height, width), size)  # A bad one fails before any frame is fitted.
    frames = (frame.pixels for frame in clip.read(size))
    chunks: list[Chunk] = []
    with progress_bars(verbose):
        for chunk in chunks_of(frames, Intake(copy=False), (height, width), roi, settings):
            chunks.append(replace(chunk, _frames=()))
            report("Separating", chunk.start + len(chunk), clip.length_hint)
    return Separation(chunks, np.array(clip.times))
