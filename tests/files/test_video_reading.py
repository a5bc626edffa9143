import threading
from fractions import Fraction

import av
import numpy as np
import pytest
from video_files import encode

from robustmf._files.frames.decoder import Decoder
from robustmf._files.frames.open import open_frames

pytestmark = pytest.mark.filterwarnings("error")
FINE = {"g": "8", "b": "2M"}


def counting(count=20, height=32, width=48):
    """Frames whose top half's brightness is their index, over noise that takes up bytes."""
    frames = np.random.default_rng(0).integers(0, 256, (count, height, width, 3), np.uint8)
    frames[:, : height // 2] = 4 * np.arange(count)[:, None, None, None] + 10
    return frames


def indexes(source):
    return [round((frame.pixels[:8].mean() - 9.5) / 4) for frame in source.read()]


def pixels(source):
    return np.stack([frame.pixels for frame in source.read()])


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("a.mp4", "libx264"),
        ("a.mov", "libx264"),
        ("a.mkv", "libx264"),
        ("a.ts", "libx264"),
        ("a.flv", "libx264"),
        ("a.h264", "libx264"),
        ("a.avi", "libx264"),
        ("a.avi", "mpeg4"),
        ("a.m2ts", "mpeg2video"),
        ("a.wmv", "wmv2"),
        ("a.webm", "libvpx"),
        ("a.y4m", "rawvideo"),
    ],
)
def test_common_files_give_every_frame_in_order_and_any_span(tmp_path, name, codec):
    path = encode(tmp_path / name, counting(30, 64, 96), codec, rate=30, options=FINE)
    source = open_frames(path)
    assert (source.shape, source.dtype, source.rate) == ((64, 96, 3), np.uint8, 30)
    assert indexes(source) == list(range(30))
    assert list(source.times) == pytest.approx(np.arange(30) / 30, abs=1e-3)
    assert source.length_hint is None or abs(source.length_hint - 30) <= 2

    part = open_frames(path, 0.4, 0.7)
    assert indexes(part) == list(range(12, 21))
    assert part.times[0] == pytest.approx(0.4, abs=1e-3)


