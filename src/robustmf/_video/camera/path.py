"""Whether the camera moves, and where it looks in each frame."""

from collections.abc import Callable, Iterable
from itertools import pairwise

import numpy as np
from scipy import fft

from robustmf._video.camera.template import Template
from robustmf._video.camera.warps import corners, shifts, warped
from robustmf._video.model.filters import halved, over_time, quantile, smoothed

# Returns the brightness of the frames with these indexes.
Brightness = Callable[[Iterable[int]], np.ndarray]

SMALLEST_SIDE = 32
_BLOCKS = 6
_BATCH = 32
_WHILE = 10
_SMALL_PICTURE, _LARGE_PICTURE = 12_000, 50_000
# A frame that has moved by this share of the picture becomes the next key frame.
_FAR = 0.12


def camera_path(brightness: Brightness, count: int) -> np.ndarray | None:
    """The warp from the first frame into each frame, or None if the camera stands still."""
    if not _seems_to_move(brightness, count):
        return None
    warps = _followed(brightness, count)
    return warps if _is_rigid(brightness, warps) else None


def _is_rigid(brightness: Brightness, warps: np.ndarray) -> bool:
    """Whether aligned frames still match a while later. Waves slide along too, but change shape."""
    lag = min(_WHILE, len(warps) - 1)
    times = np.linspace(0, len(warps) - 1 - lag, 5).astype(int)
    first, between = brightness(times), warps[times + lag] @ np.linalg.inv(warps[times])
    second = warped(brightness(times + lag)[:, None], between, first.shape[1:])[:, 0]
    first, second = (
        _blocks(p - smoothed(p, 3)) for p in (smoothed(halved(p)) for p in (first, second))
    )
    shared, *own = (
        (a * b).sum(axis=(-3, -1)) for a, b in ((first, second), (first, first), (second, second))
    )
    correlations = shared / np.sqrt(own[0] * own[1] + 1e-3)
    # NaN, from frames with nothing in common, is a fast pan.
    return not quantile(correlations.ravel(), 2 / 3) < 0.5


def _blocks(pictures: np.ndarray) -> np.ndarray:
    """(..., height, width) to (..., blocks down, rows, blocks across, columns)."""
    *lead, height, width = pictures.shape
    rows, columns = height // _BLOCKS, width // _BLOCKS
    return pictures[..., : rows * _BLOCKS, : columns * _BLOCKS].reshape(
        *lead, _BLOCKS, rows, _BLOCKS, columns
    )


def _seems_to_move(brightness: Brightness, count: int) -> bool:
    """Whether one shift improves the match between two frames all over the picture.

    Frames far apart reveal a slow drift, and near ones a pan that leaves nothing in common.
    """
    spread = np.linspace(0, count - 1, 7).astype(int)
    pairs = list(pairwise(spread))
    pairs += [(t, min(t + 3, count - 1)) for t in spread[:-1:2]]
    indexes, places = np.unique(pairs, return_inverse=True)
    pictures = np.nan_to_num(brightness(indexes))
    if min(pictures.shape[1:]) < SMALLEST_SIDE:
        return False
    pictures = halved(pictures, int(pictures[0].size > _LARGE_PICTURE))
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

    def part(picture: np.ndarray, left: int, top: int) -> np.ndarray:
        return _blocks(picture[max(top, 0) :, max(left, 0) :][: height - abs(y), : width - abs(x)])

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


class KeyFrame:
    """A frame that others are located against: roughly by their spectra, then exactly."""

    def __init__(self, picture: np.ndarray) -> None:
        picture = np.nan_to_num(picture)
        self._shape, self._shrink = (
            picture.shape,
            int(picture.size > _SMALL_PICTURE) + int(picture.size > _LARGE_PICTURE),
        )
        self._template = Template(picture, 2 + self._shrink)
        self._spectrum = _spectra(halved(picture[None], self._shrink))

    def locate(self, frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The warp from this frame into each of the others, and whether that one is far from it."""
        frames = np.nan_to_num(frames)
        small = halved(frames, self._shrink)
        offsets = _offsets(self._spectrum, _spectra(small), small.shape[1:]) * 2**self._shrink
        warps, misfit = self._template.align(frames, shifts(offsets))
        # Waves or an object can capture the spectra, so the worst start again from a neighbour.
        trusted = (misfit < 1.5 * quantile(misfit, 1 / 4)) & (len(frames) > 1)
        if not trusted.all():
            again = np.flatnonzero(~trusted)
            earlier = np.maximum.accumulate(np.where(trusted, np.arange(len(frames)), -1))[again]
            starts = np.where(earlier[:, None, None] < 0, np.eye(3), warps[earlier])
            others, other_misfit = self._template.align(frames[again], starts)
            better = other_misfit < misfit[again]
            warps[again[better]] = others[better]
        moves = abs(corners(warps, self._shape) - corners(np.eye(3), self._shape))
        return warps, (moves / np.array(self._shape[::-1])[:, None]).max(axis=(1, 2)) > _FAR


def _followed(brightness: Brightness, count: int) -> np.ndarray:
    """Chain the warps through key frames."""
    warps = np.tile(np.eye(3), (count, 1, 1))
    key, key_frame = 0, _emptied(brightness, 0, count, _BATCH)
    done, batch = 1, _BATCH
    while done < count:
        found, far = key_frame.locate(brightness(range(done, min(done + batch, count))))
        # One far frame may be a jolt or a mistake; with three in a row the view has moved on.
        left = far[:-2] & far[1:-1] & far[2:]
        kept = int(left.argmax()) + 1 if left.any() else len(far)
        warps[done : done + kept] = found[:kept] @ warps[key]
        done, batch = done + kept, min(2 * kept + 4, _BATCH)
        if left.any():
            key, key_frame = done - 1, _emptied(brightness, done - 1, count, done - key)
    return warps


def _emptied(brightness: Brightness, key: int, count: int, reach: int) -> KeyFrame:
    """A frame's view without its objects: the median of the frames around it, aligned to it."""
    near = np.linspace(max(key - reach, 0), min(key + 2 * reach, count - 1), 8).astype(int)
    frames = brightness([key, *near])
    warps, far = KeyFrame(frames[0]).locate(frames)
    far[0], warps[0] = False, np.eye(3)
    return KeyFrame(over_time(warped(frames[~far, None], warps[~far], frames.shape[1:]), 1 / 2)[0])
