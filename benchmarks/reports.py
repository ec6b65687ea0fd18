"""Reports and the dashboard on large folders: python -m benchmarks.reports [SECTION …]"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from functools import cache
from pathlib import Path

from playwright.sync_api import Browser

from benchmarks.harness import headline, run_sections, table
from tests.dashboards import browsing

SOLVERS = ["ced", "dora", "dora0", "egd", "sarsa"]
WAREHOUSE = [
    *("problem=warehouse", "problem.n=12", "problem.rough=0.5", "problem.terrain_seed=7000"),
    *("problem.terrain_per_seed=true", f"solver={','.join(SOLVERS)}", "episodes=500"),
]
# Values of the slip, and seeds.
SHAPES = [(4, 50), (4, 500), (20, 10), (200, 10)]
# So small that its report is all start-up.
TINY = 1, 2
SIMULATIONS = 4000
FIRST_FIGURE = ".js-plotly-plot"

_scratch = tempfile.TemporaryDirectory()


@cache
def folder(slips: int, seeds: int) -> Path:
    """A real sweep of five learners, with 500 episodes a trial."""
    out = Path(_scratch.name, f"{slips}x{seeds}")
    eps = ",".join(f"{0.2 * index / slips:g}" for index in range(slips))
    arguments = ["run", *WAREHOUSE, f"problem.eps={eps}", f"seeds={seeds}", f"out={out}"]
    subprocess.run([sys.executable, "-m", "plansweep", *arguments], check=True, capture_output=True)
    return out


def _shape(slips: int, seeds: int) -> list[str]:
    cells = slips * len(SOLVERS)
    return [f"{cells * seeds:,}", f"{cells:,} × {seeds}"]


def _whole_report(out: Path) -> tuple[float, float, float]:
    """The command's wall time, its processor time and its peak megabytes."""
    began = time.perf_counter()
    command = [sys.executable, "-m", "plansweep", "report", str(out)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise subprocess.CalledProcessError(status, command)
    return time.perf_counter() - began, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def report() -> None:
    rows = []
    for shape in [TINY, *SHAPES]:
        wall, processor, peak = min(_whole_report(folder(*shape)) for _ in range(2))
        size = (folder(*shape) / "report.html").stat().st_size / 1e6
        headline("Report", "{} trials, {}".format(*_shape(*shape)), f"{wall:.1f} s, {size:.1f} MB")
        rows.append(
            [*_shape(*shape), f"{wall:.1f}", f"{processor:.1f}", f"{peak:,.0f}", f"{size:.1f}"]
        )
    table(["Trials", "Cells × seeds", "Seconds", "CPU seconds", "Peak MB", "File MB"], rows)


def _clicks(browser: Browser, out: Path) -> list[float]:
    """Seconds to the first figure, and the median and worst from a filter's click to its figure."""
    with browsing.dashboard(out) as (_, address):
        page = browser.new_page(viewport=browsing.LAPTOP)
        began = time.perf_counter()
        page.goto(address)
        browsing.open_section(page, "Learners")
        browsing.wait_for_legend(page, FIRST_FIGURE, SOLVERS)
        opening, clicks = time.perf_counter() - began, []
        page.get_by_role("combobox", name="Solver").first.click()
        for count, solver in enumerate(SOLVERS, 1):
            option = page.get_by_role("option", name=solver, exact=True)
            option.hover()
            time.sleep(1.5)  # Lets the last click's other figures finish.
            began = time.perf_counter()
            option.click()
            browsing.wait_for_legend(page, FIRST_FIGURE, SOLVERS[:count])
            clicks.append(time.perf_counter() - began)
        page.close()
    return [opening, statistics.median(clicks), max(clicks)]


def dashboard() -> None:
    if browsing.CHROMIUM is None:
        sys.exit("The dashboard is timed in a browser. Install chromium.")
    with browsing.chromium() as browser:
        rows = [
            [*_shape(*shape), *(f"{taken:.2f}" for taken in _clicks(browser, folder(*shape)))]
            for shape in SHAPES
        ]
    table(["Trials", "Cells × seeds", "First figure, s", "A filter, median s", "Worst s"], rows)


def coverage() -> None:
    """How often the bootstrap's and Wilson's 95% intervals hold the truth."""
    # Imported here, since a child's peak memory counts that of the process that started it.
    import numpy as np
    from scipy.stats import expon, norm

    from plansweep.dashboards import stats

    middle = expon.expect(lb=np.log(4 / 3), ub=np.log(4), conditional=True)
    rows = []
    for seeds in (3, 5, 10, 30, 100):
        rng, size = np.random.default_rng(seeds), (SIMULATIONS, seeds)
        pairs = SIMULATIONS, 2, seeds
        found = [
            *zip(*map(stats.bootstrap, rng.normal(size=size)), strict=True),
            *zip(*map(stats.bootstrap, rng.exponential(size=size)), strict=True),
            [
                stats.rate_interval(own / 200, 200)
                for own in rng.binomial(200, rng.beta(8, 2, size))
            ],
            [stats.paired(*pair).improvement for pair in rng.normal([[0], [1]], size=pairs)],
        ]
        held = [
            np.mean([low <= truth <= high for _, low, high in intervals])
            for intervals, truth in zip(
                found, (0, 0, 1, middle, 0.8, norm.cdf(0.5**0.5)), strict=True
            )
        ]
        rows.append([seeds, *(f"{share:.1%}" for share in held)])
    kinds = [f"{what}, {law}" for law in ("normal", "exponential") for what in ("Mean", "IQM")]
    table(["Seeds", *kinds, "A rate that varies by seed", "Improvement"], rows)


SECTIONS = report, dashboard, coverage

if __name__ == "__main__":
    with _scratch:
        run_sections(*SECTIONS)
