"""A trial: one planner's episodes from one seed."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plansweep.problems.checks import flag, integer
from plansweep.problems.pomdp.model import CRASH, GOAL, Pomdp
from plansweep.problems.splitmix import MAX_SEED, words
from plansweep.solvers.counters import COUNTERS, OUTCOMES, new_counters
from plansweep.solvers.kernels import running_seconds
from plansweep.solvers.pomdp.episodes import Episode, play
from plansweep.solvers.pomdp.evaluation import Evaluator
from plansweep.solvers.pomdp.lengths import checked_lengths
from plansweep.solvers.pomdp.planner import Planner
from plansweep.solvers.pomdp.setup import Setup
from plansweep.solvers.stream import new_stream

_EPISODE_ROW = np.dtype(
    [
        *((name, np.float64) for name in ("cost", "reward", "discounted_return", "excess_steps")),
        *((name, np.int64) for name in ("episode", "steps", "first_observation", *COUNTERS)),
        ("outcome", np.array(OUTCOMES).dtype),
    ]
)


@dataclass(frozen=True, eq=False)
class Trial:
    """Structured arrays, for `pandas.DataFrame`. No time here includes compilation."""

    episodes: NDArray[Any]
    steps: NDArray[Any]
    plan_seconds: float
    simulate_seconds: float


def run_trial(
    problem: Pomdp | Evaluator,
    planner: Planner,
    *,
    seed: int,
    episodes: int = 1,
    max_steps: int | None = None,
    keep_beliefs: bool = False,
) -> Trial:
    """Play episodes. A seed gives every planner the same start in each of them.

    Args:
        max_steps: By default, enough to leave under 0.1% of the discount's weight.
    """
    evaluator = problem if isinstance(problem, Evaluator) else Evaluator(problem)
    model, keep = evaluator.model, flag("keep_beliefs", keep_beliefs)
    episodes, max_steps = checked_lengths(model, episodes, max_steps, keep)
    seeds = words(integer("seed", seed, most=MAX_SEED), 2 * episodes).reshape(episodes, 2)
    rows, played, seconds = np.zeros(episodes, _EPISODE_ROW), [], 0.0
    for number, (world, own) in enumerate(seeds):
        setup = Setup(model, evaluator, max_steps, new_stream(own), new_counters())
        player, began = planner.player(setup), running_seconds()
        played.append(play(evaluator.tables, player, new_stream(world), setup.clock, keep))
        seconds += running_seconds() - began
        for name in COUNTERS:
            rows[name][number] = setup.counters[name]
    steps = _steps(model, played, keep)
    _describe(rows, model, played, steps)
    plan_seconds = sum(episode.plan_seconds for episode in played)
    return Trial(rows, steps, plan_seconds, seconds - plan_seconds)


def _steps(model: Pomdp, played: list[Episode], keep_beliefs: bool) -> NDArray[Any]:
    logged = np.concatenate([episode.steps for episode in played])
    fields = [("episode", "i8"), ("step", "i8"), *logged.dtype.descr, ("reward", "f8")]
    steps = np.empty(len(logged), fields + [("belief", "f8", model.n_states)] * keep_beliefs)
    for name in logged.dtype.names or ():
        steps[name] = logged[name]
    if keep_beliefs:
        steps["belief"] = np.concatenate([episode.beliefs for episode in played])
    lengths = np.array([len(episode.steps) for episode in played])
    ends = lengths.cumsum()
    steps["episode"] = np.arange(len(played)).repeat(lengths)
    steps["step"] = np.arange(len(steps)) - (ends - lengths).repeat(lengths)
    state, action, reached = steps["state"], steps["action"], np.roll(steps["state"], -1)
    reached[ends - 1] = [episode.last_state for episode in played]
    if model.realised_reward is None:
        steps["reward"] = model.mdp.rewards[state, action]
    else:
        steps["reward"] = model.realised_reward(state, action, reached, steps["observation"])
    return steps


def _describe(rows: NDArray[Any], model: Pomdp, played: list[Episode], steps: Any) -> None:
    """Fill in each episode's row from its steps."""
    last, owner = np.array([episode.last_state for episode in played]), steps["episode"]
    rows["episode"], rows["steps"] = np.arange(len(rows)), np.bincount(owner)
    rows["first_observation"] = [episode.first_observation for episode in played]
    rows["outcome"] = np.select([last == GOAL, last == CRASH], OUTCOMES[:2], OUTCOMES[2])
    rows["reward"] = np.bincount(owner, steps["reward"])
    rows["cost"] = 0.0 - rows["reward"]
    discounts = np.cumprod([1.0, *[model.mdp.gamma] * (rows["steps"].max() - 1)])
    rows["discounted_return"] = np.bincount(owner, steps["reward"] * discounts[steps["step"]])
    rows["excess_steps"] = np.nan
    if model.route_lengths is not None:
        shortest = model.route_lengths[steps["state"][steps["step"] == 0]]
        rows["excess_steps"] = np.where(last == GOAL, rows["steps"] - shortest, np.nan)
