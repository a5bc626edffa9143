"""Kernels written once, for the CPU and for CUDA.

A kernel's loops over `across(n)` and `down(n)` have independent iterations. On the CPU both are
`range(n)`, and LLVM turns the inner `across` loop into vector lanes. On CUDA they are shared out
over the x and y axes of the thread grid. So a kernel:

- takes first an array whose last axis is as long as its `across` loops;
- allocates nothing, returns nothing, and calls only `@scalar` helpers and `math`;
- writes only to the cells of its own `across` (and `down`) index, and reads nothing that another
  index writes; if it has a `down` loop, all its writes are inside one;
- does not count on `min` or `max` to pass NaN on: on CUDA they return the other value.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from robustmf._engine.jit import compiled

# A NumPy array, or a CuPy array on the device.
Array = Any

across = range
down = range


class Kernel:
    """A function that runs wherever its first argument lives."""

    # Set by the CUDA back end when it is first used.
    launch_on_device: Callable[..., None]

    def __init__(self, function: Callable[..., None]) -> None:
        self.function = function
        self.on_cpu = compiled(function)

    def __call__(self, *arguments: Any) -> None:
        if isinstance(arguments[0], np.ndarray):
            self.on_cpu(*arguments)
        else:
            self.launch_on_device(*arguments)


kernel = Kernel


def like(array: Array, host: Any) -> Array:
    """Copy a small host array, as float32, to where `array` lives."""
    return np.asarray(host, np.float32, order="C", like=array)


def contiguous(array: Array) -> Array:
    """`np.ascontiguousarray`, which on its own refuses an array on the GPU."""
    return np.ascontiguousarray(array, like=array)


def to_host(array: Array) -> np.ndarray:
    """The array in this process's memory: copied from the GPU, or computed if it is lazy."""
    return array.get() if hasattr(array, "get") else np.asarray(array)
