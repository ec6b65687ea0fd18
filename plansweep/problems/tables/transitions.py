"""A table of transitions, in which named states end the episode."""

import difflib
from collections.abc import Callable, Sequence
from os import PathLike
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from plansweep.errors import InputError
from plansweep.problems.checks import Floats, read_bytes

MAX_FILE_BYTES = 256 * 2**20

Names: TypeAlias = str | int | Sequence[str | int] | None
Codes: TypeAlias = NDArray[np.int32]


class Transitions(NamedTuple):
    """A table's columns. States and actions are positions in `states` and `actions`.

    Attributes:
        place: Where a row stands in its file, such as `line 14`.
        is_float32: Whether the probabilities were stored so.
    """

    state: Codes
    action: Codes
    next_state: Codes
    probability: Floats
    value: Floats
    states: list[str]
    actions: list[str]
    place: Callable[[Any], str]
    is_float32: bool


def read_transitions(
    path: str | PathLike[str], value: str, start: str | int | None, goal: Names, crash: Names
) -> tuple[Transitions, dict[int, Literal["goal", "crash"]]]:
    """The rows of the ordinary states, which must all have some, and the other states' kinds.

    The columns are state, action, next_state, probability and `value`.
    """
    content = read_bytes(path, MAX_FILE_BYTES)
    try:
        table = read_columns(content, path, value)
        _check_case(table)
    except InputError as error:
        raise InputError(f"{path}, {error}") from None
    codes = {name: code for code, name in enumerate(table.states)}
    given = {"start": None if start is None else [start], "goal": goal, "crash": crash}
    first, goals, crashes = (_states(key, names, codes, path) for key, names in given.items())
    if both := goals & crashes:
        raise InputError(f"crash and goal both list {min(both)!r}.")
    ends: Any = {
        codes[name]: "goal" if name in goals else "crash" for name in sorted(goals | crashes)
    }
    table = _rows(table, np.flatnonzero(~np.isin(table.state, list(ends))))
    if not len(table.state):
        raise InputError(f"{path} has no state that is neither a goal nor a crash.")

    described = np.zeros(len(codes), bool)
    described[table.state] = described[list(ends)] = True
    needed = (table.probability != 0) | np.isin(table.next_state, [codes[name] for name in first])
    if (wrong := (table.probability < 0) | (needed & ~described[table.next_state])).any():
        row = wrong.argmax()
        fault = (
            f"the probability {table.probability[row]} is negative."
            if table.probability[row] < 0
            else f"the state {table.states[table.next_state[row]]!r} has no rows of its own. "
            "Add them, or list it in goal or crash."
        )
        raise InputError(f"{path}, {table.place(row)}: {fault}")
    if not all(described[codes[name]] for name in first):
        raise InputError(f"start {start!r} has no rows in {path}.")
    return table, ends


def by_first_appearance(codes: Codes) -> list[int]:
    distinct, first = np.unique(codes, return_index=True)
    return distinct[first.argsort()].tolist()


def read_columns(content: bytes, path: Any, value: str) -> Transitions:
    # Arrow is imported only when there is a table to read.
    import pyarrow as pa

    from plansweep.problems.tables.columns import read_cells
    from plansweep.problems.tables.numbers import read_numbers

    cells = read_cells(content, path, ["state", "action", "next_state", "probability", value])
    state, action, reached, *texts = cells.columns
    states, actions = (
        pa.concat_arrays([state, reached]).dictionary_encode(),
        action.dictionary_encode(),
    )
    numbers = dict(zip(("probability", value), texts, strict=True))
    probability, values = read_numbers(numbers, cells.separator, cells.place)
    left, entered = states.indices.to_numpy().reshape(2, -1)
    return Transitions(
        left,
        actions.indices.to_numpy(),
        entered,
        probability,
        values,
        states.dictionary.to_pylist(),
        actions.dictionary.to_pylist(),
        cells.place,
        "probability" in cells.float32,
    )


def _rows(table: Transitions, rows: Any) -> Transitions:
    columns = {name: getattr(table, name)[rows] for name in table._fields[:5]}
    return table._replace(**columns, place=lambda row: table.place(rows[row]))


def _check_case(table: Transitions) -> None:
    """A slip of the shift key would otherwise add an action, or hide rows under a stray state."""
    reached = np.bincount(table.next_state, minlength=len(table.states)) > 0
    states = {table.states[code].casefold(): table.states[code] for code in np.flatnonzero(reached)}
    actions = {name.casefold(): name for name in reversed(table.actions)}
    for column, names, usual, doubted in (
        (table.state, table.states, states, np.flatnonzero(~reached)),
        (table.action, table.actions, actions, range(len(table.actions))),
    ):
        for code in doubted:
            if (name := names[code]) != usual.get(name.casefold(), name):
                raise InputError(
                    f"{table.place(np.argmax(column == code))}: {name!r} differs from "
                    f"{usual[name.casefold()]!r} only in letter case. "
                    "Spell them alike, or rename one."
                )


def _states(key: str, value: Names, known: dict[str, int], path: object) -> set[str]:
    listed = [] if value is None else value if isinstance(value, list | tuple) else [value]
    names = {str(name) for name in listed}
    for name in sorted(names):
        if name not in known:
            close = difflib.get_close_matches(name.lower(), known, n=1)
            hint = f" Did you mean {close[0]!r}?" if close else ""
            raise InputError(f"{key} names the state {name!r}, which is not in {path}.{hint}")
    return names
