import json

import numpy as np
import pytest
from browser import layout_faults, needs_chromium, opened, tab_to
from PIL import Image, ImageCms
from sklearn.datasets import load_sample_image
from typer.testing import CliRunner

from robustmf._files.images import Picture, read_picture, write_picture
from robustmf.cli import app
from robustmf.datasets import add_text
from robustmf.metrics import f_measure, psnr

PHOTO = load_sample_image("flower.jpg")[100:228, 100:260]


def run(*arguments):
    return CliRunner().invoke(app, ["image", *map(str, arguments)], catch_exceptions=False)


@pytest.mark.parametrize("options", [[], ["--color", "#00ffff"]])
def test_text_goes_while_depth_and_alpha_stay(tmp_path, options):
    written, _ = add_text(PHOTO, (0, 255, 255), random_state=0)
    alpha = np.full(PHOTO.shape[:2], 40_000, np.uint16)
    path = write_picture(tmp_path / "deep", Picture(written * np.uint16(257), alpha))
    assert "Repaired" in run(path, "-o", tmp_path, *options).stdout
    restored, mask = read_picture(tmp_path / "restored.png"), Image.open(tmp_path / "mask.png")
    assert psnr(restored.pixels, PHOTO * np.uint16(257)) > 32
    np.testing.assert_array_equal(restored.alpha, alpha, strict=True)
    np.testing.assert_array_equal(
        restored.pixels[np.equal(mask, 0)] / 257, written[np.equal(mask, 0)]
    )
    assert json.loads((tmp_path / "summary.json").read_text())["inks"] == [[0, 65535, 65535]]


def test_a_sound_picture_comes_back_the_same_with_its_profile(tmp_path):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    Image.fromarray(PHOTO).save(tmp_path / "a.jpg", icc_profile=profile)
    assert "No damage was found" in run(tmp_path / "a.jpg", "-o", tmp_path).stdout
    restored = Image.open(tmp_path / "restored.png")
    np.testing.assert_array_equal(restored, Image.open(tmp_path / "a.jpg"))
    assert restored.info["icc_profile"] == profile


def test_doubtful_marks_are_left_shown_and_removed_on_request(tmp_path):
    rng, dusty = np.random.default_rng(0), PHOTO[..., 2] // 2
    dust = rng.random(dusty.shape) < 0.01
    dusty[dust] = rng.integers(180, 250, dust.sum())
    Image.fromarray(dusty).save(tmp_path / "a.png")
    said = run(tmp_path / "a.png", "-o", tmp_path / "first").stdout
    assert all(word in said for word in ("unchanged", "--color", "--mask with doubtful.png"))
    assert "doubtful, left" in (tmp_path / "first/report.html").read_text()
    np.testing.assert_array_equal(Image.open(tmp_path / "first/restored.png"), dusty)
    run(tmp_path / "a.png", "--mask", tmp_path / "first/doubtful.png", "-o", tmp_path)
    assert psnr(Image.open(tmp_path / "restored.png"), PHOTO[..., 2] // 2) > 40


@needs_chromium
def test_the_page_flips_and_enlarges_by_keyboard(tmp_path):
    Image.fromarray(add_text(PHOTO, random_state=0)[0]).save(tmp_path / "a.png")
    run(tmp_path / "a.png", "-o", tmp_path)
    with opened(tmp_path / "report.html") as page:
        assert "The damage was marks in white." in page.inner_text("#found")
        assert layout_faults(page) == []
        before = page.get_attribute("#picture", "src")
        tab_to(page, "[name=view]")
        page.keyboard.press("ArrowRight")
        assert page.get_attribute("#picture", "src") != before
        assert not page.is_visible("#marks")
        page.keyboard.press("ArrowRight")
        assert page.is_visible("#marks")
        tab_to(page, "#zoom")
        page.keyboard.press("End")
        assert page.locator("#marks").bounding_box()["width"] == 8 * PHOTO.shape[1]
        assert layout_faults(page) == []


def test_a_given_mask_is_filled_and_never_overwritten(tmp_path):
    hole = np.zeros(PHOTO.shape[:2], bool)
    hole[50:62, 30:100] = True
    Image.fromarray(PHOTO * ~hole[..., None]).save(tmp_path / "torn.png")
    Image.fromarray(hole).save(tmp_path / "mask.png")
    run(tmp_path / "torn.png", "--mask", tmp_path / "mask.png", "-o", tmp_path / "out")
    assert psnr(Image.open(tmp_path / "out/restored.png"), PHOTO) > 32
    with pytest.raises(ValueError, match="overwrite the input"):
        run(tmp_path / "torn.png", "--mask", tmp_path / "mask.png", "-o", tmp_path)
    with pytest.raises(ValueError, match="--mask and --color are for one picture"):
        run(tmp_path, "--mask", tmp_path / "mask.png", "-o", tmp_path / "out")


def test_a_folder_loses_its_passers_by_and_keeps_its_names(tmp_path):
    names = ["a.png", "a.bmp", "b.png", "c.png", "d.png"]
    (tmp_path / "in").mkdir()
    for index, name in enumerate(names):
        picture = PHOTO.copy()
        picture[40:90, 30 * index : 30 * index + 20] = 0, 0, 255
        Image.fromarray(picture).save(tmp_path / "in" / name)
    run(tmp_path / "in", "-o", tmp_path)
    assert psnr(Image.open(tmp_path / "common.png"), PHOTO) > 45
    for folder in ("cleaned", "shared"):
        assert {file.stem for file in (tmp_path / folder).iterdir()} == set(names)
        assert psnr(Image.open(tmp_path / folder / "d.png.png"), PHOTO) > 45
    assert (
        f_measure(Image.open(tmp_path / "masks/d.png.png"), (picture != PHOTO).any(axis=2)) > 0.95
    )


def test_transparent_borders_take_no_part_in_the_scene(tmp_path):
    for index, gain in enumerate([0.7, 0.8, 0.9, 1.0]):
        alpha = np.full(PHOTO.shape[:2], 255, np.uint8)
        alpha[:, : 8 * index] = 0
        write_picture(tmp_path / f"{index}", Picture((gain * PHOTO).astype(np.uint8), alpha))
    assert "not aligned" not in run(tmp_path, "-o", tmp_path / "out").stdout
    assert psnr(read_picture(tmp_path / "out/common.png").pixels, 0.85 * PHOTO, peak=255) > 40


def test_pictures_that_are_not_aligned_are_said_to_be(tmp_path):
    for index in range(3):
        write_picture(tmp_path / f"{index}", Picture(PHOTO[3 * index :][:110]))
    assert "not aligned" in run(tmp_path, "-o", tmp_path / "out").stdout
