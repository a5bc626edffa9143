import numpy as np
import pytest
from moving_masks import clock_face
from scipy import ndimage

from robustmf import find_events, find_objects
from robustmf._video.events import Event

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


def test_options_shape_the_events():
    masks = np.zeros((60, 100, 200), bool)
    masks[5:10, 10:40, 30:60] = masks[15:30, 50:90, 60:100] = masks[50:54, 10:60, 100:150] = True

    def starts(**options):
        return [event.start for event in find_events(masks, TIMES, **options)]

    assert starts() == [0.5, 5]
    assert starts(merge_gap=0) == starts(merge_gap=0.5) == [0.5, 1.5, 5]
    assert starts(merge_gap=2.1) == starts(min_duration=0.5) == [0.5]
    assert starts(min_area=1000) == [1.5, 5]


@pytest.mark.parametrize("size", [9, 14, 22])
@pytest.mark.parametrize("ticks_a_second", [1, 10])
def test_a_clock_is_no_event_and_keeps_none_going_that_leaves_across_it(size, ticks_a_second):
    times = np.arange(300) / 10
    faces = np.array([clock_face(3585 + t * ticks_a_second, (240, 320), size) for t in times])
    masks = ndimage.binary_dilation(faces != np.median(faces, axis=0), np.ones((1, 2, 2)))
    assert find_events(masks, times) == []
    assert find_objects(masks, times).empty
    assert len(find_events(masks, times, min_travel=0)) == 1
    for step in range(40):
        masks[100 + step, max(160 - 5 * step, 0) : 200 - 5 * step, 30:70] = True
    assert [event[:2] for event in find_events(masks, times)] == [pytest.approx((10, 14), abs=0.5)]
    assert find_objects(masks, times).track.nunique() == 1


def test_the_smallest_thing_is_an_event_if_it_goes_somewhere():
    masks = np.zeros((60, 540, 960), bool)
    for step in range(30):
        masks[10 + step, 200:204, 100 + 3 * step : 104 + 3 * step] = True
    assert [event[:2] for event in find_events(masks, TIMES)] == [(1, 4)]


def test_a_spot_far_smaller_than_the_clips_objects_is_a_speck():
    masks = np.zeros((60, 100, 200), bool)
    masks[50:55, 5:10, 5:10] = True
    assert [event.start for event in find_events(masks, TIMES)] == [5]
    for step in range(20):
        masks[step, 40:80, 5 * step : 5 * step + 20] = True
    assert [event.start for event in find_events(masks, TIMES)] == [0]
