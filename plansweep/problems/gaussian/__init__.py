"""Linear-Gaussian planning problems, for the expected-free-energy search."""

from plansweep.problems.actions import ActionSet
from plansweep.problems.gaussian.cpomdp_bridge import from_cpomdp
from plansweep.problems.gaussian.cue import cue_maze
from plansweep.problems.gaussian.efe_file import read_efe_file
from plansweep.problems.gaussian.models import Coupling, FlatModel, GraphModel, Node, Sensor
from plansweep.problems.gaussian.noise import BoundedNoise, Well
from plansweep.problems.gaussian.problem import Belief, EfeProblem, Preference

__all__ = [
    "ActionSet",
    "Belief",
    "BoundedNoise",
    "Coupling",
    "EfeProblem",
    "FlatModel",
    "GraphModel",
    "Node",
    "Preference",
    "Sensor",
    "Well",
    "cue_maze",
    "from_cpomdp",
    "read_efe_file",
]
