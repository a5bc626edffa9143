import numpy as np
import pytest

from robustmf._video.events import Event, find_events

TIMES = np.arange(60) / 10


def test_short_pauses_join_spells_and_long_ones_part_them():
    masks = np.zeros((60, 100, 200), bool)
    masks[5:10, 10:20, 30:40] = masks[15:20, 50:70, 60:70] = masks[57:, 0:5, 195:] = True
    assert find_events(masks, TIMES) == [
        Event(0.5, 2.0, x=30, y=10, width=40, height=60, peak_area=200, peak_time=1.5),
        Event(5.7, pytest.approx(6), x=195, y=0, width=5, height=5, peak_area=25, peak_time=5.7),
    ]


def test_flicker_is_no_event_but_one_large_frame_is():
    masks = np.zeros((60, 100, 200), bool)
    assert find_events(masks, TIMES) == []
    masks[:, 0, 0] = masks[5, 10:14, 10:14] = True
    assert find_events(masks, TIMES) == []
    masks[40, 20:50, 20:50] = True
    assert [event[:2] for event in find_events(masks, TIMES)] == [(4.0, 4.1)]
