"""What is known of a scene, carried from each window of frames to the next.

A file's memory begins with a sample from its whole length, so that the empty room which is seen
at the end is known from the start.
"""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from robustmf._video.camera.canvas import shots
from robustmf._video.camera.path import camera_path, placed
from robustmf._video.camera.warps import chained, displacement, warped
from robustmf._video.model.background import Background, fit_background
from robustmf._video.model.levels import Levels
from robustmf._video.model.scene import Scene, View, detail_of, on_canvas
from robustmf._video.model.steps import finished
from robustmf._video.options import Settings
from robustmf._video.tuning import TUNING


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


class SceneMemory:
    def __init__(self, levels: Levels, factor: int, settings: Settings) -> None:
        self.levels, self._factor, self._settings = levels, factor, settings
        self._background: Background | None = None
        self._detail: np.ndarray | None = None
        self._fitted: Fitted | None = None
        self._last: View | None = None
        # A few of the frames since the last fit, and how many more that fit may serve.
        self._earlier: list[View] = []
        self._since_fit: np.ndarray | None = None  # how the camera has moved
        self._credit = self._seen = self._aged_at = 0

    def fit(self, frames: Sequence[np.ndarray], foresight: Foresight) -> Iterator[Fitted]:
        """Take in the scene's next window."""
        views = [View(self.levels.planes(frame), frame) for frame in frames]
        shape, self._seen = views[0].planes.shape[1:], self._seen + len(views)
        first, into_last = views[0].planes[0], None
        if self._background and self._last:
            # The background, as the last frame saw it, has no objects to follow.
            into_last = self._last.warp
            first = warped(self._background.basis[0, :1], self._last.unwarp(), shape, np.inf)[0]
        path = camera_path(first, [view.planes[0] for view in views])
        # Large frames come in short windows, and a fit for each would cost more than judging it.
        since_fit = chained(self._since_fit, np.eye(3)[None] if path is None else path)
        stays = displacement(since_fit, shape).max() < TUNING.key_distance / 4 * max(shape)
        if self._fitted and stays and len(views) <= self._credit:
            warps = [None] * len(views) if path is None else path
            views = [
                v._replace(warp=chained(into_last, w)) for v, w in zip(views, warps, strict=True)
            ]
            self._earlier += [
                view._replace(frame=None) for view in views[:: TUNING.window_sample // 2]
            ]
            self._credit, self._last = self._credit - len(views), views[-1]
            self._since_fit = since_fit[-1]
            yield self._fitted._replace(views=views)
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
        if self._background and warp is not None:
            self._background = self._background.moved(np.linalg.inv(warp), canvas)
            self._earlier, self._detail = [view.rebased(warp) for view in self._earlier], None

    def _fit_shot(
        self, views: list[View], shot: range, canvas: tuple[int, int], foresight: Foresight
    ) -> Fitted:
        settings, memory = self._settings, self._background
        # What a high sensitivity is meant to find must not be learned as noise.
        keen = max(settings.sensitivity, 0.5)
        labeller_of = partial(Background.labeller, sensitivity=keen, device=settings.device)
        # Frames on either side of a short shot see most of its canvas too.
        reach = max(len(shot) // 2, TUNING.fewest_frames)
        near = views[max(shot.start - reach, 0) : shot.stop + reach]
        alone = not (memory or foresight.sample)
        count = TUNING.scene_sample if alone else TUNING.window_sample
        earlier, self._earlier = self._earlier[:: len(self._earlier) * 2 // count + 1], []
        sample = earlier + [near[t] for t in spread_over(len(near), count - len(earlier))]
        frames, rounds = on_canvas(sample, canvas), 1
        if memory is None:
            memory, rounds = self._foreseen(foresight, sample, frames, labeller_of)
        background = finished(fit_background(frames, memory, rounds, labeller_of))
        self._background, self._last = background.aged(self._seen - self._aged_at), views[shot[-1]]
        self._aged_at, self._credit = self._seen, min(self._seen, TUNING.window_frames // 2)
        self._detail = detail_of(background, sample[::-3], self.levels, self._factor, self._detail)

        frame = np.asarray(self._last.frame)
        labeller = background.labeller(settings.sensitivity, settings.device)
        scene = Scene(
            background.lighting(), labeller, self.levels, self._detail, frame.shape, frame.dtype
        )
        fit = {"rank": len(background.basis), "iterations": rounds, "converged": None}
        self._since_fit = None
        self._fitted = Fitted(scene, [], fit, _doubt(background, memory, sample))
        return self._fitted._replace(views=views[shot.start : shot.stop])

    def _foreseen(
        self, foresight: Foresight, sample: list[View], frames: np.ndarray, labeller_of: Any
    ) -> tuple[Background | None, int]:
        """What the rest of the recording says of a new scene, and the rounds that are left."""
        if not (foresight.sample or foresight.empty):
            return None, TUNING.first_rounds
        canvas, middle = frames.shape[2:], sample[len(sample) // 2]
        picture = finished(fit_background(frames, None, 0)).basis[0, :1]
        picture = warped(picture, middle.unwarp(), middle.planes.shape[1:])[0]

        def of_this_scene(glimpses: Sequence[Glimpse], insist: bool = False) -> list[View]:
            views = [glimpse.in_levels(self.levels) for glimpse in glimpses]
            warps = placed(picture, [view.planes[0] for view in views])
            if insist and not warps:  # A blank scene has nothing to match.
                warps = dict.fromkeys(range(len(views)))
            return [views[t]._replace(warp=chained(middle.warp, warp)) for t, warp in warps.items()]

        if views := of_this_scene(foresight.empty, insist=foresight.at_start):
            memory = finished(fit_background(on_canvas(views, canvas), None, 0))
            self._detail = detail_of(memory, views, self.levels, self._factor, None)
            return memory.given(), TUNING.first_rounds
        if not (views := of_this_scene(foresight.sample)):
            return None, TUNING.first_rounds
        views = sample[:: 1 + len(views) // len(sample)] + views
        frames = on_canvas(views, canvas)
        memory = finished(fit_background(frames, None, TUNING.first_rounds - 1, labeller_of))
        self._detail = detail_of(memory, views, self.levels, self._factor, None)
        return memory, 1


def _doubt(background: Background, memory: Background | None, sample: list[View]) -> str | None:
    if not memory and len(sample) < TUNING.fewest_frames:
        return "The scene is too short to tell its objects from its background."
    noise = np.sqrt(np.median(background.noise.variance[0]))
    if noise > max(TUNING.unsteady, background.basis[0, 0].std() / 2):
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
