"""The page for a separated video."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from robustmf import plot
from robustmf._files.display import Display, marked
from robustmf._report.page import Fit, figure_uri, picture_uri, write_page
from robustmf._video.files.export import Export

_MOST_EVENTS = 500
# The timeline's axes as shares of its picture (left, bottom, width, height), for the cursor.
_TIMELINE = (0.065, 0.24, 0.92, 0.72)


def write_video_page(path: Path, title: str, result: Export, summary: Mapping[str, Any]) -> None:
    times, stills = np.array(result.clip.times), result.digest.stills
    share = np.array(result.activity.areas) / (summary["width"] * summary["height"])
    display = Display(np.stack([still.frame for still in stills]))
    span = (summary["start"], max(summary["end"], summary["start"] + 1e-3))

    def timeline(ax: Axes) -> Axes:
        plot.activity(share, times, result.events, ax=ax).set_xlim(span)
        ax.set_position(_TIMELINE)
        return ax

    numbers = result.clip.numbers()
    slides = [
        {
            "time": times[still.position],
            "caption": f"frame {numbers[still.position]}, {times[still.position]:.2f} s",
            "pictures": [
                picture_uri(display(still.frame)),
                picture_uri(display(still.background)),
                picture_uri(marked(display(still.frame), still.mask)),
            ],
        }
        for still in stills
    ]
    write_page(
        path,
        "_video/report.html",
        title=title,
        facts={
            "frames": summary["frames"],
            "size": f"{summary['width']} × {summary['height']}",
            "length": f"{summary['end'] - summary['start']:,.1f} s",
            "foreground": f"{summary['foreground_share']:.2%}",
            "events": summary["events"],
        },
        fit=_fit(result, summary),
        notes=summary["notes"],
        slides=slides,
        frames=summary["frames"],
        busiest=int(np.argmax([share[still.position] for still in stills])),
        timeline=figure_uri(timeline, (11, 2.1)),
        axis={"left": _TIMELINE[0], "width": _TIMELINE[2], "start": span[0], "end": span[1]},
        events=result.events[:_MOST_EVENTS],
        event_count=len(result.events),
    )


def _fit(result: Export, summary: Mapping[str, Any]) -> Fit:
    fit, windows = summary["fit"], result.digest.fits
    details = {
        "modelled at": f"{fit['width']} × {fit['height']}",
        "windows": fit["windows"],
        "most iterations in a window": fit["most_iterations"],
        "highest rank": fit["highest_rank"],
        "frames aligned for camera motion": fit["aligned_frames"],
        "cuts": len(summary["cuts"]),
        "sensitivity": summary["settings"]["sensitivity"],
        "frames a second": summary["frames_per_second"],
    }
    history = windows[0].get("history", ())  # The first window stands for the rest.
    return Fit(summary["settings"]["method"], fit["converged"], details, history, "share changed")
