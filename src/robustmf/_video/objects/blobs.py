"""The connected parts of masks.

They are found from runs of marked pixels along the rows, of which a mask has a few hundred where
it has two million pixels. That is about forty times as fast as `scipy.ndimage.label` at 1080p.
"""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from robustmf._engine.jit import compiled

# A box's right and bottom lie just past its last pixel; x and y are the centre of mass.
BOX = [(name, "f4") for name in ("left", "top", "right", "bottom", "x", "y", "area")]
BLOB = np.dtype([("frame", "i4"), *BOX])
_ALL_MARKED = 0x0101_0101_0101_0101


def find_blobs(masks: np.ndarray) -> np.ndarray:
    """A `BLOB` for each 8-connected part of each of T x H x W masks, frame by frame."""
    _, height, width = masks.shape
    pixels = np.ascontiguousarray(masks, bool).reshape(-1).view(np.uint8)
    runs = _runs(pixels, pixels[: len(pixels) // 8 * 8].view(np.int64), width)
    starts, touched = _touching(runs, height)
    graph = csr_array((np.ones(len(touched)), touched, starts), shape=(len(runs), len(runs)))
    blob_count, labels = connected_components(graph, directed=False)
    blobs = np.zeros(blob_count, BLOB)
    _measure(blobs, runs, labels, height)
    return blobs


@compiled
def _runs(pixels: np.ndarray, words: np.ndarray, width: int) -> np.ndarray:
    """Each run's line, first column and stop. `words` holds the pixels, eight at a time."""
    values, start = [0][:0], -1
    for word in range(len(words) + 1):
        if word < len(words) and words[word] == (0 if start < 0 else _ALL_MARKED):
            continue
        for place in range(8 * word, min(8 * word + 8, len(pixels) + 1)):
            marked = place < len(pixels) and pixels[place] != 0
            if marked and start < 0:
                start = place
            elif not marked and start >= 0:
                for line in range(start // width, (place - 1) // width + 1):
                    values.append(line)
                    values.append(max(start - line * width, 0))
                    values.append(min(place - line * width, width))
                start = -1
    return np.array(values).reshape(-1, 3)


@compiled
def _touching(runs: np.ndarray, height: int) -> tuple[np.ndarray, np.ndarray]:
    """The runs that each run touches in the line below, as the indexes of a CSR matrix."""
    starts, touched = np.zeros(len(runs) + 1, np.int32), np.empty(2 * len(runs), np.int32)
    first = found = 0
    for index in range(len(runs)):
        below, left, right = runs[index, 0] + 1, runs[index, 1], runs[index, 2]
        while first < len(runs) and (runs[first, 0], runs[first, 2]) < (below, left):
            first += 1
        for other in range(first, len(runs) if below % height else 0):
            if runs[other, 0] != below or runs[other, 1] > right:
                break
            touched[found] = other
            found += 1
        starts[index + 1] = found
    return starts, touched[:found]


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
