"""What a run prints at its end, and what a dry run prints in its place."""

from plansweep.dashboards.summary import show_cells, show_results
from plansweep.platform.store import Store
from plansweep.platform.work import find_work
from plansweep.sweeps.results.labels import described
from plansweep.sweeps.results.scores import Scores
from plansweep.sweeps.results.snapshot import Scope, Snapshot
from plansweep.sweeps.running.cluster import Cluster
from plansweep.sweeps.running.plan import Plan
from plansweep.sweeps.running.progress import announce
from plansweep.sweeps.running.runner import Outcome, execute
from plansweep.sweeps.terminal import say


def rehearse(plan: Plan) -> bool:
    """List the cells, and how many of their units are stored or still to do."""
    work = find_work(plan.jobs, Store(plan.out))
    stored = {item.job.id: len(item.stored) for item in work}
    cells = described(job.cell_row() for job in plan.jobs)
    for cell in cells:
        cell.done = stored[cell.id]
    show_cells(cells, failures=False)
    # A rehearsal contacts no cluster, and so cannot know its size.
    here = Cluster("local", plan.cluster.workers) if plan.cluster.kind == "ray" else plan.cluster
    announce(work, here.size(sum(item.to_do for item in work)))
    return True


def run_and_summarise(plan: Plan, command: str) -> bool:
    """Returns whether every unit succeeded."""
    return summarise(execute(plan, command))


def summarise(outcome: Outcome) -> bool:
    show_results(Scores(Snapshot(outcome.store, scope=Scope(cells=outcome.cells)), {}))
    for fault in outcome.faults:
        say(fault, err=True)
    say(f"Results are in {outcome.store.path}")
    return outcome.succeeded
