"""Whether the camera moves, and where it looks in each frame."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy import fft

from robustmf._solvers.least_squares import Factor, Prior, equations, solve, weighted
from robustmf.video.filters import halved, quantile, smoothed
from robustmf.video.warps import corners, read_at, shifts

# Returns the brightness of the frames with these indexes.
Brightness = Callable[[Sequence[int]], np.ndarray]

SMALLEST_SIDE = 32
_BLOCKS = 6
_BATCH = 16
_POINTS = 400


def camera_moves(brightness: Brightness, count: int) -> bool:
    """Whether one shift improves the match between two frames all over the picture.

    Frames far apart reveal a slow drift, and near ones a pan that leaves nothing in common.
    """
    spread = np.linspace(0, count - 1, 7).astype(int)
    pairs = [*zip(spread[:-1], spread[1:], strict=True)]
    pairs += [(t, min(t + 3, count - 1)) for t in spread[:-1:2]]
    indexes, places = np.unique(pairs, return_inverse=True)
    pictures = np.nan_to_num(brightness(indexes))
    if min(pictures.shape[1:]) < SMALLEST_SIDE:
        return False
    pictures = halved(pictures, int(pictures[0].size > 50_000))
    first, second = places.reshape(-1, 2).T
    spectra = _spectra(pictures)
    offsets = _offsets(spectra[first], spectra[second], pictures.shape[1:])
    return any(
        offset.any() and _explains(offset, pictures[a], pictures[b])
        for offset, a, b in zip(offsets, first, second, strict=True)
    )


def _explains(offset: np.ndarray, first: np.ndarray, second: np.ndarray) -> bool:
    """An object that moves by `offset` improves its own blocks and spoils the others."""
    (x, y), (height, width) = offset, first.shape
    rows, columns = (height - abs(y)) // _BLOCKS, (width - abs(x)) // _BLOCKS

    def part(picture: np.ndarray, x: int, y: int) -> np.ndarray:
        inside = picture[max(y, 0) :, max(x, 0) :][: rows * _BLOCKS, : columns * _BLOCKS]
        return inside.reshape(_BLOCKS, rows, _BLOCKS, columns)

    first, second = smoothed(first), smoothed(second)
    still, moved = (
        (part(second, *corner) - part(first, -x, -y)).std(axis=(1, 3))
        for corner in ((-x, -y), (x, y))
    )
    better, worse = (moved < 0.55 * still).mean(), (still < 0.55 * moved).mean()
    return better > 1 / 3 and better > 5 * worse


def _spectra(pictures: np.ndarray) -> np.ndarray:
    taper = np.sqrt(np.outer(*map(np.hanning, pictures.shape[1:]))).astype(np.float32)
    spectra = fft.rfft2((pictures - pictures.mean(axis=(1, 2), keepdims=True)) * taper)
    size = abs(spectra)
    # Full whitening would give the noise in the finest detail as much say as the scene.
    return spectra / (size + size.mean(axis=(1, 2), keepdims=True) + np.float32(1e-9))


def _offsets(first: np.ndarray, second: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The whole (x, y) from each first picture to the second, by phase correlation."""
    match = fft.irfft2(second * first.conj(), shape).reshape(len(second), -1)
    peaks = np.stack(np.unravel_index(match.argmax(axis=1), shape), axis=1)
    half = np.array(shape) // 2
    return ((peaks + half) % shape - half)[:, ::-1]


