"""Flags and pictures from a decomposition whose truth is known."""

import numpy as np
import pytest
from matplotlib.figure import Figure

from robustmf import plot
from robustmf._table.findings import find


def judged(residuals):
    """Findings for a fit that is exactly right and flags what lies five deviations out."""
    truth, nothing = np.full(residuals.shape, 100.0), np.zeros(residuals.shape, bool)
    return find(truth + residuals, nothing, truth, abs(residuals) - 5, np.ones(truth.shape[1]))


@pytest.mark.parametrize("n_columns", [2, 3, 6, 40])
@pytest.mark.parametrize("tails", [3, 100])
def test_plain_noise_has_almost_no_odd_rows(n_columns, tails):
    residuals = np.random.default_rng(0).standard_t(tails, (5000, n_columns))
    assert len(judged(residuals).odd_rows) <= 2


def test_a_row_is_odd_when_most_of_it_is_off_though_no_cell_is_flagged():
    residuals = np.random.default_rng(0).normal(size=(500, 20))
    residuals[7] = 4 * np.sign(residuals[7])
    residuals[9, :3] = 9, 50, 20
    found = judged(residuals)
    assert found.odd_rows.tolist() == [7]
    assert (found.rows.tolist(), found.columns.tolist()) == ([9, 9, 9], [1, 2, 0])


def test_a_quantity_that_is_never_negative_is_not_expected_to_be():
    values = np.c_[np.linspace(0, 9, 100), np.linspace(-1, 9, 100)]
    nothing = np.zeros(values.shape, bool)
    found = find(values, nothing, values - 0.5, np.full(values.shape, -9), np.ones(2))
    assert found.expected[0].tolist() == [0, -1.5]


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
