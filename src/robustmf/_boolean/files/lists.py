"""Baskets in the notations of particular tools. Each reader gives None for any other file."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from robustmf._boolean.files.data import BinaryData
from robustmf._boolean.files.incidence import Aside, from_baskets

ORANGE_SUFFIXES = (".basket", ".bsk")

_COMMENT = re.compile(r"^[@#%].*", re.MULTILINE)
_ITEM_NAME = re.compile(r"^@ITEM=(\d+)=(.*?)\s*$", re.MULTILINE)
_NUMBERS = re.compile(r"[-\d\s:]*")
# From where a cell starts to where one ends: {a,b} of arules, and Python's ['a', 'b'] and sets.
_LIST = re.compile(r"(?:^|\0)(?:frozenset\()?[\[{]\[?(.*?)\]?[\]}]\)?(?:\0|$)", re.DOTALL)
_QUOTED = re.compile(r"""'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)\"""")


def read_spmf(path: Path, content: bytes) -> BinaryData | None:
    """Lines of item numbers among lines that start with @, # or %. `@ITEM=1=milk` names an item."""
    if content.lstrip()[:1] not in (b"@", b"#", b"%"):
        return None
    text = content.decode().replace("\r\n", "\n").replace("\r", "\n")
    body = _COMMENT.sub("", text)
    # After a colon come the items' utilities.
    baskets = [items for line in body.split("\n") if (items := line.partition(":")[0].split())]
    is_table = len({len(items) for items in baskets}) < 2 and not text.lstrip().startswith("@")
    if is_table or not _NUMBERS.fullmatch(body):
        return None
    if "-" in body:
        raise ValueError(f"{path} holds SPMF sequences, with -1 and -2, and not baskets")
    names = dict(_ITEM_NAME.findall(text))
    data = from_baskets(path, [[names.get(item, item) for item in items] for items in baskets], [])
    data.notes.insert(0, "Read as an SPMF file: lines that start with @, # or % are no baskets.")
    return data


def read_orange(path: Path, content: bytes) -> BinaryData:
    """`milk, eggs=6`: an item may have an amount. Classes follow a |, and notes a semicolon."""
    baskets = []
    for line in filter(str.strip, content.decode().splitlines()):
        cells = (cell.partition("=") for cell in re.split("[|;#]", line)[0].split(","))
        taken = (name for name, _, amount in cells if not re.fullmatch(r"\s*0[.0]*\s*", amount))
        baskets.append([item for name in taken if (item := name.strip().strip('"'))])
    return from_baskets(path, baskets, [])


def has_lists(rows: Sequence[Sequence[str]]) -> bool:
    """Whether most of these rows hold a list in brackets, and some list has several items."""
    lists = [found[0] for row in rows if (found := _list_in(row))]
    return 2 * len(lists) > len(rows) and any(len(items) > 1 for items in lists)


def read_lists(path: Path, rows: Iterable[Sequence[str]]) -> BinaryData:
    """A list in brackets on each row. The last other column of distinct cells names them."""
    baskets, others = [], []
    aside: Aside = []
    for line, row in enumerate(rows):
        if found := _list_in(row):
            baskets.append(found[0])
            others.append(found[1])
        elif any(cell.strip("[] ") for cell in row) and baskets:
            aside.append((line, "no list of items", row))
    data = from_baskets(path, baskets, aside)
    columns = reversed(list(zip(*others, strict=False)))
    data.row_names = next((list(c) for c in columns if len(set(c)) == len(baskets)), None)
    return data


def _list_in(row: Sequence[str]) -> tuple[list[str], list[str]] | None:
    """A row's list, which the reader may have cut into cells, and the row's other cells."""
    line = "\0".join(cell.strip() for cell in row)
    if not (found := _LIST.search(line)):
        return None
    inside = found[1].replace("\0", ",")
    if inside.startswith(("'", '"')) and "\0" not in found[1]:
        items = [re.sub(r"\\(.)", r"\1", one or two) for one, two in _QUOTED.findall(inside)]
    else:
        items = [item.strip().strip("'\"") for item in re.split(",+", inside)]
    rest = f"{line[: found.start()]}\0{line[found.end() :]}".split("\0")
    return list(filter(None, items)), list(filter(None, rest))
