"""Binary data that lists only its ones: (order, item) pairs, or one basket a line."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from robustmf.io.binary.data import BinaryData
from robustmf.io.tables.block import notes_on, set_aside
from robustmf.io.tables.grid import flags, text_array
from robustmf.io.tables.layout import TOTAL
from robustmf.io.tables.options import ReadOptions, listing, match_names, tidy

_TOP_ROWS = 20
_ITEM_NAME = re.compile(r"(?i)(item|product|article|artikel|gene|tag|sku|basket)(s|\(s\))?[ _.]?")
_DECORATION = re.compile(r"```|#\s|sep=")


def from_pairs(
    path: Path, columns: list[pa.Array], options: ReadOptions, names: tuple[str, str] | None
) -> BinaryData:
    """`columns` are a file's cells as text; `names` picks two of them by their header."""
    columns = [pc.utf8_trim_whitespace(column.fill_null("")) for column in columns]
    top = list(zip(*(column[:_TOP_ROWS].to_pylist() for column in columns), strict=True))
    keys, items, start = (
        _named_pair(path, columns, top, names) if names else _only_pair(path, columns)
    )
    if options.header is not None:
        start = options.header
    elif start is None:
        start = _first_pair(keys, items)
    if not names and start and _is_item_first(keys[start - 1].as_py(), items[start - 1].as_py()):
        keys, items = items, keys

    has_key, has_item = (flags(pc.not_equal(column, "")) for column in (keys, items))
    is_pair = has_key & has_item & ~flags(pc.is_in(items, text_array(options.missing)))
    why = dict.fromkeys(np.flatnonzero(has_key & ~is_pair).tolist(), "no item")
    why |= dict.fromkeys(range(start), "above the data")
    is_pair[:start] = False
    if len(orphans := np.flatnonzero((has_item & ~has_key)[start:])):
        raise ValueError(
            f"{path}: row {start + orphans[0] + 1} has an item and nothing that it belongs to. "
            "Fill in the order on every row"
        )
    if is_pair.any() and _is_total(keys[last := int(np.flatnonzero(is_pair)[-1])].as_py()):
        is_pair[last], why[last] = False, "a total"

    keys_kept, items_kept = keys.filter(is_pair), items.filter(is_pair)
    rows, row_names = _encode(keys_kept)
    if len(row_names) == len(rows) > 1:
        # No order comes twice, so each cell must hold a whole basket.
        baskets = pc.split_pattern_regex(items_kept, r"\s*[,;|]\s*")
        if len(baskets.flatten()) == len(rows):
            raise ValueError(
                f"{path}: no value of the first column comes twice, so no items go together. "
                "Name the columns of orders and items with --pairs ORDER ITEM"
            )
        rows, items_kept = rows[pc.list_parent_indices(baskets).to_numpy()], baskets.flatten()
    aside = [(row, why[row], (keys[row].as_py(), items[row].as_py())) for row in sorted(why)]
    return _incidence(path, "pairs", rows, items_kept, len(row_names), row_names, aside)


def _named_pair(
    path: Path, columns: list[pa.Array], top: list[tuple[str, ...]], names: tuple[str, str]
) -> tuple[pa.Array, pa.Array, int | None]:
    for position, row in enumerate(top):
        key, item = match_names(names, [tidy(cell) for cell in row])
        if key is not None and item is not None:
            return columns[key], columns[item], position + 1
    if all(name.isdigit() and 1 <= int(name) <= len(columns) for name in names):
        return columns[int(names[0]) - 1], columns[int(names[1]) - 1], None
    raise ValueError(f"--pairs needs {listing(names)}, and {path} begins with {listing(top[0])}")


def _only_pair(path: Path, columns: list[pa.Array]) -> tuple[pa.Array, pa.Array, int | None]:
    filled = [flags(pc.not_equal(column, "")) for column in columns]
    by_use = sorted(range(len(columns)), key=lambda index: -filled[index].sum())
    if len(columns) < 2:
        raise ValueError(f"{path} has one column, and pairs take two")
    key, item = sorted(by_use[:2])
    start = _first_pair(columns[key], columns[item])
    for other in by_use[2:]:
        if filled[other][start:].any():
            raise ValueError(
                f"{path}: row {start + filled[other][start:].argmax() + 1} has more than two "
                "cells. Name the two columns with --pairs ORDER ITEM, or use --layout baskets"
            )
    return columns[key], columns[item], start


