"""Fitting: single Gaussians find the plain faults, and groups are then fitted without them."""

import numpy as np
from scipy.special import logit

from robustmf._table.model.blame import blame_rows
from robustmf._table.model.densities import DOF, Cells, measure
from robustmf._table.model.ensemble import Ensemble
from robustmf._table.model.gaussian import Completed, complete
from robustmf._table.model.groups import Levels, Partition, find_membership, fit_groups
from robustmf._table.model.rates import fault_rates, fit_tails
from robustmf._table.model.tuning import POWER, SCORES, TUNING
from robustmf._table.model.warps import Warps

# The number of categories whose levels each make the groups of a mixture.
_LEADING_CATEGORIES = 4
# Steps of EM on the weights. A category's small weights matter, and they are slow to settle.
_NUMBER_STEPS, _CATEGORY_STEPS = 15, 40


def fit_ensemble(
    warps: Warps,
    values: np.ndarray,
    codes: np.ndarray,
    n_levels: list[int],
    rng: np.random.Generator,
    most_groups: int,
) -> Ensemble:
    categories = np.repeat(np.arange(len(n_levels)), n_levels)
    cells, order = measure(warps, values, codes, categories)
    # Rows with no numbers would all be filled alike, and blur the group that they fell in.
    empty = np.isnan(values).all(axis=0)[order]
    cells = cells if empty.all() else cells.take(np.flatnonzero(~empty))
    d, n = cells.x.shape
    # Rounding adds the variance of a uniform step.
    steps = np.median(cells.slope, axis=2) * (warps.step / warps.spread).T
    floors = np.clip(steps**2 / 12, TUNING.least_variance, 0.05)
    hidden = cells.missing.copy()
    hidden[:d] |= abs(cells.z[SCORES]) > TUNING.wild
    levels = _levels(cells, hidden, categories)
    level_shares = levels.shares(levels.indicators.sum(axis=1)).astype(np.float32)

    def fit(
        mixtures: list[tuple[int, int]], completed: list[Completed], hidden: np.ndarray, rate: float
    ) -> Ensemble:
        """These mixtures and those of the categories, with equal weights."""
        levels = _levels(cells, hidden, categories)
        partitions = [
            Partition(view, find_membership(completed[view], levels, count, floors[view], rng))
            for view, count in mixtures
        ] + _by_category(levels, completed[POWER].z)
        return Ensemble(
            warps,
            categories,
            level_shares,
            fit_groups(partitions, completed, levels, cells.fold, floors),
            np.full((len(partitions), len(hidden)), 1 / len(partitions), np.float32),
            np.full((len(partitions), d), TUNING.first_inflation, np.float32),
            np.r_[[rate] * d, [TUNING.first_rate] * len(n_levels)],
        )

    completed, rate = complete(cells.z, hidden[:d], None, floors), TUNING.first_rate
    for _ in range(TUNING.pilot_rounds):
        pilot = fit([(view, 1) for view in TUNING.pilot_views], completed, hidden, rate)
        before, hidden = hidden, _distrusted(pilot, cells)
        completed = complete(cells.z, hidden[:d], completed, floors)
        rate = np.clip((hidden & ~cells.missing)[:d].mean(), rate, TUNING.most_rate)
        if (hidden != before).mean() < TUNING.settled_share:
            break
    mixtures = [(view, count) for view, count in TUNING.mixtures if _is_affordable(count, d, n)]
    ensemble = _weigh(fit(mixtures, completed, hidden, rate), cells, hidden)
    most = min(most_groups, len(ensemble.groups.views))
    if is_large := d * n > TUNING.large_table or most < len(ensemble.groups.views):
        ensemble, kept = _lightened(ensemble, cells, hidden, most)
        mixtures = [mixtures[index] for index in kept if index < len(mixtures)] or mixtures[:1]
    if ensemble.rates[0] > TUNING.dirty:
        hidden = _distrusted(ensemble, cells)
        completed = complete(cells.z, hidden[:d], completed, floors)
        ensemble = _weigh(fit(mixtures, completed, hidden, ensemble.rates[0]), cells, hidden)
        if is_large:
            return _lightened(ensemble, cells, hidden, most)[0]
    return ensemble


def _distrusted(ensemble: Ensemble, cells: Cells) -> np.ndarray:
    """The cells to hide from the next fit."""
    d, blame = len(cells.x), blame_rows(ensemble, cells)[0]
    hidden = cells.missing | (blame.log_odds > logit(TUNING.distrust))
    # One row of nonsense would loosen every tight relation.
    n_shown = (~hidden[:d]).sum(axis=0)
    excess = (blame.row_distance.min(axis=0) - TUNING.usual_distance) * n_shown
    hidden[:d] |= excess > 1 / TUNING.least_population
    if len(cells.levels):
        hidden[d:] |= _doubtful_levels(ensemble, cells, hidden)
    return hidden


