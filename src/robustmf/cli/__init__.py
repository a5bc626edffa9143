"""The command line. A command's file imports the heavy libraries only when it runs."""

import atexit
import errno
import gc
import os
import signal
import sys
import warnings
from contextlib import suppress
from importlib import import_module

import typer

COMMANDS = ("demo", "video", "image", "table", "boolean", "apply", "evaluate")
_STOP_SIGNALS = [each for each in signal.Signals if each.name in ("SIGTERM", "SIGHUP")]
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)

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
    _start_quickly()
    for number in _STOP_SIGNALS:
        if signal.getsignal(number) is not signal.SIG_IGN:  # As it is under nohup.
            signal.signal(number, _stop)
    warnings.formatwarning = lambda message, *_, **__: f"warning: {message}\n"
    try:
        app()
    except _Stopped as stop:
        with suppress(OSError):  # After a hang-up there is no terminal.
            typer.echo(f"error: stopped by {stop.args[0].name}", err=True)
        sys.exit(128 + stop.args[0])
    except Exception as error:
        if (message := _explain(error)) is None:
            raise
        # A half-written file fails again when it is collected.
        sys.unraisablehook = lambda _: None
        sys.exit(f"error: {' '.join(message.split())}")


def _start_quickly() -> None:
    """Skip work that takes a third of a small run, and that only a whole process may skip."""
    # Every model holds BLAS to one thread, but OpenBLAS's idle threads spin when it loads.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports make some 300,000 lasting objects, which the collector would search again and again,
    # and once more on the way out. The runs themselves leave hardly any cycles.
    gc.set_threshold(500_000)
    atexit.register(gc.freeze)


class _Stopped(BaseException):
    """Leaving by an exception lets unfinished outputs be cleared away."""


def _stop(number: int, frame: object) -> None:
    for each in _STOP_SIGNALS:  # A closing terminal sends two, and the clearing must finish.
        signal.signal(each, signal.SIG_IGN)
    raise _Stopped(signal.Signals(number))


def _explain(error: Exception) -> str | None:
    """What to tell the user, or None if the fault is robustmf's own."""
    cause: BaseException | None = error
    while cause is not None:  # Writers wrap the system's error in their own.
        if isinstance(cause, OSError) and cause.errno in _NO_ROOM:
            return f"the results could not be written: {os.strerror(cause.errno)}"
        cause = cause.__context__
    known = isinstance(error, ValueError | OSError | MemoryError | ImportError)
    return (str(error) or type(error).__name__) if known else None
