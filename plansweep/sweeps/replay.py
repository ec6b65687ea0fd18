"""Run one stored trial again from its stored config, and compare."""

import json
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plansweep.errors import InputError
from plansweep.platform.store import Store
from plansweep.platform.tables import DETAILS, OK, Row
from plansweep.platform.worker import Worker
from plansweep.sweeps.configs import Composer, Config, config_loader
from plansweep.sweeps.plan import make_jobs
from plansweep.sweeps.schemas import CELLS, EPISODES, TRIALS
from plansweep.sweeps.stored_cells import stored_node
from plansweep.sweeps.terminal import say

# Exact evaluation may add in another order on other hardware.
_TOLERANCE = 1e-9
# These say where, when and by which code a trial ran.
_UNCOMPARED = ("_id", "seconds", "host", "worker", "code_version", "error")


def replay(out: str, trial_id: str, config_dir: str | None = None) -> bool:
    """True if the trial succeeds again, with the same row and the same episodes."""
    store, composer = Store.existing(out), Composer(config_loader(config_dir))
    found = store.read(TRIALS, where=pc.field("trial_id") == trial_id).to_pylist()
    if not found:
        raise InputError(f"{out} has no trial {trial_id}. See the trial_id column of its trials.")
    stored = found[0]
    cell = store.read(CELLS, where=pc.field("cell_id") == stored["cell_id"]).to_pylist()[0]
    groups = ("problem", "solver")
    values = json.loads(cell["config"]) | {"seeds": [stored["seed"]]}
    values |= {group: stored_node(composer, store, cell, group) for group in groups}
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
    episodes = store.read_details(TRIALS, EPISODES, where=pc.field("trial_id") == trial_id)
    differences = _differences(stored, fresh, episodes)
    if differences:
        say(f"{name} DIFFERS in: {', '.join(differences)}")
    else:
        say(f"{name} matches: {len(episodes):,} episodes, regret {fresh['regret']:.9g}")
    return not differences


def _differences(stored: Row, fresh: Row, episodes: pa.Table) -> list[str]:
    pairs = {
        name: (stored[name], fresh.get(name)) for name in stored if not name.endswith(_UNCOMPARED)
    }
    for name in fresh[DETAILS][EPISODES.name].dtype.names:
        pairs[f"episodes.{name}"] = episodes[name].to_pylist(), fresh[DETAILS][EPISODES.name][name]
    return [name for name, pair in pairs.items() if not _same(*map(np.asarray, pair))]


def _same(stored: Any, fresh: Any) -> bool:
    if stored.shape != fresh.shape:
        return False
    if stored.dtype.kind == fresh.dtype.kind == "f":
        return np.allclose(stored, fresh, rtol=_TOLERANCE, atol=_TOLERANCE, equal_nan=True)
    return np.array_equal(stored, fresh.astype(str) if fresh.dtype.kind == "S" else fresh)
