"""From a judgement to what a person wants to know: which cells and rows are wrong."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from robustmf._table.model.opinion import NO_FAULT
from robustmf._table.model.rows import UsualMisfit, majority
from robustmf._table.model.whole import Judgement
from robustmf._table.schema import Readings
from robustmf._table.witnesses import SAMPLE_ROWS, find_witnesses


@dataclass
class Findings:
    """Arrays have a row for each modelled column, as in `Readings`."""

    readings: Readings
    judgement: Judgement
    # The probability that a cell needs to be flagged, and whether flagged cells stay as they are.
    threshold: float = 0.5
    fill_only: bool = False
    # Some cleaned rows, which say how the columns go together. By default they are this table's.
    sample: np.ndarray | None = None

    @cached_property
    def log_odds(self) -> np.ndarray:
        log_odds = self.judgement.log_odds.copy()
        log_odds[: len(self.readings.coded)][self.readings.coded] = -NO_FAULT
        return log_odds

    @cached_property
    def odd(self) -> np.ndarray:
        """The rows that are odd as a whole. Nothing in one can be trusted to mend the rest."""
        return self.judgement.odd_probability > 0.5

    @cached_property
    def flagged(self) -> np.ndarray:
        flagged = (self.log_odds > logit(self.threshold)) & ~self.odd
        flagged[: len(self.readings.coded)] |= self.readings.coded
        return flagged

    @cached_property
    def replaced(self) -> np.ndarray:
        replaced = self.readings.gaps | (self.flagged & (not self.fill_only))
        # A code is no observation, so it is filled like a gap.
        replaced[: len(self.readings.coded)] |= self.readings.coded
        return replaced & ~np.isnan(self.judgement.expected)

    @cached_property
    def trusted(self) -> np.ndarray:
        """The numbers, with NaN for those that are flagged or in an odd row."""
        numbers = self.readings.numbers
        return np.where(self.flagged[: len(numbers)] | self.odd, np.nan, numbers)

    @cached_property
    def noise(self) -> np.ndarray:
        """The root mean square of each number's trusted residuals."""
        squares = np.square(self.trusted - self.judgement.expected[: len(self.trusted)])
        return np.sqrt(np.nansum(squares, axis=1) / np.maximum((squares >= 0).sum(axis=1), 1))

    def cleaned_sample(self) -> np.ndarray:
        rows = np.s_[:, :: 1 + len(self.odd) // SAMPLE_ROWS]
        values = np.vstack([self.readings.numbers[rows], self.readings.levels[rows]])
        doubtful = self.flagged[rows] | self.readings.gaps[rows]
        return np.where(doubtful, self.judgement.expected[rows], values)

    @cached_property
    def cells(self) -> pd.DataFrame:
        """The flagged cells, worst first. `row` and `column` are positions."""
        readings, d = self.readings, len(self.readings.numbers)
        columns, rows = np.nonzero(self.flagged)
        number = np.minimum(columns, d - 1), rows
        values = readings.numbers[number]
        values[columns >= d] = readings.levels[columns[columns >= d] - d, rows[columns >= d]]
        expected = self.judgement.expected[columns, rows]
        deviation = self.judgement.deviation[number].astype(float)
        if np.isnan(deviation).any():
            by_noise = (values - expected) / np.maximum(self.noise[number[0]], 1e-300)
            deviation = np.where(np.isnan(deviation), by_noise, deviation)
        coded = readings.coded[number] & (columns < d)
        cells = pd.DataFrame(
            {
                "row": rows,
                "column": columns,
                "value": values,
                "expected": expected,
                "probability": expit(self.log_odds[columns, rows].astype(float)),
                "deviations": np.where((columns >= d) | coded, np.nan, deviation),
                "coded": coded,
            }
        )
        distance = np.nan_to_num(abs(cells["deviations"].to_numpy()))
        order = np.lexsort((rows, -distance, -cells["probability"].round(4)))
        return cells.take(order).reset_index(drop=True)

    def explained(self, cells: pd.DataFrame) -> pd.DataFrame:
        """Some of `cells`, with columns and levels by name, and with their witnesses."""
        names, d = self.readings.names, len(self.readings.numbers)
        place = cells["column"].to_numpy(), cells["row"].to_numpy()
        values, expected = cells["value"].to_numpy(), cells["expected"].to_numpy()
        sample = self.cleaned_sample() if self.sample is None else self.sample
        unless_coded = np.where(cells["coded"], np.nan, values)
        witnesses = find_witnesses(sample, self.trusted, place, unless_coded, expected)
        spelled = np.array([values, expected], object if (place[0] >= d).any() else float)
        for column in np.unique(place[0][place[0] >= d]):
            own = place[0] == column
            spelled[:, own] = self.readings.spelled(column, spelled[:, own])
        return cells.drop(columns="coded").assign(
            column=[names[column] for column in place[0]],
            value=spelled[0],
            expected=spelled[1],
            contradicted_by=[tuple(names[other] for other in others) for others in witnesses],
        )


def judgement_of(
    observed: np.ndarray, low_rank: np.ndarray, log_odds: np.ndarray, noise: np.ndarray
) -> Judgement:
    """What a low-rank model says, given with a column a row. `noise` is each column's deviation."""
    seen = ~np.isnan(observed)
    log_odds = np.where(seen, log_odds, NO_FAULT).astype(np.float32)
    deviation = (observed - low_rank) / np.maximum(noise, 1e-300, dtype=float)[:, None]
    deviation = np.nan_to_num(deviation).clip(-1e30, 1e30).astype(np.float32)
    # A row's misfit is the deviation that most of its cells reach.
    n_seen, rows = seen.sum(axis=0), np.arange(seen.shape[1])
    misfit = np.sort(abs(deviation), axis=0)[-np.minimum(majority(n_seen), len(seen)), rows]
    odd = UsualMisfit.of(misfit, n_seen).odd_probability(misfit, n_seen, (log_odds > 0).sum(axis=0))
    # A quantity that is seen often, and never below zero, is not expected there.
    sound = seen & (log_odds <= 0)
    positive = (sound.sum(axis=1) >= 50) & ~(sound & (observed < 0)).any(axis=1)
    expected = np.maximum(low_rank, np.where(positive, 0, -np.inf)[:, None])
    return Judgement(expected, log_odds, deviation, odd, misfit, np.zeros(len(rows), int), [])
