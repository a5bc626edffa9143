"""The pictures here are not among those that the overlay weights were fitted on."""

import io
from functools import reduce

import numpy as np
import pytest
from matplotlib.cbook import get_sample_data
from matplotlib.figure import Figure
from PIL import Image, ImageDraw
from scipy import ndimage
from sklearn.datasets import load_sample_image

from robustmf._image.restore.restore import restore_image
from robustmf.datasets import add_scratches, add_text
from robustmf.metrics import psnr

pytestmark = pytest.mark.filterwarnings("error")

PHOTOS = {
    "temple": load_sample_image("china.jpg"),
    "flower": load_sample_image("flower.jpg"),
    "portrait": np.array(Image.open(get_sample_data("grace_hopper.jpg", asfileobj=False))),
}
FLOWER = PHOTOS["flower"][80:240, 120:312]
FACE = PHOTOS["portrait"][150:310, 170:362, 1]


def salt_and_pepper(picture, rate, each_channel=False):
    draws = np.random.default_rng(0).random(picture.shape if each_channel else picture.shape[:2])
    noisy = picture.copy()
    noisy[draws < rate / 2], noisy[draws > 1 - rate / 2] = 0, 255
    return noisy, np.atleast_3d(noisy != picture).any(axis=2)


def impulses(picture):
    rng, noisy = np.random.default_rng(0), picture.copy()
    hit = rng.random(picture.shape[:2]) < 0.05
    noisy[hit] = rng.integers(0, 256, noisy[hit].shape)
    return noisy, hit


DAMAGE = {
    "white text": lambda picture: add_text(picture, random_state=0),
    "large green text": lambda picture: add_text(picture, (120, 255, 200), 40, random_state=1),
    "caption": lambda picture: add_text(picture, caption=True, random_state=2),
    "scratches": lambda picture: add_scratches(picture, 240, antialias=False, random_state=0),
    "a little salt": lambda picture: salt_and_pepper(picture, 0.005),
    "much salt": lambda picture: salt_and_pepper(picture, 0.4),
    "salt by channel": lambda picture: salt_and_pepper(picture, 0.1, each_channel=True),
    "impulses": impulses,
}


@pytest.mark.parametrize("picture", [FLOWER, FACE], ids=["colour", "grey"])
@pytest.mark.parametrize("kind", DAMAGE)
def test_damage_goes_and_little_else_changes(picture, kind):
    damaged, truth = DAMAGE[kind](picture)
    result = restore_image(damaged)
    medians = [ndimage.median_filter(damaged, size, axes=(0, 1)) for size in (3, 5)]
    best_rival = max(psnr(rival, picture) for rival in [damaged, *medians])
    assert psnr(result.image, picture) > best_rival + 3
    np.testing.assert_array_equal(result.image[~result.mask], damaged[~result.mask])
    assert np.mean(result.mask & ~truth) < 0.01 + 0.1 * truth.mean()


def test_letters_thinner_than_a_pixel_go_too():
    written, _ = add_text(FLOWER, size=10, random_state=0)
    assert psnr(restore_image(written).image, FLOWER) > psnr(written, FLOWER) + 8


def test_a_broad_caption_on_a_large_picture():
    large = np.array(Image.fromarray(PHOTOS["flower"][..., 0]).resize((1200, 800)))
    written, _ = add_text(large, size=130, caption=True, random_state=1)
    assert psnr(restore_image(written).image, large) > psnr(written, large) + 10


def test_a_border_is_not_a_scratch():
    framed = np.pad(FACE, 2, constant_values=255)
    assert not restore_image(framed).mask.any()


@pytest.mark.parametrize("name", PHOTOS)
def test_a_sound_photograph_is_untouched(name):
    for picture in (PHOTOS[name], PHOTOS[name][..., 0]):
        np.testing.assert_array_equal(restore_image(picture).image, picture)


def clipped(photo):
    return np.clip((photo - 30.0) * 1.7, 0, 255).astype(np.uint8)


