"""Exhaustive searches: their certificates, winners, coverage and speed."""

import math
import shlex
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from plansweep.dashboards import charts
from plansweep.dashboards.blocks import (
    Blocks,
    Column,
    Facts,
    Figure,
    Note,
    TableBlock,
    choose,
    sentences,
)
from plansweep.dashboards.sections.leaderboards import names
from plansweep.dashboards.sections.parameters import against, swept
from plansweep.dashboards.theme import PARTS, plain
from plansweep.dashboards.views import View
from plansweep.kinds.searches import KIND
from plansweep.kinds.searches.summary import facts, plan_text
from plansweep.platform.store import OK, Row
from plansweep.sweeps.results.entries import Entry
from plansweep.sweeps.results.scores import Scores
from plansweep.sweeps.results.snapshot import tuples
from plansweep.sweeps.results.stats import Interval

_HORIZON = "solver.horizon"
# A worker's shards are merged where there would be more bars than this.
_MOST_BARS = 2000
_WORKERS_NAMED = 30
_SHARDS = """(select *, concat(host, ' #', worker) as name, status = $2 as finished
              from shards where search_id = $1)"""


def _entries(scores: Scores) -> list[Entry]:
    return [entry for entry in scores.entries if entry.kind == KIND.name]


def _certificate(scores: Scores, entry: Entry) -> Row | None:
    return next(iter(scores.snapshot.rows("searches").get(entry.cells[0].id, ())), None)


def _plans(entry: Entry) -> int:
    """A search's units are the starts of its blocks, in a range that ends with its plans."""
    return entry.cells[0].units.ranges[-1].stop


def _speed(row: Row) -> float:
    return row["visited"] / row["seconds"] if row["seconds"] else math.nan


def _epistemic(row: Row) -> float:
    return math.fsum(row["epistemic"] or [math.nan])


def _plan(row: Row) -> str | None:
    if row["best_index"] < 0:
        return plan_text(row)
    # In brackets, since a spreadsheet would take a leading minus for a formula.
    return f"[{plan_text(row)}]" if row["best_policy"] else None


class SearchView(View):
    def summary(self, scores: Scores) -> Blocks:
        """One search in full, or a table of many."""
        entries = _entries(scores)
        if len(entries) == 1 and (row := _certificate(scores, entries[0])):
            recheck = shlex.join(["plansweep", "verify", str(scores.snapshot.store.path)])
            search = f"{row['search_id']} ({row['problem']})"
            yield Facts({"Search": search} | facts(row) | {"Recheck": recheck})
        else:
            yield certificates(scores)

    def section(self, scores: Scores) -> Blocks:
        entries = _entries(scores)
        certified = [entry for entry in entries if _certificate(scores, entry)]
        if _HORIZON in swept(certified):
            yield from _by_horizon(scores, certified)
        if len(entries) > 1:
            yield certificates(scores)
        begun = sorted((entry for entry in entries if entry.done), key=lambda entry: -_plans(entry))
        options = {f"{entry.title}, {entry.name}": entry for entry in begun}
        yield from choose("search", options, partial(_search, scores))

    def tables(self, scores: Scores) -> dict[str, Callable[[], TableBlock]]:
        return {"searches": partial(certificates, scores)}


def certificates(scores: Scores) -> TableBlock:
    sql = "select search_id, sum(visited)::bigint from shards where status = $1 group by all"
    visited = dict(tuples(scores.snapshot.query(sql, OK)))
    rows = []
    for entry in _entries(scores):
        row: dict[str, Any] = {"warrant": "none yet", "visited": visited.get(entry.cells[0].id, 0)}
        if found := _certificate(scores, entry):
            row = found | {"plan": _plan(found)}
        rows.append(row | names(entry) | {"expected": _plans(entry)})
    columns = [
        *(Column("problem", "Problem"), Column("solver", "Solver"), Column("warrant", "Warrant")),
        *(Column("visited", "Visited", "number"), Column("expected", "Plans", "number")),
        *(Column("best_g", "Best score", "precise"), Column("margin", "Margin", "number")),
        Column("plan", "Plan"),
    ]
    caption = "PROVED: every plan of these actions and this horizon was scored exactly once."
    return TableBlock("searches", "Certificates", columns, rows, caption)


def _by_horizon(scores: Scores, entries: Sequence[Entry]) -> Blocks:
    def value(of: Callable[[Row], float], entry: Entry) -> Interval | None:
        number = of(scores.snapshot.rows("searches")[entry.cells[0].id][0])
        return charts.exact(number) if math.isfinite(number) else None

    figures: list[tuple[str, str, Callable[[Row], float], str]] = [
        ("score", "Best score", lambda row: row["best_g"], "Lower is better."),
        ("margin", "Margin", lambda row: row["margin"], "The runner-up's score less the winner's."),
        ("epistemic", "Winner's epistemic value", _epistemic, "Summed over its steps."),
        ("throughput", "Plans per core-second", _speed, "Compiling is not counted."),
    ]
    for name, title, of, meaning in figures:
        spec, caveats = against(scores, entries, _HORIZON, partial(value, of), title)
        if spec["data"]:
            yield Figure(name, f"{title} against horizon", spec, sentences(meaning, caveats))


