"""The GPU: arrays are CuPy's, and each portable kernel is compiled again by Numba's CUDA target.

Nothing here touches CUDA, or imports Numba, until `to_device` is called.
"""

from __future__ import annotations

import math
import warnings
from functools import cache, partial
from types import FunctionType
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from robustmf._engine.extras import require

if TYPE_CHECKING:
    from robustmf._engine.portable import Array, Kernel

THREADS_PER_BLOCK = 128
# Enough to fill the largest GPU several times over; past this, threads take more steps instead.
MOST_BLOCKS = 1 << 14
_DLPACK_CUDA = (2, 13)  # device memory, managed memory

cuda: Any = None  # `numba.cuda`, in the scope that `for_device` gives to the two loops below


def is_on_device(X: Any) -> bool:
    """Whether X is a CuPy array, a CUDA tensor or the like."""
    if hasattr(X, "__dlpack_device__"):
        return X.__dlpack_device__()[0] in _DLPACK_CUDA
    return hasattr(X, "__cuda_array_interface__")


def require_gpu() -> Any:
    """Return CuPy, or say what stands between the caller and a GPU."""
    from robustmf._engine.portable import Kernel

    cupy = require("cupy", "gpu")
    try:
        cupy.cuda.runtime.getDeviceCount()
    except RuntimeError as error:
        raise OSError(
            f"device 'cuda' needs an NVIDIA GPU and its driver, and none was found ({error}). "
            "Use device 'cpu'."
        ) from error
    Kernel.launch_on_device = _launch
    return cupy


def has_gpu() -> bool:
    try:
        require_gpu()
    except (ImportError, OSError):
        return False
    return True


def to_device(X: Any) -> Array:
    """X as a CuPy array of the same type. One that is on the GPU already is not copied."""
    cupy = require_gpu()
    if is_on_device(X) and hasattr(X, "__dlpack__") and not isinstance(X, cupy.ndarray):
        # A tensor that records gradients refuses to be shared.
        X = cupy.from_dlpack(X.detach() if hasattr(X, "detach") else X)
    return cupy.asarray(X)


def free_device_memory() -> int:
    cupy = require_gpu()
    return cupy.cuda.runtime.memGetInfo()[0] + cupy.get_default_memory_pool().free_bytes()


class DeviceKernel(NamedTuple):
    dispatcher: Any
    has_down_loops: bool


def _across(n: int) -> range:
    return range(cuda.grid(2)[0], n, cuda.gridsize(2)[0])


def _down(n: int) -> range:
    return range(cuda.grid(2)[1], n, cuda.gridsize(2)[1])


@cache
def for_device(kernel: Kernel) -> DeviceKernel:
    """The kernel's own code, with `across` and `down` shared out over the grid of threads."""
    from robustmf._engine.jit import FAST_MATH

    jit = partial(_numba_cuda().jit, fastmath=FAST_MATH)
    used: set[str] = set()

    def rebound(function: Any, scope: dict[str, Any]) -> FunctionType:
        code, names = function.__code__, function.__globals__
        used.update(code.co_names)
        for name in code.co_names:
            if name in loops:
                scope[name] = loops[name]
            elif isinstance(callee := names.get(name), FunctionType) and _is_ours(callee):
                scope[name] = jit(rebound(callee, dict(callee.__globals__)), device=True)
        return FunctionType(code, scope, None, function.__defaults__, function.__closure__)

    # The simulator needs the kernel and its loops to find `cuda` in one scope.
    scope = {**kernel.function.__globals__, "cuda": _numba_cuda()}
    loops = {
        name: jit(FunctionType(loop.__code__, scope), device=True)
        for name, loop in (("across", _across), ("abreast", _across), ("down", _down))
    }
    return DeviceKernel(jit(rebound(kernel.function, scope)), "down" in used)


def _is_ours(function: FunctionType) -> bool:
    return function.__module__.startswith("robustmf.")


def _launch(kernel: Kernel, *arguments: Any) -> None:
    cuda, cupy = _numba_cuda(), require("cupy", "gpu")
    dispatcher, has_down_loops = for_device(kernel)
    if any(isinstance(argument, np.ndarray) for argument in arguments):
        raise TypeError(f"{kernel.function.__name__} was given arrays of both the host and the GPU")
    *rows, lanes = arguments[0].shape
    blocks_across = min(math.ceil(lanes / THREADS_PER_BLOCK), MOST_BLOCKS) or 1
    blocks_down = min(math.prod(rows), MOST_BLOCKS // blocks_across) if has_down_loops else 1
    # On CuPy's own stream, launches are ordered with its work and nothing has to wait.
    pointer = cupy.cuda.get_current_stream().ptr
    stream = cuda.external_stream(pointer) if pointer else 0
    views = [
        cuda.as_cuda_array(argument, sync=False) if isinstance(argument, cupy.ndarray) else argument
        for argument in arguments
    ]
    dispatcher[(blocks_across, blocks_down or 1), (THREADS_PER_BLOCK, 1), stream](*views)


@cache
def _numba_cuda() -> Any:
    # The short side's kernels are small by design.
    warnings.filterwarnings("ignore", "(?s).*Grid size .* will likely result in GPU under-util")
    return require("numba.cuda", "gpu")
