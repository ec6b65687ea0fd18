"""The queries behind every table and figure of trials. Seeds are what they average over."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from plansweep.dashboards import stats
from plansweep.dashboards.folder import Folder, tuples
from plansweep.dashboards.metrics import KINDS, METRICS, Metric
from plansweep.dashboards.selection import Entry, entries_of, filtered, poolable
from plansweep.dashboards.stats import Interval
from plansweep.errors import InputError
from plansweep.platform.store import Row, Table

# Pooled cells are averaged within each seed first, so a seed still counts once.
_SEEDS = f"""
select entry, seed, sum(episodes)::double as episodes,
       {", ".join(f'avg("{key}") as "{key}"' for key in METRICS)}
from (select entry, seed, episodes, {", ".join(f'{m.sql} as "{m.key}"' for m in METRICS.values())}
      from finished join members using (cell_id))
group by entry, seed order by entry, seed
"""


def _moments(value: str) -> str:
    """DuckDB's deviation raises on NaN or overflow, so such values get a mean but no interval."""
    tame = f"abs({value}) < 1e150"
    deviation = f"if(bool_and({tame}), stddev_samp(if({tame}, {value}, null)), null)"
    return f"avg({value}), {deviation}, count({value})"


class Problem(NamedTuple):
    """The entries of one problem with equal settings, of which some have stored a unit."""

    kind: str
    title: str
    entries: list[Entry]


class Curve(NamedTuple):
    time: NDArray[Any]
    value: Interval
    seeds: NDArray[Any]


