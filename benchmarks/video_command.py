"""Time `robustmf video` from start to exit beside its peers, and measure its peak memory.

    uv run --group bench python benchmarks/video_command.py [speed] [tracking] [length] [4k]
    uv run --group bench python benchmarks/video_command.py speed --footage camera.mp4
    uv run --group bench python benchmarks/video_command.py events --footage motorway.mp4

`speed` and `4k` are beside OpenCV's MOG2, which gets the same decoder, the same mask encoder and
the same threads for both. Without `--footage`, clips are generated, enlarged and saved as H.264.
`tracking` is the share of the CPU time that goes on objects. `length` compares the peak memory of a
short and a long clip. `events` repeats a real clip to ten minutes and cuts it into events beside
DVR-Scan at its defaults (`uv tool install dvr-scan`). Needs Linux or macOS.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import av
import numpy as np

from robustmf._files.frames.open import open_frames
from robustmf._files.frames.source import DEFAULT_RATE
from robustmf._files.images import resized
from robustmf._files.overlap import write_behind
from robustmf._video.files.writers import browser_video, mask_video
from robustmf._video.runs import Runs

AGAIN = sys.executable, __file__, "--child"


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


def coded(write, mask, seconds):
    write(Runs.of(mask), seconds)


def mog2(path, output):
    import cv2

    source, subtractor = open_frames(path), cv2.createBackgroundSubtractorMOG2()
    with mask_video(output, source.rate) as video, write_behind(partial(coded, video), 16) as write:
        for frame in source.read():
            write(np.equal(subtractor.apply(frame.pixels), 255), frame.time)


def repeated(source, path, minutes):
    """Copy a video's packets again and again until it is this long, and count its frames."""
    count, offset = 0, 0
    with av.open(str(path), "w") as output:
        with av.open(str(source)) as file:
            stream = output.add_stream_from_template(file.streams.video[0])
            end = 60 * minutes / file.streams.video[0].time_base
        while offset < end:
            with av.open(str(source)) as file:
                packets = [packet for packet in file.demux(video=0) if packet.size]
                length = sum(packet.duration for packet in packets)
                for packet in packets:
                    packet.pts, packet.dts = packet.pts + offset, packet.dts + offset
                    packet.stream = stream
                    output.mux(packet)
            count, offset = count + len(packets), offset + length
    return count


def with_tracking_timed(raw, *arguments):
    """Run the command, and print what objects add to it: also holding the preview back for them."""
    from robustmf._video.files import export, preview, reel
    from robustmf.cli import main

    spent = Counter()

    def timed(function, part):
        def call(*given):
            began = time.thread_time()
            result = function(*given)
            spent[part] += time.thread_time() - began
            return result

        return call

    def played(self, pictures=reel.Reel.pictures):
        following = partial(timed(next, "holding"), pictures(self), None)
        while (picture := following()) is not None:
            yield picture

    export.Tracker.add = timed(export.Tracker.add, "tracks")
    for name in ("judge", "object_table", "track_table", "write_numbers"):
        setattr(export, name, timed(getattr(export, name), "tracks"))
    preview._draw = timed(preview._draw, "boxes")
    reel.Reel.add, reel.Reel.pictures = timed(reel.Reel.add, "holding"), played
    reel._RAW_BYTES *= raw == "raw"
    sys.argv[1:] = arguments
    try:
        main()
    finally:
        rest = time.process_time() - spent.total()
        parts = ", ".join(f"{part} {seconds / rest:.1%}" for part, seconds in spent.items())
        print(f"{'':28}tracking adds {spent.total() / rest:.1%} below: {parts}")


def measure(label, count, *command):
    """Run the command, print a row, and return the seconds and the peak bytes."""
    began = time.perf_counter()
    child = subprocess.Popen(list(map(str, command)))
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


def ours(label, path, count, folder, *options, program=(sys.executable, "-m", "robustmf")):
    output = folder / "-".join([path.stem, *options])
    return measure(label, count, *program, "video", path, "-o", output, "-q", *options)


def beside_mog2(folder, path):
    with av.open(str(path)) as file:
        stream = file.streams.video[0]
        count = sum(packet.size > 0 for packet in file.demux(stream))
        print(f"{count:,} frames of {stream.width} x {stream.height}, {path.name}")
    theirs, _ = measure("MOG2", count, *AGAIN, "mog2", path, folder / "mog2.mkv")
    bare, _ = ours("robustmf, no preview", path, count, folder, "--no-preview")
    whole, _ = ours("robustmf", path, count, folder)
    print(f"speed over MOG2: {theirs / whole:.2f}; without the preview: {theirs / bare:.2f}\n")


def tracking(folder, count):
    path = clip(folder, 240, 320, count)
    # "coded" is what happens late in a long clip, when the preview no longer fits on disk as it is.
    for held in ("raw", "coded"):
        ours(f"320 x 240, held {held}", path, count, folder, program=(*AGAIN, "ours", held))


def length(folder, jobs):
    short, long = (
        ours(f"{count:,} frames of 320 x 240", clip(folder, 240, 320, count), count, folder, jobs)[
            1
        ]
        for count in (1000, 10_000)
    )
    print(f"peak memory with {jobs}, long over short: {long / short:.2f}\n")


def beside_dvr_scan(folder, footage, minutes, program):
    path = folder / "repeated.mp4"
    count = repeated(footage, path, minutes)
    print(f"{count:,} frames of {footage.name}")
    theirs, _ = measure("DVR-Scan", count, program, "-i", path, "-d", folder / "dvr-scan", "-q")
    options = "--no-mask", "--no-preview", "--clips"
    mine, _ = ours("robustmf, clips alone", path, count, folder, *options)
    print(f"speed over DVR-Scan: {theirs / mine:.2f}\n")


def main():
    if sys.argv[1:3] == ["--child", "mog2"]:
        return mog2(*map(Path, sys.argv[3:]))
    if sys.argv[1:3] == ["--child", "ours"]:
        return with_tracking_timed(*sys.argv[3:])
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["speed", "tracking", "length", "4k"])
    parser.add_argument("--frames", type=int, default=1000, help="length of a generated clip")
    parser.add_argument("--jobs", type=int, nargs="+", default=[-1, 16], help="for `length`")
    parser.add_argument("--keep", type=Path, help="folder that keeps the clips for another run")
    parser.add_argument("--footage", type=Path, help="a real clip for `speed` or `events`")
    parser.add_argument("--minutes", type=float, default=10, help="how long to make it")
    parser.add_argument("--dvr-scan", default="dvr-scan", help="DVR-Scan's program")
    options = parser.parse_args()
    if "events" in options.parts and not options.footage:
        parser.error("events needs --footage")
    with tempfile.TemporaryDirectory() as temporary:
        folder = options.keep or Path(temporary)
        ours("warm-up", clip(folder, 540, 960, 40), 40, folder, "--clips")
        if "speed" in options.parts:
            beside_mog2(folder, options.footage or clip(folder, 1080, 1920, options.frames))
        if "tracking" in options.parts:
            tracking(folder, options.frames)
        if "events" in options.parts:
            beside_dvr_scan(folder, options.footage, options.minutes, options.dvr_scan)
        if "4k" in options.parts:
            beside_mog2(folder, clip(folder, 2160, 3840, options.frames // 4))
        for jobs in options.jobs if "length" in options.parts else ():
            length(folder, f"--jobs={jobs}")
    return None


if __name__ == "__main__":
    main()
