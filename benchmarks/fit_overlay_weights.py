"""Fit the small network that tells drawn marks from a picture's own, and save its weights.

    uv run --group bench python benchmarks/fit_overlay_weights.py FOLDER

picture_cases.py says what FOLDER holds. The drawn marks are generated, on crops of photographs.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import picture_cases as cases
from PIL import Image
from sklearn.neural_network import MLPClassifier

from robustmf._files.images import resized
from robustmf._image.restore.measures import Texture, measures
from robustmf._image.restore.overlays import WEIGHTS
from robustmf._image.restore.strokes import Strokes, likely_inks, widest_stroke

# What is made of the crops of each photograph.
CROPS = (
    36 * ["drawn over"] + 16 * ["sound"] + 4 * ["collage", "pixelated", "ruled"] + 10 * ["computed"]
)
GENERATED = {
    cases.scan: 180,
    cases.slide: 120,
    cases.drawing: 170,
    cases.night_sky: 70,
    cases.chart: 100,
}
MARKS = 40  # drawn from each ink of each example
NETWORKS = 4


def variant(photo, rng):
    """A crop: perhaps rescaled, turned, grey, in other colours, noisy or clipped."""
    image = Image.fromarray(photo)
    shortest = rng.uniform(500, 1100) if rng.random() < 0.08 else 130 * 3 ** rng.random()
    sides = (
        np.rint(rng.uniform(0.3, 1) * rng.uniform(0.7, 1, 2) * image.size)
        .clip(max=1.5 * min(image.size))
        .astype(int)
    )
    corner = rng.integers(image.size - sides + 1)
    size = np.rint(sides * min(shortest / sides.min(), 1.2)).astype(int).tolist()
    image = image.crop((*corner, *(corner + sides)))
    if not 0.8 < size[0] / sides[0] < 1.1:
        image = image.resize(size, int(rng.integers(1, 4)), reducing_gap=2)
    pixels = np.array(image.convert("L") if rng.random() < 0.25 else image)
    pixels = np.rot90(pixels, rng.integers(4))
    if pixels.ndim == 3:
        pixels = pixels[..., rng.permutation(3)]
    pixels = 255 * (pixels / 255) ** rng.lognormal(0, 0.3)
    if rng.random() < 0.15:
        pixels = pixels + rng.normal(0, rng.uniform(1, 15), pixels.shape)
    return cases.as_bytes(pixels)


def random_ink(pixels, rng):
    greys = [255, 255, 255, 0, 0, rng.integers(200, 255), rng.integers(256)]
    ink = [*greys, 255 * rng.integers(2, size=3), rng.integers(256, size=3)][rng.integers(9)]
    return round(np.mean(ink)) if pixels.ndim == 2 else ink


def pictures(folder, rng):
    """Yield (source, pixels, the drawn pixels, their ink)."""
    crops = []
    for number, photo in enumerate(cases.fitting_photos(folder)):
        # Crops of a very large photograph take longer than all the rest.
        photo = resized(
            photo, tuple(n // (1 + min(photo.shape[:2]) // 1400) for n in photo.shape[:2])
        )
        for kind in CROPS:
            pixels, drawn, ink = variant(photo, rng), None, None
            crops.append(pixels[:400, :400].copy())
            if kind == "collage":
                others = [crops[i] for i in rng.integers(len(crops), size=rng.integers(6))]
                pixels = cases.collage([pixels, *others], rng)
            elif kind in ("pixelated", "computed"):
                pixels = getattr(cases, kind)(crops[-1], rng)
            elif rng.random() < (0.25 if kind == "drawn over" else 0.7):
                pixels = cases.clipped(pixels, rng)
            if kind == "drawn over" or (kind == "collage" and rng.random() < 0.25):
                ink = random_ink(pixels, rng)
                pixels, drawn = cases.drawn_over(pixels, ink, widest_stroke(pixels.shape), rng)
            elif kind == "ruled":
                ink = random_ink(pixels, rng)
                pixels, drawn = cases.ruled(pixels, ink, rng)
            if rng.random() < 0.2:
                pixels = cases.compressed(pixels, rng.integers(75, 96))
            yield f"photo {number}", pixels, drawn, ink
    for path in cases.figures(folder, fitting=True):
        if path.name not in cases.ANNOTATED.split():
            pixels = cases.load(path)[:700, :900]
            yield (
                path.name,
                cases.clipped(pixels, rng) if rng.random() < 0.3 else pixels,
                None,
                None,
            )
    for make, count in GENERATED.items():
        for index in range(count):
            pixels = make(rng)
            pixels = cases.compressed(pixels, 85) if rng.random() < 0.25 else pixels
            yield f"{make.__name__} {index}", pixels, None, None


def examples(pixels, drawn, true_ink, rng):
    """For each likely ink: the measures of some of its marks, and whether each is drawn."""
    pixels = np.ascontiguousarray(np.atleast_3d(pixels) / np.float32(255))
    texture, inks = Texture(pixels), list(likely_inks(pixels))
    if drawn is not None:  # A wrong ink also finds the soft edges of the right one.
        inks = [each for each in inks if np.abs(each[0] - true_ink / 255).max() < 0.1]
    others = 2 + rng.permutation(max(len(inks) - 2, 0))[:2]
    for ink, tolerance in inks[:2] + [inks[index] for index in others]:
        strokes = Strokes(pixels, ink, tolerance)
        if strokes.core.sum() >= 30:
            table, marks = measures(texture, strokes), strokes.labels[strokes.core] - 1
            sizes = np.bincount(marks)
            covered = 0 * sizes if drawn is None else np.bincount(marks, drawn[strokes.core])
            harm = np.sqrt(sizes) * np.exp(table["contrast"])
            chosen = rng.choice(len(sizes), MARKS, p=harm / harm.sum())
            yield (
                {name: values[chosen] for name, values in table.items()},
                (2 * covered > sizes)[chosen],
            )


def fit(X, drawn):
    """Several small networks, each on its own draw of marks. Their mean log-odds is one network.

    X is examples x MARKS x measures.
    """
    mean, deviation = X.mean(axis=(0, 1)), X.std(axis=(0, 1))
    networks = []
    for seed, part in enumerate(np.split(np.arange(MARKS), NETWORKS)):
        network = MLPClassifier(64, alpha=0.15, batch_size=512, max_iter=25, random_state=seed)
        with warnings.catch_warnings(action="ignore"):  # It is stopped early on purpose.
            network.set_params(learning_rate_init=3e-3).fit(
                np.vstack((X[:, part] - mean) / deviation), drawn[:, part].ravel()
            )
        networks.append(network)
    hidden = np.hstack([each.coefs_[0] for each in networks]) / deviation[:, None]
    return {
        "hidden": hidden,
        "hidden_offset": np.hstack([each.intercepts_[0] for each in networks]) - mean @ hidden,
        "output": np.hstack([each.coefs_[1][:, 0] for each in networks]) / NETWORKS,
        "output_offset": np.mean([each.intercepts_[1] for each in networks]),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    rng = np.random.default_rng(0)
    found = [
        example
        for picture in pictures(parser.parse_args().folder, rng)
        for example in examples(*picture, rng)
    ]
    X = np.float32([np.column_stack(list(table.values())) for table, _ in found])
    weights = fit(X, np.array([drawn for _, drawn in found]))
    np.savez(WEIGHTS, measures=list(found[0][0]), **weights)


if __name__ == "__main__":
    main()
