"""Searches that a point-based solve guides."""

import numpy as np
import pytest

import plansweep
from plansweep.problems.pomdp import maze, read_pomdp_file
from plansweep.problems.simulators import rock_sample
from plansweep.solvers.online import Despot, Pomcp, run_trial
from plansweep.solvers.online.offline import AlphaPolicy, lookahead
from plansweep.solvers.pomdp import PointBased

from support import DATA, public_file


@pytest.mark.parametrize("search", [Pomcp, Despot])
def test_a_guided_search_finds_the_distant_information(search):
    model = read_pomdp_file(public_file("pomdp", "heavenhell_1.pomdp"))
    trial = run_trial(model, search(sims=5, guide="point_based"), seed=0, episodes=2)
    assert trial.episodes["discounted_return"] == pytest.approx(13.85, abs=0.02)


@pytest.mark.parametrize("search", [Pomcp, Despot])
def test_a_finite_policy_guides_by_the_steps_left(search):
    model = read_pomdp_file(DATA / "pomdp" / "harvest.pomdp")
    trial = run_trial(model, search(sims=5, guide="point_based"), seed=0, max_steps=3)
    assert trial.episodes["reward"] == [9]


def test_pomcp_improves_on_a_rough_policy():
    model = rock_sample(4, 4).table()
    rough = PointBased(backups=1).solve(model).policy
    alone, guided = (
        run_trial(model, planner, seed=0, episodes=100).episodes["discounted_return"]
        for planner in (AlphaPolicy(rough), Pomcp(sims=200, guide=rough))
    )
    assert np.mean(guided) > np.mean(alone) + 1


def test_a_policy_and_the_search_that_it_guides_share_one_solve():
    run = "problem=rock_sample problem.size=4 problem.rocks=4 seeds=3 cluster=inline"
    results = plansweep.run(
        f"{run} solver=point_based,pomcp solver.guide=point_based solver.sims=5"
    )
    assert results.solutions["lower_bound"].tolist() == [pytest.approx(17.9245, abs=0.001)]
    assert results.trials["status"].tolist() == ["ok"] * 6
    assert results.beliefs(results.trials["trial_id"][0]).shape[1] == 256


@pytest.mark.parametrize(("name", "best"), [("heavenhell_1", 13.845), ("parr95.95", 7.19)])
def test_default_pomcp_is_optimal_where_information_is_far_off(name, best):
    model = read_pomdp_file(public_file("pomdp", f"{name}.pomdp"))
    returns = run_trial(model, Pomcp(), seed=0, episodes=2).episodes["discounted_return"]
    assert returns == pytest.approx(best, abs=0.01)


def test_the_cache_of_beliefs_never_changes_a_search(monkeypatch):
    def actions():
        model = maze(noise=0.1, slip=0.1)
        return run_trial(model, Pomcp(sims=300, guide="informed"), seed=0, episodes=5).steps[
            "action"
        ]

    roomy = actions()
    monkeypatch.setattr(lookahead, "_MOST_BELIEFS", 8)
    monkeypatch.setattr(lookahead, "_CACHED_ADVANTAGES", 16)
    assert np.array_equal(actions(), roomy)
