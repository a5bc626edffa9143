"""robustmf apply"""

from pathlib import Path
from typing import Annotated, Any

import typer

import robustmf
from robustmf.cli import boolean, table
from robustmf.cli import table_options as shared
from robustmf.cli.common import DEFAULT_OUTPUT, Jobs, Output, Quiet, feedback


def apply(
    context: typer.Context,
    model: Annotated[Path, typer.Argument(help="A file from --save-model or from model.save.")],
    file: Annotated[Path, typer.Argument(help="New rows, in any format that fitting accepts.")],
    output: Output = DEFAULT_OUTPUT,
    threshold: shared.Threshold = None,
    fill_only: shared.FillOnly = False,
    missing: shared.Missing = None,
    ignore: shared.Ignore = None,
    include: shared.Include = None,
    drop_odd_rows: shared.DropOddRows = False,
    layout: shared.Layout = None,
    pairs: shared.Pairs = None,
    transpose: shared.Transpose = False,
    sheet: shared.Sheet = None,
    header: shared.Header = None,
    decimal: shared.Decimal = None,
    separator: shared.Separator = None,
    encoding: shared.Encoding = None,
    jobs: Jobs = -1,
    quiet: Quiet = False,
) -> None:
    """Judge new rows by a saved model. Columns are matched by name."""
    from robustmf._files.outputs import staged

    fitted = robustmf.load(model)
    fitted.n_jobs, fitted.verbose = jobs, False
    run = _apply_boolean if type(fitted).__name__ in boolean.METHODS else _apply_real
    with staged(output, [model, file]) as stage:
        written = run(context, fitted, file, stage, quiet)
    shared.say_written(quiet, output, written)


def _take_columns(model: Any) -> list[str] | int:
    """The model's column names, or their number. It forgets them, as we now do the matching."""
    names = vars(model).pop("feature_names_in_", getattr(model, "column_names_", None))
    return int(model.n_features_in_) if names is None else list(map(str, names))


def _apply_real(
    context: typer.Context, model: Any, file: Path, stage: Path, quiet: bool
) -> list[str]:
    from robustmf._table.job import find_in_new, wanted_by
    from robustmf._table.table import read_table

    data = read_table(file, shared.read_options(context), *wanted_by(model))
    shared.say(quiet, *data.block.notes)
    with table.feedback_on(model, data, quiet):
        found = find_in_new(model, data)
    name = Path(context.params["model"]).name
    return table.finish(context, stage, data, found, model, saved_model=name)


def _apply_boolean(
    context: typer.Context, model: Any, file: Path, stage: Path, quiet: bool
) -> list[str]:
    data = boolean.read(context, model.binarize, model.layer).aligned(_take_columns(model))
    shared.say(quiet, *data.notes)
    with feedback(quiet):
        probability = model.set_params(binarize=None).transform(data.matrix)
    lines, written = boolean.write_results(
        *(stage, file, data, model, probability > 0.5, probability),
        {"column": model.column_bias_},
        saved_model=Path(context.params["model"]).name,
    )
    shared.say(quiet, *lines)
    return written
