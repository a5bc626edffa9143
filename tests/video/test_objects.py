import numpy as np
import pytest
from moving_masks import crossing, identity_f1
from scipy import ndimage

from robustmf._video.objects.blobs import find_blobs
from robustmf._video.objects.tables import find_objects, track_table
from robustmf._video.runs import Runs


def walk(masks, top, left, speed, size=(20, 12), frames=slice(None)):
    for step, mask in enumerate(masks[frames]):
        x = round(left + speed * step)
        mask[top : top + size[0], max(x, 0) : max(x + size[1], 0)] = True
    return masks


def empty(count=80):
    return np.zeros((count, 120, 200), bool)


@pytest.mark.parametrize("shape", [(3, 1, 1), (4, 9, 7), (2, 16, 16), (3, 31, 45)])
@pytest.mark.parametrize("share", [0, 0.3, 0.6, 1])
def test_blobs_are_those_of_scipys_labelling(shape, share):
    masks = np.random.default_rng(0).random(shape) < share
    expected = []
    for frame, mask in enumerate(masks):
        labels, _ = ndimage.label(mask, np.ones((3, 3)))
        for label, (down, across) in enumerate(ndimage.find_objects(labels), 1):
            y, x = np.nonzero(labels == label)
            box = across.start, down.start, across.stop, down.stop
            expected.append((frame, *box, x.mean(), y.mean(), len(x)))
    np.testing.assert_allclose(find_blobs([*map(Runs.of, masks)]).tolist(), expected, rtol=1e-6)


@pytest.mark.parametrize(("rough", "bar"), [(False, 0.95), (True, 0.9)])
def test_ten_objects_that_cross_keep_their_identities(rough, bar):
    scenes = [crossing(seed, rough=rough) for seed in range(100, 108)]
    tables = [find_objects(masks, np.arange(len(masks)) / 25) for masks, _ in scenes]
    assert np.mean([table.merged.mean() for table in tables]) > 0.15
    assert (
        np.mean([identity_f1(t, centres) for t, (_, centres) in zip(tables, scenes, strict=True)])
        >= bar
    )


def test_one_object_gives_its_exact_box_centre_and_path():
    table = find_objects(walk(empty(), 30, 10, 2), np.arange(80) / 10)
    assert table.iloc[5].tolist() == [6, 0.5, 1, 20, 30, 12, 20, 25.5, 39.5, 240, False]
    assert table.iloc[-1][["x", "width"]].tolist() == [168, 12]
    tracks = track_table({name: table[name].to_numpy() for name in table})
    assert [column.item() for column in tracks.values()] == pytest.approx(
        [1, 0, 7.9, 80, 15.5, 39.5, 173.5, 39.5, 158, 20, 240]
    )


@pytest.mark.parametrize("pole", [3, 12, 30])
@pytest.mark.parametrize("width", [12, 40])
def test_a_track_survives_going_behind_something(pole, width):
    masks = walk(empty(), 30, 0, 2, (20, width))
    masks[:, :, 90 : 90 + pole] = False
    table = find_objects(masks)
    assert set(table.track) == {1}
    assert len(table) >= masks.any(axis=(1, 2)).sum() - 2


def test_twins_that_meet_head_on_pass_through_each_other():
    table = find_objects(walk(walk(empty(), 30, 10, 2), 30, 170, -2))
    for _, own in table.groupby("track"):
        np.testing.assert_allclose(np.abs(np.diff(own.center_x)), 2, atol=1)
        assert len(own) == 80
        assert own.merged.any()


def test_someone_who_stops_for_minutes_is_one_track():
    masks = walk(empty(), 30, 10, 2)
    table = find_objects(masks[np.r_[:40, [40] * 3000, 40:80]], np.arange(3080) / 25)
    assert (set(table.track), len(table)) == ({1}, 3080)


def test_an_object_that_comes_apart_for_a_while_keeps_its_whole_box():
    masks = walk(empty(), 30, 10, 2, (60, 20))
    masks[20:50, 55:60] = masks[60, 40:42] = False
    table = find_objects(masks)
    assert table.track.tolist() == [1] * 80
    np.testing.assert_allclose(table.height, 60, atol=1)
    np.testing.assert_array_equal(table.area, masks.sum(axis=(1, 2)))


