from dataclasses import dataclass

import numpy as np
import pytest

from robustmf._engine.backends.tiles import Tiles
from robustmf._engine.math.random import Stream
from robustmf._engine.math.random_arrays import standard_normal
from robustmf._lowrank import flags
from robustmf._lowrank.principal import principal_factors
from robustmf._lowrank.sampling.chains import Plan, clear, sample
from robustmf._lowrank.sampling.diagnostics import diagnose
from robustmf._lowrank.sampling.moments import Probes, posterior_deviation, posterior_mean
from robustmf._lowrank.sampling.stopping import FOR_MATRICES


def drawn(template, stream, start=0):
    """Far from zero, where a careless variance cancels, and different in each chain."""
    return standard_normal(template, stream.key(0), start) + np.float32(100 + stream.chain)


@dataclass
class Independent:
    def start(self, tiles, stream):
        return {}

    def sweep(self, tiles, state, stream, recorder):
        def step(tile):
            cells = drawn(tile.data, stream, tile.start)
            return recorder(tile, cells, negated=-cells)

        return state, {"sweep": stream.sweep}, tiles.sum(step)


def test_streamed_moments_and_traces_are_those_of_all_the_draws():
    X = np.zeros((5, 40))
    tiles = Tiles(X, 1, width=16)
    chains = sample(Independent(), tiles, Plan(FOR_MATRICES.fixed(2, 7), n_chains=3, seed=1))
    draws = np.float64([[drawn(X, Stream(1, c, s)) for s in range(3, 10)] for c in range(3)])
    mean = draws.mean(axis=(0, 1))
    np.testing.assert_allclose(tiles.cells(posterior_mean), mean, rtol=1e-6)
    np.testing.assert_allclose(
        tiles.cells(lambda tile: tile.state["mean_negated"]), -mean, rtol=1e-6
    )
    deviation = draws.std(axis=(0, 1), ddof=1)
    np.testing.assert_allclose(tiles.cells(posterior_deviation, 21), deviation, rtol=1e-4)
    rows, lanes = Probes.choose(tiles.layout, 1)
    np.testing.assert_allclose([c.draws for c in chains], draws[:, :, rows, lanes], rtol=1e-6)


def test_diagnostics_of_known_chains():
    noise = np.random.default_rng(0).standard_normal((16, 2, 500))
    assert diagnose(noise)["r_hat_max"] < 1.02
    assert diagnose(noise)["ess"] == pytest.approx(1000, rel=0.15)
    assert diagnose(noise[:, :, :100].repeat(5, axis=2))["ess"] == pytest.approx(200, rel=0.2)
    assert diagnose(noise + np.array([[0], [2]]))["r_hat"] > 1.3
    assert diagnose(noise[:, :1] + np.linspace(0, 5, 500))["r_hat"] > 1.3


@pytest.mark.parametrize("tall", [False, True])
def test_principal_factors_rebuild_the_matrix(tall):
    rng = np.random.default_rng(0)
    tiles = Tiles(rng.normal(size=(50, 3)) @ rng.normal(size=(3, 40)), 1, tall=tall, width=16)
    coordinates, loadings, means = principal_factors(tiles, 3, 0, lambda tile: tile.data)
    whole = tiles.cells(lambda tile: tile.data)
    np.testing.assert_allclose(coordinates.T @ loadings + means, whole, atol=1e-4)
    np.testing.assert_allclose(coordinates @ coordinates.T / 50, np.eye(3), atol=1e-4)


@pytest.mark.parametrize("tall", [False, True])
def test_flags_learn_each_features_noise_and_the_outlier_rate(tall):
    rng = np.random.default_rng(0)
    tiles = Tiles(rng.normal(size=(2000, 6)), 1, tall=tall)
    deviations = np.array([0.01, 0.02, 0.05, 0.05, 0.1, 0.1])
    outliers = rng.random((2000, 6)) < 0.2
    errors = np.float32(rng.normal(size=(2000, 6)) * np.where(outliers, 3, deviations))

    def fitted(tile):
        return tile.data - (errors.T if tall else errors)[:, tile.lanes]

    tiles.sum(clear)
    learned = flags.calibrate(tiles, 0, fitted)
    assert learned.rate == pytest.approx(0.2, abs=0.025)
    np.testing.assert_allclose(np.sqrt(learned.noise), 0.9 * deviations, rtol=0.15)
    assert ((flags.cell_log_odds(tiles, learned, fitted) > 0) == outliers).mean() > 0.98


@dataclass
class Autoregressive:
    """Every cell is an AR(1) series of unit variance, which starts `far` from its mean."""

    memory: float
    far: float = 0.0

    def start(self, tiles, stream):
        return {"cells": np.full_like(tiles.tiles[0].data, self.far)}

    def sweep(self, tiles, state, stream, recorder):
        noise = standard_normal(state["cells"], stream.key(0))
        cells = np.float32(self.memory * state["cells"] + (1 - self.memory**2) ** 0.5 * noise)
        return {"cells": cells}, {}, tiles.sum(recorder, cells)


def run(sampler, stopping=FOR_MATRICES, n_chains=1):
    tiles = Tiles(np.zeros((5, 40)), 1)
    return sample(sampler, tiles, Plan(stopping, n_chains, seed=0)), tiles


def test_a_chain_runs_until_it_has_arrived_and_has_draws_enough():
    (quick,), _ = run(Autoregressive(0.0))
    assert (len(quick.warmup), len(quick.draws)) == (FOR_MATRICES.warmup[0], FOR_MATRICES.draws[0])
    (slow,), tiles = run(Autoregressive(0.85, far=1e8))
    assert 1e8 * 0.85 ** len(slow.warmup) < 0.1
    true_size = len(slow.draws) * (1 - 0.85) / (1 + 0.85)
    assert true_size == pytest.approx(FOR_MATRICES.ess, rel=0.3)
    assert tiles.cells(posterior_mean).std() < 1.3 / FOR_MATRICES.ess**0.5


@pytest.mark.parametrize(("n_warmup", "n_draws"), [(0, 3), (7, "auto"), ("auto", 700)])
def test_a_given_length_is_obeyed(n_warmup, n_draws):
    (chain,), _ = run(Autoregressive(0.5, far=100), FOR_MATRICES.fixed(n_warmup, n_draws))
    for asked, trace in ((n_warmup, chain.warmup), (n_draws, chain.draws)):
        assert len(trace) == asked if asked != "auto" else len(trace) >= 60


def test_chains_of_different_lengths_are_pooled_by_their_draws():
    stopping = FOR_MATRICES._replace(draws=range(20, 200), ess=12)
    chains, tiles = run(Autoregressive(0.7), stopping, n_chains=3)
    assert len({len(chain.draws) for chain in chains}) > 1
    draws, probes = np.vstack([chain.draws for chain in chains]), Probes.choose(tiles.layout, 0)
    np.testing.assert_allclose(tiles.cells(posterior_mean)[probes], draws.mean(axis=0), atol=1e-5)
    deviation = tiles.cells(posterior_deviation, len(draws))
    np.testing.assert_allclose(deviation[probes], draws.std(axis=0, ddof=1), rtol=1e-4)
