"""Turn a user's model into arrays, by breadth-first search from its start."""

import math
import warnings
from array import array
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np

from plansweep.errors import InputError
from plansweep.problems.checks import integer, number
from plansweep.problems.ssp.model import (
    MAX_HORIZON,
    NO_EDGE,
    Rules,
    SspModel,
    checked_rules,
    require_size,
)

DEFAULT_HORIZON = 200
MAX_STATES = 2_000_000
SUM_TOLERANCE = 1e-6
# Probabilities whose sum is this close to 1 are left as they are, and others are rescaled.
_ROUNDING = 1e-12

Kind: TypeAlias = Literal["goal", "crash", "ordinary"]
# A pair's outcomes, each (successor, probability, cost).
Outcomes: TypeAlias = Callable[[Any, Any], Sequence[tuple[Any, float, float]]]

# Until the ordinary states are counted, the sinks are numbered from the end.
_SINKS = {"goal": -2, "crash": -1}


def tabularise(
    start: Any,
    actions: Iterable[Any],
    transition: Callable[[Any, Any], Iterable[tuple[Any, float]] | Mapping[Any, float]],
    *,
    classify: Callable[[Any], Kind] | None = None,
    cost: Callable[[Any, Any, Any], float] | None = None,
    reward: Callable[[Any, Any], float] | None = None,
    terminal: Callable[[Any], bool] | None = None,
    key: Callable[[Any], Hashable] | None = None,
    step_cost: float = 1.0,
    horizon: int = DEFAULT_HORIZON,
    c_min: float = 0.25,
    c_to: float | None = None,
    c_crash: float | None = None,
    cost_noise: float = 0.0,
    discount: float = 1.0,
) -> SspModel:
    """The model of all states that can be reached from `start`.

    Args:
        actions: The same in every state, in the order that numbers them.
        transition: (state, action) → (successor, probability) pairs, or a mapping of them.
        classify: state → "goal", "crash" or "ordinary". By default a state whose best reward is
            negative is a crash, and one whose best reward is positive, or that is `terminal`, is
            a goal.
        cost: (state, action, successor) → cost. By default max(c_min, step_cost - reward).
            An infinite cost makes the action unavailable.
        reward: (state, action) → expected reward, for those two defaults. By default 0.
        key: Gives an identity to states that do not hash by value.
        c_to: By default 2 · horizon · step_cost.
        c_crash: By default horizon · step_cost.
        cost_noise: A step's cost varies uniformly by up to this much.
        discount: Ignored, with a warning if it is not 1.
    """
    actions = tuple(actions)
    rules = default_rules(step_cost, horizon, c_min, c_to, c_crash, cost_noise)
    if classify is None and reward is None and terminal is None:
        raise InputError("classify, reward or terminal must be given, to tell where the goal is.")
    if number("discount", discount, most=1) < 1:
        warnings.warn(f"The discount {discount} is ignored: costs simply add up.", stacklevel=2)
    expected_reward = reward or (lambda state, action: 0.0)

    def by_reward(state: Any) -> Kind:
        best = max(expected_reward(state, action) for action in actions)
        if best < 0:
            return "crash"
        return "goal" if best > 0 or (terminal and terminal(state)) else "ordinary"

    def outcomes(state: Any, action: Any) -> list[tuple[Any, float, float]]:
        given = transition(state, action)
        pairs = given.items() if isinstance(given, Mapping) else given
        if cost is not None:
            results = [(to, p, cost(state, action, to)) for to, p in pairs if p != 0]
        else:
            charge = max(step_cost - expected_reward(state, action), rules.c_min)
            results = [(to, p, charge) for to, p in pairs]
        if any(p and charge == math.inf for _, p, charge in results):
            return []
        check_outcomes(state, action, results, rules.c_min)
        return results

    return explore(start, actions, outcomes, classify or by_reward, rules, key)


def default_rules(
    step_cost: float,
    horizon: int,
    c_min: float,
    c_to: float | None,
    c_crash: float | None,
    cost_noise: float,
) -> Rules:
    longest = integer("horizon", horizon, least=1, most=MAX_HORIZON) * number(
        "step_cost", step_cost
    )
    return checked_rules(
        horizon,
        c_min=c_min,
        c_to=2 * longest if c_to is None else c_to,
        c_crash=longest if c_crash is None else c_crash,
        cost_noise=cost_noise,
    )


def check_outcomes(
    state: Any, action: Any, outcomes: Sequence[tuple[Any, float, float]], c_min: float
) -> None:
    total = 0.0
    for successor, probability, cost in outcomes:
        total += probability
        if not probability >= 0:
            fault = f"has the probability {probability}"
        elif probability and not c_min <= cost < math.inf:
            fault = f"has the cost {cost}, but costs must be finite and at least c_min = {c_min}"
        else:
            continue
        raise InputError(f"the move from {state!r} under {action!r} to {successor!r} {fault}.")
    if outcomes and abs(total - 1) > SUM_TOLERANCE:
        raise InputError(
            f"the probabilities of state {state!r} under {action!r} sum to {total:.10g}, not 1."
        )


