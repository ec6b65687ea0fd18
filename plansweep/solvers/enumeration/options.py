"""What is asked of a search, whatever its step function. Importing this needs no JAX."""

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
        self, actions: ActionSet, fingerprint: str, bound: str | None = None, *bound_content: Any
    ) -> SearchSpace:
        """The space of a problem. A pruned search's fingerprint covers its bound as well."""
        if not self.prune:
            return SearchSpace(actions, self.horizon, fingerprint, self.top)
        fingerprint = digest(fingerprint, bound, *bound_content)
        return SearchSpace(actions, self.horizon, fingerprint, self.top, bound or MERGING_ALONE)
