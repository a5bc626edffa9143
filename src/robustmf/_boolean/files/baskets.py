"""One basket a line."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from itertools import chain
from pathlib import Path

from robustmf._boolean.files.data import BinaryData
from robustmf._boolean.files.incidence import ITEM_NAME, Aside, from_baskets, is_total
from robustmf._files.sheets.grid import text_array
from robustmf._files.sheets.numbers import CellReader
from robustmf._files.sheets.options import ReadOptions, listing

_TOP_ROWS = 20
_DECORATION = re.compile(r"```|#\s|sep=")


def read_baskets(path: Path, rows: Iterable[list[str]], options: ReadOptions) -> BinaryData:
    """Empty lines are skipped. A line may begin with the basket's name or its number of items."""
    rows = list(rows)
    lines = {
        line: basket
        for line, row in enumerate(rows)
        if (basket := list(filter(None, map(str.strip, row))))
    }
    if all(len(basket) == 1 for basket in lines.values()):  # Whole baskets in quotes, perhaps.
        lines = {line: re.split(r"\s*[,;|]\s*", cell) for line, (cell,) in lines.items()}
    # A data frame leaves the corner above its index empty, and no other cell of that column.
    corners = [line for line in lines if not rows[line][0].strip()]
    indexed = len(corners) == 1 and corners[0] < _TOP_ROWS and len(lines[corners[0]]) > 1
    indexed &= len({rows[line][0] for line in lines}) == len(lines)
    if indexed and options.header is None:
        options = replace(options, header=corners[0] + 1)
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
    unique = all(counts[first] == 1 for first in firsts) and max(counts.values(), default=0) > 1
    numbered = any(firsts == [str(n + start) for n in range(len(firsts))] for start in (0, 1))
    named = indexed or (enough and (unique or numbered))
    if counted or named:
        baskets = [basket[1:] for basket in baskets]
        notes.append(f"Each line's first cell {'counts its items' if counted else 'names it'}.")

    data = from_baskets(path, baskets, aside)
    data.row_names = firsts if named and not counted else None
    data.notes += notes
    return data


def _not_baskets(
    lines: dict[int, list[str]], counts: Counter[str], options: ReadOptions
) -> list[tuple[int, str]]:
    """Titles, a header and totals: lines at either end whose words occur nowhere else."""
    order = list(lines)
    start, widest = 0, max(map(len, lines.values()), default=0)
    for position, line in enumerate(order[:-1][:_TOP_ROWS]):
        cells = lines[line]
        if (
            _DECORATION.match(cells[0])
            or _is_header(cells, counts)
            or _are_positions(cells, widest)
        ):
            start = position + 1
        elif any(counts[cell] > 1 for cell in cells):
            break
        elif line + 1 not in lines:
            start = position + 1
    if options.header is not None:
        start = sum(line < options.header for line in order)
    found = [(line, "above the data") for line in order[:start]]
    for line in order[start:][-1:]:
        first = lines[line][0]
        if _DECORATION.match(first) or (is_total(first) and counts[first] == 1):
            found.append((line, "below the data"))
    return found


def _are_positions(cells: list[str], widest: int) -> bool:
    """0, 1, 2 as far as the widest line goes, but for an index: the header that pandas writes."""
    numbers = cells if cells[0].isdigit() else cells[1:]
    return len(cells) >= max(widest - 1, 3) and numbers == list(map(str, range(len(numbers))))


def _is_header(cells: list[str], counts: Counter[str]) -> bool:
    """Item 1, Item 2, Item 3; or 0, 1, 2 over words; or a single word such as "items"."""
    if any(counts[cell] > 1 for cell in cells if not cell.isdigit()):
        return False
    if len(cells) <= 2:
        return bool(ITEM_NAME.fullmatch(cells[-1]) or re.fullmatch("(?i)baskets?", cells[-1]))
    numbered = [re.fullmatch(r"(\D*)(\d+)", cell) for cell in cells[1:]]
    found = {(match[1], int(match[2]) - n) if match else None for n, match in enumerate(numbered)}
    return len(found) == 1 and None not in found and counts[cells[-1]] == 1
