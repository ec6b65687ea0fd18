"""`setup.record`: numbers of a user's own, kept for each episode of a trial."""

import sys
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from plansweep.errors import InputError

MAX_NAMES, MAX_NAME_LENGTH = 64, 64


class Slots(NamedTuple):
    """What compiled code has recorded in the current episode, with a row for each name.

    Attributes:
        names: Code points, padded with zeros, (MAX_NAMES, MAX_NAME_LENGTH + 1).
        totals: The sum, the count, and whether lower is better, (MAX_NAMES, 3).
    """

    names: NDArray[np.uint32]
    totals: NDArray[np.float64]


class Recorder(Slots):
    """Call it as `record(name, value)`, in Python or in a Numba function that it is passed to.

    An episode's value is the mean of what was recorded under that name during it. Higher counts as
    better, unless a call says `lower_is_better=True`.

    Attributes:
        rows: A (name, episode, value) for each episode that has ended, and each name in it.
        lower_is_better: The names that were given that way.
    """

    rows: list[tuple[str, int, float]]
    lower_is_better: set[str]
    _episode: int
    _totals: dict[str, list[float]]

    def __new__(cls, *slots: Any) -> "Recorder":
        if "numba" in sys.modules:
            __import__("plansweep.solvers.compiled_records")
        names = np.zeros((MAX_NAMES, MAX_NAME_LENGTH + 1), np.uint32)
        self = super().__new__(cls, *(slots or (names, np.zeros((MAX_NAMES, 3)))))
        self.rows, self.lower_is_better, self._episode, self._totals = [], set(), 0, {}
        return self

    def __call__(self, name: str, value: float, lower_is_better: bool = False) -> None:
        self._add(name, checked_metric(name, value), 1, lower_is_better)

    def _add(self, name: str, total: float, count: float, lower_is_better: bool) -> None:
        totals = self._totals.setdefault(name, [0.0, 0.0])
        totals[0] += total
        totals[1] += count
        if lower_is_better:
            self.lower_is_better.add(name)

    def end_episode(self) -> None:
        """Close the current episode. The loop that plays episodes calls this, from Python."""
        if self.names[0, 0]:
            for slot in np.flatnonzero(self.totals[:, 1]):
                name = "".join(map(chr, self.names[slot])).rstrip("\0")
                self._add(name, *self.totals[slot].tolist())
            self.totals[:] = 0
        for name, (total, count) in self._totals.items():
            self.rows.append((name, self._episode, total / count))
        self._totals.clear()
        self._episode += 1


def checked_metric(name: object, value: object) -> float:
    """A recorded value as a float, if it is one number under a name that can be a column's."""
    if not (isinstance(name, str) and 0 < len(name) <= MAX_NAME_LENGTH and name.isprintable()):
        raise InputError(
            f"A metric's name must be text of 1 to {MAX_NAME_LENGTH} characters, not {name!r}."
        )
    number: Any = value
    if not isinstance(value, Real) and getattr(value, "shape", None) != ():
        raise InputError(f"The metric {name} must be one number, not a {type(value).__name__}.")
    return float(number)
