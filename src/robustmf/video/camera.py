"""Whether the camera moves, and where it looks in each frame."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
from scipy import fft

from robustmf.video.filters import halved, smoothed
from robustmf.video.template import Template
from robustmf.video.warps import corners, shifts

# Returns the brightness of the frames with these indexes.
Brightness = Callable[[Sequence[int]], np.ndarray]

SMALLEST_SIDE = 32
_BLOCKS = 6
_BATCH = 32
_SMALL_PICTURE, _LARGE_PICTURE = 12_000, 50_000
# A frame that has moved by this share of the picture becomes the next key frame.
_FAR = 0.12


def camera_moves(brightness: Brightness, count: int) -> bool:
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
        trusted = (misfit < 1.5 * misfit.min()) & (len(frames) > 1)
        if not trusted.all():
            again = np.flatnonzero(~trusted)
            earlier = np.maximum.accumulate(np.where(trusted, np.arange(len(frames)), -1))[again]
            starts = np.where(earlier[:, None, None] < 0, np.eye(3), warps[earlier])
            others, other_misfit = self._template.align(frames[again], starts)
            better = other_misfit < misfit[again]
            warps[again[better]] = others[better]
        moves = abs(corners(warps, self._shape) - corners(np.eye(3), self._shape))
        return warps, (moves / np.array(self._shape[::-1])[:, None]).max(axis=(1, 2)) > _FAR


def follow_camera(brightness: Brightness, count: int) -> np.ndarray:
    """The warp from the first frame into each frame, chained through key frames."""
    warps = np.tile(np.eye(3), (count, 1, 1))
    key, key_frame = 0, KeyFrame(brightness([0])[0])
    done, batch = 1, _BATCH
    while done < count:
        frames = brightness(range(done, min(done + batch, count)))
        found, far = key_frame.locate(frames)
        kept = int(far.argmax()) + 1 if far.any() else len(far)
        warps[done : done + kept] = found[:kept] @ warps[key]
        done, batch = done + kept, min(2 * kept, _BATCH)
        if far.any():
            key, key_frame = done - 1, KeyFrame(frames[kept - 1])
    return warps
