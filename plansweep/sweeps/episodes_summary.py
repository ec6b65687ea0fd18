"""The closing summary of learners: one table for each problem."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow.compute as pc

from plansweep.platform.store import Store
from plansweep.platform.tables import OK, Row
from plansweep.sweeps.intervals import decimals_for, half_width
from plansweep.sweeps.job import stored_units
from plansweep.sweeps.labels import labels
from plansweep.sweeps.schemas import PROBLEMS, TRIALS
from plansweep.sweeps.terminal import say, show_table

_HEADINGS = ["solver", "is told", ">done", ">failed", ">regret ± 95%", ">success", ">work/ep."]
_COLUMNS = ["problem_id", "told", "status", "regret", "goals", "episodes", "work"]
# A problem is flagged when its optimal policy reaches the goal less often than this.
SELDOM = 0.5


def show_learners(store: Store, cells: Sequence[Row]) -> None:
    """Each cell's row covers the seeds that it asks for, whatever else is stored."""
    table = store.read(TRIALS, _COLUMNS)
    table = table.filter(pc.field("cell_id").isin([cell["cell_id"] for cell in cells]))
    trials = {name: table[name].to_numpy() for name in table.column_names}
    facts = store.read(PROBLEMS, ["success_rate"]).to_pydict()
    optimal_success = dict(zip(facts["problem_id"], facts["success_rate"], strict=True))

    problems = defaultdict(list)
    titles, names = labels(cells, of="problem"), labels(cells, of="solver")
    for cell, title, name in zip(cells, titles, names, strict=True):
        own = _trials_of(cell, trials)
        problems[f"{cell['problem']} {title}".strip()].append((f"{cell['solver']} {name}", own))
    for title, solvers in problems.items():
        show_table(title, _HEADINGS, [_row(name, own) for name, own in solvers])
        ids = {problem_id for _, own in solvers for problem_id in own["problem_id"]}
        rates = [optimal_success[problem_id] for problem_id in ids & optimal_success.keys()]
        if rates and np.mean(rates) < SELDOM:
            say(seldom_warning(float(np.mean(rates))) + "\n")


def seldom_warning(rate: float) -> str:
    return (
        f"Even the optimal policy reaches the goal in only {rate:.0%} of episodes here. "
        "Larger penalties or a longer horizon may be what you want."
    )


def _trials_of(cell: Row, trials: dict[str, Any]) -> dict[str, Any]:
    """The columns of a cell's trials, from columns that are in order of cell."""
    ids, asked = trials["cell_id"], stored_units(cell["units"])
    rows = np.arange(ids.searchsorted(cell["cell_id"]), ids.searchsorted(cell["cell_id"], "right"))
    seeds = trials["seed"][rows]
    chosen = rows[seeds < len(asked) if isinstance(asked, range) else np.isin(seeds, asked)]
    return {column: values[chosen] for column, values in trials.items()}


def _row(name: str, trials: dict[str, Any]) -> list[str]:
    ok = trials["status"] == OK
    told = next(iter(trials["told"]), None) or ""
    counts = [name.strip(), told, f"{ok.sum():,}", f"{(~ok).sum():,}"]
    if not ok.any():
        return [*counts, "", "", ""]
    episodes = trials["episodes"][ok].sum()
    return [
        *counts,
        _mean_and_interval(trials["regret"][ok]),
        f"{trials['goals'][ok].sum() / episodes:.1%}",
        f"{trials['work'][ok].sum(dtype=float) / episodes:,.0f}",
    ]


def _mean_and_interval(values: Any) -> str:
    """Student's interval for the mean over seeds. One seed has none."""
    if np.isnan(values).any():
        return ""
    if len(values) == 1:
        return f"{values[0]:,.1f}"
    half = half_width(values.std(ddof=1), len(values))
    decimals = decimals_for(half)
    return f"{values.mean():,.{decimals}f} ± {half:,.{decimals}f}"
