"""PSNR of `restore_image` beside a median filter and PCP, on sample pictures that are drawn over.

    uv run --group bench python benchmarks/pictures.py [--side 224] [--seed 0]

The median filter gets its best size for each picture, and PCP its defaults. "Given the mask" is
our fill, and scikit-image's biharmonic inpainting, when told where the damage is.
"""

import argparse
import time

import numpy as np
import pandas as pd
from scipy import ndimage
from skimage import data
from skimage.restoration import inpaint_biharmonic
from sklearn.datasets import load_sample_image

import robustmf
from robustmf._image.restore.restore import restore_image
from robustmf.datasets import add_noise, add_scratches, add_text
from robustmf.metrics import psnr

# The overlay weights were fitted on crops of the second group, but not on the first.
HELD_OUT = ("astronaut", "chelsea", "grass", "china.jpg", "flower.jpg")
SEEN = ("camera", "coffee", "brick", "rocket")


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


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", type=int, default=224, help="side of the central crop")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rows, changed = [], {}
    for name in HELD_OUT + SEEN:
        picture = load(name)
        changed[name] = int(restore_image(picture).mask.sum())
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
    print(f"\nPixels changed in the whole undamaged pictures: {changed}")


if __name__ == "__main__":
    main()
