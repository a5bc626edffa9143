"""Reading video files as a player shows them."""

from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.container import InputContainer
from av.stream import Disposition
from av.video.reformatter import VideoReformatter

from robustmf._files.frames.source import DEFAULT_RATE, Frame, FrameSource, Size
from robustmf._files.overlap import read_ahead

# FFmpeg also "decodes" text, and follows playlists to other files. Neither is on this list.
# Sound formats are, so that they can be refused for the right reason.
_FORMATS = (
    "mov,matroska,avi,mpegts,mpeg,mpegvideo,flv,asf,ogg,mxf,nut,dv,rm,wtv,dhav,h264,hevc,vvc,m4v,"
    "obu,av1,ivf,yuv4mpegpipe,mjpeg,mpjpeg,jpeg_pipe,gif,apng,cine,ser,wav,mp3,flac,aac"
)
_OPTIONS = {"format_whitelist": _FORMATS, "protocol_whitelist": "none"}
# Other containers have no index: a seek in them can land after the frame asked for.
_INDEXED = ("mov", "matroska")
# The length of the others is estimated from what is there, so it cannot show a loss.
_LENGTH_IN_HEADER = (*_INDEXED, "avi", "flv", "asf", "mxf")

# PyAV 18, the last for Python 3.11, fails on tags that are not UTF-8 unless told otherwise.
_LENIENT_TAGS: dict[str, Any] = {"metadata_errors": "ignore"} if av.__version__[:3] == "18." else {}


class VideoFile(FrameSource):
    """A video file. Frames are grey or RGB: uint8, or uint16 when the file has over 8 bits."""

    def __init__(
        self, path: Path, start: float | None, end: float | None, threads: int = 0
    ) -> None:
        super().__init__(str(path), start, end)
        self.path = path
        self.threads = threads
        with self._open() as (container, stream):
            first = next(_Decoder(container, stream).frames(), None)
            if first is None:
                raise ValueError(f"{path} has no frame that can be decoded")
            self.rate = stream.guessed_rate or stream.average_rate or DEFAULT_RATE
            seconds = _stated_seconds(container, stream)
            if seconds:
                self.length_hint = len(self._span(round(seconds * self.rate))) or None
        self._origin = _timestamp(first) or 0.0
        if self.start:
            first = self._frame_at_start()
        self._stored_size = (first.height, first.width)
        self._transposed, self._row_step, self._column_step = _orientation(first)

        colours = [part for part in first.format.components if not part.is_alpha]
        grey = len(colours) == 1 and not (first.format.has_palette or first.format.is_bayer)
        deep = max(part.bits for part in colours) > 8
        self._format = (("rgb24", "rgb48le"), ("gray", "gray16le"))[grey][deep]
        self.dtype = np.dtype(np.uint16 if deep else np.uint8)
        self.shape = self._turned(self._stored_size) + (() if grey else (3,))

    def _frame_at_start(self) -> av.VideoFrame:
        with closing(self._timed()) as frames:
            for frame, time in frames:
                if not self._before_start(time):
                    return frame
        raise self._no_frames()

    def _frames(self, size: Size) -> Iterator[Frame]:
        return read_ahead(self._scaled(size), self.queue_depth)

    def _scaled(self, size: Size) -> Generator[Frame, None, None]:
        scaler = VideoReformatter()
        with closing(self._timed()) as frames:
            for frame, time in frames:
                if self._past_end(time):
                    return
                if self._before_start(time):
                    continue
                self._refuse_new_size(frame, time)
                full_size = partial(self._upright, frame, self.shape[:2])
                yield Frame(self._upright(frame, size, scaler), time, full_size)

    def _upright(
        self, frame: av.VideoFrame, size: tuple[int, ...], scaler: VideoReformatter | None = None
    ) -> np.ndarray:
        height, width = self._turned(size)
        pixels = (
            (scaler or VideoReformatter())
            .reformat(frame, width, height, self._format, interpolation="AREA", threads=1)
            .to_ndarray()
        )
        if self._transposed:
            pixels = pixels.swapaxes(0, 1)
        return np.ascontiguousarray(pixels[:: self._row_step, :: self._column_step])

    def _timed(self) -> Generator[tuple[av.VideoFrame, float], None, None]:
        """Decoded frames with times that count from the first frame and always increase."""
        interval = float(1 / self.rate)
        with self._open() as (container, stream):
            stream.codec_context.thread_type = "AUTO"
            stream.codec_context.thread_count = self.threads
            if self.start and container.format.name.startswith(_INDEXED):
                container.seek(int((self._origin + self.start) * av.time_base))
            decoder = _Decoder(container, stream)
            origin, previous = self._origin, -interval
            for frame in decoder.frames():
                stamp = _timestamp(frame)
                time = previous + interval if stamp is None else stamp - origin
                if stamp is not None and time <= previous:  # Joined recordings restart the clock.
                    time = previous + interval
                    origin = stamp - time
                yield frame, time
                previous = time
            self._note_losses(decoder, _stated_seconds(container, stream), previous + interval)

    def _note_losses(self, decoder: "_Decoder", stated: float, decoded: float) -> None:
        # Sound may outlast the pictures, and a stated length is often a frame or two out.
        short = stated - decoder.seconds_reached > 2.5 / self.rate
        if short and decoder.container.format.name.startswith(_LENGTH_IN_HEADER):
            self.notes = [
                f"{self.name} is cut short: {decoded:.2f} s of its {stated:.2f} s could be read, "
                f"so about {round((stated - decoded) * self.rate)} frames are lost"
            ]
        elif decoder.damaged:
            self.notes = [
                f"{self.name} is damaged: {decoder.damaged} frames could not be decoded and were "
                "left out"
            ]

    def _refuse_new_size(self, frame: av.VideoFrame, time: float) -> None:
        if (frame.height, frame.width) != self._stored_size:
            height, width = self._turned((frame.height, frame.width))
            raise ValueError(
                f"{self.name} changes size at {time:.3f} s, from {self.shape[1]} x "
                f"{self.shape[0]} to {width} x {height}; give an end or a start (--end, --start) "
                "to take one part at a time"
            )

    def _turned(self, size: tuple[int, ...]) -> tuple[int, ...]:
        return size[::-1] if self._transposed else size

    @contextmanager
    def _open(self) -> Iterator[tuple[InputContainer, av.VideoStream]]:
        # FFmpeg would read a name such as 12:30.mp4 as a protocol, and p%d.png as a pattern.
        with self.path.open("rb") as file:
            try:
                container = av.open(file, "r", container_options=_OPTIONS, **_LENIENT_TAGS)
            except (av.FFmpegError, OSError) as error:
                raise ValueError(
                    f"{self.name} is not a video that can be read: it is another kind of file "
                    "(text, a playlist), or a recording that stopped before its index was written"
                ) from error
            try:
                with container:
                    yield container, self._video_stream(container)
            except av.FFmpegError as error:
                raise ValueError(f"{self.name} cannot be decoded: {error.strerror}") from error

    def _video_stream(self, container: InputContainer) -> av.VideoStream:
        for stream in container.streams.video:
            if not stream.disposition & Disposition.attached_pic:
                if stream.codec_context is None:
                    raise ValueError(f"{self.name} uses a video codec that FFmpeg cannot decode")
                return stream
        holds = "sound but no video" if container.streams.audio else "no video"
        raise ValueError(f"{self.name} holds {holds}")