@pytest.mark.parametrize("mirror", [False, True])
@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_phone_rotation_and_mirror_are_applied(tmp_path, degrees, mirror):
    stored = counting(2)
    path = encode(
        tmp_path / "phone.mov",
        stored,
        "png",
        "rgb24",
        prepare=lambda _, stream: stream.set_display_rotation(degrees, hflip=mirror),
    )
    upright = np.rot90(stored, degrees // 90, (1, 2))[:, :, :: -1 if mirror else 1]
    source = open_frames(path)
    assert source.shape == upright.shape[1:]
    np.testing.assert_array_equal(pixels(source), upright)


def test_odd_sizes_are_exact(tmp_path):
    frames = counting(3, 31, 45)
    path = encode(tmp_path / "odd.mkv", frames, "ffv1", "bgr0")
    np.testing.assert_array_equal(pixels(open_frames(path)), frames)


@pytest.mark.parametrize("name", ["vfr.mp4", "vfr.mkv"])
def test_variable_frame_rate_keeps_its_times(tmp_path, name):
    times = np.array([0, 0.03, 0.07, 0.5, 0.52, 1.9])
    source = open_frames(encode(tmp_path / name, counting(6), times=times))
    assert indexes(source) == list(range(6))
    assert list(source.times) == pytest.approx(times)


def test_joined_recordings_go_forward_in_time(tmp_path):
    part = encode(tmp_path / "part.ts", counting(10)).read_bytes()
    (tmp_path / "joined.ts").write_bytes(part + part)
    source = open_frames(tmp_path / "joined.ts")
    assert indexes(source) == [*range(10)] * 2
    assert list(source.times) == pytest.approx(np.arange(20) / 25)


@pytest.mark.parametrize(
    ("name", "codec", "muxing"),
    [
        ("cut.mkv", "libx264", {}),
        ("cut.webm", "libvpx", {}),
        ("cut.avi", "mpeg4", {}),
        ("cut.mp4", "libx264", {"movflags": "faststart"}),
    ],
)
def test_a_truncated_file_keeps_what_decodes_and_says_how_much_is_lost(
    tmp_path, name, codec, muxing
):
    path = encode(
        tmp_path / name, counting(50), codec, options=FINE | {"bf": "0"}, container_options=muxing
    )
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    source = open_frames(path)
    with pytest.warns(UserWarning, match="cut short"):
        kept = indexes(source)
    assert 15 < len(kept) < 45
    assert kept == list(range(len(kept)))
    assert f"about {50 - len(kept)} frames are lost" in source.notes[0]


def test_an_mp4_without_its_index_says_so(tmp_path):
    path = encode(tmp_path / "cut.mp4", counting())
    path.write_bytes(path.read_bytes()[:3000])
    with pytest.raises(ValueError, match="before its index was written"):
        open_frames(path)


def add_sound(file, seconds):
    stream = file.add_stream("aac" if file.format.name != "wav" else "pcm_s16le", 8000)
    silence = av.AudioFrame.from_ndarray(np.zeros((1, 8000 * seconds), np.int16), "s16", "mono")
    silence.sample_rate, silence.pts, silence.time_base = 8000, 0, Fraction(1, 8000)
    file.mux(stream.encode(silence) + stream.encode())


@pytest.mark.parametrize("name", ["long.mp4", "long.mkv"])
def test_sound_that_outlasts_the_pictures_is_not_a_loss(tmp_path, name):
    path = encode(tmp_path / name, counting(), prepare=lambda file, _: add_sound(file, 3))
    source = open_frames(path)
    assert indexes(source) == list(range(20))
    assert source.notes == []


def test_sixteen_bits_are_exact(tmp_path):
    frames = np.random.default_rng(0).integers(7000, 7400, (3, 16, 24), np.uint16)
    path = encode(tmp_path / "thermal.mkv", frames, "ffv1", "gray16le", given="gray16le")
    source = open_frames(path)
    assert (source.shape, source.dtype) == ((16, 24), np.uint16)
    np.testing.assert_array_equal(pixels(source), frames)


def test_ten_bit_colour_keeps_its_levels(tmp_path):
    ramp = np.broadcast_to(np.linspace(20_000, 24_000, 64).astype(np.uint16)[:, None], (16, 64, 3))
    path = encode(tmp_path / "hdr.mkv", [ramp], "ffv1", "yuv420p10le", given="rgb48le")
    found = pixels(open_frames(path))[0]
    assert len(np.unique(found[..., 1])) > 48
    np.testing.assert_allclose(found, ramp, rtol=0.01)


def test_a_change_of_size_is_named_and_can_be_avoided(tmp_path):
    first = encode(tmp_path / "a.h264", counting(10)).read_bytes()
    second = encode(tmp_path / "b.h264", counting(10, 48, 64)).read_bytes()
    path = tmp_path / "both.h264"
    path.write_bytes(first + second)
    with pytest.raises(ValueError, match=r"changes size at 0.400 s, from 48 x 32 to 64 x 48"):
        pixels(open_frames(path))
    assert pixels(open_frames(path, end=0.4)).shape == (10, 32, 48, 3)
    assert pixels(open_frames(path, start=0.4)).shape == (10, 48, 64, 3)


@pytest.mark.parametrize("name", ["song.mp4", "song.wav"])
def test_sound_alone_is_refused(tmp_path, name):
    with av.open(str(tmp_path / name), "w") as file:
        add_sound(file, 1)
    with pytest.raises(ValueError, match="sound but no video"):
        open_frames(tmp_path / name)


@pytest.mark.parametrize("name", ["notes.txt", "notes.nfo", "notes.mp4", "notes.avi", "notes"])
@pytest.mark.parametrize("content", ["", "Some words about a film.\n" * 500])
def test_text_is_not_video(tmp_path, name, content):
    (tmp_path / name).write_text(content)
    with pytest.raises(ValueError, match="not a video"):
        open_frames(tmp_path / name)


@pytest.mark.parametrize(
    "listing",
    [
        "ffconcat version 1.0\nfile other.ts\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nother.ts\n#EXT-X-ENDLIST\n",
    ],
)
@pytest.mark.parametrize("name", ["list.mp4", "list.m3u8"])
def test_a_playlist_does_not_open_other_files(tmp_path, monkeypatch, listing, name):
    monkeypatch.chdir(tmp_path)
    encode(tmp_path / "other.ts", counting())
    (tmp_path / name).write_text(listing)
    with pytest.raises(ValueError, match="not a video"):
        open_frames(name)


@pytest.mark.parametrize("name", ["2024-01-01T12:30:00.mp4", "p%d.mp4", "café 1.MP4"])
def test_a_name_is_only_a_name(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    encode(tmp_path / "plain.mp4", counting(5)).rename(name)
    assert indexes(open_frames(name)) == list(range(5))


def test_latin_1_metadata(tmp_path):
    path = encode(
        tmp_path / "old.avi",
        counting(5),
        "mpeg4",
        prepare=lambda file, _: file.metadata.update(title="cafe"),
    )
    path.write_bytes(path.read_bytes().replace(b"cafe", b"caf\xe9"))
    assert b"caf\xe9" in path.read_bytes()
    assert indexes(open_frames(path)) == list(range(5))


def test_bad_spans_and_arrays(tmp_path):
    path = encode(tmp_path / "a.mp4", counting(5))
    for source in (path, counting(5)):
        with pytest.raises(ValueError, match="no frames from 9 s on"):
            pixels(open_frames(source, 9))
        with pytest.raises(ValueError, match="before the end"):
            open_frames(source, 2, 1)
    with pytest.raises(ValueError, match=r"shape \(4, 4\)"):
        open_frames(np.zeros((4, 4)))
    with pytest.raises(FileNotFoundError, match=r"gone\.mp4"):
        open_frames(tmp_path / "gone.mp4")


def test_stopping_early_leaves_no_thread(tmp_path):
    before = threading.active_count()
    frames = open_frames(encode(tmp_path / "a.mp4", counting(60))).read()
    next(frames)
    frames.close()
    assert threading.active_count() == before


REORDERED = [
    ("a.mp4", "libx264", {"x264-params": "open-gop=1"}),
    ("a.mp4", "libx265", {"x265-params": "log-level=none:keyint=12:bframes=3:b-adapt=0"}),
    ("a.mkv", "libx264", {}),
    ("a.flv", "libx264", {}),
    ("a.ts", "libx264", {}),
    ("a.h264", "libx264", {}),
    ("a.avi", "libx264", {}),
    ("a.asf", "libx264", {}),
    ("a.avi", "mpeg4", {}),
    ("a.mpg", "mpeg2video", {}),
]


@pytest.fixture(scope="module", params=REORDERED, ids=lambda case: f"{case[0]}-{case[1]}")
def reordered(request, tmp_path_factory):
    """60 frames that are stored out of order, with a key frame every 12."""
    name, codec, options = request.param
    options = {"g": "12", "bf": "3", "b_strategy": "0", "sc_threshold": "0", "b": "2M"} | options
    if codec in ("mpeg4", "mpeg2video"):
        options["sc_threshold"] = "1000000000"
    frames = counting(60, 64, 96)
    frames[:, 32:] = frames[0, 32:]
    return encode(tmp_path_factory.mktemp("reordered") / name, frames, codec, options=options)


def test_reordered_frames_have_even_times_and_every_start_is_exact(reordered):
    source = open_frames(reordered)
    assert indexes(source) == list(range(60))
    assert list(source.times) == pytest.approx(np.arange(60) / 25)
    for first in (9, 11, 12, 21, 23, 25, 47, 59):
        part = source.between(first / 25, first / 25 + 0.1)
        assert indexes(part) == list(range(first, min(first + 3, 60)))
        assert part.times[0] == pytest.approx(first / 25)


@pytest.mark.parametrize(("first", "count"), [(0, 5), (0, 20), (0, 60), (21, 3), (21, 13)])
def test_a_sample_is_spread_over_the_span_and_knows_its_positions(reordered, first, count):
    source = open_frames(reordered, first / 25)
    positions, frames = zip(*source.sample(count), strict=True)
    assert 0.6 * count <= len(frames) <= count
    assert np.diff([-1, *positions, 60 - first]).max() <= 2 * (60 - first) / count
    assert np.diff(positions).min() > 0
    shown = [round((pixels[:8].mean() - 9.5) / 4) - first for pixels in frames]
    guessed = reordered.suffix in (".avi", ".asf", ".h264") and count < 60
    np.testing.assert_allclose(shown, positions, atol=3 if guessed else 0)
    assert (frames[0].shape, len(source.times)) == ((64, 96, 3), 0)


def test_a_sample_decodes_nothing_between_its_frames_and_the_next_key(tmp_path, monkeypatch):
    options = FINE | {"g": "20", "bf": "0", "sc_threshold": "0"}
    source = open_frames(encode(tmp_path / "a.mp4", counting(60), options=options))
    decoded, decode = [], Decoder._decoded
    monkeypatch.setattr(Decoder, "_decoded", lambda *a: decoded.append(a[1]) or decode(*a))
    sample = dict(source.sample(6))
    assert list(sample) == [0, 12, 20, 35, 47, 59]
    assert sum(packet is not None for packet in decoded) == 13 + 16 + 20
    np.testing.assert_array_equal(list(sample.values()), pixels(source)[list(sample)])


def test_a_sample_of_joined_recordings_covers_both(tmp_path):
    part = encode(tmp_path / "part.ts", counting(30)).read_bytes()
    (tmp_path / "joined.ts").write_bytes(part + part)
    sample = dict(open_frames(tmp_path / "joined.ts", 0.4).sample(8))
    assert list(sample) == [0, 7, 14, 20, 28, 35, 42, 49]  # The second begins with a key frame.
    for position, frame in sample.items():
        assert frame[:8].mean() == pytest.approx(4 * ((position + 10) % 30) + 10, abs=2)


def test_an_array_is_sampled_by_index_and_gives_spans_outside_its_own():
    frames = counting(50)
    source = open_frames(frames, 0.4, 1.24)
    positions, sample = zip(*source.sample(3), strict=True)
    assert positions == (0, 10, 20)
    np.testing.assert_array_equal(sample, frames[[10, 20, 30]])
    assert len(list(source.sample(99))) == 21
    np.testing.assert_array_equal(pixels(source.between(0, 0.2)), frames[:5])


def flat_yuv(path, height, width, tag):
    """A file whose every pixel has Y = 100, Cb = 90 and Cr = 190."""
    planes = np.broadcast_to(np.uint8([100, 90, 190])[:, None, None], (3, height, width))
    with av.open(str(path), "w") as file:
        stream = file.add_stream("libx264", 25, {"qp": "0", "preset": "ultrafast"})
        stream.height, stream.width, stream.pix_fmt = height, width, "yuv444p"
        stream.codec_context.colorspace = tag
        file.mux(stream.encode(av.VideoFrame.from_ndarray(planes.copy(), "yuv444p")))
        file.mux(stream.encode())
    return path


@pytest.mark.parametrize(
    ("size", "tag", "red_weight", "blue_weight"),
    [
        ((720, 1280), 2, 0.2126, 0.0722),
        ((576, 720), 2, 0.299, 0.114),
        ((720, 1280), 6, 0.299, 0.114),
        ((32, 32), 1, 0.2126, 0.0722),
        ((32, 32), 10, 0.2627, 0.0593),
    ],
)
def test_colours_follow_the_tag_or_else_the_size(tmp_path, size, tag, red_weight, blue_weight):
    luma, cb, cr = (100 - 16) / 219, (90 - 128) / 224, (190 - 128) / 224
    red, blue = luma + 2 * (1 - red_weight) * cr, luma + 2 * (1 - blue_weight) * cb
    green = (luma - red_weight * red - blue_weight * blue) / (1 - red_weight - blue_weight)
    found = pixels(open_frames(flat_yuv(tmp_path / "a.mp4", *size, tag)))[0, 9, 9]
    np.testing.assert_allclose(found, 255 * np.array([red, green, blue]), atol=1.5)


def test_colours_that_cannot_be_converted_are_refused_by_name(tmp_path):
    with pytest.raises(ValueError, match="as YCgCo"):
        open_frames(flat_yuv(tmp_path / "a.mp4", 32, 32, 8))
