"""A list of pairs, such as (order, item), one to a row."""

import math
import re
from collections.abc import Sequence
from itertools import product
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from robustmf._boolean.files.data import BASKETS, BinaryData
from robustmf._boolean.files.incidence import (
    ITEM_NAME,
    Aside,
    encode,
    incidence,
    is_total,
    plain_form,
)
from robustmf._boolean.files.matrices import WORDS, ones_of
from robustmf._files.sheets.block import Block
from robustmf._files.sheets.grid import flags, text_array
from robustmf._files.sheets.measures import settle
from robustmf._files.sheets.numbers import CellReader
from robustmf._files.sheets.options import ReadOptions, find_columns, listing, match_names, tidy
from robustmf._files.sheets.roles import is_text
from robustmf._files.sheets.writing import join

_TOP_ROWS = 20
_GOODS = re.compile(r"(?i)item|product|article|artikel|sku")
_ORDER_NAME = re.compile(r"(?i)(order|basket|transaction|invoice|receipt)[ _]?(id|no|number)?")


def named_pair(rows: Sequence[Sequence[str]]) -> tuple[str, str] | None:
    """The columns of orders and items in a wider list, if its header names one of each."""
    for position, row in enumerate(rows[:_TOP_ROWS]):
        orders, items = list(filter(_ORDER_NAME.fullmatch, row)), list(filter(ITEM_NAME.match, row))
        if len(orders) == len(items) == 1:
            # In a wide table, no order comes twice.
            keys = [tuple(line[row.index(orders[0]) :][:1]) for line in rows[position + 1 :]]
            return (orders[0], items[0]) if len(set(keys)) < len(keys) else None
    return None


def read_pairs(
    path: Path,
    columns: list[pa.Array],
    options: ReadOptions,
    names: tuple[str, str] | None,
    label_name: str | None,
    threshold: float | None,
) -> BinaryData:
    """`columns` are a file's cells as text; `names` picks some by their header or position."""
    columns = [pc.utf8_trim_whitespace(column.fill_null("")) for column in columns]
    keys, items, start = _named(path, columns, names) if names else _only_two(path, columns)
    start = start if options.header is None else options.header
    header = [column[start - 1].as_py() for column in (keys, items)] if start else ["", ""]
    if not names and ITEM_NAME.match(header[0]) and not ITEM_NAME.match(header[1]):
        keys, items = items, keys

    is_pair, aside = _whole_pairs(path, keys, items, start, options)
    rows, groups = encode(keys.filter(is_pair), plain_form)
    items = items.filter(is_pair)
    labels = _labels(path, columns, start, label_name, is_pair, rows) if label_name else None
    if whole_baskets := len(groups) == len(rows) > 1:
        # No order comes twice, so each cell must hold a whole basket.
        baskets = pc.split_pattern_regex(items, r"\s*[,;|]\s*")
        rows, items = rows[pc.list_parent_indices(baskets).to_numpy()], baskets.flatten()
        if len(groups) == len(rows):
            raise ValueError(
                f"{path}: no value of the first column comes twice, so no items go together. "
                "Name the columns of orders and items with --pairs ORDER ITEM"
            )
        listed = flags(pc.not_equal(items, ""))
        rows, items = rows[listed], items.filter(listed)
    data = incidence(path, "pairs", rows, items, len(groups), aside)
    # Where most pairs are listed, as in a roll call, being listed cannot be what counts.
    if names and not whole_baskets and 2 * data.matrix.nnz > math.prod(data.matrix.shape):
        block = _as_block(path, columns, start, is_pair, options)
        if (column := _answers_in(block, rows, items, options)) is not None:
            answers = ones_of(
                block.values[:, [column]], threshold, lambda i, _: block.describe(i, column)
            )
            data = incidence(path, "pairs", rows, items, len(groups), aside, answers[:, 0])
            data.notes.append(
                f"Most pairs are listed, so {block.names[column]!r} says which are ones. "
                "--ignore that column to count them all."
            )
    data.row_names = [group[0] for group in groups]
    data.row_labels = labels
    if _ORDER_NAME.fullmatch(header[0]) or _GOODS.match(header[1]):
        data.nouns = BASKETS
    data.reading["header_row"] = start or None
    if all(header):
        data.notes.insert(0, f"Read pairs of {header[0]!r} and {header[1]!r}.")
    return data


def _as_block(
    path: Path, columns: list[pa.Array], start: int, is_pair: np.ndarray, options: ReadOptions
) -> Block:
    header = [column[start - 1].as_py() for column in columns] if start else None
    cells = [column.filter(is_pair) for column in columns]
    numbers = CellReader(options.missing, WORDS).table(cells)
    rows, places = np.flatnonzero(is_pair), np.arange(len(cells))
    return Block(path, header, cells, *numbers, file_rows=rows, file_columns=places)


def _answers_in(
    block: Block, rows: np.ndarray, items: pa.Array, options: ReadOptions
) -> int | None:
    """The column that says 0 or no for some pairs, and is not settled by the order or the item."""
    ignored = find_columns(options.ignore, block.names, "--ignore")
    owners = rows, items.dictionary_encode().indices.to_numpy()

    def varies(is_zero: np.ndarray, owner: np.ndarray) -> bool:
        zeros = np.bincount(owner, is_zero)
        return bool(((zeros > 0) & (zeros < np.bincount(owner))).any())

    found = [
        column
        for column, values in enumerate(block.values.T)
        if column not in ignored
        and not is_text(block, column)
        and all(varies(values == 0, owner) for owner in owners)
    ]
    if len(found) > 1:
        raise ValueError(
            f"{block.path} lists most pairs, and any of {listing([block.names[j] for j in found])} "
            "could say which are ones. Leave out the others with --ignore"
        )
    if found:
        settle(block, found, options)
    return found[0] if found else None


