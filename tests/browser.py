"""Open a report in headless Chromium, to use it as a reader would."""

import shutil
from contextlib import contextmanager

import pytest

CHROMIUM = shutil.which("chromium")
needs_chromium = pytest.mark.skipif(CHROMIUM is None, reason="chromium is not on PATH")

PHONE, DESKTOP = 390, 1280

_LAYOUT_FAULTS = """() => {
  const width = document.documentElement.clientWidth, faults = [];
  if (document.documentElement.scrollWidth > width) faults.push("the page scrolls sideways");
  const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  while (texts.nextNode()) {
    const text = texts.currentNode.data.trim(), range = document.createRange();
    range.selectNode(texts.currentNode);
    const box = range.getBoundingClientRect();
    if (!text || !box.width) continue;
    if (box.left < 0 || box.right > width) faults.push(`off screen: ${text}`);
    if (box.height < 12) faults.push(`too small: ${text}`);
  }
  for (const image of document.images)
    if (image.complete && !image.naturalWidth) faults.push(`no picture: ${image.alt}`);
  for (const chart of document.querySelectorAll(".chart svg"))
    if (chart.clientWidth && !chart.childElementCount) faults.push(`empty: ${chart.ariaLabel}`);
  return faults;
}"""


@contextmanager
def opened(report, width=DESKTOP):
    """Yield a Playwright page of the report. An error or a refused request fails the test."""
    playwright = pytest.importorskip("playwright.sync_api")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=CHROMIUM)
        page, errors = browser.new_page(viewport={"width": width, "height": 844}), []
        page.on("console", lambda message: errors.append(message.text))
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.goto(report.absolute().as_uri())
        yield page
        browser.close()
    assert errors == []


def resize(page, width):
    page.set_viewport_size({"width": width, "height": 844})
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")


def layout_faults(page):
    """What a reader could not see, on a phone or at a desk. The page is left at a phone's width."""
    faults = []
    for width in (DESKTOP, PHONE):
        resize(page, width)
        faults += [f"at {width} px, {fault}" for fault in page.evaluate(_LAYOUT_FAULTS)]
    return faults


def tab_to(page, selector):
    """Press Tab until the focus is on an element that matches."""
    for _ in range(200):
        page.keyboard.press("Tab")
        if page.evaluate("selector => document.activeElement.matches(selector)", selector):
            return
    pytest.fail(f"the Tab key does not reach {selector}")


if __name__ == "__main__":
    # python tests/browser.py REPORT: print its layout faults, and save screenshots beside it.
    import sys
    from pathlib import Path

    report = Path(sys.argv[1])
    with opened(report) as page:
        print(*layout_faults(page), sep="\n")
        for width in (PHONE, DESKTOP):
            resize(page, width)
            page.screenshot(path=report.with_name(f"{report.stem}-{width}.png"), full_page=True)
