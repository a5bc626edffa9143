"""A background on its canvas, by which any frame of the scene can be judged."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from robustmf._engine.state import record
from robustmf._video.camera.warps import chained, shift, warped
from robustmf._video.model.background import Background
from robustmf._video.model.detail import copy_detail, sharpened
from robustmf._video.model.filters import enlarged, known_or, smoothed
from robustmf._video.model.labeller import QUIET, Labeller
from robustmf._video.model.levels import Levels, as_channels, shrink_factor
from robustmf._video.model.light import Lighting
from robustmf._video.model.outline import outlined
from robustmf._video.tuning import TUNING

NO_PLANES, _INWARD = np.empty(0), shift(-1, -1)


@record("video.view")
class View(NamedTuple):
    """One frame as the model sees it."""

    planes: np.ndarray  # at the working size, or `NO_PLANES` until they are needed
    frame: np.ndarray | None = None  # as it came, if it is at hand
    warp: np.ndarray | None = None  # from the canvas into the planes; None if the camera is still

    def shrunk(self, levels: Levels) -> "View":
        """With its planes."""
        if self.planes.size:
            return self
        return self._replace(planes=levels.planes(np.asarray(self.frame)))

    def on(self, canvas: tuple[int, int]) -> np.ndarray:
        if self.warp is None:
            return self.planes
        # Many cameras leave a dark line around the picture, which would sweep over the canvas.
        return warped(self.planes[:, 1:-1, 1:-1], _INWARD @ self.warp, canvas, 1 / 2)

    def rebased(self, warp: np.ndarray | None) -> "View":
        """On a new canvas, into which `warp` takes the old."""
        return self if warp is None else self._replace(warp=chained(np.linalg.inv(warp), self.warp))

    def unwarp(self) -> np.ndarray | None:
        return None if self.warp is None else np.linalg.inv(self.warp)


def on_canvas(views: Sequence[View], canvas: tuple[int, int]) -> np.ndarray:
    return np.array([view.on(canvas) for view in views])


class Judgement(NamedTuple):
    mask: np.ndarray  # at the frame's own size
    log_odds: np.ndarray  # of foreground, at the working size
    coordinates: np.ndarray  # from which the background can be rendered again


class Scene(NamedTuple):
    lighting: Lighting
    labeller: Labeller
    levels: Levels
    detail: np.ndarray
    shape: tuple[int, ...]  # of the frames
    dtype: np.dtype

    def judge(self, view: View) -> Judgement:
        assert view.frame is not None
        planes = view.on(self.lighting.basis.shape[2:])
        coordinates = self.lighting.project(planes[None])[0]
        expected = self.lighting.render(coordinates)
        # In a frame that is not shrunk, a single pixel is more likely a fault than an object.
        is_shrunk = len(view.frame) > view.planes.shape[1]
        log_odds, unwarp = self.labeller.log_odds(planes, expected, is_shrunk), view.unwarp()
        if log_odds.max() <= QUIET:
            log_odds = np.full(view.planes.shape[1:], QUIET)
        elif unwarp is not None:
            log_odds = known_or(warped(log_odds[None], unwarp, view.planes.shape[1:])[0], QUIET)
        if log_odds.max() <= 0:
            mask = np.zeros(self.shape[:2], bool)
        else:
            pictures = view.frame, view.planes, expected, self.detail
            mask = outlined(log_odds, *pictures, self.levels, unwarp)
        return Judgement(mask, log_odds, coordinates)

    def coordinates(self, view: View) -> np.ndarray:
        return self.lighting.project(on_canvas([view], self.lighting.basis.shape[2:]))[0]

    def shadows(self, view: View, found: Judgement, darkest: float) -> np.ndarray:
        """Where the frame is no object, but is clearly dimmed, to no less than that share."""
        shape, unwarp = view.planes.shape[1:], view.unwarp()
        expected = self.lighting.render(found.coordinates)[:1]
        usual, noise = warped(np.r_[expected, self.labeller.deviation[:1]], unwarp, shape)
        brightest = usual - np.maximum(noise, TUNING.distinct * TUNING.light_slack * usual)
        dimmed = (view.planes[0] < brightest) & (view.planes[0] > darkest * usual)
        return (enlarged(smoothed(dimmed), found.mask.shape) > 1 / 2) & ~found.mask

    def background(self, view: View, coordinates: np.ndarray, small: bool = False) -> np.ndarray:
        """The frame without its foreground, in its own type; `small` is at the working size."""
        unwarp = view.unwarp()
        factor = shrink_factor(*self.shape[:2])
        shape = self.shape[0] // factor, self.shape[1] // factor
        planes = warped(self.lighting.render(coordinates), unwarp, shape, np.inf)
        if not small and shape != self.shape[:2]:
            planes = sharpened(planes, self.detail, self.shape, unwarp)
        return self.as_frame(planes)

    def as_frame(self, planes: np.ndarray) -> np.ndarray:
        if self.dtype == np.uint8 and self.shape[2:]:
            return self.levels.rgb_bytes(planes)
        return self.levels.frame(as_channels(planes, 3 if self.shape[2:] else 1), self.dtype)


def detail_of(
    background: Background,
    views: Sequence[View],
    levels: Levels,
    factor: int,
    earlier: np.ndarray | None,
) -> np.ndarray:
    """Each place's fine detail, from the frame that shows it best. Hidden places keep theirs."""
    whole = [view for view in views if view.frame is not None]
    canvas = background.basis.shape[2:]
    shape = 3, factor * canvas[0], factor * canvas[1]
    detail = np.zeros(shape, np.int8) if earlier is None else earlier.copy()
    if factor == 1 or not whole:
        return detail
    residuals = background.lighting().residuals(on_canvas(whole, canvas))
    squares = np.array([np.square(residual, out=residual).sum(axis=0) for residual in residuals])
    # Spreading an object's misfit keeps its soft edge out as well.
    misfits = known_or(smoothed(squares / background.noise.variance.sum(axis=0), 2), np.inf)
    least = misfits.min(axis=0)
    for view, own in zip(whole, misfits, strict=True):
        assert view.frame is not None
        cells = (own == least) & (least < TUNING.distinct**2)
        copy_detail(detail, cells, view.frame, view.planes, levels, view.warp)
    return detail
