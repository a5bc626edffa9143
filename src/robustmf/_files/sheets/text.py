"""CSV, TSV and other delimited text: chardet decodes, CleverCSV finds the dialect, `csv` parses."""

import csv
import io
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import chardet
import clevercsv
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from robustmf._files.sheets.grid import Grid, text_array
from robustmf._files.sheets.limits import check_bytes, check_cells, unpacked
from robustmf._files.sheets.options import ReadOptions

# Rows go to Arrow in batches that are small enough to stay in the processor's cache.
_BATCH_ROWS = 256
_WITHOUT_NUMBERS = bytes.maketrans(b"0123456789.,;-", b" " * 14)


class TextFile:
    """A delimited text file. Its rows may differ in length, as titles and notes make them."""

    def __init__(self, path: Path, options: ReadOptions) -> None:
        self.path = path
        with unpacked(path) as plain:
            check_bytes(path, plain.stat().st_size, overhead=5)
            content = plain.read_bytes()
        encoding = options.encoding or _encoding(path, content)
        try:
            # Loggers pad their files with zeros, and a byte-order mark is no part of the text.
            text = str(content, encoding).replace("\0", "").removeprefix("\ufeff")
        except (UnicodeError, LookupError) as error:
            raise ValueError(
                f"{path} cannot be read as {encoding} ({error}). Name its encoding, as in "
                "--encoding cp1252"
            ) from error
        self.data = text.encode()
        self.separator = options.separator or _separator(self._lines())
        self.reading: dict[str, Any] = {"encoding": encoding, "separator": self.separator}
        guessed = not (options.encoding or encoding.lower().startswith("utf"))
        self.notes = [f"Read as {encoding}; if names look wrong, use --encoding."] * guessed

    def _lines(self) -> Iterator[str]:
        return io.TextIOWrapper(io.BytesIO(self.data), "utf-8")

    def rows(self) -> Iterator[list[str]]:
        reader = csv.reader(
            self._lines(), delimiter=self.separator, skipinitialspace=True, strict=True
        )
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
        cells, lengths = self._split() or self._parsed()
        if not lengths.any():
            raise ValueError(f"{self.path} has no rows of data")
        check_cells(self.path, len(lengths), width := int(lengths.max()))
        starts = np.cumsum(lengths) - lengths
        return Grid([cells.take(pa.array(starts + j, mask=lengths <= j)) for j in range(width)])

    def _parsed(self) -> tuple[pa.Array, np.ndarray]:
        """All the cells end to end, and the number in each row."""
        rows, kind = self.rows(), pa.large_list(pa.large_string())
        n_lines, batches, width = self.data.count(b"\n"), [], 0
        while batch := list(islice(rows, _BATCH_ROWS)):
            if (widest := max(map(len, batch))) > width:
                check_cells(self.path, n_lines, width := widest)
            batches.append(pa.array(batch, kind))
        table = pa.chunked_array(batches, kind).combine_chunks()
        return table.values, pc.list_value_length(table).to_numpy()

    def _split(self) -> tuple[pa.Array, np.ndarray] | None:
        """The same, five times as fast, if every separator parts two cells; or else None."""
        if self.separator == " ":
            return None
        data, separator = self.data, self.separator.encode()
        if b"\r" in data:
            data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        lines = pc.split_pattern(text_array([data.removesuffix(b"\n")]), "\n").values
        check_cells(self.path, len(lines), 1 + data.count(separator) // len(lines), 30)
        empty = pc.equal(lines, "")
        rows = pc.split_pattern(pc.if_else(empty, None, lines), self.separator)
        cells = rows.values
        if b" " in data:
            cells = pc.ascii_ltrim(cells, " ")
        if b'"' in data:
            quoted = pc.starts_with(cells, '"')
            words = cells.filter(quoted)
            if pc.match_substring_regex(words, '^"[^"]*"$').false_count:
                return None
            cells = pc.replace_with_mask(cells, quoted, pc.ascii_trim(words, '"'))
        return cells, pc.list_value_length(rows).fill_null(0).to_numpy()


def _encoding(path: Path, content: bytes) -> str:
    """chardet knows prose. Digits and repeats mislead it, so it is given each word once."""
    words = b" ".join(dict.fromkeys(content.translate(_WITHOUT_NUMBERS).split()))
    words += b" " * (-len(words) % 4)  # UTF-32 comes in fours.
    era = chardet.EncodingEra.MODERN_WEB
    encoding = chardet.detect(words, encoding_era=era, max_bytes=len(content))["encoding"]
    if encoding is None:
        raise ValueError(
            f"{path} is not text, nor named as a kind of table that is known. If it is text, name "
            "its --encoding"
        )
    return "utf-8" if encoding == "ascii" else encoding


def _separator(lines: Iterator[str]) -> str:
    # The start of a few lines says as much as the whole, and detection is slow.
    sample = "\n".join(line[:1000].rstrip("\n") for line in islice(lines, 50))
    dialect = clevercsv.Detector().detect(sample, delimiters=";\t|, ")
    return dialect.delimiter if dialect and dialect.delimiter else ","
