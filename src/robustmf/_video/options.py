"""Checks of the options that every way of separating a video takes."""

from importlib import import_module
from numbers import Real
from typing import Any

import numpy as np

from robustmf._engine.backends.cuda import require_gpu
from robustmf._engine.backends.threads import thread_count
from robustmf._files.images import resized
from robustmf._lowrank.methods import METHODS
from robustmf._video.model.filters import Shape
from robustmf._video.window import DEFAULT_METHOD, Settings


def strictness_of(sensitivity: float) -> float:
    """The factor on the squared misfit at which a pixel starts to count as foreground."""
    if not isinstance(sensitivity, Real) or not 0 <= sensitivity <= 1:
        raise ValueError(f"sensitivity must be a number from 0 to 1, not {sensitivity!r}")
    return 6.0 ** (1 - 2 * float(sensitivity))


def checked_settings(sensitivity: float, method: str, device: str, n_jobs: int | None) -> Settings:
    strictness = strictness_of(sensitivity)
    thread_count(n_jobs)
    name = {known.lower(): known for known in METHODS}.get(str(method).lower())
    if name is None:
        raise ValueError(f"method must be one of {', '.join(METHODS)}, not {method!r}")
    if device not in ("cpu", "cuda"):
        raise ValueError(f"device must be 'cpu' or 'cuda', not {device!r}")
    if name != DEFAULT_METHOD:
        if strictness != 1:
            raise ValueError(f"{name} sets its own threshold; sensitivity is for {DEFAULT_METHOD}")
        if (
            device == "cuda"
            and "device" not in getattr(import_module("robustmf"), name)().get_params()
        ):
            raise ValueError(f"{name} runs on the CPU only")
    if device == "cuda":
        require_gpu()
    return Settings(strictness, name, device, n_jobs)


def watched_region(roi: Any, shape: Shape, small: Shape) -> tuple[np.ndarray, np.ndarray] | None:
    """Where to look, at the working size and at `shape`."""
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
    share = (values != 0).astype(np.float32)
    return resized(share, small) >= 0.5, resized(share, shape) >= 0.5
