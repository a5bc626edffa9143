"""Geweke's (2004) test: sweeps, with the data drawn afresh before each, must keep the joint prior.

Many short chains start from the prior, so the errors of the comparison are independent and known.
"""

import numpy as np
import pytest
from reference.brmf import draw_factor, draw_variances

from robustmf._engine.backends.scaling import Scaling
from robustmf._engine.backends.tiles import Tiles
from robustmf._engine.math.random import Stream
from robustmf._lowrank.brmf import gibbs
from robustmf._lowrank.brmf.gibbs import GIG, Gibbs
from robustmf._lowrank.brmf.hyperprior import Scatter
from robustmf._lowrank.sampling.moments import Probes, Recorder

RANK, SHORT, LONG, SWEEPS = 2, 3, 4, 3
# In standard errors, for the largest of eight figures.
LIMIT = 4.0
NO_PROBES = Probes(np.zeros(0, int), np.zeros(0, int))


def figures(short, long, variances, data):
    """Bounded or logarithmic, since the priors have no moments."""
    product = short.T @ long
    standard = ((data - product) ** 2 / variances).ravel()[1:]
    return [
        np.log(abs(short[1:])).mean(),
        np.log(abs(long[1:])).mean(),
        np.log(abs(product)).mean(),
        np.log(np.ptp(short[1:], axis=1)).mean(),
        np.log(np.ptp(long[1:], axis=1)).mean(),
        np.log(abs(short[0] @ short[0] * long[0] @ long[0])),
        np.log(variances.ravel()[1:]).mean(),
        np.minimum(standard, 9).mean(),
    ]


def largest_drift(prior, tall, chains, sampled_prior=None):
    rng = np.random.default_rng(0)
    shape = (LONG, SHORT) if tall else (SHORT, LONG)
    tiles = Tiles(np.zeros(shape), 1, Scaling(*np.ones((3, shape[1]))), tall)
    sampler, tile, drifts = Gibbs(RANK, sampled_prior or prior), tiles.tiles[0], []
    for chain, variances in enumerate(draw_variances(rng, (chains, SHORT, LONG), *prior)):
        samples = np.vstack([np.ones(shape[0]), draw_factor(rng, RANK, shape[0])])
        features = np.vstack([rng.normal(0, 10, shape[1]), draw_factor(rng, RANK, shape[1])])
        short, long = map(np.float32, tiles.layout.orient(samples, features))
        state = {"short": short, **Scatter.of(long.astype(float))._asdict()}
        tile.state = {"long": long, "weights": np.float32(1 / variances)}
        for sweep in range(SWEEPS):
            tile.data = np.float32(rng.normal(short.T @ long, np.sqrt(variances)))
            tile.data[0, 0] = np.nan
            if sweep == 0:
                before = figures(short, long, variances, tile.data)
            state = sampler.sweep(tiles, state, Stream(0, chain, sweep), Recorder(0, NO_PROBES))[0]
            short, long = state["short"], tile.state["long"]
            variances = 1 / np.maximum(tile.state["weights"], 1e-20)
        drifts.append(np.subtract(figures(short, long, variances, tile.data), before))
    return abs(np.mean(drifts, axis=0) / np.std(drifts, axis=0)).max() * np.sqrt(chains)


@pytest.mark.parametrize(
    ("prior", "tall"), [(GIG(-0.5, 0.2, 0.1), True), (GIG(1.0, 2.0, 0.5), False)]
)
def test_sweeps_keep_the_joint_distribution(prior, tall):
    assert largest_drift(prior, tall, chains=1000) < LIMIT


def test_the_test_catches_a_wrong_order_in_the_draw_of_eta():
    assert largest_drift(GIG(1.0, 2.0, 0.5), True, 200, GIG(0.0, 2.0, 0.5)) > LIMIT


def test_the_test_catches_factors_drawn_with_too_little_noise(monkeypatch):
    draw = gibbs.standard_normal
    monkeypatch.setattr(gibbs, "standard_normal", lambda *where: np.float32(0.8) * draw(*where))
    assert largest_drift(GIG(-0.5, 0.2, 0.1), True, 300) > LIMIT
