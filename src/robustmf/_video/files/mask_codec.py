"""Masks as frames of FFV1 version 1, as RFC 9043 defines it.

FFmpeg's encoder predicts every pixel in turn, which at 1080p takes longer than finding the mask.
Nearly all of a mask repeats the line above, so this one skips ahead, and writes the same bytes.
"""

import numpy as np
from numba.extending import register_jitable

from robustmf._engine.jit import compiled
from robustmf._video.runs import Runs

# A key frame of 8-bit grey with Golomb-Rice codes, and the usual table of 11 levels for contexts.
_HEADER = bytes.fromhex("9aebed23a4925f5ba339fa23d707345be21224")
# The log of the run length that one bit stands for, at each step of the run coder.
_RUN_BITS = np.r_[np.repeat(np.arange(4), 4), np.repeat(np.arange(4, 8), 2), np.arange(8, 25)]
_CONTEXTS = 1 + 1 + 11 + 121


def coded_mask(mask: Runs) -> bytes:
    """A mask as a packet that decodes to 0 and 255."""
    lines = np.zeros((2, 8 * (mask.shape[1] // 8 + 3)), np.uint8)
    bits = _bits(mask.spans, *mask.shape, lines, lines.view(np.int64))
    return _HEADER + np.packbits(bits).tobytes()


@compiled
def _bits(
    spans: np.ndarray, height: int, width: int, lines: np.ndarray, words: np.ndarray
) -> np.ndarray:
    """`lines` has room for two of the mask's from column 8 on; `words` is the same memory."""
    bits, step, stop, span, blank_rows = [False][:0], 0, 8 + width, 0, 2
    states = np.zeros((_CONTEXTS, 4), np.int64)
    states[:, 0], states[:, 1] = 1, 4
    for row in range(height):
        line, above = lines[row % 2], lines[1 - row % 2]
        if blank_rows < 2:
            line[:] = 0
        blank_rows += 1
        while span < len(spans) and spans[span, 0] == row:
            line[8 + spans[span, 1] : 8 + spans[span, 2]] = 1
            span, blank_rows = span + 1, 0
        line[7], above[stop] = above[8], above[stop - 1]
        x, run = 8, -1  # The pixels predicted exactly since a run began, or -1 outside one.
        if blank_rows >= 3:
            x, run = stop, width
        while x < stop:
            if run >= 0 and x % 8 == 0 and line[x - 1] == above[x - 1]:
                while x + 8 < stop and words[0, x // 8] == words[1, x // 8]:
                    x, run = x + 8, run + 8
            left, here = _level(line[x - 1]), _level(line[x])
            corner, top, ahead = _level(above[x - 1]), _level(above[x]), _level(above[x + 1])
            # In 8 bits 255 is -1, so each difference has the opposite sign.
            context = (corner - left) + 11 * (top - corner) + 121 * (ahead - top)
            error = min(max(left + top - corner, min(left, top)), max(left, top)) - here
            error, x = -error if context < 0 else error, x + 1
            if context == 0:
                run = max(run, 0)
            if run >= 0 and error == 0:
                run += 1
                continue
            if run >= 0:
                run, step = _put_whole_steps(bits, run, step)
                _put(bits, 1 + _RUN_BITS[step], run)
                run, step, error = -1, max(step - 1, 0), min(error, 0)
            _put_error(bits, states[abs(context)], error)
        run, step = _put_whole_steps(bits, run, step)
        if run > 0:
            bits.append(True)
    return np.array(bits)


@register_jitable
def _level(value: np.uint8) -> int:
    return 1 if value else 0


@register_jitable
def _put(bits: list[bool], count: int, value: int) -> None:
    for place in range(count - 1, -1, -1):
        bits.append(value >> place & 1 == 1)


@register_jitable
def _put_whole_steps(bits: list[bool], run: int, step: int) -> tuple[int, int]:
    while run >= 1 << _RUN_BITS[step]:
        run, step = run - (1 << _RUN_BITS[step]), step + 1
        bits.append(True)
    return run, step


@register_jitable
def _put_error(bits: list[bool], state: np.ndarray, error: int) -> None:
    """An adaptive Golomb-Rice code. A mask's errors are too small to need its escape."""
    count, total, drift, bias = state[0], state[1], state[2], state[3]
    error, k = error - bias, 0
    while count << k < total:
        k += 1
    signed = ~error if 2 * drift + count < 0 else error
    code = 2 * signed if signed >= 0 else -2 * signed - 1
    _put(bits, (code >> k) + k + 1, (1 << k) + code % (1 << k))

    total, drift = total + abs(error), drift + error
    if count == 128:
        count, total, drift = count >> 1, total >> 1, drift >> 1
    count += 1
    if drift <= -count:
        bias, drift = bias - 1, max(drift + count, 1 - count)
    elif drift > 0:
        bias, drift = bias + 1, min(drift - count, 0)
    state[0], state[1], state[2], state[3] = count, total, drift, bias
