"""Separate the structure in a matrix from what contaminates it."""

import lazy_loader

__version__ = "0.1.0"

# The public names are listed in __init__.pyi. Each loads on first use, so that `robustmf --help`
# does not wait for scikit-learn and Numba.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
