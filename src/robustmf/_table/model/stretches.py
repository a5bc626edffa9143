"""Runs of rows in which one sensor of a series is stuck, offset or drifting.

Such a run agrees with itself and with its neighbours, so the model of the cells cannot see it.
"""

from collections.abc import Iterator
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from robustmf._engine.state import record
from robustmf._table.model.tuning import SERIES, TUNING
from robustmf._table.model.warps import Warps

# Two sets of rows are the same if they have this share of the larger in common.
_SAME_ROWS = 0.7


@record("table.stretch")
class Stretch(NamedTuple):
    """Rows `start` to `stop`, the last left out, in which a column is wrong. Rows are positions."""

    # A label in `TableCleaner.stretches_`, and a position everywhere else.
    column: Any
    start: int
    stop: int
    # "stuck", "offset" or "drift"
    kind: str


@record("table.sensors")
class Sensors(NamedTuple):
    """How the columns of a sound series behave. Infinity marks a test that a column is spared."""

    warps: Warps
    # The longest run of one value that each column can have by chance.
    longest_run: np.ndarray
    # Each column less its regression on the others, in the power view: weights, then a constant.
    residual_weights: np.ndarray
    noise: np.ndarray
    # The step from one reading to the next, in the power view, that each column seldom takes.
    least_jump: np.ndarray | None = None

    def without_bursts(self, values: np.ndarray) -> np.ndarray:
        """A copy to serve as the rows before and after, so that no fault vouches for the next.

        Jumps cut a column into runs. A burst is a short run between longer ones, in one column.
        """
        if self.least_jump is None:
            return values
        bursts = np.zeros(values.shape, bool)
        for column, z in enumerate(_power_view(self.warps, values)):
            rows = np.flatnonzero(~np.isnan(z))
            jumps = 1 + np.flatnonzero(abs(np.diff(z[rows])) > self.least_jump[column])
            if len(jumps):
                lengths = np.diff(jumps, prepend=0, append=len(rows))
                beside = np.pad(lengths, 1, constant_values=SERIES.longest_burst)
                longest = np.minimum(beside[:-2], beside[2:]).clip(max=SERIES.longest_burst)
                bursts[column, rows] = np.repeat(lengths <= longest, lengths)
        return np.where(bursts & (bursts.sum(axis=0) == 1), np.nan, values)

    def find(self, values: np.ndarray, codes: np.ndarray) -> list[Stretch]:
        stuck = _stuck(values, self.longest_run)
        found = stuck + self._strayed(blanked(values, stuck))
        z = _smoothed(self.warps, values)[:-1] if found else values
        # What several columns do at once, or one does while a category changes, is a real change.
        return [
            stretch
            for stretch in sorted(found, key=lambda stretch: stretch.start)
            if sum(_coincide(stretch, other) for other in found) == 1
            and not any(_has_own_level(stretch, levels) for levels in codes)
            and not _is_an_event(stretch, z)
        ]

    def _strayed(self, values: np.ndarray) -> list[Stretch]:
        """Take the clearest stretch, mend it so that it frames no other column, and look again."""
        watched = np.flatnonzero(np.isfinite(self.noise))
        if not len(watched):
            return []
        found: dict[Stretch, float] = {}
        z, seen = _smoothed(self.warps, values), ~np.isnan(values)
        # A gap that is bridged by a straight line would frame the other columns.
        for column in np.tile(np.flatnonzero(~seen.all(axis=1)), 3):
            z[column, ~seen[column]] -= self.residual_weights[column] @ z[:, ~seen[column]]
        read = z.copy()
        for _ in range(SERIES.most_stretches):
            residuals = np.where(seen, self.residual_weights @ z, 0)
            suspects = [
                suspect
                for j in watched.tolist()
                for suspect in _suspects(j, residuals[j], seen[j], self.noise[j])
            ]
            if not suspects:
                break
            evidence, stretch = max(suspects)
            # A regression that was fitted through a fault leaves an echo once that is mended.
            if not any(evidence < SERIES.echo * found[s] and _coincide(s, stretch) for s in found):
                found[stretch] = evidence
            span = np.s_[stretch.column, stretch.start : stretch.stop]
            z[span] -= residuals[span]
        return [s for s in found if not _is_a_curve(s, self.residual_weights[s.column], read)]