class Template:
    """A picture to align frames to, by robust inverse compositional Lucas-Kanade steps."""

    def __init__(self, picture: np.ndarray, levels: int) -> None:
        self.shape = picture.shape
        self.levels = [_Level(p[0], 2**n) for n, p in enumerate(_pyramid(picture[None], levels))]

    def align(self, frames: np.ndarray, warps: np.ndarray) -> np.ndarray:
        """Improve the warps from this picture into the frames."""
        pyramid = _pyramid(frames, len(self.levels))
        for level, pictures in zip(self.levels[::-1], pyramid[::-1], strict=True):
            warps = level.align(pictures, warps)
        return warps / warps[:, 2:, 2:]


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
        steepness = np.nan_to_num(down**2 + along**2 + 0 * picture, nan=-1)
        cell = max(1, round(np.sqrt(picture.size / _POINTS)))
        index = np.arange(picture.size).reshape(height, width)[2:-2, 2:-2]
        rows, columns = max(1, len(index) // cell), max(1, index.shape[1] // cell)
        cells = index[: rows * cell, : columns * cell].reshape(rows, -1, columns, cell)
        cells = cells.swapaxes(1, 2).reshape(rows * columns, -1)
        chosen = cells[np.arange(len(cells)), steepness.flat[cells].argmax(axis=1)]
        self.points = np.stack(np.divmod(chosen, width)[::-1])
        self.values, self.steepness = picture.flat[chosen], steepness.flat[chosen]
        self.values[self.steepness < 0] = np.nan

        # Steps are taken in coordinates of about ±1, where a unit of each moves pixels as far.
        radius, centre = max(height, width) / 2, np.array([width, height]) / 2
        x, y = (self.points - centre[:, None]) / radius
        dx, dy = along.flat[chosen], down.flat[chosen]
        outward = dx * x + dy * y
        slopes = [dx * x, dx * y, dx, dy * x, dy * y, dy, -outward * x, -outward * y]
        light = [self.values / 128 - 1, np.ones(len(x))]
        self.known = Factor(np.nan_to_num(np.array(slopes + light, np.float32)))
        self.radius = radius
        self.from_unit = shifts(centre) @ np.diag([radius, radius, 1])
        self.to_full = shifts(np.full(2, (factor - 1) / 2)) @ np.diag([factor, factor, 1])

    def align(self, pictures: np.ndarray, warps: np.ndarray) -> np.ndarray:
        to_level, to_unit = np.linalg.inv(self.to_full), np.linalg.inv(self.from_unit)
        warps = to_level @ warps @ self.to_full
        moments = self.known.second_moments()
        # A shift is all but free; the rest must be well supported.
        prior = Prior.independent(np.array([10, 10, 0.3, 10, 10, 0.3, 40, 40, 1e-3, 1e-3]))
        scale = 4 + np.float32(0.1) * np.maximum(self.steepness, 0)
        relit: np.ndarray | float = 0.0
        for _ in range(3):
            residual = read_at(pictures[:, None], warps, self.points)[:, 0] - self.values
            scores = (residual - relit) ** 2 / scale
            typical = np.fmax(quantile(scores[:, ::2], 0.4), 0.1)[:, None]
            weights = 1 / (scale * typical * (1 + scores / (6 * typical)) ** 2)
            product = weighted(weights, residual)
            step = solve(equations(self.known, weights.T, product.T, moments), prior).mean
            relit = step[8:].T @ self.known.mean[8:]
            change = np.pad(step[:8].T / self.radius, ((0, 0), (0, 1))).reshape(-1, 3, 3)
            warps = warps @ self.from_unit @ np.linalg.inv(np.eye(3) + change) @ to_unit
        return self.to_full @ warps @ to_level


def follow_camera(brightness: Brightness, count: int) -> np.ndarray:
    """The warp from the first frame into each frame, chained through key frames."""
    warps = np.tile(np.eye(3), (count, 1, 1))
    key, done, template = 0, 1, None
    while done < count:
        if template is None:
            picture = np.nan_to_num(brightness([key]))
            shape, shrink = picture.shape[1:], 1 + int(picture.size > 50_000)
            template = Template(picture[0], 1 + shrink + int(min(shape) >= 100))
            key_spectrum = _spectra(halved(picture, shrink))
        frames = np.nan_to_num(brightness(range(done, min(done + _BATCH, count))))
        small = halved(frames, shrink)
        offsets = _offsets(key_spectrum, _spectra(small), small.shape[1:]) * 2**shrink
        found = template.align(frames, shifts(offsets))
        moves = abs(corners(found, shape) - corners(np.eye(3), shape))
        far = (moves / np.array(shape[::-1])[:, None]).max(axis=(1, 2)) > 0.12
        # The first frame that is far from the key becomes the next key.
        kept = far.argmax() + 1 if far.any() else len(far)
        warps[done : done + kept] = found[:kept] @ warps[key]
        done += kept
        if far.any():
            key, template = done - 1, None
    return warps