def _lightened(
    ensemble: Ensemble, cells: Cells, hidden: np.ndarray, most: int
) -> tuple[Ensemble, list[int]]:
    """With only the mixtures that earn their time, taking the best bargain first; and which."""
    weighted = ensemble.predict(cells, hidden).density * ensemble.weights[..., None]
    sizes = np.diff(ensemble.groups.edges)

    def worth(kept: list[int]) -> float:
        density = weighted[kept].sum(axis=0) / ensemble.weights[kept].sum(axis=0)[:, None]
        return np.log(density[~hidden] + 1e-6).mean() - TUNING.group_cost * sizes[kept].sum()

    kept: list[int] = []
    while options := [
        [*kept, index]
        for index in range(len(sizes))
        if index not in kept and sizes[[*kept, index]].sum() <= most
    ]:
        best = max(options, key=worth)
        if kept and worth(best) <= worth(kept):
            break
        kept = best
    weights = ensemble.weights[kept]
    return ensemble._replace(
        groups=ensemble.groups.of(kept),
        weights=weights / weights.sum(axis=0),
        inflation=ensemble.inflation[kept],
    ), kept


def _is_affordable(count: int, n_columns: int, n_rows: int) -> bool:
    return count <= max(1, min(n_rows / TUNING.rows_per_group, TUNING.widest_mixture / n_columns))


def _levels(cells: Cells, hidden: np.ndarray, categories: np.ndarray) -> Levels:
    chosen = cells.levels[categories] == np.arange(len(categories))[:, None]
    return Levels((chosen & ~hidden[len(cells.x) + categories]).astype(np.float32), categories)


def _doubtful_levels(ensemble: Ensemble, cells: Cells, hidden: np.ndarray) -> np.ndarray:
    """The unlikely levels of the categories that a row's numbers all but settle.

    Groups that were fitted with the wrong levels expect them, so these never reach the odds of a
    fault until they are hidden. Other categories have no say: two that nearly always agree, such as
    last year's team and this year's, do not make their exceptions wrong.
    """
    d, numbers_only = len(cells.x), hidden.copy()
    numbers_only[d:] = True
    by_mixture = ensemble.predict(cells, numbers_only).density[:, d:]
    best = (by_mixture * ~cells.missing[d:]).sum(axis=2).argmax(axis=0)
    given = by_mixture[best, np.arange(len(best))]
    unlikely = given < TUNING.doubtful_level * ensemble.level_shares[cells.levels]
    return unlikely & _is_settled(ensemble, cells, given)[:, None]


def _is_settled(ensemble: Ensemble, cells: Cells, given: np.ndarray) -> np.ndarray:
    """Whether each category is all but certain. `given` is the probability of each cell's level."""
    seen = ~cells.missing[len(cells.x) :]
    by_guessing = ((1 - ensemble.level_shares[cells.levels]) * seen).sum(axis=1)
    return ((given < 0.5) & seen).sum(axis=1) < TUNING.settled * by_guessing


def _by_category(levels: Levels, z: np.ndarray) -> list[Partition]:
    """A group for each level of the categories that explain the most of the numbers."""
    sums = levels.indicators @ (z - z.mean(axis=1, keepdims=True)).T
    explained = (sums**2).sum(axis=1) / (levels.indicators.sum(axis=1) + 1)
    leading = np.argsort(-np.bincount(levels.categories, explained))[:_LEADING_CATEGORIES]
    return [Partition(POWER, levels.indicators[levels.categories == c]) for c in leading]


def _weigh(ensemble: Ensemble, cells: Cells, hidden: np.ndarray) -> Ensemble:
    """Learn the weights, the inflation and the fault rates from how well rows are predicted."""
    d, predictions = len(cells.x), ensemble.predict(cells, hidden)
    trusted, seen = (~hidden[:d]).astype(np.float32), ~cells.missing
    squares = predictions.residual**2 / predictions.variance
    factor, prior = np.ones_like(ensemble.inflation), TUNING.variance_prior
    for _ in range(4):
        weighted = (DOF + 1) * squares / (DOF + squares / factor[..., None])
        factor = (np.einsum("mjn,jn->mj", weighted, trusted) + prior) / (
            trusted.sum(axis=1) + prior
        )

    consensus = ensemble.combine(cells, predictions)
    fault = consensus.fault
    density = predictions.density.transpose(1, 0, 2).copy()
    # A wrong level looks just like a guess, so it would earn weight for the mixtures that guess.
    teaching = np.vstack([seen[:d], ~hidden[d:]])
    weight_prior = np.full((len(seen), 1), TUNING.weight_prior, np.float32)
    weight_prior[d:] = TUNING.category_weight_prior
    weights, rates = ensemble.weights.T, ensemble.rates
    for _ in range(_CATEGORY_STEPS if len(cells.levels) else _NUMBER_STEPS):
        odds = (rates / (1 - rates)).astype(np.float32)[:, None]
        inverse = seen / ((weights[:, None] @ density)[:, 0] + odds * fault + 1e-30)
        counts = weights * (density @ (inverse * teaching)[..., None])[..., 0]
        counts += weight_prior / counts.shape[1]
        weights = counts / counts.sum(axis=1, keepdims=True)
        rates = fault_rates((odds * fault * inverse).sum(axis=1), seen.sum(axis=1), d)
    sound = (weights[:d, None] @ density[:d])[:, 0]
    tails, rates[:d] = fit_tails(cells.x, seen[:d], sound, consensus, float(rates[0]))
    # A category that the rest of the row only hints at informs the numbers, and is never flagged.
    rates[d:][~_is_settled(ensemble, cells, (weights[d:, None] @ density[d:])[:, 0])] = 1e-12
    rates /= 1 + (TUNING.few_rows / seen.shape[1]) ** 2
    inflation = (ensemble.inflation * factor).clip(0.1, 10)
    return ensemble._replace(
        weights=weights.T.copy(), inflation=inflation, rates=rates, tails=tails
    )
