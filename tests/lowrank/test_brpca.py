from itertools import product

import numpy as np
import pytest
from reference import comparisons as plain
from scipy import stats
from scipy.special import expit, softmax

import robustmf
from robustmf._engine.backends.scaling import Scaling
from robustmf._engine.backends.tiles import Tiles
from robustmf._engine.math.random import Stream
from robustmf._lowrank.brpca import solver as brpca
from robustmf._lowrank.brpca.markov import MarkovPrior
from robustmf._lowrank.brpca.solver import Priors, Variance
from robustmf._lowrank.brpca.switches import draw_switches
from robustmf._lowrank.sampling.moments import Probes, Recorder
from robustmf.datasets import make_low_rank
from robustmf.metrics import relative_error

SAMPLES, FEATURES, RANK = 6, 5, 3
PRIORS = Priors(
    Variance(8, np.linspace(0.1, 0.5, FEATURES)), Variance(8, 3.0), Variance(8, 1.0), (1, 3)
)
# No statistic of a right sampler is this many standard errors out but by a chance of 1 in 5,000.
LIMIT = 4.5


def from_the_prior(rng):
    """Every unknown of the model, and data that they generate."""

    def variance(prior):
        return (
            np.atleast_1d(prior.level)
            * prior.weight
            / rng.chisquare(prior.weight, np.size(prior.level))
        )

    size, slab, noise = map(variance, (PRIORS.size, PRIORS.slab, PRIORS.noise))
    samples, features = (rng.normal(size=(RANK + 1, count)) for count in (SAMPLES, FEATURES))
    samples[0], features[0] = 1, 10 * features[0]
    scales = np.r_[1, rng.normal(0, np.sqrt(size), RANK) * (rng.random(RANK) < 1 / RANK)]
    rate = rng.beta(*PRIORS.rate, 1)
    switches = rng.random((SAMPLES, FEATURES)) < rate
    X = rng.normal(samples.T * scales @ features, np.sqrt(noise + slab * switches))
    X[0, :2] = X[3, 4] = np.nan
    features = {"factor": features.astype(np.float32), "noise": noise}
    shared = {"scales": scales, "size": size, "slab": slab, "rate": rate}
    return X, {"factor": samples.astype(np.float32)}, features, shared, switches


def statistics(X, samples, features, shared, switches):
    seen, scales = ~np.isnan(X), shared["scales"]
    residual = X - samples["factor"].T * scales @ features["factor"]
    variance = features["noise"] + shared["slab"] * switches
    return [
        np.count_nonzero(scales[1:]),
        np.sum(scales[1:] ** 2 / shared["size"]),
        np.log(shared["size"][0]),
        np.log(shared["slab"][0]),
        np.log(features["noise"]).mean(),
        shared["rate"][0],
        switches[seen].mean(),
        (switches * shared["rate"])[seen].mean(),
        np.mean(samples["factor"][1:] ** 2),
        np.mean(features["factor"][1:] ** 2),
        np.nanmean(residual**2 / variance),
        np.nanmean(np.log1p(residual**2)),
    ]


def worst_drift(tall, runs):
    """Geweke's test: unknowns drawn with their data are still so after a few sweeps.

    Each run starts from an exact draw of its own, so the standard errors need no mixing.
    """
    rng, sampler, drifts = np.random.default_rng(0), brpca.Sampler(None, RANK, PRIORS), []
    unscaled = Scaling(np.zeros(FEATURES), np.ones(FEATURES), np.zeros(FEATURES))
    for run in range(runs):
        X, samples, features, shared, switches = from_the_prior(rng)
        before = statistics(X, samples, features, shared, switches)
        tiles = Tiles(X, 1, unscaled, tall=tall, width=3)
        short, long = tiles.layout.orient(samples, features)
        for tile in tiles.tiles:
            tile.state = {name: values[..., tile.lanes].copy() for name, values in long.items()}
            tile.state["switches"] = (switches.T if tall else switches)[:, tile.lanes].copy()
        state = short | shared
        recorder = Recorder(0, Probes(np.zeros(0, int), np.zeros(0, int)))
        for sweep in range(3):
            state = sampler.sweep(tiles, state, Stream(0, run, sweep), recorder)[0]
        after = {
            name: np.concatenate([tile.state[name] for tile in tiles.tiles], axis=-1)
            for name in (*long, "switches")
        }
        switches = after["switches"].T if tall else after["switches"]
        samples, features = tiles.layout.orient(state, after)
        drifts.append(np.subtract(statistics(X, samples, features, state, switches), before))
    return abs(stats.ttest_1samp(drifts, 0).statistic).max()


@pytest.mark.parametrize("tall", [True, False])
def test_sweeps_keep_the_joint_distribution(tall):
    assert worst_drift(tall, runs=600) < LIMIT


@pytest.mark.parametrize(
    ("name", "fault"),
    [
        ("standard_normal", lambda right: lambda *given: 0.7 * right(*given)),
        ("log_odds_at_zero", lambda right: lambda *given: right(*given) + 0.5),
        ("expit", lambda right: lambda log_odds: right(log_odds + 1)),
        ("weighted", lambda right: lambda weights, data: right(weights, np.nan_to_num(data))),
    ],
    ids=["narrow factors", "eager cells", "eager components", "gaps as zeros"],
)
def test_a_broken_sweep_does_not(monkeypatch, name, fault):
    monkeypatch.setattr(brpca, name, fault(getattr(brpca, name)))
    assert worst_drift(True, runs=200) > LIMIT


