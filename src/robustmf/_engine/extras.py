"""Imports from the optional extras."""

from importlib import import_module
from types import ModuleType


def require(module: str, extra: str) -> ModuleType:
    """Import a module that an extra brings, or say how to install it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise ImportError(
            f"{module} is not installed. In robustmf's folder, run: pip install '.[{extra}]' "
            f"(or: uv sync --extra {extra})"
        ) from error
