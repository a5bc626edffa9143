"""Separate a stream of frames, window by window."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np


@dataclass
class Chunk:
    """The result for a few consecutive frames."""

    start: int
    frames: np.ndarray
    background: np.ndarray
    small_mask: np.ndarray
    shape: tuple[int, int]
    scene: int = 0
    moving: bool = False
    rank: int = 0

    def __len__(self) -> int:
        return len(self.frames)

    @property
    def mask(self) -> np.ndarray:
        y, x = (
            np.arange(n) * m // n for n, m in zip(self.shape, self.frames.shape[1:3], strict=True)
        )
        return self.small_mask.take(y, 1).take(x, 2)

    @property
    def probability(self) -> np.ndarray:
        return self.mask.astype(np.float32)


def separate_stream(
    frames: Iterable[np.ndarray],
    *,
    shape: tuple[int, int] | None = None,
    sensitivity: float = 0.5,
    roi: Any = None,
    method: str = "RobustPCA",
    n_jobs: int | None = None,
    device: str = "cpu",
    client: Any = None,
) -> Iterator[Chunk]:
    """Yield masks and backgrounds for consecutive chunks of the frames."""
    frames, start = iter(frames), 0
    while window := list(islice(frames, 256)):
        median = np.median(window[:: len(window) // 16 + 1], axis=0).astype(np.float32)
        for first in range(0, len(window), 32):
            block = np.stack(window[first : first + 32])
            error = np.abs(block - median).reshape(*block.shape[:3], -1).max(axis=3)
            background = np.broadcast_to(median.astype(block.dtype), block.shape)
            mask = error > median.std()
            yield Chunk(start + first, block, background, mask, shape or block.shape[1:3])
        start += len(window)
