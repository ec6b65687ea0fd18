"""Run the jobs of a user's Hydra application on plansweep's pool, and store what they return."""

import atexit
import copy
import json
import logging
import os
import shlex
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, redirect_stderr
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow.compute as pc
from hydra import version
from hydra.core.singleton import Singleton
from hydra.core.utils import JobReturn, JobStatus, configure_log, filter_overrides, setup_globals
from hydra.experimental.callback import Callback
from hydra.types import HydraContext, TaskFunction
from omegaconf import DictConfig, OmegaConf
from omegaconf.basecontainer import BaseContainer
from omegaconf.errors import OmegaConfBaseException

from plansweep.api.reporting import summarise
from plansweep.digest import digest
from plansweep.kinds.functions import KIND
from plansweep.kinds.functions.application import Application, ApplicationJob
from plansweep.platform.ray.parcels import Parcel
from plansweep.platform.store import OK, Row
from plansweep.problems.splitmix import MAX_SEED
from plansweep.source_code import code_version, not_installed
from plansweep.sweeps.config.composing import Composer
from plansweep.sweeps.config.launch import as_hydra_config
from plansweep.sweeps.identity.cells import Cell
from plansweep.sweeps.identity.objects import seal
from plansweep.sweeps.identity.parts import NO_PROBLEM, Part
from plansweep.sweeps.identity.sources import Source
from plansweep.sweeps.running.cluster import Cluster
from plansweep.sweeps.running.plan import Plan
from plansweep.sweeps.running.runner import Run, started

log = logging.getLogger(__name__)
# Holds the open run, which lasts from a sweeper's first batch to its last.
_open = ExitStack()
atexit.register(_open.close)


class JobFailedError(RuntimeError):
    """A job of the application failed. The message is its stored traceback."""


class _Closer(Callback):
    def on_multirun_end(self, config: DictConfig, **kwargs: Any) -> None:
        _open.close()


class ApplicationRun:
    """The launcher's work for one `--multirun`.

    Args:
        out: The result folder.
        cluster: As the `cluster` config of `plansweep run`.
    """

    def __init__(
        self, context: HydraContext, task: TaskFunction, master: DictConfig, out: str, cluster: Any
    ) -> None:
        _open.close()
        self._master, self._task = master, task
        self._plan = Plan([], [], out, Cluster.from_config(cluster))
        self._composer = Composer(context.config_loader)
        self._context = HydraContext(context.config_loader, copy.copy(context.callbacks))
        context.callbacks.callbacks = [*context.callbacks.callbacks, _Closer()]
        self._sealed = seal(task, "The application's function")
        self._applications: dict[tuple[str, ...], Parcel] = {}
        self._versions: dict[frozenset[str], str] = {}
        self._run: Run | None = None

    def launch(self, batch: Sequence[Sequence[str]], first: int) -> list[JobReturn]:
        setup_globals()
        self._configure_log()
        Path(str(self._master.hydra.sweep.dir)).mkdir(parents=True, exist_ok=True)
        log.info(f"Launching {len(batch)} jobs with plansweep")
        jobs: dict[str, ApplicationJob] = {}
        places, returns = [], []
        for number, overrides in enumerate(batch, first):
            log.info(f"\t#{number} : {' '.join(filter_overrides(overrides))}")
            job, config = self._job(list(overrides), number)
            (seed,), known = job.calls, jobs.setdefault(job.id, job)
            known.calls = job.calls | known.calls
            known.units = sorted(known.calls)
            places.append(f"{job.id}-{seed}")
            returns.append(_blank_return(config))
        try:
            run = self._started(list(jobs.values()))
            run.complete(list(jobs.values()))
        except BaseException:
            # The run says how to resume, and its workers end.
            if not _open.__exit__(*sys.exc_info()):
                raise
        self._configure_log()
        columns = ["trial_id", "status", "error", "returned"]
        stored = run.store.read(KIND.table, columns, pc.field("trial_id").isin(places))
        rows = {row["trial_id"]: row for row in stored.to_pylist()}
        return [
            _with_result(each, rows[place]) for each, place in zip(returns, places, strict=True)
        ]

    def _configure_log(self) -> None:
        configure_log(self._master.hydra.hydra_logging, self._master.hydra.verbose)

    def _started(self, jobs: list[ApplicationJob]) -> Run:
        if self._run is None:
            command = shlex.join([Path(sys.executable).name, *sys.argv])
            # Hydra's own launchers report on standard output.
            with redirect_stderr(sys.stdout):
                self._run = run = _open.enter_context(
                    started(replace(self._plan, jobs=[*jobs]), command)
                )
            _open.push(lambda failure, *_: None if failure else summarise(run.outcome()) and None)
        return self._run

    def _application(self, groups: tuple[str, ...]) -> Parcel:
        """Hydra composes once for each choice of groups."""
        if groups not in self._applications:
            base = self._composer.loader.load_sweep_config(self._master, list(groups))
            state = Singleton.get_state()
            application = Application(self._task, self._context, base, state, os.getpid())
            self._applications[groups] = Parcel(application)
        return self._applications[groups]

    def _job(self, overrides: list[str], number: int) -> tuple[ApplicationJob, DictConfig]:
        parsed = [self._composer.parse(text) for text in overrides]
        groups = self._composer.groups(parsed)
        call = overrides, [text for text in overrides if text not in groups], number
        application = self._application(groups)
        config = application.open().config(*call)
        params = dict(_flat(_resolved(config)))
        whole = type(params.get("seed")) is int and 0 <= params["seed"] <= MAX_SEED
        seed = params.pop("seed") if whole else 0
        targets = (value for key, value in params.items() if key.endswith("_target_"))
        imports = self._sealed.imports | not_installed(map(str, targets))
        if imports not in self._versions:
            self._versions[imports] = digest(self._sealed.meaning, code_version(imports))[:16]
        name, code = str(config.hydra.job.name), self._versions[imports]
        solver = Part("solver", name, name, params, sealed=replace(self._sealed, imports=imports))
        cell = Cell(KIND.name, NO_PROBLEM, solver, {}, digest(NO_PROBLEM.name)[:16], "", code)
        job = ApplicationJob(
            cell, Source(NO_PROBLEM, ""), None, {"seeds": [seed], "repeatable": False}
        )
        # A later batch may give the same cell other seeds.
        job.application, job.calls, job.stage = application, {seed: call}, number
        return job, config


