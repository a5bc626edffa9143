"""The form and the size that frames are modelled at."""

import math
from typing import Any

import numpy as np

from robustmf._engine.backends.cuda import is_on_device, to_device
from robustmf._files.images import nan_where_masked, resized

WORKING_PIXELS = 480 * 270
SMALLEST_SIDE = 4


def working_shape(height: int, width: int) -> tuple[int, int]:
    """Divide both sides by the smallest whole number that leaves at most `WORKING_PIXELS`."""
    factor = math.ceil(math.sqrt(height * width / WORKING_PIXELS))
    rows, columns = (min(n, max(SMALLEST_SIDE, round(n / factor))) for n in (height, width))
    return rows, columns


class Intake:
    """Checks each frame against the first, and returns it grey or RGB at the working size."""

    shape: tuple[int, int]

    def __init__(self, copy: bool = True) -> None:
        """Cameras and decoders often fill one buffer again, so by default frames are copied."""
        self._copy = copy
        self._first: tuple[tuple[int, ...], np.dtype] | None = None
        self._count = 0

    def __call__(self, frame: Any) -> np.ndarray:
        frame = to_device(frame) if is_on_device(frame) else np.asarray(nan_where_masked(frame))
        if self._first is None:
            _check(frame)
            self._first, self.shape = (frame.shape, frame.dtype), (frame.shape[0], frame.shape[1])
            self._size = working_shape(*self.shape)
        if (frame.shape, frame.dtype) != self._first:
            raise ValueError(
                f"frame {self._count} is {frame.dtype} of shape {frame.shape}, "
                f"but the first was {self._first[1]} of shape {self._first[0]}"
            )
        if frame.dtype.kind == "f" and np.isinf(frame).any():
            raise ValueError(f"frame {self._count} holds infinity; use NaN for a missing pixel")
        self._count += 1
        if frame.ndim == 3:  # Alpha is left out.
            frame = frame[..., :3] if frame.shape[2] > 1 else frame[..., 0]
        dtype = {"?": np.uint8, "e": np.float32}.get(
            frame.dtype.char, frame.dtype.newbyteorder("=")
        )
        return resized(frame.astype(dtype, order="C", copy=self._copy), self._size)


def _check(frame: np.ndarray) -> None:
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
