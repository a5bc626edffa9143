"""robustmf table"""

from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from robustmf._lowrank import methods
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

METHODS = ("TableCleaner", *methods.METHODS)
WRITES = ("cleaned.csv", "outliers.csv")


def table(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(help="CSV, TSV, xlsx, Parquet, npy or MATLAB file.")],
    output: Output = DEFAULT_OUTPUT,
    threshold: shared.Threshold = None,
    fill_only: shared.FillOnly = False,
    ordered: Annotated[
        bool | None,
        typer.Option(
            help="Whether the rows are a series. By default, if their times are in order."
        ),
    ] = None,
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
    method: Annotated[
        str | None, typer.Option(help=f"{METHODS[0]} by default; or {', '.join(METHODS[1:])}.")
    ] = None,
    rank: Annotated[
        int | None,
        typer.Option(min=0, help="Components of a low-rank method, RobustPCA by default."),
    ] = None,
    device: Device = "cpu",
    scheduler: Scheduler = None,
    jobs: Jobs = -1,
    seed: Seed = 0,
    quiet: Quiet = False,
) -> None:
    """Find the cells of a table that do not go with their row, and write a cleaned copy."""
    from robustmf._engine.backends import cluster
    from robustmf._files.outputs import staged
    from robustmf._table.job import fit_and_find, is_low_rank
    from robustmf._table.table import read_table

    method = method or ("TableCleaner" if rank is None else "RobustPCA")
    settings = {"n_components": rank, "n_jobs": jobs, "random_state": seed}
    settings |= {"threshold": threshold, "fill_only": fill_only}  # type: ignore[dict-item]
    model = shared.make_model(method, METHODS, device, **settings)
    is_cleaner = "ordered" in model.get_params()
    if ordered and not is_cleaner:
        raise ValueError(f"{type(model).__name__} takes no notice of order; leave out --ordered")
    data = read_table(file, shared.read_options(context), categories=None if is_cleaner else [])
    if is_cleaner:
        model.ordered = data.is_series() if ordered is None else ordered
    if device == "cuda" and not is_low_rank(model, data):
        data.block.notes.append(
            "Only a wide table gains from a GPU; this one is fitted on the CPU."
        )
    shared.say(quiet, *data.block.notes)
    with staged(output, [file], WRITES) as stage:
        with feedback_on(model, data, quiet), cluster.connected(scheduler):
            found = fit_and_find(model, data)
        if save_model:
            model.save(stage / shared.MODEL_FILE)
        written = finish(context, stage, data, found, model)
    shared.say_written(quiet, output, written)


def feedback_on(model: Any, data: "Table", quiet: bool) -> AbstractContextManager[None]:
    """Watching for compilation imports Numba, which takes longer than most tables do."""
    from robustmf._table.job import is_low_rank

    return feedback(quiet) if is_low_rank(model, data) else nullcontext()


def finish(
    context: typer.Context,
    folder: Path,
    data: "Table",
    found: "Findings",
    model: Any,
    **details: Any,
) -> list[str]:
    """Write and say what was found, and return the names of the files in the folder."""
    from dataclasses import replace

    from robustmf._table import sentences
    from robustmf._table.job import write_results
    from robustmf._table.report import worst_cells

    given = context.params
    found = replace(
        found,
        threshold=given["threshold"] or found.threshold,
        fill_only=given["fill_only"] or found.fill_only,
    )
    write_results(folder, data, found, model, given["drop_odd_rows"], **details)
    if not given["quiet"]:
        worst = worst_cells(data, found, 5).itertuples()
        lines = [f"  {sentences.describe_cell(cell)}" for cell in worst]
        structure = sentences.structure_sentences(data, found) + sentences.zero_sentences(found)
        shared.say(False, sentences.count_line(data, found), *lines, *structure)
    return [file.name for file in folder.iterdir()]
