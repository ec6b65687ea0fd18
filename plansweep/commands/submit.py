"""`plansweep submit`: plan a run here, so that bad input never waits in a queue, and hand it on."""

import json
import os
import pickle
import re
import shlex
from argparse import Namespace
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from plansweep.api.arguments import run_parser
from plansweep.api.reporting import run_and_summarise
from plansweep.api.running import launch
from plansweep.errors import InputError
from plansweep.platform.slurm import script as slurm
from plansweep.platform.store.remote_storage import refuse_secrets
from plansweep.problems.checks import integer
from plansweep.sweeps.running.plan import Plan
from plansweep.sweeps.running.worker_code import CodeCheck, UserCode
from plansweep.sweeps.terminal import say

# In a Ray job's working folder, beside the user's modules.
_PLAN, _CHECK = "plansweep-plan.pickle", "plansweep-check.json"


def main(options: Namespace) -> bool:
    handlers = {"ray": submit_to_ray, "slurm": submit_to_slurm, "received": run_received}
    return handlers[options.place](options)


def submit_to_ray(options: Namespace) -> bool:
    from ray import cloudpickle

    from plansweep.platform.ray.jobs import JobsServer

    server = JobsServer(options.address)

    def send(plan: Plan) -> bool:
        plan = replace(plan, out=_lasting(plan.out))
        python = [] if options.python == "python" else ["--python", options.python]
        command = ["plansweep", "submit", "ray", "--address", server.url, *python]
        code = UserCode.of(plan.jobs)
        # This machine computes nothing, so its libraries need not be the cluster's.
        check = replace(CodeCheck.of(code), libraries={})
        # The plan holds the resolved configs and the problems that were read from files.
        files = code.files | {
            _PLAN: cloudpickle.dumps((plan, shlex.join([*command, "--", *options.arguments]))),
            _CHECK: json.dumps(vars(check)).encode(),
        }
        entry = shlex.join(["exec", options.python, "-m", "plansweep", "submit", "received"])
        job = server.submit(entry, files)
        say(f"Submitted job {job}")
        where = "" if "://" in plan.out else ", on the cluster's head node"
        say(f"Results will be in {plan.out}{where}")
        target = f"--address {shlex.quote(server.url)} {job}"
        handles = f"To follow it: ray job logs --follow {target}\nTo stop it: ray job stop {target}"
        if options.detach:
            say(handles)
            return True
        try:
            return server.follow(job)
        except KeyboardInterrupt:
            say(f"The job goes on.\n{handles}", err=True)
            raise

    return _planned(_on_ray(options.arguments), send)


def _lasting(out: str) -> str:
    """A relative path would be in the job's working folder, which Ray deletes."""
    return out if "://" in out or out.partition("/")[0] == "~" else str(Path(out).absolute())


def run_received(_: Namespace) -> bool:
    if not Path(_CHECK).exists():
        raise InputError("`submit received` is only for the jobs of `plansweep submit ray`.")
    CodeCheck(**json.loads(Path(_CHECK).read_text()))()
    try:
        plan, command = pickle.loads(Path(_PLAN).read_bytes())
    except ImportError as error:
        raise InputError(f"The cluster lacks a library that this run needs: {error}.") from None
    return run_and_summarise(plan, command)


def submit_to_slurm(options: Namespace) -> bool:
    gpus = options.gpus_per_node
    arguments = _on_ray(options.arguments, *["cluster.gpu=true"] * (gpus is not None))
    requeues = integer("--requeues", options.requeues)
    script = slurm.batch_script(_sbatch_options(options), arguments, requeues)

    def send(plan: Plan) -> bool:
        if plan.cluster.gpu and gpus is None:
            raise InputError("cluster.gpu is true, so the job needs --gpus-per-node.")
        if options.print:
            print(script, end="")
            return True
        if not os.access(Path.cwd(), os.W_OK):
            raise InputError(f"The script and its log go in {Path.cwd()}, which is not writable.")
        job = slurm.sbatch(script)
        say(f"Submitted job {job}")
        Path(f"slurm-{job}.sh").write_text(script)
        say(f"Its script is in slurm-{job}.sh, and results will be in {_lasting(plan.out)}")
        return True

    return _planned(arguments, send)


def _sbatch_options(options: Namespace) -> list[str]:
    for name in "nodes", "cpus_per_node", "gpus_per_node":
        if (count := getattr(options, name)) is not None:
            integer(f"--{name.replace('_', '-')}", count, least=1)
    names = "job_name", "nodes", "gpus_per_node", "time", "mem", "partition", "account"
    given = {name.replace("_", "-"): getattr(options, name) for name in names}
    cpus = options.cpus_per_node
    return [
        *(f"--{name}={value}" for name, value in given.items() if value is not None),
        "--exclusive" if cpus is None else f"--cpus-per-task={cpus}",
        *options.sbatch,
    ]


def _on_ray(arguments: Sequence[str], *defaults: str) -> list[str]:
    """The arguments for the run inside a job, whose environment names its cluster."""
    for text in arguments:
        if re.fullmatch(r"\+*cluster(\.address=.*|=local|=inline)", text):
            raise InputError(f"A submitted run uses its job's cluster. Leave out {text}.")
    return ["cluster=ray", *defaults, *arguments, "++cluster.address=auto"]


def _planned(arguments: list[str], send: Callable[[Plan], bool]) -> bool:
    def checked(plan: Plan, _: object) -> bool:
        refuse_secrets(plan.out)
        return send(plan)

    return launch(run_parser().parse_intermixed_args(arguments), arguments, checked)
