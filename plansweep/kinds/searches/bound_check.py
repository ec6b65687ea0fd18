"""Test a pruned search's bound on sampled plans, for `plansweep check` and `plansweep verify`."""

import random

from plansweep.errors import InputError
from plansweep.kinds.searches.searchable import Searchable
from plansweep.solvers.enumeration.certificate import Ranking
from plansweep.solvers.enumeration.options import MERGING_ALONE

_RANDOM_PLANS = 32
_TOLERANCE = 1e-9


def bound_faults(
    search: Searchable, proved: Ranking = (), target: float | None = None
) -> list[str]:
    """What sampled completions show to be wrong with the bound.

    Args:
        proved: The best plans according to a certificate. No completion may beat one.
        target: The search's, if it was long enough to tighten its bound.
    """
    space, draws = search.space, random.Random(0)
    if space.bound == MERGING_ALONE and not proved:
        return []
    try:
        found = search.posed.test_bound(proved, target)
        # The plain scorer holds each `BoundedNoise` to its limits in the states that it visits.
        for index in [
            *(i for _, i in found),
            *(draws.randrange(space.policies) for _ in range(_RANDOM_PLANS)),
        ]:
            search.columns(space.actions.plan(index, space.horizon))
    except InputError as error:
        return [str(error)]
    return [
        f"a sampled plan, {index}, scores {g!r}, which beats the {claim!r} stored for rank {rank}"
        for rank, ((g, index), (claim, _)) in enumerate(zip(found, proved, strict=False))
        if g < claim - _TOLERANCE * abs(claim) - space.horizon * search.resolution
    ]
