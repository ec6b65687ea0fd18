"""A parameter to be tuned, which a config holds as text until the tuner gives it a value."""

import json
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from plansweep.sweeps.config.composing import quoted

_MARK = "to be tuned: "


class Dimension(NamedTuple):
    """Either some `choices`, or the interval from `low` to `high`, both included."""

    key: str
    choices: list[Any] | None = None
    low: float = 0
    high: float = 0
    log: bool = False

    def override(self) -> str:
        return f"{self.key}={quoted(_MARK + json.dumps(self))}"

    @property
    def name(self) -> str:
        """Its key, less any `+` and the `solver.` before it."""
        return self.key.partition(".")[2]


def filled(node: Any, value_of: Callable[[Dimension], Any]) -> Any:
    """A copy of a config with a value in the place of each dimension."""
    if isinstance(node, dict):
        return {key: filled(value, value_of) for key, value in node.items()}
    if isinstance(node, list):
        return [filled(value, value_of) for value in node]
    if isinstance(node, str) and node.startswith(_MARK):
        return value_of(Dimension(*json.loads(node.removeprefix(_MARK))))
    return node


def dimensions_of(node: Any) -> Iterator[Dimension]:
    """Each dimension of a config, once."""
    found: dict[str, Dimension] = {}
    filled(node, lambda dimension: found.setdefault(dimension.key, dimension))
    return iter(found.values())
