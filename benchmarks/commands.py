"""CPU seconds of `table`, `boolean` and `image`, in Python and as commands, at two sizes.

    uv run python benchmarks/commands.py [--only WORD]

The commands run in this process after a warm-up, so their start-up is left out.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from scipy import signal, sparse
from sklearn.datasets import load_sample_image
from typer.testing import CliRunner

import robustmf
from robustmf.cli import app


def log(folder, scale, ordered):
    """Twelve sensors, with 1% of the cells empty and 0.5% ten times too large."""
    rng, n = np.random.default_rng(0), round(10_000 * scale)
    slow = signal.lfilter([0.3], [1, -0.95], rng.normal(size=(n, 3)), axis=0)
    values = np.exp(0.2 * slow @ rng.normal(size=(3, 12)) + rng.normal(3, 0.03, (n, 12)))
    draws = rng.random(values.shape)
    values = np.select([draws < 0.01, draws > 0.995], [np.nan, 10 * values], values)
    frame = pd.DataFrame(values.round(2)).add_prefix("sensor ")
    frame["shift"] = np.where(slow[:, 0] > 0, "early", "late")
    if ordered:
        frame["time"] = pd.date_range("2024", periods=n, freq="min")
    frame.to_csv(path := folder / "log.csv", index=False)
    model = robustmf.TableCleaner(ordered=ordered, n_jobs=1)
    return f"{n:,} x 13", lambda: model.fit_transform(frame), ["table", path]


def baskets(folder, scale):
    """About six of 500 items, and in a third of the baskets one of twenty sets of four."""
    rng, n = np.random.default_rng(0), round(10_000 * scale)
    popularity, sets = rng.dirichlet(np.ones(500)), rng.choice(500, (20, 4), replace=False)
    orders = np.repeat(np.arange(n), 1 + rng.poisson(5, n))
    items = np.r_[rng.choice(500, len(orders), p=popularity), *sets[rng.choice(20, n // 3)]]
    orders = np.r_[orders, np.repeat(3 * np.arange(n // 3), 4)]
    pairs = pd.DataFrame({"order": orders, "item": items}).sort_values("order")
    pairs.to_csv(path := folder / "orders.csv", index=False)
    matrix = sparse.csr_array((np.ones(len(items), bool), (orders, items)))
    return f"{n:,} x 500", lambda: robustmf.BooleanMF(n_jobs=1).fit(matrix), ["boolean", path]


def photograph(megapixels):
    size = [round(side * megapixels**0.5) for side in (1225, 816)]
    pixels = np.array(Image.fromarray(load_sample_image("flower.jpg")).resize(size))
    grain = np.random.default_rng(0).integers(5, size=pixels.shape, dtype=np.uint8)
    return np.minimum(pixels, 250) + grain


def picture(folder, scale, caption):
    pixels = photograph(scale)
    if caption:
        size = len(pixels) // 16
        pixels = robustmf.datasets.add_text(pixels, size=size, caption=True, random_state=0)[0]
    Image.fromarray(pixels).save(path := folder / "photo.png", compress_level=1)
    return f"{scale:g} MP", lambda: robustmf.restore_image(pixels, n_jobs=1), ["image", path]


def stack(folder, scale):
    scene = photograph(0.2 * scale)
    pictures = np.stack([(scene * gain).astype(np.uint8) for gain in np.linspace(0.6, 1, 8)])
    for index, each in enumerate(pictures):
        each[:, index * len(each) // 6 :][:, : len(each) // 8] = 200
        Image.fromarray(each).save(folder / f"{index}.bmp")
    size = f"8 x {0.2 * scale:g} MP"
    return size, lambda: robustmf.separate_images(pictures, n_jobs=1), ["image", folder]


CASES = {
    "table": lambda *place: log(*place, ordered=False),
    "series": lambda *place: log(*place, ordered=True),
    "baskets": baskets,
    "sound photograph": lambda *place: picture(*place, caption=False),
    "photograph with a caption": lambda *place: picture(*place, caption=True),
    "aligned pictures": stack,
}


def measure(case, scale):
    with tempfile.TemporaryDirectory() as inputs, tempfile.TemporaryDirectory() as output:
        size, call, arguments = case(Path(inputs), scale)
        began = time.process_time()
        call()
        between = time.process_time()
        arguments = [*map(str, arguments), "-o", output, "-q", "-j", "1"]
        assert CliRunner().invoke(app, arguments, catch_exceptions=False).exit_code == 0
        return size, between - began, time.process_time() - between


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="cases whose name has this word")
    only = parser.parse_args().only
    print("| Case | Size | Python, s | Command, s | Command over Python |\n" + "|---" * 5 + "|")
    for name in (name for name in CASES if only in name):
        measure(CASES[name], 0.1)
        for scale in (1, 10):
            size, own, whole = measure(CASES[name], scale)
            print(f"| {name} | {size} | {own:.2f} | {whole:.2f} | {whole / own:.1f} |", flush=True)


if __name__ == "__main__":
    main()
