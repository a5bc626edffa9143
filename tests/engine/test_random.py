import numpy as np
import pytest
from scipy import stats

from robustmf._engine.math.random import Stream, normals, random_words, swapped, threefry, uniform
from robustmf._engine.math.random_arrays import standard_normal, standard_uniform

KEY = Stream(seed=7, chain=0, sweep=1).key(0)
# A test of a right generator fails at this level for one seed in 10,000.
LEVEL = 1e-4


def words(text):
    return tuple(np.uint32(int(word, 16)) for word in text.split())


# From the known-answer vectors of Random123 (Salmon and others, 2011).
@pytest.mark.parametrize(
    ("counter", "key", "answer"),
    [
        ("0 0 0 0", "0 0 0 0", "531c7e4f 39491ee5 2c855a92 3d6abf9a"),
        ("ffffffff " * 4, "ffffffff " * 4, "c4189358 1c9cc83a d5881c67 6a0a89e0"),
        (
            "243f6a88 85a308d3 13198a2e 03707344",
            "a4093822 299f31d0 082efa98 ec4e6c89",
            "4aa71d8f 734738c2 431fc6a8 ae6debf1",
        ),
    ],
)
def test_threefry_gives_the_published_answers(counter, key, answer):
    assert threefry(words(counter), words(key)) == words(answer)


def test_compiled_draws_are_the_plain_ones():
    start = 2**32 - 20
    template = np.empty((8, 40))
    uniforms, gaussians = (
        standard_uniform(template, KEY, start),
        standard_normal(template, KEY, start),
    )
    for lane in range(40):
        bits = random_words(KEY, 1, start + lane, 0)
        np.testing.assert_allclose(uniforms[4:, lane], [uniform(word) for word in bits], rtol=1e-6)
        plain = [*normals(*bits[:2]), *normals(*bits[2:])]
        np.testing.assert_allclose(gaussians[4:, lane], plain, rtol=1e-5)


def test_uniforms_never_reach_either_end():
    assert 0 < uniform(np.uint32(0)) < uniform(np.uint32(2**32 - 1)) < 1


def test_distributions_hold_into_the_tails():
    template = np.empty((1000, 4000))
    assert stats.kstest(standard_uniform(template[:50], KEY).ravel(), "uniform").pvalue > LEVEL
    draws = standard_normal(template, KEY)
    right = [1e-4, 1e-2, *np.arange(0.25, 4.3, 0.25), np.inf]
    edges = np.r_[-np.flip(right), 0, right]
    expected = np.diff(stats.norm.cdf(edges)) * draws.size
    assert stats.chisquare(np.histogram(draws, edges)[0], expected).pvalue > LEVEL


@pytest.mark.parametrize("power", [1, 2])
def test_rows_lanes_and_streams_are_uncorrelated(power):
    template = np.empty((256, 1024))
    draws = standard_normal(template, KEY)
    others = [np.roll(draws, shift, axis) for shift in (1, 2, 3, 4, 16) for axis in (0, 1)]
    keys = [Stream(8, 0, 1).key(0), Stream(7, 1, 1).key(0), Stream(7, 0, 2).key(0)]
    others += [standard_normal(template, key) for key in (*keys, Stream(7, 0, 1).key(1))]
    for other in others:
        correlation = np.corrcoef(draws.ravel() ** power, other.ravel() ** power)[0, 1]
        assert abs(correlation) * np.sqrt(draws.size) < 4.5


def test_a_swapped_word_is_independent_of_the_word():
    word = random_words(KEY, 0, np.arange(400_000), 0)[0]
    cells = np.bincount((word >> 26) * 64 + (swapped(word) >> 26), minlength=64**2)
    assert stats.chisquare(cells).pvalue > LEVEL


def test_streams_do_not_overlap_on_huge_matrices_or_long_runs():
    """Among these 2 million draws of 64 bits, a chance repeat has odds of 1e-7."""
    lanes = (np.array([0, 2**24, 2**31, 2**32, 2**33, 2**40])[:, None] + np.arange(2**13)).ravel()
    streams = [Stream(7, 0, 0), Stream(7, 0, 1), Stream(7, 1, 0), Stream(8, 0, 0)]
    streams += [Stream(7, 0, 2**16), Stream(7, 0, 2**31), Stream(7, 1, 1)]
    blocks = [
        random_words(stream.key(use), row, lanes, 0)
        for stream in streams
        for use in (0, 1)
        for row in (0, 1, 2**16)
    ]
    draws = np.sort(np.concatenate([a.astype(np.uint64) << 32 | b for a, b, _, _ in blocks]))
    assert len(draws) > 2_000_000
    assert (draws[1:] != draws[:-1]).all()


def test_draws_do_not_depend_on_the_tiling():
    whole = standard_normal(np.empty((7, 100)), KEY)
    parts = [
        standard_normal(np.empty((7, width)), KEY, start) for start, width in ((0, 33), (33, 67))
    ]
    np.testing.assert_allclose(np.hstack(parts), whole, rtol=1e-5)
