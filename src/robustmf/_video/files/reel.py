"""Pictures that wait on disk until the end of a run."""

import shutil
from collections.abc import Generator
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from robustmf._files.frames.decoder import open_video
from robustmf._files.frames.source import DEFAULT_RATE
from robustmf._video.files.writers import browser_video, yuv_frame

# The first pictures are kept as they are, in this many bytes or this share of the free space.
# No file on a FAT32 drive can be much larger.
_RAW_BYTES, _RAW_SHARE = 4_000_000_000, 0.05


class Reel(ExitStack):
    """Holds YUV 4:2:0 pictures of one size, and gives them back once, in order.

    Those that do not fit go into a finely coded video, which costs time but little room.
    """

    def __init__(self, stem: Path) -> None:
        super().__init__()
        self._raw = self.enter_context(stem.with_suffix(".yuv").open("w+b"))
        self._room = min(_RAW_BYTES, _RAW_SHARE * shutil.disk_usage(stem.parent).free)
        self._video, self._coding = stem.with_suffix(".mp4"), self.enter_context(ExitStack())
        self._kept = self._coded = 0
        self._shape: tuple[int, ...] = ()

    def add(self, picture: np.ndarray) -> None:
        if self._kept * picture.nbytes < self._room:
            self._raw.write(picture.data)
            self._kept, self._shape = self._kept + 1, picture.shape
            return
        if not self._coded:
            video = browser_video(self._video, DEFAULT_RATE, effort="draft")
            self._write = self._coding.enter_context(video)
        self._write(yuv_frame(picture), float(self._coded / DEFAULT_RATE))
        self._coded += 1

    def pictures(self) -> Generator[np.ndarray, None, None]:
        self._coding.close()
        self._raw.seek(0)
        for _ in range(self._kept):
            picture = np.empty(self._shape, np.uint8)
            self._raw.readinto(picture.data)
            yield picture
        if self._coded:
            with open_video(self._video) as decoder:
                yield from (frame.to_ndarray() for frame in decoder.frames())
