"""Which columns of a frame are numbers, which are categories, and which are carried through."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from robustmf._engine.state import record
from robustmf._files.sheets.block import Block
from robustmf._files.sheets.grid import text_array
from robustmf._files.sheets.measures import find_codes
from robustmf._files.sheets.numbers import CellReader, Kind
from robustmf._files.sheets.options import listing, match_names
from robustmf._files.sheets.roles import (
    NO_VALUES,
    common_levels,
    is_category,
    is_flag,
    label_role,
    level_key,
)

_NUMBERS = "integer", "floating", "mixed-integer-float", "decimal"
_WORDS = "string", "boolean", "categorical"
_TEXT = "string", "mixed", "mixed-integer"
# Rows. The top of a table is enough to tell its identifiers and counters.
_TOP = 10_000


class Readings(NamedTuple):
    """The modelled columns of a table, one a row: the numbers, and then the categories."""

    names: list[Any]
    numbers: np.ndarray
    # The numbers that are a code for no reading, such as -999, or are infinite.
    coded: np.ndarray
    # Each category's level, or -1 if it is missing or unknown, and how each level is written.
    levels: np.ndarray
    spellings: list[np.ndarray]
    gaps: np.ndarray

    def observed(self) -> np.ndarray:
        return np.where(self.coded, np.nan, self.numbers) if self.coded.any() else self.numbers

    def spelled(self, column: int, values: np.ndarray) -> np.ndarray:
        """A column's values as the table has them: numbers as they are, and levels by name."""
        category = column - len(self.numbers)
        return values if category < 0 else self.spellings[category][values.astype(int)]


@record("table.schema")
class Schema(NamedTuple):
    """Columns are given by their positions in the fitted table."""

    numbers: list[int]
    categories: list[int]
    # One value of each level of each category.
    levels: list[list[Any]]
    # Each number's code for no reading, or NaN.
    codes: np.ndarray
    # Numbers that the user named as missing: in every column, and in one of `numbers` alone.
    missing: list[float]
    own_missing: Sequence[tuple[int, list[float]]] = ()

    def numbers_of(self, frame: pd.DataFrame, positions: list[int]) -> np.ndarray:
        numbers = _without(_numbers(frame, positions), self.missing)
        numbers = numbers.copy() if self.own_missing else numbers
        for column, missing in self.own_missing:
            numbers[column] = _without(numbers[column], missing)
        return numbers

    def read(self, frame: pd.DataFrame, positions: list[int]) -> Readings:
        """`positions` says where the numbers and then the categories are in this frame."""
        d = len(self.numbers)
        numbers = self.numbers_of(frame, positions[:d])
        columns = [frame.iloc[:, position] for position in positions[d:]]
        read = [_levels(*pair) for pair in zip(columns, self.levels, strict=True)]
        return Readings(
            frame.columns[positions].tolist(),
            numbers,
            np.isinf(numbers) | (numbers == self.codes[:, None]),
            np.array([levels for levels, _ in read], int).reshape(-1, len(frame)),
            [spellings for _, spellings in read],
            np.vstack([np.isnan(numbers), *(column.isna() for column in columns)]),
        )


def fit_schema(
    frame: pd.DataFrame, ignore: Sequence[Any], include: Sequence[Any], missing: Any
) -> Schema:
    """`missing` lists the numbers that mean no value, perhaps by column, or is "auto"."""
    ignored, included = (
        _positions(frame, *named) for named in ((ignore, "ignore"), (include, "include"))
    )
    plain = [dtype.kind in "iuf" for dtype in frame.dtypes]
    has_names = any(isinstance(name, str) for name in frame.columns)
    numbers, categories, levels = [], [], []
    for position in sorted(set(range(frame.shape[1])) - ignored):
        if plain[position] and (position in included or not has_names):
            numbers.append(position)
            continue
        column = frame.iloc[:, position]
        kind = "floating" if plain[position] else pd.api.types.infer_dtype(column)
        wanted = position in included
        if kind in _NUMBERS:
            top = _block(column.iloc[:_TOP], kind)
            role = label_role(top, 0, first=position == 0)
            if wanted or not has_names or (role in (None, NO_VALUES) and not is_flag(top, 0)):
                numbers.append(position)
                continue
        if kind in _NUMBERS + _WORDS and (wanted or is_category(_block(column, kind), 0)):
            distinct = column.value_counts(sort=False)
            categories.append(position)
            levels.append(
                [_plain(distinct.index[i]) for i in common_levels(distinct.index, distinct)]
            )
        elif has_names and kind in _TEXT:
            _refuse_numbers_as_text(column.iloc[:_TOP], first=position == 0)
        if wanted and position not in categories:
            raise ValueError(f"column {column.name!r} holds neither numbers nor words, but {kind}")
    if not numbers:
        raise ValueError(
            f"X has no column of measurements among {listing(frame.columns.tolist())}. `include` "
            "models a column anyway; for a table of 0 and 1, use BooleanMF"
        )
    if empty := [
        frame.columns[j] for j, found in zip(categories, levels, strict=True) if not found
    ]:
        raise ValueError(f"no value of {listing(empty)} recurs, so it cannot be a category")
    schema = Schema(numbers, categories, levels, np.full(len(numbers), np.nan), [])
    if isinstance(missing, Mapping | pd.Series):
        schema = schema._replace(own_missing=_own_missing(frame, numbers, missing))
    elif not isinstance(missing, str):
        return schema._replace(missing=_named(missing))
    values = schema.numbers_of(frame, numbers)
    coded = find_codes(np.where(np.isinf(values), np.nan, values).T)[1].T
    firsts = values[range(len(values)), coded.argmax(axis=1)]
    return schema._replace(codes=np.where(coded.any(axis=1), firsts, np.nan))


