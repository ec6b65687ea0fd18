"""Expected free energy of one plan, in plain NumPy, straight from its definition.

It shares no arithmetic with the kernel, so it can check the kernel's winners.
"""

import numpy as np

from plansweep.problems.checks import Floats
from plansweep.problems.gaussian.noise import cholesky
from plansweep.problems.gaussian.problem import EfeProblem
from plansweep.solvers.efe.gaussian.kalman import predict, sensor_noise
from plansweep.solvers.efe.gaussian.roots import condition, log_det


@np.errstate(all="ignore")
def gaussian_terms(problem: EfeProblem, plan: Floats) -> tuple[Floats, Floats]:
    """Each step's pragmatic cost and epistemic value, (H,). NaN from the first undefined step."""
    model = problem.model.joint()
    target, precision = problem.preference.target, problem.preference.precision
    mean, root = problem.belief.mean, problem.belief.root
    costs, values = np.full((2, len(plan)), np.nan)
    for t, action in enumerate(plan):
        try:
            mean, root = predict(model, mean, root, action)
            noise_root = cholesky(sensor_noise(model, mean))
            reading_root, _, contracted = condition(root, model.sensor_matrix, noise_root)
        except np.linalg.LinAlgError:
            break
        before, after = reading_root, noise_root
        if model.info is not None:
            before, after = root[list(model.info)], contracted[list(model.info)]
        error, reading_cov = model.sensor_matrix @ mean - target, reading_root @ reading_root.T
        epistemic = (log_det(before) - log_det(after)) / 2
        if np.isnan(epistemic):
            break
        costs[t] = (error @ precision @ error + np.trace(precision @ reading_cov)) / 2
        values[t] = epistemic
        root = contracted
    return costs, values
