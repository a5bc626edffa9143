"""The pages for a separated video, and for a batch of them."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np
from markupsafe import Markup

from robustmf._report import charts
from robustmf._report.listing import Column, listing
from robustmf._report.page import Fit, write_page
from robustmf._report.templates import counted
from robustmf._video.files.batch import Outcome
from robustmf._video.files.export import Export
from robustmf._video.files.wording import assumptions, clock, doubts, finding

_MOST_TRACKS, _MOST_SPANS = 1000, 5000
_SHOW = Markup('<button class="show" data-slide="{}" aria-label="Show event {}"></button>')
_LINK = Markup('<a href="{}">{}</a>')


def write_video_page(path: Path, title: str, result: Export, summary: Mapping[str, Any]) -> None:
    times, numbers = np.array(result.clip.times), result.clip.numbers()
    percent = 100 * result.areas / (summary["width"] * summary["height"])
    backgrounds = list(dict.fromkeys(still.background for still in result.stills))
    events_shown = {still: index + 1 for index, still in result.pictured.items()}
    objects = result.verdicts.objects[["frame", "track", "left", "top", "right", "bottom"]]
    edges = np.searchsorted(objects["frame"], np.arange(len(times) + 1))
    slides = []
    for index, still in enumerate(result.stills):
        event = f"Event {events_shown[index]}, " if index in events_shown else ""
        boxes = objects[edges[still.position] : edges[still.position + 1]]
        slides.append(
            {
                "time": still.time,
                "caption": f"{event}{clock(still.time, 2)}, frame {numbers[still.position]}",
                "frame": still.frame,
                "background": backgrounds.index(still.background),
                "mask": still.mask,
                "boxes": [list(map(round, box[1:])) for box in boxes.tolist()],
            }
        )
    write_page(
        path,
        "_video/report.html",
        title=title,
        found=finding(summary, result.events),
        doubts=doubts(summary),
        changed=assumptions(summary),
        facts={
            "length": clock(summary["end"] - summary["start"], 1),
            "size": f"{summary['width']} × {summary['height']}",
            "frames": summary["frames"],
            "frames a second": summary["frame_rate"],
            "foreground": f"{summary['foreground_share']:.2%}",
        },
        fit=_fit(summary),
        summary=summary,
        slides=slides,
        backgrounds=backgrounds,
        busiest=int(np.argmax([percent[still.position] for still in result.stills])),
        timeline=charts.timeline(
            times,
            percent,
            x_label="time",
            y_label="foreground, %",
            spans=result.events[:_MOST_SPANS],
            marks=summary["cuts"][:_MOST_SPANS],
            clock=True,
            id="timeline",
        ),
        events=_events(result),
        events_listed=len(result.pictured),
        tracks=_tracks(result),
        tracks_listed=min(summary["tracks"], _MOST_TRACKS),
    )


def _events(result: Export) -> Markup:
    events = [result.events[index] for index in result.pictured]
    buttons = [_SHOW.format(still, index + 1) for index, still in result.pictured.items()]
    numbers = [index + 1 for index in result.pictured]
    columns = [
        Column("Picture", [None] * len(events), shown=buttons),
        Column("Event", numbers),
        _time_column("Start", [event.start for event in events]),
        Column("Seconds", [event.end - event.start for event in events], ",.1f"),
        Column("Peak area, pixels", [event.peak_area for event in events]),
    ]
    if result.clips:
        files = [result.clips[index] for index in result.pictured]
        columns.append(Column("Clip", files, shown=[_LINK.format(file, "Play") for file in files]))
    return listing(columns, id="events", page=10)


def _tracks(result: Export) -> Markup:
    longest = np.sort(np.argsort(-result.tracks["frames"], kind="stable")[:_MOST_TRACKS])
    tracks = {name: column[longest] for name, column in result.tracks.items()}
    columns = [
        Column("Track", tracks["track"]),
        _time_column("Start", tracks["start"].tolist()),
        Column("Seconds", tracks["end"] - tracks["start"], ",.1f"),
        Column("Distance, pixels", tracks["distance"], ",.0f"),
        Column("Speed, pixels a second", tracks["speed"]),
        Column("Area, pixels", tracks["mean_area"], ",.0f"),
    ]
    return listing(columns, id="tracks", page=10)


def _time_column(label: str, seconds: Sequence[Any]) -> Column:
    return Column(
        label, seconds, shown=["" if each is None else clock(each, 1) for each in seconds]
    )


def _fit(summary: Mapping[str, Any]) -> Fit:
    fit = summary["fit"]
    details = {
        "most iterations": fit["most_iterations"],
        "highest rank": fit["highest_rank"],
        "frames aligned for camera motion": fit["aligned_frames"],
        "cuts": len(summary["cuts"]),
        "sensitivity": summary["settings"]["sensitivity"],
        "seconds taken": round(summary["seconds"], 1),
    }
    return Fit(summary["settings"]["method"], fit["converged"], details)


def write_batch_page(path: Path, outcomes: Sequence[Outcome], settings: Mapping[str, Any]) -> None:
    done = [outcome for outcome in outcomes if not outcome.error]
    failed = [outcome for outcome in outcomes if outcome.error]
    active = [outcome for outcome in done if outcome.events]
    lengths = [outcome.summary["end"] - outcome.summary["start"] for outcome in done]
    events = sum(len(outcome.events) for outcome in done)
    tested = [each.summary["fit"]["converged"] for each in done]
    links = [_LINK.format(_address(each.folder / "report.html"), each.name) for each in done]
    columns = [
        Column("Video", [each.name for each in done], shown=links),
        Column("When", [each.active_seconds for each in done], shown=list(map(_strip, done))),
        Column("Events", [len(each.events) for each in done]),
        _time_column("First", [each.events[0].start if each.events else None for each in done]),
        _time_column("Active", [each.active_seconds for each in done]),
        _time_column("Length", lengths),
        Column("Tracks", [each.summary["tracks"] for each in done]),
    ]
    write_page(
        path,
        "_video/batch.html",
        title=counted(len(outcomes), "video"),
        found=[f"{len(active):,} of {counted(len(done), 'video')} had activity."]
        + [f"Another {len(failed):,} failed."] * bool(failed),
        doubts=[f"{each.name} has no results: {each.error.rstrip('.')}." for each in failed]
        + [f"{each.name}: {doubt}" for each in done for doubt in doubts(each.summary)],
        facts={
            "events": events,
            "length": clock(sum(lengths)),
            "failed": len(failed),
        },
        fit=Fit(
            settings["method"],
            False not in tested if set(tested) - {None} else None,
            {"sensitivity": settings["sensitivity"]},
        ),
        videos=listing(columns, id="videos", page=50),
    )


def _address(path: Path) -> str:
    return quote(path.as_posix(), errors="surrogateescape")


def _strip(outcome: Outcome) -> Markup:
    """The video's length as a bar, with its events marked."""
    first, length = outcome.summary["start"], outcome.summary["end"] - outcome.summary["start"]
    marks = " ".join(
        f"M{100 * (event.start - first) / (length or 1):.1f} 0"
        f"h{max(100 * (event.end - event.start) / (length or 1), 0.7):.1f}"
        for event in outcome.events
    )
    return Markup(
        '<svg class="strip" viewBox="0 0 100 1" preserveAspectRatio="none" role="img" '
        'aria-label="{}"><path d="{}"/></svg>'
    ).format(counted(len(outcome.events), "event"), marks)
