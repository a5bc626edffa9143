"""What is known of a scene, carried from each window of frames to the next.

A file's memory begins with a sample from its whole length, so that the empty room which is seen
at the end is known from the start.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from robustmf._video.camera.canvas import shots
from robustmf._video.camera.path import calm_frames, camera_path, placed
from robustmf._video.camera.warps import chained, displacement, warped
from robustmf._video.model.background import Background, fit_background, rough_picture
from robustmf._video.model.filters import quantile
from robustmf._video.model.labeller import Labeller
from robustmf._video.model.levels import Levels
from robustmf._video.model.light import Lighting
from robustmf._video.model.scene import NO_PLANES, Scene, View, detail_of, on_canvas
from robustmf._video.model.steps import finished
from robustmf._video.options import Settings
from robustmf._video.tuning import TUNING

_SERVED_STEP = TUNING.window_sample // 2


class Glimpse(NamedTuple):
    """A frame from elsewhere in the recording, in levels of its own."""

    position: int
    view: View
    levels: Levels

    @staticmethod
    def of(position: int, frame: np.ndarray, keep: bool = True) -> "Glimpse":
        levels = Levels.of([frame])
        return Glimpse(position, View(levels.planes(frame), frame if keep else None), levels)

    def in_levels(self, levels: Levels) -> View:
        if not levels.suit(self.levels):  # A picture in other units, or a scene in other light.
            return self.view._replace(frame=None)
        return self.view._replace(planes=levels.converted(self.view.planes, self.levels))


class Foresight(NamedTuple):
    sample: Sequence[Glimpse] = ()  # from the whole recording
    empty: Sequence[Glimpse] = ()  # that the user says show the empty scene
    at_start: bool = True  # whether this is the first scene, which is the one that the user means


class Fitted(NamedTuple):
    """Consecutive frames that share one canvas, and their model."""

    scene: Scene
    views: list[View]
    fit: dict[str, Any]
    doubt: str | None


@dataclass
class _Lease:
    """A fit that may serve more windows, and what the next fit needs to know of those.

    Large frames come in short windows, and a fit for each would cost more than judging it.
    """

    fitted: Fitted
    frames_left: int
    moved: np.ndarray | None = None  # how the camera has, since the fit
    served: list[View] = field(default_factory=list)  # a few of the frames

    def serve(
        self, views: list[View], path: np.ndarray | None, into_last: np.ndarray | None
    ) -> Fitted | None:
        shape = views[0].planes.shape[1:]
        moved = chained(self.moved, np.eye(3)[None] if path is None else path)
        has_left = displacement(moved, shape).max() >= TUNING.key_distance / 4 * max(shape)
        if has_left or len(views) > self.frames_left:
            return None
        warps = [None] * len(views) if path is None else path
        views = [v._replace(warp=chained(into_last, w)) for v, w in zip(views, warps, strict=True)]
        levels = self.fitted.scene.levels
        self.served += [view.shrunk(levels)._replace(frame=None) for view in views[::_SERVED_STEP]]
        self.frames_left, self.moved = self.frames_left - len(views), moved[-1]
        return self.fitted._replace(views=views)


class SceneMemory:
    def __init__(self, levels: Levels, factor: int, settings: Settings) -> None:
        self.levels, self._factor, self._settings = levels, factor, settings
        self._background: Background | None = None
        self._detail: np.ndarray | None = None
        self._lease: _Lease | None = None
        self._last: View | None = None
        self._seen = self._aged_at = 0

    def fit(self, frames: Sequence[np.ndarray], foresight: Foresight) -> Iterator[Fitted]:
        """Take in the scene's next window."""
        # Most frames of a still camera are first shrunk by the worker that judges them.
        views = [View(NO_PLANES, frame) for frame in frames]

        def brightness(index: int) -> np.ndarray:
            views[index] = views[index].shrunk(self.levels)
            return views[index].planes[0]

        first, into_last = brightness(0), None
        shape, self._seen = first.shape, self._seen + len(views)
        if self._background and self._last:
            # The background, as the last frame saw it, has no objects to follow.
            into_last = self._last.warp
            first = warped(self._background.basis[0, :1], self._last.unwarp(), shape, np.inf)[0]
        path = camera_path(first, brightness, calm_frames(frames))
        if self._lease and (fitted := self._lease.serve(views, path, into_last)):
            self._last = fitted.views[-1]
            yield fitted
        elif path is None:
            self._move(into_last, shape)
            yield self._fit_shot(views, range(len(views)), shape, foresight)
        else:
            into_frames = chained(into_last, path)
            for shot in shots(path, shape):
                start = shot.frames.start
                self._move(np.linalg.inv(shot.warps[start]) @ into_frames[start], shot.canvas)
                into_frames = shot.warps
                views = [v._replace(warp=w) for v, w in zip(views, shot.warps, strict=True)]
                yield self._fit_shot(views, shot.frames, shot.canvas, foresight)

    def _move(self, warp: np.ndarray | None, canvas: tuple[int, int]) -> None:
        """To a new canvas, into which `warp` takes the old."""
        if self._background and self._lease and warp is not None:
            self._background = self._background.moved(np.linalg.inv(warp), canvas)
            self._lease.served = [view.rebased(warp) for view in self._lease.served]
            self._detail = None

    def _fit_shot(
        self, views: list[View], shot: range, canvas: tuple[int, int], foresight: Foresight
    ) -> Fitted:
        settings, memory = self._settings, self._background
        rounds_taken = 0

        def labeller_of(background: Background) -> Labeller:
            nonlocal rounds_taken
            rounds_taken += 1
            # What a high sensitivity is meant to find must not be learned as noise.
            return background.labeller(max(settings.sensitivity, 0.5), settings.device)

        # Frames on either side of a short shot see most of its canvas too.
        reach = max(len(shot) // 2, TUNING.fewest_frames)
        near = views[max(shot.start - reach, 0) : shot.stop + reach]
        alone = not (memory or foresight.sample)
        count = TUNING.scene_sample if alone else TUNING.window_sample
        earlier = self._lease.served if self._lease else []
        span = len(near) + len(earlier) * _SERVED_STEP
        earlier = earlier[:: len(earlier) * 2 // count + 1]
        sample = earlier + [
            near[t].shrunk(self.levels) for t in spread_over(len(near), count - len(earlier))
        ]
        frames, rounds = on_canvas(sample, canvas), 1
        if memory is None:
            memory, rounds = self._foreseen(foresight, sample, frames, span, labeller_of)
        background = finished(fit_background(frames, span, memory, rounds, labeller_of))
        self._background, self._last = background.aged(self._seen - self._aged_at), views[shot[-1]]
        self._aged_at = self._seen
        self._detail = detail_of(background, sample[::-3], self.levels, self._factor, self._detail)

        frame = np.asarray(self._last.frame)
        labeller = background.labeller(settings.sensitivity, settings.device)
        scene = Scene(
            background.lighting(), labeller, self.levels, self._detail, frame.shape, frame.dtype
        )
        fit = {"rank": len(background.basis), "iterations": rounds_taken, "converged": None}
        fitted = Fitted(scene, [], fit, _doubt(scene.lighting, background, memory, frames))
        self._lease = _Lease(fitted, min(self._seen, TUNING.window[0] // 2))
        return fitted._replace(views=views[shot.start : shot.stop])

    def _foreseen(
        self,
        foresight: Foresight,
        sample: list[View],
        frames: np.ndarray,
        span: float,
        labeller_of: Any,
    ) -> tuple[Background | None, int]:
        """What the rest of the recording says of a new scene, and the rounds that are left."""
        if not (foresight.sample or foresight.empty):
            return None, TUNING.first_rounds
        canvas, middle = frames.shape[2:], sample[len(sample) // 2]
        picture = warped(rough_picture(frames), middle.unwarp(), middle.planes.shape[1:])[0]

        def of_this_scene(glimpses: Sequence[Glimpse], insist: bool = False) -> list[View]:
            views = [glimpse.in_levels(self.levels) for glimpse in glimpses]
            warps = placed(picture, [view.planes[0] for view in views])
            if insist and not warps:  # A blank scene has nothing to match.
                warps = dict.fromkeys(range(len(views)))
            return [views[t]._replace(warp=chained(middle.warp, warp)) for t, warp in warps.items()]

        if views := of_this_scene(foresight.empty, insist=foresight.at_start):
            memory = finished(fit_background(on_canvas(views, canvas), 0, None, 0))
            self._detail = detail_of(memory, views, self.levels, self._factor, None)
            return memory.given(), TUNING.first_rounds
        if not (views := of_this_scene(foresight.sample)):
            return None, TUNING.first_rounds
        ahead = foresight.sample[-1].position - foresight.sample[0].position
        span += ahead * len(views) / len(foresight.sample)
        views = sample[:: 1 + len(views) // len(sample)] + views
        frames = on_canvas(views, canvas)
        memory = finished(fit_background(frames, span, None, TUNING.first_rounds - 1, labeller_of))
        self._detail = detail_of(memory, views, self.levels, self._factor, None)
        return memory, 1


def _doubt(
    lighting: Lighting, background: Background, memory: Background | None, frames: np.ndarray
) -> str | None:
    if not memory and len(frames) < TUNING.fewest_frames:
        return "The scene is too short to tell its objects from its background."
    misfits = abs(lighting.probed(frames, lighting.project(frames))[:, 0])
    misfit, mismatch = (quantile(each.ravel(), 1 / 2) for each in (misfits, background.mismatch))
    contrast = background.basis[0, 0].std()
    # Most frames are unlike the picture under a crowd too, but then a few match it closely.
    if misfit > max(TUNING.unsteady, contrast / 3) and mismatch > contrast / 8:
        return (
            "No steady background was found: the whole view keeps changing, or the camera moves "
            "in a way that could not be followed."
        )
    return None


def spread_over(length: int, count: int) -> list[int]:
    """One index from each of `count` equal stretches, at uneven steps that no flicker shares.

    The first and the last are among them: they alone see the ends of a pan.
    """
    if length <= count:
        return list(range(length))
    edges = np.arange(count + 1) * length // count
    places = edges[:-1] + np.arange(count) * (math.sqrt(5) - 1) / 2 % 1 * np.diff(edges)
    return [*map(int, places[:-1]), length - 1]
