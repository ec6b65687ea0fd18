"""A finite MDP from a table of transitions."""

from os import PathLike
from typing import Any

import numpy as np

from plansweep.errors import InputError
from plansweep.problems.mdp.model import FLOAT32_SUM_TOLERANCE, SUM_TOLERANCE, FiniteMdp, RowError
from plansweep.problems.mdp.sources import from_rows
from plansweep.problems.tables.transitions import Names, by_first_appearance, read_transitions


def read_mdp_table(
    path: str | PathLike[str],
    *,
    start: str | int | None = None,
    goal: Names = (),
    crash: Names = (),
    horizon: int | None = None,
    gamma: float = 0.95,
) -> FiniteMdp:
    """Read the columns state, action, next_state, probability and reward, from CSV or Parquet.

    States, and actions, are in numerical order if all are whole numbers, and otherwise in order
    of first appearance. `goal` and `crash` states end an episode and are worth 0. By default the
    start is the first state.
    """
    table, ends = read_transitions(path, "reward", start, goal, crash)
    states, state_number = _numbering([*by_first_appearance(table.state), *ends], table.states)
    actions, action_number = _numbering(by_first_appearance(table.action), table.actions)
    state, action = state_number[table.state], action_number[table.action]
    columns = state, action, state_number[table.next_state], table.probability, table.value
    last = [
        (state_number[end], 0, -1 if kind == "goal" else -2, 1, 0) for end, kind in ends.items()
    ]
    try:
        return from_rows(
            *map(np.append, columns, np.array(last, int).reshape(-1, 5).T),
            start=0 if start is None else states.index(str(start)),
            tolerance=FLOAT32_SUM_TOLERANCE if table.is_float32 else SUM_TOLERANCE,
            horizon=horizon,
            gamma=gamma,
            states=states,
            actions=actions,
        )
    except RowError as error:
        row = np.argmax(state * len(actions) + action == error.pair)
        raise InputError(f"{path}, {table.place(row)}: {error}") from None


def _numbering(codes: list[int], names: list[str]) -> tuple[list[str], Any]:
    """The names in order, and each code's number. A successor with no chance may have none: 0."""
    if all(names[code].removeprefix("-").isdecimal() for code in codes):
        codes = sorted(codes, key=lambda code: int(names[code]))
    numbers = np.zeros(len(names), np.int64)
    numbers[codes] = np.arange(len(codes))
    return [names[code] for code in codes], numbers
