"""Expected free energy of one plan, in plain NumPy, straight from its definition.

It shares no arithmetic with the kernel, so it can check the kernel's winners.
"""

from typing import NamedTuple

import numpy as np

from plansweep.problems.checks import Floats, require_shape
from plansweep.problems.gaussian.problem import EfeProblem
from plansweep.solvers.efe.kalman import predict, sense


class PlanTerms(NamedTuple):
    """Each step's pragmatic cost and epistemic value, (H,). NaN from the first undefined step."""

    pragmatic: Floats
    epistemic: Floats

    @property
    def g(self) -> float:
        """The plan's score."""
        return float(np.sum(self.pragmatic - self.epistemic))


@np.errstate(all="ignore")
def plan_terms(problem: EfeProblem, plan: Floats) -> PlanTerms:
    """Roll the belief out along `plan`, (H, p). Its actions need not be in the action set."""
    model = problem.model.joint()
    plan = np.asarray(plan, dtype=np.float64)
    require_shape("plan", plan, *plan.shape[:1], model.control.shape[1])
    target, precision = problem.preference.target, problem.preference.precision
    mean, cov = problem.belief.mean, problem.belief.cov
    terms = PlanTerms(np.full(len(plan), np.nan), np.full(len(plan), np.nan))
    for t, action in enumerate(plan):
        try:
            mean, cov = predict(model, mean, cov, action)
            R, S, _, contracted = sense(model, mean, cov)
            epistemic = (_log_det(S) - _log_det(R)) / 2
            if model.info is not None:
                block = np.ix_(model.info, model.info)
                epistemic = (_log_det(cov[block]) - _log_det(contracted[block])) / 2
        except np.linalg.LinAlgError:
            break
        error = model.sensor_matrix @ mean - target
        terms.pragmatic[t] = (error @ precision @ error + np.trace(precision @ S)) / 2
        terms.epistemic[t] = epistemic
        cov = contracted
    return terms


def _log_det(matrix: Floats) -> float:
    """Raises `LinAlgError` unless the matrix is positive definite."""
    return 2 * float(np.sum(np.log(np.diag(np.linalg.cholesky(matrix)))))
