"""Turn resolved configs into checked jobs, so that bad input stops before any work."""

import uuid
from dataclasses import dataclass
from functools import cache
from typing import Any

from plansweep.errors import InputError
from plansweep.problems.pomdp import Pomdp
from plansweep.solvers.mdp import ExactSolver
from plansweep.sweeps.agent_job import AgentJob
from plansweep.sweeps.cells import Cell, InputFile, Part, users_faults
from plansweep.sweeps.cluster import Cluster
from plansweep.sweeps.configs import Config
from plansweep.sweeps.episodes_job import EpisodesJob
from plansweep.sweeps.job import SweepJob
from plansweep.sweeps.pomdp_job import PomdpJob
from plansweep.sweeps.search_job import SearchJob
from plansweep.sweeps.solve_job import SolveJob
from plansweep.sweeps.sources import Source
from plansweep.sweeps.targets import own_version, target_version

KINDS: tuple[type[SweepJob], ...] = (SearchJob, EpisodesJob, SolveJob, PomdpJob, AgentJob)


@dataclass(frozen=True)
class Plan:
    """The distinct jobs of a sweep, and where they run."""

    jobs: list[SweepJob]
    input_files: list[InputFile]
    out: str
    cluster: Cluster


def make_plan(configs: list[Config]) -> Plan:
    out, cluster = _out(configs), Cluster.from_config(_same_everywhere(configs, "cluster"))
    jobs, files = make_jobs(configs)
    bounded = any("max_steps" in job.cell.settings for job in jobs)
    if not bounded and any(config.values.get("max_steps") is not None for config in configs):
        raise InputError(
            "max_steps bounds the episodes of POMDP planners and agents, and this run has neither. "
            "A learner's are bounded by problem.horizon."
        )
    return Plan(jobs, files, out, cluster)


def make_jobs(configs: list[Config]) -> tuple[list[SweepJob], list[InputFile]]:
    """One job for each distinct cell, and the files that they read."""
    run = uuid.uuid4().hex
    kind_code, target_code = cache(own_version), cache(target_version)
    files: dict[str, InputFile] = {}
    jobs: dict[str, SweepJob] = {}
    for values, choices in configs:
        problem, solver = (
            Part.from_config(group, choices.get(group), values.get(group))
            for group in ("problem", "solver")
        )
        for path in problem.files.values():
            if path not in files:
                files[path] = InputFile.read(path)
        problem_code, solver_code = target_code(problem.target), target_code(solver.target)
        source, method = Source(problem, run), solver.build()
        kind = _kind_of(problem, source.problem(), solver, method)
        cell = Cell(
            problem,
            solver,
            settings={
                k: usual if values.get(k) is None else values[k] for k, usual in kind.settings
            },
            inputs={key: files[path].name for key, path in problem.files.items()},
            problem_code=kind_code(("plansweep.problems", *kind.code)) + problem_code,
            solver_code=solver_code,
        )
        with users_faults(problem, solver):
            job = kind(cell, source, method, values)
        if (first := jobs.setdefault(job.id, job)).units != job.units:
            first.units = sorted({*first.units, *job.units})
    return list(jobs.values()), list(files.values())


def _kind_of(problem: Part, model: object, solver: Part, method: object) -> type[SweepJob]:
    for kind in KINDS:
        if kind.takes_problem(model) and kind.takes_solver(method):
            return kind
    needs = next((kind.needs for kind in KINDS if kind.takes_solver(method)), None)
    if needs is None:
        raise InputError(
            f"{solver} builds a {type(method).__name__}, which is not a solver: a learner has "
            "a method start(setup), and a POMDP planner has player(setup)."
        )
    if not any(kind.takes_problem(model) for kind in KINDS):
        raise InputError(f"{problem} builds a {type(model).__name__}, which is not a model.")
    way_out = "See `plansweep list`."
    if (
        isinstance(model, Pomdp)
        and isinstance(method, ExactSolver)
        and "fully_observed" in problem.params
    ):
        way_out = "To solve this POMDP as if its states were seen, add problem.fully_observed=true."
    raise InputError(f"{solver} does not fit {problem}: it needs {needs}. {way_out}")


def _same_everywhere(configs: list[Config], key: str) -> Any:
    value = configs[0].values.get(key)
    if any(config.values.get(key) != value for config in configs):
        raise InputError(f"{key} cannot be swept: all cells share one folder and one pool.")
    return value


def _out(configs: list[Config]) -> str:
    out = _same_everywhere(configs, "out")
    if not isinstance(out, str) or not out.strip():
        raise InputError(f"out must name a folder, not {out!r}.")
    return out
