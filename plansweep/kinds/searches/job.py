"""An exhaustive search as a job: block ranges as units, merged into a certificate."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from typing import Any, Self

import pyarrow.compute as pc

from plansweep.digest import digest
from plansweep.errors import IncompleteEnumerationError
from plansweep.kinds.searches import SEARCHES, SHARDS
from plansweep.kinds.searches.searchable import Searchable, searchable
from plansweep.platform.store import OK, Row, Store
from plansweep.problems.gaussian import EfeProblem
from plansweep.problems.objective import StepProblem
from plansweep.solvers.efe import EfeSettings
from plansweep.solvers.enumeration import Shard, certify
from plansweep.solvers.enumeration.tiling import Tiling
from plansweep.sweeps.identity.cells import Cell
from plansweep.sweeps.identity.sources import Source
from plansweep.sweeps.running.job import SweepJob

# Short enough to lose little in a crash. Long searches take the longer, to keep their rows few.
_SHARD_SECONDS = (0.1, 1.0)
_SHARDS_WANTED = 2000


class SearchJob(SweepJob):
    """A unit is the start of a block range. Blocks never depend on the workers."""

    noun = "plans"
    needs = "a Gaussian problem, such as cue_maze or efe_file, or a StepProblem"

    def __init__(
        self, cell: Cell, source: Source, solver: EfeSettings, config: dict[str, Any]
    ) -> None:
        super().__init__(cell, source, solver, config)
        self._space, self._tiling = (search := self._search(solver.horizon)).space, search.tiling
        self._block_size = solver.block_size or _default_block_size(self._tiling)
        self.units = range(0, self._tiling.policies, self._block_size)

    @staticmethod
    def takes_problem(problem: object) -> bool:
        return isinstance(problem, EfeProblem | StepProblem)

    @staticmethod
    def takes_solver(solver: object) -> bool:
        return isinstance(solver, EfeSettings)

    def _search(self, horizon: int) -> Searchable:
        return self.source.derived(searchable, horizon)

    def weight(self, unit: int) -> int:
        return min(self._block_size, self._tiling.policies - unit)

    @property
    def total_weight(self) -> int:
        return self._tiling.policies

    @property
    def seconds_per_weight(self) -> float:
        # A block smaller than a tile still costs a whole one.
        return self._tiling.seconds_per_policy * max(self._tiling.size / self._block_size, 1)

    def blank_row(self, unit: int) -> Row:
        # No nulls: one would make pandas turn a column of indices into floats.
        stop = unit + self.weight(unit)
        empty = Shard(unit, stop, -1, -1, 0, 0, math.nan, math.nan, self._space.fingerprint)
        return {"search_id": self.id} | empty._asdict()

    def prepare(self) -> Callable[[int], Row]:
        shard_of = self._search(self._space.horizon).scorer()
        shard_of(0, 1)  # Keeps compiling out of `seconds`.

        def score(start: int) -> Row:
            began = time.perf_counter()
            shard = shard_of(start, start + self.weight(start))
            return shard._asdict() | {"seconds": time.perf_counter() - began}

        return score

    @classmethod
    def finish(cls, jobs: Sequence[Self], store: Store, run_id: str) -> list[str]:
        shards = stored_shards(store, [job.id for job in jobs])
        rows, faults = [], []
        for job in jobs:
            try:
                row = search_row(job._search(job._space.horizon), shards[job.id])
            except IncompleteEnumerationError as error:
                faults.append(f"Search {job.id}: {error}")
                continue
            rows.append(row | job.names() | {"search_id": job.id, "run_id": run_id})
        store.commit(SEARCHES, rows)
        return faults


def _default_block_size(tiling: Tiling) -> int:
    shortest, longest = _SHARD_SECONDS
    total = tiling.policies * tiling.seconds_per_policy
    seconds = min(max(total / _SHARDS_WANTED, shortest), longest)
    return tiling.size * math.ceil(seconds / (tiling.size * tiling.seconds_per_policy))


def stored_shards(store: Store, search_ids: Collection[str]) -> dict[str, list[Row]]:
    """The finished shards of each search, in index order."""
    wanted = pc.field("search_id").isin(list(search_ids)) & (pc.field("status") == OK)
    columns = ["search_id", "status", "seconds", *Shard._fields]
    shards = defaultdict(list)
    for row in store.read(SHARDS, columns, wanted).to_pylist() if search_ids else []:
        shards[row["search_id"]].append(row)
    return shards


def as_shard(row: Row) -> Shard:
    return Shard._make(row[field] for field in Shard._fields)


def search_row(search: Searchable, rows: list[Row]) -> Row:
    """Certify stored shards, and give the columns of `searches` that follow from them."""
    shards = [as_shard(row) for row in rows]
    result = certify(search.space, shards)
    certificate = result.certificate
    return {
        "horizon": certificate.horizon,
        "n_actions": certificate.n_actions,
        "best_index": result.best_index,
        "runner_up_index": result.runner_up_index,
        "best_g": result.best_g,
        "runner_up_g": result.runner_up_g,
        "margin": result.margin,
        "best_policy": result.best_policy.tolist(),
        **search.columns(result.best_policy),
        "warrant": certificate.warrant,
        "action_version": certificate.action_version,
        "fingerprint": certificate.fingerprint,
        "shards_digest": digest(shards),
        "expected": certificate.expected,
        "visited": certificate.visited,
        "shards": len(shards),
        "step_evals": result.step_evals,
        "nominal_step_evals": float(result.nominal_step_evals),
        "seconds": math.fsum(row["seconds"] or 0.0 for row in rows),
    }


JOB = SearchJob
