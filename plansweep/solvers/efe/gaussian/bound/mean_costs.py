"""The least that the mean can cost over the steps left, if actions were unconstrained.

It is a quadratic in (μ, 1), from the backward recursion of linear-quadratic control, here in
square-root form. That needs all plans to share the couplings' gains.
"""

from typing import NamedTuple

import numpy as np

from plansweep.problems.checks import Floats
from plansweep.solvers.efe.gaussian.bound.envelope import Envelope


class MeanCosts(NamedTuple):
    """After t steps, the mean will cost ‖least[t] · (μ, 1)‖² + Σ_{s≥t} ‖beyond[s] · (μ_s, 1)‖².

    Here μ is the mean by then, and μ_s that after the step numbered s from 0. Each `beyond` is
    what that step's real action adds to the best unconstrained one's.
    """

    least: list[Floats]
    beyond: list[Floats]


def mean_costs(envelope: Envelope) -> MeanCosts:
    """Where the gains vary from plan to plan, `least` is zero and `beyond` is the whole cost."""
    model, (n, p) = envelope.model, envelope.model.control.shape
    error, least, beyond = envelope.error_rows(), [np.zeros((n + 1, n + 1))], []
    if not envelope.shares_gains:
        return MeanCosts(least * (envelope.horizon + 1), [error] * envelope.horizon)
    moves = np.hstack([model.control, model.dynamics])
    for coupling in envelope.shared_couplings()[::-1]:
        rows = np.vstack([error, least[-1], np.zeros((p, n + 1))])
        # The action's columns come first, so the block after them is what no action can cancel.
        turn, upper = np.linalg.qr(np.column_stack([rows[:, :n] @ coupling @ moves, rows[:, n]]))
        least.append(upper[p:, p:])
        beyond.append(turn[:, :p].T @ rows)
    return MeanCosts(least[::-1], beyond[::-1])
