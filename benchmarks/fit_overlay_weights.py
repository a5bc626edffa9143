"""Fit the weights in robustmf/image/overlays.py, which tell drawn marks from a picture's own.

    uv run --group bench python benchmarks/fit_overlay_weights.py

The examples are random crops of some of scikit-image's pictures, half of them drawn over.
"""

import io
from pathlib import Path

import matplotlib
import numpy as np
from PIL import Image
from skimage import data
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from robustmf._image.restore.strokes import Strokes, likely_inks
from robustmf.datasets import add_scratches, add_text

PICTURES = (
    *("brick", "camera", "coffee", "coins", "gravel", "hubble_deep_field"),
    *("immunohistochemistry", "moon", "rocket", "stereo_motorcycle"),
)
FONTS = ("DejaVuSans", "DejaVuSans-Bold", "DejaVuSerif", "DejaVuSansMono", "STIXGeneralItalic")
# Thin lines that belong in the picture.
NEVER_DRAWN_OVER = ("checkerboard", "horse", "page")
CROPS, CROP_SIDE = 48, 280


def crop(picture, rng):
    """A part of the picture: perhaps rescaled, grey, noisy, or with more of it clipped."""
    image = Image.fromarray(picture)
    if rng.random() < 0.5:
        size = np.rint(rng.uniform(0.5, 1.2) * np.array(image.size)).astype(int)
        image = image.resize(size.tolist(), int(rng.integers(1, 4)))
    pixels = np.array(image.convert("L") if rng.random() < 0.25 else image)
    top, left = (rng.integers(max(length - CROP_SIDE, 0) + 1) for length in pixels.shape[:2])
    pixels = pixels[top : top + CROP_SIDE, left : left + CROP_SIDE]
    if rng.random() < 0.3:
        pixels = (pixels - 128.0) * rng.uniform(1, 1.5) + 128 + rng.uniform(-20, 20)
    if rng.random() < 0.15:
        pixels = pixels + rng.normal(0, rng.uniform(3, 20), pixels.shape)
    return pixels.clip(0, 255).round().astype(np.uint8)


def random_ink(pixels, rng):
    greys = [255, 255, 255, 0, 0, rng.integers(200, 255), rng.integers(256)]
    ink = [*greys, 255 * rng.integers(2, size=3), rng.integers(256, size=3)][rng.integers(9)]
    return np.mean(ink) if pixels.ndim == 2 else ink


def draw_over(pixels, ink, rng):
    if rng.random() < 0.3:
        count = rng.integers(1, 8)
        return add_scratches(pixels, ink, count, antialias=rng.random() < 0.5, random_state=rng)
    font = Path(matplotlib.get_data_path()) / f"fonts/ttf/{rng.choice(FONTS)}.ttf"
    return add_text(
        pixels,
        ink,
        round(9 * 5 ** rng.random()),
        caption=rng.random() < 0.5,
        font=str(font) if rng.random() < 0.7 else None,
        antialias=rng.random() < 0.8,
        random_state=rng,
    )


def compressed(pixels, quality):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "jpeg", quality=quality)
    return np.array(Image.open(file))


def examples(pixels, drawn, true_ink):
    """For each likely ink: its marks' measures, whether each is drawn, and how much it matters."""
    pixels = np.atleast_3d(pixels) / np.float32(255)
    for ink, tolerance in likely_inks(pixels):
        # A wrong ink also finds the soft edges of the right one, which teach nothing.
        if drawn.any() and np.abs(ink - true_ink).max() > 0.1:
            continue
        strokes = Strokes(pixels, ink, tolerance)
        if strokes.core.sum() >= 30:
            measures, marks = strokes.measures(), strokes.labels[strokes.core] - 1
            cores = np.bincount(marks)
            share = np.bincount(marks, drawn[strokes.core]) / cores
            error = cores * np.exp(2 * measures["contrast"][:, 0])
            yield measures, share > 0.5, error / (error.sum() + 30)


def main():
    rng, found = np.random.default_rng(0), []
    for name in PICTURES + NEVER_DRAWN_OVER:
        picture = getattr(data, name)()
        picture = picture[0] if isinstance(picture, tuple) else picture
        picture = picture * np.uint8(255) if picture.dtype == bool else picture
        for index in range(CROPS if name in PICTURES else CROPS // 8):
            pixels = crop(picture, rng)
            ink, drawn = random_ink(pixels, rng), np.zeros(pixels.shape[:2], bool)
            if index % 2 and name in PICTURES:
                pixels, drawn = draw_over(pixels, ink, rng)
            if rng.random() < 0.2:
                pixels = compressed(pixels, int(rng.integers(75, 96)))
            found += examples(pixels, drawn, ink / 255)

    measures, labels, weights = zip(*found, strict=True)
    X = np.vstack([np.hstack(list(named.values())) for named in measures])
    weights = np.concatenate(weights)
    scaler = StandardScaler().fit(X, sample_weight=weights)
    model = LogisticRegression(C=1, max_iter=500)
    model.fit(scaler.transform(X), np.concatenate(labels), weights)
    coefficients = model.coef_[0] / scaler.scale_
    print(f"INTERCEPT = {model.intercept_[0] - coefficients @ scaler.mean_:.2f}\nWEIGHTS = {{")
    for name, row in zip(measures[0], coefficients.reshape(-1, 3), strict=True):
        print(f'    "{name}": {tuple(row.round(2).tolist())},')
    print("}")


if __name__ == "__main__":
    main()
