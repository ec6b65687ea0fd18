"""The fixtures and the steps that tests in a browser share."""

from pathlib import Path
from urllib.parse import urlsplit
from xml.etree import ElementTree

import browsing
import pytest
from playwright.sync_api import expect

from plansweep.dashboards import write_report

LEARNERS = ["ced", "dora alpha=0.2", "dora alpha=0.8"]
PLOT = ".js-plotly-plot"

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    if browsing.CHROMIUM is None:
        pytest.skip("chromium is not on PATH, so the pages were not tested in a browser")
    with browsing.chromium() as opened:
        yield opened


@pytest.fixture
def page(browser):
    """A page that must end with no error or dialog, having asked no other host for anything."""
    page, faults = browser.new_page(viewport=browsing.LAPTOP), []

    page.set_default_timeout(60_000)

    def elsewhere(url):
        return urlsplit(url).hostname not in (None, "127.0.0.1")

    page.route(elsewhere, lambda route: (faults.append(route.request.url), route.abort()))
    page.on("websocket", lambda socket: elsewhere(socket.url) and faults.append(socket.url))
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("pageerror", faults.append)
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    yield page
    page.close()
    assert faults == []


def drawn(page):
    page.wait_for_selector("body:not([aria-busy])")


def open_report(page, out, **options):
    page.goto(Path(write_report(out, **options)).as_uri())
    drawn(page)


def tile(page, name):
    """One of the headline numbers."""
    return page.locator(f".ps-tiles dt:text-is('{name}') + dd")


def trial(page):
    """The line that says which trial is open."""
    return page.locator(".ps-facts dd").first


def saved_figure(page, figure):
    """The name of a figure's download, and all the text in it."""
    with page.expect_download() as download:
        page.locator(f"{figure} > button").click()
    svg = ElementTree.parse(download.value.path()).getroot()
    assert svg.tag.endswith("svg")
    return download.value.suggested_filename, " ".join(svg.itertext())


def clipped(page):
    """The texts that reach outside their figure, and the figures that reach outside the window."""
    return page.evaluate(
        """() => [...document.querySelectorAll(".js-plotly-plot")].flatMap((plot) => {
            const frame = plot.getBoundingClientRect();
            const { left, right } = frame;
            const juts = (box) => box.width && (box.left < left - 1 || box.right > right + 1);
            const name = plot.parentElement.dataset.file;
            if (right > innerWidth) return [name];
            return [...plot.querySelectorAll("text")]
                .filter((text) => juts(text.getBoundingClientRect()))
                .map((text) => `${name}: ${text.textContent}`);
        })"""
    )
