"""An exact solve of an MDP as a job of one unit."""

from collections.abc import Callable
from typing import Any

from plansweep.errors import InputError
from plansweep.platform.store import Row
from plansweep.problems.layout import layout_columns
from plansweep.problems.mdp import FiniteMdp, mdp_from_ssp
from plansweep.problems.pomdp.model import Pomdp
from plansweep.problems.ssp import PerSeed, SspModel
from plansweep.solvers.mdp import ExactSolver
from plansweep.sweeps.identity.cells import Cell
from plansweep.sweeps.identity.sources import Source
from plansweep.sweeps.running.job import SweepJob, names_of


class SolveJob(SweepJob):
    noun = "solutions"
    needs = "an MDP or a shortest path, such as inventory, mdp_table or warehouse"

    def __init__(
        self, cell: Cell, source: Source, solver: ExactSolver, config: dict[str, Any]
    ) -> None:
        if isinstance(source.problem(), PerSeed):
            raise InputError(
                f"{cell.solver} solves one model, but {cell.problem} has one for each seed. "
                "Turn that off, and sweep the problem's own seed."
            )
        mdp = source.derived(_as_mdp)
        try:
            solver.check(mdp)
        except InputError as error:
            raise InputError(f"solver.{error}") from None
        super().__init__(cell, source, solver, config)
        self.units, self._solver = range(1), solver

    @staticmethod
    def takes_problem(problem: object) -> bool:
        return isinstance(problem, FiniteMdp | SspModel | PerSeed)

    @staticmethod
    def takes_solver(solver: object) -> bool:
        return isinstance(solver, ExactSolver)

    @classmethod
    def way_out(cls, problem: object) -> str:
        if isinstance(problem, Pomdp):
            return (
                "To solve this POMDP as if its states were seen, add problem.fully_observed=true."
            )
        return super().way_out(problem)

    def blank_row(self, unit: int) -> Row:
        return {"solution_id": self.id, "unit": unit} | self.names()

    def prepare(self) -> Callable[[int], Row]:
        import plansweep.solvers.mdp.infinite_kernel  # noqa: F401 - Not to be timed.
        from plansweep.solvers.kernels import running_seconds

        def solve(unit: int) -> Row:
            mdp = self.source.derived(_as_mdp)
            began = running_seconds()
            solution = self._solver.solve(mdp)
            seconds = running_seconds() - began
            return vars(solution) | {
                "values": solution.values.ravel(),
                "policy": solution.policy.ravel(),
                "horizon": len(solution.policy) if solution.policy.ndim == 2 else None,
                "states": mdp.n_states,
                "actions": mdp.n_actions,
                "state_names": names_of(mdp.states),
                "action_names": names_of(mdp.actions),
                "seconds": seconds,
                **layout_columns(mdp.layout),
            }

        return solve


def _as_mdp(problem: FiniteMdp | SspModel) -> FiniteMdp:
    return mdp_from_ssp(problem) if isinstance(problem, SspModel) else problem


JOB = SolveJob
