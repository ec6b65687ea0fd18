"""Run one stored trial again from its stored config, and compare."""

import json
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from plansweep.errors import InputError
from plansweep.platform.store import DETAILS, OK, Row, Store
from plansweep.platform.worker import Worker
from plansweep.sweeps.configs import Composer, Config, config_loader
from plansweep.sweeps.plan import make_jobs
from plansweep.sweeps.schemas import STEPS, TRIALS
from plansweep.sweeps.stored_cells import stored_node
from plansweep.sweeps.stored_trials import stored_trial
from plansweep.sweeps.terminal import say

# Exact evaluation may add in another order on other hardware.
_TOLERANCE = 1e-9
# These say where, when and by which code a trial ran.
_UNCOMPARED = ("_id", "seconds", "host", "worker", "code_version", "error")
_HEADLINES = ("regret", "discounted_return", "mean_cost")


def replay(
    out: str, trial_id: str, config_dir: str | None = None, beliefs: str | None = None
) -> bool:
    """True if the trial succeeds again, with the same row and the same episodes.

    Args:
        beliefs: A new Parquet file for a POMDP trial's steps, each with its whole belief.
    """
    store, composer = Store.existing(out), Composer(config_loader(config_dir))
    stored, cell = stored_trial(store, trial_id)
    if beliefs is not None and cell["kind"] != "pomdp":
        raise InputError(f"--beliefs is for POMDPs, and trial {trial_id} is of {cell['problem']}.")
    groups = ("problem", "solver")
    values = json.loads(cell["config"]) | {"seeds": [stored["seed"]]}
    values |= {group: stored_node(composer, store, cell, group) for group in groups}
    values |= {} if beliefs is None else {"keep_beliefs": True}
    (job,), _ = make_jobs([Config(values, {group: cell[group] for group in groups})])
    (fresh,) = Worker().run([(job, [stored["seed"]])])[0].rows

    name = f"Trial {trial_id} ({cell['solver']} on {cell['problem']}, seed {stored['seed']})"
    if fresh["code_version"] != stored["code_version"]:
        say("The code has changed since this trial was stored.")
    if fresh["status"] != OK:
        say(f"{name} fails:\n{fresh['error']}")
        return False
    if stored["status"] != OK:
        say(f"{name} was stored as failed, but succeeds now. Run the sweep again to store it.")
        return False
    own = pc.field("trial_id") == trial_id
    details = {table.name: store.read_details(TRIALS, table, own) for table in TRIALS.details}
    if differences := differences_between(stored | {DETAILS: details}, fresh):
        say(f"{name} DIFFERS in: {', '.join(differences)}")
        return False
    headline = next(column for column in _HEADLINES if fresh.get(column) is not None)
    say(f"{name} matches: {fresh['episodes']:,} episodes, {headline} {fresh[headline]:.9g}")
    if beliefs is not None:
        _save(details[STEPS.name], fresh[DETAILS][STEPS.name]["belief"], beliefs)
    return True


def _save(steps: pa.Table, beliefs: Any, path: str) -> None:
    rows = steps.drop_columns("belief").append_column("belief", pa.array(list(beliefs)))
    try:
        with open(path, "xb") as file:  # noqa: PTH123
            pq.write_table(rows, file, compression="zstd")
    except OSError as error:
        raise InputError(f"--beliefs {path} cannot be created: {error.strerror}.") from None
    say(f"Its {len(rows):,} steps and their beliefs are in {path}")


def differences_between(first: Row, second: Row) -> list[str]:
    """The columns in which two rows of one unit differ, those of their details included.

    The first row's details may be Arrow tables, as they are stored.
    """
    pairs = {
        name: (value, second.get(name))
        for name, value in first.items()
        if not name.endswith(_UNCOMPARED)
        and not name.startswith("_")
        # Older rows lack the columns that were added since.
        and not (value is None and first.get("code_version") != second.get("code_version"))
    }
    for table, rows in second.get(DETAILS, {}).items():
        for name in rows.dtype.names:
            column = first[DETAILS][table][name]
            if isinstance(column, pa.ChunkedArray):
                is_list = pa.types.is_list(column.type)
                if is_list and column.null_count:
                    continue  # Beliefs that were not kept.
                column = (pc.list_flatten(column) if is_list else column).to_numpy()
            pairs[f"{table}.{name}"] = column.ravel(), rows[name].ravel()
    return [name for name, pair in pairs.items() if not _same(*map(np.asarray, pair))]


def _same(first: Any, second: Any) -> bool:
    if first.shape != second.shape:
        return False
    if first.dtype.kind == second.dtype.kind == "f":
        return np.allclose(first, second, rtol=_TOLERANCE, atol=_TOLERANCE, equal_nan=True)
    return np.array_equal(first, second)
