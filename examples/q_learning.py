"""A learner of your own, in plain Python: Q-learning, beside DORA.

plansweep run --config-dir examples/conf problem=gridworld solver=q_learning,dora
"""

import numpy as np


class QLearning:
    told = "which actions are available"

    def __init__(self, rate: float, explore_eps: float) -> None:
        self.rate, self.explore_eps = rate, explore_eps

    def start(self, setup):
        model, self.counters = setup.model, setup.counters
        self.costs = np.where(model.available, 0.0, np.inf)
        self.costs[model.goal], self.costs[model.crash] = 0.0, model.rules.c_crash
        return self

    def plan(self):
        self.counters["work"] += self.costs.size
        return self.costs.argmin(axis=1)

    def learn(self, trajectory):
        states, actions, _, successors, costs = trajectory
        for state, action, successor, cost in zip(states, actions, successors, costs, strict=True):
            if np.isfinite(old := self.costs[state, action]):
                self.costs[state, action] += self.rate * (cost + self.costs[successor].min() - old)
        self.counters["work"] += len(states) * self.costs.shape[1]
