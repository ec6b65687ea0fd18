"""What is computed again after a change, and what is not."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import plansweep
from plansweep.source_code import code_version, reached_modules

from own_code import OPTIONS, learner, problem, sweep, write


@pytest.fixture(autouse=True)
def project(in_a_scratch_folder):
    learner()
    problem()


def current(results):
    return results.trials[~results.trials["superseded"]]


def test_comments_docstrings_formatting_and_neighbours_cost_nothing(cli):
    cli("run", *sweep())
    text = Path("mine_learner.py").read_text().replace("A docstring.", "Another.")
    write("mine_learner.py", f"# A comment.\n{text.replace('(setup.model', '(  setup.model')}")
    write("neighbour.py", "X = 1")
    assert "0 to do, 2 stored" in cli("run", *sweep())[1]


def test_a_table_is_known_by_its_content(cli):
    cli("run", *sweep())
    problem("cost = 2 / 2")
    assert "0 to do" in cli("run", *sweep())[1]
    problem("cost = 2.0")
    assert "2 to do" in cli("run", *sweep())[1]


def test_one_model_has_one_id_for_every_kind():
    results = plansweep.run(sweep("solver=mine,value_iteration"))
    assert (
        {*results.trials["problem_id"]}
        == {*results.solutions["problem_id"]}
        == {*results.problems["problem_id"]}
    )


def test_a_solver_reaches_its_own_code_and_no_other_solvers():
    reached = " ".join(reached_modules("plansweep.solvers.ssp.Dora"))
    assert "dora" in reached
    assert "splitmix" in reached
    assert not [name for name in ("sarsa", "pomdp", "gaussian", "sweeps") if name in reached]


def test_a_constant_in_an_imported_module_changes_the_version(monkeypatch):
    monkeypatch.syspath_prepend(Path.cwd())
    versions = set()
    for constant in "0", "0.0", "False", "'0'", "None":
        write("top.py", "def f():\n    from below import X")
        write("below.py", f"X = {constant}")
        versions.add(code_version(["top.f"]))
    assert len(versions) == 5


@pytest.mark.parametrize("key", ["path", "policy_path"])
def test_a_solvers_file_is_tracked_and_replayed_from_its_copy(cli, key):
    learner(
        f"setup.record('read', float(open(self.params['{key}']).read()))", params=f"{key}: p.txt"
    )
    for value in 1, 2:
        write("p.txt", str(value))
        assert current(results := plansweep.run(sweep()))["read"].tolist() == [value] * 2
    Path("p.txt").unlink()
    assert {
        cli("replay", "results", trial, *OPTIONS)[0] for trial in results.trials["trial_id"]
    } == {0}


def test_a_file_that_is_edited_during_planning_is_used_as_it_was_read():
    write("cost.txt", "1")
    body = "cost = float(open(params['path']).read()); open('cost.txt', 'w').write('5.0')"
    problem(body, params="path: cost.txt\nunused: 0")
    results = plansweep.run(sweep("problem.unused=0,1"))
    assert results.trials["problem_id"].nunique() == 1
    assert [file.read_text() for file in Path("results/inputs").iterdir()] == ["1"]


@pytest.mark.slow
def test_workers_get_the_drivers_random_model():
    problem("cost = 1 + random.random()", "import random")
    learner("setup.record('step', setup.model.cost.max())")
    trials = plansweep.run(sweep("cluster=local", "cluster.workers=2", "seeds=40")).trials
    assert (trials["status"] == "ok").all()
    assert os.getpid() not in set(trials["worker"])
    assert trials["step"].nunique() == trials["optimal_cost"].nunique() == 1


def test_a_problem_and_a_solver_share_one_copy_of_a_module():
    write("acts.py", "import enum\nclass Act(enum.Enum):\n    GOOD = 1\nSEEN = []")
    problem("cost = 1.0; acts.SEEN.append(acts.Act.GOOD)", "import acts")
    for edit in range(2):
        learner(
            f"setup.record('same', acts.SEEN[-1:] == [acts.Act.GOOD]); {edit} + 1", "import acts"
        )
        assert current(plansweep.run(sweep()))["same"].tolist() == [1, 1]


def test_an_unseen_input_never_mixes_with_stored_seeds(cli, monkeypatch):
    learner("setup.record('level', float(os.environ['LEVEL']))")
    monkeypatch.setenv("LEVEL", "1")
    assert cli("run", *sweep())[0] == cli("run", *sweep("seeds=3"))[0] == 0
    monkeypatch.setenv("LEVEL", "2")
    status, printed = cli("run", *sweep("seeds=5"))
    assert (status, "(level differ)" in printed, "repeatable=false" in printed) == (2, True, True)
    assert plansweep.load("results").trials["level"].tolist() == [1, 1, 1]
    assert cli("status", "results")[1].splitlines()[3].split()[2:] == ["3", "3", "0", "0"]
    assert plansweep.run(sweep("seeds=4", "repeatable=false")).trials["level"].tolist() == [
        1,
        1,
        1,
        2,
    ]


def test_a_solver_may_say_that_it_does_not_repeat(cli):
    learner("setup.record('noise', np.random.random())")
    write("mine_learner.py", Path("mine_learner.py").read_text() + "Mine.repeatable = False\n")
    assert cli("run", *sweep())[0] == cli("run", *sweep("seeds=3"))[0] == 0


def test_the_cache_of_kernels_follows_the_meaning_of_imported_code(tmp_path):
    kernel = "from plansweep.solvers.kernels import kernel\nfrom consts import X\n"
    kernel += "@kernel\ndef f():\n    return X\n"
    script = "from mine import f; print(f(), sum(f.stats.cache_hits.values()))"

    def run(comment, constant):
        write("mine.py", comment + kernel)
        write("consts.py", f"{comment}X = {constant}")
        shutil.rmtree("__pycache__", ignore_errors=True)
        variables = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        return subprocess.check_output(
            [sys.executable, "-c", script], env=variables, text=True
        ).split()

    assert [run("", 1), run("# A comment.\n", 1), run("", 2)] == [
        ["1", "0"],
        ["1", "1"],
        ["2", "0"],
    ]
