"""The command line. A command's file imports the heavy libraries only when it runs."""

import signal
import sys
import warnings
from importlib import import_module

import typer

COMMANDS = ("demo", "video", "image", "table", "boolean", "apply", "evaluate")

app = typer.Typer(
    help="Separate the structure in video, pictures, tables and binary data from what spoils it.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for _name in COMMANDS:
    app.command(_name)(getattr(import_module(f"{__name__}.{_name}"), _name))


def main() -> None:
    """Run a command; a failure is one line on standard error and a non-zero exit."""
    # Exiting by exception lets unfinished outputs be cleared away.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    warnings.formatwarning = lambda message, *_, **__: f"warning: {message}\n"
    try:
        app()
    except (ValueError, OSError, MemoryError, ImportError) as error:
        sys.exit(f"error: {' '.join(str(error).split())}")
