"""What every kind of job offers to a sweep, beyond what the scheduler needs."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Self

from plansweep.platform.store import Row, Store, Table
from plansweep.sweeps.cells import Cell
from plansweep.sweeps.sources import Source


class SweepJob(ABC):
    """The work of one cell."""

    kind: ClassVar[str]
    # What progress is counted in.
    noun: ClassVar[str]
    table: ClassVar[Table]
    # The problems that its solvers take, in words.
    needs: ClassVar[str]
    # The packages whose source computes the rows, besides `problems`.
    code: ClassVar[tuple[str, ...]]
    # The top-level keys that change a unit's result, each with the value that null stands for.
    settings: ClassVar[tuple[tuple[str, Any], ...]] = ()

    cell: Cell
    source: Source
    units: Sequence[int]

    @abstractmethod
    def __init__(self, cell: Cell, source: Source, solver: Any, config: dict[str, Any]) -> None: ...

    @staticmethod
    @abstractmethod
    def takes_problem(problem: object) -> bool: ...

    @staticmethod
    @abstractmethod
    def takes_solver(solver: object) -> bool: ...

    @abstractmethod
    def blank_row(self, unit: int) -> Row: ...

    @abstractmethod
    def prepare(self) -> Callable[[int], Row]: ...

    @classmethod
    def merge(cls, jobs: Sequence[Self], store: Store, run_id: str) -> list[str]:
        """Store what follows from the jobs' finished units, and return what went wrong."""
        return []

    @property
    def id(self) -> str:
        return self.cell.id

    def __eq__(self, other: object) -> bool:
        return isinstance(other, SweepJob) and other.id == self.id

    def __hash__(self) -> int:
        return hash(self.id)

    def weight(self, unit: int) -> int:
        """How many of `noun` a unit holds."""
        return 1

    @property
    def total_weight(self) -> int:
        return len(self.units)

    @property
    def seconds_per_weight(self) -> float:
        """A guess for one core, or 0 where none can be made in advance."""
        return 0.0

    def names(self) -> Row:
        """The columns that say what a row is of."""
        cell = self.cell
        return {
            "problem": cell.problem.name,
            "solver": cell.solver.name,
            "code_version": cell.code_version,
        }

    def cell_row(self) -> Row:
        return {
            "cell_id": self.id,
            "kind": self.kind,
            **self.names(),
            "config": self.cell.config(),
            "input_files": json.dumps(self.cell.inputs),
            "units": units_text(self.units),
        }


def names_of(items: Sequence[Any] | None) -> list[str] | None:
    return None if items is None else list(map(str, items))


def units_text(units: Sequence[int]) -> str:
    if isinstance(units, range):
        return json.dumps({"range": [units.start, units.stop, units.step]})
    return json.dumps({"list": list(units)})


def stored_units(text: str) -> Sequence[int]:
    """The units that the `units` column of a cell's row describes."""
    units = json.loads(text)
    return range(*units["range"]) if "range" in units else units["list"]
