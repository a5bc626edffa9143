import numpy as np
import pytest
from reference.brmf import metropolis_turn, square_field_means

from robustmf._engine.backends.scaling import Scaling
from robustmf._engine.backends.tiles import Tiles
from robustmf._engine.field import lattice_shape
from robustmf._engine.least_squares import Factor, Prior
from robustmf._engine.math.random import Stream
from robustmf._engine.math.random_arrays import standard_uniform
from robustmf._lowrank.brmf.gibbs import GIG, Shared
from robustmf._lowrank.brmf.lattice import Lattice
from robustmf._lowrank.brmf.markov import MarkovGibbs
from robustmf._lowrank.sampling.chains import clear
from robustmf._lowrank.sampling.moments import Probes, Recorder

RESIDUALS = np.array([[0.05, 3.0], [0.4, -0.1]])
PRIOR = GIG(-0.5, 0.02, 1.0)
# In standard errors, for the largest of five figures.
LIMIT = 4.0


def unscaled_tiles(X, tall, width):
    zeros = np.zeros(X.shape[1])
    return Tiles(X, 1, Scaling(zeros, zeros + 1, zeros), tall, width)


def largest_gap_from_quadrature(alpha, spoil=lambda lattice: lattice):
    """Sample many 2 x 2 fields, parted by missing cells, with the low-rank part held at zero."""
    X = np.tile(np.pad(RESIDUALS, (0, 1), constant_values=np.nan), (20, 400))
    tiles = unscaled_tiles(X, tall=False, width=400)  # Some squares lie in two tiles.
    sampler = MarkovGibbs(0, PRIOR, alpha=alpha, lattice=spoil(Lattice.of(X.shape, tiles)))
    tiles.sum(clear)
    state = sampler.start(tiles, Stream(0, 0, 0))
    short = np.zeros((1, len(X)), np.float32)
    known = short, Factor(short).second_moments(), Prior.independent(np.ones(1))
    recorder = Recorder(0, Probes.choose(tiles.layout, 0))
    for sweep in range(150):
        sampler._sweep_tiles(tiles, state, Shared(*known, Stream(0, 0, sweep), recorder))
    weights = tiles.cells(lambda tile: tile.state["weights"])
    logs = [-np.log(weights[i::3, j::3]).ravel() for i in (0, 1) for j in (0, 1)]
    figures = np.array([*logs, abs(logs[0] - logs[1])])
    gaps = figures.mean(axis=1) - square_field_means(RESIDUALS, alpha, *PRIOR)
    return abs(gaps / figures.std(axis=1)).max() * np.sqrt(figures.shape[1])


@pytest.mark.parametrize("alpha", [0.0, 0.5, 1.2])
def test_the_field_has_the_distribution_that_quadrature_gives(alpha):
    assert largest_gap_from_quadrature(alpha) < LIMIT


def test_the_test_catches_a_field_that_looks_only_up_and_left():
    def up_and_left(lattice):
        rows = tuple(marks & ~0b0010 for marks in lattice.row_marks)
        return lattice._replace(row_marks=rows, column_marks=lattice.column_marks & ~0b1000)

    assert largest_gap_from_quadrature(0.5, up_and_left) > 5 * LIMIT


@pytest.mark.parametrize("tall", [False, True])
@pytest.mark.parametrize(
    ("shape", "grid"),
    [
        ((5, 9), "matrix"),
        ((1, 9), "matrix"),
        ((5, 12), (3, 4)),
        ((4, 6), (1, 6)),
        ((5, 36), (3, 4, 3)),
    ],
)
def test_each_turn_matches_a_loop_over_true_neighbours(shape, grid, tall):
    rng = np.random.default_rng(0)
    tiles = unscaled_tiles(np.zeros(shape), tall, width=4)
    axes, cells = lattice_shape(grid, tiles.layout), tiles.layout.orient(*shape)
    lattice = Lattice.of(axes, tiles)
    # The whole range that a weight can take, and some missing cells.
    weights, proposed = np.float32(
        10 ** rng.uniform(-6, 7, (2, *cells)) * (rng.random(cells) > 0.1)
    )
    field = lattice.empty_field()
    for tile in tiles.tiles:
        lattice.window(field, tile)[...] = weights[:, tile.lanes]
    for colour in (0, 1):
        key = Stream(0, 0, 0).key(colour)
        chances = standard_uniform(weights[::2], key).repeat(2, axis=0)[: len(weights)]
        plain = (np.float64(part).reshape(axes) for part in (weights, proposed, chances))
        weights = metropolis_turn(*plain, colour, alpha=0.1).reshape(cells)
        for tile in tiles.tiles:
            lattice.accept(field, tile, proposed[:, tile.lanes].copy(), colour, 0.1, key)
        found = tiles.gather(lambda tile: lattice.window(field, tile))
        np.testing.assert_array_equal(found, weights)
