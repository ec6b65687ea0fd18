"""Folders that earlier releases wrote must keep opening, whole."""

import shutil

import pytest

import plansweep

from support import DATA


def test_format_1(cli):
    shutil.copytree(DATA / "format1", "old")
    results = plansweep.load("old")
    tables = ("searches", "shards", "trials", "episodes", "problems", "solutions", "cells", "runs")
    assert [len(results[table]) for table in tables] == [1, 3, 4, 20, 1, 3, 6, 4]
    assert results.searches["best_g"][0] == pytest.approx(182.54221328100752)
    assert results.trials["solver.explore_eps"].max() == 0.1
    solutions = results.solutions.set_index("solver")
    assert solutions["status"].tolist().count("error") == 1
    assert solutions["values"]["policy_iteration"][:3] == pytest.approx([38, 40, 42])
    assert solutions["policy"]["finite_horizon"].shape == (2, 4)
    assert cli("status", "old")[0] == cli("verify", "old")[0] == 0
    assert {cli("replay", "old", trial)[0] for trial in results.trials["trial_id"]} == {0}


def test_format_2(cli):
    shutil.copytree(DATA / "format2", "old")
    results = plansweep.load("old")
    tables = ("searches", "trials", "episodes", "steps", "paths", "problems", "solutions", "cells")
    assert [len(results[table]) for table in tables] == [1, 8, 12, 15, 6, 3, 1, 6]
    trials = results.trials.set_index(["solver", "seed"])
    assert trials["reward"]["pomcp"].tolist() == [15, 18]
    assert trials["mean_cost"]["open_loop"].tolist() == pytest.approx([0.535032, 0.7586], abs=1e-6)
    assert results.problems["upper_bound"].max() == pytest.approx(13.92186088)
    assert results.beliefs(trials["trial_id"]["pomcp", 0]).shape == (5, 7)
    assert results.beliefs(trials["trial_id"]["qmdp", 0]).shape == (4, 2)
    assert {cli(command, "old")[0] for command in ("status", "verify", "report")} == {0}
    assert {cli("replay", "old", trial)[0] for trial in trials["trial_id"]} == {0}


def test_format_3(cli):
    shutil.copytree(DATA / "format3", "old")
    results = plansweep.load("old")
    sizes = {"cells": 14, "trials": 10, "episodes": 7, "steps": 15, "paths": 3, "records": 15}
    sizes |= {"solutions": 2, "bounds": 2, "alpha_vectors": 18, "tunings": 2, "problems": 2}
    sizes |= {"searches": 2, "shards": 51, "plans": 3}
    assert {table: len(results[table]) for table in sizes} == sizes
    deep = results.searches.set_index("horizon")
    assert (deep["expected"][30], deep["best_index"][30]) == (5**30, 562518835067749023437)
    calls = results.trials.query("solver == 'trial'").sort_values(["role", "loss"])
    assert calls["loss"].tolist() == [0.5, 1, 2, 2, 4]
    assert calls["superseded"].tolist() == [True, False, False, False, False]
    assert {cli(command, "old")[0] for command in ("status", "verify", "report")} == {0}
    played = results.trials.query("solver != 'trial'")["trial_id"]
    assert {cli("replay", "old", trial)[0] for trial in played} == {0}