def _first_pair(keys: pa.Array, items: pa.Array) -> int:
    """Where the data starts. In a title or a header, neither cell ever comes again."""
    start, after_gap = 0, True
    last_key = keys[len(keys) // 2].as_py()
    for row, (key, item) in enumerate(zip(keys[:_TOP_ROWS], items[:_TOP_ROWS], strict=True)):
        words = key.as_py(), item.as_py()
        if not all(words):
            if row == start:
                start, after_gap = row + 1, True
        elif pc.equal(keys, key).true_count > 1 or pc.equal(items, item).true_count > 1:
            break
        elif any(map(str.isdigit, last_key)):
            if words[0].isdigit() or words[0][-1].isdigit():
                break
            start = row + 1
        elif after_gap or _ITEM_NAME.match(words[1]):
            start, after_gap = row + 1, False
    return start


def _is_item_first(first: str, second: str) -> bool:
    return (
        bool(_ITEM_NAME.match(first))
        and not _ITEM_NAME.match(second)
        and "basket" not in first.lower()
    )


def _is_total(word: str) -> bool:
    return bool(re.fullmatch(f"(?i){TOTAL}:?", word))


def from_baskets(path: Path, rows: Iterable[list[str]], options: ReadOptions) -> BinaryData:
    """One basket a line. Empty lines are skipped."""
    skipped = {"", *options.missing}
    lines = {
        line: basket
        for line, row in enumerate(rows)
        if (basket := [item for item in map(str.strip, row) if item not in skipped])
    }
    counts = Counter(chain.from_iterable(lines.values()))
    aside = [(line, why, lines.pop(line)) for line, why in _not_baskets(lines, counts, options)]
    baskets = list(lines.values())
    row_names = None
    if len(baskets) >= 5:
        if all(basket[0] == str(len(basket) - 1) for basket in baskets):
            baskets = [basket[1:] for basket in baskets]
        elif all(counts[basket[0]] == 1 for basket in baskets) and max(counts.values()) > 1:
            row_names = [basket[0] for basket in baskets]
            baskets = [basket[1:] for basket in baskets]
    owners = np.repeat(np.arange(len(baskets)), [len(basket) for basket in baskets])
    items = text_array(list(chain.from_iterable(baskets)))
    data = _incidence(path, "baskets", owners, items, len(baskets), row_names, aside)
    if row_names:
        data.notes.append("No line's first cell comes again, so those cells name the baskets.")
    return data


def _not_baskets(
    lines: dict[int, list[str]], counts: Counter[str], options: ReadOptions
) -> list[tuple[int, str]]:
    """Titles, a header and totals: lines at either end whose words occur nowhere else."""
    order = list(lines)
    if options.header is not None:
        return [(line, "above the data") for line in order if line < options.header]
    start = 0
    for position, line in enumerate(order[:_TOP_ROWS]):
        cells = lines[line]
        if _DECORATION.match(cells[0]):
            start = position + 1
        elif any(counts[cell] > 1 for cell in cells):
            break
        elif line + 1 not in lines or _is_header(cells):
            start = position + 1
    found = [(line, "above the data") for line in order[:start]]
    for line in order[start:][-1:]:
        first = lines[line][0]
        if _DECORATION.match(first) or (_is_total(first) and counts[first] == 1):
            found.append((line, "below the data"))
    return found


def _is_header(cells: list[str]) -> bool:
    """Item 1, Item 2, Item 3; or a single word such as "items"."""
    if len(cells) <= 2:
        return bool(_ITEM_NAME.fullmatch(cells[-1].rstrip("12 ")))
    numbered = [re.fullmatch(r"(\D*)(\d+)", cell) for cell in cells[1:]]
    found = [(match[1], int(match[2]) - n) for n, match in enumerate(numbered) if match]
    return len(found) == len(numbered) and len(set(found)) == 1


def _encode(words: pa.Array, in_order: bool = False) -> tuple[np.ndarray, list[str]]:
    """Each word's number, and the distinct words: as they first come, or sorted."""
    encoded = words.dictionary_encode()
    spellings = [tidy(word) for word in encoded.dictionary.to_pylist()]
    names = list(dict.fromkeys(spellings))
    if in_order:
        names.sort(key=lambda name: (len(name) if name.isdigit() else np.inf, name))
    number = {name: index for index, name in enumerate(names)}
    return np.array([number[word] for word in spellings], int)[encoded.indices.to_numpy()], names


def _incidence(
    path: Path,
    layout: str,
    rows: np.ndarray,
    items: pa.Array,
    n_rows: int,
    row_names: list[str] | None,
    aside: list[tuple[int, str, Sequence[str]]],
) -> BinaryData:
    if not len(items):
        raise ValueError(f"{path} has no rows of data")
    columns, names = _encode(items, in_order=True)
    # Adding Booleans saturates, so an item that is listed twice counts once.
    matrix = sparse.csr_array((np.ones(len(rows), bool), (rows, columns)), (n_rows, len(names)))
    entries = set_aside(aside)
    reading = {"layout": layout, "rows_set_aside": entries}
    return BinaryData(matrix, row_names, names, reading, notes_on(entries))
