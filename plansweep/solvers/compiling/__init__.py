"""Compile plain Python objects and functions, a user's among them, once for each machine.

`pack(thing)` gives an object's twin that Numba can use, with its attributes and its methods.
`compiled(function)` gives a kernel, which can take such twins. Neither needs a decorator.
"""

from plansweep.solvers.compiling.packing import compiled, pack

__all__ = ["compiled", "pack"]
