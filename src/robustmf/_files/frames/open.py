"""Frames from an array, a video file, a folder of pictures or a TIFF stack."""

from os import PathLike
from pathlib import Path
from typing import Any

from robustmf._files import images
from robustmf._files.frames.arrays import ArrayFrames
from robustmf._files.frames.pictures import PictureFrames
from robustmf._files.frames.source import DEFAULT_RATE, Frame, FrameSource, exact_rate
from robustmf._files.frames.stacks import STACK_SUFFIXES
from robustmf._files.frames.video import VideoFile

__all__ = ["ArrayFrames", "Frame", "FrameSource", "is_video_file", "open_frames"]

# FFmpeg knows the timing of an animated GIF, which Pillow's pages lack.
_STILL_SUFFIXES = (images.SUFFIXES | STACK_SUFFIXES) - {".gif"}


def is_video_file(source: Any) -> bool:
    """Whether `source` names a file that FFmpeg reads, and not pictures or an array."""
    if not isinstance(source, str | PathLike):
        return False
    return not Path(source).is_dir() and Path(source).suffix.lower() not in _STILL_SUFFIXES


def open_frames(
    source: Any,
    start: float | None = None,
    end: float | None = None,
    *,
    rate: float | None = None,
    channel: int | None = None,
    threads: int = 0,
) -> FrameSource:
    """Open the frames of `source` from `start` up to `end`, in seconds.

    Arrays and pictures come at `rate`: by default a TIFF stack's own, or else 25 a second.
    `channel` picks one of a TIFF's channels, counted from 1. `threads` limits a video file's
    decoder; 0 leaves the choice to FFmpeg.
    """
    if isinstance(source, FrameSource):
        return source
    given_rate = None if rate is None else exact_rate(rate)
    if not isinstance(source, str | PathLike):
        return ArrayFrames(source, start, end, given_rate or DEFAULT_RATE)
    path = Path(source)
    if not path.exists():
        raise FileNotFoundError(f"{path} does not exist")
    if not is_video_file(path):
        return PictureFrames(path, start, end, given_rate, channel)
    if rate is not None:
        raise ValueError(f"{path} has its own times; a frame rate is for pictures and arrays")
    if channel is not None:
        raise ValueError(f"{path} is a video; --channel is for TIFF stacks")
    return VideoFile(path, start, end, threads)
