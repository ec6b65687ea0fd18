"""Both views in headless Chromium."""

import http.client
from pathlib import Path
from urllib.parse import urlsplit

import browsing
import psutil
import pytest
from browsing import open_section, pick, wait_for_legend
from pages import LEARNERS, PLOT, clipped, drawn, open_report, saved_figure
from pages import browser as browser
from pages import page as page
from playwright.sync_api import expect
from sample_folders import AWKWARD, TAGS, WAREHOUSE, awkward_sweep, sweep

AWKWARD_LEARNERS = [*AWKWARD[:2], "a_b% tag=plain", f"a_b% tag={TAGS[2]}"]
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
pytestmark = pytest.mark.slow


def test_the_report_draws_filters_and_downloads(page, everything):
    page.set_viewport_size({"width": 800, "height": 768})
    open_report(page, everything)
    figures = page.locator("figure:visible")
    assert figures.count() > 25
    assert figures.filter(has=page.locator(".trace, .hm")).count() == figures.count()
    assert clipped(page) == []

    regret = "figure[data-name=regret]:not([hidden] *)"
    wait_for_legend(page, regret, LEARNERS)
    line = page.locator(f"{regret} .scatterlayer .js-line").last
    before = line.get_attribute("d")
    page.locator("#learners select").first.select_option("warehouse eps=0.2")
    expect(line).not_to_have_attribute("d", before)
    expect(page.locator("#comparisons select").first).to_have_value("warehouse eps=0.2")
    page.get_by_role("checkbox", name="ced", exact=True).uncheck()
    wait_for_legend(page, regret, LEARNERS[1:])
    expect(page.locator("#learners table:visible tbody tr:visible")).to_have_count(2)

    name, text = saved_figure(page, regret)
    assert name == "regret_warehouse-eps-0.2.svg"
    assert "Cumulative regret: warehouse eps=0.2." in text
    improvement = "figure[data-name=improvement]:not(.panel[hidden] *)"
    assert "Chance that dora alpha=0.8 does better" in saved_figure(page, improvement)[1]
    with page.expect_download() as table:
        page.locator("#learners a:visible", has_text="LaTeX").first.click()
    assert table.value.suggested_filename == "learners_warehouse-eps-0.2.tex"
    assert Path(table.value.path()).read_text().startswith("% Leaderboard: warehouse eps=0.2.")

    drawn(page)
    belief = page.locator("figure[data-name=belief]:visible")
    image = belief.locator(".hm image")
    before = image.get_attribute("href")
    belief.get_by_role("slider").press("End")
    expect(image).not_to_have_attribute("href", before)

    page.get_by_role("checkbox", name="dora", exact=True).uncheck()
    expect(page.locator(improvement)).to_be_hidden()


def test_back_shows_the_numbers_of_the_problem_that_the_menu_names(page, everything):
    open_report(page, everything, where={"problem": "warehouse"})
    menu, board = page.locator("#learners select").first, page.locator("#learners table:visible")
    first = board.inner_text()
    menu.select_option("warehouse eps=0.2")
    page.get_by_role("link", name="Comparisons").click()
    second = board.inner_text()
    page.goto("about:blank")
    page.go_back()
    drawn(page)
    assert (menu.input_value(), board.inner_text()) == ("warehouse eps=0.2", second)
    assert first != second
    expect(page.locator("nav").get_by_text("Only problem=warehouse.")).to_be_in_viewport()


def test_awkward_names_stay_text_in_the_report(page, awkward):
    page.set_viewport_size({"width": 800, "height": 768})
    open_report(page, awkward)
    assert clipped(page) == []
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


def test_the_dashboard_follows_a_sweep_from_before_its_folder_exists(page, tmp_path):
    out = tmp_path / "results"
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
        open_section(page, "Trial")
        pick(page, "Solver", AWKWARD_LEARNERS[-1])
        expect(page.locator("dd", has_text=f"--config-dir {tmp_path / 'conf'}")).to_be_visible()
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
