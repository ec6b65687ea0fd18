"""Partially observable Markov decision processes."""

from plansweep.problems.pomdp.mazes import maze
from plansweep.problems.pomdp.model import Pomdp, pomdp_from_matrices, tiger
from plansweep.problems.pomdp.pomdp_file import read_pomdp_file

__all__ = ["Pomdp", "maze", "pomdp_from_matrices", "read_pomdp_file", "tiger"]
