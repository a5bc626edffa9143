"""Options and feedback that the commands share."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from robustmf._engine.progress import progress_bars

DEFAULT_OUTPUT = Path("robustmf-out")

Output = Annotated[Path, typer.Option("--output", "-o", help="Folder for the results.")]
Quiet = Annotated[bool, typer.Option("--quiet", "-q", help="Print only errors and warnings.")]
Jobs = Annotated[int, typer.Option("--jobs", "-j", help="Threads; -1 is every core.")]
Seed = Annotated[int, typer.Option(help="Seed for the random choices.")]
Device = Annotated[str, typer.Option(help="cpu or cuda.")]
Scheduler = Annotated[str | None, typer.Option(help="Address of a Dask scheduler to work on.")]


@contextmanager
def feedback(quiet: bool) -> Iterator[None]:
    """Show progress bars, and say once if code has to be compiled."""
    from numba.core import event

    class CompileNotice(event.Listener):
        said = quiet

        def on_start(self, _: Any) -> None:
            if not self.said:
                self.said = True
                typer.echo("Compiling for this machine; later runs skip this step.", err=True)

        def on_end(self, _: Any) -> None:
            pass

    with ExitStack() as stack:
        stack.enter_context(event.install_listener("numba:compile", CompileNotice()))
        stack.enter_context(progress_bars(not quiet))
        yield
