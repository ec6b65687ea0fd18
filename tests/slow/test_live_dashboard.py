"""The dashboard over time, in a browser: its address, its updates, S3 and Ray."""

import os
import shutil
from pathlib import Path

import browsing
import pytest
from browsing import open_section, pick, wait_for_legend
from pages import PLOT, clipped, tile, trial
from pages import browser as browser
from pages import page as page
from playwright.sync_api import expect
from sample_folders import TWO_SLIPS, WAREHOUSE, sweep

from plansweep.dashboards import write_report
from plansweep.platform.store import Store

from s3_server import s3_server
from support import started

SMALL = [*WAREHOUSE, "episodes=30"]
MISCHIEF = """
import os, time
from toy_learners import Eastward

class Mischief(Eastward):
    def start(self, setup):
        if setup.seed == 1:
            time.sleep(600)
        if setup.seed == 2:
            os._exit(9)
        return super().start(setup)
"""


def x_range(page):
    return page.locator(PLOT).first.evaluate("plot => plot.layout.xaxis.range")


def test_the_address_holds_the_section_the_filters_the_pooling_and_the_trial(page):
    sweep("results", *TWO_SLIPS)
    with browsing.dashboard("results") as (_, address):
        page.goto(f"{address}/?section=Learners")
        pick(page, "Problem", "warehouse eps=0.2")
        page.wait_for_url(lambda url: "0.2" in url)
        open_section(page, "Trial")
        expect(trial(page)).to_have_text("ced on warehouse eps=0.2, seed 0")
        pick(page, "Pool over", "problem.eps")
        pick(page, "Solver", "sarsa")
        expect(trial(page)).to_contain_text("sarsa on warehouse,")
        pick(page, "Seed", "2 eps=0.2")
        chosen = "sarsa on warehouse, eps=0.2, seed 2"
        expect(trial(page)).to_have_text(chosen)
        page.wait_for_url(lambda url: "seed=2" in url)
        open_section(page, "Overview")
        page.wait_for_url(lambda url: "Overview" in url)
        page.go_back()
        expect(trial(page)).to_have_text(chosen)
        expect(page.get_by_role("radio", name="Trial")).to_be_checked()

        # A link outlasts the labels in it.
        link = page.url
        page.goto("about:blank")
        sweep("results", *SMALL, "problem.eps=0.1,0.2", "solver=sarsa", "solver.max_rate=0.1")
        page.set_viewport_size({"width": 800, "height": 500})
        page.goto(f"{link}&solver=sarsa")
        expect(trial(page)).to_contain_text("on warehouse, eps=0.2, seed 2")
        expect(trial(page)).not_to_contain_text("max_rate=0.1")
        page.locator(f"{PLOT} .trace").last.scroll_into_view_if_needed()
        expect(page.get_by_text("Only solver=sarsa.")).to_be_in_viewport()
        assert clipped(page) == []
        page.goto("about:blank")


def test_an_update_leaves_the_reader_where_they_were(page, browser):
    sweep("results", *SMALL, "solver=dora0,sarsa", "seeds=3")
    with browsing.dashboard("results") as (_, address):
        page.goto(f"{address}/?section=Learners")
        wait_for_legend(page, PLOT, ["dora0", "sarsa"])
        plot = page.locator(PLOT).first
        plot.locator(".legend .traces", has_text="sarsa").click()
        page.wait_for_function(
            "plot => plot.data.some((t) => t.visible)", arg=plot.element_handle()
        )
        area = plot.locator(".nsewdrag")
        area.hover(position={"x": 60, "y": 20})
        box = area.bounding_box()
        page.mouse.down()
        page.mouse.move(box["x"] + 160, box["y"] + 120, steps=3)
        page.mouse.up()
        zoomed = x_range(page)
        assert zoomed[0] > 1
        folded = page.locator("details", has_text="Outcomes and work")
        folded.locator("summary").click()

        paused = browser.new_page()
        paused.goto(f"{address}/?follow=no")
        expect(tile(paused, "Finished")).to_have_text("6")
        sweep("results", *SMALL, "solver=ced", "seeds=3")
        wait_for_legend(page, PLOT, ["ced", "dora0", "sarsa"])
        expect(folded.locator("tbody tr:visible")).to_have_count(3)
        assert x_range(page) == pytest.approx(zoomed)
        hidden = plot.evaluate("plot => plot.data.filter((t) => t.visible).map((t) => t.name)")
        assert set(hidden) == {"sarsa"}
        with page.expect_download() as table:
            folded.get_by_text("CSV").click()
        assert Path(table.value.path()).read_text().count("warehouse") == 3

        open_section(paused, "Trial")
        expect(trial(paused)).to_have_text("dora0 on warehouse, seed 0")
        open_section(paused, "Overview")
        expect(tile(paused, "Finished")).to_have_text("6")
        paused.close()

        open_section(page, "Trial")
        shown = trial(page).inner_text().split()[0]
        banner = page.locator(".ps-caption").first
        before = banner.inner_text()
        sweep("results", *SMALL, "solver=ced,dora0,sarsa", "solver.explore_eps=0.01", "seeds=1")
        expect(trial(page)).to_contain_text(f"{shown} explore_eps=")
        expect(trial(page)).not_to_contain_text("0.01")
        assert banner.inner_text() != before
        page.goto("about:blank")


