"""Run sweeps from Python, and read result folders as pandas tables."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from plansweep.arguments import run_parser
from plansweep.errors import InputError
from plansweep.platform.store import RUNS, Store, Table
from plansweep.problems.checks import Floats
from plansweep.sweeps.labels import parameters
from plansweep.sweeps.schemas import (
    CELLS,
    EPISODES,
    PATHS,
    PROBLEMS,
    SEARCHES,
    SHARDS,
    SOLUTIONS,
    STEPS,
    TRIALS,
)


@dataclass(frozen=True, eq=False, repr=False)
class Results:
    """The tables of a result folder, as attributes or by name."""

    path: Path | str
    searches: pd.DataFrame
    shards: pd.DataFrame
    trials: pd.DataFrame
    solutions: pd.DataFrame
    problems: pd.DataFrame
    cells: pd.DataFrame
    runs: pd.DataFrame

    @cached_property
    def episodes(self) -> pd.DataFrame:
        """The episodes of `trials`, with their names, seeds and the parameters that vary.

        They can be many, so they are read when first asked for.
        """
        return self._details(EPISODES)

    @cached_property
    def steps(self) -> pd.DataFrame:
        """Each step of the POMDP episodes, read and named as `episodes` is."""
        return self._details(STEPS)

    @cached_property
    def paths(self) -> pd.DataFrame:
        """Each step of the agents' episodes, read and named as `episodes` is."""
        return self._details(PATHS)

    def beliefs(self, trial_id: str, episode: int = 0, *, config_dir: str | None = None) -> Floats:
        """The belief in which each action of a POMDP episode was chosen, (steps, S)."""
        from plansweep.sweeps.beliefs import recover_beliefs

        return recover_beliefs(Store.existing(self.path), trial_id, episode, config_dir)

    def _details(self, table: Table) -> pd.DataFrame:
        ids = pa.array(self.trials["trial_id"].tolist(), pa.string())
        rows = Store.existing(self.path).read_details(TRIALS, table, pc.field("trial_id").isin(ids))
        owners = pc.index_in(rows["trial_id"], ids).to_numpy()
        order = np.argsort(owners, kind="stable")
        varying = [
            name
            for name, column in self.trials.items()
            if "." in str(name) and column.dropna().astype(str).nunique() > 1
        ]
        names = self.trials[["problem", "solver", "seed", *varying]].take(owners[order])
        return pd.concat([rows.take(order).to_pandas(), names.reset_index(drop=True)], axis=1)

    def __getitem__(self, table: str) -> pd.DataFrame:
        if table not in _TABLES:
            raise KeyError(f"There is no table {table!r}. The tables are {', '.join(_TABLES)}.")
        return getattr(self, table)

    def __repr__(self) -> str:
        sizes = ", ".join(f"{len(self[table]):,} {table}" for table in _READ_AT_ONCE)
        return f"<Results in {self.path}: {sizes}>"


_READ_AT_ONCE = ("searches", "shards", "trials", "solutions", "problems", "cells", "runs")
_TABLES = (*_READ_AT_ONCE, "episodes", "steps", "paths")


def run(arguments: Sequence[str] | str) -> Results:
    """Do what `plansweep run` does with these arguments, and load the folder.

    Failed units are rows of the result. Bad input raises `InputError` before any work.
    """
    from plansweep.sweeps.launch import launch

    arguments = shlex.split(arguments) if isinstance(arguments, str) else list(map(str, arguments))
    options = run_parser().parse_intermixed_args(arguments)
    if options.dry_run or options.cfg:
        raise InputError("--dry-run and --cfg give no results. Use them with the command.")
    outcome = launch(options, arguments)
    assert outcome is not None
    return load(outcome.out)


def load(out: str | PathLike[str]) -> Results:
    """Read a result folder, even while a run writes to it. Parameters become columns."""
    store = Store.existing(out)
    # A run stores its cells first, so reading them last finds the cell of every row.
    searches, shards = store.read(SEARCHES).to_pandas(), store.read(SHARDS).to_pandas()
    trials, problems = store.read(TRIALS).to_pandas(), store.read(PROBLEMS).to_pandas()
    solutions = _by_step(store.read(SOLUTIONS).to_pandas())
    cells = store.read(CELLS).to_pandas().drop_duplicates("cell_id").drop(columns="units")
    return Results(
        path=store.path,
        searches=_with_parameters(searches, "search_id", cells),
        shards=_with_parameters(shards, "search_id", cells),
        trials=_with_parameters(trials, "cell_id", cells),
        solutions=_with_parameters(solutions, "solution_id", cells),
        problems=problems,
        cells=_with_parameters(cells, "cell_id", cells).reset_index(drop=True),
        runs=store.read(RUNS).to_pandas().sort_values("started", ignore_index=True),
    )


def _by_step(solutions: pd.DataFrame) -> pd.DataFrame:
    """Finite-horizon values and policies are stored flat, and get their shapes back here."""
    for name in ("values", "policy"):
        column = solutions[name].to_numpy(object, copy=True)
        for row in np.flatnonzero(solutions["horizon"].notna()):
            column[row] = column[row].reshape(-1, int(solutions["states"].iloc[row]))
        solutions[name] = column
    return solutions


def _with_parameters(rows: pd.DataFrame, key: str, cells: pd.DataFrame) -> pd.DataFrame:
    cells = cells[cells["cell_id"].isin(rows[key].unique())]
    settings = [parameters(config) for config in cells["config"]]
    names = dict.fromkeys(name for values in settings for name in values if name not in rows)
    columns = {name: _column([values.get(name) for values in settings]) for name in names}
    by_cell = pd.DataFrame(columns, index=range(len(cells))).set_index(cells["cell_id"])
    return pd.concat([rows, by_cell.reindex(rows[key]).set_index(rows.index)], axis=1)


def _column(values: list[Any]) -> pd.Series:
    """Whole numbers stay whole beside cells that lack the parameter."""
    gappy = {type(value) for value in values} == {int, type(None)}
    return pd.Series(values, dtype="Int64" if gappy else None)
