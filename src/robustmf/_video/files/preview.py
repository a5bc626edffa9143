"""preview.mp4: the input, the background and the marked objects, side by side.

Which blobs are objects, and who is who, is settled only when the whole clip has been seen. So the
panels wait on disk, and are coded at the end with their boxes. They are YUV 4:2:0 throughout.
"""

import pickle
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from functools import cache, lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from av.video.reformatter import VideoReformatter
from PIL import Image, ImageDraw, ImageFont

from robustmf._engine.progress import report
from robustmf._files.frames.source import FrameSource
from robustmf._video.files.reel import Reel
from robustmf._video.files.thumbnails import Thumbnails
from robustmf._video.files.writers import as_yuv, browser_video, yuv_frame
from robustmf._video.stream import Chunk

# A still camera's background hardly changes, so it is painted once for this many frames.
_BACKGROUND_FRAMES = 8
# In the limited range of video.
_BLACK, _WHITE, _NO_COLOR = 16, 235, 128
# Orange, as a marked pixel's gain in Y, and its loss in U and gain in V for each of the four
# pixels that share them.
_ORANGE_Y, _ORANGE_U, _ORANGE_V = np.uint8(48), np.uint8(11), np.uint8(14)


class Preview(ExitStack):
    """Takes chunks as they come. Its files in `folder` go when it is closed."""

    def __init__(self, folder: Path, thumbnails: Thumbnails) -> None:
        super().__init__()
        waiting = Path(self.enter_context(TemporaryDirectory(dir=folder)))
        self._frames = self.enter_context(Reel(waiting / "frames"))
        self._backgrounds = self.enter_context(Reel(waiting / "backgrounds"))
        self._masks = self.enter_context((waiting / "masks").open("w+b"))
        self._small, self._scaler = thumbnails, VideoReformatter()
        self._painted: tuple[int, int] | None = None

    def add(self, chunk: Chunk, times: Sequence[float]) -> None:
        for index in range(len(chunk)):
            wanted = chunk.scene, (chunk.start + index) // _BACKGROUND_FRAMES
            if repaint := chunk.moving or wanted != self._painted:
                self._painted = wanted
                self._hold(self._backgrounds, self._small.background(chunk, index))
            self._hold(self._frames, self._small.frame(chunk, index))
            bits = zlib.compress(np.packbits(self._small.mask(chunk, index)).data, 1)
            pickle.dump((repaint, bits), self._masks)

    def write(self, path: Path, clip: FrameSource, objects: np.ndarray, threads: int) -> None:
        """Code the frames, with a box and a number on each of the `objects`."""
        (height, width), factor, times = self._small.size, self._small.factor, clip.times
        edges = np.searchsorted(objects["frame"], np.arange(len(times) + 1))
        corners = np.column_stack([objects[side] for side in ("left", "top", "right", "bottom")])
        # One pixel out, to stand clear of the object.
        boxes = ((corners - (0, 0, 1, 1)) // factor + (-1, -1, 1, 1)).astype(np.int32)
        boxes = np.column_stack([objects["track"], boxes.clip(0, (width - 1, height - 1) * 2)])
        with browser_video(
            path, clip.rate, aspect=clip.aspect, effort="quick", threads=threads
        ) as write:
            for index, (picture, seconds) in enumerate(zip(self._pictures(), times, strict=True)):
                marked = _panels(picture, 3)[0][:height, 2, :width]
                for box in boxes[edges[index] : edges[index + 1]].tolist():
                    _draw(marked, *box)
                write(yuv_frame(picture), seconds)
                if index % 100 == 0 or index + 1 == len(times):
                    report("Writing the preview", index + 1, len(times))

    def _hold(self, reel: Reel, pixels: np.ndarray) -> None:
        reel.add(as_yuv(pixels, self._scaler).to_ndarray())

    def _pictures(self) -> Iterator[np.ndarray]:
        height, width = self._small.size
        self._masks.seek(0)
        backgrounds = self.enter_context(closing(self._backgrounds.pictures()))
        for frame in self.enter_context(closing(self._frames.pictures())):
            repaint, bits = pickle.load(self._masks)
            if repaint:
                background = next(backgrounds)
            marks = np.unpackbits(np.frombuffer(zlib.decompress(bits), np.uint8))
            yield _side_by_side(frame, background, marks[: height * width].reshape(height, width))


def _panels(picture: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Views of a picture's brightness and its U and V, as rows x panels x columns."""
    height, width = len(picture) * 2 // 3, picture.shape[1] // count
    colors = picture[height:].reshape(2, height // 2, count, width // 2)
    return picture[:height].reshape(height, count, width), colors


def _side_by_side(frame: np.ndarray, background: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """The two pictures, and the frame again in dim grey with the mask of ones in orange."""
    picture = np.empty((len(frame), 3 * frame.shape[1]), np.uint8)
    brightness, colors = _panels(picture, 3)
    for panel, own in enumerate((frame, background)):
        brightness[:, panel, None], colors[:, :, panel, None] = _panels(own, 1)
    marks = np.zeros_like(brightness[:, 0])  # An odd side has gained a line.
    marks[: len(mask), : mask.shape[1]] = mask
    level = frame[: len(marks)]
    brightness[:, 2] = level // 2 + level // 8 + _BLACK * 3 // 8 + _ORANGE_Y * marks
    pairs = marks[::2] + marks[1::2]
    fours = pairs[:, ::2] + pairs[:, 1::2]
    colors[0, :, 2], colors[1, :, 2] = _NO_COLOR - _ORANGE_U * fours, _NO_COLOR + _ORANGE_V * fours
    return picture


def _draw(panel: np.ndarray, track: int, left: int, top: int, right: int, bottom: int) -> None:
    panel[top, left:right] = panel[bottom, left : right + 1] = _WHITE
    panel[top:bottom, left] = panel[top:bottom, right] = _WHITE
    label = _label(track)[: len(panel), : panel.shape[1]]
    row, column = max(top - len(label), 0), min(left, panel.shape[1] - label.shape[1])
    panel[row : row + len(label), column : column + label.shape[1]] = label


@lru_cache(1024)
def _label(track: int) -> np.ndarray:
    left, top, right, bottom = map(int, _font().getbbox(str(track)))
    label = Image.new("L", (right - left + 2, bottom - top + 2), _WHITE)
    ImageDraw.Draw(label).text((1 - left, 1 - top), str(track), _BLACK, _font())
    return np.asarray(label)


@cache
def _font() -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(11)
