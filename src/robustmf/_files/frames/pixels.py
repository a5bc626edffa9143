"""Decoded frames as arrays: upright, and in the colours that a player shows."""

import av
import numpy as np
from av.video.reformatter import Colorspace, VideoReformatter

# By their numbers in ITU-T H.273. Constant luminance changes only saturated colours, a little.
_UNTAGGED, _BT2020_CONSTANT_LUMINANCE = (2, 3), 10
_UNREAD_COLORS = {
    8: "YCgCo",
    11: "SMPTE 2085",
    12: "chromaticity-derived",
    13: "chromaticity-derived",
    14: "ICtCp",
    15: "IPT-C2",
    16: "YCgCo-Re",
    17: "YCgCo-Ro",
}


class Converter:
    """Makes frames like `first` grey or RGB: uint8, or uint16 when they have over 8 bits.

    It serves one thread at a time.
    """

    def __init__(self, first: av.VideoFrame, name: str) -> None:
        self._scaler = VideoReformatter()
        self.transposed, self._row_step, self._column_step = _orientation(first)
        colours = [part for part in first.format.components if not part.is_alpha]
        grey = len(colours) == 1 and not (first.format.has_palette or first.format.is_bayer)
        deep = max(part.bits for part in colours) > 8
        self._format = (("rgb24", "rgb48le"), ("gray", "gray16le"))[grey][deep]
        self._colorspace = None if grey or first.format.is_rgb else _colorspace(first, name)
        self.dtype = np.dtype(np.uint16 if deep else np.uint8)
        self.shape = self.size_of(first) + (() if grey else (3,))

    def size_of(self, frame: av.VideoFrame) -> tuple[int, ...]:
        return (frame.width, frame.height) if self.transposed else (frame.height, frame.width)

    def __call__(self, frame: av.VideoFrame) -> np.ndarray:
        pixels = self._scaler.reformat(
            frame,
            format=self._format,
            src_colorspace=self._colorspace,
            dst_colorspace=self._colorspace,
            interpolation="AREA",
            threads=1,
        ).to_ndarray()
        if self.transposed:
            pixels = pixels.swapaxes(0, 1)
        return np.ascontiguousarray(pixels[:: self._row_step, :: self._column_step])


def _colorspace(frame: av.VideoFrame, name: str) -> Colorspace | None:
    """The matrix to convert with, where that is not the one that the frame names."""
    if frame.colorspace in _UNREAD_COLORS:
        raise ValueError(
            f"{name} stores its colours as {_UNREAD_COLORS[frame.colorspace]}, which cannot be "
            "read; convert it to BT.709 first"
        )
    if frame.colorspace == _BT2020_CONSTANT_LUMINANCE:
        return Colorspace.BT2020
    if frame.colorspace in _UNTAGGED:  # Players take what is larger than PAL for HD.
        high_definition = frame.width >= 1280 or frame.height > 576
        return Colorspace.ITU709 if high_definition else Colorspace.ITU601
    return None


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
