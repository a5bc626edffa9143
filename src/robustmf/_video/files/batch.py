"""Many videos in one run: finding them, and the tables of what happened in each."""

import csv
import json
import os
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from robustmf._files import images, manifest
from robustmf._video.events import Event
from robustmf._video.files.wording import few

VIDEO_SUFFIXES = {
    *(".mp4", ".m4v", ".mov", ".3gp", ".mkv", ".webm", ".avi", ".wmv", ".asf", ".flv", ".ogv"),
    *(".ts", ".mts", ".m2ts", ".mpg", ".mpeg", ".vob", ".mod", ".mxf", ".dv", ".dav", ".y4m"),
    *(".h264", ".264", ".h265", ".265", ".hevc", ".mjpg", ".mjpeg", ".cine", ".ser"),
}
# Cameras save a snapshot or two beside each video. A folder with more is a sequence of frames.
_SNAPSHOTS = 3


class Outcome(NamedTuple):
    """One video's summary and events, or else its error. `folder` is inside the batch's."""

    name: str
    folder: Path
    summary: dict[str, Any]
    events: list[Event]
    error: str = ""

    @classmethod
    def read(cls, name: str, output: Path, folder: Path) -> "Outcome":
        summary = json.loads((output / folder / "summary.json").read_text(encoding="utf-8"))
        with (output / folder / "events.csv").open(encoding="utf-8") as file:
            events = [Event._make(map(json.loads, row)) for row in list(csv.reader(file))[1:]]
        return cls(name, folder, summary, events)

    @property
    def active_seconds(self) -> float:
        return round(sum(event.end - event.start for event in self.events), 6)


def find_videos(path: Path) -> list[Path]:
    """The videos in and under a folder; or the path itself, if it is one clip."""
    if not path.is_dir():
        return [path]
    videos = list(_videos_under(path))
    pictures = [file for file in path.glob("[!.]*") if file.suffix.lower() in images.SUFFIXES]
    if not (videos or pictures):
        raise ValueError(f"{path} holds no videos and no pictures")
    if len(pictures) > _SNAPSHOTS * len(videos):
        _warn_of(videos, f"{path} is read as one sequence of pictures")
        return [path]
    stacks = [file for file in sorted(pictures) if file.suffix.lower() in images.TIFF_SUFFIXES]
    _warn_of(stacks, f"{path} is read as a folder of videos")
    return videos


def _warn_of(left_out: Sequence[Path], reading: str) -> None:
    if left_out:
        names = few([file.name for file in left_out], "files")
        warnings.warn(f"{reading}, without {names}; name a file to have it read", stacklevel=3)


def _videos_under(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        results = manifest.read(Path(parent)).files
        if any(name.startswith("clips/") for name in results):
            folders[:] = [name for name in folders if name != "clips"]
        for name in sorted(names):
            is_video = Path(name).suffix.lower() in VIDEO_SUFFIXES
            if is_video and not name.startswith(".") and name not in results:
                yield Path(parent, name)


def named(given: Sequence[Path], videos: Sequence[Path]) -> Iterator[tuple[Path, str, Path]]:
    """Each video once, with a name and a folder for its results that no other has."""
    whole = {Path(os.path.abspath(video)): video for video in videos}  # noqa: PTH100
    homes = (path if path not in videos else path.parent for path in given)
    root = os.path.commonpath([os.path.abspath(home) for home in homes] + [p.parent for p in whole])  # noqa: PTH100
    stems = Counter(str(path.with_suffix("")).casefold() for path in whole)
    for path, video in whole.items():
        name = path.relative_to(root)
        shared = stems[str(path.with_suffix("")).casefold()] > 1
        folder = name.with_name(name.name.replace(".", "-") if shared else name.stem)
        yield video, name.as_posix(), folder


def write_tables(folder: Path, outcomes: Sequence[Outcome]) -> None:
    header = ["video", "seconds", "events", "active_seconds", "tracks", "results", "error"]
    videos: list[list[Any]] = [header]
    events: list[list[Any]] = [["video", *Event._fields]]
    for outcome in outcomes:
        name, summary = _as_text(outcome.name), outcome.summary
        if outcome.error:
            videos.append([name, "", "", "", "", "", _as_text(outcome.error)])
            continue
        seconds = round(summary["end"] - summary["start"], 6)
        figures = seconds, len(outcome.events), outcome.active_seconds, summary["tracks"]
        videos.append([name, *figures, _as_text(outcome.folder.as_posix()), ""])
        events += [[name, *event] for event in outcome.events]
    for table, rows in (("videos.csv", videos), ("events.csv", events)):
        with (folder / table).open("w", newline="", encoding="utf-8", errors="replace") as file:
            csv.writer(file).writerows(rows)


def _as_text(path: str) -> str:
    """The same path, in a form that no spreadsheet takes for a formula."""
    return f"./{path}" if path.lstrip().startswith(("=", "+", "-", "@")) else path
