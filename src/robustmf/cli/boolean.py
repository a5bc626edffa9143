"""robustmf boolean"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from robustmf.cli import table_options as shared
from robustmf.cli.common import DEFAULT_OUTPUT, Jobs, Output, Quiet, Scheduler, Seed, feedback

if TYPE_CHECKING:
    from numpy import ndarray

    from robustmf._boolean.files.data import BinaryData

METHODS = ("BooleanMF", "BABF")


def boolean(
    context: typer.Context,
    file: Annotated[
        Path, typer.Argument(help="A 0/1 table, pairs, one basket a line, Matrix Market or h5ad.")
    ],
    output: Output = DEFAULT_OUTPUT,
    binarize: Annotated[
        float | None, typer.Option(metavar="T", help="Values above T are ones; 0 suits counts.")
    ] = None,
    layout: shared.Layout = None,
    pairs: shared.Pairs = None,
    transpose: shared.Transpose = False,
    missing: shared.Missing = None,
    ignore: shared.Ignore = None,
    include: shared.Include = None,
    save_model: shared.SaveModel = False,
    sheet: shared.Sheet = None,
    header: shared.Header = None,
    decimal: shared.Decimal = None,
    separator: shared.Separator = None,
    encoding: shared.Encoding = None,
    method: Annotated[str, typer.Option(help=", ".join(METHODS) + ".")] = METHODS[0],
    patterns: Annotated[int | None, typer.Option(min=0, help="How many; found by default.")] = None,
    bias: Annotated[bool, typer.Option(help="Allow for busy rows and columns.")] = True,
    scheduler: Scheduler = None,
    jobs: Jobs = -1,
    seed: Seed = 0,
    quiet: Quiet = False,
) -> None:
    """Find the overlapping blocks in binary data, beyond how busy each row and column is."""
    from robustmf._engine.backends.cluster import connected
    from robustmf._files.outputs import staged

    data = read(context, binarize)
    if min(data.matrix.shape) < 2:
        shape = " by ".join(map(str, data.matrix.shape))
        raise ValueError(
            f"{file} gives a matrix of {shape}; patterns take two rows and two columns"
        )
    model = shared.make_model(
        method, METHODS, n_components=patterns, fit_bias=bias, n_jobs=jobs, random_state=seed
    )
    shared.say(quiet, *data.notes)
    with staged(output, [file], ["pattern_rows.csv", "pattern_columns.csv"]) as stage:
        with feedback(quiet), connected(scheduler):
            model.fit(data.matrix)
        if save_model:
            model.column_names_ = data.column_names and data.names(1)
            model.set_params(binarize=binarize).save(stage / shared.MODEL_FILE)
        biases = {"row": model.row_bias_, "column": model.column_bias_}
        members = model.memberships_, model.membership_probability_
        lines, written = write_results(stage, file, data, model, *members, biases)
    shared.say(quiet, *lines)
    shared.say_written(quiet, output, written)


def read(context: typer.Context, binarize: float | None) -> "BinaryData":
    from robustmf._boolean.files.read import read_binary

    given = context.params
    choices = {"layout": given["layout"], "pairs": given["pairs"], "binarize": binarize}
    data = read_binary(Path(given["file"]), shared.read_options(context), **choices)
    data.reading |= {"binarize": binarize, "transposed": given["transpose"]}
    return data.transposed() if given["transpose"] else data


def write_results(
    folder: Path,
    file: Path,
    data: "BinaryData",
    model: Any,
    memberships: "ndarray",
    probability: "ndarray",
    biases: dict[str, "ndarray"],
    **details: Any,
) -> tuple[list[str], list[str]]:
    """Write every output. Return what to tell the user, and the names of the files."""
    from robustmf._boolean.files.results import write_bias, write_members
    from robustmf._boolean.report import describe_patterns, write_boolean_report
    from robustmf._files.outputs import write_json
    from robustmf._files.sheets.options import listing
    from robustmf._report.page import Fit

    write_members(folder, data, "row", memberships.T, probability.T)
    write_members(folder, data, "column", model.components_, model.component_probability_)
    for label, rates in biases.items():
        write_bias(folder, data, label, rates)
    patterns = describe_patterns(data, model, memberships)
    summary = {
        "input": file,
        "shape": data.matrix.shape,
        "ones": data.count_ones(),
        **shared.describe_fit(model),
        **details,
        "patterns": patterns,
        "reading": data.reading,
        "notes": data.notes,
    }
    write_json(folder / "summary.json", summary)
    page, fit = folder / "report.html", Fit.of(model, **details)
    write_boolean_report(page, file.name, data, model, memberships, patterns, biases, fit)

    n_rows, n_columns = data.matrix.shape
    lines = [
        f"{n_rows:,} rows by {n_columns:,} columns (read as {data.reading['layout']}). "
        f"Patterns: {len(patterns)}."
    ]
    lines += [
        f"  {p['pattern']}: {p['rows']:,} rows by {p['columns']:,} columns: "
        f"{listing(p['leading_columns'][:5])}"
        for p in patterns[:10]
    ]
    return lines, [path.name for path in folder.iterdir()]
