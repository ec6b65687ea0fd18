"""What a unit does to its process must not stop the run, and its CPU time is its own."""

import json
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from dataclasses import dataclass
from pathlib import Path

import pytest

from plansweep.platform.cpu_clock import SERVICE_THREAD
from plansweep.platform.interrupts import prompt_interrupts
from plansweep.platform.pools import InlinePool
from plansweep.platform.watch import WATCH
from plansweep.platform.work import Work

from toy_jobs import Squares, run_on


@dataclass(frozen=True)
class Calls(Squares):
    function: object = None

    def prepare(self):
        burn(self.prepare_seconds)
        return self.function


def rows_of(function, units=1, **options):
    return run_on(InlinePool(), Work(Calls("a", range(units), function=function, **options), set()))


def burn(seconds):
    until = time.thread_time() + seconds
    while time.thread_time() < until:
        pass


def in_a_thread(seconds, name=None):
    thread = threading.Thread(target=burn, args=(seconds,), name=name)
    thread.start()
    return thread


def test_cpu_time_counts_a_units_threads_and_not_waits_or_preparation():
    def unit(_):
        in_a_thread(0.03).join()
        with WATCH.paused():
            burn(0.05)
        time.sleep(0.05)
        return {}

    (row,) = rows_of(unit, prepare_seconds=0.05)
    assert 0.03 <= row["cpu_seconds"] < 0.075
    assert rows_of(lambda _: {"cpu_seconds": 7.0})[0]["cpu_seconds"] == 7.0


@pytest.mark.skipif(sys.platform != "linux", reason="Other threads' clocks cannot be read.")
def test_cpu_time_leaves_out_the_writers():
    begin, burnt, end = threading.Event(), threading.Event(), threading.Event()

    def write():
        begin.wait(), burn(0.08), burnt.set(), end.wait()

    threading.Thread(target=write, name=f"{SERVICE_THREAD}test").start()
    (row,) = rows_of(lambda _: (begin.set(), burnt.wait(), {})[-1])
    end.set()
    assert row["cpu_seconds"] < 0.04


def test_an_error_may_hold_bytes_that_are_not_text():
    def unit(_):
        raise ValueError(os.fsdecode(b"caf\xe9"))

    assert rows_of(unit)[0]["error"].endswith("ValueError: caf\\udce9\n")


def terminate():
    signal.raise_signal(signal.SIGTERM)


def forks(unit):
    if unit == 0:
        with multiprocessing.get_context("fork").Pool(2) as pool:
            return {"square": sum(pool.map(abs, [-1, -2]))}
    if (child := os.fork()) == 0:
        return [lambda: sys.exit(5), lambda: 1 / 0, dict, terminate][unit - 1]()
    return {"square": os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])}


def test_a_units_children_end_by_themselves_and_stop_nothing():
    paths = os.pathsep.join([str(Path(__file__).parents[1]), *sys.path])
    environment = os.environ | {"PYTHONPATH": paths}
    done = subprocess.run(
        [sys.executable, __file__], capture_output=True, text=True, timeout=60, env=environment
    )
    assert (done.returncode, json.loads(done.stdout)) == (0, [3, 5, 1, 0, -15])
    assert "ZeroDivisionError" in done.stderr


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # As on Ray, with a time limit.
    WATCH.start(Path("note"), 50.0)
    with prompt_interrupts(130):
        squares = [row["square"] for row in rows_of(forks, 5)]
        time.sleep(0.15)
    print(json.dumps(squares))
