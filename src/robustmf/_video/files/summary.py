"""An export's figures, for summary.json and the report."""

from typing import Any

import numpy as np

import robustmf
from robustmf._video.events import frame_ends
from robustmf._video.files.export import Export


def summarise(result: Export, settings: dict[str, Any]) -> dict[str, Any]:
    clip, digest = result.clip, result.digest
    times = np.array(clip.times)
    ends = frame_ends(times)
    height, width = clip.shape[:2]
    throughout = result.tracks["frames"] == len(times)
    tested = [fit["converged"] for fit in digest.fits if fit["converged"] is not None]
    return {
        "robustmf_version": robustmf.__version__,
        "input": clip.name,
        "frames": len(times),
        "width": width,
        "height": height,
        "color": len(clip.shape) == 3,
        "dtype": clip.dtype.name,
        "start": round(times[0], 6),
        "end": round(ends[-1], 6),
        "frame_rate": round(
            len(times) / (ends[-1] - times[0]) if times[1:].size else float(clip.rate), 6
        ),
        "foreground_share": np.mean(result.areas) / (height * width),
        "events": len(result.events),
        "tracks": len(result.tracks["track"]),
        "tracks_throughout": int(np.sum(throughout)),
        "fixtures": result.verdicts.fixtures,
        "doubts": [
            {"start": round(times[first], 6), "end": round(ends[stop - 1], 6), "why": why}
            for first, stop, why in digest.doubts
        ],
        "cuts": [round(times[first], 6) for first in digest.scene_starts[1:]],
        "settings": settings,
        "fit": {
            "windows": len(digest.fits),
            "converged": all(tested) if tested else None,
            "most_iterations": max(fit["iterations"] for fit in digest.fits),
            "highest_rank": max(fit["rank"] for fit in digest.fits),
            "aligned_frames": digest.aligned_frames,
        },
        "seconds": round(result.seconds, 3),
        "frames_per_second": round(len(times) / result.seconds, 1),
        "notes": clip.notes,
        "assumed": clip.assumed,
    }
