"""A stochastic shortest path as an MDP, and an MDP with goals as a stochastic shortest path."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from plansweep.errors import InputError
from plansweep.problems.mdp.model import FiniteMdp
from plansweep.problems.ssp.model import SspModel
from plansweep.problems.ssp.tabular import DEFAULT_HORIZON, Kind, default_rules, explore

_ENDINGS: tuple[Kind, Kind] = ("goal", "crash")


def mdp_from_ssp(model: SspModel) -> FiniteMdp:
    """Rewards are minus the costs, with a discount of 1 and the model's numbering.

    The timeout penalty is the terminal value, so it counts in a finite-horizon solve alone.
    """
    from scipy import sparse

    n_states, n_actions, n_slots = model.successors.shape
    chances, rewards = model.probabilities.copy(), -model.cost
    endings, last = np.zeros((n_states, n_actions, 2)), np.full(n_states, -model.rules.c_to)
    for kind, (sink, value) in enumerate([(model.goal, 0.0), (model.crash, -model.rules.c_crash)]):
        chances[sink], endings[sink, :, kind], rewards[sink], last[sink] = 0.0, 1.0, value, value
    edges = np.arange(0, chances.size + 1, n_slots, dtype=np.int32)
    matrix = sparse.csr_array(
        (chances.ravel(), model.successors.flatten(), edges), (n_states * n_actions, n_states)
    )
    matrix.eliminate_zeros()
    names: list[Any] = list(range(n_states))
    for key, index in model.numbering.items():
        names[index] = key
    names[model.goal], names[model.crash] = _ENDINGS
    return FiniteMdp(
        transitions=matrix,
        rewards=rewards,
        gamma=1.0,
        endings=endings,
        start=model.start,
        horizon=model.rules.horizon,
        terminal_values=last,
        states=names,
        layout=model.layout,
        actions=model.actions,
        tolerance=1e-6,
    )


def ssp_from_mdp(mdp: FiniteMdp) -> SspModel:
    """The states that can be reached from the start, by their numbers in the MDP.

    A step costs max(c_min, 1 - reward), and the penalties are `tabularise`'s defaults. The discount
    is ignored.
    """
    if mdp.endings is None or not mdp.endings[..., 0].any():
        raise InputError(
            "the learners seek a goal, and this MDP has none. Use an exact solver, such as "
            "value_iteration, or name goal states if the problem takes problem.goal."
        )
    if mdp.start.max() < 1:
        raise InputError("the learners need one start, and this MDP draws it. Set problem.start.")
    rules = default_rules(1.0, mdp.horizon or DEFAULT_HORIZON, 0.25, None, None, 0.0)
    matrix, endings = mdp.transitions, mdp.endings
    costs = np.maximum(1 - mdp.rewards, rules.c_min)
    actions = range(mdp.n_actions) if mdp.actions is None else mdp.actions
    numbers = {action: number for number, action in enumerate(actions)}

    def classify(state: Any) -> Kind:
        if state in _ENDINGS:
            return state
        # A state that does nothing but end the episode is itself the goal, or the crash.
        offered = mdp.available[state]
        for kind, chances in zip(_ENDINGS, endings[state, offered].T, strict=True):
            if (chances == 1).all() and not mdp.rewards[state, offered].any():
                return kind
        return "ordinary"

    def outcomes(state: int, action: Any) -> Sequence[tuple[Any, float, float]]:
        pair = state, numbers[action]
        if not mdp.available[pair]:
            return []
        row = slice(*matrix.indptr[state * mdp.n_actions + pair[1] :][:2])
        targets = [*matrix.indices[row].tolist(), *_ENDINGS]
        chances = [*matrix.data[row].tolist(), *endings[pair].tolist()]
        return [(to, chance, costs[pair]) for to, chance in zip(targets, chances, strict=True)]

    return explore(int(mdp.start.argmax()), tuple(actions), outcomes, classify, rules)
