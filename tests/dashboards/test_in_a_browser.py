"""Both views in headless Chromium."""

import http.client
from pathlib import Path
from urllib.parse import urlsplit
from xml.etree import ElementTree

import browsing
import psutil
import pytest
from browsing import open_section, pick, wait_for_legend
from playwright.sync_api import expect
from sample_folders import AWKWARD, TAGS, WAREHOUSE, awkward_sweep, sweep

from plansweep.dashboards import write_report

LEARNERS = ["ced", "dora alpha=0.2", "dora alpha=0.8"]
AWKWARD_LEARNERS = [*AWKWARD[:2], "a_b% tag=plain", f"a_b% tag={TAGS[2]}"]
PLOT = ".js-plotly-plot"
# The command, with any look-up or connection beyond loopback stopped before it starts, and noted.
WATCHED = """
import sys
from plansweep.cli import main

def watch(event, arguments):
    if event in ("socket.connect", "socket.sendto", "socket.getaddrinfo"):
        host = arguments[0] if event == "socket.getaddrinfo" else arguments[1][0]
        if host not in ("127.0.0.1", "localhost"):
            print(host, file=open("contacted", "a"), flush=True)
            raise OSError(host)

sys.addaudithook(watch)
sys.exit(main())
"""

expect.set_options(timeout=30_000)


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


def open_report(page, out):
    page.goto(Path(write_report(out)).as_uri())
    page.wait_for_selector("body:not([aria-busy])")


def test_the_report_draws_filters_and_downloads(page, everything):
    open_report(page, everything)
    figures = page.locator("figure:visible")
    assert figures.count() > 25
    assert figures.filter(has=page.locator(".trace, .hm")).count() == figures.count()

    regret = "figure[data-name=regret]:not([hidden] *)"
    wait_for_legend(page, regret, LEARNERS)
    line = page.locator(f"{regret} .scatterlayer .js-line").last
    before = line.get_attribute("d")
    page.locator("#learners select").first.select_option("warehouse eps=0.2")
    expect(line).not_to_have_attribute("d", before)
    page.get_by_role("checkbox", name="ced", exact=True).uncheck()
    wait_for_legend(page, regret, LEARNERS[1:])
    expect(page.locator("#learners table:visible tbody tr:visible")).to_have_count(2)

    with page.expect_download() as figure:
        page.locator(f"{regret} > button").click()
    svg = ElementTree.parse(figure.value.path()).getroot()
    assert (figure.value.suggested_filename, svg.tag[-3:]) == ("regret.svg", "svg")
    assert "dora alpha=0.8" in svg.itertext()
    with page.expect_download() as table:
        page.locator("#learners a:visible", has_text="LaTeX").first.click()
    assert "\\midrule\ndora alpha=" in Path(table.value.path()).read_text()

    belief = page.locator("figure[data-name=belief]:visible")
    image = belief.locator(".hm image")
    before = image.get_attribute("href")
    belief.locator(".slider-rail-touch-rect").click()
    expect(image).not_to_have_attribute("href", before)


def test_awkward_names_stay_text_in_the_report(page, awkward):
    open_report(page, awkward)
    wait_for_legend(page, "figure[data-name=regret]", AWKWARD_LEARNERS)
    page.get_by_role("checkbox", name="<script>").uncheck()
    wait_for_legend(page, "figure[data-name=regret]", AWKWARD_LEARNERS[1:])
    expect(page.locator("#overview td", has_text=TAGS[0])).to_be_visible()
    expect(page.locator("img")).to_have_count(0)


def test_the_dashboard_draws_filters_and_opens_a_trial(page, everything):
    with browsing.dashboard(everything) as (_, address):
        page.goto(address)
        for title, last in {
            "POMDPs": "Entropy in one episode",
            "Agents": "Goal, and the belief about it",
            "Parameters": "against solver.horizon",
            "Comparisons": "Learners: performance profiles",
            "Searches": "Throughput by worker",
            "MDPs": "Iterations by method",
        }.items():
            open_section(page, title)
            expect(page.locator(".ps-title", has_text=last).first).to_be_visible()
            expect(page.locator(f"{PLOT} .trace").first).to_be_attached()
            expect(page.get_by_test_id("stException")).to_have_count(0)
        open_section(page, "Learners")
        wait_for_legend(page, PLOT, LEARNERS)
        pick(page, "solver.alpha", "0.8")
        wait_for_legend(page, PLOT, ["ced", "dora alpha=0.8"])
        open_section(page, "Trial")
        pick(page, "Seed", "3")
        expect(page.locator("dd", has_text="seed 3")).to_be_visible()
        expect(page.locator(f"{PLOT} .trace").first).to_be_attached()
        page.goto("about:blank")


def test_the_dashboard_follows_a_sweep_from_an_empty_folder(page, tmp_path):
    out = tmp_path / "results"
    out.mkdir()
    with browsing.dashboard(out) as (_, address):
        page.goto(address)
        expect(page.get_by_text("holds no results yet")).to_be_visible()
        awkward_sweep(out)
        expect(page.locator("td", has_text=TAGS[0])).to_be_visible()
        open_section(page, "Learners")
        wait_for_legend(page, PLOT, AWKWARD_LEARNERS)
        sweep(out, *WAREHOUSE, "solver=ced", "seeds=3", "episodes=4")
        wait_for_legend(page, PLOT, [*AWKWARD_LEARNERS, "ced"])
        pick(page, "solver.tag", TAGS[2])
        wait_for_legend(page, PLOT, [AWKWARD_LEARNERS[-1], "ced"])
        expect(page.locator("img")).to_have_count(0)
        page.goto("about:blank")


def test_the_dashboard_is_private(awkward, monkeypatch):
    monkeypatch.setenv("STREAMLIT_SERVER_ENABLE_CORS", "false")
    with browsing.dashboard(awkward, python=("-c", WATCHED)) as (process, address):
        listening = [c.laddr for c in psutil.Process(process.pid).net_connections()]
        assert listening == [("127.0.0.1", urlsplit(address).port)]

        def handshake(**headers):
            connection = http.client.HTTPConnection(*listening[0], timeout=30)
            headers |= {
                "Connection": "Upgrade",
                "Upgrade": "websocket",
                "Sec-WebSocket-Version": "13",
            }
            connection.request(
                "GET", "/_stcore/stream", headers=headers | {"Sec-WebSocket-Key": "A" * 22 + "=="}
            )
            status = connection.getresponse().status
            connection.close()
            return status

        assert handshake(Origin=address) == 101
        assert handshake(Origin="http://elsewhere.invalid") == 403
        assert handshake(Origin="http://elsewhere.invalid", Host="elsewhere.invalid") == 403
    assert process.returncode == 0
    assert not Path("contacted").exists()
