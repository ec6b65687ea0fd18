"""The bounds that a planner's return is shown beside when nobody has asked for a solve."""

from plansweep.problems.pomdp import Pomdp
from plansweep.solvers.pomdp.bounds import Bounds, over_fewer_steps
from plansweep.solvers.pomdp.point_based import PointBased

# These keep a solve to about a tenth of a second, and give every machine the same bounds.
_MOST_ENTRIES = 30_000
_MOST_LAYERED_ENTRIES = 2_000_000
_MOST_STEPS = 20_000
_MOST_BACKUPS = 30_000
_MEGABYTES = 3.0
# An episode that leaves less of the discount's weight than this is solved as an endless one.
NEGLIGIBLE_WEIGHT = 0.001


def quick_bounds(model: Pomdp, max_steps: int) -> Bounds | None:
    """From a brief point-based solve. None for a large model, or a start that is not the prior."""
    mdp, weight_left = model.mdp, model.mdp.gamma**max_steps
    entries = max(mdp.transitions.nnz, model.sensor.nnz)
    if entries > _MOST_ENTRIES or max_steps > _MOST_STEPS or not model.starts_from_prior:
        return None
    horizon = max_steps if weight_left >= NEGLIGIBLE_WEIGHT or mdp.horizon else None
    if horizon and horizon * entries > _MOST_LAYERED_ENTRIES:
        if mdp.gamma == 1 or mdp.horizon:
            return None
        horizon = None
    solution = PointBased(backups=_MOST_BACKUPS, megabytes=_MEGABYTES, horizon=horizon).solve(model)
    bounds = Bounds(solution.lower_bound, solution.upper_bound)
    return bounds if solution.tail is None else over_fewer_steps(bounds, solution.tail, weight_left)
