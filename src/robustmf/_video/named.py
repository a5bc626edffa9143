"""One of the papers' models on a window of frames, as a plain frames x pixels matrix."""

import math
from collections.abc import Sequence
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from robustmf._engine.portable import to_host
from robustmf._files.images import cast_like, resized
from robustmf._video.chunk import Outcome, Packed
from robustmf._video.model.filters import Shape, enlarged
from robustmf._video.model.labeller import QUIET
from robustmf._video.model.scene import Judgement, View
from robustmf._video.options import Settings
from robustmf._video.tuning import TUNING


def shrunk(frame: np.ndarray) -> np.ndarray:
    """These models hold several float copies of their matrix."""
    factor = math.ceil(math.sqrt(frame.shape[0] * frame.shape[1] / TUNING.most_pixels))
    height, width = (max(2, round(side / factor)) for side in frame.shape[:2])
    return resized(frame, (height, width))


class Enlarger(NamedTuple):
    """A named model's coordinates are its small background itself."""

    shape: Shape

    def background(self, view: View, coordinates: np.ndarray, small: bool = False) -> np.ndarray:
        return coordinates if small else resized(coordinates, self.shape)

    def as_frame(self, planes: np.ndarray) -> np.ndarray:
        return planes


def judged(frames: Sequence[np.ndarray], shape: Shape, settings: Settings) -> Outcome:
    """Mark at `shape` the pixels that are outliers in any channel, and say how the fit went."""
    stack = np.array(frames)
    model = getattr(import_module("robustmf"), settings.method)()
    options: dict[str, Any] = {
        "grid": stack.shape[1:],
        "n_jobs": settings.n_jobs,
        "device": settings.device,
    }
    if settings.method == "PRMF":
        # Its authors' choice. A spare component would take in the objects.
        options["n_components"] = 1
    model.set_params(**{name: options[name] for name in options.keys() & model.get_params()})
    model.fit(stack.reshape(len(stack), -1).astype(np.float32))
    flagged = to_host(model.outlier_mask_).reshape(*stack.shape[:3], -1).any(axis=3)
    fit = {
        "rank": int(model.n_components_),
        "iterations": int(model.n_iter_),
        "converged": bool(model.converged_),
    }
    backgrounds = cast_like(to_host(model.low_rank_), stack).reshape(stack.shape)
    results = [
        Packed.of(Judgement(enlarged(log_odds, shape) > 0, log_odds, background))
        for log_odds, background in zip(np.where(flagged, -QUIET, QUIET), backgrounds, strict=True)
    ]
    return Outcome(results, list(frames), fit)