def _own_missing(
    frame: pd.DataFrame, numbers: list[int], missing: Any
) -> list[tuple[int, list[float]]]:
    own = []
    for label, named in missing.items():
        for position in _positions(frame, [label], "missing_values"):
            if position not in numbers:
                raise ValueError(
                    f"missing_values names {label!r}, which is not modelled as numbers"
                )
            own.append((numbers.index(position), _named([named] if np.isscalar(named) else named)))
    return own


def _named(missing: Any) -> list[float]:
    try:
        return [*map(float, missing)]
    except (TypeError, ValueError):
        raise ValueError(f"missing_values takes numbers, not {missing!r}") from None


def _refuse_numbers_as_text(column: pd.Series, first: bool) -> None:
    """One cell such as "?" makes pandas read a whole column as text, which would go unchecked."""
    cells = text_array(column.astype("string").array)
    block = Block(Path(), [str(column.name)], [cells], *CellReader().table([cells]))
    if label_role(block, 0, first) is None:
        words = column[column.notna() & pd.to_numeric(column, errors="coerce").isna()]
        raise ValueError(
            f"column {column.name!r} holds numbers as text, such as "
            f"{(words if len(words) else column.dropna()).iloc[0]!r}. Convert it, as with "
            "pd.to_numeric, or name it in `ignore`"
        )


def locate(frame: pd.DataFrame, names: Sequence[str]) -> list[int]:
    """Where the columns with these names are, in any order and letter case."""
    labels = list(map(str, frame.columns))
    exact = {label: position for position, label in enumerate(labels)}
    found = [
        exact.get(name, near) for name, near in zip(names, match_names(names, labels), strict=True)
    ]
    if absent := [name for name, position in zip(names, found, strict=True) if position is None]:
        raise ValueError(f"X lacks the fitted column {listing(absent)}; it has {listing(labels)}")
    return found  # type: ignore[return-value]


def _positions(frame: pd.DataFrame, labels: Sequence[Any], parameter: str) -> set[int]:
    labels = [labels] if isinstance(labels, str) else list(labels)
    if absent := [label for label in labels if label not in frame.columns]:
        raise ValueError(f"{parameter} names {listing(absent)}, which X does not have")
    return set(np.flatnonzero(frame.columns.isin(labels)).tolist()) if labels else set()


def _numbers(frame: pd.DataFrame, positions: list[int]) -> np.ndarray:
    part = frame if positions == list(range(frame.shape[1])) else frame.iloc[:, positions]
    for index, dtype in enumerate(part.dtypes):
        if dtype.kind not in "iuf":
            column = part.iloc[:, index].astype(object)
            text = column[column.notna() & pd.to_numeric(column, errors="coerce").isna()]
            if len(text):
                raise ValueError(
                    f"column {column.name!r} was fitted as numbers, and holds {text.iloc[0]!r} at "
                    f"row {text.index[0]}"
                )
    if any(dtype.kind == "O" for dtype in part.dtypes):
        part = part.apply(pd.to_numeric)
    return np.ascontiguousarray(part.to_numpy(float, na_value=np.nan).T)


def _without(numbers: np.ndarray, missing: list[float]) -> np.ndarray:
    # A column of 32-bit floats holds the nearest value to -999.9 that it can.
    named = [*missing, *np.array(missing, np.float32).tolist()]
    return np.where(np.isin(numbers, named), np.nan, numbers) if named else numbers


def _levels(column: pd.Series, known: list[Any]) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's level, and each level as this column most often writes it."""
    indices, distinct = pd.factorize(column)
    numbers = {level_key(level): number for number, level in enumerate(known)}
    found = np.array([*(numbers.get(level_key(value), -1) for value in distinct), -1])
    spellings = np.array([*known, None], object)
    for index in np.argsort(np.bincount(indices[indices >= 0]), kind="stable"):
        spellings[found[index]] = distinct[index]
    return found[indices], spellings[:-1]


def _block(column: pd.Series, kind: str) -> Block:
    """A column as if it had been read from a file, so that the same rules give its role."""
    if kind in _NUMBERS:
        values = pd.to_numeric(column).to_numpy(float, na_value=np.nan)
        cells, filled = pa.array(values, from_pandas=True), Kind.NUMBER
    else:
        values, filled = np.full(len(column), np.nan), Kind.TEXT
        cells = text_array(column.astype("string").array)
    kinds = np.where(column.isna(), Kind.BLANK, filled)
    return Block(Path(), [str(column.name)], [cells], values[:, None], kinds[:, None])


def _plain(value: Any) -> Any:
    """A level in a form that can be saved."""
    value = value.item() if isinstance(value, np.generic) else value
    return value if isinstance(value, str | int | float) else str(value)
