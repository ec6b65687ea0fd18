"""The bound of a Gaussian model over lanes: the envelope's tables, applied to a prefix's state."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.tree_util import Partial

from plansweep.problems.checks import Floats
from plansweep.problems.gaussian.problem import Belief, Preference
from plansweep.solvers.efe.gaussian import stable as root_form
from plansweep.solvers.efe.gaussian import step as covariance_form
from plansweep.solvers.efe.gaussian.bound.diagram import Diagram
from plansweep.solvers.efe.gaussian.bound.envelope import CovarianceBound, Envelope
from plansweep.solvers.efe.gaussian.bound.mean_costs import MeanCosts, mean_costs
from plansweep.solvers.efe.gaussian.layout import EfeLayout
from plansweep.solvers.efe.gaussian.limits import has_limits
from plansweep.solvers.efe.gaussian.model import KernelModel, kernel_model
from plansweep.solvers.efe.gaussian.step import Preview, unpack_query
from plansweep.solvers.efe.lanes import apply, at, total
from plansweep.solvers.enumeration.compiling import materialise
from plansweep.solvers.enumeration.logarithm import log_ratio
from plansweep.solvers.enumeration.pruning.expander import Bound

# The bound is lowered by this share of its terms' size, which is more than their rounding.
_ROUNDING = 1e-9
# The smallest variance, relative to the largest, whose logarithm is good to that in each form.
_RESOLVED = {False: 1e-6, True: 1e-12}
_MOST_DIAGRAM_ACTIONS = 1024
# Looking a diagram up slows every step, so it must close this share of the gap to the target.
_WORTHWHILE = 0.15


@np.errstate(all="ignore")
def lane_bound(
    layout: EfeLayout, belief: Belief, preference: Preference, stable: bool, target: float | None
) -> Bound | None:
    """The bound for the square-root form of the step if `stable`, or else for the other.

    Args:
        target: For a long search, the score to beat. The bound then gets a `Diagram`.
    """
    if not has_limits(layout.model):
        return None
    horizon = layout.options.horizon
    envelope = Envelope(layout.model, belief, preference, horizon, _RESOLVED[stable])
    rests, means, diagram = envelope.covariance_bounds(), mean_costs(envelope), None
    # The diagram subtracts covariances, so the model must suit that.
    if target is not None and not stable and len(layout.actions) <= _MOST_DIAGRAM_ACTIONS:
        rests, diagram = _tightened(envelope, rests, means, layout.actions.values, target)
    function = _in_root_form if stable else _in_covariance_form
    levels = list(zip(means.least[1:], rests, strict=True))
    return Bound(Partial(function, kernel_model(layout.model, stable=stable)), levels, diagram)


def _tightened(
    envelope: Envelope,
    rests: list[CovarianceBound],
    means: MeanCosts,
    actions: Floats,
    target: float,
) -> tuple[list[CovarianceBound], Diagram | None]:
    """A diagram that follows a well, or else one of means alone, if either is worth having."""
    start = np.sum((means.least[0] @ np.append(envelope.belief.mean, 1.0)) ** 2)
    lowest = start + envelope.lowest_score(rests[0])
    if not np.isfinite(needed := lowest + _WORTHWHILE * (target - lowest)):
        return rests, None
    if envelope.telescopes and (well := envelope.deepest_well()):
        with suppress(np.linalg.LinAlgError):  # Covariances that are singular outside I.
            diagram = Diagram(envelope, means.beyond, actions, well, target - lowest)
            if start + diagram.lowest - envelope.first_log_det > needed:
                return [CovarianceBound(np.float64(-np.inf), np.float64(0))] * len(rests), diagram
    diagram = Diagram(envelope, means.beyond, actions, None, target - lowest)
    return rests, diagram if lowest + diagram.lowest > needed else None


def _ahead(
    preview: Callable[..., Preview],
    model: KernelModel,
    query: Array,
    level: tuple[Any, CovarianceBound],
    state: Any,
    actions: Array,
) -> Array:
    rows, (direct, telescoped) = level
    mean, pragmatic, factors = preview(model, *unpack_query(model, query)[2:], state, actions)
    half_log_det = materialise(log_ratio(factors, [jnp.float64(1)] * len(factors)) / 2)
    products = enumerate(apply(rows[:, :-1], materialise(mean)))
    later = total((at(row, 0) + rows[i, -1]) ** 2 for i, row in products)
    rest = jnp.fmax(direct, telescoped - half_log_det)
    size = 1 + pragmatic + later + jnp.abs(rest) + jnp.fmax(jnp.abs(half_log_det), 0)
    return pragmatic + later + rest - _ROUNDING * size


def _in_root_form(*arguments: Any) -> Array:
    return _ahead(root_form.preview, *arguments)


def _in_covariance_form(*arguments: Any) -> Array:
    return _ahead(covariance_form.preview, *arguments)
