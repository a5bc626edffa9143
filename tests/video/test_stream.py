import tracemalloc
from functools import cache
from itertools import cycle, islice

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from robustmf import separate_stream, separate_video
from robustmf._video.tuning import TUNING
from robustmf.datasets import make_video
from robustmf.metrics import f_measure, rmse

WINDOW = TUNING.window[0]


@cache
def long_clip():
    return make_video(3 * WINDOW, 48, 64, color=False, random_state=0)


def test_windows_follow_slow_change_and_leave_no_seam():
    frames, mask, background = long_clip()
    time = np.linspace(0, 1, len(frames), dtype=np.float32)[:, None, None]
    drift = 80 * time * np.sin(np.arange(64) / 4 + 3 * time)
    frames = (frames + drift).astype(np.float32)
    found = separate_video(frames)
    assert not len(found.cuts)
    assert rmse(found.background, background + drift) < 6
    assert f_measure(found.mask, mask) > 0.85
    for seam in (WINDOW, 2 * WINDOW):
        near = slice(seam - 10, seam + 10)
        seamless = separate_video(frames[seam - 150 : seam + 150]).mask[140:160]
        assert f_measure(found.mask[near], mask[near]) > f_measure(seamless, mask[near]) - 0.05
        assert rmse(found.background[seam], found.background[seam - 1]) < 6


def test_the_result_does_not_depend_on_the_threads():
    for frames in (long_clip().frames, make_video(70, 120, 160, random_state=0).frames):
        one, three = (separate_video(frames, n_jobs=n_jobs) for n_jobs in (1, 3))
        assert_array_equal(one.probability, three.probability)


def test_the_model_starts_again_at_a_cut_but_not_at_a_dropped_frame():
    first, second = (make_video(n, 72, 96, random_state=n) for n in (50, 45))
    frames = np.concatenate([first.frames, second.frames[:, ::-1]])
    mask = np.concatenate([first.mask, second.mask[:, ::-1]])
    frames[20], mask[20] = 0, False
    found = separate_video(frames)
    assert found.cuts.tolist() == [50]
    assert f_measure(found.mask, mask) > 0.9


def test_chunks_cover_the_frames_in_order_though_the_source_reuses_its_buffer():
    frames = long_clip().frames

    def camera():
        buffer = frames[0].copy()
        for frame in frames:
            buffer[...] = frame
            yield buffer

    chunks = list(separate_stream(camera(), shape=(96, 128)))
    assert [chunk.start for chunk in chunks[1:]] == np.cumsum([*map(len, chunks)])[:-1].tolist()
    assert_array_equal(np.concatenate([chunk.frames for chunk in chunks]), frames)
    assert chunks[0].mask.shape == (len(chunks[0]), 96, 128)


def test_memory_does_not_grow_with_the_length():
    def peak(count):
        frames = islice(cycle(long_clip().frames), count)
        held = []
        tracemalloc.start()
        for _ in separate_stream(frames, n_jobs=1):
            held.append(tracemalloc.get_traced_memory()[0])
        tracemalloc.stop()
        return max(held)

    peak(50)
    assert peak(4000) < 1.25 * peak(1500)


def test_a_frame_of_another_size_is_named():
    with pytest.raises(ValueError, match=r"frame 2 is .* \(8, 9\)"):
        list(separate_stream([np.zeros((8, 8)), np.zeros((8, 8)), np.zeros((8, 9))]))


def test_no_frames_give_no_chunks():
    assert not list(separate_stream([]))
