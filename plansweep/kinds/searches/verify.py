"""Recheck stored certificates from their shards, with a scorer independent of the kernel."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow.compute as pc

from plansweep.errors import IncompleteEnumerationError, InputError
from plansweep.kinds.searches import PLANS, SEARCHES
from plansweep.kinds.searches.bound_check import bound_faults
from plansweep.kinds.searches.rows import (
    StoredSchedule,
    as_shard,
    certified,
    plan_rows,
    search_row,
    stored_shards,
)
from plansweep.kinds.searches.searchable import Searchable, searchable
from plansweep.kinds.searches.summary import count_text
from plansweep.platform.store import Row, Store
from plansweep.solvers.enumeration import Shard
from plansweep.solvers.enumeration.certificate import PROVED, best_of, is_ruined
from plansweep.sweeps.config.composing import Composer, config_loader
from plansweep.sweeps.declarations.tables import from_digits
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
        verdict = "FAILED" if faults else _verdict(from_digits(search))
        say(f"Search {search_id} ({search['problem']}, horizon {search['horizon']}) {verdict}")
        for fault in faults[:_FAULTS_SHOWN]:
            say(f"  {fault}")
        sound = sound and not faults
    for search_id in unfinished:
        say(f"Search {search_id} ({cells[search_id]['problem']}) has no certificate. Run it again.")
    if older:
        say(f"Left out: {len(older):,} superseded search(es).")
    return sound


def _verdict(search: Row) -> str:
    counts = f"{count_text(search['expected'])} plans"
    if search["nan_plans"] is not None:
        counts += f", {count_text(search['nan_plans'])} known to score NaN"
    return f"verified: {counts}" + (
        "" if search["warrant"] == PROVED else f", but {search['warrant']}"
    )


def _faults(composer: Composer, store: Store, cell: Row, search: Row, rows: list[Row]) -> list[str]:
    part = Part.from_config(
        "problem", cell["problem"], stored_node(composer, store, cell, "problem")
    )
    solver = json.loads(cell["config"])["solver"]
    try:
        options = {key: solver[key] for key in ("horizon", "prune", "top") if key in solver}
        problem = searchable(part.build(), **options)
        result = certified(problem.space, rows)
        merged = search_row(problem, result, rows) | {"problem": cell["problem"]}
        shards = list(map(as_shard, rows))
        best = best_of((s.ranking for s in shards if s.start < s.stop), problem.space.kept)
        faults = [fault for shard in shards for fault in _rescore(problem, shard, set(best))]
    except (InputError, IncompleteEnumerationError) as error:
        return [str(error)]
    del merged["seconds"]
    faults += [
        f"{column} is stored as {search[column]}, but the shards give {value}"
        for column, value in merged.items()
        if not _agree(search[column], value, exactly=column not in _RECOMPUTED)
    ]
    # Releases before pruning stored no plans.
    plans = store.read(PLANS, where=pc.field("search_id") == cell["cell_id"]).to_pylist()
    if "nan_plans" in merged and plans != plan_rows(cell["cell_id"], result):
        faults.append("its rows of the plans table are not the best plans of its shards")
    if problem.space.bound is not None:
        schedule = StoredSchedule(problem.space)
        schedule.catch_up(rows)
        for target in dict.fromkeys([None, schedule.target]):
            faults += bound_faults(problem, best, target)
    return faults


def _rescore(problem: Searchable, shard: Shard, best: set[tuple[float, int]]) -> Iterator[str]:
    """Check the shard's two best plans, and any others that are among the search's `best`."""
    space, name = problem.space, f"[{shard.start}, {shard.stop})"
    for g, index in [*shard.ranking[:2], *best.intersection(shard.further)]:
        terms = problem.terms(space.actions.decode(index, space.horizon))
        # A score can be a small difference of large terms, whose size bounds its rounding.
        rounding = TOLERANCE * np.abs(terms).sum() + space.horizon * problem.resolution
        if not (abs(terms.sum() - g) <= rounding or is_ruined(g)):
            plain = float(terms.sum())
            yield f"{name} scores plan {index} as {g!r}, but the plain scorer gives {plain!r}"
    if shard.best_index < 0 and space.bound is None:
        first = problem.terms(space.actions.decode(shard.start, space.horizon)).sum()
        if np.isfinite(first):
            yield f"{name} has no winner, but a plan scores {first}"


def _agree(stored: Any, merged: Any, *, exactly: bool) -> bool:
    if exactly:
        return json.dumps(stored) == json.dumps(merged)  # As text, so that NaN equals NaN.
    stored = np.array(stored, dtype=float)
    return stored.shape == np.shape(merged) and np.allclose(
        stored, merged, rtol=TOLERANCE, atol=TOLERANCE, equal_nan=True
    )
