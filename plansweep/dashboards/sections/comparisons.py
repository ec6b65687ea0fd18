"""Which solver is better, and how sure that is: bootstrap estimates and paired tests."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations
from math import comb
from typing import Any

import numpy as np

from plansweep.dashboards import charts
from plansweep.dashboards.blocks import Blocks, Column, Figure, TableBlock, choose, sentences
from plansweep.dashboards.sections import leaderboards as boards
from plansweep.dashboards.sections.profiles import profiles
from plansweep.dashboards.theme import Style
from plansweep.sweeps.declarations.kind import all_kinds
from plansweep.sweeps.declarations.metrics import Metric
from plansweep.sweeps.results import stats
from plansweep.sweeps.results.entries import Entry
from plansweep.sweeps.results.scores import Problem, Scores

# Beyond this many solvers, whose pairs grow as its square, each is compared with the best only.
_ALL_PAIRS_UP_TO = 12
_BOOTSTRAP = (
    f"95% intervals from {stats.RESAMPLES:,} bootstrap resamples of the seeds, widened for small "
    "samples. The interquartile mean (IQM) leaves out the best and the worst quarter of seeds."
)


def blocks(scores: Scores) -> Blocks:
    problems = [
        p
        for p in scores.problems
        if all_kinds()[p.kind].has_trials and any(e.done for e in p.entries)
    ]
    yield from boards.each_problem(problems, partial(_problem, scores))
    for kind in all_kinds():
        yield from profiles(scores, [problem for problem in problems if problem.kind == kind])


def _problem(scores: Scores, problem: Problem) -> Blocks:
    metrics = scores.present(problem.entries, scores.metrics(problem.kind).compared)
    return choose("metric", {m.label: m for m in metrics}, partial(_metric, scores, problem))


def _metric(scores: Scores, problem: Problem, metric: Metric) -> Blocks:
    ranked, pairs = scores.ranked(problem, metric), differences(scores, [problem], metric)
    drawn = boards.styled(scores, ranked[: boards.MOST_ROWS])
    left_out = boards.left_out(len(drawn), len(ranked))
    yield _estimates_figure(scores, drawn, metric).noting(left_out)
    styles = {style.name: style for style in drawn.values()}
    rivals = [
        (styles[row["rival"]], row["_solvers"], [row["improvement"]])
        for row in pairs.rows
        if row["solver"] == ranked[0].name and row["rival"] in styles and row["seeds"]
    ]
    if rivals:
        x = charts.axis("Probability of improvement", percent=True, range=[-0.02, 1.02])
        title = f"How often {ranked[0].name} beats each rival"
        caption = "The share of seeds won, a tie counting half, with Wilson's 95% interval."
        spec = charts.forest(rivals, x, marks=[("", 0.5)])
        yield Figure("improvement", title, spec, sentences(caption, left_out))
    if not metric.rate:
        yield replace(estimates(scores, [problem], metric), folded=bool(pairs.rows))
    if pairs.rows:
        yield pairs


def _estimates_figure(scores: Scores, drawn: Mapping[Entry, Style], metric: Metric) -> Figure:
    if metric.rate:
        return boards.by_solver(scores, drawn, metric, "estimates")
    rows = [
        (style, [entry.solver], scores.bootstrap(entry, metric)) for entry, style in drawn.items()
    ]
    x = charts.value_axis(metric.label, [each.estimate for *_, both in rows for each in both])
    spec = charts.forest(rows, x, ("Mean", "IQM"))
    caption = sentences(_BOOTSTRAP, boards.one_seed(scores, drawn))
    return Figure("estimates", f"{metric.label}: mean and IQM", spec, caption)


def _columns(metric: Metric | None) -> list[Column]:
    """A table of the whole folder names each row's problem and metric."""
    whole = [Column("problem", "Problem"), Column("metric", "Metric")]
    return [*(whole if metric is None else []), Column("solver", "Solver")]


