"""Locating frames against one picture, by robust inverse compositional Lucas-Kanade steps."""

from functools import cached_property
from itertools import count
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from numpy import float32, uint32

from robustmf._engine.jit import compiled
from robustmf._video.camera.correlation import Correlator
from robustmf._video.camera.warps import between, bilinear, moved, scaled, shift
from robustmf._video.model.filters import enlarged, halved, known, smoothed
from robustmf._video.model.regression import reweighted_step
from robustmf._video.tuning import TUNING

SMALLEST_SIDE = 32
# Precision, per squared pixel at the picture's edge, of each step in: shift, zoom and roll,
# stretch and shear, perspective, and light. The rows are for the finest level, the next, and the
# rest. A coarse level that could bend the picture would fit an object and its background at once.
_PRIORS = np.repeat(
    [[1, 30, 500, 500, 1e-3], [1, 100, 1e6, 1e6, 1e-3], [1, 1e3, 1e6, 1e6, 1e-3]], 2, 1
)
_STEPS = 3
_support = attrgetter("support")


class Location(NamedTuple):
    warp: np.ndarray
    support: float  # the share of the picture's texture that matches


class KeyFrame:
    def __init__(self, brightness: np.ndarray, trust: np.ndarray | None = None) -> None:
        """`trust` is a map of any size, from zero on what is known to move to one."""
        self._trust = trust
        self._shape = height, width = brightness.shape
        # Steps are taken in coordinates of about ±1, where a unit of each moves pixels as far.
        radius = max(height, width) / 2
        self._from_unit = shift((width - 1) / 2, (height - 1) / 2) @ np.diag([radius, radius, 1])
        self._to_unit = np.linalg.inv(self._from_unit)
        self._picture = self._finest(brightness)
        self._fine = self._level(0, self._picture)

    def locate(self, brightness: np.ndarray, guess: np.ndarray, usual: float = 1) -> Location:
        """The warp from this picture into a frame. It searches less if its support is `usual`."""
        picture, start = self._finest(brightness), self._to_unit @ guess @ self._from_unit
        best = Location(*_align(picture, start, *self._fine, 2))
        enough = TUNING.steady_support * usual
        if best.support < enough or abs(best.warp - start).max() * self._fine.scale > 0.5:
            best = max(best, self._descend(_pyramid(picture), start), key=_support)
        if best.support < min(enough, TUNING.sure_support):
            # A plain shift also undoes a warp that an object has bent.
            for x, y in self._correlator.shifts(picture) / self._fine.scale:
                other = Location(*_align(picture, shift(x, y), *self._fine, _STEPS))
                best = other if other.support > best.support + TUNING.clear_lead else best
        if abs(best.warp - start).max() * self._fine.scale > TUNING.jolt:
            # Steps in roll and zoom are damped, so after a jolt they have further to go.
            best = Location(*_align(picture, best.warp, *self._fine, _STEPS))
        return Location(scaled(self._from_unit @ best.warp @ self._to_unit), best.support)

    def supports(self, brightness: np.ndarray, *warps: np.ndarray) -> list[float]:
        picture = self._finest(brightness)
        starts = (self._to_unit @ warp @ self._from_unit for warp in warps)
        return [_align(picture, start, *self._fine, 0)[1] for start in starts]

    def _descend(self, pyramid: list[np.ndarray], warp: np.ndarray) -> Location:
        for picture, level in zip(pyramid[::-1], self._levels[::-1], strict=True):
            warp, support = _align(picture, warp, *level, _STEPS)
        return Location(warp, support)

    @cached_property
    def _correlator(self) -> Correlator:
        return Correlator(self._picture)

    @staticmethod
    def _finest(brightness: np.ndarray) -> np.ndarray:
        return smoothed(halved(brightness, int(brightness.size > TUNING.most_pixels / 2)))

    @cached_property
    def _levels(self) -> list["_Level"]:
        return [self._fine, *map(self._level, count(1), _pyramid(self._picture)[1:])]

    def _level(self, depth: int, picture: np.ndarray) -> "_Level":
        """Take the steepest pixel in each cell of a grid, so that no one object has many."""
        height, width = picture.shape
        factor = 2 ** round(np.log2(self._shape[1] / width))
        scale = self._from_unit[0, 0] / factor
        centre = (self._from_unit[:2, 2] - (factor - 1) / 2) / factor

        cell = max(1, round(np.sqrt(picture.size / TUNING.track_points)))
        chosen, (dx, dy) = _steepest(picture, cell)
        x, y = points = (np.stack(np.divmod(chosen, width)[::-1]) - centre[:, None]) / scale
        values, outward = picture.flat[chosen], dx * x + dy * y
        slopes = [dx, dy, outward, dy * x - dx * y, dx * x - dy * y, dx * y + dy * x]
        slopes += [-outward * x, -outward * y, np.nan_to_num(values) / 128 - 1, np.ones(len(x))]
        # Interpolation errs most where the picture is steep.
        precision = 1 / (TUNING.least_noise**2 / 2 + TUNING.track_slack**2 * (dx**2 + dy**2))
        if self._trust is not None:
            precision *= enlarged(self._trust, (height, width)).flat[chosen]
        design = np.array(slopes, float32)[:, None]
        prior = _PRIORS[min(depth, len(_PRIORS) - 1)]
        return _Level(points.astype(float32), values, design, precision, prior, scale, centre)