def test_it_goes_on_following_after_an_error_and_after_the_folder_is_deleted(page):
    sweep("results", *SMALL, "solver=ced", "seeds=2")
    for file in Path("results/episodes").glob("*.parquet"):
        file.write_bytes(b"damaged")
    with browsing.dashboard("results") as (_, address):
        page.goto(f"{address}/?section=Trial")
        expect(page.locator(".ps-failure, [data-testid=stException]")).to_be_visible()
        shutil.rmtree("results")
        expect(page.get_by_text("results does not exist")).to_be_visible()
        sweep("results", *SMALL, "solver=ced", "seeds=2")
        expect(page.locator(f"{PLOT} .trace").first).to_be_attached()
        open_section(page, "Overview")
        expect(tile(page, "Finished")).to_have_text("2")
        page.goto("about:blank")


def test_a_dashboard_and_a_report_on_s3(page):
    with s3_server() as uri, browsing.dashboard(uri("study")) as (_, address):
        page.goto(f"{address}/?section=Learners")
        expect(page.get_by_text("holds no results yet")).to_be_visible()
        sweep(uri("study"), *SMALL, "solver=ced,sarsa", "seeds=2")
        wait_for_legend(page, PLOT, ["ced", "sarsa"])
        page.goto("about:blank")
        write_report(uri("study"), figures="pdf", only="regret")
        store = Store(uri("study"))
        assert store.read_file("figures/regret_warehouse.pdf").startswith(b"%PDF")
        Path("report.html").write_bytes(store.read_file("report.html"))
    page.goto(Path("report.html").resolve().as_uri())
    wait_for_legend(page, PLOT, ["ced", "sarsa"])


def test_it_follows_a_sweep_on_ray_with_a_timeout_and_a_dead_worker(page, monkeypatch):
    Path("conf/solver").mkdir(parents=True)
    Path("conf/mischief.py").write_text(MISCHIEF)
    Path("conf/solver/mischief.yaml").write_text("_target_: mischief.Mischief\n")
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[1]), prepend=os.pathsep)
    run = ["run", "--config-dir", "conf", *SMALL, "solver=mischief", "seeds=5"]
    with browsing.dashboard("results") as (_, address):
        page.goto(address)
        with started(*run, "cluster.time_limit=5", "cluster.workers=1") as driver:
            expect(page.get_by_text("not stored yet")).to_be_visible(timeout=120_000)
            expect(tile(page, "To do")).to_have_text("0", timeout=180_000)
            assert driver.wait(60) == 1
        expect(tile(page, "Finished")).to_have_text("3")
        failures = page.locator(".ps-table", has_text="Failures").first
        statuses = failures.locator("td:nth-child(2)").all_inner_texts()
        assert sorted(statuses) == ["error", "timeout"]
        open_section(page, "Trial")
        pick(page, "Seed", "1 (timeout)")
        expect(page.locator(".ps-failure")).to_contain_text("time limit")
        page.goto("about:blank")
