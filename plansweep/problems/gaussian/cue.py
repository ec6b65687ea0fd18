"""The cue task of cpomdp's authors, with their numbers."""

from typing import Any

import numpy as np

from plansweep.problems.actions import ActionSet
from plansweep.problems.checks import floats, integer, number
from plansweep.problems.gaussian.models import Coupling, GraphModel, Node, Sensor
from plansweep.problems.gaussian.noise import Well, checked_width
from plansweep.problems.gaussian.problem import Belief, EfeProblem, Preference

MAX_ACTIONS = 10_000_000


def cue_maze(
    *,
    n_actions: int = 5,
    action_min: float = -2.0,
    action_max: float = 2.0,
    cue_position: float = 1.0,
    cue_width: float = 1.2,
    cue_noise: float = 0.02,
    believed_goal: float = -3.0,
    goal_precision: float = 0.6,
    true_state: Any = None,
) -> EfeProblem:
    """An agent on a line, unsure where its goal is, with a cue that reveals it close by.

    Node 0 is the hidden context. Node 1 is the agent's position and its goal, which follows the
    context. Both readings are the distance to the goal: a dull one that the agent wants at zero,
    and the cue's, which is sharp near `cue_position` and all but ignored by the preference.

    Args:
        n_actions, action_min, action_max: The moves: this many, evenly spaced between these ends.
        cue_position, cue_width: Where the cue is, and how far its sharpness reaches.
        cue_noise: The variance of the cue's reading at its sharpest.
        believed_goal: Where the agent expects its goal at first.
        goal_precision: How strongly it prefers to be at the goal.
        true_state: Where an agent's episodes really start. By default, a draw from the belief.
    """
    n_actions = integer("n_actions", n_actions, least=2, most=MAX_ACTIONS)
    low, high = float(floats("action_min", action_min)), float(floats("action_max", action_max))
    goal = floats("believed_goal", believed_goal)
    cue_noise = number("cue_noise", cue_noise, positive=True)
    goal_precision = number("goal_precision", goal_precision)
    cue = Well(
        dims=(0,),
        centre=floats("cue_position", cue_position)[None],
        width=checked_width("cue_width", cue_width),
        near=np.diag([200.0, cue_noise]),
        far=np.diag([200.0, 200.0]),
    )
    context = Node(np.eye(1), np.diag([0.01]))
    arena = Node(np.eye(2), np.diag([0.0001, 0.01]), Sensor(np.array([[-1.0, 1.0]] * 2), cue))
    link = Coupling(0, 1, np.array([[0.0], [1.0]]), np.diag([1000.0, 0.01]), efe_relevant=True)
    return EfeProblem(
        model=GraphModel(
            nodes=(context, arena),
            couplings=(link,),
            control=np.array([[0.0], [1.0], [0.0]]),
            info_nodes=(0,),
        ),
        belief=Belief(np.array([goal, 0.0, goal]), np.diag([5.0, 0.05, 5.0])),
        preference=Preference(np.zeros(2), np.diag([goal_precision, 0.0001])),
        actions=ActionSet(
            np.linspace(low, high, n_actions)[:, None], f"cue-{n_actions}[{low:g},{high:g}]-v1"
        ),
        true_state=true_state,
    )
