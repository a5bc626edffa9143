"""A whole clip separated in one call."""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from robustmf._engine.backends.cluster import is_lazy
from robustmf._engine.backends.cuda import is_on_device, to_device
from robustmf._engine.backends.threads import entry_point, thread_count
from robustmf._engine.memory import require_memory
from robustmf._engine.portable import to_host
from robustmf._engine.progress import progress_bars, report
from robustmf._files.frames.open import is_video_file, open_frames
from robustmf._files.frames.source import FrameSource
from robustmf._video.chunk import Chunk
from robustmf._video.doubts import Doubt, add_doubt
from robustmf._video.foresight import KnownBackground
from robustmf._video.model.scene import NO_PLANES, View
from robustmf._video.options import DEFAULT_METHOD
from robustmf._video.runs import painted
from robustmf._video.stream import separate_source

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
    doubts : the stretches that the model does not explain, each with `start`, `stop` and `why`
    """

    def __init__(self, chunks: Iterable[Chunk], clip: FrameSource) -> None:
        self._chunks: list[Chunk] = []
        self.doubts: list[Doubt] = []
        for chunk in chunks:
            # The frames themselves are let go.
            views = [View(NO_PLANES, warp=view.warp) for view in chunk._views]
            self._chunks.append(replace(chunk, _views=views))
            add_doubt(self.doubts, chunk)
            report("Separating", chunk.start + len(chunk), clip.length_hint)
        facts = [(chunk.scene, chunk.moving, len(chunk)) for chunk in self._chunks]
        scenes, moving, lengths = zip(*facts, strict=True)
        self.times, self.aligned = np.array(clip.times), np.repeat(moving, lengths)
        self.cuts = np.flatnonzero(np.diff(np.repeat(scenes, lengths))) + 1

    def __repr__(self) -> str:
        height, width = self._chunks[0].shape
        return f"<Separation of {len(self.times)} frames of {width} x {height}>"

    @cached_property
    def mask(self) -> NDArray[np.bool_]:
        require_memory(
            len(self.times) * math.prod(self._chunks[0].shape), "The clip's mask", _ADVICE
        )
        return painted([runs for chunk in self._chunks for runs in chunk._runs])

    @cached_property
    def probability(self) -> NDArray[np.float32]:
        return self._joined("probability", Chunk.probability_of)

    @cached_property
    def background(self) -> np.ndarray:
        return self._joined("background", Chunk.background_of)

    def _joined(self, name: str, picture_of: Callable[[Chunk, int], np.ndarray]) -> np.ndarray:
        first = picture_of(self._chunks[0], 0)
        require_memory(len(self.times) * first.nbytes, f"The clip's {name}", _ADVICE)
        whole = np.empty((len(self.times), *first.shape), first.dtype)
        for chunk in self._chunks:
            for index in range(len(chunk)):
                whole[chunk.start + index] = picture_of(chunk, index)
        return whole


def _open(source: Any, start: float | None, end: float | None, n_jobs: int | None) -> FrameSource:
    if is_lazy(source):
        raise ValueError(
            "separate_video will not collect a Dask array unasked. Pass source.compute() if it "
            "fits in memory, or its frames to `separate_stream`, which shares out the work."
        )
    source = to_host(to_device(source)) if is_on_device(source) else source
    rate = None if is_video_file(source) else 1
    return open_frames(source, start, end, rate=rate, threads=thread_count(n_jobs))


@entry_point
def separate_video(
    source: ArrayLike | str | PathLike[str],
    *,
    start: float | None = None,
    end: float | None = None,
    background: KnownBackground = None,
    roi: ArrayLike | None = None,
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
    background : the empty scene, if it is known: a picture, a picture's file, or the (start, end)
        of a span that shows it, which may lie outside the part that is used.
    roi : where to look: (x, y, width, height) in pixels, or a mask that is true there.
    sensitivity : from 0 to 1; higher marks fainter objects, and more noise.
    method : the class name of the model. Any but the default is fitted to the plain frames x
        pixels matrix, which is far slower, and grades no pixel between in and out.
    n_jobs : threads; None is every core. The result does not depend on it.
    device : "cpu" or "cuda".
    verbose : whether to show a progress bar.

    Examples
    --------
    >>> frames, truth, _ = robustmf.datasets.make_video(40, 72, 96, random_state=0)
    >>> robustmf.metrics.f_measure(robustmf.separate_video(frames).mask, truth) > 0.9
    True
    """
    clip = _open(source, start, end, n_jobs)
    chunks = separate_source(
        clip,
        background=background,
        sensitivity=sensitivity,
        roi=roi,
        method=method,
        n_jobs=n_jobs,
        device=device,
    )
    with progress_bars(verbose):
        return Separation(chunks, clip)
