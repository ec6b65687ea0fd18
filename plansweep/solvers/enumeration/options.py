"""What is asked of a search, whatever its step function. Importing this needs no JAX."""

import math
from dataclasses import KW_ONLY, dataclass
from typing import Any

from plansweep.digest import digest
from plansweep.problems.actions import ActionSet
from plansweep.problems.checks import assign, flag, integer
from plansweep.solvers.enumeration.certificate import SearchSpace

MAX_TOP = 10_000
MERGING_ALONE = "none: merging alone"


@dataclass(frozen=True)
class SearchOptions:
    """Find the `top` best plans of `horizon` steps. With `prune`, skip those proved to lose."""

    horizon: int
    _: KW_ONLY
    prune: bool = False
    top: int = 1

    def __post_init__(self) -> None:
        assign(
            self,
            horizon=integer("horizon", self.horizon, least=1),
            prune=flag("prune", self.prune),
            top=integer("top", self.top, least=1, most=MAX_TOP),
        )

    def space(
        self,
        actions: ActionSet,
        fingerprint: str,
        bound: str | None = None,
        *bound_content: Any,
        negligible: float = math.inf,
    ) -> SearchSpace:
        """The space of a problem. A pruned search's fingerprint covers its bound as well."""
        name = None
        if self.prune:
            name, fingerprint = bound or MERGING_ALONE, digest(fingerprint, bound, *bound_content)
        return SearchSpace(actions, self.horizon, fingerprint, self.top, name, negligible)
