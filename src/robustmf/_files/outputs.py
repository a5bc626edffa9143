"""Output files that appear whole or not at all, and replace only what robustmf wrote."""

import json
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from robustmf._files import manifest

_ADVICE = "choose another folder with -o"


@contextmanager
def staged(
    folder: Path,
    inputs: Iterable[Path] = (),
    writes: Iterable[str] = (),
    *,
    settings: Mapping[str, Any] | None = None,
    add: bool = False,
) -> Iterator[Path]:
    """Yield a hidden folder to write a run's results in; they move into `folder` on success.

    The files of an earlier run go, unless they are `inputs` or this run is to `add` to them. A file
    that robustmf did not write, or that was edited since, is never touched: one in the way is an
    error, which comes before any work if it matches a pattern in `writes` or is the report or the
    summary. `inputs` and `settings` are recorded for `is_done`.
    """
    inputs = [path for path in inputs if path.exists()]
    if any(_same(folder, source) for source in inputs):
        raise ValueError(f"{folder} is the input itself; {_ADVICE}")
    if folder.exists() and not folder.is_dir():
        raise ValueError(f"{folder} is a file; {_ADVICE}")
    patterns = [*writes] if add else [*writes, "report.html", "summary.json"]
    present = (path for pattern in patterns for path in folder.glob(pattern) if path.is_file())
    expected = [file.relative_to(folder).as_posix() for file in present]
    _require_free(folder, expected, manifest.intact(folder, expected), inputs)
    run = _describe(inputs, settings)

    with _scratch(folder) as stage:
        yield stage
        files = [file for file in stage.rglob("*") if file.is_file()]
        written = {file.relative_to(stage).as_posix(): manifest.digest(file) for file in files}
        earlier = manifest.intact(folder)
        _require_free(folder, written, earlier, inputs)
        kept = {
            name: digest
            for name, digest in earlier.items()
            if name not in written and (add or _is_input(folder / name, inputs))
        }
        manifest.write(stage, kept | written, manifest.read(folder).run if add else run)
        # In this order, every file is on record wherever the moves are cut short.
        for name in earlier.keys() - kept.keys():
            (folder / name).unlink()
            _remove_if_empty(folder / inner for inner in Path(name).parents[:-1])
        for name in (manifest.NAME, *written):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (stage / name).replace(folder / name)


def is_done(folder: Path, inputs: Iterable[Path], settings: Mapping[str, Any]) -> bool:
    """Whether `folder` holds all that `staged` wrote for these very inputs and settings."""
    files, run = manifest.read(folder)
    same_run = run == _describe([path for path in inputs if path.exists()], settings)
    return same_run and all((folder / name).exists() for name in files)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a hidden path to write, which replaces `path` on success. For a file the user named."""
    with _scratch(path.parent) as scratch:
        yield scratch / path.name
        (scratch / path.name).replace(path)


def write_json(path: Path, content: Any) -> None:
    """Write plain data, NumPy values and paths as readable JSON."""
    text = json.dumps(content, indent=2, ensure_ascii=False, default=_plain)
    # A file name that is not UTF-8 holds lone surrogates; this writes JSON's own escapes for them.
    path.write_text(text + "\n", encoding="utf-8", errors="backslashreplace")


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)


def _describe(inputs: list[Path], settings: Mapping[str, Any] | None) -> str:
    states = [(path.name, path.stat().st_size, path.stat().st_mtime) for path in inputs]
    return json.dumps([states, settings], sort_keys=True, default=_plain)


@contextmanager
def _scratch(folder: Path) -> Iterator[Path]:
    """A hidden folder inside `folder`. A failure also takes away the folders made for it."""
    made = [path for path in (folder, *folder.parents) if not path.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix=".partial-", dir=folder))
    try:
        yield scratch
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
        _remove_if_empty(made)


def _remove_if_empty(folders: Iterable[Path]) -> None:
    with suppress(OSError):
        for folder in folders:
            folder.rmdir()


def _require_free(
    folder: Path, names: Iterable[str], own: Mapping[str, str], inputs: list[Path]
) -> None:
    for name in names:
        target = folder / name
        if _is_input(target, inputs):
            raise ValueError(f"writing {target} would overwrite the input; {_ADVICE}")
        blocking = [folder / inner for inner in Path(name).parents if not (folder / inner).is_dir()]
        for path in blocking if name in own else [target, *blocking]:
            if path.exists() or path.is_symlink():
                raise ValueError(
                    f"{path} is in the way, and robustmf did not write it or it was changed since; "
                    f"move it, or {_ADVICE}"
                )


def _is_input(path: Path, inputs: list[Path]) -> bool:
    return any(_same(path, source) or _same(path.parent, source) for source in inputs)


def _same(path: Path, source: Path) -> bool:
    return path.exists() and path.samefile(source)
