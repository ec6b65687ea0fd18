"""Run a plan: what is not stored goes to the workers, their rows to the store, and then a merge."""

from pathlib import Path
from typing import Any, NamedTuple

from plansweep.platform.provenance import RUNS, run_row
from plansweep.platform.scheduler import Scheduler, find_work
from plansweep.platform.store import Store
from plansweep.platform.tables import Row
from plansweep.platform.writer import Writer
from plansweep.sweeps.plan import KINDS, Plan
from plansweep.sweeps.progress import Progress, announce
from plansweep.sweeps.schemas import CELLS, TABLES
from plansweep.sweeps.status import Tally, show_cells, show_results
from plansweep.sweeps.terminal import say


class Outcome(NamedTuple):
    out: Path | str
    succeeded: bool


def rehearse(plan: Plan) -> None:
    """List the cells, and how many of their units are stored or still to do."""
    work = find_work(plan.jobs, Store(plan.out))
    tallies = {item.job.id: Tally(len(item.job.units), len(item.stored), None) for item in work}
    show_cells([job.cell_row() for job in plan.jobs], tallies)
    announce(work, plan.cluster.sized_for(sum(item.to_do for item in work)).workers)


def execute(plan: Plan, command: str) -> Outcome:
    store = Store(plan.out)
    for damaged in store.create([RUNS, *TABLES]):
        say(f"{damaged} is damaged. It is set aside, and its units count as not done.", err=True)
    work = find_work(plan.jobs, store)
    cluster = plan.cluster.sized_for(sum(item.to_do for item in work))
    run = run_row(command, cluster.kind, cluster.workers)
    store.commit(RUNS, [run])
    for file in plan.input_files:
        store.save_file(file.name, file.content)
    cells = [job.cell_row() for job in plan.jobs]
    store.commit(CELLS, cells)
    announce(work, cluster.workers)
    try:
        with Progress(work) as progress, cluster.pool() as pool, Writer(store) as writer:

            def record(job: Any, rows: list[Row]) -> None:
                for row in rows:
                    row["run_id"] = run["run_id"]
                writer.add(job.table, rows)
                progress.advance(job, rows)

            Scheduler(work, pool, record).run()
    except KeyboardInterrupt:
        say(f"Stopped. What had finished is in {store.path}. To resume:\n  {command}", err=True)
        raise
    faults = []
    for kind in KINDS:
        if jobs := [job for job in plan.jobs if type(job) is kind]:
            faults += kind.merge(jobs, store, run["run_id"])
    show_results(store, cells)
    for fault in faults:
        say(fault, err=True)
    say(f"Results are in {store.path}")
    return Outcome(store.path, not (faults or progress.failed))
