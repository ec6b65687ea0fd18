"""Solvers meet on equal terms, failures are counted everywhere, and users choose what is shown."""

import csv
import io
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.stats
from sample_folders import EASTWARD, WAREHOUSE, page_text, sweep

import plansweep
from plansweep.dashboards import Analysis, stats, write_report

from support import rewrite

POOL = ["problem.n"]


def sizes(solver, values, *more):
    sweep("results", "problem=warehouse", f"problem.n={values}", solver, "episodes=20", *more)


def regrets():
    trials = plansweep.load("results").trials.query("status == 'ok'")
    return trials.set_index(["solver", "problem.n", "seed"])["regret"].sort_index()


def fail(where):
    def edit(trials):
        for trial in trials:
            if where(trial["solver"], sizes_of[trial["cell_id"]], trial["seed"]):
                trial |= {"status": "error", "error": "RuntimeError: too hard"}

    sizes_of = plansweep.load("results").trials.set_index("cell_id")["problem.n"].to_dict()
    rewrite("trials", edit)


def test_pooled_solvers_are_ranked_and_tested_on_the_cells_that_all_ran():
    sizes("solver=ced,dora", "12,28", "seeds=5")
    sizes("solver=dora0", "12", "seeds=5")
    regret, analysis = regrets(), Analysis("results", pool=POOL)
    board = analysis.table("learners").set_index("solver")
    assert board["regret"].to_dict() == pytest.approx(
        regret[:, 12].groupby("solver").mean().to_dict()
    )
    assert set(board["compared_on"]) == {"n=12"}
    curve = [trace for trace in analysis.figure("regret").data if trace.name == "ced"][-1]
    assert curve.y[-1] == pytest.approx(board.loc["ced", "regret"])

    for pair in analysis.table("learners_paired").itertuples():
        shared = [12] if "dora0" in (pair.solver, pair.rival) else [12, 28]
        first, second = (regret[s].unstack("problem.n")[shared] for s in (pair.solver, pair.rival))
        expected = scipy.stats.ttest_rel(first.mean(axis=1), second.mean(axis=1))
        assert pair.difference == pytest.approx((first - second).to_numpy().mean())
        assert pair.p == pytest.approx(expected.pvalue)
        assert pair.improvement == pytest.approx(stats.improvement(first, second).estimate)
        assert pair.compared_on == ", ".join(f"n={n}" for n in shared)
    write_report("results", pool=POOL)
    assert "Left out, since not every solver finished them: n=28." in page_text("results")


@pytest.mark.parametrize("failing_seeds", [range(5), [1, 3]])
def test_failing_on_the_hard_map_is_no_way_to_the_top(failing_seeds):
    sizes("solver=ced,dora0", "12,28", "seeds=5")
    fail(lambda solver, n, seed: (solver, n) == ("dora0", 28) and seed in failing_seeds)
    shared = regrets().unstack("solver").dropna()
    board = Analysis("results", pool=POOL).table("learners").set_index("solver")
    assert board["regret"].to_dict() == pytest.approx(
        shared.groupby("seed").mean().mean().to_dict()
    )
    assert board["failed"].to_dict() == {"ced": 0, "dora0": len(failing_seeds)}


def test_pooled_solvers_that_share_no_cell_are_not_ranked():
    sizes("solver=ced", "12", "seeds=2")
    sizes("solver=dora0", "28", "seeds=2")
    write_report("results", pool=POOL)
    assert "share no trial, and cannot be ranked" in page_text("results")
    assert pd.read_csv("results/tables/learners_paired.csv")["seeds"].tolist() == [0]


def test_a_pooled_parameter_of_the_solvers_is_matched_too():
    common = [*WAREHOUSE, "seeds=3", "episodes=20"]
    sweep("results", *common, "solver=dora", "solver.beta=0.1,2")
    sweep("results", *common, "solver=dora0", "solver.beta=2")
    trials = plansweep.load("results").trials.query("`solver.beta` == 2")
    analysis = Analysis("results", pool="solver.beta")
    board = analysis.table("learners").set_index("solver")["regret"]
    assert board.to_dict() == pytest.approx(trials.groupby("solver")["regret"].mean().to_dict())


