"""Pruned and discrete searches through the commands."""

from pathlib import Path

import pandas as pd
import pytest

import plansweep
from plansweep.kinds.searches.job import PrunedJob
from plansweep.solvers.enumeration.pruning import rounds

from support import rewrite, without_circumstances

DEEP = "solver.horizon=28 solver.prune=true solver.top=3 problem.cue_position=-2 cluster=inline"


@pytest.fixture(autouse=True)
def many_small_shards(monkeypatch):
    monkeypatch.setattr(rounds, "_FIRST_BUDGET", 0.002)
    monkeypatch.setattr(rounds, "LONG_SECONDS", 1e9)


def test_the_summary_the_tables_and_the_report(cli):
    status, printed = cli("run", *DEEP.split())
    results = plansweep.load("results")
    (search,), plans, shards = results.searches.to_dict("records"), results.plans, results.shards
    assert status == 0
    for text in "PROVED", f"{5**28:,}", "bounded", "noise floors", "The best plans", "scored NaN":
        assert text in printed
    assert search["visited"] + search["bounded"] + search["merged"] == search["expected"] == 5**28
    assert (plans["rank"].tolist(), plans["g"].is_monotonic_increasing) == ([0, 1, 2], True)
    assert (plans["policy_index"][0], plans["g"][0]) == (search["best_index"], search["best_g"])
    assert sum(shards["stop_plan"] - shards["first_plan"]) == 5**28
    assert len(shards) > 3
    assert cli("verify", "results")[0] == cli("report", "results")[0] == 0
    assert "The best plans" in Path("results/report.html").read_text()


def test_a_stopped_search_says_where_it_stands_and_resumes_to_the_same_rows(cli, monkeypatch):
    whole, prepare = plansweep.run(f"{DEEP} out=whole"), PrunedJob.prepare

    def until_round_two(job):
        if job.stage == 2:
            raise KeyboardInterrupt
        return prepare(job)

    with monkeypatch.context() as patched:
        patched.setattr(PrunedJob, "prepare", until_round_two)
        status, printed = cli("run", *DEEP.split())
    assert status == 130
    for text in printed, cli("status", "results")[1]:
        assert "Best so far" in text and "PROVED" not in text
    stopped = plansweep.load("results")
    gap = float(printed.split("at most ")[1].split()[0])
    assert 0 <= stopped.shards["best_g"].min() - whole.searches["best_g"][0] <= gap
    assert stopped.searches.empty and cli("verify", "results")[0] == 1
    resumed = plansweep.run(DEEP)
    for table in "shards", "searches", "plans":
        pd.testing.assert_frame_equal(*(without_circumstances(r[table]) for r in (whole, resumed)))


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda rows: rows[1].update(visited=rows[1]["visited"] + 1), "but scored"),
        (lambda rows: rows[1].update(merged=7), "its digits"),
        (lambda rows: rows[1].update(threshold=0.0), "does not answer the task"),
        (lambda rows: rows.pop(), "lacks a shard"),
    ],
)
def test_verify_refuses_tampering(cli, edit, message):
    plansweep.run("problem=t_maze solver.horizon=9 solver.prune=true cluster=inline")
    rewrite("shards", edit)
    status, printed = cli("verify", "results")
    assert (status, message in printed) == (1, True)


def test_discrete_agents(cli):
    results = plansweep.run(
        "problem=t_maze problem.cue_validity=1 solver=receding_horizon solver.prune=true seeds=2 "
        "max_steps=5 cluster=inline"
    )
    assert results.trials["mean_cost"].tolist() == [-6, -6]
    assert cli("replay", "results", results.trials["trial_id"][0])[0] == 0
    assert cli("report", "results")[0] == 0