class _Decoder:
    """Decodes what it can, and keeps count of what it cannot."""

    def __init__(self, container: InputContainer, stream: av.VideoStream) -> None:
        self.container = container
        self.stream = stream
        self.damaged = 0
        self.seconds_reached = 0.0

    def frames(self) -> Iterator[av.VideoFrame]:
        for packet in self._packets():
            try:
                yield from self.stream.decode(packet)
            except av.FFmpegError:
                self.damaged += 1

    def _packets(self) -> Iterator[av.Packet | None]:
        try:
            for packet in self.container.demux():
                stamp = packet.dts if packet.pts is None else packet.pts
                if stamp is not None:
                    # A stated length may count the packet by which a sound codec runs late.
                    packets = 2 if packet.stream.type == "audio" else 1
                    ends = float((stamp + packets * (packet.duration or 0)) * packet.time_base)
                    self.seconds_reached = max(self.seconds_reached, ends)
                if packet.stream_index != self.stream.index or not packet.size:
                    continue
                # A transport stream also marks whole packets, where two recordings are joined.
                if packet.is_corrupt and self.container.format.name != "mpegts":
                    self.damaged += 1
                else:
                    yield packet
        except av.FFmpegError:
            self.damaged += 1
        yield None  # Flushes the frames that the decoder still holds.


def _timestamp(frame: av.VideoFrame) -> float | None:
    stamp = frame.best_effort_timestamp
    return None if stamp is None or not frame.time_base else float(stamp * frame.time_base)


def _stated_seconds(container: InputContainer, stream: av.VideoStream) -> float:
    # For a short AVI file FFmpeg scales the duration down, but leaves the header's frame count.
    if container.format.name == "avi" and stream.time_base:
        return float(stream.frames * stream.time_base)
    return (container.duration or 0) / av.time_base


def _orientation(frame: av.VideoFrame) -> tuple[bool, int, int]:
    """Whether to swap the axes, and then which way to step along rows and columns."""
    side_data = frame.side_data.get("DISPLAYMATRIX")
    if side_data is None:
        return False, 1, 1
    # The stored point (x, y) is shown at (a x + c y, b x + d y).
    a, b, _, c, d = np.frombuffer(side_data, np.int32)[:5].tolist()
    transposed = abs(b) > abs(a)
    down, across = (b, c) if transposed else (d, a)
    return transposed, -1 if down < 0 else 1, -1 if across < 0 else 1
