"""The parameters that CuPy's functions and array methods take.

Run this file where CuPy is installed (it needs no GPU) to write cupy_signatures.txt again.
"""

import inspect
import re
from functools import cache
from pathlib import Path

import numpy as np

PATH = Path(__file__).with_suffix(".txt")


def read_from(cupy):
    """A line for each function and method that both libraries have, with its defaults as None."""
    pairs = [(name, getattr(cupy, name, None)) for name in np.__all__]
    pairs += [(f"ndarray.{name}", getattr(cupy.ndarray, name, None)) for name in dir(np.ndarray)]
    lines = []
    for name, function in sorted(pairs, key=lambda pair: pair[0]):
        if callable(function) and not isinstance(function, type | cupy.ufunc) and "__" not in name:
            lines.append(f"{name}({', '.join(_parameters(function))})")
    return lines


def _parameters(function):
    try:
        signature = inspect.signature(function)
    except ValueError:  # Cython writes the signature, with C types, in the docstring.
        listed = re.search(r"\((.*?)\)", function.__doc__)[1].split(", ")
        return [re.sub("=.*", "=None", part).split()[-1] for part in listed]
    bare = [
        p.replace(annotation=p.empty, default=p.empty if p.default is p.empty else None)
        for p in signature.parameters.values()
    ]
    return str(inspect.Signature(bare))[1:-1].split(", ")


@cache
def signature(name):
    """CuPy's signature, or None if it has no such function or the function is a ufunc."""
    listed = re.search(rf"^{re.escape(name)}\((.*)\)$", PATH.read_text(), re.MULTILINE)
    return listed and inspect.signature(eval(f"lambda {listed[1]}: None"))


if __name__ == "__main__":
    import cupy

    PATH.write_text("\n".join([f"# CuPy {cupy.__version__}", *read_from(cupy), ""]))
