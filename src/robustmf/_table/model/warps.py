"""Three views of each column: as it is, under a power, and as normal scores.

Each view is a rising map that goes on in a straight line past the column's usual values, so that a
slipped decimal point stays far out.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from robustmf._engine.state import record
from robustmf._table.model.tuning import TUNING

_KNOTS = 15
# No view goes further out than this, which keeps squares of it exact enough in float32.
_REACH = 50
_MOST_DECIMALS = 6


@record("table.power")
class Power(NamedTuple):
    """log(x - origin) or its square root between `low` and `high`, or a straight line."""

    origin: np.ndarray
    low: np.ndarray
    high: np.ndarray
    exponent: np.ndarray
    offset: np.ndarray
    gain: np.ndarray

    def __call__(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The image of x, and the map's slope there."""
        inside = np.clip(x, self.low, self.high)
        curve, slope = inside - self.origin, np.ones_like(inside)
        logs, roots = (self.exponent[:, 0] == exponent for exponent in (0, 0.5))
        curve[logs], slope[logs] = np.log(curve[logs]), 1 / curve[logs]
        curve[roots] = np.sqrt(curve[roots])
        slope[roots] = 0.5 / curve[roots]
        return self.gain * (curve + slope * (x - inside) - self.offset), self.gain * slope

    def inverse(self, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The x whose image is z, and the map's slope there."""
        x, slope = z / self.gain + self.offset, np.repeat(self.gain, z.shape[1], axis=1)
        for exponent in {0, 0.5} & set(self.exponent.ravel().tolist()):
            own = self.exponent[:, 0] == exponent
            ends = self.low[own] - self.origin[own], self.high[own] - self.origin[own]
            inside = np.clip(x[own], *(np.sqrt(ends) if exponent else np.log(ends)))
            undone, run = (inside**2, 2 * inside) if exponent else (np.exp(inside),) * 2
            x[own] = self.origin[own] + undone + run * (x[own] - inside)
            slope[own] /= run
        return x, slope


@record("table.scores")
class Scores(NamedTuple):
    """Straight lines through (knots, scores), which may repeat, with a far point at either end."""

    knots: np.ndarray
    scores: np.ndarray
    # The slope about each knot. It is the density's scale even where many rows share a value.
    slopes: np.ndarray

    def __call__(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        scores, slopes = _interpolate(x, self.knots, self.scores, self.slopes)
        return scores, slopes

    def inverse(self, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        x, slopes = _interpolate(z, self.scores, self.knots, self.slopes)
        return x, slopes


@record("table.warps")
class Warps(NamedTuple):
    """Every field has a row for each column. The views act on standard units."""

    centre: np.ndarray
    spread: np.ndarray
    # The step between the values that the column can hold; zero if they are not rounded.
    step: np.ndarray
    # The share of cells that hold the median itself, and that end in a zero.
    point_mass: np.ndarray
    round_share: np.ndarray
    linear: Power
    power: Power
    scores: Scores

    @property
    def views(self) -> tuple[Power, Power, Scores]:
        return self.linear, self.power, self.scores

    def standard(self, values: np.ndarray) -> np.ndarray:
        """Values in spreads from the median. A missing one becomes zero."""
        x = np.clip((values - self.centre) / self.spread, -1e8, 1e8)
        return np.where(np.isnan(x), 0, x)

    def __call__(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Images and slopes, each (views, columns, rows)."""
        images, slopes = zip(*(view(x) for view in self.views), strict=True)
        return np.array(images, np.float32).clip(-_REACH, _REACH), np.array(slopes, np.float32)

    def is_round(self, values: np.ndarray) -> np.ndarray:
        """Whether the last digit is zero, as in a number that was made ten times too large."""
        return _is_multiple(values, 10 * self.step)


def fit_warps(values: np.ndarray) -> Warps:
    """Learn the views of each column of `values`."""
    ordered = np.sort(values)
    # An empty column is given one value.
    ordered[:, 0] = np.nan_to_num(ordered[:, 0])
    count = _count(~np.isnan(ordered))
    centre = np.take_along_axis(ordered, count // 2, 1)
    point_mass = _count(ordered == centre) / count
    spread = _spread(ordered, centre, count)
    # Knots that only rounding error parts would make a cliff.
    x = ((ordered - centre) / spread).round(9)
    knots = _knots(x, count, point_mass > TUNING.point_mass)
    ranks = np.hstack([_count(x < knot) + _count(x <= knot) for knot in knots.T[..., None]])
    scores = ndtri(ranks / (2 * count))
    # A column of one value gets a straight line.
    constant = knots[:, 0] == knots[:, -1]
    knots[constant] = scores[constant] = np.linspace(-1, 1, _KNOTS)
    step = rounding_step(ordered, count)
    round_share = (_count(_is_multiple(ordered, 10 * step)) + 1) / (count + 1)
    linear, power = _powers(knots, scores, -centre / spread)
    return Warps(
        centre, spread, step, point_mass, round_share, linear, power, _scores(knots, scores)
    )


def _count(cells: np.ndarray) -> np.ndarray:
    return np.count_nonzero(cells, axis=1, keepdims=True)


def _spread(ordered: np.ndarray, centre: np.ndarray, count: np.ndarray) -> np.ndarray:
    """1.48 MAD. Where that is zero, the deviation that the other values' median distance gives."""
    distance = np.sort(abs(ordered - centre))
    at_centre = _count(distance == 0)
    robust = 1.4826 * np.take_along_axis(distance, count // 2, 1)
    rare = np.take_along_axis(distance, np.minimum((at_centre + count) // 2, count - 1), 1)
    spread = np.where(robust > 1e-9 * abs(centre), robust, rare * np.sqrt(1 - at_centre / count))
    return np.where(spread > 0, spread, np.maximum(abs(centre), 1))


def _knots(x: np.ndarray, count: np.ndarray, has_point_mass: np.ndarray) -> np.ndarray:
    """Quantiles at even steps of normal score. Beside a point mass, those of the other values."""
    below, tied = _count(x < 0), _count(x == 0)
    skipped = np.where(has_point_mass & (tied < count), tied, 0)
    n = count - skipped
    edge = -ndtri(np.maximum(TUNING.trim, 2 / np.maximum(n, 8)))
    places = (ndtr(edge * np.linspace(-1, 1, _KNOTS)) * n).astype(int)
    knots = np.take_along_axis(x, places + skipped * (places >= below), 1)
    knots[has_point_mass[:, 0], _KNOTS // 2] = 0
    return np.sort(knots)


def _scores(knots: np.ndarray, scores: np.ndarray) -> Scores:
    less, more = (compare(knots[:, None], knots[..., None]) for compare in (np.less, np.greater))
    before = np.maximum(less.sum(axis=2) - 1, 0)
    after = np.minimum(_KNOTS - more.sum(axis=2), _KNOTS - 1)

    def slope(start: np.ndarray, end: np.ndarray) -> np.ndarray:
        rise, run = (
            np.take_along_axis(a, end, 1) - np.take_along_axis(a, start, 1) for a in (scores, knots)
        )
        return np.maximum(rise, 1e-3) / run

    # Each end goes on at the slope of the outer few knots.
    first, last = before[:, :1], after[:, -1:]
    down = slope(first, np.maximum(after[:, :1], 2))
    up = slope(np.minimum(before[:, -1:], _KNOTS - 3), last)
    about, far = slope(before, after), 1e9
    return Scores(
        np.hstack([knots[:, :1] - far, knots, knots[:, -1:] + far]),
        np.hstack([scores[:, :1] - far * down, scores, scores[:, -1:] + far * up]),
        np.hstack([about[:, :1], about, about[:, -1:]]),
    )


def _powers(knots: np.ndarray, scores: np.ndarray, zero: np.ndarray) -> tuple[Power, Power]:
    """The straight line, and the power that makes each column most nearly normal."""
    least = knots[:, :1]
    positive = least >= zero - 1e-9
    # A column that reaches zero is measured from half a step below it.
    gap = np.where(knots > least, knots, np.inf).min(axis=1, keepdims=True) - least
    origin = np.where(least > zero + 1e-9, zero, least - gap / 2)
    low, high = origin + (least - origin) / 2, origin + 3 * (knots[:, -1:] - origin)
    zeros, ones = np.zeros_like(low), np.ones_like(low)
    centred = scores - scores.mean(axis=1, keepdims=True)

    def power(exponent: np.ndarray) -> tuple[Power, np.ndarray]:
        """The map, scaled to lie on the scores, and its correlation with them."""
        start = np.where(exponent == 1, 0, origin)
        curve = Power(start, low, high, exponent, zeros, ones)(knots)[0]
        gain = scores.std(axis=1, keepdims=True) / curve.std(axis=1, keepdims=True)
        offset = curve.mean(axis=1, keepdims=True) - scores.mean(axis=1, keepdims=True) / gain
        return Power(start, low, high, exponent, offset, gain), (gain * curve * centred).sum(axis=1)

    exponents = np.array([1, 0.5, 0])
    maps, fits = zip(*(power(exponent * ones) for exponent in exponents), strict=True)
    best = exponents[np.argmax(np.round(fits, 6), axis=0)]
    return maps[0], power(np.where(positive, best[:, None], 1))[0]


def rounding_step(ordered: np.ndarray, count: np.ndarray) -> np.ndarray:
    """The coarsest power of ten, from one down, that nearly all of a column is rounded to."""
    step = np.zeros(count.shape)
    for decimals in range(_MOST_DECIMALS, -1, -1):
        step[_count(_is_multiple(ordered, 10.0**-decimals)) > 0.95 * count] = 10.0**-decimals
    return step


def _is_multiple(values: np.ndarray, step: np.ndarray | float) -> np.ndarray:
    steps = values / np.where(step, step, np.nan)
    # Float32 holds 0.1 to seven digits only.
    return abs(steps - steps.round()) <= np.minimum(2e-7 * abs(steps), 1e-2)


def _interpolate(x: np.ndarray, knots: np.ndarray, *tables: np.ndarray) -> list[np.ndarray]:
    """`np.interp` for every column at once, and for several tables."""
    segment = np.zeros(x.shape, np.int8)
    for knot in knots.T[1:-1, :, None]:
        segment += x > knot
    left = segment + knots.shape[1] * np.arange(len(x))[:, None]
    # Taking from a table one further on gives each segment's right end.
    start = knots.take(left)
    part = (x - start) / (knots.ravel()[1:].take(left) - start)
    lefts = [table.take(left) for table in tables]
    return [a + part * (t.ravel()[1:].take(left) - a) for a, t in zip(lefts, tables, strict=True)]
