"""Which diagram, if any, a long search should add to the envelope's bound."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from plansweep.problems.checks import Floats
from plansweep.solvers.efe.gaussian.bound.diagram import Diagram, layers_of_means
from plansweep.solvers.efe.gaussian.bound.envelope import CovarianceBound, Envelope
from plansweep.solvers.efe.gaussian.bound.mean_costs import MeanCosts

MOST_ACTIONS = 1024
# Looking a diagram up slows every step, so it must close this share of the gap to the target.
_WORTHWHILE = 0.15
_LEFT_TO_THE_DIAGRAM = CovarianceBound(np.float64(-np.inf), np.float64(0))


class Tightened(NamedTuple):
    """A diagram, the rest of the bound, and the envelope whose coordinates I both of them use."""

    envelope: Envelope
    rests: list[CovarianceBound]
    diagram: Diagram | None


def tightened(plain: Tightened, costs: MeanCosts, actions: Floats, target: float) -> Tightened:
    """With a diagram that follows a well, or else one of means alone, if either is worth having.

    What a reading says of I is at most what it says of the whole state. Bounding that instead
    overstates the first sharp reading, but counts what the couplings take off exactly, step after
    step. So it is tried too, and is forgiven that one reading when the two are compared.
    """
    envelope, horizon, well = plain.envelope, plain.envelope.horizon, plain.envelope.deepest_well()
    start = np.sum((costs.least[0] @ np.append(envelope.belief.mean, 1.0)) ** 2)
    lowest = start + envelope.lowest_score(plain.rests[0])
    if not np.isfinite(needed := lowest + _WORTHWHILE * (target - lowest)):
        return plain
    means, best = layers_of_means(envelope, costs.beyond, actions, well, target - lowest), plain
    for candidate in [envelope] if envelope.model.info is None else [envelope, envelope.whole()]:
        with suppress(np.linalg.LinAlgError):  # Covariances that are singular outside I.
            if well is not None and candidate.telescopes:
                diagram = Diagram(candidate, means, well)
                forgiven = candidate.first_information - envelope.first_information
                score = start + diagram.lowest - candidate.first_log_det + forgiven
                if score > needed:
                    needed, best = (
                        score,
                        Tightened(candidate, [_LEFT_TO_THE_DIAGRAM] * horizon, diagram),
                    )
    if best is plain and lowest + (diagram := Diagram(envelope, means, None)).lowest > needed:
        return plain._replace(diagram=diagram)
    return best
