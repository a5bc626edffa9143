"""A video's summary in plain sentences, for the report and the command."""

from collections.abc import Mapping, Sequence
from typing import Any

from robustmf._report.templates import counted
from robustmf._video.events import Event

_MOST_NAMED = 3


def clock(seconds: float, decimals: int = 0) -> str:
    """As M:SS, or H:MM:SS from an hour on."""
    minutes, rest = divmod(round(seconds, decimals), 60)
    hours, minutes = divmod(int(minutes), 60)
    tail = f"{rest:0{2 + decimals + (decimals > 0)}.{decimals}f}"
    return f"{hours}:{minutes:02}:{tail}" if hours else f"{minutes}:{tail}"


def finding(summary: Mapping[str, Any], events: Sequence[Event]) -> list[str]:
    length = clock(summary["end"] - summary["start"])
    if not events:
        return [f"There was no event in {length} of video."]
    objects = counted(summary["tracks"], "tracked object")
    if (round(events[0].start, 6), round(events[0].end, 6)) == (summary["start"], summary["end"]):
        return [f"One event, with {objects}, lasts the whole {length}."]
    active = clock(sum(event.end - event.start for event in events))
    first = "It begins" if len(events) == 1 else "The first begins"
    return [
        f"{counted(len(events), 'event')}, with {objects}, "
        f"{'takes' if len(events) == 1 else 'take'} up {active} of {length}.",
        f"{first} at {clock(events[0].start)}.",
    ]


def doubts(summary: Mapping[str, Any]) -> list[str]:
    sentences = unexplained(summary) + [f"{note}." for note in summary["notes"]]
    if count := summary["tracks_throughout"]:
        sentences.append(
            f"{counted(count, 'track lasts', 'tracks last')} from the first frame to the last. If "
            "the background shows something that has left, --background can give the empty scene."
        )
    return sentences


def unexplained(summary: Mapping[str, Any]) -> list[str]:
    stretches: dict[str, list[str]] = {}
    for doubt in summary["doubts"]:
        span = f"{clock(doubt['start'], 1)} to {clock(doubt['end'], 1)}"
        stretches.setdefault(doubt["why"], []).append(span)
    return [f"From {few(spans, 'stretches')}: {why}" for why, spans in stretches.items()]


def assumptions(summary: Mapping[str, Any]) -> list[str]:
    sentences = list(summary["assumed"])
    if places := [f"({x + w // 2}, {y + h // 2})" for x, y, w, h in summary["fixtures"]]:
        sentences.append(
            f"Something small, such as a clock, stays marked at {few(places, 'places')}. "
            "It is in the mask, but makes no event or track; --min-travel 0 counts it."
        )
    if cuts := [clock(cut, 1) for cut in summary["cuts"]]:
        sentences.append(f"A new scene starts at {few(cuts, 'times')}.")
    return sentences


def few(items: Sequence[str], others: str) -> str:
    if len(items) > _MOST_NAMED + 1:
        items = [*items[:_MOST_NAMED], f"{len(items) - _MOST_NAMED:,} more {others}"]
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))