def test_every_table_and_download_counts_failures_by_solver():
    sizes("solver=ced,dora,sarsa", "12,13", "seeds=10")
    fail(lambda solver, n, seed: solver == "sarsa" or (solver == "dora" and seed < 4))
    write_report("results")
    expected = {"ced": 0, "dora": 4, "sarsa": 10}
    for path in Path("results/tables").glob("*.csv"):
        table = pd.read_csv(path)
        counts = set(zip(table["solver"], table["failed"], strict=True))
        if "rival" in table:
            counts |= set(zip(table["rival"], table["rival_failed"], strict=True))
        problems = 2 if "suite" in path.name else 1
        assert counts == {(name, problems * n) for name, n in expected.items()}, path
        for ending in (".md", ".tex"):
            assert "sarsa 20 of 20, dora 8 of 20" in path.with_suffix(ending).read_text()
    assert Analysis("results").table("outcomes").set_index("solver")["failed"].to_dict() == expected
    about = re.findall('data-about="(.*?)"', Path("results/report.html").read_text())
    assert "warehouse n=12" in about[0]
    assert "sarsa 10 of 10, dora 4 of 10" in about[0]


def test_downloads_name_their_problem_and_have_names_of_their_own(everything):
    page = Path(write_report(everything)).read_text()
    files = re.findall('data-file="(.*?)"', page)
    assert {"regret_warehouse-eps-0.05", "regret_warehouse-eps-0.2"} <= set(files)
    tables = re.findall(r'download="(.*?\.csv)" href="data:.*?,(.*?)"', page)
    names = [name.lower() for name in (*files, *(name for name, _ in tables))]
    assert len(set(names)) == len(names)
    text = dict(tables)["paired_maze_Success-rate.csv"].replace("%0D%0A", "\n")
    row = next(csv.DictReader(io.StringIO(text)))
    assert (row["problem"], row["metric"]) == ("maze", "Success rate")


def test_a_filtered_report_leaves_only_its_own_tables_and_marks_them():
    sizes("solver=ced,dora0", "12", "seeds=2")
    write_report("results")
    write_report("results", {"solver": "ced"})
    files = list(Path("results/tables").iterdir())
    assert {path.stem for path in files} == {"cells", "learners", "learners_estimates"}
    assert all("Only solver=ced." in path.read_text() for path in files)


def test_the_best_is_bold_with_those_that_cannot_be_told_from_it(everything):
    analysis = Analysis(everything, {"problem.eps": 0.2, "problem": "warehouse"}, columns="regret")
    best, *_ = analysis.table("learners")["solver"]
    pairs = analysis.table("learners_paired").query("solver == @best")
    bold = re.findall(r"^(.*?) &.*boldmath", analysis.latex("learners"), re.MULTILINE)
    assert bold == [best, *pairs.query("p_holm >= 0.05")["rival"]]
    assert len(bold) == 2


def test_users_choose_the_columns_the_ranking_and_the_names(cli, everything):
    names = ["--name", "dora", "DORA", "--name", "dora alpha=0.8", "Ours"]
    names += ["--name", "warehouse", "Depot", "--name", "problem.eps", "Slip"]
    chosen = ["--columns", "gap,final_cost", "--rank", "work_per_episode:max"]
    assert cli("report", everything, "problem=warehouse", *chosen, *names)[0] == 0
    board = pd.read_csv(everything / "tables/learners.csv").query("problem == 'Depot eps=0.2'")
    metrics = [name.removesuffix("_low") for name in board if name.endswith("_low")]
    assert metrics == ["work_per_episode", "gap", "final_cost"]
    assert list(board["solver"]) == ["DORA alpha=0.2", "Ours", "ced"]
    trials = plansweep.load(everything).trials.query("solver == 'ced' and `problem.eps` == 0.2")
    assert board["final_cost"].iloc[-1] == pytest.approx(trials["final_cost"].mean())
    text = page_text(everything)
    assert "Ours" in text
    assert "against Slip" in text
    assert "dora alpha" not in text


