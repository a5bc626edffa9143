"""The report on a table."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup

from robustmf._files.sheets.grid import address
from robustmf._report import charts
from robustmf._report.listing import Column, listing
from robustmf._report.page import Fit, write_page
from robustmf._report.templates import readable
from robustmf._table import sentences
from robustmf._table.findings import Findings
from robustmf._table.table import Table

# The page stays quick with this many lines in a list, and this many charts.
_MAX_LINES = 3000
_MAX_CHARTS = 24
_STATES = {
    "as expected": "#f1f3f5",
    "gap": "#a5c8f0",
    "odd row": "#fcc419",
    "flagged": "#d9480f",
}


def write_table_report(path: Path, table: Table, found: Findings, fit: Fit) -> None:
    readings, d = found.readings, len(table.columns)
    # Codes for "no reading" would bury the real faults, so the page shows them as gaps.
    faults = found.flagged.copy()
    faults[:d] &= ~readings.coded
    gaps = readings.gaps | (found.flagged & ~faults)
    states = np.where(faults, 3, np.where(found.odd, 2, gaps.astype(np.int8)))
    counts = faults.sum(axis=1)
    charted = np.sort(np.argsort(-counts[:d], kind="stable")[:_MAX_CHARTS])
    cells = worst_cells(table, found, _MAX_LINES)
    write_page(
        path,
        "_table/report.html",
        title=table.block.path.name,
        found=[
            *sentences.flag_sentences(found, cells),
            *sentences.structure_sentences(table, found),
        ],
        doubts=sentences.doubt_sentences(found),
        changed=[*sentences.changed_sentences(found), *table.block.notes],
        facts={
            "rows": len(found.odd),
            "columns modelled": len(table.modelled),
            "cells flagged": len(found.cells),
            "odd rows": found.odd.sum(),
            "gaps": readings.gaps.sum(),
        },
        fit=fit,
        as_in_sheet=table.block.file_rows is not None,
        cell_map=charts.heat_map(
            states,
            _STATES,
            x_label="row",
            y_label="column",
            x_names=table.row_numbers,
            y_names=readings.names,
            id="map-chart",
        ),
        cells=_cell_listing(table, cells) if len(cells) else "",
        n_unlisted=len(found.cells) - len(cells),
        groups=sentences.describe_groups(found),
        stretches=[_stretch(table, found, *stretch) for stretch in found.judgement.stretches],
        odd_rows=_row_listing(table, found) if found.odd.any() else "",
        columns=[
            {
                "name": readings.names[j],
                "flagged": counts[j],
                "gaps": gaps[j].sum(),
                "noise": float(f"{found.noise[j]:.2g}"),
                "chart": _against_expected(table, found, j, faults[j], gaps[j]),
            }
            for j in charted
        ],
        n_uncharted=d - len(charted),
    )


def worst_cells(table: Table, found: Findings, limit: int) -> pd.DataFrame:
    """The first flagged cells that hold a reading and are in no stretch, each with its `place`."""
    cells = found.cells[~found.cells["coded"]]
    for column, start, stop, _ in found.judgement.stretches:
        cells = cells[(cells["column"] != column) | ~cells["row"].between(start, stop - 1)]
    cells, block = cells[:limit], table.block
    rows = cells["row"].to_numpy()
    places = [f"row {number}" for number in table.row_numbers[rows]]
    if block.file_rows is not None and block.file_columns is not None:
        columns = block.file_columns[table.modelled][cells["column"]]
        places = list(map(address, block.file_rows[rows], columns))
    return found.explained(cells).assign(place=places)


def _cell_listing(table: Table, cells: pd.DataFrame) -> Markup:
    rows = cells["row"].to_numpy()
    labels = [label[:60] for label in table.labels(rows)]

    def values(title: str, column: pd.Series, digits: int) -> Column:
        numbers = [None if isinstance(value, str) else value for value in column]
        return Column(title, numbers, shown=[sentences.shown(value, digits) for value in column])

    deviations = cells["deviations"].to_numpy()
    columns = [
        Column("Cell", rows, shown=cells["place"].tolist()),
        *([Column("Label", labels)] if any(labels) else []),
        Column("Column", cells["column"].tolist(), menu=True),
        values("Value", cells["value"], 8),
        values("Expected", cells["expected"], 6),
        Column(
            "Deviations",
            abs(deviations),
            shown=["" if np.isnan(z) else f"{z:+,.1f}" for z in deviations],
        ),
        Column("Probability", cells["probability"].to_numpy().round(4), ".2f"),
        Column("Contradicted by", [", ".join(names) for names in cells["contradicted_by"]]),
    ]
    return listing(columns, id="cell-list")


def _row_listing(table: Table, found: Findings) -> Markup:
    rows = np.flatnonzero(found.odd)
    rows = rows[np.argsort(-found.judgement.oddness[rows], kind="stable")[:_MAX_LINES]]
    labels = [label[:60] for label in table.labels(rows)]
    furthest = np.argsort(-np.nan_to_num(abs(found.judgement.deviation[:, rows])), axis=0)[:3]
    columns = [
        Column("Row", table.row_numbers[rows], "d"),
        *([Column("Label", labels)] if any(labels) else []),
        Column("Furthest out", [", ".join(table.names[j] for j in js) for js in furthest.T]),
    ]
    return listing(columns, id="row-list")


def _stretch(
    table: Table, found: Findings, column: Any, start: int, stop: int, kind: str
) -> dict[str, Any]:
    name, numbers = found.readings.names[column], table.row_numbers
    residual = found.readings.observed()[column] - found.judgement.expected[column]
    span = numbers[start], numbers[stop - 1]
    chart = charts.timeline(
        numbers, residual, x_label="row", y_label="value less expected", spans=[span], area=False
    )
    size = readable(np.nanmedian(residual[start:stop]))
    return {"name": name, "kind": kind, "span": span, "size": size, "chart": chart}


def _against_expected(
    table: Table, found: Findings, column: int, faults: np.ndarray, gaps: np.ndarray
) -> Markup:
    rows = np.flatnonzero(~gaps & ~found.odd)
    expected, reach = found.judgement.expected[column, rows], 2 * found.noise[column]
    ends = np.array([expected.min(), expected.max()]) if len(rows) else np.zeros(0)
    return charts.scatter(
        expected,
        found.readings.numbers[column, rows],
        faults[rows],
        x_label="expected",
        y_label="value",
        names=table.row_numbers[rows],
        band=(ends, ends - reach, ends + reach),
    )
