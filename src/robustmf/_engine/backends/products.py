"""A thin matrix times a tile, cut to suit the BLAS."""

from functools import cache

import numpy as np
from threadpoolctl import threadpool_info

from robustmf._engine.portable import Array

# With AVX-512, OpenBLAS skips the copying of operands in a product of up to this many
# multiplications. For a thin matrix that copying is a fifth to a half of the time.
_UNCOPIED = 10**6
_FEWEST_ROWS = 6


def times(thin: Array, cells: Array) -> Array:
    """`thin @ cells`, where `cells` is a tile or the transpose of one."""
    if not isinstance(cells, np.ndarray) or thin.size * cells.shape[1] <= _UNCOPIED:
        return thin @ cells
    step = _UNCOPIED // thin.size
    if cells.flags.c_contiguous:
        step = min(step // 32 * 32, 64)
    if step < _FEWEST_ROWS or not _has_uncopied_products():
        return thin @ cells

    whole = cells.shape[1] // step * step
    result = np.empty_like(cells, np.result_type(thin, cells), shape=(len(thin), cells.shape[1]))

    def stack(array: np.ndarray) -> np.ndarray:
        return array.T[:whole].reshape(-1, step, len(array)).transpose(0, 2, 1)

    np.matmul(thin, stack(cells), out=stack(result))
    np.matmul(thin, cells[:, whole:], out=result[:, whole:])
    return result


@cache
def _has_uncopied_products() -> bool:
    kinds = {library.get("architecture") for library in threadpool_info()}
    return bool(kinds & {"SkylakeX", "Cooperlake", "SapphireRapids"})
