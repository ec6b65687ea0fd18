"""The closing summary of exact solves."""

from collections.abc import Sequence

import pyarrow.compute as pc

from plansweep.platform.store import OK, Row, Store
from plansweep.sweeps.labels import labels
from plansweep.sweeps.schemas import SOLUTIONS
from plansweep.sweeps.terminal import say, show_table

_HEADINGS = ["problem", "solver", ">start value", ">error bound", ">iterations", ">seconds"]
_COLUMNS = ["status", "states", "start_value", "error_bound", "converged", "iterations", "seconds"]
_STATES_LISTED = 20


def show_solutions(store: Store, cells: Sequence[Row]) -> None:
    solved = store.read(SOLUTIONS, _COLUMNS, pc.field("status") == OK).to_pylist()
    stored = {row["solution_id"]: row for row in solved}
    names = zip(cells, labels(cells, of="problem"), labels(cells, of="solver"), strict=True)
    found = [
        (f"{cell['problem']} {problem}", f"{cell['solver']} {solver}", stored[cell["cell_id"]])
        for cell, problem, solver in names
        if cell["cell_id"] in stored
    ]
    if not found:
        return
    rows = [
        [
            *(problem.strip(), solver.strip(), f"{row['start_value']:.9g}"),
            f"{row['error_bound']:.1e}{'' if row['converged'] else ' *'}",
            *(f"{row['iterations']:,}", f"{row['seconds']:.3f}"),
        ]
        for problem, solver, row in found
    ]
    show_table("Solutions", _HEADINGS, rows)
    if not all(row["converged"] for *_, row in found):
        say("* Not converged: solver.max_iterations ran out, or rounding exceeds solver.epsilon.\n")
    if len(cells) == 1 and found[0][2]["states"] <= _STATES_LISTED:
        _show_policy(store, cells[0]["cell_id"])


def _show_policy(store: Store, solution_id: str) -> None:
    row = store.read(SOLUTIONS, where=pc.field("solution_id") == solution_id).to_pylist()[0]
    states = row["state_names"] or range(row["states"])
    actions = row["action_names"] or range(row["actions"])
    rows = (
        [str(state), str(actions[action]), f"{value:.8g}"]
        for state, action, value in zip(states, row["policy"], row["values"], strict=False)
    )
    title = "Policy" if row["horizon"] is None else "Policy at the first step"
    show_table(title, ["state", "action", ">value"], rows)
