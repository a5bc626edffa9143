"""How well `restore_image` repairs drawn-over pictures, and how often it changes sound ones.

    uv run --group bench python benchmarks/pictures.py [--side 224] [--seed 0] [--sound FOLDER]

The median filter gets its best size for each picture, and PCP its defaults. "Given the mask" is
our fill, and scikit-image's biharmonic inpainting, when told where the damage is. With --sound,
sound pictures are tried instead; picture_cases.py says what FOLDER holds. The weights were fitted
on none of these pictures.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
import picture_cases as cases
from scipy import ndimage
from skimage import data
from skimage.restoration import inpaint_biharmonic
from sklearn.datasets import load_sample_image

import robustmf
from robustmf import restore_image
from robustmf.datasets import add_noise, add_scratches, add_text
from robustmf.metrics import psnr

PHOTOS = ("astronaut", "brick", "camera", "chelsea", "coffee", "grass", "rocket")
PHOTOS += ("china.jpg", "flower.jpg")
OTHERS = ("page", "text", "logo", "hubble_deep_field", "retina", "cell", "clock", "colorwheel")


def salt_and_pepper(picture, seed):
    noisy = add_noise(picture, "salt-and-pepper", 0.1, seed)
    return noisy, np.atleast_3d(noisy != picture).any(axis=2)


DAMAGE = {
    "white text, 18 px": lambda picture, seed: add_text(picture, 255, 18, random_state=seed),
    "white text, 10 px": lambda picture, seed: add_text(picture, 255, 10, random_state=seed),
    "black text, 32 px": lambda picture, seed: add_text(picture, 0, 32, random_state=seed),
    "crisp red text": lambda picture, seed: add_text(
        picture, (230, 30, 30), antialias=False, random_state=seed
    ),
    "one caption": lambda picture, seed: add_text(picture, caption=True, random_state=seed),
    "scratches": lambda picture, seed: add_scratches(picture, random_state=seed),
    "10% salt and pepper": salt_and_pepper,
}


def load(name):
    return load_sample_image(name) if name.endswith(".jpg") else getattr(data, name)()


def median(damaged, mask):
    return [ndimage.median_filter(damaged, size, axes=(0, 1)) for size in (3, 5, 7)]


def pcp(damaged, mask):
    """Each channel as a matrix."""
    planes = np.moveaxis(np.atleast_3d(damaged), 2, 0)
    fits = [robustmf.PCP(n_jobs=1).fit(plane).low_rank_ for plane in planes]
    return [np.dstack(fits).reshape(damaged.shape).clip(0, 255)]


def biharmonic(damaged, mask):
    return [255 * inpaint_biharmonic(damaged, mask, channel_axis=2 if damaged.ndim == 3 else None)]


METHODS = {
    "damaged": lambda damaged, mask: [damaged],
    "median": median,
    "PCP": pcp,
    "robustmf": lambda damaged, mask: [restore_image(damaged, n_jobs=1).image],
    "biharmonic given the mask": biharmonic,
    "robustmf given the mask": lambda damaged, mask: [restore_image(damaged, mask, n_jobs=1).image],
}


def sound_pictures(folder, rng):
    """Yield (kind, name, pixels)."""
    for name in PHOTOS + OTHERS:
        yield "samples", name, load(name)
    for name in PHOTOS * 3:
        yield "clipped photographs", name, cases.clipped(load(name), rng)
    for make in (cases.scan, cases.slide, cases.drawing, cases.night_sky, cases.chart):
        for index in range(15):
            yield f"generated {make.__name__}", index, make(rng)
    photos = [load(name) for name in PHOTOS]
    for name, photo in zip(PHOTOS * 2, photos * 2, strict=True):
        yield "collages", name, cases.collage(photos, rng)
        yield "pixelated photographs", name, cases.pixelated(photo, rng)
        yield "filtered photographs", name, cases.computed(photo[:300, :400], rng)
    # The other half of these served to choose the threshold.
    for path in list(cases.figures(folder, fitting=False))[::2]:
        yield "figures of OpenCV's manual", path.name, cases.load(path)
    for path in cases.filter_examples(folder):
        yield "filter examples of GIMP's manual", path.name, cases.load(path)


def score_sound(folder, seed):
    rows = []
    for kind, name, pixels in sound_pictures(folder, np.random.default_rng([1, seed])):
        result = restore_image(pixels, n_jobs=1)
        rows.append((kind, name, result.mask.mean(), result.mask.any(), result.doubtful.any()))
    table = pd.DataFrame(rows, columns=["kind", "name", "share", "changed", "doubted"])
    print(table.assign(pictures=1).groupby("kind")[["pictures", "changed", "doubted"]].sum())
    print(table[table.changed].to_string())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", type=int, default=224, help="side of the central crop")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--sound", type=Path, metavar="FOLDER")
    options = parser.parse_args()
    if options.sound:
        score_sound(options.sound, options.seed)
        return
    rows = []
    for name in PHOTOS:
        picture = load(name)
        top, left = (max(length - options.side, 0) // 2 for length in picture.shape[:2])
        picture = picture[top : top + options.side, left : left + options.side]
        for kind, damage in DAMAGE.items():
            damaged, mask = damage(picture, options.seed)
            for method, repair in METHODS.items():
                began = time.process_time()
                candidates = repair(damaged, mask)
                seconds = (time.process_time() - began) / len(candidates)
                score = max(psnr(candidate, picture) for candidate in candidates)
                rows.append((name, kind, method, score, seconds))

    table = pd.DataFrame(rows, columns=["picture", "damage", "method", "psnr", "seconds"])
    scores = table.pivot_table("psnr", ["picture", "damage"], "method", sort=False)
    with pd.option_context("display.width", 200, "display.max_columns", None):
        print("Mean PSNR, dB", scores.groupby("damage", sort=False).mean().round(1), sep="\n")
        print(scores.groupby("picture", sort=False).mean().round(1))
        lost = scores[scores.robustmf <= scores[["damaged", "median", "PCP"]].max(axis=1)]
        print(f"\nNot the best in {len(lost)} of {len(scores)} cases", lost.round(1), sep="\n")
    print("\nMedian CPU seconds", table.groupby("method").seconds.median().round(2), sep="\n")


if __name__ == "__main__":
    main()
