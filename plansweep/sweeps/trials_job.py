"""What the jobs share whose units are seeds, and whose rows are trials."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from plansweep.errors import InputError
from plansweep.platform.store import Row
from plansweep.problems.checks import integer
from plansweep.problems.splitmix import MAX_SEED
from plansweep.solvers.counters import OUTCOMES
from plansweep.solvers.ssp.method import MAX_EPISODES
from plansweep.sweeps.cells import Cell
from plansweep.sweeps.job import SweepJob
from plansweep.sweeps.schemas import TRIALS
from plansweep.sweeps.sources import Source

MAX_SEEDS = 100_000_000


class TrialsJob(SweepJob):
    noun, table = "trials", TRIALS
    code: ClassVar[tuple[str, ...]] = (__name__, "plansweep.solvers.counters")

    def __init__(self, cell: Cell, source: Source, solver: Any, config: dict[str, Any]) -> None:
        self.cell, self.units = cell, _seeds(config.get("seeds"))
        self._episodes = integer("episodes", cell.settings["episodes"], least=1, most=MAX_EPISODES)
        self.source = source.for_workers()
        self._told = None if (told := getattr(solver, "told", None)) is None else str(told)

    def problem_id(self, seed: int) -> str:
        return self.cell.problem_id

    def blank_row(self, unit: int) -> Row:
        return {
            "trial_id": f"{self.id}-{unit}",
            "cell_id": self.id,
            "problem_id": self.problem_id(unit),
            **self.names(),
            "told": self._told,
            "seed": unit,
            "episodes": self._episodes,
        }

    def problem_row(self, seed: int, facts: Row) -> Row:
        return facts | {"problem_id": self.problem_id(seed), "problem": self.cell.problem.name}

    def fresh_solver(self) -> Any:
        """Built anew for each trial, so that nothing a user's solver keeps can reach another."""
        return self.cell.solver.build()


def totals(episodes: Any, *summed: str) -> Row:
    """What a trial's row says of its episodes."""
    row = {name: int(episodes[name].sum()) for name in ("steps", *summed)}
    if "outcome" in episodes.dtype.names:
        for name, outcome in zip(("goals", "crashes", "timeouts"), OUTCOMES, strict=True):
            row[name] = int(np.count_nonzero(episodes["outcome"] == outcome))
    return row | {"mean_cost": float(episodes["cost"].mean())}


def _seeds(value: object) -> Sequence[int]:
    if not isinstance(value, list):
        return range(integer("seeds", value, least=1, most=MAX_SEEDS))
    if not value:
        raise InputError("seeds must be a count, or a list of at least one seed.")
    return sorted({integer("each entry of seeds", seed, most=MAX_SEED) for seed in value})
