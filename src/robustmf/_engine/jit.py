"""How functions are compiled: lazily, without the GIL, and cached on disk."""

import ast
import hashlib
import inspect
import re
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
# Parsing these statements alone, and not whole files, saves a twentieth of a short run.
_OWN_IMPORT = re.compile(rb"^(?:from|import) robustmf[^(\n]*(?:\([^)]*\))?", re.MULTILINE)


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
def _source_digest(module: str) -> str:
    """Hash a module's source with that of every robustmf module that it depends on."""
    found = [module]
    for name in found:
        found += [other for other in _imports(name) if other not in found]
    return hashlib.sha256(b"".join(map(_source, sorted(found)))).hexdigest()[:10]


@cache
def _imports(module: str) -> list[str]:
    """Read from the source: an imported constant is compiled in, and does not know its module."""
    names = set()
    for node in ast.parse(b"\n".join(_OWN_IMPORT.findall(_source(module)))).body:
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            names |= {f"{node.module}", *(f"{node.module}.{alias.name}" for alias in node.names)}
    return [name for name in names if name.startswith("robustmf.") and name in sys.modules]


@cache
def _source(module: str) -> bytes:
    return Path(inspect.getfile(sys.modules[module])).read_bytes()
