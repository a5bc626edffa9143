"""Masks at the frames' own size, with objects' true outlines.

Only pixels beside an edge of the working size's mask are read. Each is judged by how far its colour
is from the background's, as a share of how far the object beside it is.
"""

import numpy as np
from numpy import float32, int32, uint32, uint64

from robustmf._engine.jit import compiled, scalar
from robustmf._engine.math.elementary import HALF, ZERO
from robustmf._video.camera.warps import between, bilinear, nearest
from robustmf._video.model.detail import Enlargement
from robustmf._video.model.filters import known, mix
from robustmf._video.model.levels import Levels, color_of
from robustmf._video.tuning import TUNING

_WEIGHT, _LIMIT = float32(TUNING.outline_weight), float32(TUNING.outline_limit)
_CONTRAST = float32(TUNING.outline_contrast**2)
_OUTSIDE, _INSIDE, _EDGE = range(3)


def outlined(
    log_odds: np.ndarray,
    frame: np.ndarray,
    planes: np.ndarray,
    expected: np.ndarray,
    detail: np.ndarray,
    levels: Levels,
    warp: np.ndarray | None,
) -> np.ndarray:
    """`warp` takes the frame onto the canvas of `expected` and `detail`."""
    enlargement = Enlargement.of(frame.shape, warp)
    return _outline(
        log_odds, *levels.readable(frame), planes, expected, detail, *enlargement, warp is None
    )


@scalar
def _limited(log_odds: float32) -> float32:
    return min(max(log_odds, -_LIMIT), _LIMIT)


@compiled
def _kinds(log_odds: np.ndarray) -> np.ndarray:
    """Of each square between four working pixels."""
    kinds = np.empty((log_odds.shape[0] - 1, log_odds.shape[1] - 1), np.uint8)
    for i in range(len(kinds)):
        upper, lower, row = log_odds[i], log_odds[i + 1], kinds[i]
        for j in range(len(row)):
            count = int32(upper[j] > 0) + (upper[j + 1] > 0) + (lower[j] > 0) + (lower[j + 1] > 0)
            row[j] = _OUTSIDE if count == 0 else _INSIDE if count == 4 else _EDGE
    return kinds


@compiled
def _outline(
    log_odds: np.ndarray,
    pixels: np.ndarray,
    black: float32,
    gain: float32,
    planes: np.ndarray,
    expected: np.ndarray,
    detail: np.ndarray,
    rows: np.ndarray,
    down: np.ndarray,
    columns: np.ndarray,
    along: np.ndarray,
    warp: np.ndarray,
    is_still: bool,
) -> np.ndarray:
    kinds, mask = _kinds(log_odds), np.zeros((len(rows), len(columns)), np.bool_)
    _, height, width = expected.shape
    flat, shrink = expected.ravel(), float32(width / detail.shape[2])
    odds, colors = log_odds.ravel(), planes.reshape(3, -1)
    # The frame's first row and column in each square.
    tops, lefts = np.full(len(kinds) + 1, len(rows)), np.full(kinds.shape[1] + 1, len(columns))
    for starts, squares in ((tops, rows), (lefts, columns)):
        for place in range(len(squares) - 1, -1, -1):
            starts[squares[place]] = place

    for row in range(len(kinds)):
        busy = np.uint8(0)
        for column in range(kinds.shape[1]):
            busy |= kinds[row, column]
        top, bottom = uint64(tops[row]), uint64(tops[row + 1])
        begun = 0  # where the present run of squares that are inside began
        for column in range(kinds.shape[1] if busy else 0):
            kind = kinds[uint64(row), uint64(column)]
            if kind == _OUTSIDE:
                continue
            if kind == _INSIDE:
                begun = begun if column and kinds[row, column - 1] == _INSIDE else column
                if column + 1 == kinds.shape[1] or kinds[row, column + 1] != _INSIDE:
                    for i in range(top, bottom):
                        for j in range(uint64(lefts[begun]), uint64(lefts[column + 1])):
                            mask[i, j] = True
                continue
            left, right = uint64(lefts[column]), uint64(lefts[column + 1])
            # The surest part of the object nearby gives its colour.
            best, surest = uint64(0), float32(0)
            for v in range(max(row - 1, 0), min(row + 3, len(log_odds))):
                for u in range(max(column - 1, 0), min(column + 3, log_odds.shape[1])):
                    here = uint64(v * log_odds.shape[1] + u)
                    best, surest = here if odds[here] > surest else best, max(odds[here], surest)
            own = colors[0, best], colors[1, best], colors[2, best]
            a, b = _limited(log_odds[row, column]), _limited(log_odds[row, column + 1])
            c, d = _limited(log_odds[row + 1, column]), _limited(log_odds[row + 1, column + 1])
            for i in range(top, bottom):
                for j in range(left, right):
                    v, u = int(int32(i)), int(int32(j))
                    above, below, before, past = int32(row), down[i], int32(column), along[j]
                    if not is_still or v >= detail.shape[1] or u >= detail.shape[2]:
                        v, u = nearest(warp, i, j, detail.shape[1], detail.shape[2])
                        above, below = between((float32(v) + HALF) * shrink - HALF, height, HALF)
                        before, past = between((float32(u) + HALF) * shrink - HALF, width, HALF)
                    color, gone, contrast = color_of(pixels, i, j, black, gain), ZERO, ZERO
                    for plane in range(3):
                        at = uint32((plane * height + above) * width + before)
                        usual = (
                            bilinear(flat, at, uint32(width), past, below)
                            + detail[plane, uint64(v), uint64(u)]
                        )
                        gone += (color[plane] - usual) ** 2
                        contrast += (own[plane] - usual) ** 2
                    lead = np.sqrt(min(gone, contrast) * contrast) - HALF * contrast
                    prior = mix(mix(a, b, along[j]), mix(c, d, along[j]), down[i])
                    mask[i, j] = prior + _WEIGHT * known(lead / (contrast + _CONTRAST)) > 0
    return mask
