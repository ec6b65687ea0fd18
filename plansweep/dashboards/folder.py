"""A result folder as it was at one moment, in DuckDB."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from os import PathLike
from pathlib import Path, PurePath
from threading import RLock
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from plansweep.dashboards.examples import Examples, row_finder
from plansweep.platform.store import OK, RUNS, Row, Store, Table
from plansweep.sweeps.cells import FILE_KEYS
from plansweep.sweeps.job import stored_units
from plansweep.sweeps.labels import facets, varying
from plansweep.sweeps.schemas import (
    EPISODES,
    PATHS,
    PROBLEMS,
    SEARCHES,
    SHARDS,
    SOLUTIONS,
    STEPS,
    TRIALS,
)
from plansweep.sweeps.status import requested_cells

# The facet that parts problems whose configs are equal, but whose source was edited.
PROBLEM_CODE = "problem.code#"
CURVE_POINTS = 100
REPORT = "report.html"

# One thread adds numbers in one order, so a report is the same every time.
_SETTINGS: dict[str, Any] = {"threads": 1, "enable_external_access": False}
_BATCH_ROWS = 500_000

_TABLES = f"""
create table trials as
select t.*, p.success_rate as optimal_success, p.success_rate is not null as has_goal
from stored_trials t left join stored_problems p using (problem_id);
create table shards as from stored_shards;
create table solutions as from stored_solutions;
create view finished as from trials where status = '{OK}';
create view units as
select cell_id, 'seed' as noun, seed as unit, status, error, run_id from trials
union all select search_id, 'shard', start, status, error, run_id from shards
union all select solution_id, 'solve', unit, status, error, run_id from solutions;
"""

# What is kept of each table of details: a few numbers for each trial and point in time.
_CURVES = {
    EPISODES: (
        ["regret", "cost"],
        f"""select cell_id, seed, max(episode) + 1 as time,
                   sum(d.regret) as regret, sum(cost) as cost
            from details d join finished using (trial_id)
            group by cell_id, seed, episode // ((episodes - 1) // {CURVE_POINTS} + 1)""",
    ),
    STEPS: (
        ["step", "entropy"],
        """select cell_id, seed, step as time, avg(entropy) as entropy
           from details join finished using (trial_id) group by all""",
    ),
    PATHS: (
        ["step", "cost"],
        """select cell_id, seed, step + 1 as time, avg(cost) as cost
           from details join finished using (trial_id) group by all""",
    ),
}


@dataclass(frozen=True, eq=False)
class Cell:
    """A stored cell. `varying` holds those of its `facets` that tell it from others."""

    id: str
    kind: str
    problem: str
    solver: str
    facets: dict[str, str]
    varying: dict[str, str]
    units: Sequence[int]
    done: int
    failed: int


