import re
import subprocess
import sys

import numpy as np
import pytest
from browser import needs_chromium, rendered
from matplotlib.figure import Figure
from PIL import Image
from typer.testing import CliRunner

from robustmf import plot
from robustmf.cli import app
from robustmf.datasets import make_video

NAME = "<img src=x onerror=console.log(1)> & co"
USE_THE_PAGE = """<script>
const seen = [], state = () => [caption.textContent, cursor.style.left,
  ...[...document.querySelectorAll(".slide")].map(image => image.src.slice(-200))].join();
for (const value of [0, slider.max]) {
  slider.value = value; slider.dispatchEvent(new Event("input")); seen.push(state().split(","));
}
const box = timeline.getBoundingClientRect();
timeline.dispatchEvent(new MouseEvent("click", {clientX: box.left + 0.525 * box.width}));
const moved = seen[0].every((part, i) => part != seen[1][i]);
addEventListener("load", () => {
  const drawn = [...document.images].every(image => image.naturalWidth > 0);
  document.body.dataset.outcome = `moved ${moved}; drawn ${drawn}; ${caption.textContent}`;
});
</script></body>"""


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
    assert {link[:11] for link in re.findall(r'(?:src|href)="([^"]*)"', text)} == {"data:image/"}
    assert "How it was fitted" in text


@needs_chromium
def test_the_slider_and_the_timeline_work_in_a_browser(pictures):
    page = page_of("video", pictures)
    page.write_text(page.read_text().replace("</body>", USE_THE_PAGE))
    assert 'data-outcome="moved true; drawn true; frame 111, 0.40 s"' in rendered(page)


def test_drawing_a_report_does_not_import_pyplot():
    code = (
        "import sys; from functools import partial; from robustmf import plot;"
        "from robustmf._report.page import figure_uri; figure_uri(partial(plot.activity, [0, 1]));"
        "sys.exit('matplotlib.pyplot' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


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
