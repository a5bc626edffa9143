import numpy as np
import pytest
import tifffile
from PIL import ExifTags, Image, ImageOps

from robustmf._files.frames.open import open_frames
from robustmf._files.images import Picture, read_picture, write_picture

pytestmark = pytest.mark.filterwarnings("error")


def noise(*shape, dtype=np.uint8):
    return (np.random.default_rng(0).random(shape) * (255 if dtype == np.uint8 else 6e4)).astype(
        dtype
    )


def save_flat(path, value, shape=(6, 8)):
    Image.fromarray(np.full(shape, value, np.uint8)).save(path)


def pixels(source, *span, **options):
    return np.stack([frame.pixels for frame in open_frames(source, *span, **options).read()])


def test_a_folder_is_read_in_natural_order_without_hidden_files(tmp_path):
    for value, name in enumerate(
        ["f1.png", "F2.PNG", "f010.Bmp", "f11.TIF", "f100.png", "p%d.png"]
    ):
        save_flat(tmp_path / name, value)
    save_flat(tmp_path / ".thumbnail.png", 99)
    (tmp_path / "._f1.png").write_bytes(b"\0\5\26\7")
    (tmp_path / "notes.txt").write_text("not a frame")
    (tmp_path / "folder.png").mkdir()
    assert pixels(tmp_path)[:, 0, 0].tolist() == [0, 1, 2, 3, 4, 5]
    assert pixels(tmp_path, 1, 2, rate=2)[:, 0, 0].tolist() == [2, 3]
    assert open_frames(tmp_path).length_hint == 6


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("suffix", ["jpg", "png", "tif"])
def test_exif_orientation_is_applied(tmp_path, orientation, suffix):
    stored = Image.fromarray(noise(6, 8, 3))
    stored.save(tmp_path / f"plain.{suffix}")
    stored.getexif()[ExifTags.Base.Orientation] = orientation
    stored.save(tmp_path / f"turned.{suffix}", exif=stored.getexif())

    expected = Image.fromarray(read_picture(tmp_path / f"plain.{suffix}").pixels)
    expected.getexif()[ExifTags.Base.Orientation] = orientation
    expected = np.asarray(ImageOps.exif_transpose(expected))
    np.testing.assert_array_equal(read_picture(tmp_path / f"turned.{suffix}").pixels, expected)


def test_a_palette_gives_its_colours_and_its_transparency(tmp_path):
    image = Image.fromarray(np.uint8([[0, 1, 2]]))
    image.putpalette([250, 0, 0, 0, 240, 0, 0, 0, 230])
    image.save(tmp_path / "a.png", transparency=1)
    picture = read_picture(tmp_path / "a.png")
    assert picture.pixels.tolist() == [[[250, 0, 0], [0, 240, 0], [0, 0, 230]]]
    assert picture.alpha.tolist() == [[255, 0, 255]]
    assert pixels(tmp_path)[0].tolist() == [[[250, 0, 0], [0, 0, 0], [0, 0, 230]]]


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.pgm"])
def test_sixteen_bit_grey_is_exact(tmp_path, name):
    stored = noise(6, 8, dtype=np.uint16)
    Image.fromarray(stored).save(tmp_path / name)
    found = pixels(tmp_path)[0]
    assert found.dtype == np.uint16
    np.testing.assert_array_equal(found, stored)


def test_lzw_compressed_sixteen_bit_tiff(tmp_path):
    stored = noise(6, 8, dtype=np.uint16)
    Image.fromarray(stored).save(tmp_path / "a.tif", compression="tiff_lzw")
    np.testing.assert_array_equal(read_picture(tmp_path / "a.tif").pixels, stored)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32, np.float64])
@pytest.mark.parametrize("channels", [(), (3,)])
@pytest.mark.parametrize("has_alpha", [False, True])
def test_writing_and_reading_lose_nothing(tmp_path, dtype, channels, has_alpha):
    alpha = noise(7, 9, dtype=dtype)[::-1] if has_alpha else None
    picture = Picture(noise(7, 9, *channels, dtype=dtype), alpha)
    found = read_picture(write_picture(tmp_path / "a.b", picture))
    np.testing.assert_array_equal(found.pixels, picture.pixels, strict=True)
    np.testing.assert_array_equal(found.alpha, alpha, strict=True)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_every_page_of_a_tiff_is_a_frame(tmp_path, dtype):
    stack = noise(5, 6, 8, dtype=dtype)
    tifffile.imwrite(tmp_path / "stack.tif", stack)
    np.testing.assert_array_equal(pixels(tmp_path / "stack.tif"), stack, strict=True)
    assert open_frames(tmp_path / "stack.tif").length_hint == 5
    tifffile.imwrite(tmp_path / "stack2.tif", stack[:2])
    np.testing.assert_array_equal(pixels(tmp_path), np.r_[stack, stack[:2]])


def test_grey_and_colour_files_can_mix(tmp_path):
    save_flat(tmp_path / "1.png", 70, (6, 8, 3))
    save_flat(tmp_path / "2.png", 90)
    assert pixels(tmp_path)[:, 0, 0].tolist() == [[70] * 3, [90] * 3]
    save_flat(tmp_path / "0.png", 50)
    assert pixels(tmp_path)[:, 0, 0].tolist() == [50, 70, 90]


def test_errors_name_the_file(tmp_path):
    with pytest.raises(ValueError, match="holds no pictures"):
        open_frames(tmp_path)
    save_flat(tmp_path / "f1.png", 0)
    with pytest.raises(ValueError, match="one picture"):
        open_frames(tmp_path / "f1.png")
    save_flat(tmp_path / "f2.png", 0, (6, 9))
    with pytest.raises(ValueError, match=r"f2\.png is 9 x 6 pixels but f1\.png is 8 x 6"):
        pixels(tmp_path)
    Image.fromarray(noise(6, 8, dtype=np.uint16)).save(tmp_path / "f2.png")
    with pytest.raises(ValueError, match=r"f2\.png holds uint16"):
        pixels(tmp_path)
    Image.fromarray(noise(6, 8)).save(tmp_path / "f2.png")
    for content in ((tmp_path / "f2.png").read_bytes()[:70], b"words"):
        (tmp_path / "f2.png").write_bytes(content)
        with pytest.raises(ValueError, match=r"f2\.png (cannot be read|is not a picture)"):
            pixels(tmp_path)


def test_a_decompression_bomb_is_refused_with_its_size(tmp_path):
    (tmp_path / "bomb.pgm").write_bytes(b"P5 50000 50000 255 ")
    with pytest.raises(ValueError, match=r"too large.*2500000000 pixels"):
        read_picture(tmp_path / "bomb.pgm")
