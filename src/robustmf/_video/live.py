"""Foreground masks frame by frame, for a camera that is running."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from robustmf._engine.backends.threads import single_threaded_blas
from robustmf._files.images import resized
from robustmf._video.camera.canvas import shots
from robustmf._video.camera.cuts import CutWatcher
from robustmf._video.camera.path import KeyFrame, camera_path
from robustmf._video.model.filters import enlarged
from robustmf._video.model.levels import Levels
from robustmf._video.model.scene import Scene
from robustmf._video.options import strictness_of
from robustmf._video.scale import Intake
from robustmf._video.window import SAMPLE

# Foreground over more of the picture than this may be a change of scene, so the next fit is early.
_TOO_MUCH = 0.25


class _Model(NamedTuple):
    scene: Scene
    key_frame: KeyFrame | None = None  # if the camera moves
    key_warp: np.ndarray | None = None  # from the canvas into the key frame


class BackgroundSubtractor:
    """The model of `separate_video`, fitted to past frames alone, with OpenCV's interface.

    Most calls only judge their frame. Now and then one fits the model again, which takes as long
    as judging some fifty frames.

    Parameters
    ----------
    history : how many frames back the model remembers. What stays put for about half as long
        becomes background.
    sensitivity : from 0 to 1; higher marks fainter objects, and more noise.
    """

    def __init__(self, history: int = 500, sensitivity: float = 0.5) -> None:
        if not isinstance(history, int | np.integer) or history < 1:
            raise ValueError(
                f"history must be a whole number of frames, 1 or more, not {history!r}"
            )
        strictness_of(sensitivity)
        self.history, self.sensitivity = history, sensitivity
        self._intake, self._cuts = Intake(), CutWatcher()
        self._model: _Model | None = None
        self._render: Callable[[], np.ndarray] | None = None
        self._forget()

    def apply(
        self, image: Any, fgmask: np.ndarray | None = None, learningRate: float = -1
    ) -> np.ndarray:
        """Return the frame's mask: uint8, 255 for foreground and 0 elsewhere.

        The frame is grey, or has its colours last in any order. A `learningRate` of 0 leaves the
        model exactly as it is, 1 starts again from this frame, one in between remembers its
        inverse in frames, and a negative one remembers `history`. `fgmask` receives a copy.
        """
        if not learningRate <= 1:
            raise ValueError(f"learningRate must be at most 1, not {learningRate!r}")
        frame = self._intake(image)
        with single_threaded_blas():
            if learningRate or self._model is None:
                self._learn(frame, 1 / learningRate if learningRate > 0 else self.history)
            assert self._model is not None
            scene, key_frame, key_warp = self._model
            warp, far = None, False
            if key_frame:
                warp, (far,) = key_frame.locate(scene.levels.brightness([frame], [0]))
                warp = warp @ key_warp
            log_odds, coordinates = scene.judge([frame], warp)
        self._render = partial(scene.render, coordinates, warp)
        if learningRate:
            self._in_trouble = far or (log_odds > 0).mean() > _TOO_MUCH
        mask = (enlarged(log_odds[0], self._intake.shape) > 0) * np.uint8(255)
        if fgmask is not None:
            fgmask[...] = mask
        return mask

    def getBackgroundImage(self) -> np.ndarray:
        """The latest frame as it would be without its foreground."""
        if self._render is None:
            raise ValueError("there is no background until a frame has been applied")
        return resized(self._render()[0], self._intake.shape)

    def _forget(self) -> None:
        self._kept: dict[int, np.ndarray] = {}  # by the time at which each came
        self._time = self._fitted_at = 0
        self._in_trouble = False

    def _learn(self, frame: np.ndarray, history: float) -> None:
        """Keep an even sample of the history, and fit again once a third of that is new."""
        if self._cuts.sees_cut(frame) or history <= 1:
            self._forget()
        self._time += 1
        now, span = self._time, min(self._time, history)
        due = now - self._fitted_at >= span / (16 if self._in_trouble else 3)
        if due or now - max(self._kept) >= span / SAMPLE:
            self._kept = {time: kept for time, kept in self._kept.items() if now - time < history}
            self._kept[now] = frame
        if len(self._kept) > SAMPLE:
            times = np.array(list(self._kept))
            del self._kept[times[1 + (times[2:] - times[:-2]).argmin()]]
        if due:
            self._model = _fit(list(self._kept.values())[::-1], self.sensitivity)
            self._fitted_at = now


def _fit(frames: list[np.ndarray], sensitivity: float) -> _Model:
    """The newest frame comes first: it is the key frame, and the canvas must hold its view."""
    levels, strictness = Levels.of(frames), strictness_of(sensitivity)
    brightness = partial(levels.brightness, frames)
    path = camera_path(brightness, len(frames))
    if path is None:
        return _Model(Scene.fit(frames, levels, strictness))
    shot = next(shots(path, frames[0].shape[:2]))
    scene = Scene.fit(frames, levels, strictness, warps=shot.warps, canvas=shot.canvas)
    return _Model(scene, KeyFrame(brightness([0])[0]), shot.warps[0])
