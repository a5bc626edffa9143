"""What was found in a table, in words, for the terminal and the report."""

import shlex
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from robustmf._files.sheets.measures import is_isolated
from robustmf._report.templates import counted, readable
from robustmf._table.findings import Findings
from robustmf._table.table import Table

_KINDS = {"stuck": "is stuck", "offset": "is offset", "drift": "drifts"}
# Shares of a column. More flags than this are seldom all faults, and more gaps are mostly guessed.
_MANY_FLAGS, _MANY_GAPS = 0.05, 0.5
_FEW_ROWS, _PILE = 50, 3
_UNSURE = 0.9


class Group(NamedTuple):
    rows: int
    description: str


def describe_groups(found: Findings) -> list[Group]:
    """Each kind of row, largest first, if there are several."""
    labels = found.judgement.population
    sizes = np.bincount(labels)
    present = [label for label in np.argsort(-sizes) if sizes[label] >= 5]
    step = 1 + len(labels) // 20_000
    return [
        Group(int(sizes[label]), _describe(found, labels[::step] == label, step))
        for label in present * (len(present) > 1)
    ]


def _describe(found: Findings, inside: np.ndarray, step: int) -> str:
    """A level that the group has to itself, and the two numbers that set it furthest apart."""
    readings, parts = found.readings, []
    d = len(readings.numbers)
    if inside.all() or not inside.any():
        return ""
    for category, levels in enumerate(readings.levels[:, ::step]):
        level = np.bincount(levels[inside] + 1).argmax() - 1
        holds = levels == level
        if level >= 0 and (holds & inside).sum() > 0.85 * (holds | inside).sum():
            parts.append(f"{readings.names[d + category]} is {readings.spellings[category][level]}")
    trusted = found.trusted[:, ::step]
    values = np.where(np.isnan(trusted), found.judgement.expected[:d, ::step], trusted)
    own, others = (np.median(values[:, rows], axis=1) for rows in (inside, ~inside))
    within = np.abs(values - np.where(inside, own[:, None], others[:, None])).mean(axis=1)
    apart = np.nan_to_num(abs(own - others) / (within + 1e-300))
    for j in np.argsort(-apart)[:2]:
        if apart[j] > apart.max() / 2:
            typical = f"{readable(own[j])}, against {readable(others[j])}"
            parts.append(f"{readings.names[j]} is about {typical}")
    return "; ".join(parts[:3])


def count_line(table: Table, found: Findings) -> str:
    size = f"{counted(len(found.odd), 'row')} by {counted(len(table.modelled), 'column')}"
    n_coded = found.readings.coded.sum()
    coded = f", of which {n_coded:,} hold a code for no reading" * bool(n_coded)
    return (
        f"{size}. Cells flagged: {len(found.cells):,}{coded}. "
        f"Rows odd as a whole: {found.odd.sum():,}."
    )


def flag_sentences(found: Findings, worst: pd.DataFrame) -> list[str]:
    """The same as a page opens with it. `worst` lists the flagged readings, worst first."""
    n_flagged, n_coded = len(found.cells), found.readings.coded.sum()
    n_cells = f"{(~found.readings.gaps).sum():,} cells"
    if not n_flagged:
        sentences = [f"None of the {n_cells} stands out from the rest of its row."]
    elif n_coded:
        sentences = [f"{n_flagged:,} of {n_cells} are flagged, {n_coded:,} for a no-reading code."]
    else:
        verb = "does not go with its" if n_flagged == 1 else "do not go with their"
        sentences = [f"{n_flagged:,} of {n_cells} {verb} row."]
    sentences += [f"The worst is {describe_cell(cell)}." for cell in worst[:1].itertuples()]
    if n_odd := found.odd.sum():
        verb = "is" if n_odd == 1 else "are"
        sentences.append(f"{counted(n_odd, 'row')} {verb} odd as a whole.")
    return sentences


def describe_cell(cell: Any) -> str:
    value, expected = shown(cell.value, 8), shown(cell.expected, 6)
    return f"{cell.place}, {cell.column!r}: {value}, expected {expected}"


def shown(value: Any, digits: int) -> str:
    """A level as it is, or a number to this many digits."""
    return value if isinstance(value, str) else f"{value:.{digits}g}"


def structure_sentences(table: Table, found: Findings) -> list[str]:
    sentences = []
    for column, start, stop, kind in found.judgement.stretches[:3]:
        first, last = table.row_numbers[[start, stop - 1]]
        name = found.readings.names[column]
        sentences.append(f"{name!r} {_KINDS[kind]} from row {first} to row {last}.")
    if groups := describe_groups(found):
        sizes = ", ".join(f"{group.rows:,}" for group in groups)
        sentences.append(
            f"The rows are of {len(groups)} kinds ({sizes}), each judged by its own standards."
        )
    return sentences


def changed_sentences(found: Findings) -> list[str]:
    mended = (found.replaced & found.flagged).sum()
    filled, kept = found.replaced.sum() - mended, found.flagged.sum() - mended
    sentence = f"cleaned.csv replaces {counted(mended, 'flagged cell')}"
    sentence += f" and fills {counted(filled, 'gap')}."
    return [sentence + f" It keeps {counted(kept, 'flagged cell')} as read." * bool(kept)]


def zero_sentences(found: Findings) -> list[str]:
    """A pile of zeros far below a column's readings may be true, or may stand for none taken."""
    kept = (found.trusted == 0).sum(axis=1)
    sentences = []
    for column in np.flatnonzero(kept >= _PILE):
        name, values = found.readings.names[column], found.trusted[column]
        if not (values < 0).any() and is_isolated(values, 0):
            sentences.append(
                f"{name!r} has {kept[column]:,} zeros far below its other values, which are taken "
                f"as true. If they mean no reading, pass --missing {shlex.quote(f'{name}=0')}."
            )
    return sentences[:3]


def doubt_sentences(found: Findings) -> list[str]:
    readings, cells, sentences = found.readings, found.cells, zero_sentences(found)
    n_rows = len(found.odd)
    if n_unsure := (cells["probability"] < _UNSURE).sum():
        sentences.append(
            f"{counted(n_unsure, 'flag')} of {len(cells):,} may be only an unusual value: the "
            f"probability is under {_UNSURE}. --threshold {_UNSURE} leaves such cells alone."
        )
    flags = np.bincount(cells["column"][~cells["coded"]], minlength=len(readings.names))
    for column, start, stop, _ in found.judgement.stretches:
        flags[column] -= stop - start
    for column in np.flatnonzero(flags > max(_MANY_FLAGS * n_rows, 3))[:3]:
        sentences.append(
            f"{flags[column] / n_rows:.0%} of {readings.names[column]!r} is flagged. If its values "
            "can really be like that, leave it out with --ignore."
        )
    unread = readings.gaps.sum(axis=1)
    unread[: len(readings.coded)] += readings.coded.sum(axis=1)
    for column in np.flatnonzero(unread > _MANY_GAPS * n_rows)[:3]:
        share = unread[column] / n_rows
        sentences.append(f"{share:.0%} of {readings.names[column]!r} is filled in, not measured.")
    if n_rows < _FEW_ROWS and found.sample is None:
        sentences.append(f"{counted(n_rows, 'row')} say little about how columns go together.")
    return sentences
