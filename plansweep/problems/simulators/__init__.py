"""Problems that are given by a step function, and need not fit in a table."""

from plansweep.problems.simulators.draws import categorical, integer, normal, uniform
from plansweep.problems.simulators.light_dark_domain import light_dark
from plansweep.problems.simulators.rocks.domain import rock_sample
from plansweep.problems.simulators.simulator import CRASHED, FINISHED, RUNNING, Simulator
from plansweep.problems.simulators.tracks.domain import racetrack

__all__ = [
    "CRASHED",
    "FINISHED",
    "RUNNING",
    "Simulator",
    "categorical",
    "integer",
    "light_dark",
    "normal",
    "racetrack",
    "rock_sample",
    "uniform",
]
