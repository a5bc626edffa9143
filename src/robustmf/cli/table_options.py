"""What the commands that read a table share: their options, and making and saving a model."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import robustmf

if TYPE_CHECKING:
    from robustmf._files.sheets.options import ReadOptions

MODEL_FILE = "model.npz"


def _option(*names: str, metavar: str, help: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, show_default=False)


Missing = Annotated[
    list[str] | None,
    _option(
        metavar="VALUE",
        help="A number or word for no value, or COLUMN=NUMBER in one column. May be repeated.",
    ),
]
Ignore = Annotated[
    list[str] | None, _option(metavar="COLUMN", help="Do not model this column. May be repeated.")
]
Include = Annotated[
    list[str] | None,
    _option(metavar="COLUMN", help="Model this column, though it looks like a label."),
]
Decimal = Annotated[str | None, _option(metavar="MARK", help="The decimal mark: . or ,")]
Separator = Annotated[
    str | None, _option(metavar="CHARACTER", help="What parts the cells of a text file, or 'tab'.")
]
Encoding = Annotated[str | None, _option(metavar="NAME", help="A text file's encoding.")]
Header = Annotated[
    int | None,
    typer.Option(metavar="ROW", min=0, help="The row that names the columns; 0 if none does."),
]
Sheet = Annotated[
    str | None,
    _option(
        "--sheet",
        "--variable",
        "--layer",
        metavar="NAME",
        help="The sheet, variable or layer to read.",
    ),
]
SaveModel = Annotated[
    bool, typer.Option("--save-model", help=f"Also write {MODEL_FILE}, for `robustmf apply`.")
]
DropOddRows = Annotated[
    bool,
    typer.Option("--drop-odd-rows", help="Leave rows that are odd as a whole out of cleaned.csv."),
]
Threshold = Annotated[
    float | None,
    typer.Option(
        metavar="PROBABILITY",
        min=0.001,
        max=1,
        help="How sure a fault must be for its cell to be flagged and replaced; 0.5 by default.",
    ),
]
FillOnly = Annotated[
    bool, typer.Option("--fill-only", help="Fill the gaps, and change no observed cell.")
]
Layout = Annotated[
    str | None,
    _option(metavar="NAME", help="For binary data: wide, pairs or baskets. Found by default."),
]
Pairs = Annotated[
    tuple[str, str] | None,
    _option(metavar="ORDER ITEM", help="For binary data: the two columns of a list of pairs."),
]
Transpose = Annotated[
    bool, typer.Option("--transpose", help="For binary data: swap the rows and the columns.")
]


def read_options(context: typer.Context) -> "ReadOptions":
    """Collect the command's options that bear on reading."""
    from dataclasses import fields

    from robustmf._files.sheets.options import ReadOptions

    given = {field.name: context.params.get(field.name) for field in fields(ReadOptions)}
    if given["separator"] in ("tab", "\\t"):
        given["separator"] = "\t"
    return ReadOptions(**{name: value for name, value in given.items() if value is not None})


def make_model(method: str, methods: Sequence[str], device: str = "cpu", **settings: Any) -> Any:
    """The estimator that `--method` names. A setting of None keeps its default."""
    name = next((name for name in methods if name.lower() == method.lower()), None)
    if name is None:
        raise ValueError(f"--method takes {', '.join(methods)}; not {method!r}")
    model = getattr(robustmf, name)()
    known = model.get_params()
    if device != "cpu":
        if "device" not in known:
            raise ValueError(f"{name} runs only on the CPU; leave out --device")
        settings["device"] = device
    if settings.get("n_components") is not None and "n_components" not in known:
        raise ValueError(f"{name} finds its own rank; leave out --rank")
    return model.set_params(**{k: v for k, v in settings.items() if v is not None and k in known})


def describe_fit(model: Any) -> dict[str, Any]:
    """The part of summary.json that is about the model."""
    return {
        "method": type(model).__name__,
        "n_components": model.n_components_,
        "n_iter": model.n_iter_,
        "converged": model.converged_,
    }


def say(quiet: bool, *lines: str) -> None:
    for line in () if quiet else lines:
        typer.echo(line)


def say_written(quiet: bool, output: Path, names: Sequence[str]) -> None:
    say(quiet, f"Wrote {', '.join(sorted(names))} in {output}")
