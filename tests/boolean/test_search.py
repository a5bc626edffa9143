"""BooleanMF finds what was planted, and each move mends the fault that it is for."""

import tracemalloc

import numpy as np
import pytest
from scipy import sparse

from robustmf import BABF, BooleanMF
from robustmf._boolean.cells import Cells
from robustmf._boolean.gibbs import sampler as gibbs
from robustmf._boolean.search.moves import Moves
from robustmf._boolean.search.settling import settle
from robustmf.datasets import make_boolean


def wrong_share(model, data):
    return (model.reconstruct() ^ data.pattern).sum() / data.pattern.sum()


@pytest.mark.parametrize("bias", [(0, 0), (0.1, 0.8), (0.3, 0.9)])
@pytest.mark.parametrize(("n_patterns", "density"), [(1, 0.4), (3, 0.2), (5, 0.35)])
def test_planted_patterns_are_counted_and_found(n_patterns, density, bias):
    data = make_boolean(160, 140, n_patterns, density=density, bias=bias, random_state=0)
    model = BooleanMF().fit(data.matrix)
    assert model.n_components_ == n_patterns
    assert wrong_share(model, data) < 0.02
    np.testing.assert_allclose(model.dropout_, 0.05, atol=0.04)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("missing", [0, 0.8])
def test_pure_background_has_no_patterns(seed, missing):
    data = make_boolean(200, 150, 0, missing=missing, random_state=seed)
    assert BooleanMF().fit(data.matrix).n_components_ == 0


@pytest.mark.parametrize(
    ("shape", "n_patterns", "options", "most_wrong"),
    [
        ((600, 600), 6, {"density": 0.04}, 0.02),
        ((800, 800), 4, {"missing": 0.92}, 0.12),
        ((700, 700), 80, {"density": 0.025, "bias": (0, 0.2), "flip": 0.005}, 0.02),
    ],
    ids=["small", "mostly missing", "eighty"],
)
def test_hard_patterns_are_found(shape, n_patterns, options, most_wrong):
    data = make_boolean(*shape, n_patterns, **options, random_state=1)
    model = BooleanMF(n_init=1).fit(data.matrix)
    assert model.n_components_ == n_patterns
    assert wrong_share(model, data) < most_wrong


@pytest.mark.parametrize("kind", [BooleanMF, BABF])
def test_bias_error_shrinks_with_size(kind):
    errors = []
    for size in (100, 400):
        data = make_boolean(size, size, 2, flip=0, random_state=2)
        model = kind(2).fit(data.matrix)
        error = np.outer(model.row_bias_, model.column_bias_) - np.outer(*data[-2:])
        errors.append(np.sqrt(np.mean(error**2)))
    assert errors[1] < 0.65 * errors[0] < 0.05


def test_without_bias_both_noise_rates_are_learned():
    data = make_boolean(200, 200, 3, bias=(0, 0), flip=0.15, random_state=3)
    model = BooleanMF(fit_bias=False).fit(data.matrix)
    assert wrong_share(model, data) < 0.01
    np.testing.assert_allclose([*model.dropout_, model.flip_], 0.15, atol=0.03)
    assert not model.row_bias_.any()


def test_babf_needs_its_bias():
    data = make_boolean(bias=(0.3, 0.9), density=0.3, random_state=4)
    aware, plain = (BABF(3, fit_bias=on).fit(data.matrix) for on in (True, False))
    assert wrong_share(aware, data) < 0.05 < wrong_share(plain, data)
    clean = make_boolean(bias=(0, 0), missing=0.6, random_state=4)
    assert wrong_share(BABF(3, fit_bias=False).fit(clean.matrix), clean) < 0.05


def test_noise_makes_no_pattern_where_little_is_observed():
    data = make_boolean(1000, 1000, 5, missing=0.95, random_state=0)
    assert BooleanMF().fit(data.matrix).n_components_ == 5


def test_items_bought_together_are_found_in_short_baskets():
    rng = np.random.default_rng(7)
    baskets = rng.random((8000, 300)) < np.outer(rng.uniform(0.02, 0.1, 8000), rng.random(300) ** 3)
    baskets[:60, [5, 6, 7]] |= rng.random((60, 3)) < 0.7
    for X, side in ((baskets, "components_"), (baskets.T, "memberships_")):
        items = getattr(BooleanMF(n_init=1).fit(X), side)
        assert np.flatnonzero(items).tolist() == [5, 6, 7]


def test_faint_blocks_are_found_in_sparser_surroundings():
    rng = np.random.default_rng(8)
    chance = np.full((3000, 1200), 0.002, np.float32)
    chance[:700, :250] = chance[500:1200, 200:450] = 0.03
    model = BooleanMF(n_init=1).fit(rng.random(chance.shape, np.float32) < chance)
    assert model.n_components_ == 2
    assert (model.reconstruct() != (chance > 0.01)).mean() < 0.01
    np.testing.assert_allclose(model.dropout_, 0.972, atol=0.003)


def fused(rows, columns):
    return rows.any(axis=1, keepdims=True), columns.any(axis=1, keepdims=True)


def halved(rows, columns):
    upper = np.arange(len(rows)) < len(rows) // 2
    halves = np.c_[rows[:, 0] & upper, rows[:, 0] & ~upper, rows[:, 1]]
    return halves, columns[:, [0, 0, 1]]


def one_lost(rows, columns):
    return rows[:, :1], columns[:, :1]


def one_doubled(rows, columns):
    return rows[:, [0, 0, 1]], columns[:, [0, 0, 1]]


@pytest.mark.parametrize(
    ("move", "fault"),
    [
        (Moves.split, fused),
        (Moves.merge, halved),
        (Moves.release, one_lost),
        (Moves.add, one_lost),
        (Moves.merge, one_doubled),
    ],
)
def test_move_mends_its_fault(move, fault):
    data = make_boolean(150, 150, 2, density=0.3, random_state=5)
    cells = Cells.from_masks(data.matrix == 1, np.isnan(data.matrix))
    member = list(fault(data.memberships, data.components.T))
    state = gibbs.init(cells, gibbs.Model(True, 2, 8.0)).adding(
        member, np.full(member[0].shape[1], 0.1)
    )
    for _ in range(10):
        state = gibbs.step(cells, state, gibbs.unchanged)
    mended = settle(cells, next(move(Moves(cells), state)), 99)
    assert mended.n_patterns == 2
    assert ((mended.member[0] @ mended.member[1].T) ^ data.pattern).mean() < 0.005


@pytest.fixture(scope="module")
def vast():
    """Twenty billion cells, with one block among their few ones."""
    rng = np.random.default_rng(6)
    rows = np.r_[rng.integers(200_000, size=50_000), np.repeat(np.arange(300), 40)]
    columns = np.r_[rng.integers(100_000, size=50_000), np.tile(np.arange(40), 300)]
    return sparse.csr_array((np.ones(len(rows), bool), (rows, columns)), (200_000, 100_000))


def test_sparse_input_stays_sparse(vast):
    BooleanMF().fit(np.eye(5))  # Compiling is slow while memory is traced.
    tracemalloc.start()
    model = BooleanMF().fit(vast)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200e6
    assert model.pattern_table()[["rows", "columns"]].to_numpy().tolist() == [[300, 40]]
    assert model.cell_probability([0, 5000], [0, 0]).round().tolist() == [1, 0]


@pytest.mark.parametrize("n_components", ["auto", 5])
def test_babf_refuses_what_would_not_fit(vast, n_components):
    with pytest.raises(MemoryError, match=r"needs about [\d,.]+ GB.*BooleanMF"):
        BABF(n_components).fit(vast)
