"""Repair one picture."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from robustmf._engine.backends.threads import entry_point
from robustmf._engine.memory import require_memory
from robustmf._engine.progress import report
from robustmf._files.images import cast_like, color_in, read_picture, read_region, refuse_other_size
from robustmf._image.restore.overlays import Overlay, find_overlays, overlay_of
from robustmf._image.restore.smooth import spread
from robustmf._image.restore.specks import find_specks
from robustmf._image.restore.strokes import grown

_BYTES_PER_PIXEL, _BYTES_PER_CELL = 80, 30


@dataclass(frozen=True)
class RestoredImage:
    """What `restore_image` returns.

    Attributes
    ----------
    image
        The repaired picture, of the input's shape and type.
    mask
        H x W; True where pixels were replaced. Every other pixel has its exact value.
    inks
        The colours of the text and scratches that were removed, in the picture's own units.
    specks
        The number of noisy pixels that were replaced.
    doubtful
        H x W; marks that may be damage, but were left. `mask | doubtful` as a mask fills them.
    doubtful_inks
        Their colours, other than those of specks. Each may be given as `color`.
    """

    image: np.ndarray
    mask: np.ndarray
    inks: list[list[float]]
    specks: int
    doubtful: np.ndarray
    doubtful_inks: list[list[float]]


class _Damage(NamedTuple):
    """Specks are H x W x C. The inks of the overlays are in the picture's own units."""

    specks: np.ndarray
    doubtful_specks: np.ndarray
    overlays: list[Overlay]


@entry_point
def restore_image(
    image: str | PathLike[str] | ArrayLike,
    mask: str | PathLike[str] | ArrayLike | None = None,
    *,
    color: str | ArrayLike | None = None,
    n_jobs: int | None = None,
) -> RestoredImage:
    """Remove text, scratches and salt-and-pepper noise from a picture, or fill a `mask`.

    `image` is a file, or an H x W or H x W x C array; with 2 or 4 channels the last is alpha,
    which is kept. NaN and masked cells are filled. By default only what is clearly damage goes, and
    a picture's own print stays. With `mask` (a file, or an array that is non-zero where the picture
    is damaged) nothing is searched for. With `color`, a name such as "white" or "#ffe000" or values
    in the picture's own units, every thin mark of that colour is removed.

    Examples
    --------
    >>> picture = np.full((40, 60), 90, np.uint8)
    >>> picture[20, 5:55] = 255
    >>> result = restore_image(picture, color="white")
    >>> int(result.mask.sum()), int(result.image.max())
    (50, 90)
    """
    if isinstance(image, str | PathLike):
        image = read_picture(Path(image)).layers
    elif isinstance(image, Image.Image) and image.mode in ("P", "CMYK"):
        # As arrays these would be indexes into a palette, and black ink taken for alpha.
        image = np.array(image.convert("RGBA" if image.has_transparency_data else "RGB"))
    layers = np.array(image)
    _check(layers)
    cells = layers.reshape(*layers.shape[:2], -1)
    has_alpha = cells.shape[2] in (2, 4)
    colours = cells[..., :-1] if has_alpha else cells
    unseen = (cells[..., -1:] == 0) & has_alpha
    holes = np.ma.getmaskarray(np.asanyarray(image)).reshape(cells.shape)[..., : colours.shape[2]]
    holes = holes | ~np.isfinite(colours)

    damage = _Damage(np.zeros_like(holes), np.zeros_like(holes), [])
    if mask is not None:
        if color is not None:
            raise ValueError("give a mask or a color, not both")
        if isinstance(mask, str | PathLike):
            mask = read_region(Path(mask), cells.shape)
        mask = np.atleast_3d(np.asarray(mask) != 0)
        refuse_other_size("the mask", mask.shape, "the picture", cells.shape)
        holes |= mask.any(axis=2, keepdims=True)
    elif min(cells.shape[:2]) > 2 and not (holes | unseen).all():
        damage = _find_damage(colours, holes | unseen, color)
    holes, doubtful = holes | damage.specks, damage.doubtful_specks.any(axis=2)
    for overlay in damage.overlays:
        if overlay.sure:
            holes |= overlay.mask[..., None]
        else:
            doubtful |= overlay.mask
    holes &= ~unseen

    damaged = holes.any(axis=2)
    if damaged.any():
        from robustmf._image.restore.fill import fill  # A sound picture needs no compiler.

        # Colours that transparency hides must not leak into the repair.
        unknown = holes | (unseen & grown(damaged, 16)[..., None])
        if (holes | unseen).all(axis=(0, 1)).any():
            raise ValueError("the whole picture is marked as damaged; nothing is left to fill from")
        pixels, low, span = _unit(colours, holes | unseen)
        filled = fill(pixels, unknown, n_jobs)[holes].clip(0, 1)
        colours[holes] = cast_like(low + span * filled.astype(float), colours)
    return RestoredImage(
        image=layers,
        mask=damaged,
        inks=[each.ink.tolist() for each in damage.overlays if each.sure],
        specks=int((damage.specks & holes).any(axis=2).sum()),
        doubtful=doubtful & ~damaged & ~unseen[..., 0],
        doubtful_inks=[each.ink.tolist() for each in damage.overlays if not each.sure],
    )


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
    colours: np.ndarray, unknown: np.ndarray, color: str | ArrayLike | None
) -> _Damage:
    named = None if color is None else color_in(color, np.ma.masked_array(colours, unknown))
    report("Finding damage", 0, 2)
    specks, doubtful = find_specks(_unit(colours, unknown)[0])
    if specks.any() and colours.dtype != np.uint8:  # Hot pixels had stretched the scale.
        more, doubtful = find_specks(_unit(colours, unknown | specks)[0])
        specks |= more
    report("Finding damage", 1, 2)
    pixels, low, span = _unit(colours, unknown | specks)
    if named is None:
        overlays = find_overlays(pixels)
    else:
        overlays = [overlay_of(pixels, ((named - low) / span).astype(np.float32))]
    report("Finding damage", 2, 2)
    overlays = [
        each._replace(ink=cast_like(low + span * each.ink, colours))
        for each in overlays
        if each.mask.any()
    ]
    return _Damage(specks, doubtful, overlays)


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
