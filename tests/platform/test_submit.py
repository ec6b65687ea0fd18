"""What `plansweep submit` makes and refuses before it reaches a cluster."""

import pickle
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest
from ray.cloudpickle import dumps

from plansweep import InputError
from plansweep.api.arguments import run_parser
from plansweep.api.running import launch
from plansweep.sweeps.running.runner import execute
from plansweep.sweeps.running.worker_code import CodeCheck, UserCode

from support import DATA

SLURM = ["submit", "slurm", "--nodes", "2", "--print"]


def test_the_script_hands_arguments_on_as_they_are(cli, monkeypatch):
    folder = Path("a 'b' $c").absolute()
    folder.mkdir()
    monkeypatch.chdir(folder)
    given = ['out=$(touch oops) `touch oops`; "it\'s" \\ * é', "seeds=[1,2]", "~exact_regret"]
    status, script = cli(*SLURM, "--sbatch=--qos=low", "--gpus-per-node", "4", "--", *given)
    assert status == 0
    assert {"#SBATCH --qos=low", "#SBATCH --gpus-per-node=4"} < set(script.splitlines())
    subprocess.run(["bash", "-n"], input=script, text=True, check=True)
    opening = script.partition("\nrequeues=")[0] + '\nprintf "%s\\n" "$PWD" "${arguments[@]}"'
    seen = subprocess.check_output(["bash", "-c", opening], cwd="/", text=True).splitlines()
    assert seen == [str(folder), "cluster=ray", "cluster.gpu=true", *given, seen[-1]]
    assert not list(folder.iterdir())


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ([*SLURM, "--nodes", "0"], "--nodes"),
        ([*SLURM, "--job-name", "a\n#SBATCH --nodes=99"], "control character"),
        ([*SLURM, "--", "out=a\n#PBS -l nodes=99"], "control character"),
        ([*SLURM, "--account", 'a" --nodes="99'], "not an option"),
        ([*SLURM, "--", "solver.horizn=3"], "Did you mean horizon"),
        ([*SLURM, "--", "cluster=local"], "Leave out cluster=local"),
        ([*SLURM, "--", "cluster.gpu=true"], "--gpus-per-node"),
        ([*SLURM, "--", "out=s3://key:hunter2@bucket"], "credentials"),
        (["submit", "ray", "--address", "127.0.0.1:8265"], "http://"),
        (["submit", "ray", "--address", "http://me:hunter2@127.0.0.1:1"], "credentials"),
        (["submit", "received"], "only for the jobs"),
    ],
)
def test_bad_input_is_one_line(cli, arguments, complaint):
    status, printed = cli(*arguments)
    assert (status, len(printed.splitlines())) == (2, 1)
    assert complaint in printed
    assert "hunter2" not in printed


def test_a_worker_with_other_code_is_refused(monkeypatch):
    Path("mine_to_edit.py").write_text("def build(): ...")
    monkeypatch.syspath_prepend(Path.cwd())
    check = pickle.loads(
        pickle.dumps(CodeCheck.of(UserCode(True, *[["mine_to_edit.build"]] * 2, {})))
    )
    check()
    with pytest.raises(InputError, match=r"The plansweep on .* differs"):
        replace(check, source="another")()
    with pytest.raises(InputError, match=r"has numpy .* started with 1\.0"):
        replace(check, libraries={"numpy": "1.0"})()
    Path("mine_to_edit.py").write_text("def build(): return 1")
    with pytest.raises(InputError, match="The module mine_to_edit"):
        check()


CHAIN = "state,action,next_state,probability,cost\na,go,b,1,1\n"
TOSS = """
discount: 0.9
values: reward
states: 2
actions: 1
observations: 1
T: * uniform
O: * uniform
R: * : 0 : * : * 1
"""


@pytest.mark.parametrize(
    ("name", "text", "overrides"),
    [
        ("a.csv", CHAIN, "problem=ssp_table problem.start=a problem.goal=b solver=ced"),
        ("a.csv", CHAIN, "problem=ssp_table problem.start=a problem.goal=b solver=value_iteration"),
        ("a.pomdp", TOSS, "problem=pomdp_file solver=qmdp"),
        ("a.yaml", None, "problem=efe_file solver=efe,receding_horizon solver.horizon=2"),
    ],
    ids=["learner", "solve", "pomdp", "gaussian"],
)
def test_a_plan_runs_where_its_files_are_not(name, text, overrides):
    Path(name).write_text(text or (DATA / "efe/cue_line.yaml").read_text())
    arguments = [*overrides.split(), f"problem.path={name}", "seeds=1", "episodes=1"]
    arguments.append("cluster=inline")
    sent = launch(run_parser().parse_args(arguments), arguments, lambda plan, _: dumps(plan))
    Path(name).unlink()
    assert execute(pickle.loads(sent), "").succeeded
