"""A declared, finite set of actions, and the numbering of its sequences."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from plansweep.errors import InputError
from plansweep.problems.checks import Floats, assign, floats, integer

MAX_POLICIES = 2**63 - 1
# A pruned search numbers its policies with Python's own integers.
_MAX_PRUNED_DIGITS = 1000
_MAX_PRUNED_ACTIONS = 100_000


def digit(index: Any, weight: Any, base: int) -> Any:
    """The digit of `index` whose unit is `weight`, a power of `base`. Broadcasts and traces."""
    return index // weight % base


@dataclass(frozen=True, eq=False)
class ActionSet:
    """A actions of p numbers each. A repeated action counts twice.

    Policy i is i written in base A with H digits, the first action most significant.

    Attributes:
        values: (A, p).
        version: A tag that certificates quote, so that a claim names the set it was proved on.
    """

    values: Floats
    version: str

    def __post_init__(self) -> None:
        assign(self, values=floats("values", self.values, None, None))
        if len(self) < 2:
            raise InputError("values must hold at least two actions, one a row, but holds one.")
        if not isinstance(self.version, str) or not self.version.strip():
            raise InputError(f"version must be non-empty text such as 'v1', not {self.version!r}.")

    def __len__(self) -> int:
        return len(self.values)

    def count_policies(self, horizon: int, *, prune: bool = False) -> int:
        """A^H. To score them all, it must fit a signed 64-bit index."""
        horizon = integer("horizon", horizon, least=1)
        if prune and len(self) > _MAX_PRUNED_ACTIONS:
            raise InputError(
                f"prune takes up to {_MAX_PRUNED_ACTIONS:,} actions, and this set has "
                f"{len(self):,}. Use fewer, or score every plan."
            )
        if prune:
            longest = int(_MAX_PRUNED_DIGITS / math.log10(len(self)))
            limit, way_out = f"10^{_MAX_PRUNED_DIGITS} that a pruned search can number", ""
        else:
            longest = max(h for h in range(64) if len(self) ** h <= MAX_POLICIES)
            limit = "2^63 - 1 that can be scored one by one"
            way_out = " To go further, add solver.prune=true (in Python, prune=True)."
        if horizon > longest:
            raise InputError(
                f"horizon {horizon} gives {len(self)}^{horizon} policies, more than the {limit}. "
                f"With {len(self)} actions the limit is {longest}.{way_out}"
            )
        return len(self) ** horizon

    def decode(self, index: int, horizon: int) -> Floats:
        """The (H, p) actions of policy `index`."""
        count = self.count_policies(horizon, prune=len(self) <= _MAX_PRUNED_ACTIONS)
        index = integer("a policy index", index, most=count - 1)
        return self.plan(index, horizon)

    def plan(self, index: Any, horizon: int, xp: Any = np) -> Floats:
        """`decode` for an index that a search gave, where -1, for no winner, is a plan of NaN."""
        base = len(self)
        digits = [digit(index, base**place, base) for place in reversed(range(horizon))]
        chosen = xp.asarray(self.values).take(xp.array(digits), axis=0)
        return chosen if xp is np and index >= 0 else xp.where(index < 0, np.nan, chosen)
