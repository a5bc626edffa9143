"""Pictures for the report, kept on disk until it is known where the events are."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import IO, NamedTuple

import numpy as np

from robustmf._report.pictures import picture_uri
from robustmf._video.events import Event
from robustmf._video.files.thumbnails import Thumbnails
from robustmf._video.stream import Chunk

# Besides those of the events, there is a still for each of about this many stretches of a clip.
_STRETCHES = 40


class Still(NamedTuple):
    """One frame, with pictures as data URIs."""

    position: int
    time: float
    frame: str
    background: str
    mask: str


class _Entry(NamedTuple):
    area: int
    position: int
    time: float
    frame_at: int
    background_at: int


class Stills:
    """Keeps the busiest frame of every interval that is too short to hold two events."""

    def __init__(
        self, file: IO[bytes], thumbnails: Thumbnails, length_hint: int | None, merge_gap: float
    ) -> None:
        self._file, self._small = file, thumbnails
        self._length_hint, self._seconds = length_hint or 0, max(merge_gap, 0.2)
        self._entries: list[_Entry] = []
        self._began = 0, -math.inf  # the position and time at which the interval began
        self._most_area = -1
        self._keep_best: Callable[[], None] = lambda: None
        self._background = -1, 0, 0  # the scene and position of the latest, and its place on disk

    def add(self, chunk: Chunk, times: Sequence[float], areas: Sequence[int]) -> None:
        for index, (time, area) in enumerate(zip(times, areas, strict=True)):
            position = chunk.start + index
            full = position - self._began[0] >= self._stretch(position)
            if full or time - self._began[1] >= self._seconds:
                self._keep_best()
                self._began, self._most_area = (position, time), -1
            if area > self._most_area:
                self._most_area = area
                self._keep_best = partial(self._keep, chunk, index, time, area)

    def close(self) -> None:
        self._keep_best()
        self._keep_best = lambda: None

    def choose(self, events: Sequence[Event]) -> tuple[list[Still], list[int]]:
        """Stills in order of time, from all over the clip; and which of them shows each event."""
        areas, positions, times, _, _ = np.array(self._entries).T
        own = []
        for event in events:
            first, stop = np.searchsorted(times, event[:2])
            inside = first + areas[first:stop].argmax() if stop > first else None
            own.append(abs(times - event.peak_time).argmin() if inside is None else inside)
        starts = np.diff(positions // self._stretch(positions[-1])).nonzero()[0] + 1
        stretches = np.split(np.arange(len(areas)), starts)
        chosen = np.unique([*own, *(each[areas[each].argmax()] for each in stretches)])
        return [self._load(self._entries[i]) for i in chosen], np.searchsorted(chosen, own).tolist()

    def _stretch(self, position: int) -> int:
        return math.ceil(max(self._length_hint, position + 1) / _STRETCHES)

    def _keep(self, chunk: Chunk, index: int, time: float, area: int) -> None:
        position = chunk.start + index
        stretch = self._stretch(position)
        if not area and self._entries and position - self._entries[-1].position < stretch:
            return
        scene, shown, _ = self._background
        if chunk.moving or chunk.scene != scene or position - shown >= stretch:
            background = picture_uri(self._small.background(chunk, index))
            self._background = chunk.scene, position, self._store(background)
        frame = picture_uri(self._small.frame(chunk, index))
        mask = picture_uri(self._small.mask(chunk, index), lossless=True)
        place = self._store(f"{frame} {mask}")
        self._entries.append(_Entry(area, position, time, place, self._background[2]))

    def _store(self, line: str) -> int:
        place = self._file.tell()
        self._file.write(f"{line}\n".encode())
        return place

    def _load(self, entry: _Entry) -> Still:
        self._file.seek(entry.frame_at)
        frame, mask = self._file.readline().decode().split()
        self._file.seek(entry.background_at)
        return Still(
            entry.position, entry.time, frame, self._file.readline().decode().strip(), mask
        )
