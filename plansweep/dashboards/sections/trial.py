"""One trial, episode by episode."""

import shlex
from collections.abc import Callable, Mapping
from functools import partial

import pyarrow as pa

from plansweep.dashboards import charts
from plansweep.dashboards.blocks import (
    Blocks,
    Facts,
    Figure,
    Listing,
    Note,
    choose,
)
from plansweep.dashboards.exports import shown
from plansweep.dashboards.sections import leaderboards as boards
from plansweep.dashboards.sections.overview import traceback
from plansweep.dashboards.theme import Style
from plansweep.errors import cause_of
from plansweep.platform.store import OK, Row
from plansweep.sweeps.declarations.kind import all_kinds
from plansweep.sweeps.results.entries import Entry
from plansweep.sweeps.results.examples import Examples
from plansweep.sweeps.results.scores import Problem, Scores
from plansweep.sweeps.results.snapshot import tuples


def problems(scores: Scores) -> dict[str, Problem]:
    return boards.by_title(
        [problem for problem in scores.problems if all_kinds()[problem.kind].has_trials]
    )


def blocks(scores: Scores) -> Blocks:
    def solvers(problem: Problem) -> Blocks:
        begun = {entry.name: entry for entry in problem.entries if entry.done or entry.failed}
        return choose("solver", begun, seeds)

    def seeds(entry: Entry) -> Blocks:
        sql = """select seed, trial_id, status from trials join members using (cell_id)
                 order by seed, trial_id"""
        options = {}
        for seed, trial_id, status in tuples(scores.query(sql, of=[entry])):
            name = trial_id if len(entry.cells) > 1 else str(seed)
            options[name if status == OK else f"{name} ({status})"] = trial_id
        return choose("seed", options, partial(_trial, scores, entry))

    return choose("problem", problems(scores), solvers)


def _trial(scores: Scores, entry: Entry, trial_id: str) -> Blocks:
    snapshot, view = scores.snapshot, all_kinds()[entry.kind].view
    (trial,) = snapshot.query("from trials where trial_id = $1", trial_id).to_pylist()
    if trial["status"] == OK:
        metrics = scores.metrics(entry.kind).listed
        sql = f"select {', '.join(m.sql for m in metrics)}, seconds from trials where trial_id = $1"
        (values,) = tuples(snapshot.query(sql, trial_id))
        labels = [*(metric.label for metric in metrics), "Seconds"]
        numbers = zip(labels, (shown(value, "number") for value in values), strict=True)
        yield Facts({label: text for label, text in numbers if text}, large=True)
    replay = shlex.join(["plansweep", "replay", str(snapshot.store.path), trial_id])
    yield Facts(
        {"Trial": f"{entry.name} on {entry.title}, seed {trial['seed']}", "To rerun it": replay}
    )
    cell = next(cell for cell in entry.cells if cell.id == trial["cell_id"])
    yield Listing("Parameters", "\n".join(f"{key}={value}" for key, value in cell.facets.items()))
    if trial["status"] != OK:
        yield Note(f"This trial failed: {cause_of(trial['error'])}", "failure")
        yield traceback("Traceback", trial["error"])
        return
    examples = Examples(snapshot.store, [trial], snapshot.config_dir)
    style = boards.styled(scores, [entry])[entry]
    if (trial["episodes"] or 0) > 1:
        yield from _by_episode(examples.details("episodes", trial_id), view.by_episode, style)
    yield from view.trial(examples, trial, style)


def each_episode(trial: Row, draw: Callable[[int], Blocks]) -> Blocks:
    return choose("episode", {str(episode): episode for episode in range(trial["episodes"])}, draw)


def _by_episode(episodes: pa.Table, labels: Mapping[str, str], style: Style) -> Blocks:
    chosen, caption = charts.thinned(len(episodes), "episode")
    kept = episodes.take(chosen)
    x, outcomes = kept["episode"].to_numpy(), kept["outcome"].to_pylist()
    for key in (key for key in labels if kept[key].null_count < len(kept)):
        trace, label = charts.dots(style, x, kept[key].to_numpy(), text=outcomes), labels[key]
        spec = charts.figure([trace], charts.whole_axis("Episode", x), charts.axis(label), 320)
        yield Figure(f"episode_{key}", f"{label} in each episode", spec, caption)