def test_cells_are_drawn_from_their_conditional():
    noise, slab, rate, count = 0.5, 2.0, 0.3, 20_000
    residuals = np.array([0.0, -1.5, 3.0, np.nan])
    data = np.repeat(residuals[:, None] + 1, count, axis=1).astype(np.float32)
    quiet = brpca.log_odds_at_zero(noise, slab, rate)
    rows, lanes = np.tile([[2 * noise], [quiet - 2]], 4), np.tile([[0.5], [1]], count)
    drawn = np.empty((4, *data.shape), np.float32)
    terms = rows.astype(np.float32), lanes.astype(np.float32), np.ones_like(data), np.float32(slab)
    draw_switches(drawn, data, np.ones_like(data), *terms, Stream(0, 0, 0).key(0), 0)
    assert not drawn[1:, 3].any()
    for residual, (log_odds, on, errors, sparse) in zip(
        residuals[:3], drawn.swapaxes(0, 1), strict=False
    ):
        expected, on = plain.switch_log_odds(residual, noise, slab, rate), on > 0
        np.testing.assert_allclose(log_odds, expected, atol=1e-5)
        assert stats.binomtest(int(on.sum()), count, expit(expected)).pvalue > 1e-4
        assert (errors[~on] == residual**2).all()
        assert not sparse[~on].any()
        variance = 1 / (1 / noise + 1 / slab)
        for squares, other in ((errors, slab), (sparse, noise)):
            law = stats.ncx2(1, residual**2 * variance / other**2, scale=variance)
            assert stats.kstest(squares[on], law.cdf).pvalue > 1e-4


@pytest.mark.parametrize("shape", [(150, 80), (80, 150)])
def test_switches_find_the_rank_and_the_deviation_covers_the_error(shape):
    X, truth, _ = make_low_rank(*shape, 3, random_state=0)
    model = robustmf.BRPCA().fit(X)
    assert model.n_components_ == 3
    assert model.converged_
    assert 0.85 < np.mean(abs(model.low_rank_ - truth) < 1.645 * model.low_rank_std_) < 0.95
    assert np.median(model.noise_) == pytest.approx(0.1 * truth.std(), rel=0.07)


def test_a_stopped_run_resumes_to_the_same_result(tmp_path):
    X = make_low_rank(30, 40, 2, random_state=0).matrix
    options = {"n_warmup": 20, "n_draws": 40}
    robustmf.BRPCA(n_warmup=20, n_draws=25, checkpoint=tmp_path).fit(X)
    resumed = robustmf.BRPCA(**options, checkpoint=tmp_path).fit(X)
    np.testing.assert_array_equal(resumed.low_rank_, robustmf.BRPCA(**options).fit(X).low_rank_)


def test_linked_switches_have_the_distribution_that_enumeration_gives():
    """Many 2 x 3 fields, parted by missing cells, with all but the switches held."""
    residuals, noise, slab = np.array([[0.2, 2.5, 1.0], [1.8, -2.0, 0.0]]), 0.5, 4.0
    X = np.tile(np.pad(residuals, (0, 1), constant_values=np.nan), (30, 100))
    zeros = np.zeros(X.shape[1])
    tiles = Tiles(X, 1, Scaling(zeros, zeros + 1, zeros), width=150)
    field = MarkovPrior.of(X.shape, tiles.layout)
    sampler = brpca.Sampler(None, 0, PRIORS, field)
    state = {"factor": np.ones((1, len(X))), "scales": np.ones(1), "slab": np.full(1, slab)}
    for tile in tiles.tiles:
        blank = np.zeros_like(tile.data)
        tile.state = {"factor": blank[:1], "noise": blank[0] + noise, "switches": blank > 0}
    for sweep in range(60):
        sampler.draw_cells(tiles, state, Stream(0, 0, sweep), None)
    on = tiles.cells(lambda tile: tile.state["switches"]).reshape(30, 3, 100, 4)
    on = on.transpose(0, 2, 1, 3)[..., :2, :3].reshape(-1, 2, 3)

    def summary(fields):
        pairs = fields[:, 0] == fields[:, 1]
        return np.hstack([fields.reshape(-1, 6), pairs])

    fields = np.array(list(product([0, 1], repeat=6))).reshape(-1, 2, 3)
    disagreements = sum(abs(np.diff(fields, axis=axis)).sum(axis=(1, 2)) for axis in (1, 2))
    likelihood = stats.norm.logpdf(residuals, scale=np.sqrt(noise + slab * fields))
    # A switch that differs from its four neighbours has prior odds of 1 to 99.
    chances = softmax(likelihood.sum(axis=(1, 2)) - disagreements * np.log(99) / 4)
    wanted = chances @ summary(fields)
    errors = (summary(on).mean(axis=0) - wanted) / np.sqrt(wanted * (1 - wanted) / len(on))
    assert abs(errors).max() < LIMIT


def test_the_markov_prior_finds_a_band_too_wide_for_lone_switches():
    X, truth, band = make_low_rank(100, 100, 5, band=50, random_state=0)
    model = robustmf.BRPCA(5, grid="matrix").fit(X)
    assert (model.outlier_mask_ == band).mean() > 0.99
    assert relative_error(model.low_rank_, truth) < 0.07
