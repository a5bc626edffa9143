"""Size limits, checked before a file is unpacked."""

import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from lzma import LZMAError
from pathlib import Path
from tarfile import TarError
from typing import BinaryIO

import pyarrow as pa
from pandas.io.common import get_handle, infer_compression

from robustmf._engine.memory import require_memory

MAX_BYTES = 8_000_000_000
MAX_CELLS = 1_000_000_000
# Deflate tops out near 1,000 to 1, on constant bytes. Real tables stay far below that.
_MAX_EXPANSION = 500
_SMALL = 200_000_000
_ADVICE = "Split the table, or fit it from Python as a Dask array."


def check_bytes(path: Path, size: float, overhead: float) -> None:
    """Refuse a file that unpacks to `size` bytes and takes `overhead` times that to read."""
    if size > MAX_BYTES:
        raise ValueError(
            f"{path} holds {size / 1e9:,.1f} GB unpacked, and the limit is "
            f"{MAX_BYTES / 1e9:g} GB. {_ADVICE}"
        )
    require_memory(size * overhead, f"Reading {path}", _ADVICE)


def check_cells(path: Path, rows: int, columns: int, bytes_per_cell: int = 150) -> None:
    """Refuse a dense table of this shape if it is past the limit or would not fit.

    The default cost of a cell covers a whole command: its text, the fit and the results.
    """
    what = f"{path} ({rows:,} rows by {columns:,} columns)"
    if rows * columns > MAX_CELLS:
        raise ValueError(f"{what} is past the limit of {MAX_CELLS:,} cells. {_ADVICE}")
    require_memory(rows * columns * bytes_per_cell, f"Reading {what}", _ADVICE)


def check_archive(path: Path, overhead: float) -> None:
    """Refuse a zip container (xlsx, ods, npz) by the sizes that its directory states."""
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            check_bytes(path, sum(member.file_size for member in archive.infolist()), overhead)


@contextmanager
def unpacked(path: Path) -> Iterator[Path]:
    """Yield a plain copy of a file packed in any way that pandas opens, or else the file."""
    packing = infer_compression(path, "infer")
    if packing is None:
        yield path
        return
    with tempfile.TemporaryDirectory() as folder, path.open("rb") as packed:
        plain = Path(folder, path.stem)
        with plain.open("wb") as target:
            for chunk in _chunks(path, packed, packing):
                target.write(chunk)
                size, used = target.tell(), packed.tell()
                if size > _SMALL and size > _MAX_EXPANSION * used:
                    raise ValueError(
                        f"{path} unpacks to about {size / used * path.stat().st_size / 1e9:,.1f} "
                        f"GB, over {_MAX_EXPANSION} times its size. If it is a real table, unpack "
                        "it yourself."
                    )
                check_bytes(path, size, overhead=1)
        yield plain


def _chunks(path: Path, packed: BinaryIO, packing: str) -> Iterator[bytes]:
    damage = EOFError, ValueError, zlib.error, LZMAError, zipfile.BadZipFile, TarError
    with readable(path, f"one table packed by {packing}", *damage), ExitStack() as stack:
        # For Zstandard, pandas needs a further package and Arrow does not.
        if packing == "zstd":
            source = pa.input_stream(packed, compression=packing)
        else:
            handles = get_handle(packed, "rb", compression=packing, is_text=False)
            source = stack.enter_context(handles).handle
        while chunk := source.read(1 << 24):
            yield chunk


@contextmanager
def readable(path: Path, kind: str, *errors: type[Exception]) -> Iterator[None]:
    """Turn a library's complaint about a file into a message that names the file."""
    errors += (OSError,)
    try:
        yield
    except errors as error:
        raise ValueError(f"{path} is damaged, or it is not {kind} ({error})") from error
