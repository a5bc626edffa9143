"""Colour conversion, smoothing, resampling and sorting of stacks of pictures."""

from numpy import float32

from robustmf._engine.jit import scalar
from robustmf._engine.math.elementary import HALF
from robustmf._engine.portable import Array, across, down, kernel

THIRD, QUARTER = float32(1 / 3), float32(1 / 4)


@scalar
def mix(first: float32, second: float32, share: float32) -> float32:
    return first + share * (second - first)


@kernel
def split_colors(planes: Array, pixels: Array, black: float32, gain: float32) -> None:
    """Turn each frame's run of R, G, B values into planes of brightness and two chroma axes."""
    for frame in down(len(planes)):
        # LLVM would check the three planes for overlap over all frames at once, find some, and run
        # the loop without vectors. It cannot see through the remainder.
        t = frame % len(pixels)
        for j in across(planes.shape[2]):
            red, green = float32(pixels[t, 3 * j]), float32(pixels[t, 3 * j + 1])
            blue = float32(pixels[t, 3 * j + 2])
            planes[t, 0, j] = gain * (THIRD * (red + green + blue) - black)
            planes[t, 1, j] = gain * HALF * (red - blue)
            planes[t, 2, j] = gain * (HALF * green - QUARTER * (red + blue))


@kernel
def halve(out: Array, pictures: Array) -> None:
    """Average blocks of 2 x 2 pixels. An odd last row or column is left out."""
    count, height, width = out.shape
    for line in down(count * height):
        t, i = line // height, line % height
        upper, lower, target = pictures[t, 2 * i], pictures[t, 2 * i + 1], out[t, i]
        for j in across(width):
            target[j] = QUARTER * (
                upper[2 * j] + upper[2 * j + 1] + lower[2 * j] + lower[2 * j + 1]
            )


@scalar
def _mean_of_nine(above: Array, row: Array, below: Array, a: int, b: int, c: int) -> float32:
    total = above[a] + row[a] + below[a] + above[b] + row[b] + below[b]
    return (total + above[c] + row[c] + below[c]) * float32(1 / 9)


@kernel
def smooth(out: Array, pictures: Array) -> None:
    """Average each pixel with its eight neighbours, repeating the edges."""
    count, height, width = out.shape
    for line in down(count * height):
        t, i = line // height, line % height
        above, below = pictures[t, max(i - 1, 0)], pictures[t, min(i + 1, height - 1)]
        row, target = pictures[t, i], out[t, i]
        for j in across(width - 2):
            target[j + 1] = _mean_of_nine(above, row, below, j, j + 1, j + 2)
        for side in across(2):
            j = side * (width - 1)
            target[j] = _mean_of_nine(above, row, below, max(j - 1, 0), j, min(j + 1, width - 1))


@kernel
def stretch_rows(out: Array, rows: Array, before: Array, after: Array, shares: Array) -> None:
    """Interpolate along each row, between the columns `before` and `after`."""
    for i in down(out.shape[0]):
        for j in across(out.shape[1]):
            out[i, j] = mix(rows[i, before[j]], rows[i, after[j]], shares[j])


@kernel
def stretch_columns(
    out: Array, pictures: Array, before: Array, after: Array, shares: Array
) -> None:
    """Interpolate down each picture, between the rows `before` and `after`."""
    count, height, width = out.shape
    for line in down(count * height):
        t, i = line // height, line % height
        upper, lower, share = pictures[t, before[i]], pictures[t, after[i]], shares[i]
        for j in across(width):
            out[t, i, j] = mix(upper[j], lower[j], share)


@kernel
def sort_frames(frames: Array, network: Array) -> None:
    """Sort each pixel's values over time, by putting each pair of `network` in order."""
    for i in down(frames.shape[1]):
        for step in range(len(network)):
            low, high = frames[network[step, 0], i], frames[network[step, 1], i]
            for j in across(frames.shape[2]):
                low[j], high[j] = min(low[j], high[j]), max(low[j], high[j])
