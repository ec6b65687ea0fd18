"""What a result folder holds: each cell's units, the failures, and the summaries."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import pyarrow.compute as pc

from plansweep.platform.store import OK, Row, Store
from plansweep.sweeps.agent_summary import show_agents
from plansweep.sweeps.episodes_summary import show_learners
from plansweep.sweeps.job import stored_units, units_text
from plansweep.sweeps.labels import labels, parameters
from plansweep.sweeps.pomdp_summary import show_planners
from plansweep.sweeps.schemas import CELLS, SHARDS, SOLUTIONS, TRIALS
from plansweep.sweeps.search_summary import show_searches
from plansweep.sweeps.solve_summary import show_solutions
from plansweep.sweeps.terminal import say, show_table

_KINDS = {
    "search": (SHARDS, show_searches),
    "episodes": (TRIALS, show_learners),
    "solve": (SOLUTIONS, show_solutions),
    "pomdp": (TRIALS, show_planners),
    "agent": (TRIALS, show_agents),
}
_FAILURES_SHOWN = 5


class Tally(NamedTuple):
    """A cell's units. `failed` is None where failures were not looked at."""

    expected: int
    done: int
    failed: int | None


def show_status(out: str) -> None:
    store = Store.existing(out)
    if not (cells := requested_cells(store)):
        say(f"{store.path} holds no results yet.")
        return
    counts: Counter[tuple[str, bool]] = Counter()
    for table in {table for table, _ in _KINDS.values()}:
        rows = store.read(table, ["status"])
        finished = pc.equal(rows["status"], OK).to_pylist()
        counts.update(zip(rows[table.key[0]].to_pylist(), finished, strict=True))
    tallies = {
        cell["cell_id"]: Tally(
            len(stored_units(cell["units"])),
            counts[cell["cell_id"], True],
            counts[cell["cell_id"], False],
        )
        for cell in cells
    }
    show_cells(cells, tallies)
    show_results(store, cells)


def requested_cells(store: Store) -> list[Row]:
    """One row for each stored cell, in the order that they are shown."""
    requests = defaultdict(list)
    for row in store.read(CELLS).to_pylist():
        requests[row["cell_id"]].append(row)
    return sorted(map(_all_requests, requests.values()), key=_reading_order)


def _all_requests(rows: list[Row]) -> Row:
    """One row for a cell, with every unit that any run has asked of it."""
    if len(rows) == 1:
        return rows[0]
    units: set[int] = set().union(*(stored_units(row["units"]) for row in rows))
    return rows[0] | {"units": units_text(sorted(units))}


def _reading_order(cell: Row) -> list[tuple[float, str]]:
    values = parameters(cell["config"])
    of_problem = [value for key, value in values.items() if key.startswith("problem.")]
    ordered = [cell["problem"], *of_problem, cell["solver"], *values.values()]
    return [(value, "") if isinstance(value, int | float) else (0, str(value)) for value in ordered]


def show_cells(cells: Sequence[Row], tallies: Mapping[str, Tally]) -> None:
    rows = []
    for cell, label in zip(cells, labels(cells), strict=True):
        expected, done, failed = tallies[cell["cell_id"]]
        counts = [expected, done, expected - done, *([] if failed is None else [failed])]
        rows.append([cell["problem"], cell["solver"], label, *(f"{n:,}" for n in counts)])
    headings = ["problem", "solver", "parameters", ">units", ">stored", ">to do", ">failed"]
    show_table(f"Cells: {len(cells):,}", headings[: len(rows[0])], rows)


def show_results(store: Store, cells: Sequence[Row]) -> None:
    """The summary of each kind of job among `cells`, and their failures."""
    for kind, (table, summarise) in _KINDS.items():
        if not (chosen := [cell for cell in cells if cell["kind"] == kind]):
            continue
        summarise(store, chosen)
        job, unit = table.key
        asked = {cell["cell_id"]: stored_units(cell["units"]) for cell in chosen}
        failures = store.read_failures(table).select([job, unit, "error"]).to_pylist()
        failures = [row for row in failures if row[unit] in asked.get(row[job], ())]
        causes = defaultdict(list)
        for row in failures:
            causes[cause_of(row["error"])].append(f"{row[job]}, {unit} {row[unit]}")
        for cause, places in list(causes.items())[:_FAILURES_SHOWN]:
            say(f"{len(places):,} failed (first: {places[0]}): {cause}")
        if causes:
            say(
                f"Failed {table.name}: {len(failures):,}. Their tracebacks are in the `error` "
                "column, and the next run tries them again."
            )


def cause_of(error: str) -> str:
    """The first line of the exception that ends a traceback, or else the message's last line."""
    lines = error.strip().rpartition("Traceback (most recent call last):\n")
    unindented = [line for line in lines[2].splitlines() if line[:1].strip()]
    return unindented[0 if lines[1] else -1] if unindented else error