class Folder:
    """The tables of a store. The large ones are read when first needed, and then kept."""

    def __init__(self, store: Store, config_dir: str | None = None) -> None:
        self.store, self.config_dir, self.read_at = store, config_dir, datetime.now(UTC)
        self._database, self._lock = duckdb.connect(config=_SETTINGS), RLock()
        self._curves: set[Table] = set()
        # Each table is read before those that it refers to, which a run stores earlier.
        self.searches = {row["search_id"]: row for row in store.read(SEARCHES).to_pylist()}
        self._execute(
            _TABLES,
            stored_trials=_without_lists(store, TRIALS),
            stored_shards=store.read(SHARDS),
            stored_solutions=_without_lists(store, SOLUTIONS),
            stored_problems=_without_lists(store, PROBLEMS),
        )
        self.cells = self._read_cells()
        self.runs = store.read(RUNS).sort_by("started").to_pylist()

    @contextmanager
    def _cursor(self, tables: dict[str, pa.Table]) -> Iterator[duckdb.DuckDBPyConnection]:
        """A cursor of its own lets each of the dashboard's threads name its own tables."""
        with self._database.cursor() as cursor:
            for name, table in tables.items():
                cursor.register(name, table)
            yield cursor

    def _execute(self, sql: str, **tables: pa.Table) -> None:
        with self._cursor(tables) as cursor:
            cursor.execute(sql)

    def query(self, sql: str, *parameters: Any, **tables: pa.Table) -> pa.Table:
        """Users' text reaches DuckDB only in `parameters` and `tables`, never in `sql`."""
        with self._cursor(tables) as cursor:
            return cursor.sql(sql, params=parameters).to_arrow_table()

    def _read_cells(self) -> list[Cell]:
        rows = requested_cells(self.store)
        counts = self.query(
            "select cell_id, count(*) filter (status = $1), count(*) filter (status != $1)"
            " from units group by all",
            OK,
        )
        tallies = {cell_id: (done, failed) for cell_id, done, failed in tuples(counts)}
        own = [facets(row) for row in rows]
        different = varying(rows, own)
        _shorten_paths(different)
        for index, version in self._edited_problems(rows, own):
            own[index][PROBLEM_CODE] = different[index][PROBLEM_CODE] = version
        return [
            Cell(
                row["cell_id"],
                row["kind"],
                row["problem"],
                row["solver"],
                own[index],
                different[index],
                stored_units(row["units"]),
                *tallies.get(row["cell_id"], (0, 0)),
            )
            for index, row in enumerate(rows)
        ]

    def _edited_problems(
        self, rows: list[Row], own: list[dict[str, str]]
    ) -> Iterator[tuple[int, str]]:
        """The cells whose problem is stored under several versions of its source, and which."""
        ids = self.query("select cell_id, min(problem_id[:16]) from trials group by all")
        problem_ids = dict(tuples(ids))
        alike: dict[object, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
        for index, row in enumerate(rows):
            if row["cell_id"] in problem_ids:
                config = frozenset(p for p in own[index].items() if p[0].startswith("problem."))
                versions = alike[row["kind"], row["problem"], config]
                versions[problem_ids[row["cell_id"]]].append(index)
        for versions in alike.values():
            for indices in versions.values() if len(versions) > 1 else ():
                version = min(rows[index]["code_version"] for index in indices)[:7]
                yield from ((index, version) for index in indices)

    def curves(self, details: Table) -> str:
        """The name of a table that sums up `details`, which are too many to hold at once."""
        name, (columns, select) = f"{details.name}_curves", _CURVES[details]
        columns = list(dict.fromkeys([*details.key[:2], *columns]))
        with self._lock:
            if details not in self._curves:
                empty = details.schema.empty_table().select(columns)
                self._execute(f"create or replace table {name} as {select}", details=empty)
                for batch in _batches(self.store.scan_details(TRIALS, details, columns)):
                    self._execute(f"insert into {name} {select}", details=batch)
                self._curves.add(details)
        return name

    def prepare_like(self, earlier: "Folder") -> None:
        """Read now the curves that an earlier look at the folder came to need."""
        for details in earlier._curves.copy():
            self.curves(details)

    @cached_property
    def first_trials(self) -> dict[str, Row]:
        """Each cell's finished trial with the lowest seed, which stands for it in maps."""
        sql = "select distinct on (cell_id) * from finished order by cell_id, seed"
        return {row["cell_id"]: row for row in self.query(sql).to_pylist()}

    @cached_property
    def examples(self) -> Examples:
        return Examples(self.store, list(self.first_trials.values()), self.config_dir)

    @cached_property
    def solves(self) -> dict[str, Row]:
        """Each solve's row, less its long columns."""
        return {row["solution_id"]: row for row in self.query("from solutions").to_pylist()}

    @cached_property
    def solution(self) -> Callable[[str], Row]:
        """A finished solve's whole row, by its id."""
        return row_finder(self.store.read(SOLUTIONS, where=pc.field("status") == OK), "solution_id")


def open_store(out: str | PathLike[str]) -> Store:
    """A result folder, or an empty one that a run has yet to write to."""
    store = Store(out)
    path = store.path
    made = isinstance(path, Path) and path.is_dir()
    if made and all(file.name == REPORT or file.name[0] == "." for file in Path(path).iterdir()):
        return store
    return Store.existing(out)


def tuples(table: pa.Table) -> Iterator[Any]:
    return zip(*(column.to_pylist() for column in table.columns), strict=True)


def _shorten_paths(cells: list[dict[str, str]]) -> None:
    """Labels name a file without its folder, unless that is what tells two files apart."""
    for key in (f"problem.{key}" for key in FILE_KEYS):
        names = {own[key]: PurePath(own[key]).name for own in cells if key in own}
        if len(set(names.values())) == len(names):
            for own in cells:
                own |= {key: names[own[key]]} if key in own else {}


def _without_lists(store: Store, table: Table) -> pa.Table:
    return store.read(table, [f.name for f in table.schema if not pa.types.is_list(f.type)])


def _batches(parts: Iterator[pa.Table]) -> Iterator[pa.Table]:
    """A query has a fixed cost, which small files would multiply."""
    batch: list[pa.Table] = []
    rows = 0
    for part in parts:
        batch.append(part)
        if (rows := rows + len(part)) >= _BATCH_ROWS:
            yield pa.concat_tables(batch)
            batch, rows = [], 0
    if batch:
        yield pa.concat_tables(batch)
