"""Aligning frames to a picture that they nearly match."""

import numpy as np

from robustmf._engine.least_squares import Factor, Prior, equations, solve, weighted
from robustmf._video.camera.warps import read_at, shifts
from robustmf._video.model.filters import halved, quantile, smoothed

_POINTS = 300
_STEPS = 3


class Template:
    """A picture to align frames to, by robust inverse compositional Lucas-Kanade steps."""

    def __init__(self, picture: np.ndarray, levels: int) -> None:
        self.levels = [_Level(p[0], 2**n) for n, p in enumerate(_pyramid(picture[None], levels))]

    def align(self, frames: np.ndarray, warps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Improve the warps from this picture into the frames, and say how ill each fits."""
        pyramid = _pyramid(frames, len(self.levels))
        for level, pictures in zip(self.levels[::-1], pyramid[::-1], strict=True):
            warps, misfit = level.align(pictures, warps)
        return warps / warps[:, 2:, 2:], misfit


def _pyramid(pictures: np.ndarray, levels: int) -> list[np.ndarray]:
    pyramid = [smoothed(pictures)]
    for _ in range(levels - 1):
        pyramid.append(smoothed(halved(pyramid[-1])))
    return pyramid


class _Level:
    """The steepest pixel in each cell of a grid, so that no one object has many."""

    def __init__(self, picture: np.ndarray, factor: int) -> None:
        height, width = picture.shape
        down, along = np.gradient(picture)
        steepness = down**2 + along**2
        cell = max(1, round(np.sqrt(picture.size / _POINTS)))
        index = np.arange(picture.size).reshape(height, width)[2:-2, 2:-2]
        rows, columns = max(1, len(index) // cell), max(1, index.shape[1] // cell)
        grid = index[: rows * cell, : columns * cell].reshape(rows, -1, columns, cell)
        cells = grid.swapaxes(1, 2).reshape(rows * columns, -1)
        chosen = cells[np.arange(len(cells)), steepness.flat[cells].argmax(axis=1)]
        self.points = np.stack(np.divmod(chosen, width)[::-1])
        self.values, self.steepness = picture.flat[chosen], steepness.flat[chosen]

        # Steps are taken in coordinates of about ±1, where a unit of each moves pixels as far.
        radius, centre = max(height, width) / 2, np.array([width, height]) / 2
        x, y = (self.points - centre[:, None]) / radius
        dx, dy = along.flat[chosen], down.flat[chosen]
        outward = dx * x + dy * y
        slopes = [dx * x, dx * y, dx, dy * x, dy * y, dy, -outward * x, -outward * y]
        light = [self.values / 128 - 1, np.ones(len(x))]
        self.known = Factor(np.array(slopes + light, np.float32))
        self.radius = radius
        self.from_unit = shifts(centre) @ np.diag([radius, radius, 1])
        self.to_full = shifts(np.full(2, (factor - 1) / 2)) @ np.diag([factor, factor, 1])

    def align(self, pictures: np.ndarray, warps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        to_level, to_unit = np.linalg.inv(self.to_full), np.linalg.inv(self.from_unit)
        warps = to_level @ warps @ self.to_full
        moments = self.known.second_moments()
        # A shift is all but free; the rest must be well supported.
        prior = Prior.independent(np.array([10, 10, 0.3, 10, 10, 0.3, 40, 40, 1e-3, 1e-3]))
        scale = 4 + 0.1 * self.steepness
        relit: np.ndarray | float = 0.0
        for _ in range(_STEPS):
            residual = read_at(pictures[:, None], warps, self.points)[:, 0] - self.values
            scores = (residual - relit) ** 2 / scale
            typical = np.fmax(quantile(scores[:, ::2], 0.4), 0.1)[:, None]
            weights = 1 / (scale * typical * (1 + scores / (6 * typical)) ** 2)
            product = weighted(weights, residual)
            step = solve(equations(self.known, weights.T, product.T, moments), prior).mean
            relit = step[8:].T @ self.known.mean[8:]
            change = np.pad(step[:8].T / self.radius, ((0, 0), (0, 1))).reshape(-1, 3, 3)
            warps = warps @ self.from_unit @ np.linalg.inv(np.eye(3) + change) @ to_unit
        return self.to_full @ warps @ to_level, np.fmin(scores, 4).mean(axis=1)