def stars(blur):
    rng, sky = np.random.default_rng(0), np.zeros((300, 300))
    sky[tuple(rng.integers(300, size=(2, 400)))] = rng.lognormal(5.5 + 2 * blur, 0.8, 400)
    sky = ndimage.gaussian_filter(sky, blur) + rng.normal(20, 2, sky.shape)
    return sky.clip(0, 255).astype(np.uint8)


def scanned_page():
    page = add_text(np.full((200, 300), 230, np.uint8), "black", 14, random_state=0)[0]
    shade = np.linspace(0.7, 1, 300) + np.random.default_rng(0).normal(0, 0.01, page.shape)
    return (page * shade).astype(np.uint8)


def chart():
    figure, png = Figure((4, 3)), io.BytesIO()
    figure.subplots().plot(np.sin(np.arange(60)[:, None] / [3, 7]), marker="+")
    figure.savefig(png)
    return np.array(Image.open(png))


def badge():
    logo = Image.new("RGB", (240, 240), "white")
    ImageDraw.Draw(logo).ellipse((10, 10, 230, 230), "navy", "gold", 5)
    ImageDraw.Draw(logo).text((120, 120), "Acme", "white", anchor="mm", font_size=48)
    return np.array(logo)


def collage(ground):
    whole = np.full((2 * 130 + 4, 2 * 160 + 4, 3), ground, np.uint8)
    for index, name in enumerate(["temple", "flower", "portrait", "temple"]):
        top, left = 134 * (index // 2), 164 * (index % 2)
        whole[top : top + 130, left : left + 160] = PHOTOS[name][70 * index :, 200:][:130, :160]
    return whole


def edge_map():
    edges = ndimage.gaussian_gradient_magnitude(
        PHOTOS["temple"][100:300, 100:350] * 1.0, 1, axes=(0, 1)
    )
    return (14 * edges).clip(0, 255).astype(np.uint8)


def fractal():
    """Sierpinski's carpet, with lone white cells in its black, beside a grey panel."""
    carpet = reduce(np.kron, 4 * [np.pad([[0]], 1, constant_values=1)])
    holes = np.random.default_rng(0).random((162, 162)) < 0.02
    ink = np.kron(carpet, np.ones((2, 2), int)) & ~holes
    return np.hstack([np.full((162, 162), 217), 255 - 255 * ink]).astype(np.uint8)


SOUND = {
    "fractal": fractal,
    "palette": lambda: np.array(Image.fromarray(FLOWER).convert("P").convert("RGB")),
    "collage on white": lambda: collage(255),
    "collage on black": lambda: collage(0),
    "pixelated": lambda: clipped(PHOTOS["temple"][150:210, 150:220]).repeat(4, 0).repeat(4, 1),
    "edge map": edge_map,
    "clipped temple": lambda: clipped(PHOTOS["temple"][:300, 100:420]),
    "clipped portrait": lambda: clipped(PHOTOS["portrait"][250:, :, 1]),
    "stars": lambda: stars(0.6),
    "stars of one pixel": lambda: stars(0),
    "scan": scanned_page,
    "chart": chart,
    "logo": badge,
    "dithered": lambda: np.array(Image.fromarray(FACE).convert("1").convert("L")),
    "dotted paper": lambda: np.tile(np.pad(np.uint8([[0]]), 5, constant_values=255), (20, 20)),
}


@pytest.mark.parametrize("kind", SOUND)
def test_a_sound_picture_of_any_kind_is_untouched(kind):
    picture = SOUND[kind]()
    np.testing.assert_array_equal(restore_image(picture).image, picture)


def test_a_straight_scratch_goes_though_the_line_between_two_panels_stays():
    scratched = FLOWER.copy()
    scratched[:, 90:92] = 255
    assert restore_image(scratched).mask[:, 90:92].mean() > 0.9


def test_noise_goes_from_a_scan_and_its_print_stays():
    page = scanned_page()
    noisy, hit = salt_and_pepper(page, 0.02)
    result = restore_image(noisy)
    assert psnr(result.image, page) > psnr(noisy, page) + 5
    assert np.mean(result.mask[(page < 100) & ~hit]) < 0.1


@pytest.mark.parametrize("scale", [np.uint8(1), np.uint16(257), np.float32(1 / 255)])
def test_a_colour_name_removes_even_a_pictures_own_print(scale):
    picture = badge() * scale
    assert (picture[90:150, 50:190, 0] > 128 * scale).any()
    assert (restore_image(picture, color="white").image[90:150, 50:190, 0] < 64 * scale).all()


def test_crisp_marks_of_two_colours_are_found_exactly():
    once, first = add_text(FLOWER, (0, 0, 255), antialias=False, random_state=0)
    twice, second = add_scratches(once, (0, 255, 0), antialias=False, random_state=0)
    result = restore_image(twice)
    assert sorted(result.inks) == [[0, 0, 255], [0, 255, 0]]
    assert np.mean(result.mask != (first | second)) < 0.002


def test_a_repeating_pattern_is_continued_through_a_hole():
    rows, columns = np.indices((60, 300))
    weave = np.sin(0.9 * rows + 0.3 * columns) + np.sin(0.2 * rows - 1.1 * columns)
    hole = (abs(rows - 30) < 3) & (columns > 200)  # It crosses the edge of a tile.
    filled = restore_image(np.where(hole, 9.0, weave), hole).image
    assert np.std((filled - weave)[hole]) < 0.25 * weave.std()


def test_hidden_values_and_threads_do_not_matter():
    picture = np.hstack([FACE, FACE])[:64] / np.float32(255)
    hole = np.random.default_rng(0).random(picture.shape) < 0.2
    expected = restore_image(picture, hole, n_jobs=1).image
    assert expected.dtype == np.float32
    for given in (np.where(hole, np.nan, picture), np.ma.masked_array(picture + 9 * hole, hole)):
        np.testing.assert_allclose(restore_image(given, n_jobs=2).image, expected, atol=1e-5)


def test_a_narrow_band_of_sixteen_bits_with_dead_and_hot_pixels():
    deep = 7000 + FACE.astype(np.uint16)
    draws = np.random.default_rng(0).random(deep.shape)
    noisy = np.select([draws < 0.01, draws > 0.99], np.uint16([0, 65535]), deep)
    result = restore_image(noisy)
    np.testing.assert_array_equal(result.mask, noisy != deep)
    assert psnr(result.image, deep, peak=255) > 45


def test_colours_under_transparency_stay_and_do_not_leak():
    layers = np.full((40, 40, 4), (10, 20, 30, 255), np.uint8)
    layers[:, 20:] = 255, 0, 255, 0
    hole = np.zeros((40, 40), bool)
    hole[10:20, 15:25] = True
    np.testing.assert_array_equal(restore_image(layers, hole).image, layers)


@pytest.mark.parametrize("shape", [(1, 1), (2, 50), (3, 3, 3), (40, 40, 1)])
def test_tiny_and_flat_pictures(shape):
    for picture in (np.full(shape, 7, np.uint8), np.zeros(shape)):
        np.testing.assert_array_equal(restore_image(picture).image, picture, strict=True)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((np.zeros((5, 9, 9)),), "separate_images"),
        ((np.array([["a"]]),), "integers or floats"),
        ((FACE, np.ones((3, 4))), "the mask is 4 x 3"),
        ((FACE, np.ones_like(FACE)), "nothing is left"),
    ],
)
def test_bad_input_names_the_cause(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        restore_image(*arguments)


@pytest.mark.parametrize("mode", ["P", "CMYK"])
def test_a_pillow_picture_is_taken_by_its_colours_and_a_mask_may_be_a_file(tmp_path, mode):
    picture, hole = Image.fromarray(FLOWER[:40, :40]).convert(mode), np.eye(40, dtype=bool)
    Image.fromarray(hole).save(tmp_path / "mask.png")
    expected = restore_image(np.array(picture.convert("RGB")), hole).image
    np.testing.assert_array_equal(restore_image(picture, tmp_path / "mask.png").image, expected)


def test_an_unknown_colour_is_named():
    with pytest.raises(ValueError, match="'whit' is not a colour"):
        restore_image(FACE, color="whit")
