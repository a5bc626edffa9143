"""The whole model of a table: its stretches, its cells, its rows and the values it can hold."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from robustmf._engine.backends.cluster import current_client
from robustmf._engine.backends.threads import thread_imap
from robustmf._engine.state import record
from robustmf._table.model.narrow import NarrowModel, fit_narrow
from robustmf._table.model.opinion import NO_FAULT, Opinion
from robustmf._table.model.precedents import Precedent, excuse, find_precedents
from robustmf._table.model.rows import UsualMisfit, UsualSurprise
from robustmf._table.model.stretches import Sensors, Stretch, blanked, fit_sensors
from robustmf._table.model.support import Support, fit_support
from robustmf._table.model.tuning import SERIES, TUNING
from robustmf._table.model.warps import fit_warps
from robustmf._table.model.wide import WideModel, fit_wide

# Cells that are judged at once, on one thread or one worker.
_BLOCK = 150_000


@record("table.judgement")
class Judgement(NamedTuple):
    """The first three are as in `Opinion`, and the next three have a value for each row."""

    expected: np.ndarray
    log_odds: np.ndarray
    deviation: np.ndarray
    # The probability that the row is odd as a whole, and a score that ranks all rows.
    odd_probability: np.ndarray
    oddness: np.ndarray
    population: np.ndarray
    stretches: list[Stretch]


@record("table.cell_model")
class CellModel(NamedTuple):
    model: NarrowModel | WideModel
    # Whether the rows before and after are given to the model as further columns.
    lagged: bool
    # The numbers that had too few values for any to be called a fault.
    scarce: np.ndarray

    def judge(
        self, values: np.ndarray, context: np.ndarray | None, codes: np.ndarray, n_jobs: int | None
    ) -> Opinion:
        d, n = values.shape
        step = max(64, _BLOCK // (d * (3 if self.lagged else 1)))
        blocks = [np.arange(start, min(start + step, n)) for start in range(0, n, step)]

        def inputs(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            return _rows_of(values, context, rows), codes[:, rows]

        judge = partial(_judge_block, self.model, d)
        if client := current_client():
            parts = (f.result() for f in client.map(judge, list(map(inputs, blocks)), pure=False))
        else:
            parts = thread_imap(lambda rows: judge(inputs(rows)), blocks, n_jobs)  # type: ignore[assignment]
        opinion = Opinion(*(np.concatenate(part, axis=-1) for part in zip(*parts, strict=True)))
        opinion.log_odds[np.vstack([np.isnan(values) | self.scarce[:, None], codes < 0])] = NO_FAULT
        opinion.deviation[np.isnan(values)] = 0
        return opinion


@record("table.model")
class TableModel(NamedTuple):
    """It takes numbers, with NaN for a gap, and the categories' levels, with -1 for a gap."""

    sensors: Sensors | None
    cells: CellModel
    support: Support
    misfit: UsualMisfit
    surprise: UsualSurprise
    precedents: Sequence[Precedent] = ()

    def judge(self, values: np.ndarray, codes: np.ndarray, n_jobs: int | None) -> Judgement:
        stretches = self.sensors.find(values, codes) if self.sensors else []
        trusted = blanked(values, stretches)
        context = (
            self.sensors.without_bursts(trusted) if self.sensors and self.cells.lagged else None
        )
        opinion = self.cells.judge(trusted, context, codes, n_jobs)
        excuse(self.precedents, values, codes, opinion)
        return self.conclude(values, opinion, stretches)

    def conclude(self, values: np.ndarray, opinion: Opinion, stretches: list[Stretch]) -> Judgement:
        d, seen = len(values), ~np.isnan(blanked(values, stretches))
        n_seen, n_flagged = seen.sum(axis=0), (opinion.log_odds[:d] > 0).sum(axis=0)
        beyond = (self.support.is_outside(values) & seen & (opinion.log_odds[:d] <= 0)).any(axis=0)
        if self.cells.lagged:
            beyond = np.convolve(beyond, np.ones(3, bool))[1:-1]
        self.support.nearest(opinion.expected[:d], beyond)
        for column, start, stop, _ in stretches:
            span = np.s_[column, start:stop]
            opinion.log_odds[span] = np.where(np.isnan(values[span]), NO_FAULT, SERIES.log_odds)
            # The model did not see these cells, so it did not measure them.
            opinion.deviation[span] = np.nan
        return Judgement(
            *opinion[:3],
            self.misfit.odd_probability(opinion.misfit, n_seen, n_flagged),
            self.surprise.oddness(opinion.surprises, n_seen / d),
            opinion.population,
            stretches,
        )


