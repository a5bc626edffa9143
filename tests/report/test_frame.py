import numpy as np
import pytest
from browser import DESKTOP, PHONE, layout_faults, needs_chromium, opened, resize, tab_to
from markupsafe import Markup

from robustmf._report import charts
from robustmf._report.listing import Column, listing
from robustmf._report.page import Fit, write_page
from robustmf._report.templates import environment

pytestmark = needs_chromium

HOSTILE = "</script><img src=x onerror=console.log(1)> & co"
SIZES = [9.5, 1200.0, np.nan, -3.0, np.inf] * 10


def parts():
    rng = np.random.default_rng(0)
    share = rng.random(100_000)
    share[54_321] = 20
    expected = np.linspace(1e5, 2e5, 5000)
    values = expected + rng.normal(0, 4000, 5000)
    values[[7, 2501]] = 9e9, 1e5
    states = np.zeros((3, 50_000), int)
    states[1, -1] = 1
    labels = {"x_label": "x", "y_label": "y"}
    yield charts.timeline(
        np.arange(100_000) / 25, share, spans=[(9, 300)], marks=[999], clock=True, id="t", **labels
    )
    yield charts.scatter(
        *(expected, values, abs(values - expected) > 3e4),
        names=[f"row {row}" for row in range(5000)],
        band=(expected[::999], expected[::999] - 8000, expected[::999] + 8000),
        id="s",
        **labels,
    )
    legend = {"sound": "#f1f3f5", "flagged": charts.OUTLIER}
    yield charts.heat_map(states, legend, y_names=["a", HOSTILE, "温度" * 40], id="m", **labels)
    yield charts.heat_map(np.eye(300), legend, strength=rng.random((300, 300)), **labels)
    yield charts.histogram([1, 1, 1, 4, np.nan], bins=3, id="h", **labels)
    yield charts.bars([HOSTILE, "w" * 200], [3, 1200])
    for few in ([], [0.0], [5.0, 5.0], [np.nan, np.inf], [1e-300, 1e300]):
        yield charts.timeline(range(len(few)), few, **labels)
        yield charts.scatter(few, few, np.ones(len(few)), **labels)
        yield charts.histogram(few, **labels)
    columns = [
        Column("Row", range(1, 51)),
        Column("Name", [HOSTILE, "item 10", "item 9", None, "item 9"] * 10, menu=True),
        Column("Size", SIZES),
        *(Column("Expected", np.arange(50) * 1e5, ",.2f") for _ in range(3)),
    ]
    yield listing(columns, id="l")


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    report = tmp_path_factory.mktemp("frame") / "report.html"
    template = '{% extends "_report/page.html" %}{% block content %}{{ parts }}{% endblock %}'
    write_page(
        report,
        environment().from_string(template),
        title=HOSTILE,
        found=["Two cells are wrong.", HOSTILE],
        changed=["They were replaced."],
        facts={"rows": 5000},
        fit=Fit("The fit", False, {"rank": 2}, {"rank": [2, 2, 2], "change": [1, 0.1, 0.001]}),
        parts=Markup().join(parts()),
    )
    with opened(report) as page:
        yield page


def test_a_page_opens_with_the_finding_and_the_doubts(page):
    assert page.inner_text("#found") == f"Two cells are wrong. {HOSTILE}"
    assert "did not converge" in page.inner_text("#doubts")
    assert "They were replaced." in page.inner_text("#changed")


def test_everything_fits_a_phone_and_a_desk(page):
    assert layout_faults(page) == []


def test_the_layout_check_sees_wide_and_tiny_text(page):
    page.evaluate("found.style = 'white-space: pre; font-size: 4px; margin-left: 380px'")
    faults = " ".join(layout_faults(page))
    page.evaluate("found.style = ''")
    assert all(fault in faults for fault in ("sideways", "off screen", "too small"))


def test_a_long_timeline_keeps_a_brief_peak_that_can_be_picked(page):
    resize(page, DESKTOP)
    page.evaluate("t.addEventListener('pick', event => { t.setCursor(event.detail.x) })")
    peak = page.evaluate("[...t.querySelector('.line').points].sort((a, b) => a.y - b.y)[0].x")
    page.click("#t svg", position={"x": round(peak), "y": 60})
    assert page.inner_text("#t output") == "x 36:12.84, y 20"
    assert page.evaluate("t.querySelector('.cursor').getBBox().x") == pytest.approx(peak, abs=0.1)


@pytest.mark.parametrize(
    ("chart", "keys", "readout"),
    [
        ("s", ["ArrowRight"], "row 7: y 9,000,000,000, x 100,140, flagged"),
        ("m", ["End", "ArrowUp"], f"y {HOSTILE}, x 49952 to 50000: flagged"),
        ("h", ["Home"], "x 1 to 2, y 3"),
    ],
)
def test_the_keyboard_reads_a_chart(page, chart, keys, readout):
    page.click("h1")
    tab_to(page, f"#{chart} svg")
    for key in keys:
        page.keyboard.press(key)
    assert page.inner_text(f"#{chart} output") == readout


def test_a_listing_sorts_filters_and_grows(page):
    def column(number):
        return page.locator(f"#l td:nth-child({number})").all_text_contents()

    resize(page, DESKTOP)
    page.press("#l th:nth-child(3) button", "Enter")
    assert column(3) == ["-3"] * 10 + ["9.5"] * 10
    page.press("#l th:nth-child(3) button", "Enter")
    page.click("#l .more")
    assert column(3)[::10] == ["inf", "1,200", "9.5", "-3", ""]

    resize(page, PHONE)
    page.select_option("#l .order select", label="Name ↑")
    page.fill("#l input", "ITEM")
    assert column(2) == ["item 9"] * 20
    page.evaluate("l.filter('Name', 'item 10')")
    assert column(1) == [str(row) for row in range(2, 51, 5)]
    assert page.inner_text("#l output") == "Showing 10 of 10 that match, out of 50."
