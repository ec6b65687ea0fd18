"""Trials that are calls of a user's function, or jobs of a user's Hydra application."""

import json
from typing import Any

from plansweep.sweeps.declarations.kind import Kind
from plansweep.sweeps.declarations.tables import TEXT, Additions


def _spread(trials: Any) -> Any:
    """Returned text becomes columns, and a folder of functions loses the other kinds' columns."""
    returned = [json.loads(text) if isinstance(text, str) else None for text in trials["returned"]]
    dicts = [each if isinstance(each, dict) else {} for each in returned]
    for name in dict.fromkeys(k for each in dicts for k, v in each.items() if isinstance(v, str)):
        if name not in trials or trials[name].isna().all():
            trials[name] = [each.get(name) for each in dicts]
    if (
        len(trials)
        and trials["facts_version"].isna().all()
        and trials["simulate_seconds"].isna().all()
    ):
        return trials[[name for name in trials if name == "error" or trials[name].notna().any()]]
    return trials


KIND = Kind(
    __name__,
    name="function",
    title="Functions",
    order=5,
    tables=(Additions("trials", [("returned", TEXT)]),),
    own_names=True,
    on_load={"trials": _spread},
)
