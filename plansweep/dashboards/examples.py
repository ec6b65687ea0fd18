"""The long columns of a few rows, which only drawings need."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from plansweep.platform.store import Row, Store, Table
from plansweep.sweeps.schemas import PROBLEMS, TRIALS


class Examples:
    """Some trials' problems, policies and details. Each table is read once for all of them."""

    def __init__(self, store: Store, trials: list[Row], config_dir: str | None) -> None:
        self._store, self._config_dir, self._trials = store, config_dir, trials
        self._details: dict[Table, pa.Table] = {}
        self._beliefs: dict[tuple[str, int], NDArray[Any]] = {}

    def _among(self, column: str) -> pc.Expression:
        return pc.field(column).isin(pa.array({row[column] for row in self._trials}, pa.string()))

    @cached_property
    def problem(self) -> Callable[[str], Row]:
        return row_finder(self._store.read(PROBLEMS, where=self._among("problem_id")), "problem_id")

    @cached_property
    def policy(self) -> Callable[[str], Row]:
        columns = ["trial_id", "final_policy"]
        return row_finder(self._store.read(TRIALS, columns, self._among("trial_id")), "trial_id")

    def beliefs(self, trial_id: str, episode: int) -> NDArray[Any]:
        from plansweep.sweeps.beliefs import recover_beliefs

        if (key := (trial_id, episode)) not in self._beliefs:
            self._beliefs[key] = recover_beliefs(self._store, *key, self._config_dir)
        return self._beliefs[key]

    def details(self, table: Table, trial_id: str) -> pa.Table:
        if table not in self._details:
            self._details[table] = self._store.read_details(TRIALS, table, self._among("trial_id"))
        return self._details[table].filter(pc.field("trial_id") == trial_id)


def row_finder(table: pa.Table, key: str) -> Callable[[str], Row]:
    """Finds a row by its key, or nulls if it was lost. Lists of numbers come as NumPy arrays."""
    positions = {value: position for position, value in enumerate(table[key].to_pylist())}

    def plain(value: pa.Scalar) -> Any:
        numbers = pa.types.is_list(value.type) and pa.types.is_primitive(value.type.value_type)
        if numbers and value.is_valid:
            return value.values.to_numpy(zero_copy_only=False)
        return value.as_py()

    def find(value: str) -> Row:
        if value not in positions:
            return dict.fromkeys(table.column_names)
        return {name: plain(table[name][positions[value]]) for name in table.column_names}

    return find
