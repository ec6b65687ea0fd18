"""A pruned search as rounds of tasks, each of which follows from the reports of the rounds before.

A task has a budget of work that is counted, never timed. It settles what it can of a range, and
hands back the rest in pieces of about equal work. So the tasks, and with them the winner and the
certificate, are the same however many workers share them, and however often they are interrupted.
"""

import dataclasses
import math
from collections.abc import Iterable
from typing import NamedTuple

from plansweep.solvers.enumeration.certificate import (
    Ranking,
    SearchResult,
    SearchSpace,
    Shard,
    best_of,
    certify,
)

_MOST_PIECES = 64
_MOST_TASKS = 4096
_MOST_OPEN_RANGES = 4 * _MOST_TASKS
# In nominal seconds. Later rounds belong to long searches, which should not fill a table with rows.
_FIRST_BUDGET, _BUDGET_GROWTH, _LAST_BUDGET = 0.1, 1.3, 4.0
LONG_SECONDS = 1.0


class OpenRange(NamedTuple):
    """Policies [start, stop) that are not settled yet.

    Attributes:
        floor: A score that none of them is below, among those that could matter.
        seconds: An estimate of the nominal time that they will take.
    """

    start: int
    stop: int
    floor: float
    seconds: float


class SearchTask(NamedTuple):
    """Settle [start, stop), as far as `seconds` of nominal time go. An empty range is a beam.

    Attributes:
        threshold: The score of the last of the best plans known.
        scale: The size of those plans' terms.
        pieces: The most ranges to hand back.
        target: The threshold as it was when the search proved long enough to repay a costlier
            bound and a wider beam, or None before that.
    """

    start: int
    stop: int
    threshold: float = math.inf
    scale: float = math.inf
    seconds: float = _FIRST_BUDGET
    pieces: int = _MOST_PIECES
    target: float | None = None


class TaskReport(NamedTuple):
    """What a task settled, and what it left. A beam's shard has an empty range and its best plans.

    Attributes:
        seconds: The nominal time that it took.
        scale, floor: A beam's. See `BeamResult`.
    """

    shard: Shard
    left: tuple[OpenRange, ...]
    seconds: float
    scale: float = math.inf
    floor: float = -math.inf


class Schedule:
    """Derives each round's tasks. Call `tasks`, run them, and give `absorb` all their reports.

    Attributes:
        ranking: The best plans known.
        shards: Those of all ranges that are settled, for `certify`.
        open: The ranges that are not, with the lowest floor first.
        seconds: The nominal time that all tasks so far took.
        target: See `SearchTask`.
    """

    def __init__(self, space: SearchSpace) -> None:
        self.space, self.round, self._beam_steps = space, 0, 0
        self.ranking: Ranking = ()
        self.shards: list[Shard] = []
        self.target: float | None = None
        self._needs_a_beam = True
        self.open = [OpenRange(0, space.policies, -math.inf, 0.0)]
        self._scale, self._floor, self.seconds = math.inf, -math.inf, 0.0

    def tasks(self) -> list[SearchTask]:
        """The next round, with the most promising ranges first. It is empty when all is settled."""
        if self._needs_a_beam:
            return [SearchTask(0, 0, self.threshold, target=self.target)]
        seconds = min(_FIRST_BUDGET * _BUDGET_GROWTH ** min(self.round, 100), _LAST_BUDGET)
        room = (_MOST_OPEN_RANGES - len(self.open)) // max(min(len(self.open), _MOST_TASKS), 1)
        pieces = min(max(1 + room, 1), _MOST_PIECES)
        return [
            SearchTask(start, stop, self.threshold, self._scale, seconds, pieces, self.target)
            for start, stop, _, _ in self.open[:_MOST_TASKS]
        ]

    def absorb(self, reports: Iterable[TaskReport]) -> None:
        """Take in reports of the current round, in any order."""
        ordered = sorted(reports, key=lambda report: report.shard.start)
        by_start = {span.start: span for span in self.open}
        for shard, left, seconds, scale, floor in ordered:
            self.seconds += seconds
            if shard.start == shard.stop:
                self._scale = max({self._scale, scale} - {math.inf}, default=math.inf)
                self._floor = max(self._floor, floor)
                self._beam_steps += shard.step_evals
                continue
            self.shards.append(shard)
            known = by_start.pop(shard.start).floor
            by_start |= {x.start: x._replace(floor=max(x.floor, known)) for x in left}
        rankings = [self.ranking, *(report.shard.ranking for report in ordered)]
        self.ranking, self.round = best_of(rankings, self.space.kept), self.round + 1
        self.open = sorted(by_start.values(), key=lambda span: (span.floor, span.start))
        self._needs_a_beam = self.target is None and self._seconds_left > LONG_SECONDS
        if self._needs_a_beam:
            self.target = self.threshold

    def result(self) -> SearchResult:
        """Certify the shards, once no task is left."""
        result = certify(self.space, self.shards)
        return dataclasses.replace(result, step_evals=result.step_evals + self._beam_steps)

    @property
    def threshold(self) -> float:
        return self.ranking[-1][0] if len(self.ranking) == self.space.kept else math.inf

    @property
    def floor(self) -> float:
        """A score that no plan is below, going by the bound."""
        lowest = [span.floor for span in self.open[:1]] + [g for g, _ in self.ranking[:1]]
        return max(self._floor, min(lowest, default=math.inf))

    @property
    def _seconds_left(self) -> float:
        return sum(span.seconds for span in self.open)
