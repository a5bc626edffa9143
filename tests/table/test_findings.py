"""Flags and pictures from a decomposition whose truth is known."""

import numpy as np
import pytest
from matplotlib.figure import Figure

from robustmf import plot
from robustmf._table.findings import Findings, judgement_of
from robustmf._table.schema import Readings


def find(values, low_rank, log_odds):
    """Findings for a low-rank fit with noise of one."""
    nothing, no_levels = np.zeros(values.T.shape, bool), np.zeros((0, len(values)), int)
    readings = Readings(list(range(len(nothing))), values.T, nothing, no_levels, [], nothing)
    return Findings(readings, judgement_of(values.T, low_rank.T, log_odds.T, np.ones(len(nothing))))


def judged(residuals):
    """Findings for a fit that is exactly right and flags what lies five deviations out."""
    truth = np.full(residuals.shape, 100.0)
    return find(truth + residuals, truth, abs(residuals) - 5)


@pytest.mark.parametrize("n_columns", [2, 3, 6, 40])
@pytest.mark.parametrize("tails", [3, 100])
def test_plain_noise_has_almost_no_odd_rows(n_columns, tails):
    residuals = np.random.default_rng(0).standard_t(tails, (5000, n_columns))
    assert judged(residuals).odd.sum() <= 2


def test_a_row_is_odd_when_most_of_it_is_off_though_no_cell_is_flagged():
    residuals = np.random.default_rng(0).normal(size=(500, 20))
    residuals[7] = 4 * np.sign(residuals[7])
    residuals[9, :3] = 9, 50, 20
    found = judged(residuals)
    assert np.flatnonzero(found.odd).tolist() == [7]
    assert found.cells[["row", "column"]].to_numpy().tolist() == [[9, 1], [9, 2], [9, 0]]


def test_a_quantity_that_is_never_negative_is_not_expected_to_be():
    values = np.c_[np.linspace(0, 9, 100), np.linspace(-1, 9, 100)]
    found = find(values, values - 0.5, np.full(values.shape, -9))
    assert found.judgement.expected[:, 0].tolist() == [0, -1.5]


def test_one_flag_shows_in_the_map_of_a_long_table():
    flagged = np.zeros((1_000_000, 3), bool)
    flagged[500_000, 1] = True
    picture = plot.cell_map(flagged, ax=Figure().add_subplot()).images[0].get_array()
    assert np.argwhere(picture).tolist() == [[1, 250]]


def test_a_wild_value_does_not_squash_the_band():
    expected = np.linspace(0, 10, 50)
    values = np.r_[1e12, expected[1:]]
    ax = plot.column_band(values, expected, 0.1, values > 99, ax=Figure().add_subplot())
    assert ax.get_ylim()[1] < 30
    assert [len(line.get_xdata()) for line in ax.lines if line.get_marker() == "^"] == [1]
