"""Working arrays that each thread reuses from tile to tile.

On a Dask worker every new array of a tile's size comes fresh from the system, and its page faults
cost more than the arithmetic on it.
"""

import threading

import numpy as np

from robustmf._engine.portable import Array

# Larger arrays are not kept, so that a thread holds on to a few tens of megabytes at most.
_MOST_CELLS = 1 << 20
_buffers = threading.local()


def scratch(name: str, like: Array) -> Array:
    """An unset float32 array shaped like `like`, good until this thread next asks for `name`.

    So a pass must neither return it nor keep it in its tile's state.
    """
    if not isinstance(like, np.ndarray) or like.size > _MOST_CELLS:
        return np.empty_like(like, np.float32, order="C")
    buffers = vars(_buffers)
    if name not in buffers or buffers[name].size < like.size:
        buffers[name] = np.empty(like.size, np.float32)
    return buffers[name][: like.size].reshape(like.shape)
