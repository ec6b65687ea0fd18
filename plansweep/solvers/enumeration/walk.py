"""Depth-first traversal of a range of policies, many prefixes at a time.

Every array that a step function sees here ends in two *lane axes*: (last action, prefix). Either
has length 1 where the value does not depend on it. Broadcasting then shares work by itself:
what depends on the state alone is computed once for all last actions, and what depends on no
action is computed once for all lanes.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from plansweep.problems.actions import digit
from plansweep.solvers.enumeration.compiling import barrier, materialise
from plansweep.solvers.enumeration.tiling import Tiling

LaneStep: TypeAlias = Callable[[Any, Array], tuple[Any, Array]]
Carry = TypeVar("Carry")


class Block(NamedTuple):
    """The scores, (width, lanes), of policies `first + row`.

    In each lane, rows [low, high) are policies of the range. The others are padding.

    Attributes:
        place: The number of the lanes' last parent, of the first row's action, and of the first
            lane's prefix.
    """

    scores: Array
    first: Array
    low: Array
    high: Array
    place: tuple[Any, Any, Any]

    def live(self, row: Array | int) -> Array:
        return (self.low <= row) & (row < self.high)


class _Node(NamedTuple):
    state: Any
    score: Array


def walk(
    tiling: Tiling,
    step: LaneStep,
    state: Any,
    actions: Array,
    bounds: tuple[Array, Array],
    visit: Callable[[Carry, Block], Carry],
    carry: Carry,
) -> tuple[Carry, Array]:
    """Fold `visit` over blocks that cover the policies in `bounds`, [start, stop).

    Returns the last carry, and how many steps were evaluated before the policies' last.
    """
    n_actions, horizon, depth, lanes, width, _ = tiling
    start, stop = bounds
    parents = n_actions ** (depth - 1)
    # weights[level] is what one unit of that level's action adds to the number of a last parent.
    weights = jnp.asarray(n_actions ** np.arange(horizon - 2, -1, -1))
    table = actions.T
    padded = jnp.pad(table, ((0, 0), (0, tiling.chunks * width - n_actions)), mode="edge")

    @jax.jit(inline=True)
    def advance(node: _Node, action: Array) -> _Node:
        state, cost = step(node.state, action)
        return _Node(state, node.score + cost)

    def tile(number: Array | int, outer: tuple[Any, Array, Carry]) -> tuple[Any, Array, Carry]:
        prefix = number * lanes + lax.iota(np.int64, lanes)
        # Padding lanes repeat the last prefix, so that no index passes 2^63.
        lane_parent = jnp.minimum(prefix, tiling.prefixes - 1) * parents
        lane_digits = digit(lane_parent, weights[:, None], n_actions)
        first = lane_parent * n_actions
        low = jnp.maximum(start - first, 0)
        high = jnp.where(prefix < tiling.prefixes, jnp.clip(stop - first, 0, tiling.per_lane), 0)
        first_prefix, busy_lanes = number * lanes, jnp.sum(low < high)

        def parent(j: Array | int, inner: tuple[Any, Array, Carry]) -> tuple[Any, Array, Carry]:
            stack, steps, carry = inner

            def descend(level: Array, stack: Any) -> Any:
                chosen = _at(lane_digits, level) + digit(j, _at(weights, level), n_actions)
                action = table.at[:, chosen].get(
                    mode="promise_in_bounds", wrap_negative_indices=False
                )
                # One barrier for all of it orders every read before every write. Otherwise XLA
                # copies the whole stack at each step.
                node = advance(*barrier((_at(stack, level), action[:, None])))
                return _put(stack, level + 1, node)

            def chunk(number: Array | int, carry: Carry) -> Carry:
                action = lax.dynamic_slice_in_dim(padded, number * width, width, axis=1)
                scores = advance(_at(stack, horizon - 1), action[:, :, None]).score
                scores = materialise(jnp.broadcast_to(scores, (width, lanes)))
                offset = j * n_actions + number * width
                end = jnp.minimum(high - offset, n_actions - number * width)
                place = j, number * width, first_prefix
                return visit(carry, Block(scores, first + offset, low - offset, end, place))

            if horizon > 1:
                # As on an odometer, only the levels whose digit has just turned are redone.
                turned = jnp.sum(j % weights == 0)
                stack = lax.fori_loop(horizon - 1 - turned, horizon - 1, descend, stack)
                steps += turned * busy_lanes
            return stack, steps, _repeat(tiling.chunks, chunk, carry)

        return _repeat(parents, parent, outer)

    stack = _new_stack(tiling, advance, _Node(state, jnp.zeros((1, 1))), len(table))
    outer = (stack, jnp.int64(0), carry)
    if tiling.prefixes <= lanes:
        _, steps, carry = tile(0, outer)
    else:
        tiles = start // tiling.size, (stop - 1) // tiling.size + 1
        _, steps, carry = lax.fori_loop(*tiles, tile, outer)
    return carry, steps


def widest_lanes(
    advance: Callable[[Any, Array], Any], root: Any, action_size: int, lanes: int
) -> Any:
    """The shapes and types that a state settles on, once its actions differ from lane to lane."""

    def widen(old: Any, new: Any) -> jax.ShapeDtypeStruct:
        return jax.ShapeDtypeStruct(np.broadcast_shapes(old.shape, new.shape), new.dtype)

    action = jax.ShapeDtypeStruct((action_size, 1, lanes), np.float64)
    slot = jax.tree.map(widen, root, root)
    while (wider := jax.tree.map(widen, slot, jax.eval_shape(advance, slot, action))) != slot:
        slot = wider
    return slot


def _new_stack(
    tiling: Tiling, advance: Callable[[_Node, Array], _Node], root: _Node, action_size: int
) -> Any:
    """One slot a level, each holding the root, with lanes only for what actions can change."""
    slot = widest_lanes(advance, root, action_size, tiling.lanes) if tiling.horizon > 1 else root
    return jax.tree.map(
        lambda leaf, like: jnp.broadcast_to(leaf.astype(like.dtype), (tiling.horizon, *like.shape)),
        root,
        slot,
    )


def _at(stack: Any, level: Array | int) -> Any:
    return jax.tree.map(
        lambda leaf: lax.dynamic_index_in_dim(
            leaf, level, keepdims=False, allow_negative_indices=False
        ),
        stack,
    )


def _put(stack: Any, level: Array, node: _Node) -> Any:
    return jax.tree.map(
        lambda leaf, value: lax.dynamic_update_index_in_dim(
            leaf, jnp.broadcast_to(value, leaf.shape[1:]), level, 0, allow_negative_indices=False
        ),
        stack,
        node,
    )


def _repeat(count: int, body: Callable[[Array | int, Carry], Carry], carry: Carry) -> Carry:
    return body(0, carry) if count == 1 else lax.fori_loop(0, count, body, carry)
