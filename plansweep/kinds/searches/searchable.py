"""What a search job and its verification need of each kind of problem."""

from collections.abc import Callable
from functools import partial
from typing import Protocol

import numpy as np

from plansweep.errors import InputError
from plansweep.platform.store import Row
from plansweep.problems.checks import Floats
from plansweep.problems.gaussian import EfeProblem
from plansweep.problems.objective import StepProblem
from plansweep.solvers.efe import plan_terms
from plansweep.solvers.efe.layout import EfeLayout, pack_query
from plansweep.solvers.enumeration import SearchSpace, Shard
from plansweep.solvers.enumeration.tiling import Tiling


class Searchable(Protocol):
    space: SearchSpace
    tiling: Tiling

    def scorer(self) -> Callable[[int, int], Shard]:
        """The function that scores a range with the kernel."""

    def terms(self, plan: Floats) -> Floats:
        """Numbers that sum to a plan's score, found without the kernel."""

    def columns(self, plan: Floats) -> Row:
        """What else is stored of a winner."""


def searchable(problem: EfeProblem | StepProblem, horizon: int) -> Searchable:
    try:
        problem.actions.count_policies(horizon)
    except InputError as error:
        raise InputError(f"solver.{error}") from None
    return _Efe(problem, horizon) if isinstance(problem, EfeProblem) else _Steps(problem, horizon)


class _Efe:
    def __init__(self, problem: EfeProblem, horizon: int) -> None:
        layout = EfeLayout(problem.model.joint(), problem.actions, horizon)
        self._problem, self.tiling = problem, layout.tiling
        self.space = layout.space(pack_query(problem.belief, problem.preference))

    def scorer(self) -> Callable[[int, int], Shard]:
        from plansweep.solvers.efe import EfeSearch

        problem = self._problem
        search = EfeSearch(problem.model, problem.actions, self.space.horizon)
        return partial(search.shard, problem.belief, problem.preference)

    def terms(self, plan: Floats) -> Floats:
        pragmatic, epistemic = plan_terms(self._problem, plan)
        return np.concatenate([pragmatic, -epistemic])

    def columns(self, plan: Floats) -> Row:
        return {name: x.tolist() for name, x in plan_terms(self._problem, plan)._asdict().items()}


class _Steps:
    def __init__(self, problem: StepProblem, horizon: int) -> None:
        from plansweep.solvers.enumeration import Search

        self._problem = problem
        self._search = search = Search(problem.step, problem.actions, horizon)
        self.space, self.tiling = search.space(problem.state), search.tiling(problem.state)

    def scorer(self) -> Callable[[int, int], Shard]:
        return partial(self._search.shard, self._problem.state)

    def terms(self, plan: Floats) -> Floats:
        import jax

        state, costs = jax.tree.map(jax.numpy.asarray, self._problem.state), []
        for action in jax.numpy.asarray(plan):
            state, cost = self._problem.step(state, action)
            costs.append(float(cost))
        return np.array(costs)

    def columns(self, plan: Floats) -> Row:
        return {}
