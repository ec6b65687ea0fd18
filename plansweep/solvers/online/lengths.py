"""How long an episode lasts by default, and the limits on a trial's size."""

import math
from typing import Any

from plansweep.errors import InputError
from plansweep.problems.checks import integer
from plansweep.problems.pomdp import Pomdp
from plansweep.problems.simulators import Simulator
from plansweep.problems.ssp import SspModel

MAX_STEPS = 10_000_000
PARTICLES, MAX_PARTICLES = 2000, 10_000_000
MAX_KEPT_CHANCES = 100_000_000
_WEIGHT_LEFT = 0.001
_USUAL_STEPS = 100
_UNDISCOUNTED_STEPS_TO_END = 1000


def default_max_steps(gamma: float, horizon: int | None, can_end: bool) -> int:
    """The problem's own horizon, or else the first n for which γⁿ is under 0.1%.

    Where an episode can end, a steep discount must not deny it the time to.
    """
    if horizon is not None:
        return horizon
    if gamma == 1:
        return _UNDISCOUNTED_STEPS_TO_END if can_end else _USUAL_STEPS
    steps = math.floor(math.log(_WEIGHT_LEFT) / math.log(gamma)) + 1 if gamma else 1
    if steps > MAX_STEPS:
        raise InputError(
            f"At a discount of {gamma}, an episode needs {steps:,} steps to cover 99.9% of its "
            f"weight, past the limit of {MAX_STEPS:,}. Give max_steps."
        )
    return max(steps, _USUAL_STEPS) if can_end else steps


def checked_particles(particles: int | None) -> int:
    return integer(
        "particles", PARTICLES if particles is None else particles, least=1, most=MAX_PARTICLES
    )


def checked_lengths(
    model: Any, episodes: int, max_steps: int | None, keep: bool
) -> tuple[int, int]:
    """A trial's episodes, and the steps of each. It keeps all its steps, so they are bounded."""
    if max_steps is None:
        if isinstance(model, SspModel):
            max_steps = model.rules.horizon
        elif isinstance(model, Simulator):
            max_steps = default_max_steps(model.gamma, model.horizon, can_end=True)
        else:
            mdp = model.mdp if isinstance(model, Pomdp) else model
            max_steps = default_max_steps(mdp.gamma, mdp.horizon, mdp.endings is not None)
    max_steps = integer("max_steps", max_steps, least=1, most=MAX_STEPS)
    if integer("episodes", episodes, least=1) * max_steps > MAX_STEPS:
        raise InputError(f"episodes × max_steps is past {MAX_STEPS:,} a trial. Use more seeds.")
    if (
        keep
        and isinstance(model, Pomdp)
        and episodes * max_steps * model.n_states > MAX_KEPT_CHANCES
    ):
        raise InputError(
            f"keep_beliefs would store more than {MAX_KEPT_CHANCES:,} numbers a trial. Leave it "
            "off: any episode's beliefs can be recovered from its steps."
        )
    return int(episodes), max_steps
