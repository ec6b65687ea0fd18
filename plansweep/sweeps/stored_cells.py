"""Rebuild a cell's problem and solver from a result folder."""

import json
from pathlib import Path
from typing import Any

from plansweep.errors import InputError
from plansweep.platform.store import Row, Store
from plansweep.sweeps.cells import FILE_KEYS
from plansweep.sweeps.configs import Composer, quoted


def stored_node(composer: Composer, store: Store, cell: Row, group: str) -> dict[str, Any]:
    """The group's config, with its stored parameters and its stored copies of input files.

    The function to call comes from the config of that name here, never from the folder, so
    checking someone else's results runs no code that they chose.
    """
    name = cell[group]
    if name not in composer.loader.get_group_options(group):
        raise InputError(f"{group}={name} is not a known config. Give its --config-dir.")
    config, _ = composer.base((f"{group}={quoted(name)}",))
    node = json.loads(cell["config"])[group] | {"_target_": config[group]["_target_"]}
    if group == "problem":
        copies = json.loads(cell["input_files"])
        for key in FILE_KEYS:
            if node.get(key) is not None:
                node[key] = str(store.on_disk(f"inputs/{Path(copies.get(key, '')).name}"))
    return node
