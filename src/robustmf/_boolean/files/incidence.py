"""Building the sparse matrix of a file that lists only its ones."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa
from scipy import sparse

from robustmf._boolean.files.data import BASKETS, BinaryData
from robustmf._files.sheets.block import notes_on, set_aside
from robustmf._files.sheets.grid import text_array
from robustmf._files.sheets.options import listing, tidy
from robustmf._files.sheets.strays import TOTAL

ITEM_NAME = re.compile(r"(?i)(item|product|article|artikel|gene|tag|sku)(s|\(s\))?")
_WHOLE_NUMBER = re.compile(r"\d+\.0")
_PLAIN_WORDS = re.compile(r"(?:[^\W\d_]|[ /&'-]){3,}\.?")

Aside = list[tuple[int, str, Sequence[str]]]


def is_total(word: str) -> bool:
    return bool(re.fullmatch(f"(?i){TOTAL}:?", word))


def plain_form(word: str) -> str:
    """One form for accents, spaces and full-width characters."""
    return word if word.isascii() and " " not in word else tidy(unicodedata.normalize("NFKC", word))


def _item_form(word: str) -> str:
    """Milk is milk. But in a code, such as aB3, letter case may tell two things apart."""
    # pandas writes 7.0 in a column of numbers that has gaps.
    word = plain_form(word[:-2] if _WHOLE_NUMBER.fullmatch(word) else word)
    return word.casefold().rstrip(".") if _PLAIN_WORDS.fullmatch(word) else word


def encode(words: pa.Array, form: Callable[[str], str]) -> tuple[np.ndarray, list[list[str]]]:
    """Each word's number, and the spellings that share each number, commonest first."""
    encoded = words.dictionary_encode()
    spellings, indices = encoded.dictionary.to_pylist(), encoded.indices.to_numpy()
    number: dict[str, int] = {}
    numbers = np.array([number.setdefault(form(word), len(number)) for word in spellings], int)
    groups: list[list[str]] = [[] for _ in number]
    for index in np.argsort(-np.bincount(indices), kind="stable").tolist():
        groups[numbers[index]].append(spellings[index])
    return numbers[indices], groups


def incidence(
    path: Path,
    layout: str,
    rows: np.ndarray,
    items: pa.Array,
    n_rows: int,
    aside: Aside,
    answers: np.ndarray | None = None,
) -> BinaryData:
    """`rows` says whose each item is. Columns are sorted by name, numbers by size.

    With an answer of 0, 1 or NaN for each item, the cells that are not listed are missing.
    """
    if not len(items):
        raise ValueError(f"{path} has no rows of data")
    columns, groups = encode(items, _item_form)
    groups = [[w[:-2] if _WHOLE_NUMBER.fullmatch(w) else w for w in group] for group in groups]
    names = [tidy(group[0]) for group in groups]
    keys = [(len(name) if name.isdigit() else np.inf, name.casefold()) for name in names]
    order = sorted(range(len(names)), key=keys.__getitem__)
    places, shape = (rows, np.argsort(order)[columns]), (n_rows, len(names))
    if answers is None:
        # Adding Booleans saturates, so an item that is listed twice counts once.
        matrix = sparse.csr_array((np.ones(len(rows), bool), places), shape)
    else:
        matrix = np.full(shape, np.nan, np.float32)
        np.fmax.at(matrix, places, answers.astype(np.float32))
    entries = set_aside(aside)
    notes = notes_on(entries)
    if merged := [" = ".join(group) for group in groups if len(set(group)) > 1]:
        notes.append(f"Read as one item: {listing(merged)}")
    reading = {"layout": layout, "rows_set_aside": entries, "spellings_merged": merged}
    return BinaryData(matrix, None, [names[index] for index in order], reading, notes)


def from_baskets(path: Path, baskets: list[list[str]], aside: Aside) -> BinaryData:
    owners = np.repeat(np.arange(len(baskets)), [len(basket) for basket in baskets])
    items = text_array(list(chain.from_iterable(baskets)))
    data = incidence(path, "baskets", owners, items, len(baskets), aside)
    data.nouns = BASKETS
    return data
