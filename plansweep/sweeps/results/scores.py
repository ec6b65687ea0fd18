"""The queries behind every table and figure of trials. Seeds are what they average over."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from os import PathLike
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from plansweep.errors import InputError
from plansweep.platform.store import Row
from plansweep.sweeps.declarations.kind import all_kinds
from plansweep.sweeps.declarations.metrics import CPU_SECONDS, Metric, Metrics
from plansweep.sweeps.results import stats
from plansweep.sweeps.results.entries import Entry, entries_of, poolable
from plansweep.sweeps.results.filters import checked_filters, filtered, scope_of
from plansweep.sweeps.results.snapshot import Reduction, Snapshot, open_store, tuples
from plansweep.sweeps.results.stats import Interval

# What every finished trial has.
FINISHED = Metric("finished", "Finished", "1")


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
        self, snapshot: Snapshot, filters: Mapping[str, Collection[str]], pool: Collection[str] = ()
    ) -> None:
        if pool and (unknown := set(pool) - set(keys := poolable(snapshot.cells))):
            way_out = f"Choose from {', '.join(keys)}." if keys else "Nothing here can be pooled."
            raise InputError(f"Trials cannot be pooled over {min(unknown)}. {way_out}")
        self.snapshot, self.filters, self.pool = snapshot, filters, list(pool)
        self.entries = entries_of(filtered(snapshot.cells, filters), pool)
        grouped = defaultdict(list)
        for entry in self.entries:
            grouped[entry.kind, entry.title].append(entry)
        self.problems = [
            Problem(*key, entries)
            for key, entries in grouped.items()
            if any(entry.done or entry.failed for entry in entries)
        ]
        self._numbers = {key: number for number, key in enumerate(grouped)}
        self._by_seed: dict[Metric, pa.Table] = {}
        self._estimates: dict[Metric, list[Interval | None]] = {}
        self._bootstraps: dict[tuple[int, Metric], tuple[Interval, Interval]] = {}

    def problems_of(self, kind: str) -> list[Problem]:
        return [problem for problem in self.problems if problem.kind == kind]

    def metrics(self, kind: str) -> Metrics:
        """A kind's own metrics, and those that users have recorded."""
        own, recorded = all_kinds()[kind].metrics, tuple(self.snapshot.recorded)
        return own._replace(
            compared=own.compared + recorded,
            listed=own.listed + recorded,
            others=(*own.others, CPU_SECONDS),
        )

    def query(self, sql: str, *parameters: Any, of: Sequence[Entry] | None = None) -> pa.Table:
        """Run SQL in which `members` gives the `entry` of each chosen `cell_id`."""
        members = self._everyone if of is None else self._members(of)
        return self.snapshot.query(sql, *parameters, members=members)

    @cached_property
    def _everyone(self) -> pa.Table:
        return self._members(self.entries)

    def _members(self, entries: Sequence[Entry]) -> pa.Table:
        pairs = [(e, cell) for e in entries for cell in e.cells]
        problems = [self._numbers.get((entry.kind, entry.title)) for entry, _ in pairs]
        members = {
            "cell_id": pa.array([cell.id for _, cell in pairs], pa.string()),
            "entry": pa.array([entry.number for entry, _ in pairs], pa.int64()),
            "problem_number": pa.array(problems, pa.int64()),
        }
        return pa.table(members)

    def by_seed(self, metric: Metric) -> pa.Table:
        """The `value` of each `entry` and `seed` that has the metric, and its `episodes`.

        Pooled cells are averaged within each seed, so that a seed still counts once.
        """
        if metric not in self._by_seed:
            self._by_seed[metric] = self.query(
                f"""select entry, seed, avg(value)::double as value,
                           sum(episodes)::double as episodes
                    from (select entry, seed, episodes, {metric.sql} as value
                          from finished join members using (cell_id))
                    where value is not null group by entry, seed order by entry, seed"""
            ).combine_chunks()
        return self._by_seed[metric]

    def _column(self, entry: Entry, metric: Metric, name: str) -> NDArray[Any]:
        rows = self.by_seed(metric)
        start, stop = rows["entry"].to_numpy().searchsorted([entry.number, entry.number + 1])
        return rows[name].to_numpy()[start:stop]

    def seeds(self, entry: Entry, metric: Metric = FINISHED) -> NDArray[Any]:
        """The entry's finished seeds, or those of them that have a metric."""
        return self._column(entry, metric, "seed")

    def sample(self, entry: Entry, metric: Metric) -> NDArray[Any]:
        """The metric on each of the entry's `seeds` that have it."""
        return self._column(entry, metric, "value")

    def estimate(self, entry: Entry, metric: Metric) -> Interval | None:
        """The mean over seeds, with Student's interval or a rate's Wilson's. None if unknown."""
        if metric not in self._estimates:
            self._estimates[metric] = self._estimate_all(metric)
        return self._estimates[metric][entry.number]

    def _estimate_all(self, metric: Metric) -> list[Interval | None]:
        sql = f"select entry, {_moments('value')}, sum(episodes) from by_seed group by entry"
        rows = self.snapshot.query(sql, by_seed=self.by_seed(metric))
        numbers, mean, deviation, seeds, episodes = (column.to_numpy() for column in rows.columns)
        with np.errstate(invalid="ignore"):
            if metric.rate:
                found = stats.wilson_over_seeds(mean, deviation, seeds, episodes)
            else:
                found = stats.student(mean, deviation, seeds)
        estimates: list[Interval | None] = [None] * len(self.entries)
        for number, limits in zip(numbers.tolist(), np.column_stack(found).tolist(), strict=True):
            estimates[number] = Interval(*limits)
        return estimates

    def mean(self, entry: Entry, metric: Metric) -> float:
        estimate = self.estimate(entry, metric)
        return np.nan if estimate is None else estimate.estimate

    def bootstrap(self, entry: Entry, metric: Metric) -> tuple[Interval, Interval]:
        if (key := (entry.number, metric)) not in self._bootstraps:
            self._bootstraps[key] = stats.bootstrap(self.sample(entry, metric))
        return self._bootstraps[key]

    def present(self, entries: Sequence[Entry], metrics: Sequence[Metric]) -> list[Metric]:
        """Those of the metrics that some entry has."""
        return [m for m in metrics if any(self.estimate(entry, m) for entry in entries)]

    def headline(self, problem: Problem) -> Metric:
        """What the problem's entries are ranked by."""
        compared = self.metrics(problem.kind).compared
        found = (metric for metric in compared if self.present(problem.entries, [metric]))
        return next(found, compared[0] if compared else CPU_SECONDS)

    def ranked(self, problem: Problem, metric: Metric) -> list[Entry]:
        """The entries that have the metric, best first. A mean that is NaN is the worst."""
        sign = 1 if metric.lower_is_better else -1
        known = (entry for entry in problem.entries if self.estimate(entry, metric))
        return sorted(
            known, key=lambda entry: np.nan_to_num(sign * self.mean(entry, metric), nan=np.inf)
        )

    @cached_property
    def told(self) -> dict[int, str | None]:
        sql = "select entry, min(told) from trials join members using (cell_id) group by entry"
        return dict(tuples(self.query(sql)))

    @property
    def retries(self) -> str:
        """What will become of the failed units."""
        older = any(cell.failed and cell.superseded for e in self.entries for cell in e.cells)
        return f"The next run tries {'those of current cells' if older else 'them'} again."

    def first_trial(self, entry: Entry) -> Row:
        return next(self.snapshot.first_trials[cell.id] for cell in entry.cells if cell.done)

    def curves(
        self, entries: Sequence[Entry], reduction: Reduction, value: str, *parameters: Any
    ) -> dict[Entry, Curve]:
        """The mean over seeds of `value`, which is SQL over a reduction in the window `so_far`."""
        sql = f"""
            select entry, time, {_moments("value")} from (
                select entry, seed, time, avg(value) as value from (
                    select entry, seed, time, {value} as value
                    from {self.snapshot.curves(reduction)} join members using (cell_id)
                    window so_far as (partition by cell_id, seed order by time
                                      rows unbounded preceding))
                group by all)
            group by all having count(value) > 0 order by entry, time"""
        columns = [column.to_numpy() for column in self.query(sql, *parameters, of=entries).columns]
        curves = {}
        for entry in entries:
            _, time, mean, deviation, seeds = (c[columns[0] == entry.number] for c in columns)
            if len(time):
                curves[entry] = Curve(time, stats.student(mean, deviation, seeds), seeds)
        return curves


def open_scores(
    out: str | PathLike[str],
    where: Mapping[str, Any] | None = None,
    pool: Collection[str] = (),
    config_dir: str | None = None,
) -> Scores:
    """The scores of a folder. The arguments are those of `Analysis`."""
    where, pooled = where or {}, [pool] if isinstance(pool, str) else pool
    snapshot = Snapshot(open_store(out), config_dir, scope_of(where, pooled))
    return Scores(snapshot, checked_filters(snapshot.cells, where), pooled)
