"""TIFF stacks from microscopes and other instruments, by the axes that their metadata names."""

import math
import struct
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate, product
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import tifffile
from tifffile import PHOTOMETRIC, TiffFile, TiffPageSeries

from robustmf._engine.memory import require_memory
from robustmf._files import images

STACK_SUFFIXES = images.TIFF_SUFFIXES | {".btf", ".tf8", ".tf2", ".lsm", ".stk"}
_PLAIN_COLORS = (PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB)
# In these kinds a series is only what one call wrote; in the others it is another recording.
_SERIES_FOLLOW_ON = ("shaped", "generic", "uniform")
# With more planes than this and no other axis, "channels" is a mislabelled time axis.
_MOST_CHANNELS = 4
_SECONDS = {"ns": 1e-9, "µs": 1e-6, "us": 1e-6, "ms": 1e-3, "msec": 1e-3, "min": 60, "h": 3600}
_SECONDS |= {"hr": 3600, "hour": 3600, "d": 86_400, "day": 86_400}


def open_stack(path: Path, channel: int | None) -> "Stack | None":
    """The stack in a TIFF; None for other files, and for TIFFs that are read as photographs."""
    if path.suffix.lower() in STACK_SUFFIXES:
        with _opened(path) as tiff:
            page = tiff.pages.first
            # ImageJ's and Zeiss's palettes only colour the display.
            plain = page.photometric in _PLAIN_COLORS or tiff.is_imagej or tiff.is_lsm
            if plain and page.bitspersample >= 8 and page.tags.valueof("Orientation", 1) == 1:
                return Stack(path, tiff, channel)
    if channel is not None:
        raise ValueError(f"{path} has no channels to pick from; --channel is for TIFF stacks")
    return None


class Stack:
    """The frames of a TIFF, of which there are `count`, `interval` seconds apart if it says so."""

    def __init__(self, path: Path, tiff: TiffFile, channel: int | None) -> None:
        self._path, self._channel = path, channel
        _require_whole(tiff)
        parts = _parts(tiff, channel)
        self._firsts = list(accumulate((part.count for part in parts), initial=0))
        self.count, self.interval = self._firsts[-1], _interval(tiff)
        self.spans_files = parts[0].series.is_multifile
        self.assumed = parts[0].assumed
        # Zeiss keeps thumbnails as a second series.
        if (others := len(tiff.series) - len(parts)) and not tiff.is_lsm:
            self.assumed.append(f"The file's first series is used, and {others} more left out.")

    def frames(self, indexes: Sequence[int]) -> Iterator[np.ndarray]:
        with _opened(self._path) as tiff:
            parts = _parts(tiff, self._channel)
            for index in indexes:
                part = bisect_right(self._firsts, index) - 1
                yield parts[part].frame(index - self._firsts[part])


