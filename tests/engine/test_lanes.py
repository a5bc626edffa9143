import numba
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from robustmf._engine.lanes import LANES, abreast, lanes, put


def rectified_line(out, first, second):
    for j in abreast(len(out)):
        line = lanes(first, j + 1) * np.float32(2) + lanes(second, j) * lanes(first, j)
        put(out, j, max(line + np.float32(3), np.float32(0)))


compiled = numba.njit(rectified_line)


@pytest.mark.parametrize("length", [LANES, LANES + 1, 5 * LANES - 1])
def test_runs_cover_an_array_and_nothing_past_it(length):
    first, second = np.float32(np.random.default_rng(0).integers(-9, 9, (2, length + 1)))
    wanted = np.maximum(2 * first[1:] + (second * first)[:-1] + 3, 0)
    for function in (rectified_line, compiled):
        out = np.full(length + 2, -1, np.float32)
        function(out[1:-1], first, second)
        assert_array_equal(out, [-1, *wanted, -1])
