"""Small random POMDPs, and their exact values by plain expectimax."""

import numpy as np

from plansweep.problems.pomdp import pomdp_from_matrices


def random_pomdp(seed, gamma=0.9):
    """Sparse rows. By its seed it may also have a goal, and a mask that spares action 0."""
    rng = np.random.default_rng(seed)
    n_states, n_actions, n_observations = rng.integers(2, 6), rng.integers(2, 4), rng.integers(1, 3)

    def rows(*shape):
        chances = rng.random(shape) ** 2
        chances *= (rng.random(shape) < 0.6) | (chances == chances.max(axis=-1, keepdims=True))
        return chances / chances.sum(axis=-1, keepdims=True)

    available = (rng.random((n_states, n_actions)) < 0.8) | (seed % 3 != 0)
    available[:, 0] = True
    return pomdp_from_matrices(
        rows(n_actions, n_states, n_states),
        rows(n_actions, n_states, n_observations),
        rng.normal(rng.normal(), 1, (n_states, n_actions)),
        gamma=gamma,
        start=rows(n_states),
        available=available,
        goal=0 if seed % 2 else None,
    )


def exact_value(model, steps, belief=None):
    mdp = model.mdp
    moves = mdp.transitions.toarray().reshape(model.n_states, model.n_actions, -1)
    sensor = model.sensor.toarray().reshape(model.n_states, model.n_actions, -1)

    def value(weights, left):
        if not left or not weights.any():
            return 0.0
        return max(
            weights @ mdp.rewards[:, a]
            + mdp.gamma * sum(value(weights @ moves[:, a] * o, left - 1) for o in sensor[:, a].T)
            for a in np.flatnonzero(mdp.available[weights > 0].all(axis=0))
        )

    return value(mdp.start if belief is None else belief, steps)