def test_a_users_own_metric_can_rank_and_goes_by_its_columns_name():
    scores = ["+solver.score=3,1,2", "seeds=2", "episodes=2"]
    sweep("results", *WAREHOUSE, *EASTWARD, *scores)
    for rank, order in {"score": "123", "score:max": "321"}.items():
        board = Analysis("results", rank=rank).table("learners")
        assert "".join(name[-1] for name in board["solver"]) == order
    analysis = Analysis("results")
    assert list(analysis.figure("sweep", metric="score").data[0].y) == [1, 2, 3]
    assert analysis.table("paired", metric="gap").equals(
        analysis.table("paired", metric="Last policy's excess cost")
    )


@pytest.mark.parametrize("rank", [None, "mean_cost"])
def test_a_suite_is_summarised_from_its_normalised_scores(everything, rank):
    trials = plansweep.load(everything).trials.query("problem == 'warehouse'")
    cost = trials.groupby("problem.eps")["mean_cost"]
    worst, best = cost.transform("max"), cost.transform("min")
    rescaled = (worst - trials["mean_cost"]) / (worst - best)
    trials["score"] = rescaled if rank else trials["regret"] / 250 / trials["optimal_cost"]
    table = trials.query("solver == 'ced'").pivot(
        index="seed", columns="problem.eps", values="score"
    )
    row = Analysis(everything, rank=rank).table("learners_suite").set_index("solver").loc["ced"]
    assert row[["mean", "iqm"]].tolist() == pytest.approx(
        [table.mean().mean(), scipy.stats.trim_mean(table, 0.25, axis=None)]
    )
    assert row[["iqm", "iqm_low", "iqm_high"]].tolist() == pytest.approx(stats.aggregates(table)[1])


def test_a_rate_and_its_differences_are_both_percentages(everything):
    analysis = Analysis(everything)
    picks = {"problem": "warehouse eps=0.2", "metric": "success"}
    difference = analysis.table("paired", **picks)["difference"][0]
    written = re.search(r"\$(-?[\d.]+)\\%", analysis.latex("paired", **picks))[1]
    assert float(written) == pytest.approx(100 * difference, abs=0.06)


def test_the_step_that_reaches_the_goal_shows_no_observation(everything):
    trials = plansweep.load(everything).trials
    seed = trials.query("problem == 'maze' and solver == 'qmdp' and goals == 1")["seed"].iloc[0]
    steps = Analysis(everything).table("steps", problem="maze", solver="qmdp", seed=seed)
    assert steps["observation"].isna().tolist() == [*[False] * (len(steps) - 1), True]


@pytest.mark.parametrize("slip", [0, 0.4])
def test_a_summary_has_the_gap_and_the_time_and_says_when_dijkstra_is_not_exact(cli, slip):
    run = [*WAREHOUSE, f"problem.eps={slip}", "solver=dora", "seeds=2", "episodes=3"]
    _, printed = cli("run", *run, "exact_regret=false", "cluster=inline")
    assert re.search("last gap .* ms/ep", printed)
    assert plansweep.load("results").problems["dijkstra_exact"].item() == (not slip)
    assert ("Dijkstra is not exact here" in printed) == bool(slip)


def test_a_large_mazes_belief_is_never_lost_or_too_pale():
    from plansweep.dashboards.maps import Grid

    x, y = np.indices((200, 200)).reshape(2, -1)
    grid = Grid(
        {"map_x": x, "map_y": y, "map_state": np.arange(x.size), "map_y_up": False, "goal": 0}
    )
    beliefs = np.array([np.full(x.size, 1 / x.size), np.arange(x.size) == 201])
    spec, _ = grid.beliefs(beliefs, [201, 201])
    for step in spec["layout"]["sliders"][0]["steps"]:
        change = step["args"][0]
        assert np.max(change["z"][0]) == pytest.approx(change["zmax"][0], rel=1e-3)
        assert change["zmax"][0] > 0


def diverging(rate, seed):
    return {"loss": rate + seed / 10, "failed": seed % 2}


def test_a_function_is_reported_whatever_it_calls_its_metrics():
    plansweep.sweep(diverging, {"rate": [1, 2]}, seeds=4, out="results", cluster="inline")
    write_report("results", rank="loss:min")
    board = pd.read_csv("results/tables/functions.csv")
    assert board[["loss", "failed", "mean_failed"]].values.tolist() == [
        pytest.approx([rate + 0.15, 0, 0.5]) for rate in (1, 2)
    ]
