"""The hidden record, in a results folder, of which files robustmf wrote there."""

import hashlib
import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

NAME = ".robustmf.json"

# Release 0.1 kept no record. By a key that only one command's summary has: the files that it always
# wrote, and those that it wrote on request.
_UNRECORDED = {
    "flagged_cells": (["outliers.csv", "cleaned.csv"], ["cleaned.xlsx", "model.npz"]),
    "patterns": (
        ["pattern_rows.csv", "pattern_columns.csv"],
        ["row_bias.csv", "column_bias.csv", "model.npz"],
    ),
    "damaged_pixels": (["mask.png"], ["restored.png", "restored.tif"]),
    "share_not_shared": ([], ["common.png", "common.tif", "shared/*", "cleaned/*", "masks/*"]),
    "foreground_share": (
        ["mask.mkv", "events.csv", "frames.csv"],
        [
            "background.png",
            "background.tif",
            "preview.mp4",
            "background.mkv",
            "foreground.mkv",
            "masks/bin*.png",
        ],
    ),
}
# Seconds before and after its report in which such a run wrote, beyond the time that it states.
_WRITING_TIME = (60, 2)


class Manifest(NamedTuple):
    files: dict[str, str]  # each file's digest, by its path within the folder
    run: str  # the inputs and the settings


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def write(folder: Path, files: dict[str, str], run: str) -> None:
    (folder / NAME).write_text(json.dumps({"files": files, "run": run}, indent=0))


def read(folder: Path) -> Manifest:
    """A record that is absent or damaged lists nothing."""
    with suppress(OSError, ValueError, TypeError, KeyError):
        record = json.loads((folder / NAME).read_bytes())
        return Manifest(dict(record["files"]), record["run"])
    return Manifest({}, "")


def intact(folder: Path, among: Iterable[str] | None = None) -> dict[str, str]:
    """The digests of the files, of all or `among` some, that are still as robustmf wrote them."""
    files = read(folder).files if (folder / NAME).exists() else _unrecorded(folder)
    return {
        name: files[name]
        for name in (files if among is None else files.keys() & set(among))
        if (path := folder / name).is_file()
        and not path.is_symlink()
        and not Path(name).anchor
        and ".." not in Path(name).parts
        and digest(path) == files[name]
    }


def _unrecorded(folder: Path) -> dict[str, str]:
    """What release 0.1 wrote, told by its report's footer, its summary and the files' times."""
    files = []
    with suppress(OSError, ValueError, AttributeError):
        if json.loads((folder / "evaluation.json").read_bytes()).keys() >= {"frames", "F"}:
            files.append(folder / "evaluation.json")
    with suppress(OSError, ValueError, TypeError, AttributeError, StopIteration):
        report, summary = folder / "report.html", json.loads((folder / "summary.json").read_bytes())
        always, optional = next(names for key, names in _UNRECORDED.items() if key in summary)
        if b"<footer>Made by robustmf 0.1" in report.read_bytes():
            began = report.stat().st_mtime - summary.get("seconds", 0) - _WRITING_TIME[0]
            ended = report.stat().st_mtime + _WRITING_TIME[1]
            for pattern in ("report.html", "summary.json", *always, *optional):
                earliest = began if pattern in optional else 0
                found = filter(Path.is_file, folder.glob(pattern))
                files += [file for file in found if earliest <= file.stat().st_mtime <= ended]
    return {file.relative_to(folder).as_posix(): digest(file) for file in files}
