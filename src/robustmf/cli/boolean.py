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
    labels: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="Count each pattern's rows by these known groups."),
    ] = None,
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
    writes = ["patterns.csv", "pattern_rows.csv", "pattern_columns.csv"]
    writes += ["patterns.h5ad"] * (data.annotated is not None)
    with staged(output, [file], writes) as stage:
        with feedback(quiet), connected(scheduler):
            model.fit(data.matrix)
        if save_model:
            model.column_names_ = data.column_names and data.names(1)
            layer = None if data.annotated is None else sheet
            model.set_params(binarize=binarize, layer=layer).save(stage / shared.MODEL_FILE)
        biases = {"row": model.row_bias_, "column": model.column_bias_}
        members = model.memberships_, model.membership_probability_
        lines, written = write_results(stage, file, data, model, *members, biases)
    shared.say(quiet, *lines)
    shared.say_written(quiet, output, written)


def read(context: typer.Context, binarize: float | None, layer: str | None = None) -> "BinaryData":
    """`layer` is read from an h5ad unless the command names another."""
    from dataclasses import replace

    from robustmf._boolean.files.read import read_binary

    given, options = context.params, shared.read_options(context)
    file, labels = Path(given["file"]), given.get("labels")
    if labels and given["transpose"]:
        raise ValueError("--labels describes the file's rows, which --transpose makes the columns")
    if file.suffix.lower() == ".h5ad":
        options = replace(options, sheet=options.sheet or layer)
    choices = {"layout": given["layout"], "pairs": given["pairs"], "binarize": binarize}
    data = read_binary(file, options, **choices, labels=labels)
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
    from robustmf._boolean.files.results import write_tables
    from robustmf._boolean.findings import Findings
    from robustmf._boolean.report import write_boolean_report
    from robustmf._files.outputs import write_json
    from robustmf._files.sheets.options import listing
    from robustmf._report.page import Fit

    findings = Findings(data, model, memberships, probability)
    write_tables(folder, findings, biases)
    summary = {
        "input": file,
        "shape": data.matrix.shape,
        "ones": data.count_ones(),
        **shared.describe_fit(model),
        **details,
        "patterns": findings.patterns,
        "reading": data.reading,
        "notes": data.notes,
    }
    write_json(folder / "summary.json", summary)
    fit = Fit.of(model, "evidence", **details)
    write_boolean_report(folder / "report.html", file.name, findings, biases, fit)

    (n_rows, n_columns), (row, column) = data.matrix.shape, data.nouns
    patterns = [pattern for pattern in findings.patterns if pattern["columns"]]
    lines = [
        f"{n_rows:,} {row}s by {n_columns:,} {column}s (read as {data.reading['layout']}). "
        f"Patterns: {len(patterns)}."
    ]
    lines += [
        f"  {p['pattern']}: {p['rows']:,} {row}s by {p['columns']:,} {column}s: "
        f"{listing(p['leading_columns'][:5])}"
        for p in patterns[:10]
    ]
    return lines, [path.name for path in folder.iterdir()]
