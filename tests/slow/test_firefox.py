"""The report and the dashboard in Firefox."""

import browsing
import pytest
from browsing import open_section, wait_for_legend
from pages import PLOT, clipped, drawn, open_report, trial
from playwright.sync_api import expect
from sample_folders import TWO_SLIPS, sweep


@pytest.mark.skipif(not browsing.FIREFOX, reason="Firefox is not on PATH, and was not tested")
def test_both_views_in_firefox(tmp_path):
    sweep("results", *TWO_SLIPS)
    with browsing.firefox() as opened, browsing.dashboard("results") as (_, address):
        page, errors = opened.new_page(viewport={"width": 800, "height": 768}), []
        page.on("pageerror", errors.append)
        open_report(page, tmp_path / "results")
        assert clipped(page) == []
        menu, board = (
            page.locator("#learners select").first,
            page.locator("#learners table:visible"),
        )
        menu.select_option("warehouse eps=0.2")
        page.get_by_role("checkbox", name="ced").uncheck()
        wait_for_legend(page, "figure[data-name=regret]:not([hidden] *)", ["sarsa"])
        numbers = board.inner_text()
        page.reload()
        drawn(page)
        assert (menu.input_value(), board.inner_text()) == ("warehouse eps=0.2", numbers)

        page.goto(f"{address}/?section=Learners")
        wait_for_legend(page, PLOT, ["ced", "sarsa"])
        open_section(page, "Trial")
        expect(trial(page)).to_have_text("ced on warehouse eps=0.1, seed 0")
        assert errors == []
