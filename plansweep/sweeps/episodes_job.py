"""Seeded episodes of a learner as a job, with one trial as a unit."""

import warnings
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from plansweep.errors import InputError
from plansweep.platform.tables import CONTEXT, DETAILS, Row
from plansweep.problems.checks import flag, integer
from plansweep.problems.layout import layout_columns
from plansweep.problems.mdp import FiniteMdp, ssp_from_mdp
from plansweep.problems.splitmix import MAX_SEED
from plansweep.problems.ssp import PerSeed, SspModel
from plansweep.solvers.ssp.methods import MAX_EPISODES, Method
from plansweep.sweeps.cells import Cell
from plansweep.sweeps.job import SweepJob
from plansweep.sweeps.schemas import EPISODES, TRIALS
from plansweep.sweeps.sources import Source

if TYPE_CHECKING:
    from plansweep.solvers.ssp import Evaluator

MAX_SEEDS = 100_000_000


class EpisodesJob(SweepJob):
    """A unit is a seed."""

    kind, noun, table = "episodes", "trials", TRIALS
    needs = "a shortest path, such as warehouse or ssp_table, or an MDP with goals"
    settings = ("episodes", "exact_regret")
    code = (
        __name__,
        "plansweep.solvers.kernels",
        "plansweep.solvers.stream",
        "plansweep.solvers.ssp",
    )

    def __init__(self, cell: Cell, source: Source, solver: Method, config: dict[str, Any]) -> None:
        self.cell, self.units = cell, _seeds(config.get("seeds"))
        self._episodes = integer("episodes", config.get("episodes"), least=1, most=MAX_EPISODES)
        self._exact_regret = flag("exact_regret", config.get("exact_regret"))
        self._source, problem = source.for_workers(), source.problem()
        self._per_seed = isinstance(problem, PerSeed)
        if isinstance(problem, FiniteMdp):
            try:
                source.derived(ssp_from_mdp)
            except InputError as error:
                raise InputError(f"{cell.solver} does not fit {cell.problem}: {error}") from None
            if problem.gamma < 1:
                warnings.warn(f"The learners ignore the discount of {cell.problem}.", stacklevel=1)
        self._told = getattr(solver, "told", None)

    @staticmethod
    def takes_problem(problem: object) -> bool:
        return isinstance(problem, SspModel | PerSeed | FiniteMdp)

    @staticmethod
    def takes_solver(solver: object) -> bool:
        return isinstance(solver, Method)

    def blank_row(self, unit: int) -> Row:
        cell = self.cell
        return {
            "trial_id": f"{cell.id}-{unit}",
            "cell_id": cell.id,
            "problem_id": f"{cell.problem_id}-{unit}" if self._per_seed else cell.problem_id,
            **self.names(),
            "told": None if self._told is None else str(self._told),
            "seed": unit,
            "episodes": self._episodes,
        }

    def prepare(self) -> Callable[[int], Row]:
        from plansweep.solvers.ssp import run_trial

        def run(seed: int) -> Row:
            evaluator = self._source.derived(_evaluator, seed if self._per_seed else None)
            # Built anew each time, so that nothing a user's method keeps can reach another trial.
            method = self.cell.solver.build()
            trial = run_trial(
                evaluator,
                method,
                episodes=self._episodes,
                seed=seed,
                exact_regret=self._exact_regret,
            )
            facts, episodes, final = evaluator.facts, trial.episodes, trial.final
            names, drawing = self.blank_row(seed), layout_columns(evaluator.model.layout)
            return {
                "regret": trial.regret,
                "mean_cost": float(episodes["cost"].mean()),
                **trial.counters,
                "steps": int(episodes["steps"].sum()),
                **dict(zip(("goals", "crashes", "timeouts"), trial.outcome_counts, strict=True)),
                "final_policy": trial.final_policy,
                "final_cost": final.cost,
                "gap": max(final.cost - facts["optimal_cost"], 0.0),
                "success_rate": final.success_rate,
                "crash_rate": final.crash_rate,
                "timeout_rate": final.timeout_rate,
                "multiplier": trial.multiplier,
                "optimal_cost": facts["optimal_cost"],
                "plan_seconds": trial.plan_seconds,
                "simulate_seconds": trial.simulate_seconds,
                "evaluate_seconds": trial.evaluate_seconds,
                "seconds": trial.plan_seconds + trial.simulate_seconds + trial.evaluate_seconds,
                DETAILS: {EPISODES.name: episodes},
                CONTEXT: facts | drawing | {key: names[key] for key in ("problem_id", "problem")},
            }

        return run


def _evaluator(problem: Any, seed: int | None) -> "Evaluator":
    from plansweep.solvers.ssp import Evaluator

    if isinstance(problem, FiniteMdp):
        return Evaluator(ssp_from_mdp(problem))
    return Evaluator(problem if seed is None else problem.model_for(seed))


def _seeds(value: object) -> Sequence[int]:
    if not isinstance(value, list):
        return range(integer("seeds", value, least=1, most=MAX_SEEDS))
    if not value:
        raise InputError("seeds must be a count, or a list of at least one seed.")
    return sorted({integer("each entry of seeds", seed, most=MAX_SEED) for seed in value})
