"""Workers that die, hang and stall, on a real embedded Ray."""

import multiprocessing
import os
import signal
import sys
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numba
import pytest

from plansweep import InputError
from plansweep.platform.ray.actor import ActorSetup
from plansweep.platform.ray.embedded import embedded_ray
from plansweep.platform.ray.parcels import Parcel
from plansweep.platform.ray.pool import ray_pool
from plansweep.platform.watch import CrashNote
from plansweep.platform.work import Work

from toy_jobs import Squares, run_on


@contextmanager
def pool(workers=2, **setup):
    gpus = workers if setup.get("gpu") else 0
    with embedded_ray(workers, gpus), ray_pool(lambda: workers, ActorSetup(**setup)) as started:
        yield started


def test_faulty_units_fail_alone():
    from ray._raylet import AuthenticationMode, get_authentication_mode

    environment = dict(os.environ)
    faults = {"dies": (17,), "crashes": (18,), "hangs": (60,), "signals": ((70, signal.SIGTERM),)}
    job = Squares("a", range(100), log=Path.cwd(), **faults)
    # With one worker, nothing races, and the counts of starts are exact.
    with pool(1, time_limit=2) as workers:
        assert get_authentication_mode() == AuthenticationMode.TOKEN
        with pytest.raises(InputError, match="connected to one already"), embedded_ray(1):
            pass
        rows = run_on(workers, Work(job, set()))
    assert dict(os.environ) == environment

    failed = {row["unit"]: row for row in rows if row["status"] != "ok"}
    assert {unit: (row["status"], job.starts(unit)) for unit, row in failed.items()} == {
        17: ("error", 3),
        18: ("error", 3),
        60: ("timeout", 1),
    }
    assert [row.get("square") for row in rows] == [
        None if unit in failed else unit**2 for unit in range(100)
    ]
    assert failed[17]["error"].endswith("Its worker died 3 times.")
    assert "Segmentation fault" in failed[18]["error"]
    assert 'toy_jobs.py", line' in failed[60]["error"]
    assert failed[60]["error"].endswith("It ran past the time limit of 2 s.")


def test_a_batch_is_not_raced_while_its_dead_workers_note_is_read(monkeypatch):
    def slowly(path):
        time.sleep(3)
        return CrashNote.read(path)

    monkeypatch.setattr("plansweep.platform.ray.pool._read_note", slowly)
    job = Squares("a", range(2), hangs=(1,), log=Path.cwd())
    with pool(1, time_limit=2) as workers:
        rows = run_on(workers, Work(job, set()))
    assert ([row["status"] for row in rows], job.starts(1)) == (["ok", "timeout"], 1)


@dataclass(frozen=True)
class SlowToCompile(Squares):
    def square(self, unit):
        with numba.core.event.trigger_event("numba:compiler_lock"):
            time.sleep(1.5)
        return super().square(unit)


def test_the_limit_is_for_each_unit_and_leaves_out_preparing_and_compiling():
    jobs = [
        Squares("a", range(6), seconds=0.25, prepare_seconds=1.5),
        SlowToCompile("b", range(2), hangs=(1,)),
    ]
    with pool(time_limit=1) as workers:
        rows = run_on(workers, *(Work(job, set()) for job in jobs))
    assert [row["status"] for row in rows] == ["ok"] * 7 + ["timeout"]


@dataclass(frozen=True)
class Unruly(Squares):
    def square(self, unit):
        if unit == 1:
            return {"square": threading.Lock()}
        if unit == 2:
            child = os.fork() or sys.exit(4)
            return {"square": os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])}
        if unit == 3:
            with multiprocessing.get_context("fork").Pool(2) as children:
                return {"square": sum(children.map(abs, [-4, -5]))}
        return super().square(unit)


def test_units_that_fork_or_return_what_cannot_travel_in_two_rounds_of_one_pool():
    with pool(1, time_limit=30) as workers:
        first, second = (run_on(workers, Work(Unruly(name, range(5)), set())) for name in "ab")
    for rows in first, second:
        assert [row.get("square") for row in rows] == [0, None, 4, 9, 16]
        assert "cannot be stored" in rows[1]["error"]
    assert first[0]["worker"] == second[4]["worker"]


def test_a_frozen_worker_does_not_hold_up_the_end():
    job = Squares("a", range(40), signals=((5, signal.SIGSTOP),), log=Path.cwd())
    with pool() as workers:
        rows = run_on(workers, Work(job, set()))
    assert [row["square"] for row in rows] == [unit**2 for unit in range(40)]


class CountedPickles:
    pickles = 0

    def __reduce__(self):
        CountedPickles.pickles += 1
        return bytes, (b"x" * 10**6,)


@dataclass(frozen=True)
class Inspecting(Squares):
    parcel: Parcel | None = None

    def square(self, unit):
        seen = [os.environ.get(name) for name in ("CUDA_VISIBLE_DEVICES", "JAX_PLATFORMS")]
        return {"square": len(self.parcel.open()), "error": str(seen)}


def test_each_gpu_actor_has_its_own_and_a_parcel_is_pickled_once(monkeypatch):
    for name in "CUDA_VISIBLE_DEVICES", "JAX_PLATFORMS":
        monkeypatch.delenv(name, raising=False)
    parcel = Parcel(CountedPickles())
    jobs = [Inspecting(name, range(4), seconds=0.2, parcel=parcel) for name in "abc"]
    with pool(gpu=True) as workers:
        while workers.size < 2:
            workers.collect()
        rows = run_on(workers, *(Work(job, set()) for job in jobs))
    assert {row["error"] for row in rows} == {"['0', None]", "['1', None]"}
    assert ({row["square"] for row in rows}, CountedPickles.pickles) == ({10**6}, 1)
