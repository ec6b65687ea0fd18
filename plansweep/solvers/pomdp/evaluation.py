"""What the MDP under a POMDP says about it: values to plan with, and bounds on any planner."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from plansweep.problems.checks import Floats
from plansweep.problems.pomdp import Pomdp
from plansweep.solvers.kernels import frozen
from plansweep.solvers.mdp import ModifiedPolicyIteration, evaluate_policy, q_values
from plansweep.solvers.pomdp.tables import tables_of

# Without a discount the values need not be finite, so planners are guided by those at this one.
_NEARLY_UNDISCOUNTED = 0.999
_RELATIVE_ERROR = 1e-9


class Evaluator:
    """Keeps what all trials on one model share."""

    def __init__(self, model: Pomdp) -> None:
        self.model, self.tables = model, tables_of(model)

    @cached_property
    def q_values(self) -> Floats:
        """Each pair's value if every state were seen, (S, A)."""
        mdp = self.model.mdp
        gamma = mdp.gamma if mdp.gamma < 1 else _NEARLY_UNDISCOUNTED
        epsilon = _RELATIVE_ERROR * (np.abs(mdp.rewards).max() or 1.0)
        values = ModifiedPolicyIteration(gamma=gamma, epsilon=epsilon).solve(mdp).values
        return frozen(q_values(mdp, values, gamma=gamma), np.float64)

    @cached_property
    def advantages(self) -> Floats:
        """Q - V, by pair."""
        return frozen((self.q_values - self.q_values.max(axis=1)[:, None]).ravel(), np.float64)

    @property
    def upper_bound(self) -> float | None:
        """The QMDP value of the true start: no planner's discounted return is higher."""
        return self._best_choice(self.q_values) if self.model.mdp.gamma < 1 else None

    @property
    def lower_bound(self) -> float | None:
        """The discounted return of the best action to repeat for ever."""
        mdp = self.model.mdp
        if mdp.gamma == 1:
            return None
        policies = (np.full(mdp.n_states, action) for action in range(mdp.n_actions))
        return max(float(self.model.true_start @ evaluate_policy(mdp, p)) for p in policies)

    def _best_choice(self, values: Floats) -> float:
        """The mean of `values`, (S, A), for the best action after each first reading."""
        weighted, reading = self.model.true_start[:, None] * values, self.model.first_reading
        by_reading = weighted.sum(axis=0)[None] if reading is None else reading.T @ weighted
        return float(by_reading.max(axis=1).sum())

    def _success_rate(self) -> float | None:
        """The chance that the fully observed optimum ever reaches a goal, if there is one."""
        mdp = self.model.mdp
        if mdp.endings is None or self.model.route_lengths is None:
            return None
        reaching = replace(mdp, rewards=mdp.endings[..., 0], gamma=1.0, tolerance=None)
        chances = evaluate_policy(reaching, self.q_values.argmax(axis=1))
        return min(float(self.model.true_start @ chances), 1.0)

    @cached_property
    def facts(self) -> dict[str, Any]:
        model = self.model
        return {
            "states": model.n_states,
            "actions": model.n_actions,
            "observations": model.n_observations,
            "gamma": model.mdp.gamma,
            "upper_bound": self.upper_bound,
            "lower_bound": self.lower_bound,
            "success_rate": self._success_rate(),
        }
