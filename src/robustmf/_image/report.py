"""The pages for one repaired picture and for aligned pictures."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from robustmf._files.display import Display
from robustmf._files.images import Picture, color_in, flattened, resized
from robustmf._image.alignment import are_shifted
from robustmf._image.restore.restore import RestoredImage
from robustmf._image.tuning import FILL
from robustmf._report import charts
from robustmf._report.page import Fit, write_page
from robustmf._report.pictures import picture_uri
from robustmf._report.templates import counted

if TYPE_CHECKING:
    from robustmf._image.stack import SeparatedImages

_ORANGE, _BLUE = (255, 110, 20), (60, 190, 255)
# These keep a page within some megabytes.
_LONGEST_SIDE, _LONGEST_SLIDE, _MOST_SLIDES, _LOSSLESS_PIXELS = 4096, 800, 48, 1_000_000
# Shares of a picture from which a reader should look twice.
_MUCH_REPAIRED, _MUCH_OWN = 0.25, 0.4


class Account(NamedTuple):
    """Sentences for the screen and for the top of the page."""

    found: list[str]
    doubts: list[str]


def describe_repair(result: RestoredImage, *, masked: bool, color: str | None) -> Account:
    share, doubts = result.mask.mean(), []
    if share:
        found = [
            f"Repaired {counted(result.mask.sum(), 'pixel')}, {_percent(share)} of the picture."
        ]
        kinds = [f"marks in {_names(result.inks, result.image)}"] if result.inks else []
        kinds += [counted(result.specks, "speck")] if result.specks else []
        found += [f"The damage was {' and '.join(kinds)}."] if kinds else []
    elif masked:
        found = ["The mask marks nothing, so the picture is unchanged."]
    elif color:
        found = [f"No thin mark is {color}, so the picture is unchanged. --mask can point one out."]
    else:
        found = ["No damage was found for certain, so the picture is unchanged."]
        found += ["--color or --mask can point some out."]

    if result.doubtful.any():
        marks = "Some specks"
        advice = "--mask with doubtful.png and another -o"
        if inks := result.doubtful_inks:
            marks = f"Some marks in {_names(inks, result.image)}"
            advice = f"--color '{_names(inks[:1], result.image)}', or {advice}"
        doubts.append(
            f"{marks} ({counted(result.doubtful.sum(), 'pixel')}) may be damage or the picture's "
            f"own, and were left. To remove them, use {advice}."
        )
    if result.inks:
        doubts.append("The picture's own thin details of the same colour may have gone too.")
    if share > _MUCH_REPAIRED:
        doubts.append("Much of the picture is now a guess, so its fine detail cannot be trusted.")
    return Account(found, doubts)


def write_restored_page(
    path: Path, title: str, original: Picture, result: RestoredImage, account: Account
) -> None:
    restored = Picture.from_layers(result.image)
    display, repaired = Display(restored.pixels), result.mask.any()
    pictures = {"Before": original, "After": restored} if repaired else {"Picture": original}
    views = {label: _uri(each, display, _LONGEST_SIDE) for label, each in pictures.items()}
    kinds = {"repaired": (result.mask, _ORANGE), "doubtful, left": (result.doubtful, _BLUE)}
    kinds = {label: kind for label, kind in kinds.items() if kind[0].any()}
    filled = (
        "Those pixels are guesses from similar patches nearby. Every other has its exact value."
    )
    details = {
        "patch size": f"{FILL.side} × {FILL.side}",
        "patches in a group": FILL.group,
        "passes": FILL.passes,
    }
    write_page(
        path,
        "_image/report.html",
        title=title,
        found=account.found,
        doubts=account.doubts,
        changed=[filled] if repaired else [],
        facts={"size": _size(result.mask.shape), "pixels repaired": result.mask.sum()},
        fit=Fit("The fit to groups of similar patches", None, details) if repaired else None,
        slides=[
            {"views": views, "marks": _marks(list(kinds.values()), _LONGEST_SIDE), "caption": ""}
        ],
        legend={label: colour for label, (_, colour) in kinds.items()},
        scale=_scale(result.mask.shape, _LONGEST_SIDE),
        common=None,
    )


def write_separated_page(
    path: Path, title: str, names: Sequence[str], stack: np.ndarray, result: "SeparatedImages"
) -> list[str]:
    """Write the page, and return its doubts."""
    display, own = Display(stack[:, ::4, ::4]), result.mask.mean(axis=(1, 2))
    most_first = np.argsort(-own, kind="stable")
    doubts = []
    if are_shifted(stack):
        doubts.append(
            "The pictures are not aligned, so what they share is blurred. Align them first, or "
            "give the folder to `robustmf video`, which follows a moving camera."
        )
    if own.max() > _MUCH_OWN:
        doubts.append(
            f"Over {_MUCH_OWN:.0%} of {counted(np.sum(own > _MUCH_OWN), 'picture')} is not shared. "
            "Pictures that are not aligned look like this."
        )
    if (hidden := np.mean(2 * result.mask.sum(axis=0) >= len(stack))) > 0.001:
        doubts.append(
            f"{_percent(hidden)} of the scene is covered in half of the pictures or more; there, "
            "what is taken for the scene may be a passer-by or a shadow."
        )
    slides: list[dict[str, Any]] = [
        {
            "views": {
                "Picture": _uri(Picture(stack[i]), display, _LONGEST_SLIDE, lossless=False),
                "Shared": _uri(Picture(result.shared[i]), display, _LONGEST_SLIDE, lossless=False),
            },
            "marks": _marks([(result.mask[i], _ORANGE)], _LONGEST_SLIDE),
            "caption": f"{names[i]}: {_percent(own[i])} its own",
        }
        for i in np.sort(most_first[:_MOST_SLIDES])
    ]
    details = {"components": result.n_components_, "iterations": result.n_iter_}
    write_page(
        path,
        "_image/report.html",
        title=title,
        found=[
            f"The {len(stack):,} pictures share one scene but for {_percent(own.mean())} of their "
            f"pixels. {names[most_first[0]]} has most of its own, {_percent(own.max())}."
        ],
        doubts=doubts,
        changed=[
            "The pictures are taken to be aligned, under light that varies in "
            f"{counted(result.n_components_, 'way')}; --rank sets that number.",
            "In cleaned/, only the marked pixels are replaced.",
        ],
        facts={"pictures": len(stack), "size": _size(stack.shape[1:])},
        fit=Fit("The robust low-rank fit", result.converged_, details, result.history_),
        slides=slides,
        legend={"its own": _ORANGE},
        scale=_scale(stack.shape[1:], _LONGEST_SLIDE),
        common=_uri(Picture(result.common), display, _LONGEST_SLIDE),
        most_own=charts.bars(
            [names[i] for i in most_first[:12]],
            own[most_first[:12]],
            map(_percent, own[most_first[:12]]),
        ),
    )
    return doubts


def _percent(share: float) -> str:
    return "under 0.01%" if 0 < share < 1e-4 else f"{share:.2%}"


def _size(shape: tuple[int, ...]) -> str:
    return f"{shape[1]} × {shape[0]}"


def _names(inks: list[list[float]], image: np.ndarray) -> str:
    """The inks as `--color` takes them."""
    pixels = Picture.from_layers(image).pixels
    white = max(color_in("white", pixels).max(), np.max(inks)) or 1
    levels = (np.resize(np.multiply(ink, 255 / white), 3).clip(0).round() for ink in inks)
    codes = dict.fromkeys("#" + each.astype(np.uint8).tobytes().hex() for each in levels)
    return ", ".join({"#ffffff": "white", "#000000": "black"}.get(code, code) for code in codes)


def _scale(shape: tuple[int, ...], longest: int) -> float:
    return min(1, longest / max(shape[:2]))


def _shrunk(pixels: np.ndarray, longest: int) -> np.ndarray:
    scale = _scale(pixels.shape, longest)
    height, width = (max(1, round(length * scale)) for length in pixels.shape[:2])
    return resized(pixels, (height, width))


def _uri(picture: Picture, display: Display, longest: int, lossless: bool = True) -> str:
    pixels = display(picture.pixels)
    if picture.alpha is not None:  # Over mid grey, on which both black and white print show.
        pixels = (flattened(Picture(pixels - np.int16(128), picture.alpha)) + 128).astype(np.uint8)
    pixels = _shrunk(pixels, longest)
    return picture_uri(pixels, lossless and pixels.shape[0] * pixels.shape[1] <= _LOSSLESS_PIXELS)


def _marks(kinds: list[tuple[np.ndarray, tuple[int, int, int]]], longest: int) -> str:
    """The masks in their colours, on a clear ground."""
    if not kinds:
        return ""
    masks = [_shrunk(mask * np.uint8(255), longest) > 0 for mask, _ in kinds]
    layers = np.zeros((*masks[0].shape, 4), np.uint8)
    for mask, (_, colour) in zip(masks, kinds, strict=True):
        layers[mask] = *colour, 255
    return picture_uri(layers, lossless=True)
