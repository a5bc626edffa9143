"""Where to look for a new pattern: along the leading singular vectors of the residuals.

A cell's residual is cell / chance - 1, the slope of its log-likelihood in a faint new pattern, and
is 0 if the cell is missing. The residuals are a sparse matrix less a constant, so a product with
them is one pass over the listed cells.
"""

import numpy as np

from robustmf._boolean.lines import Lines
from robustmf._boolean.tuning import TUNING
from robustmf._engine.jit import compiled


def leading_profiles(
    lines: Lines, chance: np.ndarray, width: int, rng: np.random.Generator | None
) -> list[np.ndarray]:
    """Vectors over the `width` crossing lines, each large on lines that vary together.

    Without `rng` they depend on the data alone, and not on the order of its rows or columns.
    """
    residuals, energy, crossing_energy = list_residuals(lines, chance, width)
    scale, crossing_scale = _scale(energy), _scale(crossing_energy)[:, None]
    vectors = _start(crossing_energy, rng)
    affordable = TUNING.spectral_cells / (len(chance) + len(energy) + 30 * width)
    for _ in range(int(np.clip(affordable, *TUNING.spectral_steps))):
        basis = np.ascontiguousarray(np.linalg.qr(vectors)[0] * crossing_scale, np.float32)
        vectors = crossing_scale * times_gram(lines, residuals, scale, basis)
    left, values, _ = np.linalg.svd(vectors, full_matrices=False)
    return _localized(left * np.sqrt(values - TUNING.noise_floor * values[-1]))


def _scale(energy: np.ndarray) -> np.ndarray:
    """Give lines equal sums of squares, except for those that have next to none."""
    return 1 / np.sqrt(energy + 0.05 * np.median(energy) + 1)


def _start(energy: np.ndarray, rng: np.random.Generator | None) -> np.ndarray:
    """The lines that are explained worst, over waves that reach every other line."""
    rank = min(TUNING.rank, len(energy))
    if rng:
        return rng.normal(size=(len(energy), rank))
    vectors = np.cos(np.outer(np.log1p(energy), 37.0 * np.arange(1, rank + 1)))
    vectors[np.argsort(-energy, kind="stable")[:rank], np.arange(rank)] += len(energy) ** 0.5
    return vectors


def _localized(loadings: np.ndarray) -> list[np.ndarray]:
    """Rotate by pivoted Cholesky, since singular vectors mix patterns of equal strength."""
    profiles = []
    for _ in range(loadings.shape[1]):
        leverage = np.einsum("ij,ij->i", loadings, loadings)
        if leverage.max() < 1e-12:
            break
        direction = loadings[leverage.argmax()] / leverage.max() ** 0.5
        profiles.append(loadings @ direction)
        loadings = loadings - np.outer(profiles[-1], direction)
    return profiles


@compiled
def list_residuals(
    lines: Lines, chance: np.ndarray, width: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each listed cell's residual less an unlisted one's, and both sides' sums of squares."""
    n_lines, implied = len(lines.split), lines.implied
    residuals = np.zeros(len(chance), np.float32)
    energy, crossing_energy = np.zeros(n_lines, np.float64), np.zeros(width, np.float64)
    for j in range(width):
        crossing_energy[j] = implied * n_lines
    for i in range(n_lines):
        total = implied * width
        for at in range(lines.start[i], lines.start[i + 1]):
            residual = 1 / chance[at] - 1 if at < lines.split[i] else implied - 1
            residuals[at] = residual + implied
            total += residual * residual - implied
            crossing_energy[lines.other[at]] += residual * residual - implied
        energy[i] = total
    return residuals, energy, crossing_energy


@compiled
def times_gram(
    lines: Lines, residuals: np.ndarray, scale: np.ndarray, vectors: np.ndarray
) -> np.ndarray:
    """R' R vectors, where R is the matrix of residuals with each line times its `scale`."""
    width, rank = vectors.shape
    product, score = np.zeros((width, rank), np.float64), np.zeros(rank, np.float64)
    unlisted, all_scores = np.zeros(rank, np.float64), np.zeros(rank, np.float64)
    for j in range(width):
        for r in range(rank):
            unlisted[r] -= lines.implied * vectors[j, r]
    for i in range(len(scale)):
        for r in range(rank):
            score[r] = unlisted[r]
        # Two cells at a time, which halves the wait for the running sums.
        start, last = int(np.int64(lines.start[i])), int(np.int64(lines.start[i + 1])) - 1
        for at in range(start, last + 1, 2):
            after = min(at + 1, last)
            j, residual = lines.other[at], residuals[at]
            j_after, residual_after = lines.other[after], residuals[after] * (after > at)
            for r in range(rank):
                score[r] += residual * vectors[j, r] + residual_after * vectors[j_after, r]
        for r in range(rank):
            score[r] *= scale[i] * scale[i]
            all_scores[r] += score[r]
        for at in range(lines.start[i], lines.start[i + 1]):
            j, residual = lines.other[at], residuals[at]
            for r in range(rank):
                product[j, r] += residual * score[r]
    for j in range(width):
        for r in range(rank):
            product[j, r] -= lines.implied * all_scores[r]
    return product
