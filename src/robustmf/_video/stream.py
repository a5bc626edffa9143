"""Separate a stream of frames, window by window, in memory that does not grow with its length."""

from collections import deque
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import groupby, islice
from operator import itemgetter
from typing import Any

import numpy as np

from robustmf._engine.backends.cluster import current_client
from robustmf._engine.backends.jobs import job_map
from robustmf._engine.backends.threads import entry_point
from robustmf._video.camera.cuts import numbered_by_scene
from robustmf._video.chunk import Chunk
from robustmf._video.model.filters import Shape
from robustmf._video.options import checked_settings, watched_region
from robustmf._video.scale import Intake
from robustmf._video.window import DEFAULT_METHOD, Settings, Window, separate_window

__all__ = ["Chunk", "separate_stream"]

# A window has this many frames, and the last of a scene up to `REACH` more.
WINDOW, REACH = 300, 150
_CONTEXT_STEP = 38
_CHUNK_FRAMES, _CHUNK_PIXELS = 32, 1 << 24
# Each window in flight holds its frames, so further cores share the work inside windows.
_WINDOWS_ON_THREADS = 3


@entry_point
def separate_stream(
    frames: Iterable[np.ndarray],
    *,
    shape: Shape | None = None,
    sensitivity: float = 0.5,
    roi: Any = None,
    method: str = DEFAULT_METHOD,
    n_jobs: int | None = None,
    device: str = "cpu",
) -> Iterator[Chunk]:
    """Yield the masks and backgrounds of the frames, in order, a few hundred frames behind.

    `shape` is the (height, width) of the masks, by default that of the frames. The other options
    are those of `separate_video`.
    """
    settings = checked_settings(sensitivity, method, device, n_jobs)
    if shape is not None:
        watched_region(roi, shape, shape)
    return chunks_of(frames, Intake(), shape, roi, settings)


def chunks_of(
    frames: Iterable[np.ndarray], intake: Intake, shape: Shape | None, roi: Any, settings: Settings
) -> Iterator[Chunk]:
    sent: deque[tuple[int, Window]] = deque()

    def windows() -> Iterator[Window]:
        for scene, group in groupby(numbered_by_scene(map(intake, frames)), itemgetter(0)):
            for window in _windows(map(itemgetter(1), group)):
                sent.append((scene, window))
                yield window

    # The other methods hold several float copies of a whole window.
    on_threads = _WINDOWS_ON_THREADS if settings.method == DEFAULT_METHOD else 1
    results = job_map(
        separate_window,
        windows(),
        settings,
        n_jobs=settings.n_jobs,
        seconds=0.0 if settings.device == "cuda" else 0.5,
        most_in_flight=None if current_client() else on_threads,
    )
    done, watched = 0, None
    for parts in results:
        scene, window = sent.popleft()
        if not done:
            height, width = map(int, shape or intake.shape)
            full = height, width
            watched = watched_region(roi, full, parts[0].log_odds.shape[1:])
            size = int(np.clip(_CHUNK_PIXELS // (height * width), 1, _CHUNK_FRAMES))
        remaining = iter(window.frames)
        for part in parts:
            for start in range(0, len(part.log_odds), size):
                some = slice(start, start + size)
                steps, render = part.log_odds[some], partial(part.background, some)
                own = list(islice(remaining, len(steps)))
                yield Chunk(done, scene, part.moving, part.fit, full, own, steps, render, watched)
                done += len(steps)


def _windows(frames: Iterator[np.ndarray]) -> Iterator[Window]:
    before: list[np.ndarray] = []
    held = list(islice(frames, WINDOW + REACH + 1))
    while len(held) > WINDOW + REACH:
        own, held = held[:WINDOW], held[WINDOW:]
        yield Window(own, before, held[_CONTEXT_STEP // 2 :: _CONTEXT_STEP])
        before = own[-REACH + _CONTEXT_STEP // 2 :: _CONTEXT_STEP]
        held += islice(frames, WINDOW)
    yield Window(held, before)