def fit_table(
    values: np.ndarray, codes: np.ndarray, n_levels: list[int], ordered: bool, **settings: Any
) -> tuple[TableModel, Judgement]:
    """Fit the model and judge the same rows. `settings` are those of `RobustPCA`."""
    (d, n), rng = values.shape, np.random.default_rng(settings["random_state"])
    sample = _sample(values, rng)
    sensors = fit_sensors(fit_warps(values[:, sample]), values) if ordered else None
    stretches = sensors.find(values, codes) if sensors else []
    trusted = blanked(values, stretches)

    lagged = ordered and n >= SERIES.rows_per_lag * d
    context = sensors.without_bursts(trusted) if sensors and lagged else None
    fitted = _rows_of(trusted, context, sample)
    warps = fit_warps(fitted)
    model: NarrowModel | WideModel
    if len(fitted) > TUNING.widest or len(fitted) > max(n, TUNING.always_narrow):
        model = fit_wide(warps, fitted, **settings)
    else:
        most_groups = max(TUNING.least_groups, TUNING.most_work // (len(fitted) * n))
        model = fit_narrow(warps, fitted, codes[:, sample], n_levels, rng, most_groups)
    cells = CellModel(model, lagged, (~np.isnan(fitted[:d])).sum(axis=1) < TUNING.least_values)

    opinion = cells.judge(trusted, context, codes, settings["n_jobs"])
    precedents = []
    if isinstance(model, NarrowModel):
        sampled = Opinion(*(part[..., sample] for part in opinion))
        positions = sample if ordered else None
        precedents = find_precedents(fitted[:d], codes[:, sample], sampled, positions)
        excuse(precedents, values, codes, opinion)
    whole = TableModel(
        sensors,
        cells,
        fit_support(np.where(opinion.log_odds[:d, sample] > 0, np.nan, fitted[:d])),
        UsualMisfit.of(opinion.misfit[sample], (~np.isnan(fitted[:d])).sum(axis=0)),
        UsualSurprise.of(opinion.surprises[:, sample]),
        precedents,
    )
    return whole, whole.conclude(values, opinion, stretches)


def _sample(values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The rows to fit. A column that is nearly empty adds some of the rows that it has."""
    n = values.shape[1]
    if n <= TUNING.sample_rows:
        return np.arange(n)
    rows = rng.choice(n, TUNING.sample_rows, replace=False)
    sparse = np.flatnonzero((~np.isnan(values[:, rows])).sum(axis=1) < 100)
    more = [rng.permutation(np.flatnonzero(~np.isnan(values[j])))[:100] for j in sparse]
    return np.unique(np.concatenate([rows, *more]))


def _rows_of(values: np.ndarray, context: np.ndarray | None, rows: np.ndarray) -> np.ndarray:
    """These rows' numbers, and under them the `context` of the rows before and after."""
    parts = [values.take(rows, axis=1)]
    if context is not None:
        for near in (rows - 1, rows + 1):
            inside = (near >= 0) & (near < values.shape[1])
            parts.append(np.where(inside, context.take(near, axis=1, mode="clip"), np.nan))
    return np.vstack(parts)


def _judge_block(
    model: NarrowModel | WideModel, d: int, block: tuple[np.ndarray, np.ndarray]
) -> Opinion:
    """The opinion on the first `d` numbers and the categories; any others were only context."""
    opinion = model.judge(*block)
    own = np.r_[:d, len(block[0]) : len(opinion.expected)]
    return Opinion(
        opinion.expected[own], opinion.log_odds[own], opinion.deviation[:d], *opinion[3:]
    )
