"""A pruned search on Ray, killed and resumed, against the same search in one process."""

from pathlib import Path

import pandas as pd

import plansweep

from support import started, wait_for, without_circumstances

SEARCH = ["problem.n_actions=33", "solver.horizon=21", "solver.prune=true", "solver.top=5"]


def test_neither_workers_nor_a_kill_change_a_row():
    def stored():
        return len(plansweep.load("results").shards) if Path("results/shards").exists() else 0

    with started("run", *SEARCH, "cluster.workers=2"):
        wait_for(lambda: stored() > 5, seconds=180)
    assert plansweep.load("results").searches.empty
    resumed = plansweep.run([*SEARCH, "cluster.workers=2"])
    alone = plansweep.run([*SEARCH, "cluster=inline", "out=alone"])
    assert resumed.shards["run_id"].nunique() == 2
    for table in "shards", "searches", "plans":
        pd.testing.assert_frame_equal(*(without_circumstances(r[table]) for r in (resumed, alone)))
