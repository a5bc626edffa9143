"""Output files that appear whole or not at all, and never replace an input."""

import json
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any


@contextmanager
def staged(folder: Path, inputs: Iterable[Path] = ()) -> Iterator[Path]:
    """Yield a hidden folder to write in; its contents move into `folder` if the block succeeds.

    Files of an earlier run are replaced. A folder is replaced file by file.
    """
    inputs = [path for path in inputs if path.exists()]
    for source in inputs:
        if folder.exists() and folder.samefile(source):
            raise ValueError(f"{folder} is the input itself; choose another folder with -o")
    folder.mkdir(parents=True, exist_ok=True)
    stage = Path(tempfile.mkdtemp(prefix=".partial-", dir=folder))
    try:
        yield stage
        moves = {f: folder / f.relative_to(stage) for f in stage.rglob("*") if f.is_file()}
        for target in moves.values():
            _refuse_input(target, inputs)
        for file, target in moves.items():
            target.parent.mkdir(parents=True, exist_ok=True)
            file.replace(target)
    finally:
        shutil.rmtree(stage, ignore_errors=True)


def _refuse_input(target: Path, inputs: list[Path]) -> None:
    for source in inputs:
        if any(path.exists() and path.samefile(source) for path in (target, target.parent)):
            raise ValueError(
                f"writing {target} would overwrite the input; choose another folder with -o"
            )


def write_json(path: Path, content: Any) -> None:
    """Write plain data, NumPy values and paths as readable JSON."""

    def plain(value: Any) -> Any:
        return value.tolist() if hasattr(value, "tolist") else str(value)

    text = json.dumps(content, indent=2, ensure_ascii=False, default=plain)
    # A file name that is not UTF-8 holds lone surrogates; this writes JSON's own escapes for them.
    path.write_text(text + "\n", encoding="utf-8", errors="backslashreplace")
