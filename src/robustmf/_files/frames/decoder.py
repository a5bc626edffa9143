"""Opening a video file, and decoding what can be decoded of it."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer
from av.stream import Disposition

# FFmpeg also "decodes" text, and follows playlists to other files. Neither is on this list.
# Sound formats are, so that they can be refused for the right reason.
_FORMATS = (
    "mov,matroska,avi,mpegts,mpeg,mpegvideo,flv,asf,ogg,mxf,nut,dv,rm,wtv,dhav,h264,hevc,vvc,m4v,"
    "obu,av1,ivf,yuv4mpegpipe,mjpeg,mpjpeg,jpeg_pipe,gif,apng,cine,ser,wav,mp3,flac,aac"
)
# Of a codec. Each holds frames of its own, and this many outrun the model.
MOST_THREADS = 4
_OPTIONS = {"format_whitelist": _FORMATS, "protocol_whitelist": "none"}

# PyAV 18, the last for Python 3.11, fails on tags that are not UTF-8 unless told otherwise.
_LENIENT_TAGS: dict[str, Any] = {"metadata_errors": "ignore"} if av.__version__[:3] == "18." else {}


class Decoder:
    """The first video stream of an open file. It keeps count of what it cannot decode."""

    def __init__(self, container: InputContainer, name: str) -> None:
        self.container, self.stream = container, _video_stream(container, name)
        self.format = container.format.name
        self.damaged = 0
        self.seconds_reached = 0.0

    def seek(self, seconds: float | None) -> None:
        """Go to a key frame near this time of the file's own clock; None stays at the start."""
        if seconds is not None and self.stream.time_base:
            self.container.seek(int(seconds / self.stream.time_base), stream=self.stream)

    def with_sound(self) -> list[av.VideoStream | av.AudioStream]:
        known = (stream for stream in self.container.streams.audio if stream.codec_context)
        return [self.stream, *(stream for stream in known if stream.sample_rate)]

    def packets(self, sound: bool = False) -> Iterator[av.Packet]:
        wanted = {stream.index for stream in (self.with_sound() if sound else [self.stream])}
        try:
            for packet in self.container.demux():
                stamp = packet.dts if packet.pts is None else packet.pts
                if stamp is not None:
                    # A stated length may count the packet by which a sound codec runs late.
                    packets = 2 if packet.stream.type == "audio" else 1
                    ends = (stamp + packets * (packet.duration or 0)) * float(packet.time_base)
                    self.seconds_reached = max(self.seconds_reached, ends)
                if packet.stream_index not in wanted or not packet.size:
                    continue
                # A transport stream also marks whole packets, where two recordings are joined.
                if packet.is_corrupt and self.format != "mpegts":
                    self.damaged += 1
                else:
                    yield packet
        except av.FFmpegError:
            self.damaged += 1

    def frames(self, packets: Iterable[av.Packet] | None = None) -> Iterator[av.VideoFrame]:
        """Decode `packets`, by default all that are left, and then start afresh."""
        for packet in self.packets() if packets is None else packets:
            yield from self._decoded(packet)
        yield from self._decoded(None)  # The frames that the decoder still holds.
        self.stream.codec_context.flush_buffers()

    def _decoded(self, packet: av.Packet | None) -> list[av.VideoFrame]:
        try:
            return self.stream.decode(packet)
        except av.FFmpegError:
            self.damaged += 1
            return []

    def seconds(self, stamp: int | None) -> float | None:
        time_base = self.stream.time_base
        return None if stamp is None or not time_base else float(stamp * time_base)

    def shown_at(self, frame: av.VideoFrame) -> float | None:
        """A frame's time on the file's own clock."""
        # These formats store no display times, and FFmpeg's guesses are out of order.
        guessed = self.format in ("avi", "asf")
        return self.seconds(frame.dts if guessed else frame.best_effort_timestamp)

    @property
    def stated_seconds(self) -> float:
        # For a short AVI file FFmpeg scales the duration down, but leaves the header's frame count.
        if self.format == "avi":
            return self.seconds(self.stream.frames) or 0.0
        return (self.container.duration or 0) / av.time_base


@contextmanager
def open_video(path: Path, threads: int = 1) -> Iterator[Decoder]:
    """`threads` limits the decoder; 0 leaves the choice to FFmpeg."""
    # FFmpeg would read a name such as 12:30.mp4 as a protocol, and p%d.png as a pattern.
    with path.open("rb") as file:
        try:
            container = av.open(file, "r", container_options=_OPTIONS, **_LENIENT_TAGS)
        except (av.FFmpegError, OSError) as error:
            raise ValueError(
                f"{path} is not a video that can be read: it is another kind of file "
                "(text, a playlist), or a recording that stopped before its index was written"
            ) from error
        try:
            with container:
                decoder = Decoder(container, str(path))
                decoder.stream.codec_context.thread_type = "AUTO"
                decoder.stream.codec_context.thread_count = min(threads, MOST_THREADS)
                yield decoder
        except av.FFmpegError as error:
            raise ValueError(f"{path} cannot be decoded: {error.strerror}") from error


def _video_stream(container: InputContainer, name: str) -> av.VideoStream:
    for stream in container.streams.video:
        if not stream.disposition & Disposition.attached_pic:
            if stream.codec_context is None:
                raise ValueError(f"{name} uses a video codec that FFmpeg cannot decode")
            return stream
    holds = "sound but no video" if container.streams.audio else "no video"
    raise ValueError(f"{name} holds {holds}")
