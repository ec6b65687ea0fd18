"""Mazes as text: `#` is a wall, `.` a free cell, `G` a goal and `S` a fixed start."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from plansweep.errors import InputError
from plansweep.problems.splitmix import uniforms

Drawing: TypeAlias = NDArray[np.str_]

MAX_SIDE = 1001
WALL, FREE, GOAL_CELL, START_CELL = _CELLS = "#.GS"

SHIPPED = """
.......
.#.#.#.
.#.#.#.
.#G#...
.###.#.
.....#.
.#.#.#.
"""


def read_drawing(text: str, source: str) -> Drawing:
    """One letter for each cell, indexed [y, x] from the top left."""
    lines = [(n, line.strip()) for n, line in enumerate(text.splitlines(), 1) if line.strip()]
    for number, line in lines:
        if unknown := set(line) - set(_CELLS + _CELLS.lower()):
            raise InputError(
                f"{source}, line {number}: {min(unknown)!r} is not # (a wall), . (a free cell), "
                "G (a goal) or S (the start)."
            )
        if len(line) != len(lines[0][1]):
            raise InputError(
                f"{source}, line {number}: the row has {len(line)} cells, "
                f"but the first has {len(lines[0][1])}."
            )
        if max(len(line), len(lines)) > MAX_SIDE:
            raise InputError(f"{source} is past the limit of {MAX_SIDE:,} cells a side.")
    cells = np.array([list(line.upper()) for _, line in lines], dtype="U1")
    if GOAL_CELL not in cells:
        raise InputError(f"{source} has no goal. Mark one with G.")
    if (starts := np.count_nonzero(cells == START_CELL)) > 1:
        raise InputError(f"{source} has {starts} starts. Keep one S, or none to draw it by seed.")
    return cells


def generate(size: int, seed: int, loops: float) -> Drawing:
    """Rooms at even coordinates, joined by a random spanning tree, with the goal in a corner.

    Args:
        loops: The chance that any other wall between two rooms is opened too.
    """
    from scipy import sparse

    cells = np.full((size, size), WALL)
    cells[::2, ::2] = FREE
    y, x = np.nonzero(np.add.outer(np.arange(size), np.arange(size)) % 2)
    ends = [(y + side * (y % 2)) * size + x + side * (x % 2) for side in (-1, 1)]
    weight, chance = uniforms(seed, 2 * len(x)).reshape(2, -1)
    doors = sparse.csr_array((1 + weight, tuple(np.array(ends, np.int32))), (cells.size,) * 2)
    first, second = sparse.csgraph.minimum_spanning_tree(doors).nonzero()
    cells.flat[(first + second) // 2] = FREE
    cells[y[chance < loops], x[chance < loops]] = FREE
    cells[-1, -1] = GOAL_CELL
    return cells