def _resolved(config: DictConfig) -> Any:
    """A job's own config, less the time and the output folder, which differ in every run."""
    own = OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])
    own = copy.deepcopy(own)
    OmegaConf.clear_cache(own)

    def of_hydra(key: str) -> Any:
        moving = key.startswith(("runtime.output_dir", "runtime.cwd", "sweep", "run."))
        return f"<{key}>" if moving else OmegaConf.select(config.hydra, key)

    with _resolvers(now=lambda pattern: f"<{pattern}>", hydra=of_hydra):
        try:
            return OmegaConf.to_container(own, resolve=True, enum_to_str=True)
        except OmegaConfBaseException:
            # The job may never read the key that fails.
            return OmegaConf.to_container(own, enum_to_str=True)


@contextmanager
def _resolvers(**stand_ins: Any) -> Iterator[None]:
    before = dict(BaseContainer._resolvers)
    try:
        for name, resolver in stand_ins.items():
            OmegaConf.register_new_resolver(name, resolver, replace=True)
        yield
    finally:
        BaseContainer._resolvers.update(before)


def _flat(node: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in node.items():
        if isinstance(value, dict) and value:
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", json.loads(json.dumps(value, default=str))


def _blank_return(config: DictConfig) -> JobReturn:
    """What Hydra's `run_job` would say of a job before it ran."""
    hydra, own = config.hydra, [str(key) for key in config if key != "hydra"]
    with as_hydra_config(config):
        folder = str(Path(str(hydra.sweep.dir), str(hydra.sweep.subdir)))
    hydra.runtime.output_dir = str(Path(folder).absolute())
    moves = hydra.job.chdir or (hydra.job.chdir is None and not version.base_at_least("1.2"))
    return JobReturn(
        overrides=list(hydra.overrides.task),
        cfg=OmegaConf.masked_copy(config, own),
        hydra_cfg=OmegaConf.masked_copy(config, "hydra"),
        working_dir=folder if moves else str(Path.cwd()),
        task_name=hydra.job.name,
    )


def _with_result(done: JobReturn, row: Row) -> JobReturn:
    if row["status"] == OK:
        done.status, done.return_value = JobStatus.COMPLETED, json.loads(row["returned"])
    else:
        done.status, done.return_value = JobStatus.FAILED, JobFailedError(row["error"])
    return done
