"""Separate a stream of frames in memory that does not grow with its length.

The model is carried from window to window on the caller's thread. Judging frames by it, which is
most of the work, spreads over threads or a Dask cluster.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, groupby
from operator import call
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from robustmf._engine.backends.cluster import current_client
from robustmf._engine.backends.jobs import job_map
from robustmf._engine.backends.threads import entry_point
from robustmf._files.frames.source import FrameSource
from robustmf._video import named
from robustmf._video.chunk import Chunk, Outcome, Packed, Painter
from robustmf._video.foresight import KnownBackground, foresight_of
from robustmf._video.memory import Foresight, SceneMemory
from robustmf._video.model.filters import Shape
from robustmf._video.model.levels import Levels, shrink_factor
from robustmf._video.model.scene import Scene, View
from robustmf._video.options import DEFAULT_METHOD, Settings, checked_settings, watched_region
from robustmf._video.tuning import TUNING
from robustmf._video.windows import Window, alike, windows_of

__all__ = ["Chunk", "separate_source", "separate_stream"]

_CHUNK_FRAMES, _CHUNK_PIXELS = 32, 1 << 23
# Each job in flight keeps its frames in memory.
_JOBS_ON_THREADS = 8
_COVERED = (
    "Nearly all of the picture differs from the background: it is hidden, or the light or the "
    "view has changed in a way that the model does not follow."
)


class _Job(NamedTuple):
    """Frames for a worker, and what stays behind until their results come back."""

    work: Callable[[], Outcome]
    scene: int
    painter: Painter
    views: list[View]
    fit: dict[str, Any]
    doubt: str | None


@entry_point
def separate_stream(
    frames: Iterable[ArrayLike],
    *,
    shape: Shape | None = None,
    background: KnownBackground = None,
    sensitivity: float = 0.5,
    roi: ArrayLike | None = None,
    method: str = DEFAULT_METHOD,
    n_jobs: int | None = None,
    device: str = "cpu",
) -> Iterator[Chunk]:
    """Yield the masks and backgrounds of the frames, in order, up to a few hundred frames behind.

    `shape` is the (height, width) of the masks, by default that of the frames. `background` is a
    picture of the empty scene. The other options are those of `separate_video`.

    Examples
    --------
    >>> frames = robustmf.datasets.make_video(20, 48, 64, random_state=0).frames
    >>> [chunk.mask.shape for chunk in robustmf.separate_stream(iter(frames))]
    [(20, 48, 64)]
    """
    settings = checked_settings(sensitivity, method, device, n_jobs, background is not None)
    if shape is not None:
        watched_region(roi, shape)
    # Cameras and decoders often fill one buffer again, so the frames are copied.
    background = background.copy() if isinstance(background, np.ndarray) else background
    return _chunks(alike(frames, copy=True), None, background, shape, roi, settings)


@entry_point
def separate_source(
    clip: FrameSource,
    *,
    background: KnownBackground = None,
    sensitivity: float = 0.5,
    roi: ArrayLike | None = None,
    method: str = DEFAULT_METHOD,
    n_jobs: int | None = None,
    device: str = "cpu",
) -> Iterator[Chunk]:
    """The same for frames that can be read twice: a sample of their whole length comes first."""
    settings = checked_settings(sensitivity, method, device, n_jobs, background is not None)
    frames = alike((frame.pixels for frame in clip.read()), copy=False)
    return _chunks(frames, clip, background, None, roi, settings)


def _chunks(
    frames: Iterator[np.ndarray],
    clip: FrameSource | None,
    background: KnownBackground,
    shape: Shape | None,
    roi: ArrayLike | None,
    settings: Settings,
) -> Iterator[Chunk]:
    if (first := next(frames, None)) is None:
        return
    height, width = map(int, shape or first.shape[:2])
    watched = watched_region(roi, (height, width))
    windows = windows_of(chain([first], frames), has_memory=settings.method == DEFAULT_METHOD)
    size = int(np.clip(_CHUNK_PIXELS // (height * width), 1, _CHUNK_FRAMES))
    if settings.method == DEFAULT_METHOD:
        jobs = _default_jobs(windows, foresight_of(clip, first, background), size, settings)
    else:
        jobs = (_named_job(window, settings) for window in windows)
    start = 0
    for job, (results, planes, more) in _worked(jobs, settings):
        views = [view._replace(planes=own) for view, own in zip(job.views, planes, strict=True)]
        moving, fit, done = views[0].warp is not None, more or job.fit, 0
        for (_, covered), run in groupby((t // size, r.covered) for t, r in enumerate(results)):
            some = slice(done, done := done + len(list(run)))
            doubt = job.doubt or (_COVERED if covered else None)
            parts = job.painter, views[some], results[some], watched
            yield Chunk(start + some.start, job.scene, moving, doubt, fit, (height, width), *parts)
        start += done


def _default_jobs(
    windows: Iterator[Window], foresight: Foresight, size: int, settings: Settings
) -> Iterator[_Job]:
    memory, number = None, -1
    for window in windows:
        levels = Levels.of(window.frames[:: len(window.frames) // TUNING.window_sample + 1])
        if memory is None or window.scene != number or not memory.levels.suit(levels):
            factor = shrink_factor(*window.frames[0].shape[:2])
            memory, number = SceneMemory(levels, factor, settings), window.scene
        later = [g for g in foresight.sample if g.position >= window.start + len(window.frames)]
        foresight = Foresight(later, foresight.empty, at_start=not window.start)
        for scene, views, fit, doubt in memory.fit(window.frames, foresight):
            for first in range(0, len(views), size):
                some = views[first : first + size]
                yield _Job(partial(_judged, scene, some), number, scene, some, fit, doubt)


def _judged(scene: Scene, views: list[View]) -> Outcome:
    outcome = Outcome([], [], {})
    for view in (view.shrunk(scene.levels) for view in views):
        outcome.results.append(Packed.of(scene.judge(view)))
        outcome.planes.append(view.planes)
    return outcome


def _named_job(window: Window, settings: Settings) -> _Job:
    views = [View(named.shrunk(frame), frame) for frame in window.frames]
    enlarger = named.Enlarger(window.frames[0].shape[:2])
    work = partial(named.judged, [view.planes for view in views], enlarger.shape, settings)
    return _Job(work, window.scene, enlarger, views, {}, None)


def _worked(jobs: Iterator[_Job], settings: Settings) -> Iterator[tuple[_Job, Outcome]]:
    sent = deque[_Job]()

    def work() -> Iterator[Callable[[], Any]]:
        for job in jobs:
            sent.append(job)
            yield job.work

    # CuPy's device and stream belong to the caller's thread, so the GPU's work stays on it.
    on_gpu = settings.device == "cuda"
    on_threads = _JOBS_ON_THREADS if settings.method == DEFAULT_METHOD else 1
    results = job_map(
        call,
        work(),
        n_jobs=settings.n_jobs,
        seconds=0.0 if on_gpu else 0.5,
        most_in_flight=1 if on_gpu else None if current_client() else on_threads,
    )
    for result in results:
        yield sent.popleft(), result
