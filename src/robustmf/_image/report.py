"""The pages for one repaired picture and for aligned pictures."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from robustmf._files.display import Display, marked
from robustmf._files.images import Picture, flattened, resized
from robustmf._image.restore import fill
from robustmf._image.restore.restore import RestoredImage
from robustmf._image.stack import SeparatedImages
from robustmf._report.page import Fit, picture_uri, write_page

_MOST_SLIDES = 64


def write_restored_page(
    path: Path, title: str, original: Picture, result: RestoredImage, summary: Mapping[str, Any]
) -> None:
    before, after = flattened(original), flattened(Picture.from_layers(result.image))
    details = {
        "colours of text and scratches": "; ".join(map(str, result.inks)) or "none",
        "noisy pixels": result.specks,
        "patch size": f"{fill.SIDE} × {fill.SIDE}",
        "patches in a group": fill.GROUP,
        "passes": fill.PASSES,
        "seconds": summary["seconds"],
    }
    write_page(
        path,
        "_image/report.html",
        title=title,
        facts={
            "size": f"{summary['width']} × {summary['height']}",
            "pixels repaired": summary["damaged_pixels"],
            "share of the picture": f"{result.mask.mean():.2%}",
        },
        fit=Fit("The low-rank fit to groups of similar patches", None, details),
        notes=summary["notes"],
        slides=[_slide(title, Display(after), before, after, result.mask, longest=1024)],
        labels=["Input", "Restored", "Pixels repaired"],
        common=None,
    )


def write_separated_page(
    path: Path, title: str, names: Sequence[str], stack: np.ndarray, result: SeparatedImages
) -> None:
    display = Display(stack[:, ::4, ::4])
    chosen = range(0, len(stack), -(-len(stack) // _MOST_SLIDES))
    details = {"components": result.n_components_, "iterations": result.n_iter_}
    write_page(
        path,
        "_image/report.html",
        title=title,
        facts={
            "pictures": len(stack),
            "size": f"{stack.shape[2]} × {stack.shape[1]}",
            "not shared": f"{result.mask.mean():.2%}",
        },
        fit=Fit("The robust low-rank fit", result.converged_, details, result.history_),
        slides=[
            _slide(names[i], display, stack[i], result.shared[i], result.mask[i], longest=480)
            for i in chosen
        ],
        labels=["Input", "What it shares, in its own light", "What is its own"],
        common=picture_uri(_shrunk(display(result.common), 800)),
    )


def _slide(
    caption: str,
    display: Display,
    before: np.ndarray,
    after: np.ndarray,
    mask: np.ndarray,
    longest: int,
) -> dict[str, Any]:
    before, after = (_shrunk(display(pixels), longest) for pixels in (before, after))
    mask = _shrunk(mask * np.uint8(255), longest) > 0
    pictures = (before, after, marked(before, mask))
    return {"caption": caption, "pictures": list(map(picture_uri, pictures))}


def _shrunk(pixels: np.ndarray, longest: int) -> np.ndarray:
    height, width = pixels.shape[:2]
    scale = min(1, longest / max(height, width))
    return resized(pixels, (max(1, round(height * scale)), max(1, round(width * scale))))
