"""A stochastic shortest path problem from a table of transitions."""

from os import PathLike
from typing import Any

import numpy as np

from plansweep.errors import InputError
from plansweep.problems.ssp.model import SspModel
from plansweep.problems.ssp.tabular import (
    DEFAULT_HORIZON,
    SUM_TOLERANCE,
    Kind,
    check_outcomes,
    default_rules,
    explore,
)
from plansweep.problems.tables.transitions import Names, by_first_appearance, read_transitions

# Stands for whatever state a row that is marked as done leads to. No cell has spaces around it.
_DONE = " done "


def read_ssp_table(
    path: str | PathLike[str],
    *,
    start: str | int,
    goal: Names = (),
    crash: Names = (),
    horizon: int = DEFAULT_HORIZON,
    c_min: float = 0.25,
    c_to: float | None = None,
    c_crash: float | None = None,
    cost_noise: float = 0.0,
) -> SspModel:
    """Read the columns state, action, next_state, probability and cost, from CSV or Parquet.

    `goal` and `crash` are each a state or a list of states, whose own rows are ignored. Actions
    are numbered by first appearance. By default c_to is 2 · horizon, and c_crash is horizon.

    A cost of inf marks an action that is unavailable, and a column `terminated`, `terminal` or
    `done` the rows that end an episode. If no goal is named, those end at one unless in a crash.
    """
    if start is None:
        raise InputError("start must name a state.")
    rules = default_rules(1.0, horizon, c_min, c_to, c_crash, cost_noise)
    table, first, ends = read_transitions(path, "cost", start, goal, crash)
    names, n_actions = table.states, len(table.actions)
    kinds: dict[Any, Kind] = {names[code]: kind for code, kind in ends.items()}
    unnamed = table.ended & (table.probability != 0) & ~np.isin(table.next_state, list(ends))
    if "goal" not in kinds.values() and not unnamed.any():
        raise InputError(f"goal must name a state, since no row of {path} is marked as done.")
    if "goal" in kinds.values() and unnamed.any():
        row = unnamed.argmax()
        raise InputError(
            f"{path}, {table.place(row)}: the episode ends in {names[table.next_state[row]]!r}. "
            "List that state in goal or crash, or name no goal, so that every such end is one."
        )
    kinds[_DONE] = "goal"
    pairs, pair = np.unique(table.state * np.int64(n_actions) + table.action, return_inverse=True)
    order = pair.argsort(kind="stable")
    starts = [0, *np.bincount(pair).cumsum().tolist()]
    reached = np.array([*names, _DONE], object)[
        np.where(unnamed, -1, table.next_state)[order]
    ].tolist()
    rows = reached, table.probability[order].tolist(), table.value[order].tolist()
    numbers = dict(zip(pairs.tolist(), range(len(pairs)), strict=True))
    offsets = {name: code * n_actions for code, name in enumerate(names)}
    actions = {table.actions[code]: code for code in by_first_appearance(table.action)}

    def outcomes(state: str, action: str) -> list[tuple[str, float, float]]:
        if (number := numbers.get(offsets[state] + actions[action])) is None:
            return []
        own = slice(starts[number], starts[number + 1])
        if rows[2][own.start] == np.inf:
            return []
        return list(zip(rows[0][own], rows[1][own], rows[2][own], strict=True))

    cheap = (table.probability != 0) & (table.value < rules.c_min)
    leaky = np.abs(np.bincount(pair, table.probability) - 1)[pair] > SUM_TOLERANCE
    leaky &= np.isfinite(table.value)
    for row in [wrong.argmax() for wrong in (cheap, leaky) if wrong.any()]:
        state, action = names[table.state[row]], table.actions[table.action[row]]
        try:
            check_outcomes(state, action, outcomes(state, action), rules.c_min)
        except InputError as error:
            raise InputError(f"{path}, {table.place(row)}: {error}") from None
    try:
        return explore(
            names[first or 0], tuple(actions), outcomes, lambda s: kinds.get(s, "ordinary"), rules
        )
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
