"""Stream a clip through the model and into files, holding only a few frames at a time."""

import math
import tempfile
import time
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, cast

import numpy as np

from robustmf._engine.backends.threads import thread_count
from robustmf._engine.memory import require_memory
from robustmf._engine.progress import report
from robustmf._files.frames.source import FrameSource
from robustmf._files.images import Picture, write_picture
from robustmf._files.overlap import write_behind
from robustmf._video.events import Event, events_of
from robustmf._video.files import sinks
from robustmf._video.files.clips import write_clips
from robustmf._video.files.digest import Digest
from robustmf._video.files.preview import Preview
from robustmf._video.files.request import Request
from robustmf._video.files.stills import Still, Stills
from robustmf._video.files.tables import write_numbers
from robustmf._video.files.thumbnails import Thumbnails
from robustmf._video.objects.tables import Table, object_table, track_table
from robustmf._video.objects.tracker import Tracker
from robustmf._video.objects.verdicts import Verdicts, judge
from robustmf._video.stream import Chunk, separate_source

# Between the decoder, the model and the writers.
_FULL_FRAMES_HELD = 60
# The report shows this many events, the largest, each with its picture.
MOST_PICTURED = 1000


@dataclass
class Export:
    """What a finished export found. `pictured` maps an event's index to its still's."""

    clip: FrameSource
    digest: Digest
    areas: np.ndarray
    verdicts: Verdicts
    tracks: Table
    events: list[Event]
    clips: list[str]
    stills: list[Still]
    pictured: dict[int, int]
    seconds: float


def export(clip: FrameSource, folder: Path, request: Request, **options: Any) -> Export:
    """Write the background, the tables and the outputs asked for. `options` go to the model."""
    began = time.perf_counter()
    require_memory(
        _FULL_FRAMES_HELD * math.prod(clip.shape) * clip.dtype.itemsize,
        f"A video of {clip.shape[1]} x {clip.shape[0]}",
        "Scale it down first.",
    )
    sinks.refuse_unwritable(clip, request.outputs)
    tracker, digest = Tracker(clip.shape), Digest(clip.length_hint)
    threads = thread_count(options.get("n_jobs"))

    with ExitStack() as held:
        with ExitStack() as stack:
            report("Separating", 0, clip.length_hint)
            chunks = stack.enter_context(closing(cast(Generator, separate_source(clip, **options))))
            first = next(chunks)
            thumbnails = Thumbnails(first.frame_of(0)[None])
            spool = held.enter_context(tempfile.TemporaryFile(dir=folder))
            stills = Stills(spool, thumbnails, clip.length_hint, request.rules.merge_gap)

            def watch(chunk: Chunk, times: list[float]) -> None:
                if chunk.scene >= len(digest.scene_starts):
                    tracker.cut()
                digest.add(chunk)
                tracker.add(chunk._runs, times)
                stills.add(chunk, times, tracker.areas[chunk.start :])

            wanted = [
                watch,
                *sinks.opened(stack, folder, request.outputs, clip, thumbnails, threads),
            ]
            if "preview.mp4" in request.outputs:
                preview = held.enter_context(Preview(folder, thumbnails))
                wanted.append(preview.add)
            writers = [stack.enter_context(write_behind(each, 2)) for each in wanted]
            _stream(clip, chain([first], chunks), writers)
        stills.close()

        times, numbers = np.array(clip.times), np.array(clip.numbers())
        verdicts = judge(tracker, request.rules.min_travel)
        events = events_of(tracker.shape, verdicts, times, request.rules)
        largest = sorted(range(len(events)), key=lambda i: -events[i].peak_area)[:MOST_PICTURED]
        chosen, own = stills.choose([events[index] for index in largest])
        if "preview.mp4" in request.outputs:
            preview.write(folder / "preview.mp4", clip, verdicts.objects, threads)

    objects = object_table(verdicts.objects, clip.shape, numbers, times)
    tracks, areas = track_table(objects), np.array(tracker.areas)
    write_picture(folder / "background", Picture(digest.background()))
    write_numbers(folder / "objects.csv", objects)
    write_numbers(folder / "tracks.csv", tracks)
    write_numbers(folder / "frames.csv", {"frame": numbers, "time": times, "area": areas})
    by_name = {name: [getattr(event, name) for event in events] for name in Event._fields}
    write_numbers(folder / "events.csv", by_name)
    if "masks" in request.outputs:
        sinks.number_masks(folder / "masks", numbers)
    spans = [event[:2] for event in events if "clips" in request.outputs]
    clips = write_clips(clip, spans, request.padding, folder / "clips", thumbnails.display, threads)
    return Export(
        clip,
        digest,
        areas,
        verdicts,
        tracks,
        events,
        [path.relative_to(folder).as_posix() for path in clips],
        chosen,
        dict(sorted(zip(largest, own, strict=True))),
        time.perf_counter() - began,
    )


def _stream(clip: FrameSource, chunks: Iterator[Chunk], writers: list[sinks.Sink]) -> None:
    for chunk in chunks:
        # Reading the runs here makes them once, before the writers' threads share them.
        done = chunk.start + len(chunk._runs)
        for write in writers:
            write(chunk, clip.times[chunk.start : done].tolist())
        report("Separating", done, clip.length_hint and max(done, clip.length_hint))
    report("Separating", len(clip.times), len(clip.times))
