"""Tables and figures against the same numbers worked out in pandas and SciPy."""

import html
import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.stats
from sample_folders import WAREHOUSE, sweep

import plansweep
from plansweep import InputError
from plansweep.dashboards import Analysis
from plansweep.dashboards.theme import PALETTE, colours
from plansweep.platform.store import Store
from plansweep.sweeps.results.labels import described, label
from plansweep.sweeps.results.snapshot import Snapshot

SLIPPERY = "warehouse eps=0.2"


@pytest.fixture(scope="module")
def analysis(everything):
    return Analysis(everything)


@pytest.fixture(scope="module")
def results(everything):
    return plansweep.load(everything)


def slippery(rows, solver):
    """The rows of `ced`, or of DORA with this alpha, at the larger slip."""
    rows = rows[rows["problem.eps"] == 0.2]
    return rows[rows["solver"] == solver if solver == "ced" else rows["solver.alpha"] == solver]


def traces(figure, name):
    return [trace for trace in figure.data if html.unescape(trace.name or "") == name]


def student(values):
    return values.mean(), *scipy.stats.ttest_1samp(values, 0).confidence_interval()


def test_the_leaderboard_has_a_row_for_each_cell_best_first(analysis, results):
    board = analysis.table("learners").query("problem == @SLIPPERY").set_index("solver")
    assert board["regret"].is_monotonic_increasing
    for name, solver in {"ced": "ced", "dora alpha=0.2": 0.2, "dora alpha=0.8": 0.8}.items():
        trials, row = slippery(results.trials, solver), board.loc[name]
        assert (row["seeds"], row["told"]) == (len(trials), trials["told"].iloc[0])
        assert row[["regret", "regret_low", "regret_high"]].tolist() == pytest.approx(
            student(trials["regret"])
        )
        assert row["success"] == pytest.approx(trials["goals"].mean() / 250)
        assert row["work_per_episode"] == pytest.approx(trials["work"].mean() / 250)
    assert len(board) == 3


def test_pairs_use_only_the_seeds_that_both_ran(analysis, results):
    pairs = analysis.table("learners_paired").query("problem == @SLIPPERY")
    row = pairs.query("solver == 'dora alpha=0.8' and rival == 'ced'").iloc[0]
    first, second = (
        slippery(results.trials, s).set_index("seed")["regret"].loc[2:5] for s in (0.8, "ced")
    )
    expected = scipy.stats.ttest_rel(first, second)
    assert (row["seeds"], row["wins"]) == (4, (first < second).mean())
    assert (row["difference"], row["p"]) == pytest.approx(
        ((first - second).mean(), expected.pvalue)
    )
    assert row["improvement"] == scipy.stats.mannwhitneyu(second, first).statistic / 16
    assert pairs["p_holm"].min() == pytest.approx(min(3 * pairs["p"].min(), 1))


def test_regret_curves_are_means_of_each_seeds_running_sum(analysis, results):
    low, high, mean = traces(analysis.figure("regret", problem=SLIPPERY), "ced")
    by_seed = slippery(results.episodes, "ced").pivot(
        index="episode", columns="seed", values="regret"
    )
    expected = [student(by_seed.cumsum().loc[episode - 1]) for episode in mean.x]
    assert mean.x[-1] == 250
    np.testing.assert_allclose(np.column_stack([mean.y, low.y, high.y]), expected)


def test_sweeps_and_heat_maps_put_each_cell_in_its_place(analysis, results):
    means = results.trials.groupby(["solver.alpha", "problem.eps"])["gap"].mean().unstack()
    picks = {"sweep": "warehouse (Learners)", "metric": "Last policy's excess cost"}
    (line,) = traces(analysis.figure("sweep", against="solver.alpha", **picks), "dora eps=0.2")
    assert (list(line.x), list(line.y)) == ([0.2, 0.8], pytest.approx(means[0.2].tolist()))
    (heat,) = analysis.figure("heat_map", **picks).data
    assert (heat.x, heat.y) == (("0.05", "0.2"), ("0.2", "0.8"))
    np.testing.assert_allclose(heat.z, means)


def test_profiles_count_trials_within_each_distance_of_the_optimum(analysis, results):
    curve = traces(analysis.figure("learners_profile"), "ced")[-1]
    trials = results.trials.query("solver == 'ced'")
    excess = trials["regret"] / 250 / trials["optimal_cost"]
    assert list(curve.y[:-1]) == pytest.approx([(excess <= limit).mean() for limit in curve.x[:-1]])
    assert curve.y[-1] == 1


