"""The work on one window of a video: a function of its frames, which any worker can run."""

import math
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from robustmf._engine.backends.threads import single_threaded_blas, thread_imap
from robustmf._engine.portable import Array, to_host
from robustmf._files.images import cast_like
from robustmf._video.camera.canvas import Shot, shots
from robustmf._video.camera.path import camera_path
from robustmf._video.model.levels import Levels
from robustmf._video.model.scene import Frames, Scene, warps_of

DEFAULT_METHOD = "RobustPCA"
SAMPLE = 32
# Log-odds are kept in a byte, as so many steps to the unit.
STEPS = 16
_BATCH_PIXELS = 1 << 19


class Settings(NamedTuple):
    strictness: float
    method: str
    device: str
    n_jobs: int | None


class Window(NamedTuple):
    """Consecutive frames, and a few from either side so that neighbouring windows agree."""

    frames: Frames
    before: Frames = ()
    after: Frames = ()


class Part(NamedTuple):
    """The result for consecutive frames that share one model."""

    log_odds: np.ndarray  # int8: above zero for foreground
    background: Callable[[slice], np.ndarray]
    moving: bool
    fit: dict[str, Any]


def separate_window(window: Window, settings: Settings) -> list[Part]:
    if settings.method != DEFAULT_METHOD:
        return [_by_estimator(np.stack(window.frames), settings)]
    frames, before, after = window
    sample = [frames[t] for t in spread_over(range(len(frames)), SAMPLE - len(before) - len(after))]
    levels = Levels.of(sample)
    with single_threaded_blas():
        path = camera_path(partial(levels.brightness, frames), len(frames))
        if path is not None:
            return [
                _of_shot(shot, frames, levels, settings)
                for shot in shots(path, frames[0].shape[:2])
            ]
        scene = Scene.fit([*before, *sample, *after], levels, settings.strictness, settings.device)
        return [_judged(scene, frames, None, settings)]


def _of_shot(shot: Shot, frames: Frames, levels: Levels, settings: Settings) -> Part:
    start, stop = shot.frames.start, shot.frames.stop
    reach = max((stop - start) // 2, 4)
    near = spread_over(range(max(start - reach, 0), min(stop + reach, len(frames))))
    sample, warps = [frames[t] for t in near], shot.warps[near]
    scene = Scene.fit(sample, levels, settings.strictness, settings.device, warps, shot.canvas)
    return _judged(scene, frames[start:stop], shot.warps[start:stop], settings)


def spread_over(indexes: range, count: int = SAMPLE) -> list[int]:
    """One index from each of `count` equal stretches, at uneven steps that no flicker shares.

    The first and the last are among them: they alone see the ends of a pan.
    """
    if len(indexes) <= count:
        return list(indexes)
    edges = np.arange(count + 1) * len(indexes) // count
    places = edges[:-1] + np.arange(count) * (math.sqrt(5) - 1) / 2 % 1 * np.diff(edges)
    return [indexes[int(place)] for place in places[:-1]] + [indexes[-1]]


def _judged(scene: Scene, frames: Frames, warps: np.ndarray | None, settings: Settings) -> Part:
    log_odds = np.empty((len(frames), *scene.shape), np.int8)
    size = SAMPLE if scene.device == "cuda" else max(1, _BATCH_PIXELS // log_odds[0].size)

    def judge(start: int) -> np.ndarray:
        some = slice(start, start + size)
        found, coordinates = scene.judge(frames[some], warps_of(warps, some))
        log_odds[some] = _in_steps(found)
        return coordinates

    coordinates = np.concatenate(
        list(thread_imap(judge, range(0, len(frames), size), settings.n_jobs))
    )
    render = partial(_render, scene, coordinates, warps)
    return Part(log_odds, render, warps is not None, scene.background.summary())


def _render(
    scene: Scene, coordinates: np.ndarray, warps: np.ndarray | None, some: slice
) -> np.ndarray:
    return scene.render(coordinates[some], warps_of(warps, some))


def _in_steps(log_odds: Array) -> np.ndarray:
    log_odds *= np.float32(STEPS)
    return to_host(np.ceil(log_odds, out=log_odds).clip(-127, 127, out=log_odds).astype(np.int8))


def _by_estimator(frames: np.ndarray, settings: Settings) -> Part:
    """Fit one of the named models to the frames x pixels matrix, just as it is."""
    model = getattr(import_module("robustmf"), settings.method)()
    options = {"grid": frames.shape[1:], "n_jobs": settings.n_jobs, "device": settings.device}
    model.set_params(**{name: options[name] for name in options.keys() & model.get_params()})
    model.fit(frames.reshape(len(frames), -1).astype(np.float32))
    flagged = to_host(model.outlier_mask_).reshape(*frames.shape[:3], -1).any(axis=3)
    background = cast_like(to_host(model.low_rank_), frames).reshape(frames.shape)
    fit = {
        "rank": int(model.n_components_),
        "iterations": int(model.n_iter_),
        "converged": bool(model.converged_),
    }
    return Part(np.where(flagged, np.int8(127), np.int8(-127)), background.__getitem__, False, fit)
