"""Partially observable Markov decision processes."""

from plansweep.problems.pomdp.alpha_vectors import AlphaVectors
from plansweep.problems.pomdp.mazes import maze
from plansweep.problems.pomdp.model import Pomdp, pomdp_from_matrices, tiger
from plansweep.problems.pomdp.policy_files import read_policy, write_policy
from plansweep.problems.pomdp.pomdp_file import read_pomdp_file
from plansweep.problems.pomdp.writing import write_pomdp_file

__all__ = [
    "AlphaVectors",
    "Pomdp",
    "maze",
    "pomdp_from_matrices",
    "read_policy",
    "read_pomdp_file",
    "tiger",
    "write_policy",
    "write_pomdp_file",
]
