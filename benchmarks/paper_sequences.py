"""The paper's real sequences, and how a background is scored without knowing the true one."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from robustmf._files.frames.open import open_frames

NAMES = ("hall", "waterSurface", "wavingTrees")
# Grey levels from a pixel's median over time at which it counts as covered by an object.
COVERED = 40


class Sequence(NamedTuple):
    frames: np.ndarray  # grey
    labels: np.ndarray | None  # 0 for background, 255 for foreground; the rest is ignored
    labelled: np.ndarray | None  # the indexes of their frames

    def ghost(self, background: np.ndarray) -> float:
        """The share of the objects' contrast that a background keeps: 0 for none, 1 for all.

        The median over time stands in for the scene, as objects cover most pixels only briefly.
        """
        scene = np.median(self.frames, axis=0)
        contrast = self.frames - scene
        covered = abs(contrast) > COVERED
        if self.labels is not None:  # Leaves that sway are as far out as objects.
            covered = np.zeros_like(covered)
            covered[self.labelled] = self.labels == 255
        kept, contrast = (background - scene)[covered], contrast[covered]
        return float(kept @ contrast / (contrast @ contrast))


def load(folder: Path, name: str, most_frames: int) -> Sequence:
    """Read the end of the video, folder of pictures or npz of `frames` whose name ends in `name`.

    An npz of that name may also hold labels, as `gt` and `gt_index`.
    """
    paths = [p for p in sorted(folder.rglob("*")) if _plain(p.stem).endswith(_plain(name))]
    arrays = {key: array for p in paths if p.suffix == ".npz" for key, array in np.load(p).items()}
    clips = [path for path in paths if path.suffix != ".npz"]
    if "frames" not in arrays and not clips:
        raise SystemExit(f"{folder} has no sequence whose name ends in {name}")
    frames = arrays.get("frames")
    if frames is None:
        frames = np.array([frame.pixels for frame in open_frames(clips[0]).read()])
    if frames.ndim == 4:
        frames = np.rint(frames @ [0.299, 0.587, 0.114]).astype(np.uint8)
    first = max(len(frames) - most_frames, 0)
    kept = arrays.get("gt_index", np.zeros(0)) >= first
    if not kept.any():
        return Sequence(frames[first:], None, None)
    return Sequence(frames[first:], arrays["gt"][kept], arrays["gt_index"][kept] - first)


def _plain(name: str) -> str:
    return name.lower().replace("_", "")
