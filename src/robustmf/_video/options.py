"""Checks of the options and the frames that every way of separating a video takes."""

from importlib import import_module
from numbers import Real
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from robustmf._engine.backends.cuda import is_on_device, require_gpu, to_device
from robustmf._engine.backends.threads import thread_count
from robustmf._engine.portable import to_host
from robustmf._files.images import nan_where_masked, resized
from robustmf._lowrank.methods import METHODS
from robustmf._video.model.filters import Shape
from robustmf._video.model.levels import SMALLEST_SIDE

DEFAULT_METHOD = "RobustPCA"


class Settings(NamedTuple):
    sensitivity: float
    method: str
    device: str
    n_jobs: int | None


def check_sensitivity(sensitivity: float) -> None:
    if not isinstance(sensitivity, Real) or not 0 <= sensitivity <= 1:
        raise ValueError(f"sensitivity must be a number from 0 to 1, not {sensitivity!r}")


def checked_settings(
    sensitivity: float, method: str, device: str, n_jobs: int | None, has_background: bool
) -> Settings:
    check_sensitivity(sensitivity)
    thread_count(n_jobs)
    name = {known.lower(): known for known in METHODS}.get(str(method).lower())
    if name is None:
        raise ValueError(f"method must be one of {', '.join(METHODS)}, not {method!r}")
    if device not in ("cpu", "cuda"):
        raise ValueError(f"device must be 'cpu' or 'cuda', not {device!r}")
    if name != DEFAULT_METHOD:
        if sensitivity != 0.5:
            raise ValueError(f"{name} sets its own threshold; sensitivity is for {DEFAULT_METHOD}")
        if has_background:
            raise ValueError(
                f"{name} finds its own background; a known one is for {DEFAULT_METHOD}"
            )
        if (
            device == "cuda"
            and "device" not in getattr(import_module("robustmf"), name)().get_params()
        ):
            raise ValueError(f"{name} runs on the CPU only")
    if device == "cuda":
        require_gpu()
    return Settings(float(sensitivity), name, device, n_jobs)


def watched_region(roi: ArrayLike | None, shape: Shape) -> np.ndarray | None:
    """Where to look, as a mask of `shape`."""
    if roi is None:
        return None
    values = np.asarray(roi)
    if values.shape == (4,) and values.dtype.kind in "iu":
        x, y, width, height = values.tolist()
        if not (0 <= x < x + width <= shape[1] and 0 <= y < y + height <= shape[0]):
            raise ValueError(
                f"the roi of {width} x {height} at x = {x}, y = {y} is empty or does not lie "
                f"inside the {shape[1]} x {shape[0]} frames"
            )
        values = np.zeros(shape, bool)
        values[y : y + height, x : x + width] = True
    if values.ndim != 2 or values.dtype.kind not in "buif":
        raise ValueError("roi must be (x, y, width, height) in whole pixels, or a 2-D mask")
    if not values.any():
        raise ValueError("the roi mask is empty: nothing would be watched")
    return resized((values != 0).astype(np.float32), shape) >= 0.5


def plain_frame(given: ArrayLike, name: str, copy: bool = False) -> np.ndarray:
    """Grey or RGB on the host, in a native type. Alpha is left out."""
    on_host = to_host(to_device(given)) if is_on_device(given) else np.asanyarray(given)
    frame = np.asarray(nan_where_masked(on_host))
    if frame.dtype.kind not in "buif":
        raise ValueError(f"frames must hold numbers, not {frame.dtype}")
    if frame.ndim < 2 or frame.shape[2:] not in ((), (1,), (3,), (4,)):
        raise ValueError(
            "a frame must be height x width, with or without 1, 3 or 4 channels last, "
            f"not of shape {frame.shape}"
        )
    if min(frame.shape[:2]) < SMALLEST_SIDE:
        raise ValueError(
            f"frames of {frame.shape[1]} x {frame.shape[0]} pixels are too small: each side needs "
            f"{SMALLEST_SIDE}. Time comes first and channels last."
        )
    if frame.dtype.kind == "f" and np.isinf(frame).any():
        raise ValueError(f"{name} holds infinity; use NaN for a missing pixel")
    if frame.ndim == 3:
        frame = frame[..., :3] if frame.shape[2] > 1 else frame[..., 0]
    dtype = {"?": np.uint8, "e": np.float32}.get(frame.dtype.char, frame.dtype.newbyteorder("="))
    return frame.astype(dtype, order="C", copy=copy)
