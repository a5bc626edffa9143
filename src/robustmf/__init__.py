"""Separate the structure in a matrix from what contaminates it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from robustmf._estimators.robust_pca import RobustPCA as RobustPCA
    from robustmf._estimators.saving import load as load

__version__ = "0.1.0"

# Names load on first use, so that `robustmf --help` does not wait for scikit-learn and Numba.
_HOMES = {
    "BABF": "_estimators.babf",
    "BRMF": "_estimators.brmf",
    "BRPCA": "_estimators.brpca",
    "BackgroundSubtractor": "video.live",
    "BooleanMF": "_estimators.boolean_mf",
    "DECOLOR": "_estimators.decolor",
    "MBRMF": "_estimators.brmf",
    "PCP": "_estimators.pcp",
    "PRMF": "_estimators.prmf",
    "RobustPCA": "_estimators.robust_pca",
    "SPCP": "_estimators.pcp",
    "VBLR": "_estimators.vblr",
    "load": "_estimators.saving",
    "on_cluster": "_backends.cluster",
    "separate_stream": "video.stream",
    "separate_video": "video.separate",
}
_MODULES = ("datasets", "metrics", "plot")

__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    if name in _MODULES:
        return import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*_HOMES, *_MODULES]
