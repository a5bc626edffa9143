"""The report on a table."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from robustmf import plot
from robustmf._files.sheets.grid import address
from robustmf._report.page import Fit, figure_uri, write_page
from robustmf._table.findings import Findings
from robustmf._table.table import Table

_MAX_LINES = 100
_MAX_BANDS = 36
# Matplotlib's own font ends with the Latin, Greek and Cyrillic scripts.
_LAST_GLYPH = "\u052f"


def write_table_report(path: Path, table: Table, found: Findings, fit: Fit) -> None:
    # Codes for "no reading" would bury the real outliers, so the page shows them as missing.
    values = table.observed()
    missing = np.isnan(values)
    flagged = found.mask() & ~missing
    odd_rows = found.odd_rows[2 * missing[found.odd_rows].sum(axis=1) <= missing.shape[1]]
    names = table.names
    legible = all(max(name) <= _LAST_GLYPH for name in names)
    draw_map = partial(plot.cell_map, flagged, missing, odd_rows, names if legible else None)
    values = values.copy()
    values[odd_rows] = np.nan

    counts = flagged.sum(axis=0)
    banded = np.sort(np.argsort(-counts, kind="stable")[:_MAX_BANDS])
    bands = [
        {
            "name": names[j],
            "flagged": counts[j],
            "missing": missing[:, j].sum(),
            "noise": found.noise[j],
            "picture": _band_uri(values[:, j], found.expected[:, j], found.noise[j], flagged[:, j]),
        }
        for j in banded
    ]
    write_page(
        path,
        "_table/report.html",
        title=table.block.path.name,
        facts={
            "rows": len(values),
            "columns modelled": len(names),
            "cells flagged": counts.sum(),
            "odd rows": len(odd_rows),
            "cells missing": missing.sum(),
        },
        fit=fit,
        notes=table.block.notes,
        cell_map=figure_uri(draw_map, (11, min(1.4 + 0.22 * len(names), 8))),
        cells=worst_cells(table, found, _MAX_LINES),
        odd_rows=[
            {"row": row + 1, "label": label}
            for row, label in zip(odd_rows, table.labels(odd_rows[:_MAX_LINES]), strict=False)
        ],
        bands=bands,
    )


def _band_uri(*column: Any) -> str:
    def draw(ax: Axes) -> Axes:
        # Fixed margins halve the time, and there are dozens of these.
        ax.set_position((0.21, 0.2, 0.76, 0.72))
        ax.figure.set_layout_engine("none")  # type: ignore[union-attr]
        return plot.column_band(*column, ax=ax)

    return figure_uri(draw, (3.4, 2.5))


def worst_cells(table: Table, found: Findings, limit: int) -> list[dict[str, Any]]:
    """The first flagged cells that hold a reading, with all that helps to find them."""
    block = table.block
    chosen = np.flatnonzero(~table.coded[found.rows, found.columns])[:limit]
    rows, columns = found.rows[chosen], found.columns[chosen]
    places = [""] * len(rows)
    if block.file_rows is not None and block.file_columns is not None:
        places = list(
            map(address, block.file_rows[rows], block.file_columns[table.columns][columns])
        )
    return [
        {
            "row": row + 1,
            "label": label,
            "place": place,
            "column": block.names[table.columns[column]],
            "value": table.values[row, column],
            "expected": found.expected[row, column],
            "probability": found.probability[index],
        }
        for index, row, column, label, place in zip(
            chosen, rows, columns, table.labels(rows), places, strict=True
        )
    ]
