"""Carry out one task of a pruned search."""

import math
import random
from collections.abc import Callable
from itertools import pairwise

from plansweep.solvers.enumeration.certificate import Ranking, SearchSpace, Shard, best_of
from plansweep.solvers.enumeration.pruning.beam import beam_search, digits_of, rescored
from plansweep.solvers.enumeration.pruning.descent import Descent
from plansweep.solvers.enumeration.pruning.nodes import Advancing, require_precision
from plansweep.solvers.enumeration.pruning.rounds import OpenRange, SearchTask, TaskReport
from plansweep.solvers.enumeration.tiling import Tiling

# The share of its budget after which a task asks whether pruning pays.
_TRIAL_SHARE = 0.1
# Where it does not, scoring every plan goes on for this many times as long as the trial took.
_WHOLE_PER_TRIAL = 12
_LONG_BEAM_CALLS = 8
_BEAM_CHILDREN = 2**23
_SAMPLED_PREFIXES = 32


def run_task(
    task: SearchTask,
    expander: Advancing,
    space: SearchSpace,
    tiling: Tiling,
    score_whole: Callable[[int, int], Shard] | None,
) -> TaskReport:
    """Settle the start of the task's range.

    Args:
        score_whole: The exhaustive kernel, if the policies are few enough for it. It is the
            faster where little can be pruned.
    """
    call_seconds = expander.lanes * tiling.seconds_per_prefix
    if task.start == task.stop:
        return _beam_report(task, expander, space, tiling)
    budget = task.seconds / call_seconds
    descent = Descent(expander, space, task.start, task.stop, task.threshold, task.scale)
    descent.run(_TRIAL_SHARE * budget)
    if score_whole is not None and (rest := descent.unsettled(1, call_seconds)):
        start, stop, floor, seconds = rest[0]
        if seconds > (stop - start) * tiling.seconds_per_policy:
            spent = descent.calls * call_seconds
            size = math.ceil(
                max(task.seconds, _WHOLE_PER_TRIAL * spent) / tiling.seconds_per_policy
            )
            tail = score_whole(start, min(-(-(start + size) // tiling.size) * tiling.size, stop))
            shard = _joined(descent.settled(), tail, expander, space)
            left = _evenly(tail.stop, task, floor, size, tiling)
            return TaskReport(shard, left, spent + tail.visited * tiling.seconds_per_policy)
    descent.run(budget)
    # A descent that merges overruns its budget, and each piece would take as long again.
    pieces = min(math.ceil(2 * descent.calls_left() / max(budget, descent.calls)) + 1, task.pieces)
    left = tuple(descent.unsettled(pieces, call_seconds))
    return TaskReport(descent.settled(), left, descent.calls * call_seconds)


def _beam_report(
    task: SearchTask, expander: Advancing, space: SearchSpace, tiling: Tiling
) -> TaskReport:
    calls = 1 if task.target is None else _LONG_BEAM_CALLS
    width = max(calls * expander.lanes, min(4 * space.kept, _BEAM_CHILDREN // expander.n_actions))
    found = beam_search(expander, space, width)
    shard = Shard.ranking_of(
        found.ranking,
        start=0,
        stop=0,
        visited=0,
        step_evals=found.step_evals,
        fingerprint=space.fingerprint,
    )
    seconds = found.step_evals * tiling.seconds_per_prefix
    return TaskReport(shard, (), seconds, found.scale, found.floor)


def _joined(head: Shard, tail: Shard, expander: Advancing, space: SearchSpace) -> Shard:
    """A pruned shard and the exhaustive one after it, with all scores from the pruned program."""
    require_precision(tail.best_g)
    again = rescored(expander, space, [index for _, index in tail.ranking])
    return Shard.ranking_of(
        best_of([head.ranking, again], space.kept),
        start=head.start,
        stop=tail.stop,
        visited=head.visited + tail.visited,
        bounded=head.bounded,
        merged=head.merged,
        nan_plans=head.nan_plans + tail.nan_plans,
        threshold=head.threshold,
        step_evals=head.step_evals + tail.step_evals,
        fingerprint=space.fingerprint,
    )


def _evenly(
    start: int, task: SearchTask, floor: float, size: int, tiling: Tiling
) -> tuple[OpenRange, ...]:
    """The rest of a task's range, in equal pieces of at least `size` if it has that many.

    They end where tiles do, since the exhaustive kernel pays in full for a part of one.
    """
    rest = task.stop - start
    pieces = max(min(rest // size, task.pieces), 1)
    cuts = ((start + rest * i // pieces) // tiling.size * tiling.size for i in range(pieces))
    edges = sorted({start, *(cut for cut in cuts if cut > start), task.stop})
    return tuple(
        OpenRange(a, b, floor, (b - a) * tiling.seconds_per_policy) for a, b in pairwise(edges)
    )


def sample_completions(expander: Advancing, space: SearchSpace, known: Ranking) -> Ranking:
    """Test the bound on good completions of seeded prefixes, and return the best plans seen.

    A prefix follows a `known` plan or a random one, and then turns off it. Its completions are
    those of a beam, which holds all of them once few steps are left.

    Raises:
        InputError: If a completion scores below the bound.
    """
    draws, rankings = random.Random(0), []
    for sample in range(_SAMPLED_PREFIXES):
        follows_known = known and sample % 4 < 2
        plan = draws.choice(known)[1] if follows_known else draws.randrange(space.policies)
        prefix = digits_of(plan, space)[: sample // 2 and draws.randrange(space.horizon)]
        prefix[-1:] = [draws.randrange(len(space.actions)) for _ in prefix[-1:]]
        found = beam_search(expander, space, expander.lanes, prefix, trust_bound=sample % 2 == 0)
        rankings.append(found.ranking)
    return best_of(rankings, space.kept)
