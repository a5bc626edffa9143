"""Make and read video files with PyAV alone, as a check on robustmf's own reader and writers."""

from fractions import Fraction

import av
import numpy as np


def encode(
    path,
    frames,
    codec="libx264",
    stored="yuv420p",
    *,
    given="rgb24",
    times=None,
    rate=25,
    prepare=None,
    options=None,
    **container_arguments,
):
    with av.open(str(path), "w", **container_arguments) as file:
        stream = file.add_stream(codec, rate, options or {})
        stream.codec_context.height, stream.codec_context.width = frames[0].shape[:2]
        stream.codec_context.pix_fmt = stored
        stream.codec_context.time_base = 1 / Fraction(rate if times is None else 1000)
        if prepare:
            prepare(file, stream)
        for index, pixels in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), given)
            frame.pts = index if times is None else round(times[index] * 1000)
            frame.time_base = stream.codec_context.time_base
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
    return path


def decode(path, pixel_format="gray"):
    """The frames and their times."""
    with av.open(str(path)) as file:
        frames = list(file.decode(video=0))
    pixels = np.stack([frame.to_ndarray(format=pixel_format) for frame in frames])
    return pixels, [frame.time for frame in frames]
