"""Repair one picture."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from robustmf._engine.backends.threads import entry_point
from robustmf._engine.memory import require_memory
from robustmf._engine.progress import report
from robustmf._files.images import cast_like, read_picture, refuse_other_size
from robustmf._image.restore.fill import fill
from robustmf._image.restore.overlays import find_overlays, overlay_of
from robustmf._image.restore.smooth import spread
from robustmf._image.restore.specks import find_specks
from robustmf._image.restore.strokes import grown

_BYTES_PER_PIXEL, _BYTES_PER_CELL = 80, 30


@dataclass(frozen=True)
class RestoredImage:
    """`image` has the input's shape and type, and differs from it only inside the H x W `mask`.

    `inks` are the colours of the text and scratches found, and `specks` counts noisy pixels.
    """

    image: np.ndarray
    mask: np.ndarray
    inks: list[list[float]]
    specks: int


@entry_point
def restore_image(
    image: Any,
    mask: ArrayLike | None = None,
    *,
    color: ArrayLike | None = None,
    n_jobs: int | None = None,
) -> RestoredImage:
    """Remove text, scratches and salt-and-pepper noise from a picture, or fill a `mask`.

    `image` is a file, or an H x W or H x W x C array; with 2 or 4 channels the last is alpha,
    which is kept. NaN and masked cells are filled. With `mask` (non-zero where the picture is
    damaged) nothing is searched for. With `color`, every thin mark of that colour is removed.
    """
    if isinstance(image, str | PathLike):
        image = read_picture(Path(image)).layers
    layers = np.array(image)
    _check(layers)
    cells = layers.reshape(*layers.shape[:2], -1)
    has_alpha = cells.shape[2] in (2, 4)
    colours = cells[..., :-1] if has_alpha else cells
    unseen = (cells[..., -1:] == 0) & has_alpha
    holes = np.ma.getmaskarray(image).reshape(cells.shape)[..., : colours.shape[2]]
    holes = holes | ~np.isfinite(colours)

    inks: list[list[float]] = []
    specks = np.zeros_like(holes)
    if mask is not None:
        if color is not None:
            raise ValueError("give a mask or a color, not both")
        mask = np.atleast_3d(np.asarray(mask) != 0)
        refuse_other_size("the mask", mask.shape, "the picture", cells.shape)
        holes |= mask.any(axis=2, keepdims=True)
    elif min(cells.shape[:2]) > 2 and not (holes | unseen).all():
        specks, overlaid, inks = _find_damage(colours, holes | unseen, color)
        holes |= specks | overlaid
    holes &= ~unseen

    damaged = holes.any(axis=2)
    if damaged.any():
        # Colours that transparency hides must not leak into the repair.
        unknown = holes | (unseen & grown(damaged, 16)[..., None])
        if (holes | unseen).all(axis=(0, 1)).any():
            raise ValueError("the whole picture is marked as damaged; nothing is left to fill from")
        pixels, low, span = _unit(colours, holes | unseen)
        filled = fill(pixels, unknown, n_jobs)[holes].clip(0, 1)
        colours[holes] = cast_like(low + span * filled.astype(float), colours)
    return RestoredImage(layers, damaged, inks, int((specks & holes).any(axis=2).sum()))


def _check(layers: np.ndarray) -> None:
    if layers.dtype.kind not in "uif":
        raise ValueError(f"a picture must hold integers or floats, not {layers.dtype}")
    if layers.ndim not in (2, 3) or not layers.size or layers.shape[2:] > (4,):
        raise ValueError(
            f"a picture is height x width, with up to 4 channels last, not {layers.shape}; "
            "separate_images takes a stack of pictures"
        )
    height, width = layers.shape[:2]
    require_memory(
        _BYTES_PER_PIXEL * height * width + _BYTES_PER_CELL * layers.size,
        f"Repairing {width} x {height} pixels",
        "Crop the picture or scale it down.",
    )


def _find_damage(
    colours: np.ndarray, unknown: np.ndarray, color: ArrayLike | None
) -> tuple[np.ndarray, np.ndarray, list[list[float]]]:
    """The specks, the overlaid pixels, and the inks in the picture's own units."""
    report("Finding damage", 0, 2)
    specks = find_specks(_unit(colours, unknown)[0])
    if specks.any() and colours.dtype != np.uint8:  # Hot pixels had stretched the scale.
        specks |= find_specks(_unit(colours, unknown | specks)[0])
    report("Finding damage", 1, 2)
    pixels, low, span = _unit(colours, unknown | specks)
    if color is None:
        overlays = find_overlays(pixels)
    else:
        ink = (np.atleast_1d(np.asarray(color, float)) - low) / span
        if ink.shape not in ((1,), colours.shape[2:]):
            raise ValueError(f"the color has {ink.size} values, the picture {colours.shape[2]}")
        overlays = [overlay_of(pixels, np.resize(ink, colours.shape[2]).astype(np.float32))]
    report("Finding damage", 2, 2)
    overlaid = np.any([overlay.mask for overlay in overlays], axis=0)[..., None]
    inks = [cast_like(low + span * ink, colours).tolist() for ink, mask in overlays if mask.any()]
    return specks, overlaid, inks


def _unit(colours: np.ndarray, unknown: np.ndarray) -> tuple[np.ndarray, float, float]:
    """Pixels from 0 to 1 with a smooth guess where `unknown`, and the offset and scale back.

    Deep pictures often use a sliver of their type's range, so they are scaled by their own.
    """
    low, span = 0.0, 255.0
    if colours.dtype != np.uint8:
        known = colours[~unknown]
        low = float(known.min())
        span = float(known.max()) - low or 1.0
    return spread(((colours - low) / span).astype(np.float32), unknown), low, span
