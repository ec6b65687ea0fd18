"""Recheck stored certificates from their shards, with a scorer independent of the kernel."""

import json
from typing import Any

import numpy as np

from plansweep.errors import IncompleteEnumerationError, InputError
from plansweep.kinds.searches import SEARCHES
from plansweep.kinds.searches.job import as_shard, search_row, stored_shards
from plansweep.kinds.searches.searchable import Searchable, searchable
from plansweep.platform.store import Row, Store
from plansweep.solvers.enumeration import Shard
from plansweep.sweeps.config.composing import Composer, config_loader
from plansweep.sweeps.identity.parts import Part
from plansweep.sweeps.results.history import History
from plansweep.sweeps.results.lookup import stored_node
from plansweep.sweeps.terminal import say

TOLERANCE = 1e-9
_FAULTS_SHOWN = 10
# These are recomputed, perhaps on other hardware. Every other column must match exactly.
_RECOMPUTED = ("pragmatic", "epistemic")


def verify(out: str, config_dir: str | None = None) -> bool:
    """Report on every search in a folder. True if there are some, and all are sound."""
    store, composer = Store.existing(out), Composer(config_loader(config_dir))
    stored = [cell for cell in History(store).cells() if cell["kind"] == "search"]
    cells = {cell["cell_id"]: cell for cell in stored if not cell["superseded"]}
    # Their problems are no longer what the configs build.
    older = {cell["cell_id"] for cell in stored} - cells.keys()
    searches = [row for row in store.read(SEARCHES).to_pylist() if row["search_id"] not in older]
    shards = stored_shards(store, list(cells))
    unfinished = sorted(cells.keys() - {search["search_id"] for search in searches})
    if not (searches or unfinished):
        raise InputError(f"{out} holds no searches to verify.")
    sound = not unfinished
    for search in searches:
        search_id = search["search_id"]
        if search_id in cells:
            faults = _faults(composer, store, cells[search_id], search, shards[search_id])
        else:
            faults = ["its config is missing from the cells table"]
        verdict = "FAILED" if faults else f"verified: {search['visited']:,} plans"
        say(f"Search {search_id} ({search['problem']}, horizon {search['horizon']}) {verdict}")
        for fault in faults[:_FAULTS_SHOWN]:
            say(f"  {fault}")
        sound = sound and not faults
    for search_id in unfinished:
        say(f"Search {search_id} ({cells[search_id]['problem']}) has no certificate. Run it again.")
    if older:
        say(f"Left out: {len(older):,} superseded search(es).")
    return sound


def _faults(composer: Composer, store: Store, cell: Row, search: Row, rows: list[Row]) -> list[str]:
    part = Part.from_config(
        "problem", cell["problem"], stored_node(composer, store, cell, "problem")
    )
    if any(row[field] is None for row in rows for field in Shard._fields):
        return ["a shard has an empty value"]
    try:
        problem = searchable(part.build(), json.loads(cell["config"])["solver"]["horizon"])
        merged = search_row(problem, rows)
    except (InputError, IncompleteEnumerationError) as error:
        return [str(error)]
    faults = [fault for row in rows for fault in _rescore(problem, as_shard(row))]
    merged["problem"] = cell["problem"]
    del merged["seconds"]
    return faults + [
        f"{column} is stored as {search[column]}, but the shards give {value}"
        for column, value in merged.items()
        if not _agree(search[column], value, exactly=column not in _RECOMPUTED)
    ]


def _rescore(problem: Searchable, shard: Shard) -> list[str]:
    actions, horizon, _ = problem.space
    faults = []
    for index, g in (shard.best_index, shard.best_g), (shard.runner_up_index, shard.runner_up_g):
        if index >= 0:
            terms = problem.terms(actions.decode(index, horizon))
            # A score can be a small difference of large terms, whose size bounds its rounding.
            if not abs(terms.sum() - g) <= TOLERANCE * np.abs(terms).sum():
                faults.append(
                    f"[{shard.start}, {shard.stop}) scores plan {index} as {g!r}, "
                    f"but the plain scorer gives {float(terms.sum())!r}"
                )
    if shard.best_index < 0:
        first = problem.terms(actions.decode(shard.start, horizon)).sum()
        if np.isfinite(first):
            faults.append(f"[{shard.start}, {shard.stop}) has no winner, but a plan scores {first}")
    return faults


def _agree(stored: Any, merged: Any, *, exactly: bool) -> bool:
    if exactly:
        return json.dumps(stored) == json.dumps(merged)  # As text, so that NaN equals NaN.
    stored = np.array(stored, dtype=float)
    return stored.shape == np.shape(merged) and np.allclose(
        stored, merged, rtol=TOLERANCE, atol=TOLERANCE, equal_nan=True
    )
