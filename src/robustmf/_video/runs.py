"""Masks as runs of marked pixels along their rows.

A mask of two million pixels has a few hundred runs, so it is scanned once and then passed on so.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from robustmf._engine.jit import compiled

# Eight pixels to a word, and this many words to a block, which is passed over if it is empty.
_ALL_MARKED, _BLOCK = 0x0101_0101_0101_0101, 32


class Runs(NamedTuple):
    shape: tuple[int, int]
    spans: np.ndarray  # each run's row, first column and stop, in reading order

    @staticmethod
    def of(mask: np.ndarray) -> "Runs":
        pixels = np.ascontiguousarray(mask, bool).reshape(-1).view(np.uint8)
        words = pixels[: len(pixels) // 8 * 8].view(np.int64)
        return Runs((len(mask), mask.shape[1]), _spans(pixels, words, mask.shape[1]))

    @property
    def area(self) -> int:
        return int((self.spans[:, 2] - self.spans[:, 1]).sum())

    def mask(self, factor: int = 1) -> NDArray[np.bool_]:
        """If it is shrunk by a `factor`, a pixel is marked where any was."""
        mask = np.zeros((self.shape[0] // factor, self.shape[1] // factor), bool)
        _paint(mask, self.spans, factor)
        return mask


def painted(masks: Sequence[Runs]) -> NDArray[np.bool_]:
    """Frames x height x width."""
    whole = np.zeros((len(masks), *masks[0].shape), bool)
    for out, mask in zip(whole, masks, strict=True):
        _paint(out, mask.spans, 1)
    return whole


def labelled(mask: np.ndarray) -> tuple[np.ndarray, int]:
    """As `scipy.ndimage.label` with eight neighbours, whose import would slow a short run."""
    spans = Runs.of(mask).spans.astype(np.int64)
    parts, count = connected(spans, len(mask))
    labels = np.zeros(mask.shape, np.int32)
    labels[mask] = np.repeat(parts + 1, spans[:, 2] - spans[:, 1])
    return labels, count


def connected(spans: np.ndarray, height: int) -> tuple[np.ndarray, int]:
    """Each run's 8-connected part, and their number. Rows may run on through several masks."""
    starts, touched = _touching(spans, height)
    graph = csr_array((np.ones(len(touched)), touched, starts), shape=(len(spans), len(spans)))
    count, parts = connected_components(graph, directed=False)
    return parts, count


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
def _paint(mask: np.ndarray, spans: np.ndarray, factor: int) -> None:
    for index in range(len(spans)):
        row = spans[index, 0] // factor
        if row < len(mask):
            run = mask[row, spans[index, 1] // factor : (spans[index, 2] - 1) // factor + 1]
            for place in range(len(run)):
                run[place] = True


@compiled
def _spans(pixels: np.ndarray, words: np.ndarray, width: int) -> np.ndarray:
    values, start = [np.int32(0)][:0], -1
    for first in range(0, len(words) + 1, _BLOCK):
        block, marks = words[first : first + _BLOCK], 0
        for index in range(len(block)):
            marks |= block[index]
        if start < 0 and not marks and len(block) == _BLOCK:
            continue
        for word in range(first, min(first + _BLOCK, len(words) + 1)):
            if word < len(words) and words[word] == (0 if start < 0 else _ALL_MARKED):
                continue
            for place in range(8 * word, min(8 * word + 8, len(pixels) + 1)):
                marked = place < len(pixels) and pixels[place] != 0
                if marked and start < 0:
                    start = place
                elif not marked and start >= 0:
                    for row in range(start // width, (place - 1) // width + 1):
                        values.append(np.int32(row))
                        values.append(np.int32(max(start - row * width, 0)))
                        values.append(np.int32(min(place - row * width, width)))
                    start = -1
    return np.array(values).reshape(-1, 3)