def fit_sensors(warps: Warps, values: np.ndarray) -> Sensors:
    d, n = values.shape
    # A sensor goes up and down. A price or a population need never come back.
    sides = [np.sign(x[abs(x) > 0.2]) for x in warps.standard(values)]
    swings = np.array([np.count_nonzero(np.diff(side)) for side in sides]) >= SERIES.swings
    longest_run = np.where(swings, [_longest_chance_run(column) for column in values], np.inf)
    # A column that rests on one value, as rain does, comes in bursts by nature.
    lively = warps.point_mass.ravel() < SERIES.most_ties
    steps = [np.diff(z[~np.isnan(z)]) for z in _power_view(warps, values)]
    least_jump = np.where(lively, [_least_jump(column) for column in steps], np.inf)
    if n < max(SERIES.least_rows, 10 * d) or d > TUNING.widest:
        return Sensors(warps, longest_run, np.zeros((0, 0)), np.full(d, np.inf), least_jump)
    values = blanked(values, _stuck(values, longest_run))
    weights, noise = _regress(_smoothed(warps, values), ~np.isnan(values))
    foreseeable = swings & (noise < SERIES.most_noise) & lively
    return Sensors(warps, longest_run, weights, np.where(foreseeable, noise, np.inf), least_jump)


def blanked(values: np.ndarray, stretches: list[Stretch]) -> np.ndarray:
    values = values.copy() if stretches else values
    for column, start, stop, _ in stretches:
        values[column, start:stop] = np.nan
    return values


