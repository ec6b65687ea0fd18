"""Agents in sweeps."""

import numpy as np
import pandas as pd
import pytest

import plansweep

from support import without_circumstances

CUE = "problem.true_state=[3,0,3] solver=receding_horizon,open_loop solver.horizon=2,7 seeds=8"


@pytest.mark.slow
def test_only_a_long_horizon_finds_the_cue_worth_a_visit(cli):
    results = plansweep.run(f"{CUE} cluster=inline")
    trials, paths = (
        results.trials.set_index(["solver", "solver.horizon"]).sort_index(),
        results.paths,
    )
    cost = trials["mean_cost"].groupby(level=[0, 1]).mean()
    assert cost["receding_horizon", 7] < cost["open_loop", 7]
    assert cost["receding_horizon", 7] < cost["receding_horizon", 2] / 2
    first = paths[paths["step"] == 0]
    assert (
        np.concatenate(first["action"].tolist()) == np.where(first["solver.horizon"] == 7, 1, -2)
    ).all()
    plans = paths[paths["step_evals"] > 0].groupby(["solver", "solver.horizon"]).size() / 8
    assert plans.tolist() == [10, 3, 20, 20]
    assert paths["step_evals"].sum() == trials["work"].sum() == results.episodes["step_evals"].sum()
    assert cli("replay", "results", trials["trial_id"].iloc[0])[0] == 0
    assert "mean_cost ± 95%" in cli("status", "results")[1]


@pytest.mark.slow
def test_rows_are_the_same_on_ray():
    arguments = "solver=open_loop solver.horizon=3 seeds=3 episodes=2 max_steps=4"
    inline, on_ray = (
        plansweep.run(f"{arguments} cluster={c} cluster.workers=2 out={c}")
        for c in ("inline", "local")
    )
    for table in "trials", "episodes", "paths":
        pd.testing.assert_frame_equal(*(without_circumstances(r[table]) for r in (inline, on_ray)))


def test_a_finished_sweep_of_agents_has_nothing_left_to_do(cli):
    run = "run", "solver=open_loop", "solver.horizon=2", "seeds=2", "cluster=inline"
    assert [cli(*run)[1].count("2 to do") for _ in range(2)] == [1, 0]
