"""Masks of objects whose true paths are known, and the identity score of a table of tracks."""

import time

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy.optimize import linear_sum_assignment


def crossing(seed, count=10, frames=150, shape=(180, 240), rough=False):
    """Objects that cross the middle of the picture on bending paths, and their true centres.

    Rough masks have ragged edges, lose an object or a band of it now and then, and have specks.
    """
    rng = np.random.default_rng(seed)
    masks, centres = np.zeros((frames, *shape), bool), np.full((count, frames, 2), np.nan)
    rows, columns = np.ogrid[: shape[0], : shape[1]]
    for path in centres:
        radii = rng.uniform(5, 10, 2)
        heading = rng.uniform(0, 2 * np.pi) + np.cumsum(rng.normal(0, 0.03, frames))
        walk = np.cumsum(rng.uniform(1, 2.5) * np.c_[np.cos(heading), np.sin(heading)], axis=0)
        meeting = rng.integers(0.35 * frames, 0.65 * frames)
        walk += rng.uniform(0.3, 0.7, 2) * shape[::-1] - walk[meeting]
        for mask, centre, (x, y) in zip(masks, path, walk, strict=True):
            across, down = radii + rough * rng.normal(0, 0.6, 2)
            body = ((columns - x) / across) ** 2 + ((rows - y) / down) ** 2 < 1
            if body.any():
                centre[:] = np.argwhere(body).mean(axis=0)[::-1]
            luck = rng.random() if rough else 1
            mask |= body & (luck > 0.03) & ((luck > 0.1) | (abs(rows - y) > 1))
    for mask in masks if rough else ():
        for y, x in rng.integers(0, shape, (3, 2)):
            mask[y : y + rng.integers(1, 4), x : x + rng.integers(1, 4)] = True
    return masks, centres


def clock_face(seconds, shape, size):
    """The mask of a clock's digits."""
    face, text = Image.new("1", shape[::-1]), time.strftime("%H:%M:%S", time.gmtime(seconds))
    ImageDraw.Draw(face).text((1, 0), text, 1, ImageFont.load_default(size))
    return np.array(face)


def identity_f1(table, centres, within=8):
    """IDF1 (Ristani and others, 2016): each true object may claim one track for its whole life."""
    found = np.c_[table["center_x"], table["center_y"]]
    hits = np.linalg.norm(centres[:, np.asarray(table["frame"]) - 1] - found, axis=2) < within
    tracks = np.asarray(table["track"])
    agreed = np.array([np.bincount(tracks, own) for own in hits])
    true = np.isfinite(centres[..., 0]).sum()
    return 2 * agreed[linear_sum_assignment(agreed, maximize=True)].sum() / (true + len(found))
