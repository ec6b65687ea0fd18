"""Expected free energy in 80-digit arithmetic, by the textbook's covariance equations."""

import mpmath
import numpy as np
from mpmath import matrix

from plansweep.problems.gaussian import Well


def exact(array):
    return matrix(np.asarray(array).tolist())


def _noise(noise, state):
    if not isinstance(noise, Well):
        return exact(noise)
    distance = sum((state[d] - c) ** 2 for d, c in zip(noise.dims, noise.centre, strict=True))
    depth = 1 - mpmath.exp(-distance / (2 * mpmath.mpf(noise.width) ** 2))
    return exact(noise.near) + (exact(noise.far) - exact(noise.near)) * depth


def _block(cov, rows):
    return matrix([[cov[i, j] for j in rows] for i in rows])


def _condition(mean, cov, rows, noise, reading):
    gain = cov * rows.T * (rows * cov * rows.T + noise) ** -1
    return mean + gain * (reading - rows * mean), cov - gain * rows * cov


@mpmath.workdps(80)
def roll_out(problem, plan, readings=None):
    """A plan's score, and the last mean and covariance. With `readings`, they are filtered."""
    model = problem.model.joint()
    A, B, C = map(exact, (model.dynamics, model.control, model.sensor_matrix))
    mean, cov = exact(problem.belief.mean), exact(problem.belief.cov)
    precision, info, g = exact(problem.preference.precision), model.info or range(A.rows), 0
    for t, action in enumerate(plan):
        for i, j in np.argwhere(~model.same_cluster) if model.same_cluster is not None else []:
            cov[int(i), int(j)] = 0
        mean = A * mean + B * exact(action)
        cov = A * cov * A.T + _noise(model.dynamics_noise, mean)
        if len(links := model.coupling_matrix):
            zero = matrix(len(links), 1)
            mean, cov = _condition(mean, cov, exact(links), exact(model.coupling_noise), zero)
        R, at = matrix(C.rows), 0
        for seen, noise in model.sensor_noises:
            block = _noise(noise, [mean[i] for i in seen])
            R[at : at + block.rows, at : at + block.rows] = block
            at += block.rows
        error, weighted = (
            C * mean - exact(problem.preference.target),
            precision * (C * cov * C.T + R),
        )
        g += ((error.T * precision * error)[0] + sum(weighted[i, i] for i in range(C.rows))) / 2
        reading = C * mean if readings is None else exact(readings[t])
        mean, after = _condition(mean, cov, C, R, reading)
        g -= mpmath.log(mpmath.det(_block(cov, info)) / mpmath.det(_block(after, info))) / 2
        cov = after
    return float(g), np.array(mean.tolist(), float).ravel(), np.array(cov.tolist(), float)


def exact_scores(problem, horizon):
    count = problem.actions.count_policies(horizon)
    return np.array(
        [roll_out(problem, problem.actions.decode(i, horizon))[0] for i in range(count)]
    )
