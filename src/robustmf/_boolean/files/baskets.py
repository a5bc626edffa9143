"""One basket a line."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import chain
from pathlib import Path

import numpy as np

from robustmf._boolean.files.data import BinaryData
from robustmf._boolean.files.incidence import ITEM_NAME, Aside, incidence, is_total
from robustmf._files.sheets.grid import text_array
from robustmf._files.sheets.numbers import CellReader
from robustmf._files.sheets.options import ReadOptions, listing

_TOP_ROWS = 20
_DECORATION = re.compile(r"```|#\s|sep=")


def read_baskets(path: Path, rows: Iterable[list[str]], options: ReadOptions) -> BinaryData:
    """Empty lines are skipped. A line may begin with the basket's name or its number of items."""
    lines = {
        line: basket
        for line, row in enumerate(rows)
        if (basket := list(filter(None, map(str.strip, row))))
    }
    counts = Counter(chain.from_iterable(lines.values()))
    aside: Aside = [(n, why, lines.pop(n)) for n, why in _not_baskets(lines, counts, options)]
    baskets, notes = list(lines.values()), []
    firsts = [basket[0] for basket in baskets]

    words = text_array(list(counts))
    blanks = {*words.filter(CellReader().is_blank(words)).to_pylist(), *options.missing} & {*counts}
    if blanks:
        baskets = [[item for item in basket if item not in blanks] for basket in baskets]
        notes.append(f"Read as empty: {listing(sorted(blanks))}")
    enough = len(baskets) >= 5 and not blanks.intersection(firsts)
    counted = enough and all(basket[0] == str(len(basket) - 1) for basket in baskets)
    named = enough and all(counts[first] == 1 for first in firsts) and max(counts.values()) > 1
    if counted or named:
        baskets = [basket[1:] for basket in baskets]
        notes.append(f"Each line's first cell {'counts its items' if counted else 'names it'}.")

    owners = np.repeat(np.arange(len(baskets)), [len(basket) for basket in baskets])
    items = text_array(list(chain.from_iterable(baskets)))
    data = incidence(path, "baskets", owners, items, len(baskets), aside)
    data.row_names = firsts if named and not counted else None
    data.notes += notes
    return data


def _not_baskets(
    lines: dict[int, list[str]], counts: Counter[str], options: ReadOptions
) -> list[tuple[int, str]]:
    """Titles, a header and totals: lines at either end whose words occur nowhere else."""
    order = list(lines)
    if options.header is not None:
        return [(line, "above the data") for line in order if line < options.header]
    start = 0
    for position, line in enumerate(order[:-1][:_TOP_ROWS]):
        cells = lines[line]
        if _DECORATION.match(cells[0]) or _is_header(cells, counts):
            start = position + 1
        elif any(counts[cell] > 1 for cell in cells):
            break
        elif line + 1 not in lines:
            start = position + 1
    found = [(line, "above the data") for line in order[:start]]
    for line in order[start:][-1:]:
        first = lines[line][0]
        if _DECORATION.match(first) or (is_total(first) and counts[first] == 1):
            found.append((line, "below the data"))
    return found


def _is_header(cells: list[str], counts: Counter[str]) -> bool:
    """Item 1, Item 2, Item 3; or 0, 1, 2 over words; or a single word such as "items"."""
    if any(counts[cell] > 1 for cell in cells if not cell.isdigit()):
        return False
    if len(cells) <= 2:
        return bool(ITEM_NAME.fullmatch(cells[-1]) or re.fullmatch("(?i)baskets?", cells[-1]))
    numbered = [re.fullmatch(r"(\D*)(\d+)", cell) for cell in cells[1:]]
    found = {(match[1], int(match[2]) - n) if match else None for n, match in enumerate(numbered)}
    return len(found) == 1 and None not in found and counts[cells[-1]] == 1
