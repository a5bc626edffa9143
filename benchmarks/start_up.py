"""CPU seconds of each command on a small input, over those of importing pandas and scikit-learn.

    uv run python benchmarks/start_up.py

Each figure is the least of three runs, so compiling is left out.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd
import tifffile
from PIL import Image
from sklearn.datasets import load_sample_image

from robustmf import datasets

COMMANDS = (
    "--help",
    "table table.csv --save-model -o table -j 1 -q",
    "apply table/model.npz table.csv -o apply -j 1 -q",
    "boolean boolean.csv -o boolean -j 1 -q",
    "video clip.tif --png-masks -o video -j 1 -q",
    "evaluate video video/masks -o video -q",
    "image sound.png -o image -j 1 -q",
    "image written.png -o image -j 1 -q",
    "demo -j 1 -q",
)


def write_inputs(folder):
    matrices = {
        "table": datasets.make_low_rank(500, 12, 3, random_state=0).matrix,
        "boolean": datasets.make_boolean(random_state=0).matrix.astype(int),
    }
    for name, matrix in matrices.items():
        pd.DataFrame(matrix).add_prefix("c").to_csv(folder / f"{name}.csv", index=False)
    tifffile.imwrite(folder / "clip.tif", datasets.make_video(60, 120, 160, random_state=0).frames)
    photo = load_sample_image("flower.jpg")[60:300, 120:440]
    Image.fromarray(photo).save(folder / "sound.png")
    Image.fromarray(datasets.add_text(photo, random_state=0)[0]).save(folder / "written.png")


def cpu_seconds(folder, *words):
    seconds = []
    for _ in range(3):
        before = os.times()
        subprocess.run([sys.executable, *words], cwd=folder, stdout=subprocess.DEVNULL, check=True)
        seconds.append(sum(os.times()[2:4]) - sum(before[2:4]))
    return min(seconds)


def main():
    with tempfile.TemporaryDirectory() as folder:
        write_inputs(Path(folder))
        floor = cpu_seconds(folder, "-c", "import pandas, sklearn.decomposition")
        print(f"{floor:.2f} s to import pandas and scikit-learn")
        for command in COMMANDS:
            seconds = cpu_seconds(folder, "-m", "robustmf", *command.split())
            print(f"{seconds:.2f} s {seconds / floor:.2f} x  {command}", flush=True)


if __name__ == "__main__":
    main()
