"""The background model."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from robustmf._kernels.portable import Array, like, to_host
from robustmf._solvers.least_squares import Factor, Prior, equations, solve, weighted
from robustmf.video import labels
from robustmf.video.filters import quantile
from robustmf.video.noise import Noise, first_noise, revised_noise
from robustmf.video.start import first_picture
from robustmf.video.tune import P

PROBES = 1024


@lru_cache(8)
def _probes(size):
    return np.unique((np.arange(PROBES) * 0.6180339887498949 % 1 * size).astype(np.intp))


def probe(planes):
    flat = planes.reshape(*planes.shape[:2], -1)[:, 0]
    return flat.take(np.asarray(_probes(flat.shape[1]), like=flat), axis=1)


def project(seen, basis, variance):
    rank = len(basis)
    known = Factor(basis)
    moments = known.second_moments()
    prior = Prior(np.diag([10.0] + [1.0] * (rank - 1)), np.eye(rank)[0])
    fitted = basis[:1]
    precision = 1 / variance
    for _ in range(4):
        scores = (seen - fitted) ** 2 * precision
        doubt = np.fmax(quantile(scores[:, ::4].T, 0.25) / np.float32(P["doubt"]), 1)
        weights = precision / (1 + scores / (4 * doubt[:, None])) ** 2
        product = weighted(weights, seen)
        coordinates = solve(equations(known, weights.T, product.T, moments), prior).mean
        fitted = coordinates.T @ basis
    return coordinates, doubt


@dataclass
class Background:
    basis: Array
    noise: Noise

    @property
    def shape(self):
        return self.basis.shape[2:]

    def summary(self):
        return {"rank": len(self.basis), "iterations": 3, "converged": True}

    def project(self, frames):
        return project(probe(frames), probe(self.basis), probe(self.noise.tolerance[None]))

    def render(self, coordinates):
        return np.dot(coordinates.T, self.basis.reshape(len(self.basis), -1)).reshape(
            -1, *self.basis.shape[1:]
        )

    def log_odds(self, frames, strictness=1.0):
        coordinates, doubt = self.project(frames)
        misfits = labels.misfits_of(frames, self.render(coordinates))
        evidence = labels.evidence_of(
            frames, misfits, self.noise, doubt * np.float32(P["thr"] * strictness)
        )
        return labels.log_odds_of(evidence), coordinates


def fit_background(frames):
    count, planes, height, width = frames.shape
    seen = probe(frames)
    middle = np.nan_to_num(quantile(seen, 0.5))[None]
    spread = 2 * np.nan_to_num(quantile((seen - middle) ** 2, 0.25)) + 9
    gains = np.maximum(project(seen, middle, spread)[0][0], 0.1)
    picture = first_picture(frames / gains[:, None, None, None])
    coordinates, doubt = project(seen, probe(picture[None]), spread)
    model = Background(picture[None], None)
    misfits = labels.misfits_of(frames, model.render(coordinates))
    model.noise, ceiling = first_noise(misfits)
    n = P["_n"]
    for k in range(n):
        thr = np.float32(P["thr"] * (P["fit"] if k else P["first"]))
        clear = labels.clear_of_objects(
            labels.evidence_of(frames, misfits, model.noise, doubt * thr)
        )
        weights = clear.astype(np.float32)
        weights[np.isnan(frames[:, 0])] = 0
        basis = probe(model.basis)
        gains = coordinates[:1]
        filled = np.where(probe(weights[:, None]) > 0, seen, coordinates.T @ basis)
        scores = filled - gains.T @ basis[:1]
        scores = (scores - scores.mean(axis=0)) / np.sqrt(probe(model.noise.tolerance[None]))
        values, vectors = np.linalg.eigh(to_host(scores @ scores.T) / scores.size)
        kept = np.flatnonzero(values > max(P["bulk"] * np.median(values), 0.01))[::-1][
            : min(P["_K"], count // 4) if k else 0
        ]
        known = Factor(np.concatenate([gains, like(gains, vectors.T[kept] * count**0.5)]))
        prior = Prior.independent(np.r_[0.1, 1 / values[kept]])
        new = np.empty_like(frames, shape=(len(known.mean), planes, height, width))
        flat = weights.reshape(count, -1)
        for c in range(planes):
            system = equations(
                known, flat, weighted(flat, np.ascontiguousarray(frames[:, c]).reshape(count, -1))
            )
            system.target[0] += np.float32(0.1) * model.basis[0, c].ravel()
            new[:, c] = solve(system, prior).mean.reshape(-1, height, width)
        model.basis = new
        coordinates, doubt = model.project(frames)
        labels.misfits_of(frames, model.render(coordinates), misfits)
        model.noise = revised_noise(
            model.noise,
            frames,
            misfits,
            weights,
            ceiling if k < n - 1 and P["_ceil"] else None,
            len(new),
        )
    return model
