"""A search objective of your own, with nothing Gaussian in it: when to switch a heater.

plansweep run --config-dir examples/conf problem=thermostat solver=exhaustive solver.horizon=12
plansweep verify results --config-dir examples/conf
"""

import jax.numpy as jnp

from plansweep.problems.actions import ActionSet
from plansweep.problems.objective import StepProblem


def thermostat(target: float, switch_cost: float) -> StepProblem:
    def step(state, action):
        temperature, power = state
        temperature = temperature + 0.2 * (10 - temperature) + 2.0 * action[0]
        cost = jnp.abs(temperature - target) + switch_cost * (action[0] != power)
        return (temperature, action[0]), cost

    return StepProblem(step, (12.0, 0.0), ActionSet([[0], [1], [2]], version="off-low-high-v1"))