def _search(scores: Scores, entry: Entry) -> Blocks:
    if (row := _certificate(scores, entry)) is None:
        yield Note(
            f"This search has no certificate, and so no winner: {entry.done:,} of its "
            f"{entry.expected:,} shards are stored. Run its command again to finish it.",
            "warning",
        )
    else:
        yield _facts(entry, row)
        yield from _winner(row)
    workers = _workers(scores, entry)
    yield _coverage(scores, entry, len(workers.rows))
    yield workers


def _facts(entry: Entry, row: Row) -> Facts:
    search = {"Search": f"{entry.title}, {entry.name} ({row['search_id']})"}
    return Facts(search | facts(row) | {"Throughput": f"{_speed(row):,.0f} plans per core-second"})


def _winner(row: Row) -> Blocks:
    if row["best_index"] < 0 or not row["best_policy"]:
        return
    actions, steps = np.array(row["best_policy"]), np.arange(1, row["horizon"] + 1)
    x = charts.whole_axis("Step", steps)
    traces = [
        charts.numbered(f"Coordinate {index}", index, steps, values)
        | {"showlegend": actions.shape[1] > 1}
        for index, values in enumerate(actions.T)
    ]
    yield Figure("plan", "The winning plan", charts.figure(traces, x, charts.axis("Action"), 320))
    if row["pragmatic"] is not None:
        caption = "Its score is the sum of the pragmatic costs less that of the epistemic values."
        yield Figure("terms", "Its terms at each step", _terms(row, steps), caption)


def _terms(row: Row, steps: np.ndarray) -> charts.Spec:
    """One above the other, since they can differ in size a hundredfold."""
    traces = [
        {"type": "bar", "name": key, "x": steps, "y": np.array(row[key]), "yaxis": axis}
        | {"marker": {"color": colour}}
        for key, axis, colour in [("pragmatic", "y2", PARTS[0]), ("epistemic", "y", PARTS[1])]
    ]
    lower = charts.axis("Epistemic value", domain=[0, 0.45])
    upper = charts.axis("Pragmatic cost", domain=[0.55, 1])
    x = charts.whole_axis("Step", steps)
    return charts.figure(traces, x, lower, 320, yaxis2=upper, showlegend=False)


def _workers(scores: Scores, entry: Entry) -> TableBlock:
    sql = f"""select name, count(*) as shards, sum(visited)::bigint as plans,
                     sum(seconds) as seconds, sum(visited) / nullif(sum(seconds), 0) as speed
              from {_SHARDS} where finished group by all order by min(start)"""
    columns = [
        *(Column("name", "Worker"), Column("shards", "Shards", "number")),
        *(Column("plans", "Plans", "number"), Column("seconds", "Seconds", "number")),
        Column("speed", "Plans per second", "number"),
    ]
    rows = scores.snapshot.query(sql, entry.cells[0].id, OK).to_pylist()
    return TableBlock("workers", "Throughput by worker", columns, rows)


def _coverage(scores: Scores, entry: Entry, workers: int) -> Figure:
    plans, merged = _plans(entry), entry.done + entry.failed > _MOST_BARS
    width = math.ceil(plans / max(_MOST_BARS // workers, 1)) if merged else 1
    sql = f"""select finished, name, min(start) as first, sum(stop - start)::double
              from {_SHARDS} group by finished, name, start // $3 order by first"""
    found = defaultdict(list)
    for finished, *bar in tuples(scores.snapshot.query(sql, entry.cells[0].id, OK, width)):
        found[finished].append(bar)
    traces = []
    for finished, bars in found.items():
        who, starts, sizes = zip(*bars, strict=True)
        name, colour = ("Scored", PARTS[0]) if finished else ("Failed", PARTS[1])
        edge = {"color": "white", "width": 0.6 if len(bars) <= 200 else 0}
        traces.append(
            {"type": "bar", "orientation": "h", "name": name, "y": list(map(plain, who))}
            | {"base": np.array(starts, float), "x": np.array(sizes)}
            | {"marker": {"color": colour, "line": edge}, "hovertemplate": "%{base:,d} to %{x:,d}"}
        )
    x = charts.axis("Index of plan", range=[0, plans])
    y = {"type": "category", "autorange": "reversed", "showticklabels": workers <= _WORKERS_NAMED}
    height = 110 + 26 * min(workers + bool(entry.failed), _WORKERS_NAMED)
    spec = charts.figure(traces, x, y, height, barmode="overlay") | {"wide": True}
    caption = sentences(
        "A worker's nearby shards are merged." if merged else "A bar is a shard.",
        "A range that no worker covers is still to do." if entry.done < entry.expected else "",
    )
    return Figure("coverage", "Coverage by shard and worker", spec, caption)


VIEW = SearchView
