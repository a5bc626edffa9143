import sys

import numpy as np
import pytest
import tifffile

from robustmf._files.frames.open import open_frames

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def stack(tmp_path):
    """Write random values as a TIFF, and return its path and the values."""

    def write(shape, dtype=np.uint16, name="stack.tif", **options):
        values = np.random.default_rng(0).integers(0, 100, shape).astype(dtype)
        tifffile.imwrite(tmp_path / name, values, **options)
        return tmp_path / name, values

    return write


def pixels(source):
    return np.stack([frame.pixels for frame in source.read()])


@pytest.mark.parametrize("dtype", ["i1", "u1", ">u2", "i2", "u4", "i4", "f2", "f4", ">f8", "c8"])
@pytest.mark.parametrize("options", [{}, {"bigtiff": True, "compression": "zlib"}])
def test_any_sample_type_keeps_its_values(stack, dtype, options):
    path, values = stack((5, 6, 8), dtype, **options)
    np.testing.assert_array_equal(pixels(open_frames(path)), np.abs(values))
    assert [position for position, _ in open_frames(path).sample(3)] == [0, 2, 4]


@pytest.mark.parametrize(
    ("kind", "metadata", "interval"),
    [
        ("imagej", {"finterval": 0.5}, 0.5),
        ("imagej", {"finterval": 2, "tunit": "min"}, 120),
        ("imagej", {"fps": 8}, 0.125),
        ("ome", {"TimeIncrement": 250, "TimeIncrementUnit": "ms"}, 0.25),
        ("ome", {"Plane": {"DeltaT": [3.0 * (plane // 2) for plane in range(10)]}}, 3),
        ("ome", {}, 0.04),
    ],
)
def test_channels_are_not_frames_and_the_interval_is_the_files_own(stack, kind, metadata, interval):
    path, values = stack((5, 2, 6, 8), metadata={"axes": "TCYX"} | metadata, **{kind: True})
    source = open_frames(path)
    np.testing.assert_array_equal(pixels(source), np.moveaxis(values[:, [1, 0, 1]], 1, -1))
    assert list(source.times) == pytest.approx(interval * np.arange(5))
    np.testing.assert_array_equal(pixels(open_frames(path, channel=2)), values[:, 1])
    assert open_frames(path, rate=7).rate == 7


@pytest.mark.parametrize("axes", ["TZCYX", "CZTYX", "ZCTYX"])
def test_slices_are_projected_in_any_order_of_axes(stack, axes):
    shape = [{"T": 5, "Z": 4, "C": 3, "Y": 6, "X": 8}[axis] for axis in axes]
    path, values = stack(shape, ome=True, photometric="minisblack", metadata={"axes": axes})
    source = open_frames(path)
    np.testing.assert_array_equal(pixels(source), np.einsum(f"{axes}->ZTYXC", values).max(axis=0))
    assert "brightest of its 4 slices" in source.assumed[0]


@pytest.mark.parametrize("axes", ["ZYX", "CYX"])
def test_a_stacks_only_axis_is_time_whatever_its_name(stack, axes):
    path, values = stack((7, 6, 8), imagej=True, metadata={"axes": axes})
    np.testing.assert_array_equal(pixels(open_frames(path)), values)


def test_imagej_stacks_with_one_header_as_past_4_gb(stack):
    path, values = stack((7, 6, 8), ">u2", imagej=True, truncate=True, metadata={"axes": "TYX"})
    with tifffile.TiffFile(path) as tiff:
        assert len(tiff.pages) == 1
    np.testing.assert_array_equal(pixels(open_frames(path, 0.08)), values[2:])


@pytest.mark.skipif(sys.platform == "win32", reason="the file would not be sparse")
@pytest.mark.parametrize("kind", ["imagej", "bigtiff", "ome"])
def test_frames_beyond_4_gb_are_read_from_their_own_place(tmp_path, kind):
    # At this size ImageJ describes the first page alone.
    path, options = tmp_path / "large.tif", {kind: True, "truncate": kind == "imagej"}
    options["bigtiff"] = kind != "imagej"
    shape, wanted = (520, 2048, 2048), [511, 512, 513]
    values = tifffile.memmap(path, shape=shape, dtype="u2", metadata={"axes": "TYX"}, **options)
    values[wanted, -1, -1] = wanted
    del values
    assert path.stat().st_size > 1 << 32
    assert open_frames(path).length_hint == 520
    assert pixels(open_frames(path, 511, 514, rate=1))[:, -1, -1].tolist() == wanted
    path.unlink()


def test_colour_planes_and_pages_written_one_at_a_time(stack, tmp_path):
    path, values = stack((5, 3, 6, 8), photometric="rgb", planarconfig="separate")
    np.testing.assert_array_equal(pixels(open_frames(path)), np.moveaxis(values, 1, -1))
    for page in values[:, 0]:
        tifffile.imwrite(tmp_path / "appended.tif", page, append=True)
    np.testing.assert_array_equal(pixels(open_frames(tmp_path / "appended.tif")), values[:, 0])


def test_a_folder_of_two_channel_pictures_has_a_frame_for_each(stack, tmp_path):
    for name in "abc":
        _, values = stack((2, 6, 8), name=f"{name}.tif", imagej=True, metadata={"axes": "CYX"})
    np.testing.assert_array_equal(pixels(open_frames(tmp_path, channel=1)), [values[0]] * 3)


def test_many_channels_need_a_choice(stack):
    path, _ = stack((5, 4, 6, 8), imagej=True, metadata={"axes": "TCYX"})
    with pytest.raises(ValueError, match="4 channels; pick one with --channel"):
        open_frames(path)
    with pytest.raises(ValueError, match="channels 1 to 4, so no channel 0"):
        open_frames(path, channel=0)


def test_an_ome_set_is_one_recording_and_other_positions_are_named(tmp_path):
    values = np.arange(3 * 6 * 8, dtype=np.uint16).reshape(3, 6, 8)
    parts = "".join(
        f'<TiffData FirstT="{t}" IFD="0" PlaneCount="1"><UUID FileName="{t}.ome.tif">u{t}</UUID>'
        "</TiffData>"
        for t in range(3)
    )
    for t, page in enumerate(values):
        description = (
            '<?xml version="1.0"?><OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" '
            f'UUID="u{t}"><Image ID="Image:0"><Pixels ID="Pixels:0" DimensionOrder="XYCZT" '
            f'Type="uint16" SizeX="8" SizeY="6" SizeC="1" SizeZ="1" SizeT="3">{parts}</Pixels>'
            "</Image></OME>"
        )
        tifffile.imwrite(tmp_path / f"{t}.ome.tif", page, description=description, metadata=None)
    for path in (tmp_path, tmp_path / "1.ome.tif"):
        np.testing.assert_array_equal(pixels(open_frames(path)), values)

    with tifffile.TiffWriter(tmp_path / "two.ome.tif") as tiff:
        for position in (values, values + 1):
            tiff.write(position, photometric="minisblack", metadata={"axes": "TYX"})
    source = open_frames(tmp_path / "two.ome.tif")
    np.testing.assert_array_equal(pixels(source), values)
    assert "1 more left out" in source.assumed[0]


@pytest.mark.parametrize("options", [{}, {"imagej": True}, {"ome": True}, {"metadata": None}])
def test_a_stack_that_is_cut_short_is_not_taken_for_whole(stack, options):
    path, _ = stack((20, 60, 80), **options)
    path.write_bytes(path.read_bytes()[:100_000])
    with pytest.raises(ValueError, match=r"stack\.tif.*cut short"):
        pixels(open_frames(path))
