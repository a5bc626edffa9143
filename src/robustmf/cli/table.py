"""robustmf table"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from robustmf._lowrank.methods import METHODS
from robustmf.cli import table_options as shared
from robustmf.cli.common import (
    DEFAULT_OUTPUT,
    Device,
    Jobs,
    Output,
    Quiet,
    Scheduler,
    Seed,
    feedback,
)

if TYPE_CHECKING:
    from robustmf._table.findings import Findings
    from robustmf._table.table import Table


def table(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(help="CSV, TSV, xlsx, Parquet, npy or MATLAB file.")],
    output: Output = DEFAULT_OUTPUT,
    missing: shared.Missing = None,
    ignore: shared.Ignore = None,
    include: shared.Include = None,
    drop_odd_rows: shared.DropOddRows = False,
    save_model: shared.SaveModel = False,
    sheet: shared.Sheet = None,
    header: shared.Header = None,
    decimal: shared.Decimal = None,
    separator: shared.Separator = None,
    encoding: shared.Encoding = None,
    method: Annotated[str, typer.Option(help=", ".join(METHODS) + ".")] = METHODS[0],
    rank: Annotated[int | None, typer.Option(min=0, help="Components; found by default.")] = None,
    device: Device = "cpu",
    scheduler: Scheduler = None,
    jobs: Jobs = -1,
    seed: Seed = 0,
    quiet: Quiet = False,
) -> None:
    """Find the cells of a table that do not go with their row, and write a cleaned copy."""
    import numpy as np

    from robustmf._engine.backends import cluster
    from robustmf._files.outputs import staged
    from robustmf._table.table import read_table

    data = read_table(file, shared.read_options(context))
    model = shared.make_model(
        method, METHODS, device, n_components=rank, n_jobs=jobs, random_state=seed
    )
    shared.say(quiet, *data.block.notes)
    with staged(output, [file], ["cleaned.csv", "outliers.csv"]) as stage:
        with feedback(quiet), cluster.connected(scheduler) as client:
            model.fit(cluster.on_cluster(data.observed()) if client else data.observed())
            found = judge(data, model, model.low_rank_, model.outlier_score_)
            if save_model:
                if data.block.header:
                    model.feature_names_in_ = np.array(data.names, object)
                model.save(stage / shared.MODEL_FILE)
        written = write_results(stage, data, found, model, drop_odd_rows)
    announce(quiet, data, found)
    shared.say_written(quiet, output, written)


def judge(data: "Table", model: Any, low_rank: Any, log_odds: Any) -> "Findings":
    import numpy as np

    from robustmf._table.findings import find

    return find(data.values, data.coded, np.asarray(low_rank), np.asarray(log_odds), model.noise_)


def write_results(
    folder: Path, data: "Table", found: "Findings", model: Any, drop_odd_rows: bool, **details: Any
) -> list[str]:
    """Write every output, and return the names of the files in the folder."""
    import numpy as np

    from robustmf._files.outputs import write_json
    from robustmf._report.page import Fit
    from robustmf._table import results
    from robustmf._table.report import write_table_report

    results.write_outliers(folder / "outliers.csv", data, found)
    results.write_cleaned(folder / "cleaned.csv", data, found, drop_odd_rows)
    if "sheet" in data.block.reading:
        results.write_workbook(folder / "cleaned.xlsx", data, found)
    summary = {
        "input": data.block.path,
        "shape": data.values.shape,
        "columns": data.names,
        "flagged_cells": len(found.rows),
        "missing_cells": np.isnan(data.values).sum(),
        "replaced_cells": results.to_replace(data, found).sum(),
        "odd_rows": np.sort(found.odd_rows) + 1,
        **shared.describe_fit(model),
        **details,
        "reading": data.block.reading,
        "notes": data.block.notes,
    }
    write_json(folder / "summary.json", summary)
    write_table_report(folder / "report.html", data, found, Fit.of(model, **details))
    return [file.name for file in folder.iterdir()]


def announce(quiet: bool, data: "Table", found: "Findings") -> None:
    from robustmf._table.report import worst_cells

    n_rows, n_columns = data.values.shape
    shared.say(
        quiet,
        f"{n_rows:,} rows by {n_columns:,} columns. Cells flagged: {len(found.rows):,}. "
        f"Rows odd as a whole: {len(found.odd_rows):,}.",
        *(
            f"  row {cell['row']}, {cell['column']!r}: {cell['value']:.8g}, expected "
            f"{cell['expected']:.5g}"
            for cell in worst_cells(data, found, 5)
        ),
    )
