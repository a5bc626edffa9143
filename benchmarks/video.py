"""Quality and speed of video separation, beside OpenCV's subtractors, on one thread.

    uv run --group bench python benchmarks/video.py [CLIPS] [--peers MOG2 GSOC] [--copies]

Under CLIPS, each NAME.mp4 has a NAME.npz with `gt` (0 background, 255 foreground, 128 ignored)
and `gt_index` (the frames that `gt` labels). Without it, clips are generated.
"""

import argparse
import io
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import av
import cv2
import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import robustmf
from robustmf.datasets import make_video
from robustmf.metrics import mask_score


class Clip(NamedTuple):
    frames: np.ndarray
    truth: np.ndarray
    labelled: np.ndarray

    def f(self, masks: np.ndarray) -> float:
        return mask_score(masks[self.labelled], self.truth == 255, self.truth != 128).f


def clips(folder: Path | None) -> Iterator[tuple[str, Clip]]:
    if folder:
        for path in sorted(folder.rglob("*.mp4")):
            with av.open(path) as video, np.load(path.with_suffix(".npz")) as labels:
                frames = np.array([f.to_ndarray(format="rgb24") for f in video.decode(video=0)])
                yield path.stem, Clip(frames, labels["gt"], labels["gt_index"])
        return
    kinds = {"colour": {}, "grey": {"color": False}, "shake": {"shake": 2}, "pan": {"pan": 1}}
    for name, options in kinds.items():
        frames, mask, _ = make_video(200, random_state=1, **options)
        yield name, Clip(frames, mask * np.uint8(255), np.arange(len(frames)))


def separated(frames: np.ndarray) -> np.ndarray:
    return robustmf.separate_video(frames, n_jobs=1).mask


def frame_by_frame(create: Callable[[], Any]) -> Callable[[np.ndarray], np.ndarray]:
    def masks(frames: np.ndarray) -> np.ndarray:
        subtractor = create()
        return np.array([subtractor.apply(frame) == 255 for frame in frames])

    return masks


METHODS = {
    "separate_video": separated,
    "live": frame_by_frame(robustmf.BackgroundSubtractor),
}
PEERS = {
    "MOG2": frame_by_frame(cv2.createBackgroundSubtractorMOG2),
    "KNN": frame_by_frame(cv2.createBackgroundSubtractorKNN),
    "GSOC": frame_by_frame(cv2.bgsegm.createBackgroundSubtractorGSOC),
    "LSBP": frame_by_frame(cv2.bgsegm.createBackgroundSubtractorLSBP),
    "MOG": frame_by_frame(cv2.bgsegm.createBackgroundSubtractorMOG),
    "CNT": frame_by_frame(cv2.bgsegm.createBackgroundSubtractorCNT),
    "GMG": frame_by_frame(cv2.bgsegm.createBackgroundSubtractorGMG),
}


def rescaled(clip: Clip, factor: float) -> Clip:
    def each(pictures: np.ndarray, how: int) -> np.ndarray:
        return np.array(
            [cv2.resize(p, None, fx=factor, fy=factor, interpolation=how) for p in pictures]
        )

    how = cv2.INTER_AREA if factor < 1 else cv2.INTER_CUBIC
    return Clip(each(clip.frames, how), each(clip.truth, cv2.INTER_NEAREST_EXACT), clip.labelled)


def compressed(frames: np.ndarray) -> np.ndarray:
    layout, file = "rgb24" if frames.ndim == 4 else "gray", io.BytesIO()
    with av.open(file, "w", "matroska") as video:
        stream = video.add_stream(
            "libx264", 25, {"crf": "28", "preset": "veryfast", "threads": "1"}
        )
        stream.codec_context.height, stream.codec_context.width = frames.shape[1:3]
        for frame in frames:
            video.mux(stream.encode(av.VideoFrame.from_ndarray(frame, layout)))
        video.mux(stream.encode())
    file.seek(0)
    with av.open(file) as video:
        return np.array([frame.to_ndarray(format=layout) for frame in video.decode(video=0)])


def thinned(clip: Clip, step: int) -> Clip:
    first = clip.labelled[0] % step
    kept = clip.labelled % step == first
    return Clip(clip.frames[first::step], clip.truth[kept], clip.labelled[kept] // step)


def filmed_from(clip: Clip, places: np.ndarray) -> Clip:
    """Four fifths of each side, at each frame's (y, x) from 0 to 1."""
    room = np.array(clip.frames.shape[1:3]) // 5
    height, width = clip.frames.shape[1:3] - room
    corners = np.rint(places.clip(0, 1) * room).astype(int)

    def each(pictures: np.ndarray, corners: np.ndarray) -> np.ndarray:
        pairs = zip(pictures, corners, strict=True)
        return np.array([p[y : y + height, x : x + width] for p, (y, x) in pairs])

    return Clip(each(clip.frames, corners), each(clip.truth, corners[clip.labelled]), clip.labelled)


def shaken(clip: Clip) -> Clip:
    return filmed_from(clip, np.random.default_rng(0).normal(0.5, 0.15, (len(clip.frames), 2)))


def panned(clip: Clip) -> Clip:
    return filmed_from(clip, (1 + np.sin(np.arange(len(clip.frames))[:, None] / [25, 10])) / 2)


COPIES = {
    "original": lambda clip: clip,
    "turned over": lambda c: Clip(c.frames[:, ::-1, ::-1], c.truth[:, ::-1, ::-1], c.labelled),
    "reversed": lambda c: Clip(c.frames[::-1], c.truth, len(c.frames) - 1 - c.labelled),
    "size x 0.75": lambda clip: rescaled(clip, 0.75),
    "size x 1.5": lambda clip: rescaled(clip, 1.5),
    "H.264": lambda clip: clip._replace(frames=compressed(clip.frames)),
    "every third": lambda clip: thinned(clip, 3),
    "shaken": shaken,
    "panned": panned,
}


def beside_peers(folder: Path | None, peers: list[str]) -> pd.DataFrame:
    methods = METHODS | {name: PEERS[name] for name in peers}
    for masks_of in METHODS.values():
        masks_of(make_video(20, 240, 320, shake=2).frames)
    scores, seconds = {}, dict.fromkeys(methods, 0.0)
    for name, clip in clips(folder):
        scores[name] = {}
        for method, masks_of in methods.items():
            began = time.process_time()
            masks = masks_of(clip.frames)
            seconds[method] += time.process_time() - began
            scores[name][method] = clip.f(masks)
    table = with_mean(scores)
    table.loc["CPU seconds"] = seconds
    return table


def on_copies(folder: Path | None) -> pd.DataFrame:
    def f(clip: Clip) -> float:
        return clip.f(separated(clip.frames))

    return with_mean(
        {
            name: {kind: f(copy(clip)) for kind, copy in COPIES.items()}
            for name, clip in clips(folder)
        }
    )


def with_mean(scores: dict[str, dict[str, float]]) -> pd.DataFrame:
    table = pd.DataFrame(scores).T
    table.loc["mean F"] = table.mean()
    return table


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("clips", type=Path, nargs="?")
    parser.add_argument("--copies", action="store_true", help="score altered copies instead")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=["MOG2", "KNN", "GSOC"])
    options = parser.parse_args()
    cv2.setNumThreads(1)
    with threadpool_limits(1):
        folder = options.clips
        table = on_copies(folder) if options.copies else beside_peers(folder, options.peers)
    print(table.round(3).to_string())
