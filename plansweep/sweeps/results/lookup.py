"""Find single trials in a result folder, and rebuild the problem and the solver of a cell."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pyarrow.compute as pc

from plansweep.errors import InputError
from plansweep.platform.store import DETAILS, Row, Store
from plansweep.sweeps.config.composing import Composer, quoted
from plansweep.sweeps.declarations.kind import declared
from plansweep.sweeps.results.history import History, input_files


def stored_trials(store: Store, trial_ids: Sequence[str]) -> dict[str, Row]:
    """The rows of those that are stored, each with its details as Arrow tables."""
    trials, wanted = declared("trials"), pc.field("trial_id").isin(trial_ids)
    details = {part.name: store.read_details(trials, part, wanted) for part in trials.details}
    rows = {row["trial_id"]: row for row in store.read(trials, where=wanted).to_pylist()}
    for trial_id, row in rows.items():
        own = pc.field("trial_id") == trial_id
        row[DETAILS] = {name: table.filter(own) for name, table in details.items()}
    return rows


def stored_trial(store: Store, trial_id: str) -> tuple[Row, Row]:
    """One trial's row with its details, and its cell's row."""
    if (trial := stored_trials(store, [trial_id]).get(trial_id)) is None:
        raise InputError(
            f"{store.path} has no trial {trial_id}. See the trial_id column of its trials."
        )
    return trial, History(store).requests(trial["cell_id"])[0]


def stored_node(composer: Composer, store: Store, cell: Row, group: str) -> dict[str, Any]:
    """The group's config, with its stored parameters and its stored copies of input files.

    The function to call comes from the config of that name here, never from the folder, so
    checking someone else's results runs no code that they chose.
    """
    name = cell[group]
    if name not in composer.loader.get_group_options(group):
        raise InputError(
            f"{group}={name} is not a known config. Give its --config-dir, if it has one."
        )
    config, _ = composer.base((f"{group}={quoted(name)}",))
    node = json.loads(cell["config"])[group] | {"_target_": config[group]["_target_"]}
    for key, copy in input_files(cell).items():
        if key.startswith(f"{group}."):
            node[key.partition(".")[2]] = str(store.on_disk(f"inputs/{Path(copy).name}"))
    return node
