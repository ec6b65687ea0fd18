"""MDPs and shortest paths as simulators, with their exact optimum."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from plansweep.problems.checks import Floats
from plansweep.problems.mdp import FiniteMdp
from plansweep.problems.simulators import CRASHED, FINISHED, RUNNING
from plansweep.problems.ssp import SspModel
from plansweep.solvers.kernels import frozen
from plansweep.solvers.online.worlds.table_guides import (
    NO_VALUES,
    TableValues,
    backup,
    determinised_values,
    last_values,
    optimal_layers,
    table_bounds,
)
from plansweep.solvers.online.worlds.table_model import Alias, TableModel
from plansweep.solvers.online.worlds.world import World
from plansweep.solvers.pomdp.tables import moves_of
from plansweep.solvers.stream import Stream, categorical, uniform

# The default exploration constant, as a share of the mean size of the heuristic's advantages.
_EXPLORATION = 0.25


class MdpWorld(World):
    """It is its own environment."""

    no_guide = NO_VALUES

    def __init__(self, mdp: FiniteMdp) -> None:
        self.problem, self.mdp, self.environment, self.n_actions = mdp, mdp, self, mdp.n_actions
        moves = Alias.of(moves_of(mdp))
        self.model = TableModel(
            mdp.gamma,
            mdp.n_actions,
            not mdp.available.all(),
            moves,
            Alias(moves.starts[:0], moves.slots[:0], 0),
            frozen(mdp.rewards.ravel(), np.float64),
            frozen(mdp.available.ravel(), np.bool_),
            frozen(last_values(mdp), np.float64),
        )
        self._starts = np.flatnonzero(mdp.start)

    def begin(self, stream: Stream) -> tuple[int, int]:
        state = int(self._starts[categorical(stream, self.mdp.start[self._starts].cumsum())])
        return state, state

    def step(self, state: int, action: int, stream: Stream) -> tuple[int, float, int, int]:
        return self.model.step(state, action, stream)

    @cached_property
    def heuristic(self) -> TableValues | None:
        if (values := determinised_values(self.mdp)) is None:
            return None
        gains = (backup(self.mdp, values) - values[:, None]).reshape(1, -1)
        typical = float(np.abs(gains[np.isfinite(gains)]).mean())
        return TableValues(
            frozen(gains, np.float64), frozen(values, np.float64), _EXPLORATION * typical
        )

    def own_guide(self, name: str | None, max_steps: int, bounds: bool) -> Any:
        if not bounds:
            return self.heuristic
        if (key := ("bounds", max_steps)) not in self.kept:
            mdp, greedy = self.mdp, None
            if self.heuristic is not None:
                greedy = self.heuristic.gains.reshape(mdp.rewards.shape).argmax(axis=1)
            self.kept[key] = table_bounds(mdp, last_values(mdp), max_steps, greedy)
        return self.kept[key]

    def _optimum(self, max_steps: int) -> tuple[Floats, bool]:
        if (key := ("optimum", max_steps)) not in self.kept:
            self.kept[key] = optimal_layers(self.mdp, last_values(self.mdp), max_steps)
        return self.kept[key]

    def regrets(self, states: Any, actions: Any, steps_left: Any, max_steps: int) -> Floats:
        """V - Q at the optimum, for each step.

        Their discounted sum has the same mean as an episode's loss, and far less noise.
        """
        layers, complete = self._optimum(max_steps)
        if not complete:
            # The layers that are missing are taken to be like the last.
            steps_left = np.where(steps_left >= len(layers) - 1, len(layers), steps_left)
        now, then = (np.minimum(left, len(layers) - 1) for left in (steps_left, steps_left - 1))
        moves = self.mdp.transitions[states * self.n_actions + actions].tocoo()
        after = np.bincount(moves.row, moves.data * layers[then[moves.row], moves.col], len(states))
        lost = layers[now, states] - self.mdp.rewards[states, actions] - self.mdp.gamma * after
        return np.maximum(lost, 0.0)

    def describe(
        self,
        steps: dict[str, Any],
        rows: dict[str, Any],
        played: Any,
        weights: Floats,
        max_steps: int,
    ) -> None:
        if self.counts_regret:
            lost = self.regrets(
                steps["state"], steps["action"], max_steps - steps["step"], max_steps
            )
            rows["regret"] = np.bincount(steps["episode"], lost * weights)
        del steps["observation"], steps["entropy"], steps["support"]

    def bounds(self, max_steps: int) -> tuple[float, float]:
        best = float(self.mdp.start[self._starts] @ self._optimum(max_steps)[0][-1, self._starts])
        return best, best

    @cached_property
    def facts(self) -> dict[str, Any]:
        mdp, model = self.mdp, self.problem
        facts = {"states": mdp.n_states, "actions": mdp.n_actions, "gamma": mdp.gamma}
        if isinstance(model, SspModel):
            facts |= {"start": model.start, "goal": model.goal, "crash": model.crash}
        return facts | {"has_goal": mdp.endings is not None and bool(mdp.endings[..., 0].any())}


class SspWorld(MdpWorld):
    """Searches see expected costs. Episodes pay real ones, as the learners' do."""

    def __init__(self, model: SspModel) -> None:
        shape = n_states, n_actions, _ = model.successors.shape
        ends = [model.successors == sink for sink in (model.goal, model.crash)]
        endings = np.stack([(model.probabilities * end).sum(axis=2) for end in ends], axis=2)
        chances = (model.probabilities * ~(ends[0] | ends[1])).ravel()
        pairs = np.arange(n_states * n_actions).repeat(shape[2])
        moves = sparse.csr_array(
            (chances, (pairs, model.successors.ravel())), shape=(n_states * n_actions, n_states)
        )
        moves.eliminate_zeros()
        mdp = FiniteMdp(
            transitions=moves,
            rewards=-model.cost - model.rules.c_crash * endings[..., 1],
            gamma=1.0,
            endings=endings,
            start=model.start,
            terminal_values=np.full(n_states, -model.rules.c_to),
            tolerance=1e-6,
        )
        super().__init__(mdp)
        self.problem = model

    def step(self, state: int, action: int, stream: Stream) -> tuple[int, float, int, int]:
        model, rules = self.problem, self.problem.rules
        noise = rules.cost_noise * (2 * uniform(stream) - 1)
        slot = state, action, categorical(stream, model.probabilities[state, action].cumsum())
        cost = max(rules.c_min, model.slot_cost[slot] + noise) + model.slot_penalty[slot]
        reached = int(model.successors[slot])
        if reached == model.crash:
            return reached, -cost - rules.c_crash, CRASHED, reached
        return reached, -cost, FINISHED if reached == model.goal else RUNNING, reached
