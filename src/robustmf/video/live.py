"""Foreground masks frame by frame, for a camera that is running."""

from typing import Any

import numpy as np

from robustmf._backends.threads import single_threaded_blas
from robustmf.io.images import resized
from robustmf.video.camera import Template, camera_moves, follow_camera
from robustmf.video.canvas import shots
from robustmf.video.cuts import CutWatcher
from robustmf.video.filters import enlarged
from robustmf.video.levels import Levels
from robustmf.video.options import strictness_of
from robustmf.video.scale import Intake
from robustmf.video.scene import Scene
from robustmf.video.window import SAMPLE


class BackgroundSubtractor:
    """The model of `separate_video`, fitted to past frames alone, with OpenCV's interface.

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
        self._scene: Scene | None = None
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
            if learningRate or self._scene is None:
                self._learn(frame, 1 / learningRate if learningRate > 0 else self.history)
            assert self._scene is not None
            self._warp = self._located(frame)
            log_odds, self._coordinates = self._scene.judge(
                [frame], self._warp, strictness_of(self.sensitivity)
            )
        mask = (enlarged(log_odds[0], self._intake.shape) > 0) * np.uint8(255)
        if fgmask is not None:
            fgmask[...] = mask
        return mask

    def getBackgroundImage(self) -> np.ndarray:
        """The latest frame as it would be without its foreground."""
        if self._scene is None:
            raise ValueError("there is no background until a frame has been applied")
        return resized(self._scene.render(self._coordinates, self._warp)[0], self._intake.shape)

    def _forget(self) -> None:
        self._kept: dict[int, np.ndarray] = {}  # by the time at which each came
        self._time = self._fitted_at = 0

    def _learn(self, frame: np.ndarray, history: float) -> None:
        if self._cuts.sees_cut(frame) or history <= 1:
            self._forget()
        self._time += 1
        now, span = self._time, min(self._time, history)
        due = now - self._fitted_at >= span / 4 or not self._kept
        if due or now - max(self._kept) >= span / SAMPLE:
            self._kept = {t: kept for t, kept in self._kept.items() if now - t < history}
            self._kept[now] = frame
        if len(self._kept) > SAMPLE:
            times = np.array(list(self._kept))
            del self._kept[times[1 + (times[2:] - times[:-2]).argmin()]]
        if due:
            self._fit(list(self._kept.values()))
            self._fitted_at = now

    def _fit(self, frames: list[np.ndarray]) -> None:
        levels = Levels.of(frames)
        frames = frames[::-1]  # The canvas must hold the latest view.

        def brightness(indexes: Any) -> np.ndarray:
            return levels.brightness([frames[index] for index in indexes])

        self._template = None
        if not camera_moves(brightness, len(frames)):
            self._scene = Scene.fit(frames, levels)
            return
        shot = next(shots(follow_camera(brightness, len(frames)), frames[0].shape[:2]))
        self._scene = Scene.fit(frames, levels, warps=shot.warps, canvas=shot.canvas)
        self._template = Template(self._scene.background.basis[0, 0], levels=3)
        self._warp = shot.warps[:1]

    def _located(self, frame: np.ndarray) -> np.ndarray | None:
        if self._template is None:
            return None
        return self._template.align(self._scene.levels.brightness([frame]), self._warp)
