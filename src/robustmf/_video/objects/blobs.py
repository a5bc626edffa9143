"""The connected parts of masks.

Working on their runs is about forty times as fast as `scipy.ndimage.label` at 1080p.
"""

from collections.abc import Sequence

import numpy as np

from robustmf._engine.jit import compiled
from robustmf._video.runs import Runs, connected

# A box's right and bottom lie just past its last pixel; x and y are the centre of mass.
BOX = [(name, "f4") for name in ("left", "top", "right", "bottom", "x", "y", "area")]
BLOB = np.dtype([("frame", "i4"), *BOX])


def find_blobs(masks: Sequence[Runs]) -> np.ndarray:
    """A `BLOB` for each 8-connected part of each mask, frame by frame."""
    height = masks[0].shape[0]
    runs = np.concatenate([mask.spans for mask in masks], dtype=np.int64)
    # Rows are numbered on through the frames.
    runs[:, 0] += height * np.repeat(np.arange(len(masks)), [len(mask.spans) for mask in masks])
    labels, blob_count = connected(runs, height)
    blobs = np.zeros(blob_count, BLOB)
    _measure(blobs, runs, labels, height)
    return blobs


@compiled
def _measure(blobs: np.ndarray, runs: np.ndarray, labels: np.ndarray, height: int) -> None:
    sums = np.zeros((len(blobs), 3))
    for index in range(len(runs)):
        label, left, right = labels[index], runs[index, 1], runs[index, 2]
        blob, row = blobs[label], runs[index, 0] % height
        if sums[label, 0] == 0:
            blob.frame, blob.left, blob.top = runs[index, 0] // height, left, row
        blob.left, blob.right, blob.bottom = min(blob.left, left), max(blob.right, right), row + 1
        sums[label, 0] += right - left
        sums[label, 1] += (right - left) * (left + right - 1) / 2
        sums[label, 2] += (right - left) * row
    for label in range(len(blobs)):
        blob, area = blobs[label], sums[label, 0]
        blob.area, blob.x, blob.y = area, sums[label, 1] / area, sums[label, 2] / area
