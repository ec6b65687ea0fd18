"""The report and the dashboard in the system's Firefox, which Playwright cannot drive."""

import json
import re
import shutil
import subprocess
from itertools import count
from pathlib import Path

import browsing
import pytest
from pages import clipped
from sample_folders import TWO_SLIPS, sweep
from websockets.sync.client import connect

from plansweep.dashboards import write_report

from support import wait_for

FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")
# It can look up no name, and so reach none of its services.
QUIET = {
    "network.dns.disabled": True,
    "network.dns.native_https_query": False,
    "network.trr.mode": 5,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
}
LEGEND = "[...document.querySelector('{} .js-plotly-plot')?.querySelectorAll('.legendtext') ?? []]"


class Tab:
    """A few commands of WebDriver BiDi. `errors` has those that its pages have logged."""

    def __init__(self, socket):
        self._socket, self._ids, self.errors = socket, count(), []
        self._ask("session.new", capabilities={})
        self._ask("session.subscribe", events=["log.entryAdded"])
        self._context = self._ask("browsingContext.create", type="tab")["context"]
        self.send("setViewport", viewport={"width": 800, "height": 768})

    def _ask(self, method, **params):
        self._socket.send(json.dumps({"id": next(self._ids), "method": method, "params": params}))
        while (reply := json.loads(self._socket.recv(120)))["type"] == "event":
            self.errors += [reply["params"]["text"]] * (reply["params"]["level"] == "error")
        assert reply["type"] == "success", reply
        return reply["result"]

    def send(self, command, **params):
        self._ask(f"browsingContext.{command}", context=self._context, **params)

    def goto(self, url):
        self.send("navigate", url=url, wait="complete")

    def evaluate(self, function):
        code, target = f"JSON.stringify(({function})() ?? null)", {"context": self._context}
        found = self._ask("script.evaluate", expression=code, target=target, awaitPromise=True)
        assert found["type"] == "success", found
        return json.loads(found["result"]["value"])

    def text(self, selector):
        return self.evaluate(f"() => document.querySelector({selector!r})?.innerText")

    def wait_for_legend(self, within, names):
        texts = f"() => {LEGEND.format(within)}.map((text) => text.textContent)"
        wait_for(lambda: self.evaluate(texts) == names)


@pytest.fixture
def tab(tmp_path, monkeypatch):
    if not FIREFOX:
        pytest.skip("Firefox is not on PATH, so the pages were not tested in it")
    profile = tmp_path / "profile"
    profile.mkdir()
    lines = (f"user_pref({json.dumps(key)}, {json.dumps(value)});" for key, value in QUIET.items())
    (profile / "user.js").write_text("\n".join(lines))
    command = [FIREFOX, "--headless", "--profile", profile, "--remote-debugging-port=0"]
    with monkeypatch.context() as patch:
        patch.setenv("HOME", str(profile))
        process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
    with process:
        try:
            found = (re.search(r"ws://\S+", line) for line in process.stderr)
            with connect(f"{next(filter(None, found))[0]}/session", proxy=None) as socket:
                yield Tab(socket)
        finally:
            process.terminate()


def test_both_views(tab):
    sweep("results", *TWO_SLIPS)
    tab.goto(Path(write_report("results")).resolve().as_uri())
    wait_for(lambda: tab.text("body:not([aria-busy])"))
    assert clipped(tab) == []
    shown = "#learners > .menu > .panel:not([hidden])"
    first = tab.text(f"{shown} table")
    tab.evaluate(
        """() => {
            const menu = document.querySelector("#learners select");
            menu.value = "warehouse eps=0.2";
            menu.dispatchEvent(new Event("change", { bubbles: true }));
            document.querySelector("#solvers [value=ced]").click();
        }"""
    )
    tab.wait_for_legend(shown, ["sarsa"])
    second = tab.text(f"{shown} table")
    tab.send("reload", wait="complete")
    tab.wait_for_legend(shown, ["sarsa"])
    assert first != second == tab.text(f"{shown} table")

    with browsing.dashboard("results") as (_, address):
        tab.goto(f"{address}/?section=Learners")
        tab.wait_for_legend("body", ["ced", "sarsa"])
        tab.evaluate("() => [...document.querySelectorAll('[role=radio]')].at(-1).click()")
        wait_for(lambda: tab.text(".ps-facts dd") == "ced on warehouse eps=0.1, seed 0")
        tab.send("traverseHistory", delta=-1)
        tab.wait_for_legend("body", ["ced", "sarsa"])
        assert tab.errors == []