def _metrics(scores: Scores, problem: Problem, chosen: Metric | None) -> list[Metric]:
    """The one that is chosen, or else the problem's headline metric and those of its users."""
    usual = [scores.headline(problem), *scores.snapshot.recorded]
    return [chosen] if chosen else list(dict.fromkeys(usual))


def _title(what: str, metric: Metric | None) -> str:
    return what if metric is None else f"{what}: {metric.label.lower()}"


def estimates(
    scores: Scores, problems: Sequence[Problem], metric: Metric | None = None
) -> TableBlock:
    rows = []
    for problem in problems:
        metrics = _metrics(scores, problem, metric)
        for own, entry in ((m, e) for m in metrics for e in scores.ranked(problem, m)):
            mean, iqm = scores.bootstrap(entry, own)
            row = {
                "metric": own.key,
                "seeds": len(scores.seeds(entry, own)),
                "mean": mean,
                "iqm": iqm,
            }
            rows.append(boards.names(entry) | row)
    columns = [*_columns(metric), Column("seeds", "Seeds", "number")]
    columns += [Column("mean", "Mean", "interval"), Column("iqm", "IQM", "interval")]
    alone = boards.one_seed(scores, (entry for problem in problems for entry in problem.entries))
    caption = sentences(_BOOTSTRAP, alone, boards.pooling(scores))
    return TableBlock("estimates", _title("Mean and IQM", metric), columns, rows, caption)


def differences(
    scores: Scores, problems: Sequence[Problem], metric: Metric | None = None
) -> TableBlock:
    rows = [
        row for p in problems for m in _metrics(scores, p, metric) for row in _pairs(scores, p, m)
    ]
    columns = [
        *_columns(metric),
        Column("rival", "Against"),
        Column("seeds", "Shared seeds", "number"),
        Column("difference", "Difference", "interval"),
        Column("improvement", "Probability of improvement", "rate"),
        Column("p", "p", "p"),
        Column("p_holm", "p (Holm)", "p"),
    ]
    caption = sentences(
        "The solver's score minus its rival's, on the seeds that both finished. p is the paired "
        "t-test's. Holm's correction covers all pairs of a problem. The 95% intervals, Student's "
        "and Wilson's, are not corrected.",
        "A test needs two shared seeds." if any(row["seeds"] < 2 for row in rows) else "",
        f"Where there are over {_ALL_PAIRS_UP_TO} solvers, each is compared with the best only."
        if any(row["_with_best_only"] for row in rows)
        else "",
        boards.pooling(scores),
    )
    return TableBlock("paired", _title("Paired differences", metric), columns, rows, caption)


def _pairs(scores: Scores, problem: Problem, metric: Metric) -> list[dict[str, Any]]:
    ranked = scores.ranked(problem, metric)
    many = len(ranked) > _ALL_PAIRS_UP_TO
    pairs = [(ranked[0], rival) for rival in ranked[1:]] if many else combinations(ranked, 2)
    rows = [_pair(scores, *pair, metric) | {"_with_best_only": many} for pair in pairs]
    # The best was picked by these same scores, so every pair counts even if few are listed.
    adjusted = stats.holm([row["p"] for row in rows], family=comb(len(ranked), 2))
    return [row | {"p_holm": p} for row, p in zip(rows, adjusted.tolist(), strict=True)]


def _pair(scores: Scores, entry: Entry, rival: Entry, metric: Metric) -> dict[str, Any]:
    seeds, theirs = scores.seeds(entry, metric), scores.seeds(rival, metric)
    places = np.minimum(seeds.searchsorted(theirs), len(seeds) - 1)
    shared = seeds[places] == theirs
    row = boards.names(entry) | {"rival": rival.name, "metric": metric.key}
    row["_solvers"] = [entry.solver, rival.solver]
    if not shared.any():
        return row | {"seeds": 0, "p": np.nan}
    first = scores.sample(entry, metric)[places[shared]]
    second = scores.sample(rival, metric)[shared]
    return row | stats.paired(first, second, lower_is_better=metric.lower_is_better)._asdict()
