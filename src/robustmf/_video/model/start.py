"""The scene's picture before any pixel has a label.

The background is not what is most frequent, but what recurs exactly: a crowd never looks the same
twice, and a person who stands sways. What is really still, such as a parked car, recurs too, but
it has an outline where the true scene runs on unbroken.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy import float32

from robustmf._engine.jit import compiled
from robustmf._engine.math.elementary import ONE, ZERO
from robustmf._video.model.filters import (
    enlarged,
    flat,
    halved,
    known,
    known_or,
    quantile,
    smoothed,
)
from robustmf._video.model.steps import Steps
from robustmf._video.runs import labelled
from robustmf._video.tuning import TUNING

_LEAST = float32(TUNING.least_noise)


class Candidate(NamedTuple):
    """A picture that may be the background."""

    picture: np.ndarray  # (3, height, width); NaN where it has nothing to offer
    mismatch: np.ndarray  # grey levels between it and the frames that match it best, by pixel


def likeliest_picture(frames: np.ndarray, thorough: bool) -> Steps[Candidate]:
    """From evenly lit (frames, 3, height, width) in order of time, in which NaN is missing."""
    distances = _distances(halved(frames))
    yield (count := len(frames))
    # Frames that are close in time match even where a slow object is.
    apart = abs(np.arange(count)[:, None] - np.arange(count))
    credit = (np.minimum(apart / count + TUNING.clear_share, 1 / 3) * (apart > 0)).astype(float32)
    closeness = np.log(_closeness(distances, credit) + 1e-9)
    unseen = np.isnan(np.einsum("tt...->t...", distances))

    def around(scores: np.ndarray, allowed: np.ndarray) -> tuple[Candidate, np.ndarray]:
        return _around_best(frames, distances, np.where(allowed, scores, -np.inf))

    def widely(scores: np.ndarray) -> np.ndarray:
        times = round(math.log2(max(TUNING.wide_area * math.sqrt(scores[0].size) / 4, 1)))
        return enlarged(smoothed(halved(scores, times), 2), scores.shape[1:])

    # Judged over a wide area, an object is in or out as a whole, and so has an outline.
    wide = widely(np.where(unseen, closeness.max(axis=0), closeness))
    best, from_best = around(wide, ~unseen)
    yield count
    # Its rival is what else recurs, and the further from it the better.
    is_other = from_best > TUNING.distinct
    rival, _ = around(closeness + wide + 3 * widely(np.log(np.fmax(from_best, 1))), is_other)
    offered = enlarged(np.asarray(is_other.any(axis=0)), frames.shape[2:]) > 0.5
    offered &= rival.mismatch < 2 * TUNING.distinct * best.mismatch
    best = better_of(best, rival._replace(picture=np.where(offered, rival.picture, np.nan)))
    if thorough:
        # In a dense crowd no wide area is ever clear. And what is left of a slow object stands
        # alone against the first frame or the last.
        order = np.broadcast_to(np.arange(count, dtype=float32)[:, None, None], unseen.shape)
        for scores in (closeness + smoothed(closeness, 4), order, -order):
            yield count
            best = better_of(best, around(scores, ~unseen)[0])
    return best


def _around_best(
    frames: np.ndarray, distances: np.ndarray, scores: np.ndarray
) -> tuple[Candidate, np.ndarray]:
    """The mean of the frames like each cell's best; and how far each is from it, in mismatches."""
    from_best = _from_best(distances, scores)
    share = max(TUNING.clear_share / 2, 1 / max(len(frames) - 1, 1))
    mismatch = np.fmax(quantile(from_best, share), _LEAST)
    picture = _mean_of_alike(frames, from_best / mismatch)
    # A flat or saturated object has less noise than the scene, which is no merit.
    mismatch = np.fmax(mismatch, quantile(mismatch.ravel(), 1 / 4))
    return Candidate(picture, enlarged(mismatch, frames.shape[2:])), from_best / mismatch


def better_of(first: Candidate, second: Candidate) -> Candidate:
    """Choose for each region in which the two differ, by its outline and by how well it recurs."""
    offered = ~np.isnan(second.picture[0])
    wins = offered & np.isnan(first.picture[0])
    differs = differing(first, second)
    regions, count = labelled(differs & offered)
    if count:
        inside = regions > 0
        first_sum, second_sum = (
            np.bincount(regions[inside], each.mismatch[inside], count + 1)
            for each in (first, second)
        )
        blame = TUNING.outline_odds * _blame(first.picture, second.picture, regions, count)
        wins |= (second_sum * np.exp(blame) < first_sum)[regions]
    kept = np.where(differs | ~offered, first.mismatch, np.fmin(first.mismatch, second.mismatch))
    return Candidate(
        np.where(wins, second.picture, first.picture), np.where(wins, second.mismatch, kept)
    )


def differing(first: Candidate, second: Candidate) -> np.ndarray:
    difference = known_or(np.sqrt(((first.picture - second.picture) ** 2).sum(axis=0)), 0)
    return smoothed(difference) > TUNING.distinct * np.minimum(first.mismatch, second.mismatch)


