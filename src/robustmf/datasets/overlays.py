"""Text and scratches drawn over 8-bit pictures."""

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw, ImageFont

from robustmf._files.images import color_in

_LETTERS = list("aaabcddeeeefghhiiijklmnnnooopqrrssstttuvwxyzABDEGHKMRSTW0123456789" + " " * 14)


def add_text(
    picture: np.ndarray,
    color: str | ArrayLike = 255,
    size: int = 18,
    *,
    caption: bool = False,
    font: str | None = None,
    antialias: bool = True,
    random_state: int | np.random.Generator | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Cover a picture with lines of letters, or give it one `caption`; return it and the mask."""
    rng = np.random.default_rng(random_state)
    height, width = picture.shape[:2]
    face = ImageFont.truetype(font, size) if font else ImageFont.load_default(size)
    cover = Image.new("L", (width, height))
    pen = ImageDraw.Draw(cover)
    pen.fontmode = "L" if antialias else "1"
    if caption:
        corner = rng.uniform(0, [width / 3, max(height - 1.5 * size, 1)]).round()
        pen.text(tuple(corner), "".join(rng.choice(_LETTERS, 20)), 255, face)
    else:
        for top in range(size // 3, height, round(2.2 * size)):
            pen.text((0, top), "".join(rng.choice(_LETTERS, 3 * width // size)), 255, face)
    return _blend(picture, cover, color)


def add_scratches(
    picture: np.ndarray,
    color: str | ArrayLike = 255,
    count: int = 8,
    *,
    antialias: bool = True,
    random_state: int | np.random.Generator | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Draw gently curved lines, one to three pixels wide; return the picture and the mask."""
    rng = np.random.default_rng(random_state)
    finer = 3 if antialias else 1
    extent = finer * np.array(picture.shape[1::-1])
    cover = Image.new("L", tuple(extent.tolist()))
    along = np.linspace(0, 1, 24)[:, None]
    for _ in range(count):
        first, last = rng.random((2, 2)) * extent
        bow = rng.normal(0, 0.2, 2) * extent
        points = first + along * (last - first) + along * (1 - along) * bow
        ImageDraw.Draw(cover).line(points.ravel().tolist(), 255, finer * int(rng.integers(1, 4)))
    return _blend(picture, cover.reduce(finer), color)


def _blend(
    picture: np.ndarray, cover: Image.Image, color: str | ArrayLike
) -> tuple[np.ndarray, np.ndarray]:
    opacity = np.asarray(cover) / 255
    ink = color_in(color, picture) if isinstance(color, str) else np.asarray(color, float)
    share, ink = (opacity, ink.mean()) if picture.ndim == 2 else (opacity[..., None], ink)
    return np.rint(picture + share * (ink - picture)).astype(np.uint8), opacity > 0
