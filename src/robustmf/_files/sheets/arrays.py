"""Files that store typed values: NumPy, MATLAB and Parquet."""

import math
import zlib
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import numpy as np
import pyarrow as pa
import scipy
from scipy import sparse

from robustmf._engine.extras import require
from robustmf._files.sheets.limits import check_archive, check_bytes, check_cells, readable
from robustmf._files.sheets.options import listing

SUFFIXES = (".npy", ".npz", ".mat")
PARQUET_SUFFIXES = (".parquet", ".pq")
_MATLAB_NUMBERS = ("double", "single", "logical", "sparse", "int", "uint")


def read_parquet(path: Path) -> pa.Table:
    import pyarrow.parquet

    with (
        readable(path, "a Parquet file", pa.ArrowException),
        pyarrow.parquet.ParquetFile(path) as file,
    ):
        about = file.metadata
        check_cells(path, about.num_rows, about.num_columns)
        groups = map(about.row_group, range(about.num_row_groups))
        check_bytes(path, sum(group.total_byte_size for group in groups), overhead=2)
        return file.read()


def read_array(path: Path, variable: str | None) -> tuple[Any, str | None]:
    """The matrix in a NumPy or MATLAB file (dense, sparse or records), and its name there."""
    match path.suffix.lower():
        case ".npy":
            with readable(path, "a NumPy array of numbers", ValueError, EOFError):
                array, name = np.lib.format.open_memmap(path, "r"), None
        case ".npz":
            array, name = _read_npz(path, variable)
        case _:
            array, name = _read_matlab(path, variable)
    if array.dtype.names and array.ndim == 1:
        check_cells(path, len(array), len(array.dtype.names))
    elif array.ndim != 2:
        raise ValueError(f"{path} holds an array of shape {array.shape}; a table has two axes")
    elif array.dtype.kind not in "biuf":
        raise ValueError(f"{path} holds values of type {array.dtype}; a table holds real numbers")
    elif not sparse.issparse(array):
        check_cells(path, array.shape[0], array.shape[1], bytes_per_cell=12)
    return array, name


def _choose(shapes: dict[str, tuple[int, ...]], variable: str | None, path: Path) -> str:
    if variable is not None:
        if variable not in shapes:
            raise ValueError(f"{path} has no array {variable!r}, only {listing(list(shapes))}")
        return variable
    matrices = [name for name, shape in shapes.items() if len(shape) == 2 and min(shape) > 1]
    if not matrices:
        raise ValueError(f"{path} holds no matrix of numbers; its arrays have the shapes {shapes}")
    if len(matrices) > 1:
        raise ValueError(f"{path} holds the matrices {listing(matrices)}; pick one with --variable")
    return matrices[0]


def _read_npz(path: Path, variable: str | None) -> tuple[Any, str | None]:
    kind = "a NumPy archive"
    with readable(path, kind, BadZipFile):
        check_archive(path, overhead=2)
        ZipFile(path).close()
    with readable(path, kind, BadZipFile, zlib.error, ValueError), np.load(path) as file:
        if {"format", "shape", "data"} <= set(file):
            return sparse.load_npz(path), None
        arrays = {name: file[name] for name in file if variable in (None, name)}
        shapes = {name: np.shape(arrays.get(name, 0)) for name in file}
    name = _choose(shapes, variable, path)
    return arrays[name], name


def _read_matlab(path: Path, variable: str | None) -> tuple[Any, str]:
    damage = (scipy.io.matlab.MatReadError, ValueError, TypeError, IndexError, zlib.error)
    with readable(path, "a MATLAB file", *damage):
        is_hdf5 = scipy.io.matlab.matfile_version(path)[0] == 2
        contents = _list_hdf5(path) if is_hdf5 else scipy.io.whosmat(path)
    shapes = {name: shape for name, shape, kind in contents if kind.startswith(_MATLAB_NUMBERS)}
    name = _choose(shapes, variable, path)
    # The listing calls a sparse logical matrix "logical", and it may be far larger than its file.
    if (name, shapes[name], "sparse") not in contents:
        logical = (name, shapes[name], "logical") in contents
        if not logical or math.prod(shapes[name]) < 1100 * path.stat().st_size:
            check_cells(path, shapes[name][0], math.prod(shapes[name][1:]), bytes_per_cell=12)
    load = require("pymatreader", "formats").read_mat if is_hdf5 else scipy.io.loadmat
    with readable(path, "a MATLAB file", *damage):
        return load(path, variable_names=[name])[name], name


def _list_hdf5(path: Path) -> list[tuple[str, tuple[int, ...], str]]:
    """What `scipy.io.whosmat` gives, for the files that MATLAB writes with -v7.3."""
    contents: list[tuple[str, tuple[int, ...], str]] = []
    with require("h5py", "formats").File(path) as file:
        for name, item in file.items():
            if "MATLAB_sparse" in item.attrs:
                shape = int(item.attrs["MATLAB_sparse"]), len(item["jc"]) - 1
                contents.append((name, shape, "sparse"))
            elif hasattr(item, "shape"):
                kind = np.bytes_(item.attrs.get("MATLAB_class", b"")).decode()
                contents.append((name, item.shape[::-1], kind))
    return contents
