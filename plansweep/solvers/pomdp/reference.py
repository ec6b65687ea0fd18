"""The bounds that a planner's return is shown beside when nobody has asked for a solve."""

from collections.abc import Iterator
from dataclasses import replace

from plansweep.problems.pomdp import Pomdp
from plansweep.solvers.pomdp.intervals import Bounds, over_fewer_steps
from plansweep.solvers.pomdp.point_based import PointBased

# These keep a solve to about a tenth of a second, and give every machine the same bounds.
_MOST_ENTRIES = 30_000
_MOST_LAYERED_ENTRIES = 2_000_000
_MOST_STEPS = 20_000
_MOST_BACKUPS = 30_000
_MEGABYTES = 3.0
# Between these shares of the discount's weight after the last step, both kinds of solve are tried.
_LEAST_WEIGHT_LEFT, _MOST_WEIGHT_LEFT = 0.001, 0.7


def quick_bounds(model: Pomdp, max_steps: int) -> Iterator[Bounds]:
    """From brief point-based solves. A large model has none, nor a start that is not the prior."""
    mdp, weight_left = model.mdp, model.mdp.gamma**max_steps
    entries = max(mdp.transitions.nnz, model.sensor.nnz)
    if entries > _MOST_ENTRIES or max_steps > _MOST_STEPS or not model.starts_from_prior:
        return
    solver = PointBased(backups=_MOST_BACKUPS, megabytes=_MEGABYTES)
    endless = weight_left < _MOST_WEIGHT_LEFT and mdp.horizon is None
    if endless:
        (solve := solver.anytime(model)).run(**solver.limits)
        if tail := solve.solution().tail:
            yield over_fewer_steps(solve.bounds, tail, weight_left)
    if (
        weight_left >= _LEAST_WEIGHT_LEFT or not endless
    ) and max_steps * entries <= _MOST_LAYERED_ENTRIES:
        (solve := replace(solver, horizon=max_steps).anytime(model)).run(**solver.limits)
        yield solve.bounds
