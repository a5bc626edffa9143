"""A background fitted to a few frames, by which any frame of the same view is judged."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from robustmf._engine.backends.cuda import to_device
from robustmf._engine.portable import Array, like, to_host
from robustmf._video.camera.warps import warped
from robustmf._video.model.background import Background, fit_background, rendered
from robustmf._video.model.filters import Shape
from robustmf._video.model.levels import Levels
from robustmf._video.model.probes import Projection

Frames = Sequence[np.ndarray]

_CACHED_PIXELS = 1 << 17


@dataclass
class Scene:
    """With a moving camera the background is a wider canvas, and each frame has a warp from it."""

    levels: Levels
    background: Background
    shape: Shape  # of a frame
    dtype: np.dtype
    strictness: float
    device: str

    @staticmethod
    def fit(
        frames: Frames,
        levels: Levels,
        strictness: float,
        device: str = "cpu",
        warps: np.ndarray | None = None,
        canvas: Shape = (0, 0),
    ) -> "Scene":
        # Once glibc has freed a large block it keeps smaller ones for reuse. Otherwise every
        # temporary array gets fresh pages from the system, which takes a sixth of the time.
        np.empty(30 << 20, np.uint8)
        background = fit_background(_planes(frames, levels, device, warps, canvas), strictness)
        height, width = frames[0].shape[:2]
        return Scene(levels, background, (height, width), frames[0].dtype, strictness, device)

    def judge(self, frames: Frames, warps: np.ndarray | None) -> tuple[Array, np.ndarray]:
        """Each pixel's log-odds of being foreground, and each frame's low-rank coordinates."""
        planes = _planes(frames, self.levels, self.device, warps, self.background.shape)
        coordinates, doubt = self.background.project(planes)
        log_odds = np.empty_like(planes, shape=(len(frames), *self.shape))
        # On a CPU, few enough frames at a time that their arrays stay in the cache.
        step = len(frames) if self.device == "cuda" else max(1, _CACHED_PIXELS // planes[0, 0].size)
        for start in range(0, len(frames), step):
            some = slice(start, start + step)
            found = self.background.log_odds(
                planes[some], Projection(coordinates[:, some], doubt[some]), self.strictness
            )
            log_odds[some] = self._in_frames(found[:, None], warps_of(warps, some))[:, 0]
        return log_odds, to_host(coordinates).T

    def render(self, coordinates: np.ndarray, warps: np.ndarray | None) -> np.ndarray:
        """The frames as they would be without foreground or noise."""
        planes = rendered(like(self.background.basis, coordinates.T), self.background.basis)
        return self.levels.frames(self._in_frames(planes, warps), self.dtype)

    def _in_frames(self, planes: Array, warps: np.ndarray | None) -> Array:
        return planes if warps is None else warped(planes, np.linalg.inv(warps), self.shape, 1e9)


def warps_of(warps: np.ndarray | None, some: slice) -> np.ndarray | None:
    return None if warps is None else warps[some]


def _planes(
    frames: Frames, levels: Levels, device: str, warps: np.ndarray | None, canvas: Shape
) -> Array:
    stack = np.stack(frames)
    planes = levels.planes(to_device(stack) if device == "cuda" else stack)
    return planes if warps is None else warped(planes, warps, canvas)
