"""Any metric against any swept parameter, and against two. Each point is one entry."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import combinations, count
from math import isfinite
from typing import Any

import numpy as np

from plansweep.dashboards import charts
from plansweep.dashboards.blocks import Blocks, Figure, Heading, choose, sentences
from plansweep.dashboards.charts import Spec
from plansweep.dashboards.metrics import KINDS, Metric
from plansweep.dashboards.scores import Problem, Scores
from plansweep.dashboards.sections import leaderboards as boards
from plansweep.dashboards.selection import Entry, natural
from plansweep.dashboards.stats import Interval
from plansweep.dashboards.theme import plain, styles
from plansweep.sweeps.labels import CODE, label

_CELLS_LABELLED = 100


def swept(entries: Sequence[Entry]) -> list[str]:
    """The parameters that take several values among these entries."""
    values = defaultdict(set)
    for entry in entries:
        for key, value in entry.varying.items():
            values[key].add(value)
    return [
        key for key, found in values.items() if len(found) > 1 and key != CODE and key[-1] != "#"
    ]


def sweeps(scores: Scores) -> dict[str, list[Entry]]:
    """The finished entries of each problem's name, where something is swept among them."""
    families = defaultdict(list)
    for entry in scores.entries:
        if entry.kind in KINDS and entry.done:
            families[f"{entry.problem} ({KINDS[entry.kind].title})"].append(entry)
    return {name: entries for name, entries in families.items() if swept(entries)}


def blocks(scores: Scores) -> Blocks:
    def family(entries: list[Entry]) -> Blocks:
        if len(families) == 1:
            yield Heading(entries[0].problem)
        yield from boards.caveats(entries)
        kind = KINDS[entries[0].kind]
        metrics = scores.recorded(entries, [*kind.compared, *kind.others])
        yield from choose(
            "metric", {m.label: m for m in metrics}, partial(_metric, scores, entries)
        )

    families = sweeps(scores)
    return choose("sweep", families, family)


def _metric(scores: Scores, entries: list[Entry], metric: Metric) -> Blocks:
    keys = swept(entries)
    yield from choose(
        "against",
        {key: key for key in keys},
        lambda key: [metric_against(scores, entries, key, metric)],
    )
    pairs = {f"{x} × {y}": (x, y) for x, y in combinations(keys, 2) if _crossed(entries, x, y)}
    yield from choose("heat_map", pairs, lambda pair: _heat_maps(scores, entries, metric, *pair))


def _crossed(entries: Sequence[Entry], x: str, y: str) -> bool:
    """Whether a solver has two parameters, and neither follows from the other."""
    points = defaultdict(set)
    for entry in entries:
        if x in entry.facets and y in entry.facets:
            points[entry.solver].add((entry.facets[x], entry.facets[y]))
    return any(
        all(len(set(values)) < len(found) for values in zip(*found, strict=True))
        for found in points.values()
    )


def _series(
    entries: Sequence[Entry], keys: Sequence[str]
) -> tuple[dict[tuple[str, str], list[Entry]], list[str]]:
    """Entries that differ only along `keys`, by (name, solver), and what changes with `keys`.

    A parameter that follows from them, as a penalty may from a map's size, parts no series.
    """
    families = defaultdict(list)
    for entry in entries:
        families[entry.problem, entry.solver].append(entry)
    several_problems = len({problem for problem, _ in families}) > 1
    series = defaultdict(list)
    all_tied: list[str] = []
    for (problem, solver), family in families.items():
        places = [tuple(entry.facets.get(key) for key in keys) for entry in family]
        tied = []
        for other in dict.fromkeys(key for entry in family for key in entry.varying):
            values = [entry.facets.get(other) for entry in family]
            if len(set(values)) > 1 and len(set(zip(places, values, strict=True))) == len(
                set(places)
            ):
                tied.append(other)
        all_tied += tied
        for entry in family:
            rest = {k: v for k, v in entry.varying.items() if k not in tied and k not in keys}
            name = sentences(solver, f"on {problem}" if several_problems else "", label(rest))
            series[name, solver].append(entry)
    return series, [key for key in dict.fromkeys(all_tied) if key not in keys]


def _in_turns(series: list[tuple[str, str]]) -> list[tuple[str, str]]:
    """As many as can be drawn, taken from each solver in turn so that none crowds another out."""
    turns: dict[str, Iterator[int]] = defaultdict(count)
    chosen = set(sorted(series, key=lambda each: next(turns[each[1]]))[: boards.MOST_LINES])
    return [each for each in series if each in chosen]


def _along(tied: Sequence[str]) -> str:
    return f"These change along the way too: {', '.join(tied)}." if tied else ""


