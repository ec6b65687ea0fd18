"""Put a UCB search together from its parameters and its problem."""

from typing import Any

import numpy as np

from plansweep.solvers.online.guides import offers
from plansweep.solvers.online.players import OwnPlayer
from plansweep.solvers.online.searching import MOST_TREE_BYTES, new_lottery, new_searcher
from plansweep.solvers.online.setup import PlannerSetup
from plansweep.solvers.online.ucb.branching import ByObservation, new_widening
from plansweep.solvers.online.ucb.search import UcbDecider
from plansweep.solvers.online.ucb.tree import EDGE_BYTES, NODE_BYTES, new_tree

_TABLE_DEPTH = 20
# More than any machine reaches. Memory that a tree does not fill is never touched.
_MOST_SIMS_A_SECOND, _MOST_PYTHON_SIMS_A_SECOND = 5e7, 1e5


def ucb_player(method: Any, setup: PlannerSetup) -> OwnPlayer:
    """A player with the parameters of a `UcbSearch`."""
    world = setup.world.for_search(method.guide_choice)
    guide = world.guide(method.guide_choice, setup.max_steps)
    depth = method.depth or (_TABLE_DEPTH if world.is_table and world.hidden else None)
    searcher, is_compiled, known = new_searcher(method, setup, world, guide, depth)
    n_actions, valued = setup.n_actions, method.leaf != "rollout" and guide is not world.no_guide
    relative = valued and offers(guide, "advantages")
    rolls_out = not (relative or (valued and offers(guide, "heuristic")))
    # The best of a few tries would throw away what a good policy's rollouts have found.
    usual_backup = "mean" if rolls_out and offers(guide, "rollout") else "best"
    histories = method.sims + 1
    if method.seconds is not None:
        rate = _MOST_SIMS_A_SECOND if is_compiled else _MOST_PYTHON_SIMS_A_SECOND
        room = MOST_TREE_BYTES // (NODE_BYTES + EDGE_BYTES * n_actions)
        histories = min(int(method.seconds * rate) + 2, room)
    cucb = getattr(guide, "cucb", None) if method.cucb is None and valued else method.cucb
    tree = new_tree(
        histories,
        n_actions,
        searcher.depth,
        cucb=float(world.reward_scale if cucb is None else cucb),
        relative=relative,
        averaged=relative and world.hidden and not len(searcher.root_memory),
        best_backup=(usual_backup if method.backup == "auto" else method.backup) == "best",
    )
    branching: Any = ByObservation(known)
    if world.is_continuous:
        branching = new_widening(world, histories, known, method.widening, method.widening_power)
    decider = UcbDecider(
        searcher,
        tree,
        branching,
        new_lottery(world.most_states),
        np.zeros(n_actions),
        rolls_out,
        method.choice == "visits",
    )
    return OwnPlayer(world, decider, is_compiled)
