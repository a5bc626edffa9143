"""Separate what aligned pictures share from shadows, glare and passers-by."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from robustmf._engine.backends.threads import entry_point, single_threaded_blas, thread_map
from robustmf._engine.driver import Record, Run, iterate
from robustmf._engine.least_squares import Factor, Prior, equations, solve
from robustmf._engine.memory import require_memory
from robustmf._engine.progress import report
from robustmf._files.frames.arrays import stacked
from robustmf._files.frames.open import open_frames
from robustmf._files.images import cast_like, list_pictures, read_picture, resized
from robustmf._image.alignment import fill_transparent, is_opaque
from robustmf._image.tuning import STACK

_ROWS_AT_ONCE = 32


@dataclass(frozen=True)
class SeparatedImages:
    """What `separate_images` returns.

    Attributes
    ----------
    shared
        Each picture without what is its own, in its own light; of the input's shape and type.
    mask
        N x H x W; True where a picture shows something of its own.
    common
        One picture: the scene alone, in the average light.
    n_components_
        The number of ways in which the light was allowed to vary.
    n_iter_, converged_
        The number of sweeps, and whether the fit had settled by the last.
    history_
        Under "change", how far each sweep moved the fit, in deviations of noise.
    """

    shared: np.ndarray
    mask: np.ndarray
    common: np.ndarray
    n_components_: int
    n_iter_: int
    converged_: bool
    history_: dict[str, list[float]]


class _State(NamedTuple):
    """Each channel has factors of its own, so that white balance may vary; they share weights."""

    lights: np.ndarray  # channels x rank x pictures
    fit: np.ndarray  # channels x pictures x pixels
    weights: np.ndarray  # pictures x pixels
    mask: np.ndarray  # pictures x height x width


@entry_point
def separate_images(
    images: str | PathLike[str] | ArrayLike,
    n_components: int | None = None,
    *,
    n_jobs: int | None = None,
) -> SeparatedImages:
    """Separate three or more aligned pictures, in any order: a folder, a TIFF or an array.

    An array is N x H x W or N x H x W x C. `n_components` is the number of ways in which the light
    may vary: by default one for every six pictures, and at most nine.

    Examples
    --------
    >>> scene = np.random.default_rng(0).random((40, 50))
    >>> pictures = np.stack([gain * scene for gain in (0.7, 0.8, 0.9, 1.0)])
    >>> pictures[2, 10:20, 10:20] = 3
    >>> separate_images(pictures).mask[:, 15, 15].tolist()
    [False, False, True, False]
    """
    stack = load_stack(images) if isinstance(images, str | PathLike) else stacked(images)
    _check(stack)
    stack = np.asarray(stack)
    count, height, width = stack.shape[:3]
    rank = n_components
    if rank is None:
        rank = int(np.clip(count // STACK.pictures_per_component, 1, STACK.highest_rank))
    if not 1 <= rank < count:
        raise ValueError(f"n_components must be from 1 to {count - 1}, not {rank}")
    _require_room(stack.nbytes + count * height * width, count)

    shrink = math.sqrt(
        max(height * width / min(STACK.working_pixels, STACK.working_cells / count), 1)
    )
    size = (math.ceil(height / shrink), math.ceil(width / shrink))
    small = np.stack([resized(picture, size) for picture in stack])
    unit = float(np.quantile(np.abs(small[:, ::2, ::2]), 0.999)) or 1.0
    data = _by_channel(small, unit)
    # Noise is never taken to be below a share of the contrast, which may be far less than `unit`.
    floor = STACK.noise_floor * (float(np.ptp(np.quantile(data[..., ::4], [0.001, 0.999]))) or 1.0)

    with single_threaded_blas():
        run = _fit(data, size, rank, floor)
        shared, common = _at_full_size(stack, run.state, unit, n_jobs)
    mask = np.stack([resized(m.view(np.uint8) * 255, (height, width)) > 63 for m in run.state.mask])
    return SeparatedImages(shared, mask, common, rank, run.n_iter, run.converged, run.history)


def load_stack(path: str | PathLike[str]) -> np.ndarray:
    """Every picture in a folder, or page of a file, in one array."""
    source = open_frames(Path(path))
    count = source.length_hint or 1
    _require_room(3 * count * math.prod(source.shape) * source.dtype.itemsize, count)
    stack = np.stack([frame.pixels for frame in source.read()])
    files = list_pictures(Path(path)) if Path(path).is_dir() else []
    if len(files) == len(stack) and read_picture(files[0]).alpha is not None:
        fill_transparent(stack, np.array([is_opaque(read_picture(file)) for file in files]))
    return stack


def _check(stack: np.ndarray) -> None:
    if len(stack) < 3:
        raise ValueError(f"it takes at least 3 pictures to tell what they share, not {len(stack)}")
    if stack.dtype == bool:
        raise ValueError("the pictures must hold integers or floats, not bool")
    if stack.shape[3:] > (4,):
        raise ValueError(
            f"a picture is height x width, with up to 4 channels last, not {stack.shape[1:]}"
        )
    if np.ma.is_masked(stack) or not all(np.isfinite(picture).all() for picture in stack):
        raise ValueError(
            "the pictures hold NaN, infinity or masked cells; restore_image fills such cells"
        )


def _require_room(n_bytes: int, count: int) -> None:
    advice = "Use fewer or smaller pictures, or robustmf video, which streams them."
    require_memory(n_bytes, f"Separating {count} pictures", advice)


def _by_channel(pictures: np.ndarray, unit: float) -> np.ndarray:
    cells = pictures.reshape(len(pictures), math.prod(pictures.shape[1:3]), -1)
    return np.ascontiguousarray(np.moveaxis(cells, 2, 0) / np.float32(unit), np.float32)


def _fit(data: np.ndarray, size: tuple[int, int], rank: int, floor: float) -> Run:
    strict, loose = (
        partial(_judge, size, floor, q) for q in (STACK.explained, STACK.explained_early)
    )
    lights, fit = _start(data, floor)
    state = _State(lights, fit, *loose(data - fit))
    for done in range(1, rank):
        state = _sweep(data, loose, state)[0]
        state = _sweep(data, loose, state._replace(lights=_one_more_light(data, state)))[0]
        report("Finding the lights", done, rank - 1)
    state = _State(state.lights, state.fit, *strict(data - state.fit))
    return iterate(partial(_sweep, data, strict), state, 50, STACK.tolerance)


def _start(data: np.ndarray, floor: float) -> tuple[np.ndarray, np.ndarray]:
    """The median picture, with a gain for each picture and channel."""
    gains = np.ones((*data.shape[:2], 1), np.float32)
    for _ in range(2):
        median = np.median(data / gains, axis=1, keepdims=True)
        for channel, (cells, (typical,)) in enumerate(zip(data, median, strict=True)):
            bright = np.abs(typical) > max(np.abs(typical).mean() / 2, floor)
            if bright.any():
                gains[channel, :, 0] = np.median(cells[:, bright] / typical[bright], axis=1)
        gains = np.maximum(gains, 0.02)
    return gains.transpose(0, 2, 1), gains * median


def _sweep(data: np.ndarray, judge: Callable, state: _State) -> tuple[_State, Record]:
    lights, fit = np.empty_like(state.lights), np.empty_like(state.fit)
    for channel, cells in enumerate(data):
        weighted = state.weights * cells
        basis = _other_factor(state.lights[channel], state.weights, weighted)
        found = _other_factor(basis, state.weights.T, weighted.T)
        fit[channel] = found.T @ basis
        # Orthogonal lights keep each pixel's equations well conditioned in float32.
        lights[channel] = np.linalg.qr(found.T)[0].T
    change = np.sqrt(np.mean(state.weights * (fit - state.fit) ** 2))
    return _State(lights, fit, *judge(data - fit)), {"change": float(change)}


def _other_factor(known: np.ndarray, weights: np.ndarray, weighted: np.ndarray) -> np.ndarray:
    system = equations(Factor(np.ascontiguousarray(known)), weights, weighted)
    return solve(system, Prior.independent(np.full(len(known), 1e-4))).mean


def _judge(
    size: tuple[int, int], floor: float, explained: float, residuals: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's weight in the next fit, and whether it is its picture's own."""
    squares = np.mean(residuals**2, axis=0).reshape(-1, *size)
    # A picture may be noisy throughout, and a place, such as leaves, in every picture.
    of_picture = np.quantile(squares[:, ::3, ::3], explained, axis=(1, 2), keepdims=True)
    of_place = np.median(squares, axis=0) if len(squares) > 4 else squares.min(axis=0)
    of_place = ndimage.median_filter(of_place, 3)
    variance = (2 * np.maximum(of_picture, of_place) + floor**2).astype(np.float32)
    deviations = squares / variance
    # Evidence is capped so that a region outvotes a pixel.
    mask = ndimage.uniform_filter(np.minimum(deviations, 16), (1, 3, 3)) > 7
    weights = 1 / (variance * (1 + deviations / 4))
    weights[ndimage.maximum_filter(mask, (1, 3, 3)) & (deviations > 2)] *= 0.01
    return weights.reshape(len(squares), -1), mask


