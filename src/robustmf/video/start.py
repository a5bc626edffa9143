"""A first picture of the empty scene."""

import numpy as np
from scipy import ndimage

from robustmf._kernels.portable import Array, like, to_host
from robustmf.video.filters import halved, quantile, smoothed
from robustmf.video.tune import P


def first_picture(frames: Array) -> Array:
    picture = to_host(quantile(frames, 0.5))
    unseen = np.isnan(picture)
    picture[unseen] = 0
    if len(frames) < 6:
        return like(frames, picture)
    few = max(3, len(frames) // 8 | 1)
    noise = np.nanmedian(
        to_host(abs(frames[:, :, ::8, ::8] - like(frames, picture[:, ::8, ::8])).sum(axis=1))
    )
    for chosen in (_calmest(frames), frames[:few], frames[-few:]):
        rival = to_host(quantile(chosen, 0.5))
        picture = _best_of(
            picture, np.where(np.isnan(rival), picture, rival), max(P["differ"], 3 * noise)
        )
    return like(frames, picture)


def _calmest(frames: Array) -> Array:
    count, _, height, width = frames.shape
    change = abs(np.diff(halved(frames[:, 0]), axis=0))
    change = smoothed(halved(change), 2)
    motion = np.concatenate([change[:1], change]) + np.concatenate([change, change[-1:]])
    calmest = np.argsort(motion, axis=0)[: max(3, count // 6 | 1)]
    rows, columns = (
        np.arange(new, like=frames) * old // new
        for new, old in zip((height, width), motion.shape[1:], strict=True)
    )
    return np.take_along_axis(frames, calmest[:, None, rows][..., columns], 0)


def _best_of(picture: np.ndarray, rival: np.ndarray, differ: float) -> np.ndarray:
    differs = smoothed(abs(rival - picture).sum(axis=0)) > differ
    closed = ~_grown(~_grown(differs))
    regions, count = ndimage.label(closed)
    rim = closed & _grown(~closed)
    ours, theirs = (np.bincount(regions[rim], _edges(p)[rim], count + 1) for p in (picture, rival))
    better = theirs < P["seam"] * ours
    return np.where(_grown(better[regions]), rival, picture)


def _grown(mask: np.ndarray) -> np.ndarray:
    return smoothed(mask.astype(np.float32), 2) > 0


def _edges(picture: np.ndarray) -> np.ndarray:
    down, along = np.gradient(picture, axis=(1, 2))
    return np.sqrt(down**2 + along**2).sum(axis=0)
