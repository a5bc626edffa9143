import base64
import io
import re

import numpy as np
import pytest
import tifffile
from browser import PHONE, layout_faults, needs_chromium, opened, tab_to
from matplotlib.figure import Figure
from PIL import Image
from typer.testing import CliRunner

from robustmf import plot
from robustmf.cli import app
from robustmf.datasets import make_video

NAME = "<img src=x onerror=console.log(1)> & co"


@pytest.fixture(scope="module")
def pictures(tmp_path_factory):
    folder = tmp_path_factory.mktemp("page") / NAME
    folder.mkdir()
    for index, frame in enumerate(make_video(20, 48, 64, random_state=0).frames):
        Image.fromarray(frame).save(folder / f"<b>{index + 101}.png")
    return folder


def page_of(command, pictures):
    output = pictures.parent / command
    CliRunner().invoke(app, [command, str(pictures), "-o", str(output)], catch_exceptions=False)
    return output / "report.html"


@pytest.mark.parametrize("command", ["video", "image"])
def test_a_page_is_self_contained_and_names_stay_text(pictures, command):
    text = page_of(command, pictures).read_text()
    assert "&lt;img src=x onerror=console.log(1)&gt; &amp; co" in text
    assert NAME not in text
    assert "<b>" not in text
    assert {link[:11] for link in re.findall(r'(?:src|href)="([^"]*)"', text)} <= {"data:image/"}
    assert "How it was fitted" in text


@pytest.fixture(scope="module")
def busy(tmp_path_factory):
    """The report of a time lapse with 70 visits, each in a grey of its own."""
    frames = np.random.default_rng(0).normal(40, 1, (70, 8, 24, 32)).astype(np.uint8)
    for visit, own in enumerate(frames):
        own[3, 4:16, visit % 20 : visit % 20 + 12] = 110 + 2 * visit
    folder = tmp_path_factory.mktemp("busy")
    tifffile.imwrite(folder / "lapse.tif", frames.reshape(-1, 24, 32))
    arguments = ["video", str(folder / "lapse.tif"), "-o", str(folder), "--fps", "2", "--clips"]
    CliRunner().invoke(app, [*arguments, "--padding", "0"], catch_exceptions=False)
    return folder / "report.html"


def shown(page):
    """The grey of the visitor in the picture, and the caption."""
    content = base64.b64decode(page.get_attribute("#frame", "src").split(",")[1])
    grey = np.quantile(Image.open(io.BytesIO(content)), 0.9)
    return pytest.approx(grey, abs=3), page.inner_text("#caption")


@needs_chromium
def test_every_event_has_its_picture_and_the_controls_agree(busy):
    with opened(busy, PHONE) as page:
        assert page.inner_text("#found").startswith("70 events")
        assert "frames a second\n2\n" in page.inner_text(".facts")
        page.click("#events .more")
        page.click("#events .more")
        for visit in (0, 37, 69):
            page.click(f"[aria-label='Show event {visit + 1}']")
            grey, caption = shown(page)
            assert grey == 110 + 2 * visit
            assert caption.startswith(f"Event {visit + 1}, ")
            assert caption.endswith(f"frame {8 * visit + 4}")
            assert -1 < page.locator("#frame").bounding_box()["y"] < 100

        page.goto("about:blank")
        page.go_back()
        before = shown(page)[1]
        tab_to(page, "#slider")
        page.keyboard.press("ArrowLeft")
        assert shown(page)[1] != before
        page.keyboard.press("ArrowRight")
        assert shown(page)[1] == before
        tab_to(page, "#timeline svg")
        page.keyboard.press("Home")
        page.keyboard.press("Enter")
        assert page.input_value("#slider") == "0"
        assert layout_faults(page) == []


def test_a_long_timeline_keeps_a_brief_peak():
    share = np.zeros(100_000)
    share[54_321] = 0.2
    ax = Figure().add_subplot()
    assert plot.activity(share, ax=ax) is ax
    position, percent = ax.lines[0].get_data()
    assert len(position) <= 2000
    assert (percent.max(), position[percent.argmax()]) == (20, pytest.approx(54_321, abs=51))


def test_convergence_draws_the_change_on_a_log_scale():
    history = {"rank": [2, 2, 2], "change": [1, 0.1, 0.001]}
    ax = plot.convergence(history, ax=Figure().add_subplot())
    assert (ax.get_ylabel(), ax.get_yscale()) == ("change", "log")
    assert list(ax.lines[0].get_ydata()) == history["change"]


def test_separation_shows_three_panels():
    frames, mask, background = make_video(2, 48, 64, random_state=0)
    ax = plot.separation(frames[0], background[0], mask[0], ax=Figure().add_subplot())
    shown, behind, marked = np.split(ax.images[0].get_array(), 3, axis=1)
    np.testing.assert_array_equal([shown, behind], [frames[0], background[0]])
    np.testing.assert_array_equal(marked[..., 0] != marked[..., 2], mask[0])
