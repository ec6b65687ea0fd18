"""The identity and the tiles of an expected-free-energy search. A driver needs no JAX for them."""

import dataclasses
from typing import Any

import numpy as np

from plansweep.digest import digest, hash_bytes
from plansweep.problems.actions import ActionSet
from plansweep.problems.checks import Floats
from plansweep.problems.functions import function_digest
from plansweep.problems.gaussian.models import JointModel
from plansweep.problems.gaussian.noise import BoundedNoise, Noise
from plansweep.problems.gaussian.problem import Belief, Preference
from plansweep.solvers.efe.gaussian.conditioning import Conditioning
from plansweep.solvers.efe.gaussian.limits import has_limits
from plansweep.solvers.enumeration.certificate import SearchSpace
from plansweep.solvers.enumeration.options import SearchOptions
from plansweep.solvers.enumeration.tiling import Tiling, choose_tiling

BOUND_NAME = "noise floors and ceilings"
# In nats. Where rounding could hide more than this between the two best plans, neither is proved.
NEGLIGIBLE = 1e-6
# How many times as many numbers the square-root form handles.
_ROOT_FORM_SIZE = 6


class EfeLayout:
    """What is fixed about a search before its belief and preference are known."""

    def __init__(self, model: JointModel, actions: ActionSet, options: SearchOptions) -> None:
        actions.count_policies(options.horizon, prune=options.prune)
        self.model, self.actions, self.options = model, actions, options
        self.conditioning = Conditioning(model, options.horizon)
        hashable = dataclasses.replace(
            model,
            dynamics_noise=_hashable(model.dynamics_noise, len(model.dynamics)),
            sensor_noises=tuple((x, _hashable(noise, len(x))) for x, noise in model.sensor_noises),
        )
        self._digest = digest(hashable, actions, options.horizon).encode()
        self._bound = BOUND_NAME if has_limits(model) else None

    def space(self, query: Floats | None) -> SearchSpace:
        """The space for a packed belief and preference, or for any if they are being traced."""
        content = self._digest if query is None else self._digest + query.tobytes()
        fingerprint = hash_bytes(content)
        return self.options.space(self.actions, fingerprint, self._bound, negligible=NEGLIGIBLE)

    def tiling(self, stable: bool) -> Tiling:
        """The layout for the square-root form of the step if `stable`, or else for the faster."""
        size = _lane_size(self.model) * (_ROOT_FORM_SIZE if stable else 1)
        return choose_tiling(len(self.actions), self.options.horizon, size)


def pack_query(
    belief: Belief, preference: Preference, xp: Any = np, root: Floats | None = None
) -> Floats:
    """Both as one vector, since each array passed to a compiled program costs microseconds.

    A `root` takes the place of the covariance.
    """
    spread = belief.cov if root is None else root
    parts = belief.mean, spread.ravel(), preference.target, preference.precision.ravel()
    return xp.concatenate(parts)


def _lane_size(model: JointModel) -> int:
    """About how many numbers a step handles in each lane."""
    m, n = model.sensor_matrix.shape
    noises = [model.dynamics_noise, *(noise for _, noise in model.sensor_noises)]
    if all(isinstance(noise, np.ndarray) for noise in noises):
        return n + m * m  # One covariance serves every lane.
    return (n + m) ** 2


def _hashable(noise: Noise, n_states: int) -> Any:
    if isinstance(noise, BoundedNoise):
        return _hashable(noise.function, n_states), noise.floor, noise.ceiling
    return function_digest(noise, np.zeros(n_states)) if callable(noise) else noise
