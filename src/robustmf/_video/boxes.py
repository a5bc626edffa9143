"""Shrinking pictures by averaging boxes of pixels."""

from numpy import float32

from robustmf._engine.math.elementary import ZERO
from robustmf._engine.portable import Array, across, down, kernel


@kernel
def average_boxes(out: Array, pictures: Array, row_edges: Array, column_edges: Array) -> None:
    """`pictures` is (count, rows, columns, channels); `out` has its last two axes as one."""
    count, height, lanes = out.shape
    channels = pictures.shape[3]
    for line in down(count * height):
        t, i = line // height, line % height
        top, bottom = row_edges[i], row_edges[i + 1]
        for j in across(lanes):
            left, right = column_edges[j // channels], column_edges[j // channels + 1]
            total = ZERO
            for row in range(top, bottom):
                for column in range(left, right):
                    total += float32(pictures[t, row, column, j % channels])
            out[t, i, j] = total / float32((bottom - top) * (right - left))
