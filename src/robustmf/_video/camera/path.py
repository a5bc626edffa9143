"""Whether the camera moves, and where it looks in each frame.

A tracker also follows leaves, waves and large objects, so a path is believed only if it makes
frames that are some time apart match better, block by block.
"""

from collections.abc import Sequence

import numpy as np

from robustmf._video.camera.atlas import Pictures, followed
from robustmf._video.camera.key_frame import SMALLEST_SIDE, KeyFrame
from robustmf._video.camera.warps import displacement, warped
from robustmf._video.model.filters import halved, known_or, smoothed
from robustmf._video.tuning import TUNING

_BLOCKS, _PAIRS, _DOTS = 8, 8, 16
# The width of the filters' edge effects, and of the black border that many cameras leave.
_BORDER = 5


def calm_frames(frames: Sequence[np.ndarray]) -> np.ndarray:
    """Whether a few of each frame's pixels changed no more than usual. A jolt changes most."""
    rows, columns = (max(1, side // _DOTS) for side in frames[0].shape[:2])
    dots = np.array([frame[rows // 2 :: rows, columns // 2 :: columns] for frame in frames], float)
    changes = np.nan_to_num(abs(np.diff(dots, axis=0, prepend=dots[:1])))
    changes = changes.reshape(len(frames), -1).mean(axis=1)
    return changes <= TUNING.calm_change * np.median(changes)


def camera_path(first: np.ndarray, frame: Pictures, calm: np.ndarray) -> np.ndarray | None:
    """The warp from a picture into each frame's brightness, or None if the camera stands still."""
    shape = first.shape
    if min(shape) < SMALLEST_SIDE:
        return None

    def picture(time: int) -> np.ndarray:
        return frame(time - 1) if time else first

    warps, verdicts = followed(picture, calm), []
    moves = displacement(warps, shape)
    times = np.flatnonzero(moves > TUNING.least_move)
    if len(times) < len(calm) / 2 and moves.max() < _BORDER / 4:
        return None  # Interpolating every frame would cost more than so slight a tremor does.
    for time in times[:: -max(1, len(times) // _PAIRS)]:
        # The latest frame that is far enough away for the move to show, and far enough back for
        # waves to have changed their shape; in a fast pan, no further than a key frame would be.
        into_frame = warps[time] @ np.linalg.inv(warps[:time])
        apart = displacement(into_frame, shape)
        old = np.arange(time) <= time - TUNING.rigid_frames
        telling = old & (apart > _BORDER) | (apart > TUNING.key_distance * max(shape))
        earlier = np.flatnonzero(telling).max(initial=0)
        verdicts.append(verdict(picture(earlier), picture(time), into_frame[earlier]))
    moved, fixed = verdicts.count(1), verdicts.count(-1)
    return warps[1:] if moved > 2 * fixed and moved >= len(verdicts) / 3 else None


def placed(picture: np.ndarray, frames: Sequence[np.ndarray]) -> dict[int, np.ndarray | None]:
    """By index, the frames that show some of this picture, and the warp into each if it moved."""
    if min(picture.shape) < SMALLEST_SIDE:
        pattern = picture - picture.mean()
        others = (known_or(frame - known_or(frame, 0).mean(), 0) for frame in frames)
        alike = (np.square(pattern - o).sum() < np.square([pattern, o]).sum() / 2 for o in others)
        return {index: None for index, is_alike in enumerate(alike) if is_alike}
    key, found = KeyFrame(picture), dict[int, np.ndarray | None]()
    for index, frame in enumerate(frames):
        located = key.locate(frame, np.eye(3)).warp
        has_moved = displacement(located, picture.shape) > TUNING.least_move
        warp = located if has_moved and verdict(picture, frame, located) > 0 else None
        misfits = block_misfits(picture, warped(frame[None], warp, picture.shape)[0])
        if np.mean(misfits < TUNING.block_match) >= TUNING.least_blocks:
            found[index] = warp
    return found


def verdict(first: np.ndarray, second: np.ndarray, warp: np.ndarray) -> int:
    """One if the scene moved by `warp` between two pictures, -1 if it did not, and 0 if unclear."""
    still, aligned = (
        block_misfits(first, other)
        for other in (second, warped(second[None], warp, first.shape)[0])
    )
    better, worse = (
        np.mean((a < TUNING.block_match) & (a < b / 2))
        for a, b in ((aligned, still), (still, aligned))
    )
    if max(better, worse) >= TUNING.least_blocks:
        return 1 if better > worse else -1
    # Where blur or noise spoils the fine texture, most edges may still line up.
    moved, fixed = KeyFrame(first).supports(second, warp, np.eye(3))
    return int(moved > max(TUNING.firm_support, fixed + TUNING.least_support / 2))


def block_misfits(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Each block's squared difference in texture over that texture: about one if unrelated."""
    pictures = smoothed(halved(np.array([first, second]), int(first.size > TUNING.most_pixels / 2)))
    textures = (pictures - smoothed(pictures, 3))[:, _BORDER:-_BORDER, _BORDER:-_BORDER]
    rows, columns = (max(1, side // _BLOCKS) for side in textures.shape[1:])
    height, width = textures.shape[1] // rows, textures.shape[2] // columns
    a, b = textures[:, : height * rows, : width * columns]
    change, texture = (
        values.reshape(height, rows, -1).sum(axis=1).reshape(height, width, -1).sum(axis=2)
        for values in ((a - b) ** 2, a * a + b * b)
    )
    # Neither a blank block nor a shift too slight to matter gets a vote.
    least = rows * columns * (TUNING.least_noise / 3) ** 2
    return np.nan_to_num((change + least) / (texture + least), nan=1) + TUNING.track_slack**2 / 4