class _Series:
    """One of tifffile's series, with its axes sorted into time, depth and channels."""

    def __init__(self, series: TiffPageSeries, channel: int | None) -> None:
        self.series, self._channel = series, channel
        require_memory(2 * series.keyframe.nbytes, "This TIFF page", "Crop it or scale it down.")
        self._axes = axes = series.axes
        lengths = series.shape
        others = [axis for axis, name in enumerate(axes) if name not in "YXS"]
        timelike = [axis for axis in others if axes[axis] != "C" or lengths[axis] > _MOST_CHANNELS]
        self._time = min(timelike, key=lambda a: (axes[a] != "T", axes[a] == "C"), default=None)
        self.count = 1 if self._time is None else lengths[self._time]
        self._depth = tuple(axis for axis in others if axes[axis] == "Z" and axis != self._time)
        self.size = lengths[axes.index("Y")], lengths[axes.index("X")]
        slices = math.prod(lengths[axis] for axis in self._depth)
        self.channels = series.size // (self.count * slices * math.prod(self.size))
        self._is_picture = self.channels == series.keyframe.samplesperpixel and (
            series.keyframe.photometric == PHOTOMETRIC.RGB or series.keyframe.extrasamples == (2,)
        )
        if channel is not None and not 1 <= channel <= self.channels:
            raise ValueError(f"it has channels 1 to {self.channels}, so no channel {channel}")
        if channel is None and self.channels > (4 if self._is_picture else 3):
            raise ValueError(f"it has {self.channels} channels; pick one with --channel")

        self.assumed = []
        if slices > 1:
            self.assumed.append(f"Each frame is the brightest of its {slices} slices.")
        if channel is None and self.channels > 1 and not self._is_picture:
            self.assumed.append(
                f"The {self.channels} channels are used together; --channel picks one."
            )

    def frame(self, index: int) -> np.ndarray:
        values = self._at(index)
        values = np.abs(values) if values.dtype.kind == "c" else values
        values = values.max(axis=self._depth, keepdims=True) if self._depth else values
        if self.series.keyframe.photometric == PHOTOMETRIC.MINISWHITE:
            values = -values if values.dtype.kind == "f" else ~values
        values = np.moveaxis(values, (self._axes.index("Y"), self._axes.index("X")), (0, 1))
        layers = values.reshape(*self.size, self.channels)
        if self._channel or self.channels == 1:
            return np.ascontiguousarray(layers[..., (self._channel or 1) - 1])
        if self._is_picture:
            return images.flattened(images.Picture.from_layers(layers))
        # Two channels are shown as green and magenta, as microscopists do.
        return np.ascontiguousarray(layers[..., [1, 0, 1]] if self.channels == 2 else layers)

    def _at(self, index: int) -> np.ndarray:
        """The series at one time, with all of its axes."""
        shape, page_size = self.series.shape, self.series.keyframe.size
        outer = next(axis for axis in range(len(shape)) if math.prod(shape[axis:]) == page_size)
        wanted = [[index] if a == self._time else range(shape[a]) for a in range(outer)]
        pages = [self._page(np.ravel_multi_index(at, shape[:outer])) for at in product(*wanted)]
        values = np.reshape(pages, (*map(len, wanted), *shape[outer:]))
        inside_page = self._time is not None and self._time >= outer
        return values.take([index], self._time) if inside_page else values

    def _page(self, number: Any) -> np.ndarray:
        series, like = self.series, self.series.keyframe
        # Past 4 GB, ImageJ describes the first page alone and lets the others' values follow it.
        if series.is_truncated and series.dataoffset is not None:
            file = like.parent.filehandle
            file.seek(series.dataoffset + int(number) * like.nbytes)
            return file.read_array(like.parent.byteorder + series.dtype.char, like.size)
        page = series[int(number)]
        if page is None:
            raise ValueError(f"page {number + 1} of its series is missing")
        if not page.parent.filehandle.closed:
            return page.asarray()
        with page.parent.filehandle as file:  # Another file of the same OME set.
            file.open()
            return page.asarray()


def _require_whole(tiff: TiffFile) -> None:
    """tifffile only logs that the last page points to one past the end of the file."""
    layout, file, last = tiff.tiff, tiff.filehandle, tiff.pages[-1]
    if not last.offset:  # ScanImage's later pages have no header.
        return
    file.seek(last.offset)
    (tags,) = struct.unpack(layout.tagnoformat, file.read(layout.tagnosize))
    file.seek(last.offset + layout.tagnosize + tags * layout.tagsize)
    if struct.unpack(layout.offsetformat, file.read(layout.offsetsize))[0] >= file.size:
        raise ValueError("it is cut short; copy it again")


def _parts(tiff: TiffFile, channel: int | None) -> list[_Series]:
    first = tiff.series[0]
    if first.kind not in _SERIES_FOLLOW_ON:
        return [_Series(first, channel)]
    return [_Series(series, channel) for series in tiff.series if not series.keyframe.is_reduced]


def _interval(tiff: TiffFile) -> float | None:
    """The seconds between frames."""
    interval, unit = None, "s"
    if tiff.ome_metadata:
        interval, unit = _ome_interval(tiff.ome_metadata)
    if not interval and (imagej := tiff.imagej_metadata):
        interval, unit = imagej.get("finterval"), imagej.get("tunit", "s")
        if not interval and imagej.get("fps"):
            interval, unit = 1 / imagej["fps"], "s"
    if not interval and tiff.lsm_metadata:
        interval, unit = tiff.lsm_metadata.get("TimeIntervall"), "s"
    return interval * _SECONDS.get(unit, 1) if interval and 0 < interval < np.inf else None


def _ome_interval(description: str) -> tuple[float, str]:
    pixels = ElementTree.fromstring(description).find(".//{*}Pixels")
    if pixels is None:
        return 0.0, "s"
    planes = [plane for plane in pixels.findall("{*}Plane") if plane.get("DeltaT")]
    times = {plane.get("TheT"): float(plane.attrib["DeltaT"]) for plane in planes}
    if "TimeIncrement" in pixels.attrib or len(times) < 2:
        return float(pixels.get("TimeIncrement", 0)), pixels.get("TimeIncrementUnit", "s")
    span = max(times.values()) - min(times.values())
    return span / (len(times) - 1), planes[0].get("DeltaTUnit", "s")


@contextmanager
def _opened(path: Path) -> Iterator[TiffFile]:
    try:
        with tifffile.TiffFile(path) as tiff:
            yield tiff
    except (ValueError, IndexError, RuntimeError, struct.error, ElementTree.ParseError) as error:
        raise ValueError(f"{path} cannot be read: {error}") from error
