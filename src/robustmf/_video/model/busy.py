"""The rows and columns of a frame in which something happens. Only those are labelled."""

import numpy as np
from numpy import float32

from robustmf._engine.jit import compiled
from robustmf._video.model.filters import known

_CELL = 4


@compiled
def busy_lines(
    frame: np.ndarray, expected: np.ndarray, alertness: np.ndarray, least: float32, margin: int
) -> tuple[np.ndarray, np.ndarray]:
    """The runs of rows and of columns within `margin` of a cell that scores more than `least`.

    A cell's score is its mean squared standard misfit, plus twice the square of the mean: leaves
    and shaken edges err both ways, and a faint object one way. `alertness` is 1 / deviation.
    """
    _, height, width = frame.shape
    rows, columns = np.zeros(height, np.bool_), np.zeros(width, np.bool_)
    squares, sums = np.zeros(width + _CELL, float32), np.zeros(width + _CELL, float32)
    for top in range(0, height, _CELL):
        for j in range(width):
            squares[j] = sums[j] = 0
        for i in range(top, min(top + _CELL, height)):
            for j in range(width):
                score = known((frame[0, i, j] - expected[0, i, j]) * alertness[0, i, j])
                color = (frame[1, i, j] - expected[1, i, j]) ** 2
                color += (frame[2, i, j] - expected[2, i, j]) ** 2
                squares[j] += score * score + known(color) * alertness[1, i, j] ** 2
                sums[j] += score
        last = 0
        for left in range(0, width, _CELL):
            square = total = float32(0)
            for j in range(_CELL):
                square, total = (
                    square + squares[np.uint64(left + j)],
                    total + sums[np.uint64(left + j)],
                )
            if square + float32(2 / _CELL**2) * total * total > least * float32(_CELL**2):
                for j in range(max(left - margin, last), min(left + _CELL + margin, width)):
                    columns[j] = True
                last = left + _CELL + margin
        for i in range(max(top - margin, 0), min(top + _CELL + margin, height) if last else 0):
            rows[i] = True
    return _runs(rows), _runs(columns)


@compiled
def _runs(chosen: np.ndarray) -> np.ndarray:
    """For each run of chosen lines: its first line, its first among the chosen, and its length."""
    runs, count, total = np.zeros((len(chosen), 3), np.uint64), 0, 0
    for index in range(len(chosen)):
        if chosen[index]:
            if not (index and chosen[index - 1]):
                runs[count, 0], runs[count, 1] = index, total
                count += 1
            runs[count - 1, 2] += 1
            total += 1
    return runs[:count]


def taken(pictures: tuple[np.ndarray, ...], rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Those rows and columns of each picture's three planes, closed up, with a border of NaN."""
    height, width = int(rows[-1, 1] + rows[-1, 2]), int(columns[-1, 1] + columns[-1, 2])
    out = np.empty((len(pictures), 3, height + 2, width + 2), float32)
    for index, picture in enumerate(pictures):
        _take(out[index], picture, rows, columns)
    return out.reshape(-1, height + 2, width + 2)


@compiled
def _take(out: np.ndarray, picture: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> None:
    height, width, one = out.shape[1] - 2, out.shape[2] - 2, np.uint64(1)
    for plane in range(3):
        source, target = picture[plane], out[plane]
        for j in range(width + 2):
            target[0, j] = target[height + 1, j] = np.nan
        for i in range(height + 2):
            target[i, 0] = target[i, width + 1] = np.nan
        for run in range(len(columns)):
            left, new_left, count = columns[run, 0], columns[run, 1] + one, columns[run, 2]
            for band in range(len(rows)):
                top, new_top = rows[band, 0], rows[band, 1] + one
                for i in range(rows[band, 2]):
                    for j in range(count):
                        target[new_top + i, new_left + j] = source[top + i, left + j]


@compiled
def put_back(
    out: np.ndarray, rows: np.ndarray, columns: np.ndarray, values: np.ndarray, seen: np.ndarray
) -> None:
    """The reverse of `taken`, but for the pixels that were not seen."""
    for top, new_top, count in rows:
        for i in range(count):
            for run in range(len(columns)):
                left, new_left = columns[run, 0], columns[run, 1]
                target, shown, source = (
                    out[top + i, left:],
                    seen[top + i, left:],
                    values[new_top + i, new_left:],
                )
                for j in range(columns[run, 2]):
                    target[j] = target[j] if np.isnan(shown[j]) else source[j]
