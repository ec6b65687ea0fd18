"""Seeded episodes of an agent in closed loop, on a Gaussian problem, as a job."""

from collections.abc import Callable
from typing import Any

from plansweep.kinds.searches.searchable import searchable
from plansweep.kinds.trials import TrialsJob
from plansweep.platform.store import Row
from plansweep.problems.gaussian import EfeProblem
from plansweep.solvers.efe.agents import Agent, OpenLoopAgent, path_row, run_trial
from plansweep.sweeps.identity.cells import Cell
from plansweep.sweeps.identity.sources import Source


class AgentJob(TrialsJob):
    needs = "a Gaussian problem, such as cue_maze or efe_file"

    def __init__(self, cell: Cell, source: Source, solver: Agent, config: dict[str, Any]) -> None:
        super().__init__(cell, source, solver, config)
        path_row(source.problem(), **cell.settings)
        tiling = searchable(source.problem(), solver.horizon).tiling
        interval = solver.horizon if isinstance(solver, OpenLoopAgent) else 1
        plans = cell.settings["episodes"] * cell.settings["max_steps"] / interval
        self._seconds = plans * tiling.policies * tiling.seconds_per_policy

    @staticmethod
    def takes_problem(problem: object) -> bool:
        return isinstance(problem, EfeProblem)

    @staticmethod
    def takes_solver(solver: object) -> bool:
        return isinstance(solver, Agent)

    @property
    def seconds_per_weight(self) -> float:
        return self._seconds

    def prepare(self) -> Callable[[int], Row]:
        from plansweep.solvers.efe import EfeSearch

        problem, agent = self.source.problem(), self.fresh_solver()
        search = EfeSearch(problem.model, problem.actions, agent.horizon)
        search.shard(problem.belief, problem.preference, 0, 1)  # Keeps compiling out of `seconds`.

        def run(seed: int) -> Row:
            trial = run_trial(problem, agent.selector(search), seed=seed, **self.cell.settings)
            return self.row(
                seed, trial.episodes, summed=("work", "step_evals"), paths=trial.paths
            ) | {
                "plan_seconds": trial.plan_seconds,
                "simulate_seconds": trial.simulate_seconds,
                "seconds": trial.plan_seconds + trial.simulate_seconds,
            }

        return run


JOB = AgentJob
