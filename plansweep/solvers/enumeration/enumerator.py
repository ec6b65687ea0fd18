"""The host side of a search: call the compiled kernel, and turn its counts into a certificate."""

import dataclasses
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from plansweep.errors import InputError
from plansweep.problems.checks import integer
from plansweep.solvers.enumeration.certificate import (
    Certificate,
    SearchResult,
    SearchSpace,
    Shard,
    certificate_of,
    certify,
)
from plansweep.solvers.enumeration.compiling import compiler_options, device, without_options
from plansweep.solvers.enumeration.kernel import Objective, score_range
from plansweep.solvers.enumeration.tiling import Tiling, choose_tiling

MAX_KEPT_SCORES = 2**21

jax.tree_util.register_dataclass(
    Certificate,
    data_fields=["visited"],
    meta_fields=["n_actions", "horizon", "action_version", "fingerprint", "expected"],
)
jax.tree_util.register_dataclass(SearchResult)


class Enumerator:
    """Runs one objective over one action set and horizon, for any inputs of one shape.

    The objective is a pytree. Its leaves are arguments of the compiled program, so objectives
    that differ only in their numbers share one compilation.

    Attributes:
        tiling: The CPU's, by which a search is cut into shards wherever they are scored.
    """

    def __init__(self, objective: Objective, actions: np.ndarray, tiling: Tiling) -> None:
        self.tiling = tiling
        self._on_device = choose_tiling(
            tiling.n_actions, tiling.horizon, tiling.state_size, device()
        )
        with jax.ensure_compile_time_eval():
            leaves, self._structure = jax.tree.flatten(jax.device_put((objective, actions)))
            self._whole_range = jax.device_put(np.array([0, tiling.policies]))
        self._leaves = tuple(leaves)

    def evaluate(
        self, space: SearchSpace, inputs: Any, keep_scores: bool, max_policies: int | None
    ) -> SearchResult:
        """Score and certify every policy."""
        policies = self._on_device.policies
        if keep_scores and max_policies is not None and policies > max_policies:
            raise InputError(
                f"Keeping all {policies:,} scores takes {policies * 8 / 2**20:,.0f} MiB, and the "
                f"budget is {max_policies:,} scores. Raise max_policies, or lift it with None; or "
                "leave keep_scores off, which finds the same winner in constant memory."
            )
        summary, scores = self._call(keep_scores, inputs, self._whole_range)
        if isinstance(summary, jax.core.Tracer):
            return _traced_result(space, summary, scores)
        result = certify(space, [_shard(space, 0, policies, summary)])
        return result if scores is None else dataclasses.replace(result, g=np.asarray(scores))

    def shard(self, space: SearchSpace, inputs: Any, start: int, stop: int) -> Shard:
        """Score the policies [start, stop)."""
        start = integer("start", start, most=self._on_device.policies - 1)
        stop = integer("stop", stop, least=start + 1, most=self._on_device.policies)
        return _shard(space, start, stop, self._call(False, inputs, np.array([start, stop]))[0])

    def _call(self, keep_scores: bool, inputs: Any, bounds: Any) -> tuple[Array, Array | None]:
        shape, arguments = (
            (self._on_device, keep_scores, self._structure),
            (self._leaves, inputs, bounds),
        )
        try:
            return _program(*shape, tuned=True)(*arguments)
        except ValueError as error:
            # Within a caller's own `jit`, JAX refuses compiler options.
            if "compiler_options" not in str(error):
                raise
        with without_options():
            return _program(*shape, tuned=False)(*arguments)


@lru_cache(maxsize=256)
def _program(
    tiling: Tiling, keep_scores: bool, structure: Any, *, tuned: bool
) -> Callable[..., tuple[Array, Array | None]]:
    @partial(jax.jit, compiler_options=compiler_options(tiling) if tuned else None)
    def search(leaves: tuple[Array, ...], inputs: Any, bounds: Array) -> tuple[Array, Array | None]:
        objective, actions = jax.tree.unflatten(structure, leaves)
        return score_range(tiling, keep_scores, objective, actions, inputs, bounds)

    return search


def _shard(space: SearchSpace, start: int, stop: int, summary: Array) -> Shard:
    values = np.asarray(summary)
    best_index, runner_up_index, visited, step_evals = values[:4].tolist()
    best_g, runner_up_g = values[4:].view(np.float64).tolist()
    return Shard(
        start,
        stop,
        best_index,
        runner_up_index,
        visited,
        step_evals,
        best_g,
        runner_up_g,
        space.fingerprint,
    )


def _traced_result(space: SearchSpace, summary: Any, scores: Any) -> SearchResult:
    """A traced program cannot raise, so a miscount leaves no winner and `warrant` raises later."""
    certificate = certificate_of(space, summary[2])
    complete = certificate.visited == certificate.expected
    index: Any = jnp.where(complete, summary[:2], -1)
    g: Any = jnp.where(complete, summary[4:].view(np.float64), np.nan)
    plan = space.actions.plan(index[0], space.horizon, jnp)
    return SearchResult(index[0], g[0], plan, index[1], g[1], summary[3], certificate, scores)
