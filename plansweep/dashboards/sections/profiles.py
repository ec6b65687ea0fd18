"""Performance profiles: how often each solver comes close to the best, across problems."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plansweep.dashboards import charts
from plansweep.dashboards.blocks import Blocks, Figure, sentences
from plansweep.dashboards.sections import leaderboards as boards
from plansweep.dashboards.theme import styles
from plansweep.sweeps.declarations.kind import all_kinds
from plansweep.sweeps.declarations.metrics import Metric
from plansweep.sweeps.results import stats
from plansweep.sweeps.results.entries import Entry
from plansweep.sweeps.results.scores import Problem, Scores

_THRESHOLDS = 120
_NEGLIGIBLE = 1e-4


def profiles(scores: Scores, problems: Sequence[Problem]) -> Blocks:
    if len(problems) < 2:
        return
    kind = all_kinds()[problems[0].kind]
    if (metric := kind.metrics.profiled) is None:
        return
    chosen, absent = _on_shared_problems(scores, problems, metric)
    tables = {solver: _by_seed(scores, own, metric) for solver, own in chosen.items()}
    absent += [name for (name, _), table in tables.items() if not np.isfinite(table).any()]
    if not (
        tables := {solver: table for solver, table in tables.items() if solver[0] not in absent}
    ):
        return
    thresholds, x = _thresholds(np.concatenate([*tables.values()], axis=None), metric.label)
    traces = []
    for style, table in zip(styles(scores.snapshot, tables), tables.values(), strict=True):
        traces += charts.band(
            style, thresholds, stats.profile(table, thresholds), "hv", **charts.marked(style)
        )
    y = charts.axis("Share of trials at or under it", percent=True, range=[-0.02, 1.02])
    seeds, shared = (
        sorted({len(table) for table in tables.values()}),
        len(next(iter(chosen.values()))),
    )
    span = f"{seeds[0]:,}" + f" to {seeds[-1]:,}" * (len(seeds) > 1)
    caption = sentences(
        f"Higher is better. It covers {shared:,} of {len(problems):,} problems, on the seeds that",
        f"a solver finished on all of them ({span}).",
        "Bands are Student's 95% intervals over seeds." if seeds[-1] > 1 else "",
        boards.ONE_SEED if seeds[0] == 1 else "",
        f"Not drawn: {boards.listed(absent)}." if absent else "",
    )
    title = f"{kind.title}: performance profiles across problems"
    yield Figure(f"{kind.plural}_profile", title, charts.figure(traces, x, y, 420), caption)


def _on_shared_problems(
    scores: Scores, problems: Sequence[Problem], metric: Metric
) -> tuple[dict[tuple[str, str], list[Entry]], list[str]]:
    """The entries of each (name, solver) that is drawn, and the names of the others.

    All cover the same problems, so that none is flattered by easier ones.
    """
    ran: dict[tuple[str, str], dict[str, Entry]] = {}
    for entry in (entry for problem in problems for entry in problem.entries):
        own = ran.setdefault((entry.name, entry.solver), {})
        if scores.estimate(entry, metric):
            own[entry.title] = entry
    shared = {problem.title for problem in problems}
    drawn: list[tuple[str, str]] = []
    for solver in sorted(ran, key=lambda solver: -len(ran[solver])):
        if len(drawn) < boards.MOST_LINES and len(shared & ran[solver].keys()) > 1:
            shared &= ran[solver].keys()
            drawn.append(solver)
    chosen = {solver: [ran[solver][title] for title in sorted(shared)] for solver in drawn}
    return chosen, [name for name, solver in ran if (name, solver) not in chosen]


def _thresholds(values: NDArray[Any], title: str) -> tuple[NDArray[Any], charts.Spec]:
    values = values[np.isfinite(values)]
    # Scores under the first threshold, zeros among them, set the height that a curve starts at.
    positive = values[values > _NEGLIGIBLE]
    if values.min() >= 0 and charts.spans_decades(positive):
        thresholds = np.geomspace(positive.min(), positive.max(), _THRESHOLDS)
        return thresholds, charts.log_axis(title, positive) | {
            "tickformat": ",~%",
            "hoverformat": ".2%",
        }
    return np.linspace(values.min(), values.max(), _THRESHOLDS), charts.axis(title, percent=True)


def _by_seed(scores: Scores, entries: Sequence[Entry], metric: Metric) -> NDArray[Any]:
    """The metric by (seed, problem), on the seeds that all the entries finished."""
    seeds = reduce(np.intersect1d, (scores.seeds(entry, metric) for entry in entries))
    columns = [
        scores.sample(e, metric)[scores.seeds(e, metric).searchsorted(seeds)] for e in entries
    ]
    return np.column_stack(columns)
