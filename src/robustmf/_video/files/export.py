"""Stream a clip through the model and into files, in memory that does not grow with its length."""

import copy
import csv
import ctypes
import math
import sys
import time
from collections.abc import Callable, Collection, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import numpy as np

from robustmf._engine.memory import require_memory
from robustmf._engine.progress import report
from robustmf._files.display import Display, as_rgb, marked
from robustmf._files.frames.open import FrameSource
from robustmf._files.images import Picture, write_picture
from robustmf._files.overlap import write_behind
from robustmf._video.events import Activity, Event
from robustmf._video.files.digest import Digest
from robustmf._video.files.plate import sharp_background
from robustmf._video.files.writers import browser_video, lossless_video
from robustmf._video.scale import working_shape
from robustmf._video.stream import WINDOW, Chunk, separate_stream

Sink = Callable[[Chunk, Sequence[float]], None]

# Between the decoder, the encoders and the sharp background.
_FULL_FRAMES_HELD = 40


@dataclass
class Export:
    """What a finished export found."""

    clip: FrameSource
    digest: Digest
    activity: Activity
    events: list[Event]
    seconds: float


def export(clip: FrameSource, folder: Path, optional: Collection[str], **options: Any) -> Export:
    """Write the mask, the background, the tables and the `optional` outputs into `folder`.

    `options` go to `separate_stream`.
    """
    began = time.perf_counter()
    height, width = clip.shape[:2]
    require_memory(
        _FULL_FRAMES_HELD * math.prod(clip.shape) * clip.dtype.itemsize,
        f"A video of {width} x {height}",
        "Scale it down first.",
    )
    digest, activity = Digest(clip.length_hint), Activity()

    with ExitStack() as stack:
        frames = stack.enter_context(closing(clip.read(working_shape(height, width))))

        def pixels() -> Iterator[np.ndarray]:
            for position, frame in enumerate(frames):
                digest.add_input(position, frame)
                yield frame.pixels

        chunks = separate_stream(pixels(), shape=(height, width), **options)
        stack.enter_context(closing(cast(Generator, chunks)))
        preview = folder / "preview.mp4" if "preview.mp4" in optional else None
        sinks = (
            _full_size_sink(stack, clip, folder, optional, activity),
            _working_size_sink(stack, clip, preview, digest),
        )
        report("Separating", 0, clip.length_hint)
        writers: list[Sink] = []
        fit = None
        for chunk in chunks:
            if not writers:  # A whole window may wait, so the model goes on while it is written.
                depth = math.ceil(WINDOW / len(chunk))
                writers = [stack.enter_context(write_behind(sink, depth)) for sink in sinks]
            if chunk.fit is not fit:
                fit = chunk.fit
                _release_free_memory()
            done = chunk.start + len(chunk)
            for write in writers:
                # Each has a copy, so that the arrays it makes go as soon as it is done.
                write(copy.copy(chunk), clip.times[chunk.start : done])
            report("Separating", done, clip.length_hint and max(done, clip.length_hint))
    report("Separating", len(clip.times), len(clip.times))

    write_picture(folder / "background", Picture(digest.background()))
    events = activity.events(clip.times)
    _write_table(folder / "events.csv", Event._fields, events)
    per_frame = zip(clip.numbers(), clip.times, activity.areas, strict=True)
    _write_table(folder / "frames.csv", ("frame", "time", "area"), per_frame)
    if "masks" in optional:
        _number_masks(folder / "masks", clip.numbers())
    return Export(clip, digest, activity, events, time.perf_counter() - began)


def _full_size_sink(
    stack: ExitStack, clip: FrameSource, folder: Path, optional: Collection[str], activity: Activity
) -> Sink:
    videos = {
        name: stack.enter_context(lossless_video(folder / name, clip.rate))
        for name in ("mask.mkv", "background.mkv", "foreground.mkv")
        if name == "mask.mkv" or name in optional
    }
    if len(videos) > 1 and clip.dtype not in (np.uint8, np.uint16):
        raise ValueError(f"video files hold 8 or 16 bits a value, but the input is {clip.dtype}")
    # Decoding again costs less than holding full-size frames while the model reads ahead.
    originals = stack.enter_context(closing(clip.twin().read()))
    if "masks" in optional:
        (folder / "masks").mkdir()

    def write(chunk: Chunk, times: Sequence[float]) -> None:
        for index, (mask, seconds) in enumerate(zip(chunk.mask, times, strict=True)):
            activity.add(mask)
            videos["mask.mkv"](mask, seconds)
            if "masks" in optional:
                write_picture(folder / "masks" / str(chunk.start + index), Picture(mask))
            if len(videos) == 1:
                continue
            original = next(originals).pixels
            if "foreground.mkv" in videos:
                videos["foreground.mkv"](_cut_out(original, mask), seconds)
            if "background.mkv" in videos:
                small = chunk.frames[index : index + 1]
                background = sharp_background(chunk.background[index], list(small), [original])
                videos["background.mkv"](background, seconds)

    return write


def _working_size_sink(
    stack: ExitStack, clip: FrameSource, preview: Path | None, digest: Digest
) -> Sink:
    video = stack.enter_context(browser_video(preview, clip.rate)) if preview else None
    display = None

    def write(chunk: Chunk, times: Sequence[float]) -> None:
        nonlocal display
        digest.add_result(chunk)
        if video is None:
            return
        display = display or Display(chunk.frames)
        for frame, background, mask, seconds in zip(
            chunk.frames, chunk.background, chunk.small_mask, times, strict=True
        ):
            shown = as_rgb(display(frame))
            video(np.hstack([shown, as_rgb(display(background)), marked(shown, mask)]), seconds)

    return write


def _release_free_memory() -> None:
    """glibc keeps each thread's freed blocks, which would let the peak creep up with the length."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


def _cut_out(pixels: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """RGBA that is clear, and black for players that ignore alpha, outside the mask."""
    cut = np.zeros((*mask.shape, 4), pixels.dtype)
    inside = np.flatnonzero(mask)
    cut.reshape(-1, 4)[inside, :3] = pixels.reshape(mask.size, -1)[inside]
    cut.reshape(-1, 4)[inside, 3] = np.iinfo(pixels.dtype).max
    return cut


def _number_masks(folder: Path, numbers: Sequence[int]) -> None:
    for position, number in enumerate(numbers):
        (folder / f"{position}.png").rename(folder / f"bin{number:06}.png")


def _write_table(path: Path, header: Sequence[str], rows: Iterable[Iterable[float]]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        table = csv.writer(file)
        table.writerow(header)
        table.writerows([round(value, 6) for value in row] for row in rows)
