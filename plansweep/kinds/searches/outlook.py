"""Where an unfinished search stands: its best plan so far, and how far from optimal that can be."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import pyarrow.compute as pc

from plansweep.kinds.searches import SEARCHES, SHARDS
from plansweep.kinds.searches.summary import policy_text
from plansweep.platform.store import OK, Row, Store
from plansweep.solvers.enumeration.certificate import is_ruined
from plansweep.solvers.enumeration.pruning.rounds import Schedule, SearchTask
from plansweep.sweeps.declarations.tables import from_digits

_MOST_LINES = 10


class Standing(NamedTuple):
    """The row of the shard with the best plan so far, and a score that no plan is below."""

    best: Row
    floor: float

    def facts(self) -> dict[str, str]:
        g, plan = self.best["best_g"], policy_text(self.best["best_policy"])
        return {
            "Best so far": f"{plan}  (index {self.best['best_index']})",
            "Score": f"{g:.15g}, not proved: {gap_text(g, self.floor)}",
        }


def gap_text(best_g: float, floor: float) -> str:
    if floor == -math.inf:
        return "with no bound, the optimum may be any amount lower"
    # Rounded up, so that it stays true.
    return f"at most {max(best_g - floor, 0) * 1.005:.3g} above the optimum"


def standings(store: Store, search_ids: Collection[str]) -> dict[str, Standing]:
    """Those of the searches that have no certificate, but some plan with a finite score."""
    unfinished = set(search_ids) - set(store.read(SEARCHES, ["search_id"])["search_id"].to_pylist())
    wanted = pc.field("search_id").isin(list(unfinished)) & (pc.field("status") == OK)
    shards: dict[str, list[Row]] = {}
    for row in store.read(SHARDS, where=wanted).to_pylist() if unfinished else ():
        shards.setdefault(row["search_id"], []).append(from_digits(row))
    found = {}
    for search_id, rows in shards.items():
        if ranked := [row for row in rows if row["best_policy"] and not is_ruined(row["best_g"])]:
            best = min(ranked, key=lambda row: (row["best_g"], row["best_index"]))
            found[search_id] = Standing(best, _floor(rows))
    return found


def _floor(rows: Sequence[Row]) -> float:
    """The lowest bound of the ranges that are still open, or a beam's if that is higher."""
    if rows[0]["left_edges"] is None:
        return -math.inf
    begun = {row["first_plan"] for row in rows if row["first_plan"] < row["stop_plan"]}
    floors = {0: -math.inf}
    for row in rows:
        floors |= zip(map(int, row["left_edges"]), row["left_floors"], strict=False)
    lowest = min((floor for start, floor in floors.items() if start not in begun), default=math.inf)
    return max(lowest, *(row["floor"] for row in rows))


def standing_lines(store: Store, search_ids: Collection[str]) -> list[str]:
    found = list(standings(store, search_ids).items())
    return [
        f"Search {search_id}. " + ". ".join(f"{k}: {v}" for k, v in standing.facts().items()) + "."
        for search_id, standing in found[:_MOST_LINES]
    ]


class SearchOutlook:
    """Follows one round of a pruned search, for the progress display.

    Nearly all plans are bounded in the first second, so their count says nothing. The share done
    is of the work, whose remainder is estimated from how prefixes have branched so far.
    """

    def __init__(self, schedule: Schedule, tasks: Mapping[int, SearchTask]) -> None:
        self._round, self._done, self._floor = schedule.round, schedule.seconds, schedule.floor
        self._best = schedule.ranking[0][0] if schedule.ranking else math.inf
        estimates = {span.start: span.seconds for span in schedule.open}
        self._left = sum(estimates.values())
        self._expected = {n: estimates[x.start] for n, x in tasks.items() if x.start < x.stop}

    def add(self, rows: Sequence[Row]) -> None:
        for row in (row for row in rows if row["status"] == OK):
            self._done += row["nominal_seconds"]
            self._left += sum(row["left_seconds"]) - self._expected.get(row["start"], 0.0)
            self._best = min(self._best, row["best_g"])

    @property
    def share(self) -> float:
        return self._done / (self._done + max(self._left, 0.0)) if self._round > 1 else 0.0

    def describe(self) -> str:
        if self._best == math.inf:
            return f"round {self._round + 1}, looking for a first plan"
        gap = "" if self._floor == -math.inf else f", {gap_text(self._best, self._floor)}"
        work = f"roughly {self.share:.0%} of the work"
        return f"round {self._round + 1}, {work}, best {self._best:.9g}{gap}"
