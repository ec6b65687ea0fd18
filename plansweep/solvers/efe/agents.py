"""Agents in closed loop: a selector acts, the world follows the model, and the filter reads it."""

import time
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from plansweep.errors import InputError
from plansweep.problems.checks import Floats, integer
from plansweep.problems.gaussian import EfeProblem
from plansweep.problems.gaussian.models import JointModel
from plansweep.problems.splitmix import MAX_SEED, normals, words
from plansweep.solvers.efe.gaussian.kalman import KalmanFilter, predict, sensor_noise
from plansweep.solvers.enumeration.selectors import OpenLoop, RecedingHorizon, Selector

MAX_PATH_NUMBERS = 100_000_000

_EPISODE_ROW = np.dtype(
    [
        ("cost", np.float64),
        *((name, np.int64) for name in ("episode", "steps", "work", "step_evals")),
    ]
)


@dataclass(frozen=True)
class Agent:
    """A selector over the exhaustive search of this horizon."""

    selector: ClassVar[Any]
    told: ClassVar[str] = "the model"

    horizon: int

    def __post_init__(self) -> None:
        integer("horizon", self.horizon, least=1)


class RecedingHorizonAgent(Agent):
    selector = RecedingHorizon


class OpenLoopAgent(Agent):
    selector = OpenLoop


@dataclass(frozen=True, eq=False)
class Trial:
    """Structured arrays. Each row of `paths` has an action, and the state and belief it led to."""

    episodes: NDArray[Any]
    paths: NDArray[Any]
    plan_seconds: float
    simulate_seconds: float


def path_row(problem: EfeProblem, episodes: int, max_steps: int) -> np.dtype:
    """The type of one step. A trial keeps all of its steps, so their size is bounded."""
    n, m = len(problem.belief.mean), len(problem.preference.target)
    shapes = {"action": problem.actions.values.shape[1], "state": n, "reading": m, "mean": n}
    vectors = [(name, np.float64, (size,)) for name, size in shapes.items()]
    counts = [(name, np.int64) for name in ("episode", "step", "step_evals")]
    row = np.dtype([*counts, ("cost", np.float64), *vectors, ("cov", np.float64, (n, n))])
    steps = integer("episodes", episodes, least=1) * integer("max_steps", max_steps, least=1)
    if steps * row.itemsize > 8 * MAX_PATH_NUMBERS:
        raise InputError(
            f"episodes × max_steps gives paths of more than {MAX_PATH_NUMBERS:,} numbers a trial. "
            "Use more seeds."
        )
    return row


def run_trial(
    problem: EfeProblem, selector: Selector, *, seed: int, episodes: int = 1, max_steps: int = 20
) -> Trial:
    """Play episodes. A seed gives every selector the same start and the same noise."""
    paths = np.empty((episodes, max_steps), path_row(problem, episodes, max_steps))
    paths["episode"], paths["step"] = np.indices(paths.shape)
    began, planning = time.perf_counter(), 0.0
    for path, word in zip(
        paths, words(integer("seed", seed, most=MAX_SEED), episodes), strict=True
    ):
        planning += _play(problem, selector, word, path)
    rows = np.empty(episodes, _EPISODE_ROW)
    rows["episode"], rows["steps"], rows["cost"] = range(episodes), max_steps, paths["cost"].sum(1)
    rows["work"] = rows["step_evals"] = paths["step_evals"].sum(axis=1)
    return Trial(rows, paths.ravel(), planning, time.perf_counter() - began - planning)


def _play(problem: EfeProblem, selector: Selector, seed: int, path: NDArray[Any]) -> float:
    """Fill in one episode's steps, and return the seconds spent planning."""
    kalman, model = KalmanFilter(problem.model), problem.model.joint()
    belief, preference, C = problem.belief, problem.preference, model.sensor_matrix
    m, n = C.shape
    first, *draws = normals(seed, (len(path) + 1) * (n + m)).reshape(-1, n + m)
    state, planning = problem.true_state, 0.0
    if state is None:
        state = _sample(belief.mean, belief.cov, first[:n])
    selector.reset()
    for step, draw in zip(path, draws, strict=True):
        began, spent = time.perf_counter(), selector.step_evals
        step["action"] = action = selector.select(belief, preference)
        planning += time.perf_counter() - began
        step["state"] = state = _move(model, state, action, draw[:n])
        step["reading"] = _sample(C @ state, sensor_noise(model, state), draw[n:])
        belief = kalman.update(belief, action, step["reading"])
        error = C @ state - preference.target
        step["mean"], step["cov"] = belief.mean, belief.cov
        step["cost"] = error @ preference.precision @ error / 2
        step["step_evals"] = selector.step_evals - spent
    return planning


def _move(model: JointModel, state: Floats, action: Floats, draw: Floats) -> Floats:
    try:
        mean, root = predict(model, state, np.zeros((len(state), 0)), action)
    except np.linalg.LinAlgError:
        raise InputError(f"A noise is not a covariance after the state {state.tolist()}.") from None
    return _sample(mean, root @ root.T, draw)


def _sample(mean: Floats, cov: Floats, draw: Floats) -> Floats:
    """By the symmetric square root, which is unique, and exists for a singular covariance too."""
    variances, axes = np.linalg.eigh(cov)
    if not variances[0] >= -1e-9 * variances[-1]:
        raise InputError(f"A noise is not a covariance at the true state, near {mean.tolist()}.")
    return mean + axes @ (np.sqrt(variances.clip(min=0)) * (draw @ axes))
