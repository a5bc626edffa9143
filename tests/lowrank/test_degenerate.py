"""No model fails on what cameras and instruments really record."""

import numpy as np
import pytest

import robustmf
from robustmf._lowrank.methods import METHODS

pytestmark = [
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning"),
    pytest.mark.filterwarnings("error::RuntimeWarning"),
]


def saturated(X, rng):
    return np.clip(X, *np.quantile(X, [0.3, 0.6]))


def quantised(X, rng):
    return np.rint(X / X.std() * rng.uniform(0.5, 2))


def constant_features(X, rng):
    return np.where(rng.random(X.shape[1]) < 0.7, X[0], X)


def held_frames(X, rng):
    """A codec repeats a frame exactly until enough has changed."""
    return X[np.arange(len(X)) // 6 * 6]


def copied_features(X, rng):
    return X[:, rng.integers(3, size=X.shape[1])]


def passing_object(X, rng):
    """Thousands of deviations tall, so that a few cells carry nearly all of the weight."""
    covered = np.outer(rng.random(len(X)) < 0.3, rng.random(X.shape[1]) < 0.5)
    return X + covered * 1e4 * X.std()


def rare_events(X, rng):
    return np.where(rng.random(X.shape) < 0.02, X, 0)


def gaps(X, rng):
    return np.where(rng.random(X.shape) < 0.4, np.nan, X)


FAULTS = [
    saturated,
    quantised,
    constant_features,
    held_frames,
    copied_features,
    passing_object,
    rare_events,
    gaps,
]


def recording(seed):
    """Low rank and noise, with one fault for each seed and another at random."""
    rng = np.random.default_rng(seed)
    frame = (rng.integers(1, 6), rng.integers(2, 6), 3)[: rng.integers(2, 4)]
    shape, rank = (rng.integers(2, 60), np.prod(frame)), rng.integers(1, 6)
    X = rng.normal(size=(shape[0], rank)) @ rng.normal(size=(rank, shape[1]))
    X += rng.choice([0, 1e-4, 0.1]) * rng.normal(size=shape)
    for index in sorted({seed % len(FAULTS), rng.integers(len(FAULTS))}):
        X = FAULTS[index](X, rng)
    return X, frame


@pytest.mark.parametrize("seed", range(len(FAULTS)))
@pytest.mark.parametrize("name", METHODS)
def test_results_are_finite_and_near_the_data(name, seed):
    X, frame = recording(seed)
    model = getattr(robustmf, name)()
    options = {"n_warmup": 20, "n_draws": 10, "n_chains": 1} | ({"grid": frame} if seed % 2 else {})
    model.set_params(**{key: options[key] for key in options.keys() & model.get_params()})
    new = model.fit(X).decompose(X)
    for result in (model.outlier_score_, model.noise_, model.components_, new.outlier_score):
        assert np.isfinite(result).all()
    # A solve that has lost its precision overshoots long before it overflows.
    for low_rank in (model.low_rank_, new.low_rank):
        assert abs(low_rank).max() <= 10 * np.nanmax(abs(X)) + 1e-6