def _labels(
    path: Path,
    columns: list[pa.Array],
    start: int,
    name: str,
    is_pair: np.ndarray,
    orders: np.ndarray,
) -> list[str]:
    """Each order's cell in the column of this name."""
    header = [tidy(column[start - 1].as_py()) for column in columns] if start else []
    (position,) = find_columns([name], header, "--labels")
    cells = columns[position].filter(is_pair)
    labels = cells.take(np.unique(orders, return_index=True)[1])
    if len(differing := np.flatnonzero(flags(pc.not_equal(cells, labels.take(orders))))):
        raise ValueError(
            f"{path}: --labels needs one value for each order, and {name!r} changes within an "
            f"order in row {np.flatnonzero(is_pair)[differing[0]] + 1}"
        )
    return labels.to_pylist()


def _whole_pairs(
    path: Path, keys: pa.Array, items: pa.Array, start: int, options: ReadOptions
) -> tuple[np.ndarray, Aside]:
    """Which rows hold a pair, and an account of the others."""
    has_key, has_item = (_is_filled(column, options) for column in (keys, items))
    if len(orphans := np.flatnonzero((has_item & flags(pc.equal(keys, "")))[start:])):
        raise ValueError(
            f"{path}: row {start + orphans[0] + 1} has an item and nothing that it belongs to. "
            "Fill in the order on every row"
        )
    is_pair = has_key & has_item
    why = dict.fromkeys(np.flatnonzero(has_key ^ has_item).tolist(), "half of a pair")
    why |= dict.fromkeys(range(start - 1), "above the data")
    why.pop(start - 1, None)
    is_pair[:start] = False
    if is_pair.any() and is_total(keys[last := int(np.flatnonzero(is_pair)[-1])].as_py()):
        is_pair[last], why[last] = False, "a total"
    return is_pair, [
        (row, why[row], (keys[row].as_py(), items[row].as_py())) for row in sorted(why)
    ]


def _is_filled(column: pa.Array, options: ReadOptions) -> np.ndarray:
    words = column.unique()
    blanks = [*words.filter(CellReader().is_blank(words)).to_pylist(), *options.missing]
    return ~flags(pc.is_in(column, text_array(blanks)))


def _named(
    path: Path, columns: list[pa.Array], names: tuple[str, str]
) -> tuple[pa.Array, pa.Array, int]:
    """An order may take several columns, as in "Member,Date"."""
    top = list(zip(*(column[:_TOP_ROWS].to_pylist() for column in columns), strict=True))
    parts = [name.strip() for name in (*names[0].split(","), names[1])]
    if all(part.isdigit() and 1 <= int(part) <= len(columns) for part in parts):
        *keys, items = (columns[int(part) - 1] for part in parts)
        return _joined(keys), items, _first_pair(keys[0], items)
    for (position, row), wanted in product(enumerate(top), (list(names), parts)):
        found = [at for at in match_names(wanted, list(map(tidy, row))) if at is not None]
        if len(found) == len(wanted) and not "".join(parts).isdigit():
            *keys, items = (columns[at] for at in found)
            return _joined(keys), items, position + 1
    raise ValueError(f"--pairs needs {listing(parts)}, and {path} begins with {listing(top[0])}")


def _joined(parts: list[pa.Array]) -> pa.Array:
    """One key for each row. It is empty where a part is, as the order is then unknown."""
    whole = np.all([flags(pc.not_equal(part, "")) for part in parts], axis=0)
    return pc.if_else(whole, join(parts, " / "), "") if len(parts) > 1 else parts[0]


def _only_two(path: Path, columns: list[pa.Array]) -> tuple[pa.Array, pa.Array, int]:
    if len(columns) < 2:
        raise ValueError(f"{path} has one column, and pairs take two")
    filled = [flags(pc.not_equal(column, "")) for column in columns]
    by_use = sorted(range(len(columns)), key=lambda index: -filled[index].sum())
    keys, items = (columns[index] for index in sorted(by_use[:2]))
    start = _first_pair(keys, items)
    for other in by_use[2:]:
        if filled[other][start:].any():
            raise ValueError(
                f"{path}: row {start + filled[other][start:].argmax() + 1} has more than two "
                "cells. Name the two columns with --pairs ORDER ITEM, or use --layout baskets"
            )
    return keys, items, start


def _first_pair(keys: pa.Array, items: pa.Array) -> int:
    """Where the data starts. In a title or a header, neither cell ever comes again."""
    numbered = any(map(str.isdigit, keys[len(keys) // 2].as_py()))
    start, after_gap = 0, True
    for row, cells in enumerate(zip(keys[:_TOP_ROWS], items[:_TOP_ROWS], strict=True)):
        key, item = (cell.as_py() for cell in cells)
        counts = (
            pc.equal(keys, key).true_count * bool(key),
            pc.equal(items, item).true_count * bool(item),
        )
        if max(counts) > 1 or (numbered and item and key[-1:].isdigit()):
            break
        if not (key and item):
            start, after_gap = start + (row == start), True
        elif numbered or after_gap or ITEM_NAME.match(item):
            start, after_gap = row + 1, False
    return start