def against(
    scores: Scores,
    entries: Sequence[Entry],
    key: str,
    value: Callable[[Entry], Interval | None],
    title: str,
    *,
    rate: bool = False,
    levels: Sequence[tuple[str, float]] = (),
) -> tuple[Spec, str]:
    """A line for each series against a parameter, and what its caption must say.

    Solvers without the parameter are drawn level, as are the named `levels`.
    """
    series, tied = _series([entry for entry in entries if value(entry)], [key])
    drawn = {series_key: series[series_key] for series_key in _in_turns(list(series))}
    texts = sorted(
        {e.facets[key] for found in drawn.values() for e in found if key in e.facets}, key=natural
    )
    positions, x_axis = _positions(key, texts)
    across = np.array([positions[text] for text in texts] or [0.0])
    traces, heights, level = [], [height for _, height in levels], False
    for style, found in zip(styles(scores.folder, drawn), drawn.values(), strict=True):
        if having := sorted(
            (e for e in found if key in e.facets), key=lambda e: natural(e.facets[key])
        ):
            y = charts.stack(map(value, having))
            traces.append(
                charts.points(style, np.array([positions[e.facets[key]] for e in having]), y)
            )
            heights += y.estimate.tolist()
        for entry in (e for e in found if key not in e.facets):
            y, level = charts.stack([value(entry)] * len(across)), True
            traces += charts.band(style, across, y)
            heights.append(y.estimate[0])
    for (name, height), dash in zip(levels, charts.GUIDE_DASHES, strict=False):
        traces.append(charts.guide(name, across, np.full(len(across), height), dash))
    caption = sentences(
        "Solvers without this parameter are drawn level." if level else "",
        _along(tied),
        f"Only {len(drawn)} of {len(series):,} series are drawn." * (len(drawn) < len(series)),
    )
    return charts.figure(traces, x_axis, charts.value_axis(title, heights, rate=rate)), caption


def _positions(key: str, texts: Sequence[str]) -> tuple[dict[str, float], Spec]:
    """Where each value lies on an axis. Words lie evenly spaced."""
    numbers = [natural(text)[0] for text in texts]
    ticks: Spec = {"ticktext": list(map(plain, texts))}
    if not all(map(isfinite, numbers)):
        numbers = list(range(len(texts)))
        return dict(zip(texts, numbers, strict=True)), charts.axis(key, tickvals=numbers, **ticks)
    spec = charts.value_axis(key, numbers)
    spread = np.log(numbers) if "type" in spec else np.array(numbers)
    if len(texts) > 1 and np.diff(spread).min() > np.ptp(spread) / 16:
        spec = (
            {name: part for name, part in spec.items() if name != "dtick"}
            | ticks
            | {"tickvals": numbers}
        )
    return dict(zip(texts, numbers, strict=True)), spec


def metric_against(
    scores: Scores,
    entries: Sequence[Entry],
    key: str,
    metric: Metric,
    name: str = "sweep",
    *,
    levels: Sequence[tuple[str, float]] = (),
) -> Figure:
    value = partial(scores.estimate, metric=metric)
    spec, caveats = against(
        scores, entries, key, value, metric.label, rate=metric.rate, levels=levels
    )
    method = boards.WILSON if metric.rate else boards.STUDENT
    caption = sentences(method, boards.one_seed(scores, entries), caveats)
    return Figure(name, f"{metric.label} against {key}", spec, caption)


def against_or_by_solver(
    scores: Scores,
    problem: Problem,
    key: str,
    metric: Metric,
    name: str,
    levels: Sequence[tuple[str, float]] = (),
) -> Figure:
    """A problem's metric against a parameter, or else for each solver if that is not swept."""
    finished = [entry for entry in problem.entries if entry.done]
    if key in swept(finished):
        return metric_against(scores, finished, key, metric, name, levels=levels)
    drawn, left_out = boards.best_of(scores, problem, boards.MOST_ROWS)
    return boards.by_solver(scores, drawn, metric, name, levels).noting(left_out)


def _heat_maps(scores: Scores, entries: list[Entry], metric: Metric, x: str, y: str) -> Blocks:
    series, tied = _series([e for e in entries if x in e.facets and y in e.facets], [x, y])

    def heat_map(option: tuple[str, list[Entry]]) -> Blocks:
        name, found = option
        xs, ys = (sorted({entry.facets[key] for entry in found}, key=natural) for key in (x, y))
        columns, rows = ({text: i for i, text in enumerate(texts)} for texts in (xs, ys))
        z = np.full((len(ys), len(xs)), np.nan)
        for entry in found:
            z[rows[entry.facets[y]], columns[entry.facets[x]]] = scores.mean(entry, metric)
        labels: dict[str, Any] = {"x": list(map(plain, xs)), "y": list(map(plain, ys))}
        if z.size <= _CELLS_LABELLED:
            labels["texttemplate"] = "%{z:.1%}" if metric.rate else "%{z:,.4~r}"
        trace = charts.heat(z, metric.label, rate=metric.rate, xgap=1, ygap=1, **labels)
        axes = (charts.axis(key, type="category", showgrid=False) for key in (x, y))
        caption = sentences("Means over seeds. A blank has no finished trial.", _along(tied))
        yield Figure(
            "heat_map",
            f"{metric.label} of {name}",
            charts.figure([trace], next(axes), next(axes)),
            caption,
        )

    yield from choose(
        "series", {name: (name, found) for (name, _), found in series.items()}, heat_map
    )
