"""Row-by-row work on a Dask array, with any scheduler. Nothing runs until a result is computed."""

from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import Any

import dask
import dask.array
import numpy as np

from robustmf._engine.backends.tiles import VECTOR

CHUNK_CELLS = 1 << 22


def map_rows(
    function: Callable[..., Sequence[np.ndarray]],
    X: dask.array.Array,
    shared: Any,
    outputs: Sequence[tuple[int, Any]],
) -> list[dask.array.Array]:
    """Join what `function(shared, rows, index of the first row)` returns for each run of rows.

    `outputs` has the width and the type of each of its results.
    """
    if X.numblocks[1] > 1:
        X = X.rechunk((max(VECTOR, CHUNK_CELLS // X.shape[1]), -1))
    shared, heights = dask.delayed(shared, traverse=False), X.chunks[0]
    runs = zip(X.to_delayed().ravel(), heights, accumulate(heights, initial=0), strict=False)
    results = [(dask.delayed(function)(shared, rows, first), n) for rows, n, first in runs if n]
    return [
        dask.array.concatenate(
            [dask.array.from_delayed(result[index], (n, width), dtype) for result, n in results]
        )
        for index, (width, dtype) in enumerate(outputs)
    ]


def expand(coordinates: dask.array.Array, components: np.ndarray, mean: np.ndarray) -> Any:
    """`coordinates @ components + mean`, in chunks that stay small however wide the rows are."""
    width = max(VECTOR, CHUNK_CELLS // max(coordinates.chunks[0]))
    affine = dask.array.from_array(np.vstack([mean, components]), (-1, width), name=False)
    dtype = np.result_type(coordinates.dtype, components.dtype)
    meta = np.empty((0, 0), dtype)
    return dask.array.blockwise(
        _apply_affine, "ij", coordinates, "ik", affine, "lj", concatenate=True, meta=meta
    )


def _apply_affine(coordinates: np.ndarray, affine: np.ndarray) -> np.ndarray:
    return coordinates @ affine[1:] + affine[0]
