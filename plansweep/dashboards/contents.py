"""The sections of a page, in order, and the tables that are exported with it."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple

from plansweep.dashboards.blocks import Block, TableBlock
from plansweep.dashboards.sections import comparisons, overview, parameters, trial, tuning
from plansweep.sweeps.declarations.kind import Kind, all_kinds
from plansweep.sweeps.results.scores import Scores


class Section(NamedTuple):
    title: str
    blocks: Callable[[Scores], Iterable[Block]]


def _kinds_with_results(scores: Scores) -> list[Kind]:
    names = {
        entry.kind
        for entry in scores.entries
        if entry.done or all_kinds()[entry.kind].shows_unfinished
    }
    return [kind for kind in all_kinds().values() if kind.name in names]


def sections(scores: Scores, *, single_trials: bool = False) -> Iterator[Section]:
    """Those that have data. A report cannot hold the section of `single_trials`, which has all."""
    kinds = _kinds_with_results(scores)
    yield Section("Overview", overview.blocks)
    yield from (Section(kind.title, kind.view.section) for kind in kinds if kind.has_trials)
    if parameters.sweeps(scores):
        yield Section("Parameters", parameters.blocks)
    if tuning.tunings(scores):
        yield Section("Tuning", tuning.blocks)
    if any(kind.has_trials for kind in kinds):
        yield Section("Comparisons", comparisons.blocks)
    yield from (Section(kind.title, kind.view.section) for kind in kinds if not kind.has_trials)
    if single_trials and trial.problems(scores):
        yield Section("Trial", trial.blocks)


def summary_tables(scores: Scores) -> dict[str, Callable[[], TableBlock]]:
    """How to build each table that covers all problems, by the name of its files."""
    tables: dict[str, Callable[[], TableBlock]] = {}
    if scores.entries:
        tables["cells"] = partial(overview.cells_table, scores.entries)
    for kind in _kinds_with_results(scores):
        tables |= kind.view.tables(scores)
    if tuning.tunings(scores):
        tables["tuning"] = partial(tuning.winners, scores)
    return tables
