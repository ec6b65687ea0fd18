"""An exact solve of an MDP as a job of one unit."""

from collections.abc import Callable
from typing import Any

from plansweep.errors import InputError
from plansweep.platform.store import Row
from plansweep.problems.layout import layout_columns
from plansweep.problems.mdp import FiniteMdp, mdp_from_ssp
from plansweep.problems.ssp import PerSeed, SspModel
from plansweep.solvers.mdp import ExactSolver
from plansweep.sweeps.cells import Cell
from plansweep.sweeps.job import SweepJob, names_of
from plansweep.sweeps.schemas import SOLUTIONS
from plansweep.sweeps.sources import Source


class SolveJob(SweepJob):
    kind, noun, table = "solve", "solutions", SOLUTIONS
    needs = "an MDP or a shortest path, such as inventory, mdp_table or warehouse"
    code = (
        __name__,
        "plansweep.solvers.kernels",
        "plansweep.solvers.mdp",
    )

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
        self.cell, self.units = cell, range(1)
        self.source, self._solver = source.for_workers(), solver

    @staticmethod
    def takes_problem(problem: object) -> bool:
        return isinstance(problem, FiniteMdp | SspModel | PerSeed)

    @staticmethod
    def takes_solver(solver: object) -> bool:
        return isinstance(solver, ExactSolver)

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
