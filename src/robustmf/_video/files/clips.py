"""A playable file for each event, copied from the input where it can be."""

import io
from collections import deque
from collections.abc import Sequence
from contextlib import ExitStack, closing
from itertools import chain
from pathlib import Path

import av
import numpy as np

from robustmf._files.display import Display
from robustmf._files.frames.decoder import Decoder, open_video
from robustmf._files.frames.sampling import (
    REORDERED,
    SOUND_LAG,
    Listing,
    list_packets,
    timed_packets,
)
from robustmf._files.frames.source import FrameSource
from robustmf._files.frames.video import VideoFile
from robustmf._video.files.sound import sound_of
from robustmf._video.files.writers import browser_video

Span = tuple[float, float]

# These have no display times to carry into another container, so clips stay in theirs.
_KEPT = {"avi": ("avi", ".avi"), "asf": ("asf", ".wmv"), "mpeg": ("vob", ".mpg")}
# The streams of these go into MP4 if they are common ones, and else into MOV or Matroska.
_TIMED = ("mov", "matroska", "mpegts", "flv", "dhav", "dv", "mxf", "ogg", "wtv")
_COMMON = {"h264", "hevc", "av1", "mpeg4", "aac", "mp3"}


def write_clips(
    clip: FrameSource,
    spans: Sequence[Span],
    padding: float,
    folder: Path,
    display: Display,
    threads: int = 1,
) -> list[Path]:
    """Write each span, with `padding` seconds on both sides, and return the files in order."""
    if not spans:
        return []
    folder.mkdir()
    padded = [
        (max(start - padding, clip.start), min(end + padding, clip.end)) for start, end in spans
    ]
    stems = [folder / f"event{number:04}" for number in range(1, len(spans) + 1)]
    if isinstance(clip, VideoFile):
        with open_video(clip.path) as decoder:
            if container := _container(decoder):
                paths = [stem.with_suffix(container[1]) for stem in stems]
                try:
                    _copy(clip, decoder, container[0], dict(zip(paths, padded, strict=True)))
                    return paths
                except av.error.ArgumentError:  # A muxer refuses some streams only on seeing them.
                    for path in paths:
                        path.unlink(missing_ok=True)
    paths = [stem.with_suffix(".mp4") for stem in stems]
    _code_again(clip, display, dict(zip(paths, padded, strict=True)), threads)
    return paths


def _container(decoder: Decoder) -> tuple[str, str] | None:
    """The muxer and the suffix to copy with, if there is one."""
    if not decoder.format.startswith(_TIMED):
        return _KEPT.get(decoder.format)
    codecs = [stream.codec_context.codec for stream in decoder.with_sound()]
    if all(codec.canonical_name in _COMMON for codec in codecs):
        return "mp4", ".mp4"
    for muxer in ("mov", "matroska") if decoder.format.startswith("mov") else ("matroska", "mov"):
        with av.open(io.BytesIO(), "w", muxer) as file:
            if all(codec.name in file.supported_codecs for codec in codecs):
                return muxer, ".mov" if muxer == "mov" else ".mkv"
    return None


class _Copy:
    """One span's packets: from the key frame before it, since decoding starts at one."""

    def __init__(self, path: Path, muxer: str, span: Span, listing: Listing) -> None:
        self._path, self._muxer = path, muxer
        start, self.end = span
        keys = np.flatnonzero(listing.is_key & (listing.times <= start + 1e-6))
        self._first = int(keys[-1] if keys.size else listing.is_key.argmax())
        self._last = int(np.flatnonzero(listing.times < self.end - 1e-6)[-1])
        self._last += REORDERED * (muxer in ("avi", "asf"))
        self.key_time = float(listing.times[self._first])
        # MP4 hides what has a negative time, so that playing begins just where it should.
        self._zero = start if muxer in ("mp4", "mov") else self.key_time
        self._latest: dict[int, int] = {}

    def open(self, decoder: Decoder) -> None:
        options = {"movflags": "+faststart"} if self._muxer in ("mp4", "mov") else {}
        self._file = av.open(
            str(self._path.absolute()), "w", self._muxer, container_options=options
        )
        self._streams = {
            stream.index: self._file.add_stream_from_template(stream, opaque=True)
            for stream in decoder.with_sound()
        }

    def offer(self, packet: av.Packet, number: int | None, time: float) -> None:
        """Copy the packet if it belongs. `number` counts video packets, and is None for sound."""
        if number is None:
            belongs = self._zero <= time < self.end
        else:
            belongs = self._first <= number <= self._last and time >= self.key_time
        stamp = packet.dts if packet.pts is None else packet.pts
        if not belongs or stamp is None:
            return
        shift = round((time - self._zero) / packet.time_base) - stamp
        own = av.Packet(bytes(packet))
        own.stream, own.time_base = self._streams[packet.stream_index], packet.time_base
        own.duration, own.is_keyframe = packet.duration, packet.is_keyframe
        own.pts = None if packet.pts is None else packet.pts + shift
        own.dts = None if packet.dts is None else packet.dts + shift
        if own.dts is not None:  # Where recordings were joined, the sound may overlap.
            if own.dts <= self._latest.get(packet.stream_index, -np.inf):
                return
            self._latest[packet.stream_index] = own.dts
        self._file.mux(own)

    def close(self) -> None:
        self._file.close()


def _copy(video: VideoFile, decoder: Decoder, muxer: str, spans: dict[Path, Span]) -> None:
    listing = list_packets(video)
    waiting = deque(_Copy(path, muxer, span, listing) for path, span in spans.items())
    writing: deque[_Copy] = deque()
    decoder.seek(video.landing)
    number = -1
    with ExitStack() as stack:
        for packet, clock, time in timed_packets(video, decoder, decoder.packets(sound=True)):
            while waiting and max(clock, time) > waiting[0].key_time - SOUND_LAG:
                writing.append(waiting.popleft())
                writing[-1].open(decoder)
                stack.callback(writing[-1].close)
            while writing and clock > writing[0].end + SOUND_LAG:
                writing.popleft().close()
            if not (waiting or writing):
                return
            is_video = packet.stream_index == decoder.stream.index
            number += is_video
            for copy in writing:
                copy.offer(packet, number if is_video else None, time)


def _code_again(clip: FrameSource, display: Display, spans: dict[Path, Span], threads: int) -> None:
    for path, (start, end) in spans.items():
        part = clip.between(start, end)
        with ExitStack() as stack:
            frames = stack.enter_context(closing(part.read(warn=False)))
            first = next(frames)
            sound = stack.enter_context(closing(sound_of(part, first.time)))
            write = stack.enter_context(
                browser_video(path, clip.rate, aspect=clip.aspect, threads=threads, sound=sound)
            )
            for frame in chain([first], frames):
                write(display(frame.pixels), frame.time - first.time)