class _Level(NamedTuple):
    points: np.ndarray  # (x or y, points) in unit coordinates
    values: np.ndarray
    design: np.ndarray  # how each value changes with each parameter of the step
    precision: np.ndarray
    prior: np.ndarray
    scale: float  # this level's pixels to the unit
    centre: np.ndarray


def _pyramid(finest: np.ndarray) -> list[np.ndarray]:
    pyramid = [finest]
    while min(pyramid[-1].shape) >= SMALLEST_SIDE:
        pyramid.append(smoothed(halved(pyramid[-1])))
    return pyramid


@compiled
def _steepest(picture: np.ndarray, cell: int) -> tuple[np.ndarray, np.ndarray]:
    """A pixel's flat index for each cell of a grid, and its slopes along and down."""
    height, width = picture.shape
    rows, columns = max((height - 4) // cell, 1), max((width - 4) // cell, 1)
    chosen, slopes = np.empty(rows * columns, np.int64), np.zeros((2, rows * columns), float32)
    for index in range(len(chosen)):
        top, left = 2 + index // columns * cell, 2 + index % columns * cell
        chosen[index] = top * width + left
        for i in range(top, min(top + cell, height - 2)):
            for j in range(left, min(left + cell, width - 2)):
                along = known(picture[i, j + 1] - picture[i, j - 1]) / float32(2)
                down = known(picture[i + 1, j] - picture[i - 1, j]) / float32(2)
                if along**2 + down**2 > slopes[0, index] ** 2 + slopes[1, index] ** 2:
                    chosen[index], slopes[0, index], slopes[1, index] = i * width + j, along, down
    return chosen, slopes


@compiled
def _changes(
    picture: np.ndarray,
    warp: np.ndarray,
    points: np.ndarray,
    values: np.ndarray,
    scale: float,
    centre: np.ndarray,
) -> np.ndarray:
    height, width = picture.shape
    changes, pixels = np.empty((1, len(values)), float32), picture.ravel()
    for j in range(len(values)):
        x, y = moved(warp, points[0, j], points[1, j])
        column, along = between(float32(scale * x + centre[0]), width, float32(0))
        row, down = between(float32(scale * y + centre[1]), height, float32(0))
        at = uint32(row * width + column)
        changes[0, j] = bilinear(pixels, at, uint32(width), along, down) - values[j]
    return changes


@compiled
def _align(
    picture: np.ndarray,
    start: np.ndarray,
    points: np.ndarray,
    values: np.ndarray,
    design: np.ndarray,
    precision: np.ndarray,
    prior: np.ndarray,
    scale: float,
    centre: np.ndarray,
    steps: int,
) -> tuple[np.ndarray, float]:
    warp, step = start.copy(), np.zeros(len(design), float32)
    for _ in range(steps):
        changes = _changes(picture, warp, points, values, scale, centre)
        reweighted_step(step, design, changes, precision, prior, 0.5)
        x, y, zoom, roll, stretch, shear, tilt_x, tilt_y = step[:8]
        for row in warp:  # To first order, the inverse of the step is its negative.
            a, b, c = row[0] / scale, row[1] / scale, row[2] / scale
            row[0] -= a * (zoom + stretch) + b * (shear + roll) + c * tilt_x
            row[1] -= a * (shear - roll) + b * (zoom - stretch) + c * tilt_y
            row[2] -= a * x + b * y
        step[:8] = 0

    # Slopes agree by chance as often as they disagree, and the light does not turn them.
    slopes = np.empty((2, len(values)), float32)
    for axis in range(2):
        offset = centre.copy()
        offset[axis] += 1
        ahead = _changes(picture, warp, points, values, scale, offset)[0]
        offset[axis] -= 2
        slopes[axis] = (ahead - _changes(picture, warp, points, values, scale, offset)[0]) / 2
    matched, texture = 0.0, 1e-9
    for j in range(len(values)):
        x, y, u, v = design[0, 0, j], design[1, 0, j], slopes[0, j], slopes[1, j]
        weight = precision[j] * (x * x + y * y)
        texture += weight / 2 if np.isnan(u + v) else weight  # Out of view is not all lost.
        matched += weight * known(2 * (x * u + y * v) / (x * x + y * y + u * u + v * v))
    return warp, matched / texture