def test_two_that_come_in_touching_are_two_from_the_start():
    table = find_objects(walk(walk(empty(), 30, 20, 1.5), 36, 15, 1.3, (16, 12)))
    assert table.groupby("track").size().tolist() == [80, 80]
    slow, fast = sorted((own for _, own in table.groupby("track")), key=lambda own: own.x.iloc[-1])
    for own, left, speed, middle in ((fast, 20, 1.5, 39.5), (slow, 15, 1.3, 43.5)):
        np.testing.assert_allclose(own.center_x, left + 5.5 + speed * np.arange(80), atol=1)
        np.testing.assert_allclose(own.center_y, middle, atol=1)
        assert own.merged[:30].all()
        assert not own.merged[50:].any()


def test_someone_who_gets_out_of_a_car_was_not_in_view_before():
    masks = np.zeros((90, 120, 200), bool)
    walk(masks, 30, 0, 2, (30, 50), slice(0, 30))
    masks[30:] = masks[29]
    walk(masks, 35, 96, 2, (25, 12), slice(50, 90))
    assert find_objects(masks).groupby("track").frame.min().tolist() == pytest.approx(
        [1, 54], abs=4
    )


def test_small_things_that_move_further_than_their_size_are_followed():
    masks = np.zeros((30, 300, 700), bool)
    for top in (50, 150, 250):
        walk(masks, top, 10, 21, (6, 6))
    assert find_objects(masks).groupby("track").size().tolist() == [30] * 3


@pytest.mark.parametrize("repeats", [2, 5])
def test_a_recorder_that_repeats_each_picture_loses_no_track(repeats):
    masks = walk(empty(24), 30, 4, 7, (8, 14)).repeat(repeats, axis=0)
    assert find_objects(masks).groupby("track").size().tolist() == [24 * repeats]


def test_two_that_pass_a_fixture_in_turn_do_not_share_its_track():
    masks = np.zeros((200, 120, 200), bool)
    masks[:, 30:44, :10] = True
    walk(masks, 30, 100, -3, (14, 16), slice(0, 60))
    walk(masks, 30, -16, 3, (14, 16), slice(140, 200))
    lives = find_objects(masks).groupby("track").frame.agg(["min", "max"])
    np.testing.assert_allclose(lives, [[1, 35], [146, 200]], atol=6)


def test_specks_and_shadows_get_no_track():
    masks = walk(empty(), 30, 10, 2, (40, 20))
    walk(masks, 73, 40, 2, (6, 20), slice(15, 50))
    noise = np.random.default_rng(0).random(masks.shape) < 5e-4
    masks |= ndimage.binary_dilation(noise, np.ones((1, 2, 3)))
    assert find_objects(masks).groupby("track").size().tolist() == [80]
    as_opencv = walk(empty(), 30, 10, 2) * np.uint8(255) + walk(empty(), 90, 10, 2) * np.uint8(127)
    assert set(find_objects(iter(as_opencv)).y) == {30}


def test_what_stays_in_place_is_listed_on_request_and_a_cut_ends_every_track():
    still = walk(empty(), 30, 10, 0)
    assert find_objects(still).empty
    assert find_objects(still, min_travel=0, cuts=[30]).groupby("track").size().tolist() == [30, 50]


def test_no_masks_and_bad_ones():
    assert list(find_objects([])) == list(find_objects(walk(empty(), 30, 10, 2)))
    for masks, times, cause in (
        (empty(3), [0, 1], "2 times but more masks"),
        (empty(1), [0, 1], "1 masks but 2 times"),
        (empty(2), [1, 0], "rising order"),
        (empty(2)[0], None, "2-D"),
        ([np.zeros((4, 4)), np.zeros((4, 5))], None, r"mask 1 has shape \(4, 5\)"),
    ):
        with pytest.raises(ValueError, match=cause):
            find_objects(masks, times)
