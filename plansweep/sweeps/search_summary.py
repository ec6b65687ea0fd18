"""The closing summary of searches."""

import math
import shlex
from collections.abc import Sequence

from plansweep.platform.store import Row, Store
from plansweep.sweeps.labels import labels
from plansweep.sweeps.schemas import SEARCHES
from plansweep.sweeps.terminal import say, show_table

# Scores agree with other implementations to about this, relative to their size.
_ROUNDING = 1e-9


def show_searches(store: Store, cells: Sequence[Row]) -> None:
    """One search in full, or a table of many. Those without a certificate are left out."""
    stored = {row["search_id"]: row for row in store.read(SEARCHES).to_pylist()}
    found = [
        (stored[cell["cell_id"]], label)
        for cell, label in zip(cells, labels(cells), strict=True)
        if cell["cell_id"] in stored
    ]
    if len(cells) == len(found) == 1:
        _show_one(found[0][0], store)
    elif found:
        headings = ["problem", "parameters", ">plans", "plan", ">score", ">margin", "warrant"]
        rows = [
            [
                *(row["problem"], label, f"{row['visited']:,}", plan_text(row)),
                *(f"{row['best_g']:.9g}", f"{row['margin']:.3g}", row["warrant"]),
            ]
            for row, label in found
        ]
        show_table("Searches", headings, rows)


def _show_one(row: Row, store: Store) -> None:
    lines = {
        "Search": f"{row['search_id']} ({row['problem']})",
        "Plan": f"{plan_text(row)}  (index {row['best_index']})",
        "Score": f"{row['best_g']:.15g}",
        "Margin": margin_text(row),
        "Certificate": (
            f"{row['warrant']}: visited {row['visited']:,} of {row['n_actions']}^{row['horizon']} "
            f"= {row['expected']:,} plans, in {row['shards']:,} shard(s)"
        ),
        "Actions": row["action_version"],
        "Fingerprint": row["fingerprint"],
        "Work": (
            f"{row['step_evals']:,} step evaluations ({row['nominal_step_evals']:,.0f} nominal) "
            f"in {row['seconds']:.3g} core-seconds"
        ),
        "Recheck": shlex.join(["plansweep", "verify", str(store.path)]),
    }
    say("\n".join(f"{name:<12} {text}" for name, text in lines.items()))


def plan_text(row: Row) -> str:
    if row["best_index"] < 0:
        return "none scores finitely"
    steps = [", ".join(f"{number:g}" for number in action) for action in row["best_policy"]]
    return ", ".join(steps if len(row["best_policy"][0]) == 1 else [f"({step})" for step in steps])


def margin_text(row: Row) -> str:
    if math.isnan(row["margin"]):
        return "no runner-up scores finitely"
    text = f"{row['margin']:.6g} over index {row['runner_up_index']}"
    if row["margin"] == 0:
        return f"{text}: a tie, which the lower index wins"
    close = row["margin"] <= _ROUNDING * abs(row["best_g"])
    return f"{text}: so close that rounding could undo it" if close else text
