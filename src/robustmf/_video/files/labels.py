"""Numbered masks, and labels in the style of changedetection.net."""

import csv
from collections.abc import Iterator
from itertools import count
from pathlib import Path

import numpy as np

from robustmf._files import images
from robustmf._files.frames.open import open_frames

# Labels are 0 (background), 50 (shadow), 85 (outside the region), 170 (unknown) and 255
# (foreground). These limits lie halfway between them, since some sets are stored as JPEG.
_BACKGROUND_BELOW, _FOREGROUND_ABOVE = 68, 212


class Labels:
    """A folder of numbered label pictures, or a sequence's folder with groundtruth/ inside.

    A sequence's temporalROI.txt, its first and last number to score, is obeyed.
    """

    def __init__(self, folder: Path) -> None:
        if not folder.is_dir():
            raise ValueError(f"{folder} is not a folder of labels")
        if (folder / "groundtruth").is_dir():
            folder /= "groundtruth"
        self.paths = _by_number(folder)
        limits = folder.absolute().parent / "temporalROI.txt"
        if limits.is_file():
            first, last = map(int, limits.read_text().split())
            self.paths = {n: path for n, path in self.paths.items() if first <= n <= last}

    def read(self, number: int, shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
        """A frame's foreground, and which of its pixels count."""
        path = self.paths[number]
        levels = _levels(images.flattened(images.read_picture(path)))
        images.refuse_other_size(str(path), levels.shape, "its mask", shape)
        foreground = levels > _FOREGROUND_ABOVE
        return foreground, foreground | (levels < _BACKGROUND_BELOW)


def read_masks(path: Path) -> Iterator[tuple[int, np.ndarray]]:
    """Each frame's number and mask, from a results folder, a video or numbered pictures."""
    if (path / "mask.mkv").is_file():
        path /= "mask.mkv"
    if path.is_dir():
        for number, file in _by_number(path).items():
            yield number, _levels(images.flattened(images.read_picture(file))) > 127
        return
    table = path.with_name("frames.csv")
    numbers: Iterator[int] = count(1)
    if path.name == "mask.mkv" and table.is_file():
        rows = csv.DictReader(table.read_text(encoding="utf-8").splitlines())
        numbers = (int(row["frame"]) for row in rows)
    for frame, number in zip(open_frames(path).read(), numbers, strict=False):
        yield number, _levels(frame.pixels) > 127


def _by_number(folder: Path) -> dict[int, Path]:
    paths: dict[int, Path] = {}
    for path in images.list_pictures(folder):
        number = images.number_in_name(path)
        if number is None:
            raise ValueError(f"{path} has no frame number in its name")
        if paths.setdefault(number, path) != path:
            raise ValueError(f"{paths[number]} and {path} are both frame {number}")
    return paths


def _levels(pixels: np.ndarray) -> np.ndarray:
    """One level from 0 to 255 a pixel, also for pictures that hold 0 and 1, or 16 bits."""
    levels = np.atleast_3d(pixels).max(axis=2)
    top = levels.max()
    return levels * 255 if top <= 1 else levels // 257 if top > 255 else levels
