"""The rows and columns of a frame in which something happens. Only those are labelled."""

import numpy as np
from numpy import float32

from robustmf._engine.jit import compiled
from robustmf._video.model.filters import known
from robustmf._video.tuning import TUNING

_CELL, _MARGIN = 4, TUNING.margin
_LEAST, _LONE = float32(TUNING.least_score), float32(TUNING.lone_score)


@compiled
def busy_lines(
    frame: np.ndarray, expected: np.ndarray, alertness: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The runs of rows and of columns within a margin of a busy cell.

    A cell must score more if it is alone: codecs scatter lone cells, and each would add its rows
    and columns.
    """
    _, height, width = frame.shape
    scores = _cell_scores(frame, expected, alertness)
    rows, columns = np.zeros(height, np.bool_), np.zeros(width, np.bool_)
    for i in range(1, len(scores) - 1):
        for j in range(1, scores.shape[1] - 1):
            if scores[i, j] > _LEAST:
                near = max(scores[i - 1, j], scores[i + 1, j], scores[i, j - 1], scores[i, j + 1])
                if near > _LEAST or scores[i, j] > _LONE:
                    rows[max(_CELL * (i - 1) - _MARGIN, 0) : _CELL * i + _MARGIN] = True
                    columns[max(_CELL * (j - 1) - _MARGIN, 0) : _CELL * j + _MARGIN] = True
    return _runs(rows), _runs(columns)


@compiled
def _cell_scores(frame: np.ndarray, expected: np.ndarray, alertness: np.ndarray) -> np.ndarray:
    """With a border of zeros. `alertness` is 1 / deviation.

    A score is the mean squared standard misfit, plus twice the square of the mean: leaves and
    shaken edges err both ways, and a faint object one way.
    """
    _, height, width = frame.shape
    scores = np.zeros((-(-height // _CELL) + 2, -(-width // _CELL) + 2), float32)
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
        row = scores[top // _CELL + 1, 1:-1]
        for cell in range(len(row)):
            square = total = float32(0)
            for j in range(_CELL):
                square += squares[np.uint64(_CELL * cell + j)]
                total += sums[np.uint64(_CELL * cell + j)]
            row[cell] = (square + float32(2 / _CELL**2) * total * total) / float32(_CELL**2)
    return scores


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
    out: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    prior: np.ndarray,
    seen: np.ndarray,
) -> None:
    """The reverse of `taken`, with `prior` added, but for the pixels that were not seen."""
    for top, new_top, count in rows:
        for i in range(count):
            for run in range(len(columns)):
                left, new_left = columns[run, 0], columns[run, 1]
                target, shown = out[top + i, left:], seen[top + i, left:]
                source, added = values[new_top + i, new_left:], prior[top + i, left:]
                for j in range(columns[run, 2]):
                    target[j] = target[j] if np.isnan(shown[j]) else source[j] + added[j]
