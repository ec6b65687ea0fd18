"""Find one trial of a result folder."""

import pyarrow.compute as pc

from plansweep.errors import InputError
from plansweep.platform.store import Row, Store
from plansweep.sweeps.schemas import CELLS, TRIALS


def stored_trial(store: Store, trial_id: str) -> tuple[Row, Row]:
    """Its row, and its cell's."""
    found = store.read(TRIALS, where=pc.field("trial_id") == trial_id).to_pylist()
    if not found:
        raise InputError(
            f"{store.path} has no trial {trial_id}. See the trial_id column of its trials."
        )
    cells = store.read(CELLS, where=pc.field("cell_id") == found[0]["cell_id"])
    return found[0], cells.to_pylist()[0]