def explore(
    start: Any,
    actions: Sequence[Any],
    outcomes: Outcomes,
    classify: Callable[[Any], Kind],
    rules: Rules,
    key: Callable[[Any], Hashable] | None = None,
) -> SspModel:
    """Number the states breadth first. Outcomes are trusted, and none means no such action."""
    if not actions:
        raise InputError("actions must hold at least one action.")
    states: list[Any] = []
    numbering: dict[Hashable, int] = {}

    def number_of(state: Any) -> int:
        identity = state if key is None else key(state)
        try:
            known = numbering.get(identity)
        except TypeError:
            raise InputError(f"the state {state!r} cannot be hashed. Give a `key`.") from None
        if known is None:
            kind = classify(state)
            if kind not in ("ordinary", *_SINKS):
                raise InputError(f"classify must give goal, crash or ordinary, not {kind!r}.")
            known = numbering[identity] = _SINKS.get(kind, len(states))
            if kind == "ordinary":
                states.append(state)
        return known

    if number_of(start) < 0:
        raise InputError(
            f"start {start!r} is a {classify(start)} state, so there is nothing to plan."
        )
    pairs, successors, probabilities, costs = array("q"), array("q"), array("d"), array("d")
    for index, state in enumerate(states):  # The list grows as successors are met.
        stored = len(pairs)
        for pair, action in enumerate(actions, index * len(actions)):
            for successor, probability, cost in outcomes(state, action):
                if probability:
                    pairs.append(pair)
                    successors.append(number_of(successor))
                    probabilities.append(probability)
                    costs.append(cost)
        if len(pairs) == stored:
            raise InputError(f"the state {state!r} has no outcomes, but is no goal or crash state.")
        if len(states) > MAX_STATES:
            raise InputError(
                f"more than {MAX_STATES:,} states can be reached. If equal states do not hash "
                "alike, give a `key`."
            )
        require_size(len(states), len(actions), 1)
    if _SINKS["goal"] not in numbering.values():
        raise InputError(f"the goal cannot be reached from the start {start!r}.")
    n_states = len(states) + 2
    arrays = slot_arrays(
        n_states, len(actions), *map(np.asarray, (pairs, successors, probabilities, costs))
    )
    return SspModel(
        **arrays,
        start=0,
        goal=n_states - 2,
        crash=n_states - 1,
        rules=rules,
        actions=actions,
        numbering={identity: index % n_states for identity, index in numbering.items()},
        key=key,
    )


def slot_arrays(
    n_states: int, n_actions: int, pairs: Any, targets: Any, weights: Any, costs: Any
) -> dict[str, Any]:
    """`SspModel`'s arrays, from a column each of outcomes' pairs, states, chances and costs.

    Outcomes that land on one state are merged. `bincount` adds them in the model's order.
    """
    totals = np.bincount(pairs, weights)[pairs]
    weights = np.where(np.abs(totals - 1) > _ROUNDING, weights / totals, weights)
    merged, slot_of = np.unique(pairs * n_states + targets % n_states, return_inverse=True)
    pair, target = np.divmod(merged, n_states)
    column = np.arange(len(merged)) - np.searchsorted(pair, pair)
    shape = (n_states, n_actions, int(column.max()) + 1)
    require_size(*shape)

    here = np.arange(n_states, dtype=np.int32)[:, None, None]
    successors = np.broadcast_to(here, shape).copy()
    probabilities, charges = np.zeros(shape), np.zeros(shape)
    place = (*np.divmod(pair, n_actions), column)
    successors[place] = target
    probabilities[place] = np.bincount(slot_of, weights)
    charges[place] = np.bincount(slot_of, weights * costs)
    # An action that a state lacks stays put, at a cost that makes it no bargain.
    idle = probabilities[..., 0] == 0
    probabilities[idle, 0], charges[idle, 0] = 1.0, costs.max()
    charges[-2:] = 0.0

    onward = np.where((successors != here) & (successors != n_states - 1), probabilities, 0.0)
    likeliest = np.take_along_axis(successors, onward.argmax(axis=2)[..., None], axis=2)[..., 0]
    available = onward.max(axis=2) > 0
    intended = np.where(available, likeliest, NO_EDGE)
    available[-1] = True
    return {
        "successors": successors,
        "probabilities": probabilities,
        "slot_cost": np.divide(
            charges, probabilities, out=np.zeros(shape), where=probabilities > 0
        ),
        "slot_penalty": np.broadcast_to(0.0, shape),
        "cost": charges.cumsum(axis=2)[..., -1].copy(),
        "available": available,
        "intended": intended,
    }
