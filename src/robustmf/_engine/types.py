"""Names for the types in public signatures."""

from collections.abc import Sequence
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

# Polars, Dask, CuPy and PyTorch arrays all count as ArrayLike.
MatrixLike: TypeAlias = ArrayLike | pd.DataFrame | sparse.sparray | sparse.spmatrix
Floats: TypeAlias = NDArray[np.floating]
Mask: TypeAlias = NDArray[np.bool_]
Seed: TypeAlias = int | np.random.RandomState | None
Grid: TypeAlias = Literal["matrix"] | Sequence[int] | None
