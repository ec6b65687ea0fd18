"""Seeded episodes of a planner on a POMDP as a job."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.lib.recfunctions import drop_fields

from plansweep.errors import InputError
from plansweep.kinds.trials import TrialsJob
from plansweep.platform.store import Row
from plansweep.problems.checks import flag
from plansweep.problems.layout import layout_columns
from plansweep.problems.pomdp import Pomdp
from plansweep.solvers.counters import COUNTERS
from plansweep.solvers.online.lengths import checked_lengths
from plansweep.solvers.online.planner import is_planner
from plansweep.sweeps.identity.cells import Cell
from plansweep.sweeps.identity.sources import Source
from plansweep.sweeps.running.job import names_of


class PomdpJob(TrialsJob):
    needs = "a POMDP, such as tiger, maze or a pomdp_file that has observations"

    def __init__(self, cell: Cell, source: Source, solver: Any, config: dict[str, Any]) -> None:
        super().__init__(cell, source, solver, config)
        keep = flag("keep_beliefs", cell.settings["keep_beliefs"])
        lengths = cell.settings["episodes"], cell.settings["max_steps"]
        _, steps = checked_lengths(source.problem(), *lengths, keep)
        self.cell = replace(cell, settings=cell.settings | {"max_steps": steps})
        try:
            getattr(solver, "check", id)(source.problem())
        except InputError as error:
            raise InputError(f"{cell.solver} does not fit {cell.problem}: {error}") from None

    @staticmethod
    def takes_problem(problem: object) -> bool:
        return isinstance(problem, Pomdp)

    @staticmethod
    def takes_solver(solver: object) -> bool:
        return is_planner(solver) and hasattr(solver, "player")

    def prepare(self) -> Callable[[int], Row]:
        from plansweep.solvers.online import run_trial
        from plansweep.solvers.pomdp import Evaluator

        evaluator = self.source.derived(Evaluator)
        facts = evaluator.facts | self.source.derived(_description)
        bounds = evaluator.bounds(self.cell.settings["max_steps"])

        def run(seed: int) -> Row:
            trial = run_trial(evaluator, self.fresh_solver(), seed=seed, **self.cell.settings)
            episodes = trial.episodes
            excess = episodes["excess_steps"][~np.isnan(episodes["excess_steps"])]
            return self.row(
                seed,
                episodes,
                summed=COUNTERS,
                facts=facts,
                steps=drop_fields(trial.steps, ["sims", "seconds"]),
            ) | {
                "reward": float(episodes["reward"].mean()),
                "discounted_return": float(episodes["discounted_return"].mean()),
                "excess_steps": float(excess.mean()) if len(excess) else None,
                "lower_bound": bounds.lower,
                "upper_bound": bounds.upper,
                "plan_seconds": trial.plan_seconds,
                "simulate_seconds": trial.simulate_seconds,
                "seconds": trial.plan_seconds + trial.simulate_seconds,
            }

        return run


def _description(model: Pomdp) -> Row:
    """What a figure needs of a problem."""
    mdp = model.mdp
    # A state that does nothing but end the episode at a goal.
    goals: Any = (
        [] if mdp.endings is None else np.flatnonzero((mdp.endings[..., 0] == 1).all(axis=1))
    )
    return layout_columns(mdp.layout) | {
        "state_names": names_of(mdp.states),
        "action_names": names_of(mdp.actions),
        "observation_names": names_of(model.observations),
        "goal": int(goals[-1]) if len(goals) else None,
    }


JOB = PomdpJob
