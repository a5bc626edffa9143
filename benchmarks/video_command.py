"""Time `robustmf video` from start to exit beside OpenCV's MOG2, and measure its peak memory.

    uv run --group bench python benchmarks/video_command.py [speed] [length] [4k]

MOG2 gets the same decoder, the same mask encoder and the same threads for both. Clips are
generated, enlarged and saved as H.264. Needs Linux or macOS.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from robustmf._files.frames.open import open_frames
from robustmf._files.frames.source import DEFAULT_RATE
from robustmf._files.images import resized
from robustmf._files.overlap import write_behind
from robustmf._video.files.writers import browser_video, mask_video


def clip(folder, height, width, count):
    path = folder / f"{width}x{height}-{count}.mp4"
    if not path.exists():
        # A child's peak memory starts from its parent's, so this process has to stay small.
        with ProcessPoolExecutor(1) as process:
            process.submit(generate, path, height, width, count).result()
    return path


def generate(path, height, width, count):
    """A generated scene played forward and back until it has `count` frames."""
    from robustmf.datasets import make_video

    frames = make_video(150, min(height, 270), min(width, 480), random_state=0).frames
    with browser_video(path, DEFAULT_RATE) as write:
        for index in range(count):
            frame = frames[abs((index + 149) % 298 - 149)]
            write(resized(frame, (height, width)), float(index / DEFAULT_RATE))


def mog2(path, output):
    import cv2

    source, subtractor = open_frames(path), cv2.createBackgroundSubtractorMOG2()
    with mask_video(output, source.rate) as video, write_behind(video, 16) as write:
        for frame in source.read():
            write(np.equal(subtractor.apply(frame.pixels), 255), frame.time)


def measure(label, count, *arguments):
    """Run Python with `arguments`, print a row, and return the seconds and the peak bytes."""
    began = time.perf_counter()
    child = subprocess.Popen([sys.executable, *map(str, arguments)])
    _, status, usage = os.wait4(child.pid, 0)
    seconds = time.perf_counter() - began
    if status:
        sys.exit(f"{label} failed")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(
        f"{label:28}{count / seconds:8.1f} frames/s{seconds:8.1f} s"
        f"{usage.ru_utime + usage.ru_stime:8.1f} CPU s{peak / 1e6:8.0f} MB",
        flush=True,
    )
    return seconds, peak


def ours(label, path, count, *options):
    output = path.with_name("-".join([path.stem, *options]))
    return measure(label, count, "-m", "robustmf", "video", path, "-o", output, "-q", *options)


def beside_mog2(folder, height, width, count):
    path = clip(folder, height, width, count)
    print(f"{count} frames of {width} x {height}")
    theirs, _ = measure("MOG2", count, __file__, "--mog2", path, folder / "mog2.mkv")
    bare, _ = ours("robustmf, no preview", path, count, "--no-preview")
    whole, _ = ours("robustmf", path, count)
    print(f"speed over MOG2: {theirs / whole:.2f}; without the preview: {theirs / bare:.2f}\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["speed", "length", "4k"])
    parser.add_argument("--frames", type=int, default=1000, help="length of the 1080p clip")
    parser.add_argument("--keep", type=Path, help="folder that keeps the clips for another run")
    parser.add_argument("--mog2", nargs=2, type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.mog2:
        return mog2(*options.mog2)
    with tempfile.TemporaryDirectory() as temporary:
        folder = options.keep or Path(temporary)
        ours("warm-up", clip(folder, 540, 960, 40), 40)
        if "speed" in options.parts:
            beside_mog2(folder, 1080, 1920, options.frames)
        if "4k" in options.parts:
            beside_mog2(folder, 2160, 3840, options.frames // 4)
        if "length" in options.parts:
            short, long = (
                ours(f"{count:,} frames of 320 x 240", clip(folder, 240, 320, count), count)[1]
                for count in (1000, 10_000)
            )
            print(f"peak memory, long over short: {long / short:.2f}")
    return None


if __name__ == "__main__":
    main()