def _runs(column: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The first row, the last row and the number of readings of each run of one value."""
    rows = np.flatnonzero(~np.isnan(column))
    starts = np.flatnonzero(np.diff(column[rows], prepend=np.nan))
    lengths = np.diff(starts, append=len(rows))
    return rows[starts], rows[starts + lengths - 1], lengths


def _longest_chance_run(column: np.ndarray) -> float:
    # The few longest runs may be the faults.
    lengths = np.sort(_runs(column)[2])[: -SERIES.most_stuck]
    repeat = 1 - len(lengths) / (lengths.sum() + 1)
    if repeat > 0.5:
        return np.inf
    by_chance = np.log(SERIES.false_alarm / len(column)) / np.log(repeat)
    return max(SERIES.least_stuck, float(by_chance), SERIES.most_stuck * int(lengths[-1]))


def _stuck(values: np.ndarray, longest_run: np.ndarray) -> list[Stretch]:
    found = []
    for column in np.flatnonzero(np.isfinite(longest_run)).tolist():
        firsts, lasts, lengths = _runs(values[column])
        # The first reading of a run may be a true one.
        found += [
            Stretch(column, int(firsts[run]) + 1, int(lasts[run]) + 1, "stuck")
            for run in np.flatnonzero(lengths > longest_run[column])
        ]
    return found


def _least_jump(steps: np.ndarray) -> float:
    usual = float(np.quantile(abs(steps), 0.75)) if len(steps) else np.inf
    return max(SERIES.jump_steps * usual, SERIES.jump_size)


def _power_view(warps: Warps, values: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(values), np.nan, warps.power(warps.standard(values))[0])


def _smoothed(warps: Warps, values: np.ndarray) -> np.ndarray:
    """The power view with gaps bridged and spikes removed, and a last row of ones."""
    z = _power_view(warps, values)
    z = pd.DataFrame(z.T).interpolate(limit_direction="both").fillna(0).to_numpy().T
    before, now, after = (
        np.pad(z, ((0, 0), (1, 1)), "edge")[:, i:][:, : z.shape[1]] for i in range(3)
    )
    median = np.clip(now, np.minimum(before, after), np.maximum(before, after))
    return np.vstack([np.where(abs(z - median) > 1.5, median, z), np.ones(z.shape[1])])


def _regress(z: np.ndarray, seen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Regress each column on the others, leaving out the window of time that suits it least."""
    d, blocks = len(seen), SERIES.blocks
    # A long gap, bridged by a straight line, would loosen every relation.
    weight = np.where(seen.all(axis=0), 1, 0.02)
    moments = np.array(
        [
            part * share @ part.T
            for part, share in zip(
                np.array_split(z, blocks, axis=1), np.array_split(weight, blocks), strict=True
            )
        ]
    )
    running = np.cumsum([0 * moments[0], *moments], axis=0)
    width = round(SERIES.longest_share * blocks)
    kept = running[-1] - (running[width:] - running[:-width])
    precisions = np.linalg.inv(kept / kept[:, -1:, -1:] + SERIES.ridge * np.eye(d + 1))
    columns = np.arange(d)
    rows = precisions[precisions[:, columns, columns].argmax(axis=0), columns]
    own = rows[columns, columns]
    return rows / own[:, None], own**-0.5


def _suspects(
    column: int, residual: np.ndarray, seen: np.ndarray, noise: float
) -> Iterator[tuple[float, Stretch]]:
    """The runs that lie furthest above and below a column's regression, with their evidence."""
    least_edge = max(SERIES.edge_noise * noise, SERIES.edge_size)
    # The higher edge parts a fault from a long, mild wander that it adjoins.
    for sign, edge in product((1, -1), (least_edge, 1.5 * least_edge)):
        gains = np.r_[0, np.cumsum(np.clip(sign * residual / edge - 1, -1, 1) * seen)]
        rises = gains - np.minimum.accumulate(gains)
        stop = int(rises.argmax())
        start = stop - int(gains[: stop + 1][::-1].argmin())
        inside = sign * residual[start:stop][seen[start:stop]]
        if rises[stop] < SERIES.least_stretch or np.median(inside) < 2 * edge:
            continue
        early, late = (float(part.mean()) for part in np.array_split(inside, 2))
        kind = "drift" if late > SERIES.drift_growth * early else "offset"
        yield float(np.square(inside / noise).sum()), Stretch(column, start, stop, kind)


def _is_a_curve(stretch: Stretch, weights: np.ndarray, z: np.ndarray) -> bool:
    """Whether a bend in the column's relation to the others accounts for most of the stretch.

    A straight regression fails for as long as the others stay at an extreme, as in a cold spell.
    """
    outside = np.ones(z.shape[1], bool)
    outside[stretch.start : stretch.stop] = False
    if outside.sum() < SERIES.least_rows:
        return False
    others = np.delete(np.arange(len(z) - 1), stretch.column)
    leading = z[[*others[np.argsort(-abs(weights[others]))[: SERIES.curved_columns]], -1]]
    first, second = np.triu_indices(len(leading))
    terms, residual = (leading[first] * leading[second]).T, weights @ z
    bend = terms[~outside] @ np.linalg.lstsq(terms[outside], residual[outside])[0]
    return bool(np.median(bend) / np.median(residual[~outside]) > SERIES.curved_share)


def _coincide(one: Stretch, other: Stretch) -> bool:
    shared = min(one.stop, other.stop) - max(one.start, other.start)
    return shared > _SAME_ROWS * max(one.stop - one.start, other.stop - other.start)


def _is_an_event(stretch: Stretch, z: np.ndarray) -> bool:
    """Whether another column steps away as the stretch starts and back as it ends.

    So a flow that stays at zero while the power is off is not stuck.
    """
    k, others = SERIES.step_rows, np.delete(z, stretch.column, axis=0)
    # A stuck run is reported from its second reading.
    edges = [stretch.start - (stretch.kind == "stuck"), stretch.stop]
    steps = [
        sign * (np.median(others[:, at : at + k], 1) - np.median(others[:, at - k : at], 1))
        for sign, at in zip((1, -1), edges, strict=True)
        if k <= at <= z.shape[1] - k
    ]
    if not steps:
        return False
    least = np.array([_least_jump(column[k:] - column[:-k]) for column in others])
    return bool(((np.min(steps, axis=0) > least) | (np.max(steps, axis=0) < -least)).any())


def _has_own_level(stretch: Stretch, levels: np.ndarray) -> bool:
    inside = levels[stretch.start : stretch.stop]
    level = np.bincount(inside + 1).argmax() - 1
    shared = np.count_nonzero(inside == level)
    most = max(len(inside), int(np.count_nonzero(levels == level)))
    return bool(level >= 0 and shared > _SAME_ROWS * most)
