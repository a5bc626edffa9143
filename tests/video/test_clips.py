from fractions import Fraction

import av
import numpy as np
import pytest
from typer.testing import CliRunner
from video_files import decode, encode

from robustmf._files.display import Display
from robustmf._files.frames.open import open_frames
from robustmf._video.files.clips import write_clips
from robustmf.cli import app

RATE = 48_000
FRAMES = np.broadcast_to(
    (2 * np.arange(100, dtype=np.uint8) + 20)[:, None, None, None], (100, 48, 64, 3)
)


def with_sound(codec):
    """Four seconds of silence, with a beep from 2.0 s to 2.2 s."""

    def prepare(file, _):
        stream = file.add_stream(codec, RATE, layout="mono")
        stream.bit_rate = 64_000
        samples = np.zeros((1, 4 * RATE), np.int16)
        samples[0, 2 * RATE : 11 * RATE // 5] = 20_000 * np.sin(np.arange(RATE // 5) / 9)
        for first in range(0, 4 * RATE, RATE // 25):
            frame = av.AudioFrame.from_ndarray(
                samples[:, first : first + RATE // 25], "s16", "mono"
            )
            frame.sample_rate, frame.pts, frame.time_base = RATE, first, Fraction(1, RATE)
            file.mux(stream.encode(frame))
        file.mux(stream.encode())

    return prepare


def beep_time(path):
    with av.open(str(path)) as file:
        for frame in file.decode(audio=0):
            values = frame.to_ndarray()
            if np.abs(values).max() > (0.1 if values.dtype.kind == "f" else 3000):
                return frame.time
    return None


def indexes(path):
    return [round((frame.pixels.mean() - 19.5) / 2) for frame in open_frames(path).read()]


def clips_of(source, folder, spans=((0.2, 0.6), (1.9, 2.5)), padding=0.3):
    return write_clips(source, spans, padding, folder / "clips", Display(FRAMES))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("name", "codec", "sound", "suffix"),
    [
        ("a.mp4", "libx264", "aac", ".mp4"),
        ("a.mov", "libx264", "pcm_alaw", ".mov"),
        ("a.mkv", "libx264", "flac", ".mkv"),
        ("a.webm", "libvpx", "libopus", ".mkv"),
        ("a.avi", "libx264", "pcm_s16le", ".avi"),
        ("a.avi", "mjpeg", "pcm_s16le", ".avi"),
        ("a.ts", "libx264", "aac", ".mp4"),
        ("a.flv", "libx264", "aac", ".mp4"),
        ("a.wmv", "wmv2", "wmav2", ".wmv"),
        ("a.mpg", "mpeg2video", "mp2", ".mpg"),
    ],
)
def test_clips_are_copied_with_their_sound_in_step(tmp_path, name, codec, sound, suffix):
    stored = "yuvj420p" if codec == "mjpeg" else "yuv420p"
    options = {"g": "25", "bf": "2" if codec in ("libx264", "mpeg2video") else "0", "b": "1M"}
    path = encode(
        tmp_path / name, FRAMES, codec, stored, options=options, prepare=with_sound(sound)
    )
    whole = np.array([frame.pixels for frame in open_frames(path).read()])
    first, second = clips_of(open_frames(path), tmp_path)
    assert second.name == f"event0002{suffix}"
    np.testing.assert_array_equal(decode(first, "rgb24")[0][:23], whole[:23])

    pixels, times = decode(second, "rgb24")
    start = next(index for index, frame in enumerate(whole) if (frame == pixels[0]).all())
    assert start == 40 if suffix in (".mp4", ".mov") else 15 < start <= 40
    np.testing.assert_array_equal(pixels[: 70 - start], whole[start:70])
    assert len(pixels) <= 78 - start
    assert beep_time(second) - times[0] == pytest.approx(2 - start / 25, abs=0.1)


@pytest.mark.parametrize("start", [0, 1])
@pytest.mark.parametrize(
    ("name", "sound"), [("a.mp4", "aac"), ("a.avi", "pcm_alaw"), ("a.ts", "mp2"), ("a.mkv", "flac")]
)
def test_the_video_without_its_objects_keeps_its_sound_in_step(tmp_path, name, sound, start):
    path = encode(tmp_path / name, FRAMES, options={"g": "20"}, prepare=with_sound(sound))
    options = ["--remove-objects", "--no-preview", "--start", str(start), "--end", "3"]
    CliRunner().invoke(app, ["video", str(path), "-o", str(tmp_path), *options], None, None, False)
    assert beep_time(tmp_path / "removed.mp4") == pytest.approx(2, abs=0.06)
    with av.open(str(tmp_path / "removed.mp4")) as file:
        times = [frame.time for frame in file.decode(audio=0)]
    assert (times[0], times[-1]) == pytest.approx((start, 3), abs=0.1)


def test_a_clip_that_is_coded_again_has_sound(tmp_path):
    path = encode(tmp_path / "raw.nut", FRAMES, "rawvideo", prepare=with_sound("pcm_s16le"))
    _, second = clips_of(open_frames(path), tmp_path)
    assert beep_time(second) == pytest.approx(0.4, abs=0.04)


def test_a_phones_rotation_is_kept_and_a_late_start_is_obeyed(tmp_path):
    path = encode(
        tmp_path / "a.mp4", FRAMES, prepare=lambda _, video: video.set_display_rotation(90)
    )
    (clip,) = clips_of(open_frames(path, 1.8), tmp_path, [(1.9, 2.5)])
    assert open_frames(clip).shape == (64, 48, 3)
    np.testing.assert_allclose(indexes(clip)[:25], np.arange(45, 70), atol=1)


@pytest.mark.parametrize("file", [None, ("bare.h264", "libx264"), ("raw.mkv", "rawvideo")])
def test_what_cannot_be_copied_is_coded_again(tmp_path, file):
    source = open_frames(encode(tmp_path / file[0], FRAMES, file[1]) if file else FRAMES)
    clips = clips_of(source, tmp_path, [(0.2, 0.6), (1.0, 1.2), (1.9, 2.5)])
    assert sorted((tmp_path / "clips").iterdir()) == clips
    for clip, expected in zip(clips, [range(23), range(18, 38), range(40, 70)], strict=True):
        np.testing.assert_allclose(indexes(clip), expected, atol=2)
        assert decode(clip)[1][0] == 0
