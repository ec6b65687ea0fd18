"""Online planners through the command: beside the learners, timed, replayed and reported."""

import shutil
from pathlib import Path

import pytest

import plansweep

TOYS = Path(__file__).parents[1] / "online" / "toys.py"


@pytest.fixture
def own():
    """A user's folder, with plain Python simulators."""
    Path("conf/problem").mkdir(parents=True)
    shutil.copy(TOYS, "my_toys.py")
    for name in "toy_tiger", "ladder":
        Path(f"conf/problem/{name}.yaml").write_text(f"_target_: my_toys.{name}\n")
    return ["--config-dir", "conf"]


def test_uct_stands_beside_the_learners(cli):
    status, printed = cli(
        "run",
        "cluster=inline",
        "problem=warehouse",
        "solver=uct_online,dora",
        "seeds=2",
        "episodes=3",
    )
    assert (status, printed.count("is told"), "derived heuristic" in printed) == (0, 1, True), (
        printed
    )
    trials = plansweep.load("results").trials.set_index("solver")
    ours = trials.loc["uct_online"]
    assert ours["optimal_cost"].to_numpy() == pytest.approx(trials.loc["dora", "optimal_cost"])
    assert (ours["goals"] + ours["crashes"]).tolist() == [3, 3]
    assert (ours[["mean_cost", "model_steps", "plan_seconds"]] > 0).all(axis=None)
    assert (ours["sims"] == 1000 * ours["steps"]).all()
    assert cli("report", "results")[0] == 0
    assert "One episode" in Path("results/report.html").read_text()


def test_a_timed_cell_says_so_and_replays_exactly(cli, own):
    cell = ["problem=toy_tiger", "solver=pomcp", "solver.depth=3", "max_steps=3", "particles=20"]
    status, printed = cli(
        "run", *own, "cluster=inline", *cell, "solver.seconds=0.002,0.004", "seeds=1"
    )
    assert (status, "depend on the machine" in printed) == (0, True), printed
    # Adding a seed first plays a stored one again, since the simulator is a user's.
    assert cli("run", *own, "cluster=inline", *cell, "solver.seconds=0.002", "seeds=2")[0] == 0
    results = plansweep.load("results")
    assert results.steps["seconds"].min() >= 0.002
    assert set(results.steps["state_text"]) <= {"0", "1"}
    for trial_id in results.trials["trial_id"]:
        status, printed = cli("replay", "results", trial_id, *own)
        assert (status, "matches" in printed) == (0, True), printed
    assert cli("report", "results", *own)[0] == 0
    assert "against solver.seconds" in Path("results/report.html").read_text()


def test_a_simulator_without_a_table_is_ranked_by_cost(cli, own):
    status, printed = cli(
        "run",
        *own,
        "cluster=inline",
        "problem=ladder",
        "solver=uct_online,random",
        "solver.sims=60",
        "seeds=2",
    )
    assert status == 0, printed
    assert printed.index("uct_online") < printed.index("random")
    trials = plansweep.load("results").trials
    assert trials.loc[trials["solver"] == "uct_online", "mean_cost"].tolist() == [-5, -5]
    assert cli("report", "results", *own)[0] == 0
