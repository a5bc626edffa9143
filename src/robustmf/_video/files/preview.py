"""preview.mp4: the input, the background and the marked objects, side by side.

Which blobs are objects, and who is who, is settled only when the whole clip has been seen. So the
panels go into a draft, and the boxes are drawn as that is coded again.
"""

from collections.abc import Sequence
from fractions import Fraction
from functools import lru_cache
from pathlib import Path

import av
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from robustmf._engine.progress import report
from robustmf._files.display import marked
from robustmf._files.frames.decoder import open_video
from robustmf._video.files.thumbnails import Thumbnails
from robustmf._video.files.writers import Write, browser_video
from robustmf._video.stream import Chunk

# A still camera's background hardly changes, so it is painted once for this many frames.
_BACKGROUND_FRAMES = 8
# In the limited range of video.
_BLACK, _WHITE = 16, 235


class Draft:
    """The three panels without boxes."""

    def __init__(self, write: Write, thumbnails: Thumbnails) -> None:
        self._write, self._small = write, thumbnails
        self._shown: tuple[int, int] | None = None

    def add(self, chunk: Chunk, times: Sequence[float]) -> None:
        for index, seconds in enumerate(times):
            wanted = chunk.scene, (chunk.start + index) // _BACKGROUND_FRAMES
            if chunk.moving or wanted != self._shown:
                self._shown = wanted
                self._background = self._small.background(chunk, index)
            frame, mask = self._small.frame(chunk, index), chunk.mask[index]
            panels = frame, self._background, marked(frame, self._small.mask(mask))
            self._write(np.hstack(panels), seconds)


def finish_preview(
    draft: Path,
    path: Path,
    rate: Fraction,
    times: Sequence[float],
    objects: np.ndarray,
    thumbnails: Thumbnails,
) -> None:
    """Write the draft to `path` with a box and a number on each of the `objects`."""
    (height, width), factor = thumbnails.size, thumbnails.factor
    edges = np.searchsorted(objects["frame"], np.arange(len(times) + 1))
    corners = np.column_stack([objects[side] for side in ("left", "top", "right", "bottom")])
    # One pixel out, to stand clear of the object.
    boxes = ((corners - (0, 0, 1, 1)) // factor + (-1, -1, 1, 1)).astype(np.int32)
    boxes = np.column_stack([objects["track"], boxes.clip(0, (width - 1, height - 1) * 2)])
    with (
        open_video(draft) as decoder,
        browser_video(path, rate, effort="quick", threads=0) as write,
    ):
        for index, (frame, seconds) in enumerate(zip(decoder.frames(), times, strict=True)):
            frame.make_writable()
            frame.pict_type = av.video.frame.PictureType.NONE
            plane = frame.planes[0]
            brightness = np.asarray(plane).reshape(-1, plane.line_size)
            for box in boxes[edges[index] : edges[index + 1]].tolist():
                _draw(brightness[:height, 2 * width : 3 * width], *box)
            write(frame, seconds)
            if index % 100 == 0 or index + 1 == len(times):
                report("Drawing the preview", index + 1, len(times))


def _draw(panel: np.ndarray, track: int, left: int, top: int, right: int, bottom: int) -> None:
    panel[top, left:right] = panel[bottom, left : right + 1] = _WHITE
    panel[top:bottom, left] = panel[top:bottom, right] = _WHITE
    label = _label(track)[: len(panel), : panel.shape[1]]
    row, column = max(top - len(label), 0), min(left, panel.shape[1] - label.shape[1])
    panel[row : row + len(label), column : column + label.shape[1]] = label


@lru_cache(1024)
def _label(track: int) -> np.ndarray:
    font = ImageFont.load_default(11)
    left, top, right, bottom = map(int, font.getbbox(str(track)))
    label = Image.new("L", (right - left + 2, bottom - top + 2), _WHITE)
    ImageDraw.Draw(label).text((1 - left, 1 - top), str(track), _BLACK, font)
    return np.asarray(label)
