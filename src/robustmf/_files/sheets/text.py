"""CSV, TSV and other delimited text."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any

import chardet
import clevercsv
import numpy as np
import pyarrow as pa
import pyarrow.csv

from robustmf._files.sheets.grid import Grid, text_array
from robustmf._files.sheets.limits import check_bytes, check_cells, unpacked
from robustmf._files.sheets.options import ReadOptions

_SAMPLE_LINES = 100
_SAMPLE_BYTES = 1 << 20
_WITHOUT_NUMBERS = bytes.maketrans(b"0123456789.,;-", b" " * 14)


class TextFile:
    """A delimited text file. Its rows may differ in length, as titles and notes make them."""

    def __init__(self, path: Path, options: ReadOptions) -> None:
        self.path = path
        with unpacked(path) as plain:
            check_bytes(path, plain.stat().st_size, overhead=5)
            encoding = options.encoding or _encoding(plain)
            if encoding is None:
                raise ValueError(
                    f"{path} is not text, nor named as a kind of table that is known. If it is "
                    "text, name its --encoding"
                )
            # Only the file's start was seen, and accents may come later.
            encoding = "utf-8" if encoding == "ascii" else encoding
            try:
                text = plain.read_text(encoding).replace("\0", "")
            except (UnicodeError, LookupError) as error:
                raise ValueError(
                    f"{path} cannot be read as {encoding} ({error}). Name its encoding, as in "
                    "--encoding cp1252"
                ) from error
        self.separator = options.separator or _separator(text)
        if self.separator == " " and re.search("  |\n | \n", text[:100_000]):
            text = re.sub(r'(?m)("[^"\n]*")|^ +| +$| +(?= )', r"\1", text)
        self.data = text.encode()
        self.reading: dict[str, Any] = {"encoding": encoding, "separator": self.separator}
        guessed = not (options.encoding or encoding.lower().startswith("utf"))
        self.notes = [f"Read as {encoding}; if names look wrong, use --encoding."] * guessed

    def rows(self) -> Iterator[list[str]]:
        return self._parse(io.TextIOWrapper(io.BytesIO(self.data), "utf-8"))

    def _parse(self, lines: Any) -> Iterator[list[str]]:
        reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=True, strict=True)
        done = 0
        try:
            for row in reader:
                done = reader.line_num
                yield row
        except csv.Error as error:
            raise ValueError(
                f"{self.path} has a quote that is not closed properly near line {done + 1} "
                f"({error})"
            ) from error

    def grid(self) -> Grid:
        if b'"' in self.data and self.separator.encode() + b' "' in self.data:
            # Arrow sees a quote only at the very start of a cell.
            return self._grid_of(list(self.rows()))
        lengths = Counter(len(line) for line in self._sample() if len(line) > 1)
        width = max(lengths, key=lambda length: lengths[length] * length, default=1)
        n_lines = self.data.count(b"\n") + (not self.data.endswith(b"\n"))
        check_cells(self.path, n_lines, width)
        columns, ragged = self._read_rows_of(width)
        if len(columns[0]) + len(ragged) != n_lines:
            # Arrow lets an unclosed quote swallow the rest of the file; the strict reader objects.
            for _ in self.rows():
                pass
        return self._merged(columns, ragged) if ragged else Grid(columns)

    def _sample(self) -> Iterator[list[str]]:
        lines = (line.decode() for line in islice(io.BytesIO(self.data), _SAMPLE_LINES))
        return (next(csv.reader([line], delimiter=self.separator), []) for line in lines)

    def _read_rows_of(self, width: int) -> tuple[list[pa.Array], dict[int, list[str]]]:
        """The rows that have `width` cells, as columns, and the others by their position."""
        ragged: dict[int, list[str]] = {}

        def keep_aside(row: Any) -> str:
            ragged[row.number - 1] = next(csv.reader([row.text], delimiter=self.separator))
            return "skip"

        names = [str(index) for index in range(width)]
        table = pyarrow.csv.read_csv(
            pa.BufferReader(self.data),
            # Only a single thread knows the number of a ragged row.
            pyarrow.csv.ReadOptions(
                column_names=names, use_threads=False, block_size=max(1 << 20, 4000 * width)
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self.separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=keep_aside,
            ),
            pyarrow.csv.ConvertOptions(
                check_utf8=False, column_types=dict.fromkeys(names, pa.large_string())
            ),
        )
        return [column.combine_chunks() for column in table.columns], ragged

    def _grid_of(self, rows: list[list[str]]) -> Grid:
        check_cells(self.path, len(rows), max(map(len, rows)))
        return Grid([text_array(cells) for cells in zip_longest(*rows)])

    def _merged(self, columns: list[pa.Array], ragged: dict[int, list[str]]) -> Grid:
        is_ragged = np.zeros(len(columns[0]) + len(ragged), bool)
        is_ragged[list(ragged)] = True
        check_cells(self.path, len(is_ragged), max(map(len, ragged.values())))
        order = np.argsort(np.argsort(is_ragged, kind="stable"))
        absent = [pa.nulls(count, pa.large_string()) for count in (len(columns[0]), len(ragged))]
        pairs = zip_longest(columns, self._grid_of(list(ragged.values())).columns)
        return Grid(
            [
                pa.concat_arrays([regular or absent[0], other or absent[1]]).take(order)
                for regular, other in pairs
            ]
        )


def _encoding(path: Path) -> str | None:
    """chardet knows prose. Digits and repeats mislead it, so it is given each word once."""
    with path.open("rb") as file:
        words = dict.fromkeys(file.read(_SAMPLE_BYTES).translate(_WITHOUT_NUMBERS).split())
    sample = b" ".join(words)
    sample += b" " * (-len(sample) % 4)  # or chardet doubts the byte-order mark of UTF-32
    era = chardet.EncodingEra.MODERN_WEB
    return chardet.detect(sample, encoding_era=era, max_bytes=_SAMPLE_BYTES)["encoding"]


def _separator(text: str) -> str:
    lines = text[:2_000_000].split("\n", _SAMPLE_LINES)[:_SAMPLE_LINES]
    # Fewer lines of a very wide table say as much, and detection is slow.
    count = max(12, 8000 * len(lines) // max(1, sum(map(len, lines))))
    sample = "\n".join(line[:2000] for line in lines[:count])
    # Spaces are in every kind of file, so they count only where little else is.
    others = sum(bool(re.search("[;\t|,]", line)) for line in lines) > 0.2 * len(lines)
    dialect = clevercsv.Detector().detect(sample, delimiters=";\t|," + " " * (not others))
    return dialect.delimiter if dialect and dialect.delimiter else ","
