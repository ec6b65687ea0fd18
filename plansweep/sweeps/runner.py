"""Run a plan: what is not stored goes to the workers, their rows to the store, and then a merge."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

from plansweep.errors import ClusterError, StoreError
from plansweep.platform.pools import Pool
from plansweep.platform.scheduler import Scheduler
from plansweep.platform.store import Row, Store, Writer
from plansweep.platform.store.provenance import RUNS, run_row
from plansweep.platform.work import Work, find_work
from plansweep.sweeps.cluster import Cluster
from plansweep.sweeps.job import SweepJob
from plansweep.sweeps.plan import KINDS, Plan
from plansweep.sweeps.progress import Progress, announce, known_seconds
from plansweep.sweeps.schemas import CELLS, TABLES
from plansweep.sweeps.status import Tally, show_cells, show_results
from plansweep.sweeps.terminal import say
from plansweep.sweeps.worker_code import UserCode


class Outcome(NamedTuple):
    out: Path | str
    succeeded: bool


def rehearse(plan: Plan) -> None:
    """List the cells, and how many of their units are stored or still to do."""
    work = find_work(plan.jobs, Store(plan.out))
    tallies = {item.job.id: Tally(len(item.job.units), len(item.stored), None) for item in work}
    show_cells([job.cell_row() for job in plan.jobs], tallies)
    # A rehearsal contacts no cluster, and so cannot know its size.
    here = Cluster("local", plan.cluster.workers) if plan.cluster.kind == "ray" else plan.cluster
    announce(work, here.size(sum(item.to_do for item in work)))


def execute(plan: Plan, command: str) -> Outcome:
    store = Store(plan.out)
    plan.cluster.check()
    for damaged in store.create([RUNS, *TABLES]):
        say(f"{damaged} is damaged. It is set aside, and its units count as not done.", err=True)
    work, code = find_work(plan.jobs, store), UserCode.of(plan.jobs)
    units = sum(item.to_do for item in work)
    may_crash = bool(code.targets) or _failed_before(work, store)
    cluster = plan.cluster.for_work(units, known_seconds(work), may_crash=may_crash)
    run = run_row(command, cluster.kind, cluster.size(units))
    store.commit(RUNS, [run])
    for file in plan.input_files:
        store.save_file(file.name, file.content)
    cells = [job.cell_row() for job in plan.jobs]
    store.commit(CELLS, cells)
    announce(work, run["workers"])
    resume = f"What had finished is in {store.path}. To resume:\n  {command}"
    with ExitStack() as stack:
        try:
            pool = stack.enter_context(cluster.pool(units, code))
            failed = dispatch(work, pool, store, run["run_id"])
        except KeyboardInterrupt:
            # Before leaving the cluster, which is slow if that is being stopped too.
            say(f"Stopped. {resume}", err=True)
            raise
        except (ClusterError, StoreError) as error:
            raise type(error)(f"{error} {resume}") from None
    faults = []
    for kind in KINDS:
        if jobs := [job for job in plan.jobs if type(job) is kind]:
            faults += kind.merge(jobs, store, run["run_id"])
    show_results(store, cells)
    for fault in faults:
        say(fault, err=True)
    say(f"Results are in {store.path}")
    return Outcome(store.path, not (faults or failed))


def dispatch(work: Sequence[Work[SweepJob]], pool: Pool, store: Store, run_id: str) -> int:
    """Run and store the pending units, and return how many failed."""
    with Progress(work) as progress, Writer(store) as writer:

        def record(job: Any, rows: list[Row]) -> None:
            for row in rows:
                row["run_id"] = run_id
            writer.add(job.table, rows)
            progress.advance(job, rows)

        def on_turn() -> None:
            writer.raise_failure()
            progress.show(pool.size)

        Scheduler(work, pool, record).run(on_turn)
    return progress.failed + writer.rejected


def _failed_before(work: Sequence[Work[SweepJob]], store: Store) -> bool:
    """Whether a job with units left has failures, which may have been crashes."""
    jobs = [item.job for item in work if item.to_do]
    owners = (store.read_failures(table)[table.key[0]] for table in {job.table for job in jobs})
    failed = {job_id for column in owners for job_id in column.to_pylist()}
    return any(job.id in failed for job in jobs)