def _one_more_light(data: np.ndarray, state: _State) -> np.ndarray:
    """Add the strongest way in which the pictures still differ together, outliers aside."""
    scaled = (data - state.fit) * np.sqrt(state.weights) * ~state.mask.reshape(len(state.mask), -1)
    together = scaled @ scaled.transpose(0, 2, 1)
    together *= 1 - np.eye(len(state.mask), dtype=np.float32)
    return np.concatenate([state.lights, np.linalg.eigh(together)[1][:, None, :, -1]], axis=1)


def _at_full_size(
    stack: np.ndarray, state: _State, unit: float, n_jobs: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """Fit every pixel of the originals, with the lights and weights found at the working size."""
    weights = state.weights.reshape(state.mask.shape)
    if weights.shape != stack.shape[:3]:
        weights = ndimage.minimum_filter(weights, (1, 3, 3))
    rows, columns = (
        np.arange(stack.shape[axis]) * weights.shape[axis] // stack.shape[axis] for axis in (1, 2)
    )
    shared, common = np.empty(stack.shape, stack.dtype), np.empty(stack.shape[1:], stack.dtype)

    def fit_strip(top: int) -> None:
        strip = slice(top, top + _ROWS_AT_ONCE)
        pictures = stack[:, strip]
        trust = weights[:, rows[strip]].take(columns, axis=2).reshape(len(stack), -1)
        fits = [
            lights.T @ _other_factor(lights, trust, trust * cells)
            for lights, cells in zip(state.lights, _by_channel(pictures, unit), strict=True)
        ]
        fit = unit * np.stack(fits, axis=-1).reshape(pictures.shape)
        shared[:, strip], common[strip] = cast_like(fit, stack), cast_like(fit.mean(axis=0), stack)

    thread_map(fit_strip, range(0, stack.shape[1], _ROWS_AT_ONCE), n_jobs)
    return shared, common
