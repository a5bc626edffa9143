"""The model of a running camera: fitted to past frames alone, a few steps with each new frame."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import scipy.ndimage  # noqa: F401  (a refit would otherwise stall to import it)

from robustmf._engine.state import record
from robustmf._video.camera.cuts import LASTS, is_cut, thumbnail
from robustmf._video.camera.key_frame import SMALLEST_SIDE, KeyFrame
from robustmf._video.camera.path import verdict
from robustmf._video.camera.warps import chained, corners, displacement, scaled, shift
from robustmf._video.model.background import Background, fit_background
from robustmf._video.model.filters import smoothed
from robustmf._video.model.levels import Levels, shrink_factor
from robustmf._video.model.scene import Judgement, Scene, View, detail_of, on_canvas
from robustmf._video.model.steps import Steps, finished, resumed
from robustmf._video.runs import labelled
from robustmf._video.tuning import TUNING


@record("live.fit")
class Fit(NamedTuple):
    background: Background
    detail: np.ndarray


@record("live.refit")
class Refit(NamedTuple):
    """A fit that is under way."""

    views: list[View]
    memory: Fit | None
    warp: np.ndarray | None  # from the present canvas into the new one
    span: int = 0  # the frames that the views are a sample of


@record("live.model")
@dataclass
class RunningModel:
    """One scene. Its cached properties are made again from its fields after loading."""

    shape: tuple[int, ...]
    dtype: str
    levels: Levels
    fit: Fit
    time: int = 0
    fitted_at: int = 0
    # An even sample of the history, and the time at which each frame came.
    kept: list[View] = field(default_factory=list)
    kept_at: list[int] = field(default_factory=list)
    thumbnails: list[np.ndarray] = field(default_factory=list)
    warp: np.ndarray | None = None  # from the canvas into the latest frame
    support: float = 1.0
    unsuited: int = 0  # frames in a row that were far out of the range of `levels`
    refit: Refit | None = None
    steps_done: int = 0
    previous: np.ndarray | None = None  # the latest frame's brightness

    @staticmethod
    def of(frame: np.ndarray) -> "RunningModel":
        levels = Levels.of([frame])
        first = Refit([View(levels.planes(frame), frame)], None, None)
        return RunningModel(frame.shape, frame.dtype.str, levels, finished(_fitted(first, levels)))

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    def scene(self, sensitivity: float) -> Scene:
        return self._scene._replace(labeller=self._scene.labeller.at(sensitivity))

    def is_left_by(self, frame: np.ndarray) -> bool:
        """Whether this frame shows that the scene has changed. It is remembered for the next."""
        self.thumbnails = [*self.thumbnails[1 - 2 * LASTS :], thumbnail(frame)]
        if self.unsuited or self.time == self.fitted_at:
            self.unsuited = 0 if self.levels.suit(Levels.of([frame])) else self.unsuited + 1
        return is_cut(self.thumbnails) or self.unsuited >= LASTS

    def locate(self, frame: np.ndarray) -> tuple[View, float]:
        """The frame as the model sees it, and how much of the background supports its warp."""
        planes, warp = self.levels.planes(frame), self.warp
        shape = planes.shape[1:]
        if min(shape) < SMALLEST_SIDE:
            return View(planes, frame), 1.0
        found, support = self._key.locate(planes[0], chained(np.eye(3), warp), self.support)
        if warp is not None and self.previous is not None and support < TUNING.firm_support:
            # A fast pan leaves the background behind, but not the frame before. Waves are slower.
            step, trust = KeyFrame(self.previous).locate(planes[0], np.eye(3), np.inf)
            is_fast = displacement(step, shape) > TUNING.key_distance / 3 * max(shape)
            if is_fast and trust > TUNING.firm_support:
                warp = scaled(step @ warp)
                other = self._key.locate(planes[0], warp, 0)
                found, support = other if other.support > support else (found, support)
        if support > TUNING.least_support:
            if displacement(found, shape) < TUNING.least_move:
                warp = None
            elif warp is not None and support > TUNING.firm_support:
                warp = found
            elif vote := verdict(self.fit.background.basis[0, 0], planes[0], found):
                warp = found if vote > 0 else None
        return View(planes, frame, warp), support

    def learn(self, view: View, support: float, found: Judgement, history: float) -> None:
        self.time, self.warp, self.support = self.time + 1, view.warp, support
        self.previous, span = view.planes[0], min(self.time, history)
        wait = span / TUNING.refits / (4 if _has_moved_on(view) else 1)
        is_due = self.refit is None and self.time - self.fitted_at >= wait
        if is_due or self.time - self.kept_at[-1] >= span / TUNING.window_sample:
            self._keep(view._replace(frame=None), history)
        if is_due:
            self._begin_refit(view, found, history)
        work = 0
        while self.refit and work < TUNING.work_per_frame:
            try:
                work += next(self._steps)
                self.steps_done += 1
            except StopIteration as stop:
                self._adopt(stop.value, self.refit.warp)
            except BaseException:  # After Ctrl-C the fit is replayed, as after loading.
                vars(self).pop("_steps", None)
                raise

    def _keep(self, view: View, history: float) -> None:
        self.kept.append(view)
        self.kept_at.append(self.time)
        while self.time - self.kept_at[0] >= history:
            del self.kept[0], self.kept_at[0]
        while len(self.kept) > TUNING.window_sample:
            crowded = 1 + int(np.subtract(self.kept_at[2:], self.kept_at[:-2]).argmin())
            del self.kept[crowded], self.kept_at[crowded]

    def _begin_refit(self, view: View, found: Judgement, history: float) -> None:
        background = self.fit.background.aged(self.time - self.fitted_at, history)
        if view.warp is None and self.time > history / 2:
            background = self._with_settled(background, found.log_odds > 0, history)
        move = view.warp if _has_moved_on(view) or self._has_come_to_rest() else self._to_middle()
        views = [*self.kept[:-1], view._replace(frame=np.array(view.frame))]
        views = [each.rebased(move) for each in views]
        # The first fits are of too few frames to be worth remembering.
        is_mature = self.fitted_at >= min(TUNING.scene_sample, history)
        memory = Fit(background, self.fit.detail) if is_mature else None
        self.refit = Refit(views, memory, move, self.time - self.kept_at[0])
        self.fitted_at, self.steps_done = self.time, 0

    def _to_middle(self) -> np.ndarray | None:
        """Of a camera's shake. A move by whole pixels does not blur what is remembered."""
        shape = self.kept[-1].planes.shape[1:]
        warps = np.array([chained(np.eye(3), view.warp) for view in self.kept])
        moves = (corners(warps, shape) - corners(np.eye(3), shape)).mean(axis=2)
        middle = np.rint(np.median(moves, axis=0))
        return shift(*middle) if middle.any() else None

    def _has_come_to_rest(self) -> bool:
        *earlier, latest = self.kept[-LASTS:]
        moves = (chained(latest.unwarp(), view.warp) for view in earlier)
        shape = latest.planes.shape[1:]
        slight = 0 if latest.warp is None else displacement(latest.warp, shape) / 3
        return all(move is not None and displacement(move, shape) < slight for move in moves)

    def _with_settled(
        self, background: Background, marked: np.ndarray, history: float
    ) -> Background:
        """What has stayed put for half of the history joins the background, and the kept frames."""
        latest, objects = self.kept[-1].planes, labelled(marked)[0]
        since = np.searchsorted(self.kept_at, self.time - history / 2)
        changes = [smoothed(abs(view.planes[0] - latest[0])) for view in self.kept[since:]]
        limit = TUNING.distinct * np.sqrt(background.noise.variance[0])
        stirring = np.bincount(objects.ravel(), (np.fmax.reduce(changes) > limit).ravel())
        stays = stirring < TUNING.clear_share * np.bincount(objects.ravel())
        if not stays[1:].any():
            return background
        settled = smoothed(marked & stays[objects], 2) > 0
        self.kept = [v._replace(planes=np.where(settled, latest, v.planes)) for v in self.kept]
        picture = np.where(settled & ~np.isnan(latest), latest, background.basis[0])
        return background._replace(basis=picture[None])

    def _adopt(self, fit: Fit, warp: np.ndarray | None) -> None:
        self.fit, self.refit = fit, None
        self.kept = [view.rebased(warp) for view in self.kept]
        if warp is not None:
            self.warp = chained(np.linalg.inv(warp), self.warp)
        for name in ("_scene", "_key", "_steps"):
            vars(self).pop(name, None)

    @cached_property
    def _scene(self) -> Scene:
        background, detail = self.fit
        parts = self.levels, detail, self.shape, np.dtype(self.dtype)
        return Scene(background.lighting(), background.labeller(), *parts)

    @cached_property
    def _key(self) -> KeyFrame:
        return KeyFrame(self.fit.background.basis[0, 0])

    @cached_property
    def _steps(self) -> Steps[Fit]:
        assert self.refit is not None
        # A generator cannot be saved, but it can be replayed.
        return resumed(_fitted(self.refit, self.levels), self.steps_done)


def _has_moved_on(view: View) -> bool:
    shape = view.planes.shape[1:]
    far = TUNING.key_distance / 2 * max(shape)
    return view.warp is not None and displacement(view.warp, shape) > far


def _fitted(refit: Refit, levels: Levels) -> Steps[Fit]:
    views, memory, warp, span = refit
    canvas = views[-1].planes.shape[1:]
    background, detail = memory or (None, None)
    if background and warp is not None:
        background, detail = background.moved(np.linalg.inv(warp), canvas), None
    frames = on_canvas(views, canvas)
    yield len(views)
    background = yield from fit_background(frames, span, background, 1 if memory else 2)
    yield len(views)
    factor = shrink_factor(*np.asarray(views[-1].frame).shape[:2])
    return Fit(background, detail_of(background, views[-1:], levels, factor, detail))
