"""From misfits to the log-odds of foreground."""

import numpy as np

from robustmf._kernels import foreground
from robustmf._kernels.portable import Array, like
from robustmf.video.filters import enlarged, halved, smoothed
from robustmf.video.noise import Noise
from robustmf.video.tune import P


def _flat(pictures: Array) -> Array:
    return pictures.reshape(*pictures.shape[:-2], -1)


def misfits_of(frames: Array, background: Array, out: Array = None) -> Array:
    count, planes, height, width = frames.shape
    if out is None:
        out = np.empty_like(frames, shape=(count, min(planes + 1, 3), height, width))
    foreground.measure_misfits(_flat(out), _flat(frames), _flat(background), width)
    return out


def evidence_of(frames: Array, misfits: Array, noise: Noise, thresholds: Array) -> Array:
    evidence = np.empty_like(frames, shape=(len(frames), *frames.shape[2:]))
    k = like(frames, [P[n] for n in "dark light kt kc hi asym".split()])
    foreground.weigh_misfits(
        _flat(evidence),
        _flat(misfits),
        _flat(frames),
        _flat(noise.tolerance),
        noise.by_band,
        thresholds,
        k,
    )
    return evidence


def field(evidence: Array) -> tuple[Array, Array]:
    coarse = halved(evidence)
    votes, support = np.empty_like(coarse), smoothed(coarse)
    foreground.cast_votes(votes.ravel(), support.ravel(), support.ravel(), np.float32(0))
    for _ in range(P["_rounds"] - 1):
        support = smoothed(votes, P["_s"])
        foreground.cast_votes(votes.ravel(), coarse.ravel(), support.ravel(), np.float32(P["J"]))
    return coarse, smoothed(votes, P["_s"])


def log_odds_of(evidence: Array) -> Array:
    coarse, support = field(evidence)
    log_odds = smoothed(evidence)
    log_odds *= np.float32(P["own"])
    log_odds += enlarged(
        np.float32(P["J2"]) * support + np.float32(1 - P["own"]) * coarse, evidence.shape[1:]
    )
    return log_odds


def clear_of_objects(evidence: Array) -> Array:
    coarse, support = field(evidence)
    objects = (coarse + np.float32(P["J2"]) * support > 0).astype(np.float32)
    near = enlarged(smoothed(objects, P["_m"]), evidence.shape[1:])
    return near < P["margin"]
