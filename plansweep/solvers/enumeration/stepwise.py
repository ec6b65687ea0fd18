"""Exhaustive search for a step function that is written for one state and one action."""

from collections.abc import Callable
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.tree_util import Partial

from plansweep.digest import digest
from plansweep.errors import InputError
from plansweep.problems.actions import ActionSet
from plansweep.problems.checks import is_traced
from plansweep.problems.functions import function_digest
from plansweep.solvers.enumeration.certificate import SearchResult, SearchSpace, Shard
from plansweep.solvers.enumeration.enumerator import MAX_KEPT_SCORES, Enumerator
from plansweep.solvers.enumeration.tiling import Tiling, choose_tiling
from plansweep.solvers.enumeration.walk import LaneStep

Step: TypeAlias = Callable[[Any, Array], tuple[Any, Any]]


class Search:
    """Finds the sequence of `horizon` actions with the lowest total cost.

    Args:
        step: A JAX function (state, action) → (next state, cost). The state is any pytree of
            arrays, the action is a row of `actions.values`, and the cost is one number. Numbers
            bound with `jax.tree_util.Partial` can change without a new compilation.
    """

    def __init__(self, step: Step, actions: ActionSet, horizon: int) -> None:
        actions.count_policies(horizon)
        self.step, self.actions, self.horizon = as_pytree(step), actions, int(horizon)
        self._by_shape: dict[Any, tuple[Enumerator, str]] = {}

    def evaluate(
        self, state: Any, *, keep_scores: bool = False, max_policies: int | None = MAX_KEPT_SCORES
    ) -> SearchResult:
        """Score every policy from `state`. With `keep_scores`, the result's `g` holds them all."""
        enumerator, space, state = self._prepare(state)
        return enumerator.evaluate(space, state, keep_scores, max_policies)

    def shard(self, state: Any, start: int, stop: int) -> Shard:
        """Score the policies [start, stop), for `certify` to merge."""
        enumerator, space, state = self._prepare(state)
        return enumerator.shard(space, state, start, stop)

    def space(self, state: Any) -> SearchSpace:
        """What the shards of a search from `state` must cover."""
        return self._prepare(state)[1]

    def tiling(self, state: Any) -> Tiling:
        return self._prepare(state)[0].tiling

    def _prepare(self, state: Any) -> tuple[Enumerator, SearchSpace, Any]:
        leaves, structure = jax.tree.flatten(state)
        leaves = [leaf if is_traced(leaf) else np.asarray(leaf) for leaf in leaves]
        shapes = tuple(jax.ShapeDtypeStruct(leaf.shape, leaf.dtype) for leaf in leaves)
        if (structure, shapes) not in self._by_shape:
            self._by_shape[structure, shapes] = self._build(jax.tree.unflatten(structure, shapes))
        enumerator, objective = self._by_shape[structure, shapes]
        fingerprint = digest(objective, [leaf for leaf in leaves if not is_traced(leaf)])
        space = SearchSpace(self.actions, self.horizon, fingerprint)
        return enumerator, space, jax.tree.unflatten(structure, leaves)

    def _build(self, state: Any) -> tuple[Enumerator, str]:
        action = self.actions.values[0]
        _check_step(self.step, state, action)
        size = 1 + sum(leaf.size for leaf in jax.tree.leaves(state))
        tiling = choose_tiling(len(self.actions), self.horizon, size)
        enumerator = Enumerator(Partial(_objective, self.step), self.actions.values, tiling)
        program = function_digest(self.step, state, action)
        return enumerator, digest(program, self.actions, self.horizon)


def as_pytree(function: Callable[..., Any]) -> Partial:
    return function if isinstance(function, Partial) else Partial(function)


def lanewise(function: Callable[..., Any]) -> Callable[..., Any]:
    """Lift a function of single values to one of arrays that end in the two lane axes."""

    def over_last_axis(inner: Callable[..., Any]) -> Callable[..., Any]:
        def mapped(*arguments: Any) -> Any:
            leaves, structure = jax.tree.flatten(arguments)
            # What is the same in every lane is not mapped, so its work is done once.
            axes = [None if leaf.shape[-1] == 1 else -1 for leaf in leaves]
            return jax.vmap(
                lambda *leaves: inner(*jax.tree.unflatten(structure, leaves)),
                in_axes=axes,
                out_axes=-1,
                axis_size=max(leaf.shape[-1] for leaf in leaves),
            )(*(leaf[..., 0] if leaf.shape[-1] == 1 else leaf for leaf in leaves))

        return mapped

    return over_last_axis(over_last_axis(function))


def _objective(step: Step, state: Any) -> tuple[LaneStep, Any]:
    return lanewise(step), jax.tree.map(lambda leaf: jnp.asarray(leaf)[..., None, None], state)


def _check_step(step: Step, state: Any, action: np.ndarray) -> None:
    result = jax.eval_shape(step, state, action)
    if not isinstance(result, tuple) or len(result) != 2:
        raise InputError("step must return a pair: the next state and the cost.")
    given, (returned, cost) = jax.tree.map(np.shape, (state, result))
    if cost != ():
        raise InputError(f"step must return one number as its cost, but its shape is {cost}.")
    if returned != given:
        raise InputError(
            f"step must return a state shaped like the one it is given, {given}, not {returned}."
        )
