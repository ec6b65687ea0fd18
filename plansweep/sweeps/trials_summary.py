"""What the closing summaries of trials share: one table for each problem, a row for each solver."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
import pyarrow.compute as pc

from plansweep.platform.store import OK, Row, Store
from plansweep.sweeps.intervals import decimals_for, half_width
from plansweep.sweeps.job import stored_units
from plansweep.sweeps.labels import labels
from plansweep.sweeps.schemas import TRIALS
from plansweep.sweeps.terminal import show_table

# One cell's trials, by column.
Trials: TypeAlias = dict[str, Any]
# A heading, and what stands under it for a cell's finished trials.
Column: TypeAlias = tuple[str, Callable[[Trials], str]]


def by_problem(
    store: Store, cells: Sequence[Row], columns: Sequence[str]
) -> dict[str, list[tuple[str, Trials]]]:
    """Each solver's name and the trials that its cell asks for, whatever else is stored."""
    table = store.read(TRIALS, ["problem_id", "told", "status", "episodes", *columns])
    table = table.filter(pc.field("cell_id").isin([cell["cell_id"] for cell in cells]))
    trials = {name: table[name].to_numpy() for name in table.column_names}
    problems = defaultdict(list)
    titles, names = labels(cells, of="problem"), labels(cells, of="solver")
    for cell, title, name in zip(cells, titles, names, strict=True):
        solver = f"{cell['solver']} {name}".strip(), _trials_of(cell, trials)
        problems[f"{cell['problem']} {title}".strip()].append(solver)
    return problems


def _trials_of(cell: Row, trials: Trials) -> Trials:
    """The columns of a cell's trials, from columns that are in order of cell."""
    ids, asked = trials["cell_id"], stored_units(cell["units"])
    rows = np.arange(ids.searchsorted(cell["cell_id"]), ids.searchsorted(cell["cell_id"], "right"))
    seeds = trials["seed"][rows]
    chosen = rows[seeds < len(asked) if isinstance(asked, range) else np.isin(seeds, asked)]
    return {column: values[chosen] for column, values in trials.items()}


def show_trials(title: str, solvers: list[tuple[str, Trials]], columns: Sequence[Column]) -> None:
    rows = []
    for name, trials in solvers:
        ok = trials["status"] == OK
        finished = {column: values[ok] for column, values in trials.items()}
        figures = [figure(finished) if ok.any() else "" for _, figure in columns]
        told = next(iter(trials["told"]), None) or ""
        rows.append([name, told, f"{ok.sum():,}", f"{(~ok).sum():,}", *figures])
    headings = ["done", "failed", *(heading for heading, _ in columns)]
    show_table(title, ["solver", "is told", *(f">{heading}" for heading in headings)], rows)


def mean_of(column: str) -> Callable[[Trials], str]:
    """The mean over seeds, with Student's interval. One seed has none."""

    def figure(trials: Trials) -> str:
        values = trials[column]
        if np.isnan(values).any():
            return ""
        if len(values) == 1:
            return f"{values[0]:,.1f}"
        half = half_width(values.std(ddof=1), len(values))
        decimals = decimals_for(half)
        return f"{values.mean():,.{decimals}f} ± {half:,.{decimals}f}"

    return figure


def per(column: str, decimals: int, unit: str = "episodes") -> Callable[[Trials], str]:
    return lambda trials: f"{trials[column].sum(dtype=float) / trials[unit].sum():,.{decimals}f}"


def success(trials: Trials) -> str:
    return f"{trials['goals'].sum() / trials['episodes'].sum():.1%}"
