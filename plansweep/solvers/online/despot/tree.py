"""A DESPOT in flat arrays, and how its bounds are backed up.

Every value is weighted: a node b at depth d that n of the K scenarios reach counts n γᵈ / K times
its mean. With l₀ for its default policy's value and λ for the cost of a node,

    lower(b) = max(l₀(b), maxₐ [r(b, a) - λ + Σ lower(b')])
    upper(b) = max(l₀(b), maxₐ [r(b, a) - λ + Σ upper(b')])

where b' runs over the observations after a. `ceiling` is the upper bound without λ.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

ABSENT = -1

_NODE = np.dtype(
    [
        *((name, "f8") for name in ("lower", "upper", "ceiling", "default")),
        *((name, "i4") for name in ("parent", "first_branch", "first_scenario", "scenarios")),
    ]
)
_BRANCH = np.dtype([("reward", "f8"), ("first_child", "i4"), ("children", "i4")])
NODE_BYTES = _NODE.itemsize + _BRANCH.itemsize


class ScenarioTree(NamedTuple):
    """Node 0 is the root. An expanded node has A branches in a row, as a branch has its children.

    Attributes:
        observations: What led to each node.
        states, streams: The scenarios of the nodes that explorations entered lately. Those of other
            nodes are not kept, as their parent's give them again.
        used: How many nodes, branches and scenarios there are.
    """

    nodes: NDArray[Any]
    branches: NDArray[Any]
    observations: NDArray[Any]
    states: NDArray[Any]
    streams: NDArray[np.uint64]
    used: NDArray[np.int64]
    n_actions: int
    cost: float

    def has_room_to_expand(self, scenarios: Any) -> bool:
        return (
            self.used[0] + scenarios * self.n_actions <= len(self.nodes)
            and self.used[1] + self.n_actions <= len(self.branches)
            and self.used[2] + scenarios <= len(self.states)
        )

    def make_room_to_explore(self) -> None:
        """Once half of their room is taken, forget all scenarios but the root's."""
        if 2 * self.used[2] > len(self.states):
            self.used[2] = self.nodes[0]["scenarios"]
            for number in range(1, self.used[0]):
                self.nodes[number]["first_scenario"] = ABSENT

    def add(self, parent: int, scenarios: int, default: float, ceiling: float) -> int:
        number = self.used[0]
        node = self.nodes[number]
        self.used[0] += 1
        node["parent"], node["scenarios"] = parent, scenarios
        node["first_branch"] = node["first_scenario"] = ABSENT
        node["default"] = node["lower"] = default
        node["upper"], node["ceiling"] = max(default, ceiling - self.cost), max(default, ceiling)
        return number

    def bounds_of(self, node: Any, action: int) -> tuple[float, float, float]:
        """An action's lower bound, upper bound and ceiling, which take too much memory to keep."""
        branch = self.branches[node["first_branch"] + action]
        lower = upper = ceiling = branch["reward"]
        for number in range(branch["first_child"], branch["first_child"] + branch["children"]):
            child = self.nodes[number]
            lower, upper = lower + child["lower"], upper + child["upper"]
            ceiling += child["ceiling"]
        return lower - self.cost, upper - self.cost, ceiling

    def back_up(self, number: int) -> None:
        """Bring the bounds of a node and of its ancestors up to date."""
        while number != ABSENT:
            node = self.nodes[number]
            if node["first_branch"] != ABSENT:
                lower = upper = ceiling = node["default"]
                for action in range(self.n_actions):
                    own = self.bounds_of(node, action)
                    lower, upper, ceiling = (
                        max(lower, own[0]),
                        max(upper, own[1]),
                        max(ceiling, own[2]),
                    )
                node["lower"], node["upper"], node["ceiling"] = lower, upper, ceiling
            number = int(node["parent"])

    def most_promising(self, node: Any, wanted_gap: float) -> tuple[int, int]:
        """The action with the highest upper bound, and its child with the most excess uncertainty.

        That is upper - lower - n · `wanted_gap`. The child is `ABSENT` if none has any.
        """
        chosen, highest, child, most = 0, -np.inf, ABSENT, 0.0
        for action in range(self.n_actions):
            upper = self.bounds_of(node, action)[1]
            if upper > highest:
                chosen, highest = action, upper
        branch = self.branches[node["first_branch"] + chosen]
        for number in range(branch["first_child"], branch["first_child"] + branch["children"]):
            other = self.nodes[number]
            excess = other["upper"] - other["lower"] - other["scenarios"] * wanted_gap
            if excess > most:
                child, most = number, excess
        return chosen, child


def new_tree(world: Any, nodes: int, scenarios: int, cost: float) -> ScenarioTree:
    return ScenarioTree(
        np.empty(nodes, _NODE),
        np.empty(nodes, _BRANCH),
        np.empty(nodes, world.observation_dtype),
        np.empty(scenarios, world.state_dtype),
        np.empty(scenarios, np.uint64),
        np.zeros(3, np.int64),
        world.model.n_actions,
        cost,
    )
