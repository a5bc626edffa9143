"""Writing video: lossless for masks and data, H.264 for looking at."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.container import OutputContainer
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter

from robustmf._files.frames.decoder import MOST_THREADS
from robustmf._video.files.mask_codec import coded_mask
from robustmf._video.runs import Runs

Write = Callable[[np.ndarray, float], None]

SAMPLE_RATE = 48_000
_TICK = Fraction(1, 90_000)
_FFV1 = {"level": "1", "g": "1"}
_H264 = {
    "plain": {"preset": "superfast", "bf": "0"},
    # Without finer colour, this preset leaves specks of it behind a moving object.
    "quick": {
        "preset": "ultrafast",
        "qp": "26",
        "x264-params": "cabac=1:deblock=0,0:chroma-qp-offset=-6",
    },
    "draft": {"preset": "ultrafast", "qp": "21"},  # Larger and finer, for coding again.
}
# The format of an array and FFV1's format for it, by the array's channels and bytes a value.
_LOSSLESS = {
    ((), 1): ("gray", "gray"),
    ((), 2): ("gray16le", "gray16le"),
    ((3,), 1): ("rgb24", "bgr0"),
    ((3,), 2): ("rgb48le", "gbrp16le"),
    ((4,), 1): ("rgba", "bgra"),
    ((4,), 2): ("rgba64le", "gbrap16le"),
}


@contextmanager
def mask_video(path: Path, rate: Fraction) -> Iterator[Callable[[Runs, float], None]]:
    """Yield `write(mask, seconds)` for FFV1 in Matroska, which stores 0 and 255."""

    def write(mask: Runs, seconds: float) -> None:
        if encoder.latest < 0:
            frame = av.VideoFrame(mask.shape[1], mask.shape[0], "gray")
            frame.color_range = ColorRange.JPEG
            encoder.describe(frame)
        encoder.add_coded(coded_mask(mask), seconds)

    with _encoder(path, "matroska", "ffv1", rate, _FFV1) as encoder:
        yield write


@contextmanager
def lossless_video(path: Path, rate: Fraction) -> Iterator[Write]:
    """Yield `write(pixels, seconds)` for FFV1 in Matroska: grey, RGB or RGBA, in 8 or 16 bits."""
    scaler = VideoReformatter()

    def write(pixels: np.ndarray, seconds: float) -> None:
        given, stored = _LOSSLESS[pixels.shape[2:], pixels.itemsize]
        frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), given)
        frame.color_range = ColorRange.JPEG
        encoder.encode(scaler.reformat(frame, format=stored, threads=1), seconds)

    with _encoder(path, "matroska", "ffv1", rate, _FFV1) as encoder:
        yield write


@contextmanager
def browser_video(
    path: Path,
    rate: Fraction,
    *,
    aspect: Fraction = Fraction(1),
    effort: str = "plain",
    threads: int = 1,
    sound: Iterable[av.AudioFrame] = (),
) -> Iterator[Callable[[np.ndarray | av.VideoFrame, float], None]]:
    """Yield `write(pixels, seconds)` for H.264 in MP4, from uint8 grey or RGB or a `yuv_frame`.

    `aspect` is a pixel's width over its height. `sound` is at `SAMPLE_RATE` and on the pictures'
    clock. It is coded as AAC.
    """
    scaler, sound = VideoReformatter(), iter(sound)
    waiting = next(sound, None)

    def add_sound(until: float) -> None:
        nonlocal waiting
        while waiting is not None and (waiting.time or 0) < until:
            encoder.file.mux(track.encode(waiting))
            waiting = next(sound, None)

    def write(pixels: np.ndarray | av.VideoFrame, seconds: float) -> None:
        frame = as_yuv(pixels, scaler) if isinstance(pixels, np.ndarray) else pixels
        encoder.encode(frame, seconds)
        add_sound(seconds)

    with _encoder(path, "mp4", "libx264", rate, _H264[effort]) as encoder:
        encoder.stream.codec_context.sample_aspect_ratio = aspect
        encoder.stream.codec_context.thread_type = "FRAME"  # The caller goes on meanwhile.
        encoder.stream.codec_context.thread_count = min(threads, MOST_THREADS)
        if has_sound := waiting is not None:
            track = encoder.file.add_stream("aac", SAMPLE_RATE, {"aac_coder": "fast"})
        yield write
        if has_sound and encoder.latest >= 0:
            add_sound(math.inf)
            encoder.file.mux(track.encode(None))


def as_yuv(pixels: np.ndarray, scaler: VideoReformatter) -> av.VideoFrame:
    """uint8 grey or RGB as YUV 4:2:0, for which an odd side gains a repeated last line."""
    padding = [(0, length % 2) for length in pixels.shape[:2]] + [(0, 0)] * (pixels.ndim - 2)
    even = np.pad(pixels, padding, mode="edge") if np.any(padding) else np.ascontiguousarray(pixels)
    return scaler.reformat(
        av.VideoFrame.from_numpy_buffer(even, "gray" if pixels.ndim == 2 else "rgb24"),
        format="yuv420p",
        dst_colorspace=Colorspace.ITU709,
        dst_color_range=ColorRange.MPEG,
        threads=1,
    )


def yuv_frame(picture: np.ndarray) -> av.VideoFrame:
    """The frame whose array `as_yuv` gave: the rows of Y, and then the values of U and of V."""
    frame = av.VideoFrame.from_numpy_buffer(picture, "yuv420p")
    frame.colorspace, frame.color_range = Colorspace.ITU709, ColorRange.MPEG
    return frame


class _Encoder:
    """One video stream, whose size and format are those of its first frame."""

    def __init__(self, file: OutputContainer, stream: av.VideoStream, rate: Fraction) -> None:
        self.file, self.stream = file, stream
        self.duration = round(1 / (rate * _TICK))
        self.latest = -1

    def describe(self, frame: av.VideoFrame) -> None:
        context = self.stream.codec_context
        context.width, context.height = frame.width, frame.height
        context.pix_fmt, context.time_base = frame.format.name, _TICK
        context.colorspace, context.color_range = frame.colorspace, frame.color_range

    def encode(self, frame: av.VideoFrame, seconds: float) -> None:
        if self.latest < 0:
            self.describe(frame)
        self._stamp(frame, seconds)
        self.file.mux(self.stream.encode(frame))

    def add_coded(self, coded: bytes, seconds: float) -> None:
        packet = av.Packet(coded)
        self._stamp(packet, seconds)
        packet.stream, packet.dts, packet.is_keyframe = self.stream, packet.pts, True
        self.file.mux(packet)

    def _stamp(self, item: av.VideoFrame | av.Packet, seconds: float) -> None:
        self.latest = max(round(seconds / _TICK), self.latest + 1)
        item.pts, item.time_base, item.duration = self.latest, _TICK, self.duration


@contextmanager
def _encoder(
    path: Path, container_format: str, codec: str, rate: Fraction, options: dict[str, str]
) -> Iterator[_Encoder]:
    # An absolute path is never taken for a protocol, and MP4's fast start has to reopen it.
    muxing = _mp4_options(rate) if container_format == "mp4" else {}
    with av.open(str(path.absolute()), "w", container_format, container_options=muxing) as file:
        stream = file.add_stream(codec, rate, options)
        assert isinstance(stream, av.VideoStream)
        stream.codec_context.thread_count = 1
        encoder = _Encoder(file, stream, rate)
        yield encoder
        if encoder.latest >= 0:
            file.mux(stream.encode())


def _mp4_options(rate: Fraction) -> dict[str, str]:
    # MP4 holds a frame's length in 32 bits, so a time lapse needs a slower clock.
    ticks_a_second = math.ceil(min(rate, Fraction(1)) / _TICK)
    return {"movflags": "+faststart", "video_track_timescale": str(ticks_a_second)}