def _blame(first: np.ndarray, second: np.ndarray, regions: np.ndarray, count: int) -> np.ndarray:
    """For each region: -1 if its outline is an edge in the first picture, 1 if in the second."""
    first = known_or(first, known_or(second, 0))
    rim = np.where(smoothed(regions == 0, 2) > 0, regions, 0)
    votes, weights = _rim_votes(first, known_or(second, first), rim, count)
    # A region that fills the picture has little outline to go by.
    length, area = (np.bincount(each.ravel(), minlength=count + 1) for each in (rim, regions))
    return np.minimum(TUNING.outline_reach * length / (area + 1), 1) * votes / (weights + 1)


@compiled
def _rim_votes(first: np.ndarray, second: np.ndarray, rim: np.ndarray, count: int) -> np.ndarray:
    """Each pixel of a rim votes for the steeper picture, as strongly as their slopes differ.

    Where an object meets something of its own colour it hides an edge, and the vote goes against
    the true scene. With squared weights, one such edge would outvote the rest.
    """
    sums, (height, width) = np.zeros((2, count + 1)), rim.shape
    for i in range(height):
        above, below = max(i - 1, 0), min(i + 1, height - 1)
        for j in range(width):
            if not rim[i, j]:
                continue
            left, right, lead, apart = max(j - 1, 0), min(j + 1, width - 1), 0.0, 1e-3
            for plane in range(3):
                for y, x, v, u in ((above, j, below, j), (i, left, i, right)):
                    own = first[plane, y, x] - first[plane, v, u]
                    other = second[plane, y, x] - second[plane, v, u]
                    lead, apart = lead + other**2 - own**2, apart + (other - own) ** 2
            sums[0, rim[i, j]] += np.sqrt(apart) * min(max(lead / apart, -1), 1)
            sums[1, rim[i, j]] += np.sqrt(apart)
    return sums


def _distances(small: np.ndarray) -> np.ndarray:
    """(frames, frames, rows, columns): the root mean square difference in each cell."""
    # Cells are as small as the memory allows, to fit the gaps in a crowd.
    pooling = int(small[0, 0].size > TUNING.most_cells)
    count, shape = len(small), halved(small[0, 0], pooling).shape
    distances = np.empty((count, count, *shape), float32)
    for t in range(count):
        squares = _squared_differences(flat(small[: t + 1]), flat(small[t]))
        cells = halved(squares.reshape(t + 1, *small.shape[2:]), pooling)
        distances[:t, t] = np.sqrt(cells, out=distances[t, : t + 1])[:t]
    return distances


@compiled
def _squared_differences(frames: np.ndarray, other: np.ndarray) -> np.ndarray:
    out = np.empty((len(frames), other.shape[1]), float32)
    for t in range(len(frames)):
        own = frames[t]
        for j in range(other.shape[1]):
            color = (own[1, j] - other[1, j]) ** 2 + (own[2, j] - other[2, j]) ** 2
            out[t, j] = (own[0, j] - other[0, j]) ** 2 + color
    return out


@compiled
def _from_best(distances: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """In each cell, every frame's distance from the one that scores highest."""
    count, rows, columns = scores.shape
    out, best = np.empty(scores.shape, float32), np.zeros((rows, columns), np.uint32)
    for i in range(rows):
        highest = scores[0, i].copy()
        for t in range(1, count):
            for j in range(columns):
                best[i, j] = t if scores[t, i, j] > highest[j] else best[i, j]
                highest[j] = max(scores[t, i, j], highest[j])
    for t in range(count):
        for i in range(rows):
            for j in range(columns):
                out[t, i, j] = distances[t, best[i, j], i, j]
    return out


@compiled
def _closeness(distances: np.ndarray, credit: np.ndarray) -> np.ndarray:
    """A density at each frame's cell whose kernel has no width of its own: 1 / distance²."""
    count, _, rows, columns = distances.shape
    out, cells = np.zeros((count, rows * columns), float32), distances.reshape(count, count, -1)
    for t in range(count):
        for other in range(count):
            for j in range(rows * columns):
                out[t, j] += known(credit[t, other] / (cells[t, other, j] + 2 * _LEAST) ** 2)
    return out.reshape(count, rows, columns)


@compiled
def _mean_of_alike(frames: np.ndarray, ratios: np.ndarray) -> np.ndarray:
    """Over time, where a frame's cell is within a few mismatches. NaN where none has a value."""
    count, _, height, width = frames.shape
    _, rows, columns = ratios.shape
    out, total = np.zeros((3, height, width), float32), np.zeros((height, width), float32)
    cells, row = np.empty(columns, float32), np.empty(width, float32)
    cell_of = np.empty(width, np.uint32)
    for j in range(width):
        cell_of[j] = j * columns // width
    for band in range(rows):
        for t in range(count):
            for j in range(columns):
                square = ratios[t, band, j] ** 2 / float32(6)
                cells[j] = known(ONE / (ONE + square * square * square))
            for j in range(width):
                row[j] = cells[cell_of[j]]
            for i in range(
                (band * height + rows - 1) // rows, ((band + 1) * height + rows - 1) // rows
            ):
                for j in range(width):
                    total[i, j] += row[j] if frames[t, 0, i, j] == frames[t, 0, i, j] else ZERO
                for plane in range(3):
                    for j in range(width):
                        out[plane, i, j] += row[j] * known(frames[t, plane, i, j])
    for plane in range(3):
        for i in range(height):
            for j in range(width):
                out[plane, i, j] /= total[i, j]
    return out
