"""Light-dark: to stop at the origin, first walk to the light and see where you are."""

import math
from dataclasses import dataclass

from plansweep.problems.checks import floats, number
from plansweep.problems.simulators.draws import Stream, normal
from plansweep.problems.simulators.simulator import CRASHED, FINISHED, RUNNING, Simulator

_STOP = 1
_PRIZE = 10.0


@dataclass(frozen=True)
class LightDark:
    """A state is the position y. Action a moves by a - 1, and the one that does not move stops."""

    mean: float
    spread: float
    light: float
    gamma: float

    told = "the model and its MDP values"

    def start(self, stream: Stream) -> float:
        return self.mean + self.spread * normal(stream)

    def step(self, y: float, action: int, stream: Stream) -> tuple[float, float, int, float]:
        if action == _STOP:
            return (y, _PRIZE, FINISHED, 0.0) if abs(y) < 1 else (y, -_PRIZE, CRASHED, 0.0)
        y += action - 1
        return y, 0.0, RUNNING, y + self.noise(y) * normal(stream)

    def noise(self, y: float) -> float:
        return abs(y - self.light) / math.sqrt(2.0) + 0.01

    def likelihood(self, y: float, action: int, reading: float) -> float:
        sigma = self.noise(y)
        return math.exp(-0.5 * ((reading - y) / sigma) ** 2) / (sigma * math.sqrt(2 * math.pi))

    def upper_bound(self, y: float, steps_left: int) -> float:
        """The value of a position that is known."""
        return _PRIZE * self.gamma ** math.floor(abs(y))

    def position(self, y: float) -> float:
        return y


def light_dark(
    *, mean: float = 2.0, spread: float = 3.0, light: float = 5.0, gamma: float = 0.9
) -> Simulator:
    """The one-dimensional problem of POMDPModels.jl, after Platt and others (2010).

    The position y starts from N(mean, spread²). Stopping earns 10 if |y| < 1, and otherwise -10.
    After a move the agent reads N(y, σ²), with σ = |y - light| / √2 + 0.01.
    """
    gamma = number("gamma", gamma, most=1)
    rules = LightDark(
        float(floats("mean", mean)), number("spread", spread), float(floats("light", light)), gamma
    )
    return Simulator(
        rules,
        actions=["left", "stop", "right"],
        gamma=gamma,
        compiled=True,
        landmarks={"Light": [rules.light], "Goal": [0.0]},
    )