def test_the_maps_arrows_follow_the_stored_policy(analysis, results):
    trial = slippery(results.trials, "ced").query("seed == 2").iloc[0]
    problem = results.problems.set_index("problem_id").loc[trial["problem_id"]]
    arrows = [
        t
        for t in analysis.figure("policy", problem=SLIPPERY, solver="ced").data[1:]
        if t.marker.symbol == "arrow"
    ]
    drawn = {
        (round(x), round(y)): t.marker.angle % 360
        for t in arrows
        for x, y in zip(t.x, t.y, strict=True)
    }
    # Rows grow downwards, and angles turn clockwise from straight up.
    angles = {(0, -1): 0, (1, 0): 90, (0, 1): 180, (-1, 0): 270}
    assert drawn == {
        (x, y): angles[tuple(problem["map_moves"][trial["final_policy"][state]])]
        for x, y, state in zip(
            problem["map_x"], problem["map_y"], problem["map_state"], strict=True
        )
        if state != problem["goal"]
    }


def test_a_search_shows_its_winner_and_shards_that_tile_the_plans(analysis, results):
    search = results.searches.query("horizon == 3").iloc[0]
    assert list(analysis.figure("plan").data[0].y) == [a[0] for a in search["best_policy"]]
    pragmatic, epistemic = analysis.figure("terms").data
    assert sum(pragmatic.y) - sum(epistemic.y) == pytest.approx(search["best_g"])
    (bars,) = analysis.figure("coverage").data
    assert (list(bars.base), sum(bars.x)) == (list(range(0, 125, 10)), 125)
    assert (
        list(analysis.figure("margin").data[0].y)
        == results.searches.sort_values("horizon")["margin"].tolist()
    )


def test_a_solution_shows_its_values_and_policy(analysis, results):
    solution = results.solutions.query("solver == 'finite_horizon'").iloc[0]
    picks = {"problem": "inventory", "solver": "finite_horizon"}
    np.testing.assert_array_equal(
        analysis.figure("values", **picks).data[0].y, solution["values"][0]
    )
    np.testing.assert_array_equal(
        analysis.figure("policy_by_step", **picks).data[0].z, solution["policy"].T
    )


def test_planners_are_drawn_beside_the_bounds_with_success_only_where_there_is_a_goal(
    analysis, results
):
    tiger = results.trials.query("problem == 'tiger'").iloc[0]
    figure = analysis.figure("return", problem="tiger")
    means = (
        results.trials.query("problem == 'tiger'")
        .groupby("solver.sims")["discounted_return"]
        .mean()
    )
    assert list(traces(figure, "pomcp")[0].y) == pytest.approx(means.tolist())
    assert traces(figure, "Upper bound")[0].y[0] == pytest.approx(tiger["upper_bound"])
    assert traces(figure, "Lower bound")[0].y[0] == pytest.approx(tiger["lower_bound"])
    success = analysis.table("pomdps").groupby("problem")["success"].count()
    assert success.to_dict() == {"maze": 3, "tiger": 0}


def test_beliefs_and_their_entropy(analysis, results, everything):
    trials = results.trials.query("problem == 'maze' and solver == 'qmdp'")
    steps = pd.read_parquet(everything / "steps").query("trial_id in @trials.trial_id")
    curve = traces(analysis.figure("entropy", problem="maze"), "qmdp")[-1]
    assert list(curve.y) == pytest.approx(steps.groupby("step")["entropy"].mean().tolist())
    slider = analysis.figure("belief", problem="maze", solver="qmdp").layout.sliders[0]
    beliefs = results.beliefs(trials["trial_id"].iloc[0])
    maze = results.problems.query("problem == 'maze'").iloc[0]
    for step, belief in zip(slider.steps, beliefs, strict=True):
        image = np.array(step.args[0]["z"][0], float)
        cells = image[maze["map_y"] - maze["map_y"].min(), maze["map_x"] - maze["map_x"].min()]
        np.testing.assert_allclose(cells, belief[maze["map_state"]], atol=1e-4)


def test_agents_costs_and_paths(analysis, results, everything):
    trials = results.trials.query("solver == 'open_loop'")
    for name, column in {"agent_cost": "mean_cost", "agent_work": "work"}.items():
        means = trials.groupby("solver.horizon")[column].mean()
        assert list(traces(analysis.figure(name), "open_loop")[0].y) == pytest.approx(
            means.tolist()
        )
    ids = trials[trials["solver.horizon"] == 2].set_index("seed")["trial_id"]
    paths = pd.read_parquet(everything / "paths", filters=[("trial_id", "in", ids.tolist())])
    curve = traces(analysis.figure("step_cost", horizon=2), "open_loop horizon=2")[-1]
    assert list(curve.y) == pytest.approx(paths.groupby("step")["cost"].mean().tolist())
    low, _, mean, state = traces(analysis.figure("path_2", horizon=2), "open_loop horizon=2")
    first = paths[paths["trial_id"] == ids[0]]
    assert list(state.y) == [row[2] for row in first["state"]]
    deviations = [np.sqrt(cov.reshape(3, 3)[2, 2]) for cov in first["cov"]]
    np.testing.assert_allclose(mean.y - low.y, 2 * np.array(deviations))


