from fractions import Fraction

import av
import numpy as np
import pytest
from scipy import ndimage
from video_files import decode

from robustmf._files.overlap import write_behind
from robustmf._video.files.writers import browser_video, lossless_video, mask_video
from robustmf._video.runs import Runs

TIMES = [2.0, 2.04, 2.5, 2.52, 4.0]


def write_all(writer, path, frames):
    with writer(path, Fraction(25)) as write:
        for pixels, time in zip(frames, TIMES, strict=True):
            write(pixels, time)
    return path


@pytest.mark.parametrize(
    ("channels", "dtype", "pixel_format"),
    [
        ((), np.uint8, "gray"),
        ((), np.uint16, "gray16le"),
        ((3,), np.uint8, "rgb24"),
        ((3,), np.uint16, "rgb48le"),
        ((4,), np.uint8, "rgba"),
        ((4,), np.uint16, "rgba64le"),
    ],
)
def test_lossless_video_keeps_values_odd_sizes_and_times(tmp_path, channels, dtype, pixel_format):
    frames = np.random.default_rng(0).integers(
        0, np.iinfo(dtype).max, (5, 17, 23, *channels), dtype
    )
    found, times = decode(write_all(lossless_video, tmp_path / "a.mkv", frames), pixel_format)
    np.testing.assert_array_equal(found, frames)
    assert times == pytest.approx(TIMES)


def test_masks_are_0_and_255_under_any_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    masks = np.random.default_rng(0).random((5, 17, 23)) < 0.5
    masks[[0, 2, 4]] = False
    path = write_all(
        mask_video, tmp_path.joinpath("12:30 %d.mkv").relative_to(tmp_path), [*map(Runs.of, masks)]
    )
    found, times = decode(path.absolute())
    np.testing.assert_array_equal(found, masks * 255)
    assert times == pytest.approx(TIMES)


@pytest.mark.parametrize("shape", [(1, 1), (9, 7), (5, 8), (40, 16), (61, 203), (30, 700)])
def test_masks_are_coded_to_the_very_bytes_that_ffmpeg_gives(tmp_path, shape):
    noise = np.random.default_rng(0).random((5, *shape))
    blobs = ndimage.gaussian_filter(noise[0], 4) > 0.5
    masks = np.array([blobs, noise[1] < 0.5, noise[2] < 0.01, noise[3] < 0.99, noise[4] < 2])
    masks[2:4, np.arange(shape[0]) % 11 > np.arange(shape[0]) % 4] = False
    packets = []
    for writer, frames in (
        (mask_video, [*map(Runs.of, masks)]),
        (lossless_video, masks * np.uint8(255)),
    ):
        with av.open(str(write_all(writer, tmp_path / "a.mkv", frames))) as file:
            packets.append([bytes(packet) for packet in file.demux() if packet.size])
    assert len(packets[0]) == 5
    assert packets[0] == packets[1]


@pytest.mark.parametrize("colour", [(200, 40, 90), 230])
def test_browser_video_is_padded_h264_with_true_colours(tmp_path, colour):
    frames = np.full((5, 17, 23, *np.shape(colour)), colour, np.uint8)
    path = write_all(browser_video, tmp_path / "a.mp4", frames)
    found, times = decode(path, "rgb24")
    assert found.shape == (5, 18, 24, 3)
    assert np.abs(found.astype(int) - colour).max() <= 4
    assert times == pytest.approx(TIMES)
    with av.open(str(path)) as file:
        codec = file.streams[0].codec_context
        assert (codec.name, codec.pix_fmt) == ("h264", "yuv420p")
    content = path.read_bytes()
    assert content.index(b"moov") < content.index(b"mdat")


def test_writing_behind_keeps_order_and_raises_the_last_error():
    written = []
    with pytest.raises(ZeroDivisionError), write_behind(lambda x: written.append(6 // x), 2) as put:
        for divisor in (1, 2, 3, 6, 0):
            put(divisor)
    assert written == [6, 3, 2, 1]


@pytest.mark.parametrize("writer", [browser_video, lossless_video])
@pytest.mark.parametrize("days", [1, 7])
def test_a_time_lapse_keeps_its_times(tmp_path, writer, days):
    times = [index * days * 86_400 for index in range(5)]
    with writer(tmp_path / "lapse", Fraction(1, times[1])) as write:
        for time in times:
            write(np.zeros((16, 16), np.uint8), time)
    assert decode(tmp_path / "lapse", "gray")[1] == pytest.approx(times)
