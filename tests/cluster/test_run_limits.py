"""Time limits, crashes and interruptions, as the command shows them."""

import contextlib
import os
import re
import signal
from pathlib import Path

import pytest

import plansweep
from plansweep.sweeps.running import progress

from support import is_alive, started, wait_for

MISCHIEF = """
import ctypes
from pathlib import Path

import numba
from toy_learners import Eastward


@numba.njit(nogil=True)
def spin(x):
    while x != 0.5:
        x = (x + 1.0) % 7.0
    return x


class Mischief(Eastward):
    def start(self, setup):
        if setup.seed == 1:
            spin(0.5)
            Path("spinning").touch()
            spin(1.0)
        if setup.seed == 2:
            ctypes.string_at(0)
        return super().start(setup)
"""
SMALL = ["problem=warehouse", "problem.n=12", "episodes=2"]


@pytest.fixture
def sweep(monkeypatch):
    Path("conf/solver").mkdir(parents=True)
    Path("conf/mischief.py").write_text(MISCHIEF)
    Path("conf/solver/mischief.yaml").write_text("_target_: mischief.Mischief\n")
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[1]), prepend=os.pathsep)
    return ["run", "--config-dir", "conf", *SMALL, "solver=mischief"]


def test_an_endless_kernel_and_a_crash_are_rows_even_for_a_lone_unit(cli, sweep):
    status, printed = cli(*sweep, "seeds=[1]", "cluster.time_limit=2")
    assert status == 1
    assert "1 failed" in printed
    assert "It ran past the time limit of 2 s." in printed
    assert cli(*sweep, "seeds=[2]")[0] == 1
    trials = plansweep.load("results").trials
    assert trials["status"].tolist() == ["timeout", "error"]
    assert all('mischief.py", line' in error for error in trials["error"])
    assert re.search(r"mischief +2 +0 +2 +2\b", cli("status", "results")[1])


def test_ctrl_c_does_not_wait_for_an_inline_kernel(sweep):
    with started(*sweep, "seeds=2", "cluster=inline") as driver:
        wait_for(Path("spinning").exists)
        used = driver.cpu_times().user
        wait_for(lambda: driver.cpu_times().user > used + 0.1)
        driver.send_signal(signal.SIGINT)
        assert driver.wait(60) == 130
        assert "Stopped." in driver.stdout.read()


def test_ctrl_c_while_a_search_compiles_is_an_orderly_end(monkeypatch):
    monkeypatch.setenv("JAX_ENABLE_COMPILATION_CACHE", "false")
    with started("run", "problem.n_actions=17", "solver.horizon=8", "cluster=inline") as driver:
        wait_for(lambda: any("llvm" in name for name in thread_names(driver)))
        driver.send_signal(signal.SIGINT)
        assert driver.wait(60) == 130


def thread_names(process):
    with contextlib.suppress(OSError):
        return [path.read_text() for path in Path(f"/proc/{process.pid}/task").glob("*/comm")]
    return []


def test_sigterm_while_ray_starts_is_an_orderly_end_that_leaves_no_process():
    with started("run", *SMALL, "solver=ced", "seeds=1000000", "cluster.workers=1") as driver:
        # Only Ray's agents are grandchildren this early.
        wait_for(lambda: len(driver.children(recursive=True)) > len(driver.children()) + 1)
        family = driver.children(recursive=True)
        driver.terminate()
        assert driver.wait(60) == 130
        # Ray waits for its node in native code. If that is slow, the shorter message is given.
        assert "Stopped. What had finished is" in driver.stdout.read()
    wait_for(lambda: not any(map(is_alive, family)), 20)


@pytest.mark.parametrize(
    ("overrides", "complaint"),
    [
        ("cluster=inline cluster.time_limit=5", "needs worker processes"),
        ("cluster.time_limit=0", "cluster.time_limit"),
        ("cluster.time_limit=soon", "cluster.time_limit"),
        ("cluster.gpu=2", "cluster.gpu"),
        ("cluster=ray", "needs cluster.address"),
        ("cluster=ray cluster.address=local", "HOST:PORT"),
        ("cluster=ray cluster.address=http://127.0.0.1:8265", "submit ray"),
        ("cluster=ray cluster.address=127.0.0.1:99999", "HOST:PORT"),
        ("+cluster.address=127.0.0.1:6379", "needs cluster=ray"),
    ],
)
def test_a_bad_cluster_stops_before_any_work(cli, monkeypatch, overrides, complaint):
    monkeypatch.delenv("RAY_ADDRESS", raising=False)
    status, printed = cli("run", *overrides.split())
    assert (status, len(printed.splitlines())) == (2, 1)
    assert complaint in printed
    assert not Path("results").exists()


def test_progress_without_a_terminal_is_plain_lines(cli, monkeypatch):
    monkeypatch.setattr(progress, "_LOG_SECONDS", (0, 0))
    printed = cli("run", *SMALL, "solver=ced", "seeds=4", "cluster=inline")[1]
    assert re.search(r"^[\d-]+ [\d:]+ 25% of 4 trials$", printed, re.MULTILINE)
    assert not set("\x1b\r") & set(printed)
