"""Reading video files as a player shows them."""

import copy
from collections.abc import Generator, Iterator
from contextlib import closing
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from robustmf._files.frames import sampling
from robustmf._files.frames.decoder import Decoder, open_video
from robustmf._files.frames.pixels import Converter
from robustmf._files.frames.source import DEFAULT_RATE, Frame, FrameSource
from robustmf._files.overlap import read_ahead

# The clock of other containers may start again midway, so they are read from the beginning.
_SEEKABLE = ("mov", "matroska", "avi", "flv")
# The length of the others is estimated from what is there, so it cannot show a loss.
_LENGTH_IN_HEADER = (*_SEEKABLE, "asf", "mxf")


class VideoFile(FrameSource):
    """A video file. Frames are grey or RGB: uint8, or uint16 when the file has over 8 bits."""

    def __init__(
        self, path: Path, start: float | None, end: float | None, threads: int = 0
    ) -> None:
        super().__init__(str(path))
        self.path, self.threads = path, threads
        with open_video(path) as decoder:
            first = next(decoder.frames(), None)
            if first is None:
                raise ValueError(f"{path} has no frame that can be decoded")
            self.rate = decoder.stream.guessed_rate or decoder.stream.average_rate or DEFAULT_RATE
            self._stored_aspect = Fraction(decoder.stream.sample_aspect_ratio or 1)
            self._stated_seconds = decoder.stated_seconds
            self._seekable = decoder.format.startswith(_SEEKABLE)
            self._origin = decoder.shown_at(first) or 0.0
            self.packet_origin = decoder.seconds(first.pts)
        self._very_first = first
        self._select(start, end)

    def _select(self, start: float | None, end: float | None) -> None:
        super()._select(start, end)
        self.length_hint = len(self._span(round(self._stated_seconds * self.rate))) or None
        self.landing, self._first = None, self._very_first
        if self.start:
            self.landing = self._safe_landing() if self._seekable else None
            with closing(self._timed()) as frames:
                first = next((f for f, time in frames if not self._before_start(time)), None)
            if first is None:
                raise self._no_frames()
            self._first = first
        converter = self._converter()
        self.shape, self.dtype = converter.shape, converter.dtype
        self.aspect = 1 / self._stored_aspect if converter.transposed else self._stored_aspect

    def _safe_landing(self) -> float | None:
        """Where to seek so that no frame from the start on is missed; None is the beginning."""
        margin = 0.0
        while margin < self.start:
            landing = self._origin + self.start - margin
            with open_video(self.path) as decoder:
                decoder.seek(landing)
                first = next(decoder.frames(), None)
                stamp = None if first is None else decoder.shown_at(first)
            if stamp is not None and stamp <= self._origin + self.start:
                return landing
            margin = 2 * margin or 1.0
        return None

    def _converter(self) -> Converter:
        return Converter(self._first, self.name)

    def _frames(self) -> Iterator[Frame]:
        return read_ahead(self._converted(), self.queue_depth)

    def _converted(self) -> Generator[Frame, None, None]:
        convert = self._converter()
        with closing(self._timed()) as frames:
            for frame, time in frames:
                if self._past_end(time):
                    return
                if self._before_start(time):
                    continue
                self._refuse_new_size(convert.size_of(frame), time)
                yield Frame(convert(frame), time)

    def sample(self, count: int) -> Iterator[tuple[int, np.ndarray]]:
        return read_ahead(self._sampled(count), 2)

    def _sampled(self, count: int) -> Iterator[tuple[int, np.ndarray]]:
        listing = sampling.list_packets(self)
        inside = ~(self._before_start(listing.times) | self._past_end(listing.times))
        if np.count_nonzero(inside) <= count:
            # A copy, so that the losses which it notes are not this source's.
            yield from enumerate(frame.pixels for frame in copy.copy(self)._converted())
            return
        convert = self._converter()
        for position, frame in sampling.spread_frames(self, listing, inside, count):
            if convert.size_of(frame) == self.shape[:2]:  # `read` refuses the others.
                yield position, convert(frame)

    def _timed(self) -> Generator[tuple[av.VideoFrame, float], None, None]:
        """Decoded frames with times that count from the first frame and always increase."""
        interval = float(1 / self.rate)
        with open_video(self.path, self.threads) as decoder:
            decoder.seek(self.landing)
            origin, previous = self._origin, -interval
            for frame in decoder.frames():
                stamp = decoder.shown_at(frame)
                time = previous + interval if stamp is None else stamp - origin
                if stamp is not None and time <= previous:  # Joined recordings restart the clock.
                    time = previous + interval
                    origin = stamp - time
                yield frame, time
                previous = time
            self._note_losses(decoder, previous + interval)

    def _note_losses(self, decoder: Decoder, decoded: float) -> None:
        stated = self._stated_seconds
        # Sound may outlast the pictures, and a stated length is often a frame or two out.
        short = stated - decoder.seconds_reached > 2.5 / self.rate
        if short and decoder.format.startswith(_LENGTH_IN_HEADER):
            self.notes = [
                f"{self.name} is cut short: {decoded:.2f} s of its {stated:.2f} s could be read, "
                f"so about {round((stated - decoded) * self.rate)} frames are lost"
            ]
        elif decoder.damaged:
            self.notes = [
                f"{self.name} is damaged: {decoder.damaged} frames could not be decoded and were "
                "left out"
            ]

    def _refuse_new_size(self, size: tuple[int, ...], time: float) -> None:
        if size != self.shape[:2]:
            raise ValueError(
                f"{self.name} changes size at {time:.3f} s, from {self.shape[1]} x "
                f"{self.shape[0]} to {size[1]} x {size[0]}; give an end or a start "
                "(--end, --start) to take one part at a time"
            )