def test_a_solver_has_one_colour_whatever_is_filtered(everything, awkward):
    for where in ({}, {"solver": "dora"}):
        analysis = Analysis(everything, where)
        found = [
            t
            for name in ("regret", "pareto")
            for t in traces(analysis.figure(name), "dora alpha=0.8")
        ]
        assert {trace.line.color for trace in found} - {None} == {PALETTE[0]}
    assert len(set(colours(Snapshot(Store(awkward))).values())) == 3


def test_a_filter_keeps_the_baselines_that_lack_its_parameter(everything):
    board = Analysis(everything, {"solver.alpha": 0.8, "problem.eps": "0.20"}).table("learners")
    assert board[["problem", "solver"]].values.tolist() == [
        [SLIPPERY, "dora alpha=0.8"],
        [SLIPPERY, "ced"],
    ]


def test_pooling_averages_within_each_seed(everything, results):
    board = Analysis(everything, pool=["problem.eps"]).table("learners").set_index("solver")
    by_seed = results.trials.query("solver == 'ced'").groupby("seed")["regret"].mean()
    assert board.loc["ced", ["problem", "seeds"]].tolist() == ["warehouse", 7]
    assert board.loc["ced", ["regret", "regret_low", "regret_high"]].tolist() == pytest.approx(
        student(by_seed)
    )


@pytest.fixture
def edited(monkeypatch):
    """Runs a user's problem or solver before and after an edit of its source."""
    monkeypatch.syspath_prepend(Path.cwd())

    def run(group, module, source, *overrides):
        Path("conf", group).mkdir(parents=True)
        Path("conf", group, "mine.yaml").write_text(f"_target_: {module}.build")
        for edit, more in zip(("12", "13"), overrides, strict=True):
            Path(f"{module}.py").write_text(source.replace("12", edit))
            sys.modules.pop(module, None)
            sweep(
                "results", "--config-dir", "conf", f"{group}=mine", "seeds=2", "episodes=3", *more
            )

    return run


def test_versions_of_a_solver_stay_apart_until_pooled(edited):
    source = "from toy_learners import Eastward\nN = 12\ndef build():\n    return Eastward()\n"
    edited("solver", "my_solver", source, WAREHOUSE, WAREHOUSE)
    assert Analysis("results").table("learners")["solver"].tolist() == ["mine"]
    apart = Analysis("results", {"superseded": "any"}).table("learners")["solver"]
    assert apart.str.replace("[0-9a-f]{7}", "X", regex=True).tolist() == [
        "mine code=X (older)",
        "mine code=X",
    ]
    assert Analysis("results", pool="code").table("learners")[
        ["solver", "seeds"]
    ].values.tolist() == [["mine", 2]]


def test_solvers_on_two_versions_of_a_problem_are_not_compared(edited):
    source = (
        "from plansweep.problems.ssp import warehouse\ndef build():\n    return warehouse(n=12)\n"
    )
    edited("problem", "my_problem", source, ["solver=dora"], ["solver=ced"])
    assert Analysis("results").table("learners")["problem"].nunique() == 2
    with pytest.raises(InputError, match="no table 'learners_paired'"):
        Analysis("results").table("learners_paired")


def test_labels_show_what_differs_even_where_a_cell_lacks_it():
    def cell(problem, solver):
        config = json.dumps({"problem": problem, "solver": solver, "episodes": 5})
        return {
            "kind": "episodes",
            "problem": "p",
            "solver": "s",
            "config": config,
            "input_files": "{}",
            "cell_id": config,
            "problem_id": None,
            "units": None,
            "code_version": "1",
        }

    cells = [cell({"n": 1, "h": 3}, {"h": 1}), cell({"n": 1.0, "h": 4}, {"h": 2, "extra": [1, 2]})]
    varying = [cell.varying for cell in described(cells)]
    assert [label(own) for own in varying] == [
        "problem.h=3 solver.h=1",
        "problem.h=4 solver.h=2 extra=[1,2]",
    ]
    assert [label(own, of="problem") for own in varying] == ["h=3", "h=4"]


def test_a_wrong_name_or_pick_says_what_there_is(analysis):
    with pytest.raises(InputError, match="no figure 'regrets' here, only: regret, pareto"):
        analysis.figure("regrets")
    with pytest.raises(InputError, match=r"problem=attic\. Try warehouse eps=0\.05"):
        analysis.figure("regret", problem="attic")
    with pytest.raises(InputError, match="regret has no menu colour"):
        analysis.figure("regret", colour="red")


def test_searches_are_listed_by_action_set_and_then_horizon():
    grid = ["problem=cue_maze", "problem.n_actions=11,3", "solver.horizon=2,1"]
    sweep("results", *grid, "solver.block_size=50,7")
    listed = Analysis("results").table("searches")["expected"].astype(int).tolist()
    assert listed == [3, 3, 9, 9, 11, 11, 121, 121]
