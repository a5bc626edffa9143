"""Cutting a stream of frames into scenes, and those into windows that fit in memory."""

from collections.abc import Iterable, Iterator
from itertools import chain, groupby, islice
from operator import itemgetter
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from robustmf._video.camera.cuts import numbered_by_scene
from robustmf._video.options import plain_frame
from robustmf._video.tuning import TUNING


class Window(NamedTuple):
    start: int  # the index of the first frame
    scene: int  # the number of cuts before it
    frames: list[np.ndarray]


def alike(frames: Iterable[ArrayLike], copy: bool) -> Iterator[np.ndarray]:
    """Plain frames, each checked against the first."""
    first = None
    for index, given in enumerate(frames):
        frame = plain_frame(given, f"frame {index}", copy)
        first = first or (frame.shape, frame.dtype)
        if (frame.shape, frame.dtype) != first:
            raise ValueError(
                f"frame {index} is {frame.dtype} of shape {frame.shape}, "
                f"but the first was {first[1]} of shape {first[0]}"
            )
        yield frame


def window_lengths(frame: np.ndarray, has_memory: bool = True) -> tuple[int, int]:
    """The usual number of frames, and the most that a scene's last window may have."""
    most_frames, most_bytes = TUNING.window if has_memory else TUNING.lone_window
    length = min(max(most_bytes // frame.nbytes, 2 * TUNING.window_sample), most_frames)
    return length, length + length // 4


def windows_of(frames: Iterable[np.ndarray], has_memory: bool) -> Iterator[Window]:
    start = 0
    for scene, numbered in groupby(numbered_by_scene(frames), itemgetter(0)):
        own = map(itemgetter(1), numbered)
        held = [next(own)]
        length, longest = window_lengths(held[0], has_memory)
        while len(held := list(chain(held, islice(own, longest + 1 - len(held))))) > longest:
            window, held = Window(start, scene, held[:length]), held[length:]
            start += length
            yield window
        yield Window(start, scene, held)
        start += len(held)
