"""How functions are compiled: lazily, without the GIL, and cached on disk."""

import hashlib
import inspect
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# Every fast-math flag but `nnan` and `ninf`: NaN marks a missing cell.
FAST_MATH = {"nsz", "arcp", "contract", "afn", "reassoc"}
_OPTIONS = {"fastmath": FAST_MATH, "error_model": "numpy"}


def scalar(function: Function) -> Function:
    """Make a helper callable from Python, from compiled code and from CUDA."""
    return register_jitable(forceinline=True, **_OPTIONS)(function)


def compiled(function: Function) -> Function:
    """Compile a function for the CPU on its first call."""
    # Numba names the cache file after the function and watches that function's file alone.
    function.__qualname__ += f"_{_source_digest(function.__module__)}"
    options: dict[str, Any] = {"nogil": True, "no_cfunc_wrapper": True, **_OPTIONS}
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # Neither the install nor the user's cache folder can be written.
        return cast(Function, numba.njit(**options)(function))


@cache
def _source_digest(module_name: str) -> str:
    """Hash a module's source with that of every robustmf module that it imports from."""
    module = sys.modules[module_name]
    homes = {
        value.__name__ if inspect.ismodule(value) else getattr(value, "__module__", None)
        for value in vars(module).values()
    }
    imported = sorted(h for h in homes if h and h.startswith("robustmf.") and h != module_name)
    digest = hashlib.sha256(Path(inspect.getfile(module)).read_bytes())
    digest.update("".join(map(_source_digest, imported)).encode())
    return digest.hexdigest()[:10]
