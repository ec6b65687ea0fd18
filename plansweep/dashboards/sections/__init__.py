"""The sections of a page, in order."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

from plansweep.dashboards.blocks import Block, Table
from plansweep.dashboards.metrics import AGENT, KINDS, LEARNER, POMDP, SEARCH, SOLVE
from plansweep.dashboards.scores import Scores
from plansweep.dashboards.sections import (
    agents,
    comparisons,
    learners,
    mdps,
    overview,
    parameters,
    pomdps,
    searches,
    trial,
)
from plansweep.dashboards.sections.leaderboards import leaderboard


class Section(NamedTuple):
    """A section is left out unless it `has_data`."""

    title: str
    has_data: Callable[[Scores], object]
    blocks: Callable[[Scores], Iterable[Block]]


def _holds(*kinds: str) -> Callable[[Scores], bool]:
    return lambda scores: any(entry.done for entry in scores.entries if entry.kind in kinds)


SECTIONS = (
    Section("Overview", lambda scores: True, overview.blocks),
    Section("Learners", _holds(LEARNER), learners.blocks),
    Section("POMDPs", _holds(POMDP), pomdps.blocks),
    Section("Agents", _holds(AGENT), agents.blocks),
    Section("Parameters", parameters.sweeps, parameters.blocks),
    Section("Comparisons", _holds(*KINDS), comparisons.blocks),
    Section("Searches", _holds(SEARCH), searches.blocks),
    Section("MDPs", _holds(SOLVE), mdps.blocks),
)
# Only the dashboard has this, since a report would have to hold every trial.
TRIAL = Section("Trial", trial.problems, trial.blocks)


def summary_tables(scores: Scores) -> dict[str, Callable[[], Table]]:
    """How to build each table that covers all problems, by the name of its files."""
    tables: dict[str, Callable[[], Table]] = {}
    if scores.entries:
        tables["cells"] = partial(overview.cells_table, scores.entries)
    for key, kind in KINDS.items():
        if _holds(key)(scores):
            problems = scores.problems_of(key)
            tables[kind.name] = partial(leaderboard, scores, problems, whole=True)
            tables[f"{kind.name}_estimates"] = partial(comparisons.estimates, scores, problems)
            if any(sum(bool(e.done) for e in problem.entries) > 1 for problem in problems):
                tables[f"{kind.name}_paired"] = partial(comparisons.differences, scores, problems)
    if _holds(SEARCH)(scores):
        tables["searches"] = partial(searches.certificates, scores)
    if _holds(SOLVE)(scores):
        tables["solutions"] = partial(mdps.solutions, scores, scores.problems_of(SOLVE), whole=True)
    return tables
