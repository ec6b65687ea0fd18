"""A POMDP table as a simulator, with its exact belief."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from plansweep.errors import ImpossibleObservationError
from plansweep.problems.checks import Floats, floats
from plansweep.problems.pomdp import AlphaVectors
from plansweep.problems.pomdp.model import NO_OBSERVATION
from plansweep.solvers.kernels import frozen
from plansweep.solvers.online.guides import copy_into
from plansweep.solvers.online.offline.guides import informed_guide, policy_guide
from plansweep.solvers.online.planner import INFORMED, OFFLINE, suits_lookahead
from plansweep.solvers.online.worlds.table_guides import NO_VALUES, TableValues, table_bounds
from plansweep.solvers.online.worlds.table_model import Alias, TableModel
from plansweep.solvers.online.worlds.world import World
from plansweep.solvers.pomdp.beliefs import condition, spread, update
from plansweep.solvers.pomdp.evaluation import Evaluator
from plansweep.solvers.pomdp.point_based import PointBased
from plansweep.solvers.pomdp.tables import Tables, draw
from plansweep.solvers.stream import Stream


class _Environment(NamedTuple):
    n_actions: int
    model: TableModel
    true_start: Any
    first_reading: Any

    def begin(self, stream: Stream) -> tuple[int, int]:
        state = draw(self.true_start, 0, stream)
        if not len(self.first_reading.slots):
            return state, NO_OBSERVATION
        return state, draw(self.first_reading, state, stream)

    def step(self, state: int, action: int, stream: Stream) -> tuple[int, float, int, int]:
        return self.model.step(state, action, stream)


class ExactBelief(NamedTuple):
    """Each state's chance, by Bayes's rule."""

    tables: Tables
    current: Floats
    spare: Floats

    def begin(self, observation: int) -> None:
        if observation != NO_OBSERVATION:
            condition(self.current, self.tables.first_reading, 1, 0, observation)

    def update(self, action: int, observation: int) -> None:
        if not update(self.tables, self.current, action, observation, self.spare):
            raise ImpossibleObservationError("The belief in the true state has underflowed to 0.")
        copy_into(self.current, self.spare)

    def allows(self, action: int) -> bool:
        tables = self.tables
        for state in range(len(self.current) if tables.masked else 0):
            if self.current[state] and not tables.available[state * tables.n_actions + action]:
                return False
        return True

    def spread(self) -> tuple[float, int]:
        return spread(self.current)


class PomdpWorld(World):
    hidden = compiles_loop = True
    no_guide = NO_VALUES

    def __init__(self, evaluator: Evaluator) -> None:
        self._evaluator, self.problem, tables = evaluator, evaluator.model, evaluator.tables
        self.model = TableModel(
            tables.gamma,
            tables.n_actions,
            tables.masked,
            Alias.of(tables.moves),
            Alias.of(tables.sensor),
            tables.rewards,
            tables.available,
            tables.rewards[:0],
        )
        self.most_states = tables.n_states
        starts = Alias.of(tables.true_start), Alias.of(tables.first_reading)
        self.environment = _Environment(tables.n_actions, self.model, *starts)

    @property
    def evaluator(self) -> Evaluator:
        return self._evaluator

    @property
    def reward_scale(self) -> float:
        return float(np.ptp(self.model.rewards[self.model.available]))

    def new_belief(self, stream: Stream) -> ExactBelief:
        tables = self.evaluator.tables
        return ExactBelief(tables, tables.prior.copy(), np.empty(tables.n_states))

    def weighted_states(self, belief: Floats) -> tuple[Any, Floats]:
        states = np.flatnonzero(floats("belief", belief, self.most_states))
        return states, np.asarray(belief, np.float64)[states]

    def protected(self, belief: Floats) -> Floats:
        return frozen(belief.copy(), np.float64)

    def guide(self, choice: Any, max_steps: int, *, bounds: bool = False) -> Any:
        if isinstance(choice, str) and choice == OFFLINE:
            if (OFFLINE, max_steps) not in self.kept:
                solver = PointBased().for_episodes(self.problem, max_steps)
                self.kept[OFFLINE, max_steps] = solver.solve(self.problem).policy
            choice = self.kept[OFFLINE, max_steps]
        if not isinstance(choice, AlphaVectors):
            return super().guide(choice, max_steps, bounds=bounds)
        if (key := (choice, max_steps, bounds)) not in self.kept:
            self.kept[key] = policy_guide(choice, self.evaluator, max_steps, bounds)
        return self.kept[key]

    def own_guide(self, name: str | None, max_steps: int, bounds: bool) -> Any:
        if not bounds and (name == INFORMED or (name is None and suits_lookahead(self.problem))):
            if (INFORMED, max_steps) not in self.kept:
                self.kept[INFORMED, max_steps] = informed_guide(self.evaluator, max_steps)
            return self.kept[INFORMED, max_steps]
        if (max_steps, bounds) not in self.kept:
            mdp = self.problem.mdp
            if bounds:
                guide: Any = table_bounds(mdp, np.zeros(mdp.n_states), max_steps)
            else:
                gains = self.evaluator.advantages(max_steps)
                most_lost = float(np.ptp(gains[-1][np.isfinite(gains[-1])]))
                guide = TableValues(gains, self.model.last_values, most_lost)
            self.kept[max_steps, bounds] = guide
        return self.kept[max_steps, bounds]

    def describe(
        self,
        steps: dict[str, Any],
        rows: dict[str, Any],
        played: Any,
        weights: Floats,
        max_steps: int,
    ) -> None:
        problem = self.problem
        if problem.realised_reward is not None:
            parts = (steps[name] for name in ("state", "action", "reached", "observation"))
            steps["reward"] = problem.realised_reward(*parts)
        rows["first_observation"] = np.array([episode.observations[0] for episode in played])
        rows["excess_steps"] = np.full(len(played), np.nan)
        if problem.route_lengths is not None:
            excess = rows["steps"] - problem.route_lengths[steps["state"][steps["step"] == 0]]
            rows["excess_steps"] = np.where(rows["outcome"] == "goal", excess, np.nan)

    def bounds(self, max_steps: int) -> tuple[float, float]:
        return self.evaluator.bounds(max_steps)

    @cached_property
    def facts(self) -> dict[str, Any]:
        endings = self.problem.mdp.endings
        # A state that does nothing but end the episode at a goal.
        goals: Any = [] if endings is None else np.flatnonzero((endings[..., 0] == 1).all(axis=1))
        return self.evaluator.facts | {"goal": int(goals[-1]) if len(goals) else None}