class Scores:
    """The cells of a folder that pass `filters`, with their trials' statistics."""

    def __init__(
        self, folder: Folder, filters: Mapping[str, Collection[str]], pool: Collection[str] = ()
    ) -> None:
        if pool and (unknown := set(pool) - set(keys := poolable(folder.cells))):
            way_out = f"Choose from {', '.join(keys)}." if keys else "Nothing here can be pooled."
            raise InputError(f"Trials cannot be pooled over {min(unknown)}. {way_out}")
        self.folder, self.filters, self.pool = folder, filters, list(pool)
        self.entries = entries_of(filtered(folder.cells, filters), pool)
        grouped = defaultdict(list)
        for entry in self.entries:
            grouped[entry.kind, entry.title].append(entry)
        self.problems = [
            Problem(*key, entries)
            for key, entries in grouped.items()
            if any(entry.done or entry.failed for entry in entries)
        ]
        self._numbers = {key: number for number, key in enumerate(grouped)}
        self._estimates: dict[Metric, list[Interval | None]] = {}
        self._bootstraps: dict[tuple[int, Metric], tuple[Interval, Interval]] = {}

    def problems_of(self, kind: str) -> list[Problem]:
        return [problem for problem in self.problems if problem.kind == kind]

    def query(self, sql: str, *parameters: Any, of: Sequence[Entry] | None = None) -> pa.Table:
        """Run SQL in which `members` gives the `entry` of each chosen `cell_id`."""
        pairs = [(e, cell) for e in (self.entries if of is None else of) for cell in e.cells]
        problems = [self._numbers.get((entry.kind, entry.title)) for entry, _ in pairs]
        members = {
            "cell_id": pa.array([cell.id for _, cell in pairs], pa.string()),
            "entry": pa.array([entry.number for entry, _ in pairs], pa.int64()),
            "problem_number": pa.array(problems, pa.int64()),
        }
        return self.folder.query(sql, *parameters, members=pa.table(members))

    @cached_property
    def by_seed(self) -> pa.Table:
        """Every metric of each entry's finished seeds."""
        return self.query(_SEEDS)

    @cached_property
    def _columns(self) -> dict[str, NDArray[Any]]:
        return {name: self.by_seed[name].to_numpy() for name in self.by_seed.column_names}

    @cached_property
    def _starts(self) -> list[int]:
        return np.searchsorted(self._columns["entry"], np.arange(len(self.entries) + 1)).tolist()

    def seeds(self, entry: Entry) -> NDArray[Any]:
        return self._columns["seed"][self._starts[entry.number] : self._starts[entry.number + 1]]

    def sample(self, entry: Entry, metric: Metric) -> NDArray[Any]:
        """The metric on each of the entry's `seeds`."""
        rows = slice(self._starts[entry.number], self._starts[entry.number + 1])
        return self._columns[metric.key][rows]

    def estimate(self, entry: Entry, metric: Metric) -> Interval | None:
        """The mean over seeds, with Student's interval or a rate's Wilson's. None if unknown."""
        if metric not in self._estimates:
            self._estimates[metric] = self._estimate_all(metric)
        return self._estimates[metric][entry.number]

    def _estimate_all(self, metric: Metric) -> list[Interval | None]:
        moments = _moments(f'"{metric.key}"')
        sql = f"select entry, {moments}, sum(episodes) from by_seed group by entry"
        rows = self.folder.query(sql, by_seed=self.by_seed)
        numbers, mean, deviation, seeds, episodes = (column.to_numpy() for column in rows.columns)
        with np.errstate(invalid="ignore"):
            if metric.rate:
                found = stats.wilson_over_seeds(mean, deviation, seeds, episodes)
            else:
                found = stats.student(mean, deviation, seeds)
        estimates: list[Interval | None] = [None] * len(self.entries)
        for number, limits in zip(numbers.tolist(), np.column_stack(found).tolist(), strict=True):
            estimates[number] = None if np.isnan(limits[0]) else Interval(*limits)
        return estimates

    def mean(self, entry: Entry, metric: Metric) -> float:
        estimate = self.estimate(entry, metric)
        return np.nan if estimate is None else estimate.estimate

    def bootstrap(self, entry: Entry, metric: Metric) -> tuple[Interval, Interval]:
        if (key := (entry.number, metric)) not in self._bootstraps:
            self._bootstraps[key] = stats.bootstrap(self.sample(entry, metric))
        return self._bootstraps[key]

    def recorded(self, entries: Sequence[Entry], metrics: Sequence[Metric]) -> list[Metric]:
        return [m for m in metrics if any(self.estimate(entry, m) for entry in entries)]

    def headline(self, problem: Problem) -> Metric:
        """What the problem's entries are ranked by."""
        compared = KINDS[problem.kind].compared
        found = (metric for metric in compared if self.recorded(problem.entries, [metric]))
        return next(found, compared[0])

    def ranked(self, problem: Problem, metric: Metric) -> list[Entry]:
        """The entries that have the metric, best first."""
        sign = 1 if metric.lower_is_better else -1
        known = (entry for entry in problem.entries if self.estimate(entry, metric))
        return sorted(known, key=lambda entry: sign * self.mean(entry, metric))

    @cached_property
    def told(self) -> dict[int, str | None]:
        sql = "select entry, min(told) from trials join members using (cell_id) group by entry"
        return dict(tuples(self.query(sql)))

    def first_trial(self, entry: Entry) -> Row:
        return next(self.folder.first_trials[cell.id] for cell in entry.cells if cell.done)

    def curves(self, entries: Sequence[Entry], details: Table, value: str) -> dict[Entry, Curve]:
        """The mean over seeds of `value`, which is SQL over `details` in the window `so_far`."""
        sql = f"""
            select entry, time, {_moments("value")} from (
                select entry, seed, time, avg(value) as value from (
                    select entry, seed, time, {value} as value
                    from {self.folder.curves(details)} join members using (cell_id)
                    window so_far as (partition by cell_id, seed order by time
                                      rows unbounded preceding))
                group by all)
            group by all having count(value) > 0 order by entry, time"""
        columns = [column.to_numpy() for column in self.query(sql, of=entries).columns]
        curves = {}
        for entry in entries:
            _, time, mean, deviation, seeds = (c[columns[0] == entry.number] for c in columns)
            if len(time):
                curves[entry] = Curve(time, stats.student(mean, deviation, seeds), seeds)
        return curves
