"""One trial, episode by episode."""

import shlex
from collections.abc import Sequence
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from plansweep.dashboards import charts
from plansweep.dashboards import metrics as m
from plansweep.dashboards.blocks import Blocks, Column, Facts, Figure, Listing, Note, Table, choose
from plansweep.dashboards.examples import Examples
from plansweep.dashboards.exports import shown
from plansweep.dashboards.folder import tuples
from plansweep.dashboards.scores import Problem, Scores
from plansweep.dashboards.sections import agents, learners, pomdps
from plansweep.dashboards.sections import leaderboards as boards
from plansweep.dashboards.sections.overview import traceback
from plansweep.dashboards.selection import Entry
from plansweep.dashboards.theme import Style
from plansweep.platform.store import OK, Row
from plansweep.sweeps.schemas import EPISODES, STEPS
from plansweep.sweeps.status import cause_of

_NUMBERS = {
    m.LEARNER: {"regret": "Regret", "mean_cost": "Mean cost", "goals": "Goals"},
    m.POMDP: {"discounted_return": "Discounted return", "reward": "Return", "steps": "Steps"},
    m.AGENT: {"mean_cost": "Mean cost", "steps": "Steps"},
}
_BY_EPISODE = {"regret": "Regret", "cost": "Cost paid", "discounted_return": "Discounted return"}


def problems(scores: Scores) -> dict[str, Problem]:
    return boards.by_title([problem for problem in scores.problems if problem.kind in m.KINDS])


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
    folder = scores.folder
    (trial,) = folder.query("from trials where trial_id = $1", trial_id).to_pylist()
    wanted = _NUMBERS[entry.kind] | {"episodes": "Episodes", "work": "Work", "seconds": "Seconds"}
    numbers = {label: shown(trial[key], "number") for key, label in wanted.items()}
    if trial["status"] == OK:
        yield Facts({label: text for label, text in numbers.items() if text}, large=True)
    replay = shlex.join(["plansweep", "replay", str(folder.store.path), trial_id])
    yield Facts(
        {"Trial": f"{entry.name} on {entry.title}, seed {trial['seed']}", "To rerun it": replay}
    )
    cell = next(cell for cell in entry.cells if cell.id == trial["cell_id"])
    yield Listing("Parameters", "\n".join(f"{key}={value}" for key, value in cell.facets.items()))
    if trial["status"] != OK:
        yield Note(f"This trial failed: {cause_of(trial['error'])}", "failure")
        yield traceback("Traceback", trial["error"])
        return
    examples = Examples(folder.store, [trial], folder.config_dir)
    style = boards.styled(scores, [entry])[entry]
    if trial["episodes"] > 1:
        keys = ["discounted_return"] if entry.kind == m.POMDP else ["regret", "cost"]
        yield from _by_episode(examples.details(EPISODES, trial_id), keys, style)
    if entry.kind == m.LEARNER:
        yield from learners.policies(examples, trial, style)
        return

    def of(episode: int) -> Blocks:
        if entry.kind == m.POMDP:
            return _steps(examples, trial, style, episode)
        return agents.paths(examples, {style: trial}, episode)

    yield from choose(
        "episode", {str(episode): episode for episode in range(trial["episodes"])}, of
    )


def _by_episode(episodes: pa.Table, keys: Sequence[str], style: Style) -> Blocks:
    chosen, caption = charts.thinned(len(episodes), "episode")
    kept = episodes.take(chosen)
    x, outcomes = kept["episode"].to_numpy(), kept["outcome"].to_pylist()
    for key in (key for key in keys if kept[key].null_count < len(kept)):
        trace, label = charts.dots(style, x, kept[key].to_numpy(), text=outcomes), _BY_EPISODE[key]
        spec = charts.figure([trace], charts.whole_axis("Episode", x), charts.axis(label), 320)
        yield Figure(f"episode_{key}", f"{label} in each episode", spec, caption)


def _steps(examples: Examples, trial: Row, style: Style, episode: int) -> Blocks:
    steps = examples.details(STEPS, trial["trial_id"]).filter(pc.field("episode") == episode)
    yield from pomdps.beliefs(examples, trial, style, episode)
    problem, named = examples.problem(trial["problem_id"]), ("state", "action", "observation")
    rows = steps.drop_columns("belief").to_pylist()
    for key in named:
        names = problem[f"{key}_names"]
        for row in rows:
            row[key] = None if row[key] is None else str(names[row[key]] if names else row[key])
    columns = [Column("step", "Step", "number"), *(Column(key, key.capitalize()) for key in named)]
    columns += [Column(key, key.capitalize(), "number") for key in ("reward", "entropy", "support")]
    yield Table("steps", "Steps", columns, rows)
