"""One run that has everything a cluster must carry: a search, a file and a user's own module."""

import contextlib
from pathlib import Path

import pandas as pd

import plansweep
from plansweep.kinds.searches import SHARDS
from plansweep.platform.store import Store
from plansweep.sweeps.declarations.kind import declared

from support import wait_for, without_circumstances

SEEDS = 150
FILES = {
    "conf/study/both.yaml": f"""
grids:
  - {{problem: cue_maze, problem.n_actions: 17, solver: efe, solver.horizon: 7,
     solver.block_size: 4000000}}
  - {{problem: ssp_table, problem.path: chain.csv, problem.start: s0, problem.goal: s9,
     solver: dawdler, episodes: 5, seeds: {SEEDS}}}
""",
    "conf/solver/dawdler.yaml": "_target_: dawdler.Dawdler\n",
    # Large enough to travel through Ray's object store.
    "chain.csv": "state,action,next_state,probability,cost\n"
    + "".join(
        f"s{s},{action},s{s + 1},{p},{cost}\ns{s},{action},s{s},{1 - p},{cost}\n"
        if s < 1500
        else f"s{s},{action},s0,1,1\n"
        for s in range(1501)
        if s != 9
        for action, p, cost in (("walk", 0.5, 1), ("run", 0.75, 2))
    ),
    "dawdler.py": '''
import os
import time

import numpy as np


class Dawdler:
    """Acts at random. On a lab's host it is slow, which leaves time for faults."""

    def start(self, setup):
        if os.environ.get("HOME") == "/mnt":
            time.sleep(1 if os.path.exists("/mnt/hold") else 0.05)
        self.states, self.rng = setup.model.n_states, np.random.default_rng(setup.seed)
        return self

    def plan(self):
        return self.rng.integers(2, size=self.states)

    def learn(self, trajectory):
        pass
''',
}
RUN = ["--config-dir", "conf", "study=both"]
# The sweep alone, which needs no time for compiling.
SWEEP = [*RUN, "solver=dawdler"]


def install(folder):
    for name, text in FILES.items():
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, name).write_text(text)


@contextlib.contextmanager
def held_back(hosts):
    """Trials crawl on these hosts, so that the sweep cannot end before a fault strikes."""
    signs = [host.disk / "hold" for host in hosts]
    for sign in signs:
        sign.touch()
    try:
        yield
    finally:
        for sign in signs:
            sign.unlink(missing_ok=True)


TRIALS = declared("trials")


def stored(out, tables=(SHARDS, TRIALS)):
    return sum(len(Store(out).finished(table)) for table in tables)


def wait_for_more(out, tables=(SHARDS, TRIALS), than=0):
    wait_for(lambda: stored(out, tables) > than)


def wait_for_trials_from(hosts, out):
    names = {host.name for host in hosts}
    wait_for(lambda: names <= set(Store(out).read(TRIALS, ["host"])["host"].to_pylist()))


def assert_same_rows(out, inline, tables=("searches", "shards", "trials", "episodes")):
    """Also as plain readers see the files, which shows any row that is there twice."""
    results = plansweep.load(out)
    for table in tables:
        theirs, ours = (without_circumstances(side[table]) for side in (inline, results))
        assert len(pd.read_parquet(f"{out}/{table}")) == len(theirs) > 0
        pd.testing.assert_frame_equal(ours, theirs, check_exact=True)
    return results


def assert_same_sweep(out, inline):
    return assert_same_rows(out, inline, ("trials", "episodes"))
