"""Drive the report and the dashboard in headless Chromium. The benchmark uses this too."""

import contextlib
import re
import shutil
import subprocess
import sys

from playwright.sync_api import sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
LAPTOP = {"width": 1366, "height": 768}
_QUIET = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
]


@contextlib.contextmanager
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=_QUIET)
        try:
            yield browser
        finally:
            browser.close()


@contextlib.contextmanager
def dashboard(out, *arguments, python=("-m", "plansweep")):
    """The process of a dashboard on a free port, and its address."""
    command = [sys.executable, *python, "dashboard", str(out), *arguments, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            found = (re.search(r"http://\S+", line) for line in process.stdout)
            yield process, next(filter(None, found))[0]
        finally:
            process.terminate()
            try:
                process.wait(20)
            finally:
                process.kill()


def open_section(page, title):
    page.get_by_role("radio", name=title, exact=True).click()


def pick(page, label, option):
    """Choose in one of the dashboard's filters or menus."""
    page.get_by_role("combobox", name=label).last.click()
    page.get_by_role("option", name=option, exact=True).click()
    page.keyboard.press("Escape")


def wait_for_legend(page, figure, names):
    """Wait until the first figure that the selector finds has just these names in its legend."""
    page.wait_for_function(
        """([figure, names]) => {
            const texts = document.querySelector(figure)?.querySelectorAll(".legendtext") ?? [];
            const found = [...texts].map((text) => text.textContent).sort();
            return JSON.stringify(found) === JSON.stringify(names);
        }""",
        arg=[figure, sorted(names)],
    )
