"""Discrete active-inference problems, in pymdp's terms, for the expected-free-energy search."""

from plansweep.problems.discrete.aif_file import read_aif_file
from plansweep.problems.discrete.model import DiscreteModel, DiscreteProblem
from plansweep.problems.discrete.pymdp_bridge import from_pymdp
from plansweep.problems.discrete.tasks import t_maze

__all__ = ["DiscreteModel", "DiscreteProblem", "from_pymdp", "read_aif_file", "t_maze"]
