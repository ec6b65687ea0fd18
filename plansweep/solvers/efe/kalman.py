"""The Kalman filter of a flat or graph model, in plain NumPy."""

from typing import Any, NamedTuple

import numpy as np

from plansweep.errors import InputError
from plansweep.problems.checks import Floats, assign, floats, require_shape
from plansweep.problems.functions import call_in_float64
from plansweep.problems.gaussian.models import FlatModel, GraphModel, JointModel, block_diagonal
from plansweep.problems.gaussian.noise import Noise, Well
from plansweep.problems.gaussian.problem import Belief


class Sensing(NamedTuple):
    """What a reading does to a belief: R, S = CΣCᵀ + R, the gain ΣCᵀS⁻¹, and the Σ after it."""

    noise: Floats
    reading_cov: Floats
    gain: Floats
    cov: Floats


def predict(model: JointModel, mean: Floats, cov: Floats, action: Floats) -> tuple[Floats, Floats]:
    """Cut by the partition, move, and condition on the couplings."""
    A, G = model.dynamics, model.coupling_matrix
    if model.same_cluster is not None:
        cov = np.where(model.same_cluster, cov, 0.0)
    mean = A @ mean + model.control @ action
    cov = A @ cov @ A.T + noise_at(model.dynamics_noise, mean)
    gain = np.linalg.solve(G @ cov @ G.T + model.coupling_noise, G @ cov).T
    return mean - gain @ G @ mean, cov - gain @ G @ cov


def sense(model: JointModel, mean: Floats, cov: Floats) -> Sensing:
    C, R = model.sensor_matrix, sensor_noise(model, mean)
    S = C @ cov @ C.T + R
    gain: Any = np.linalg.solve(S, C @ cov).T
    contracted = cov - gain @ C @ cov
    return Sensing(R, S, gain, (contracted + contracted.T) / 2)


def sensor_noise(model: JointModel, state: Floats) -> Floats:
    return block_diagonal([noise_at(noise, state[seen]) for seen, noise in model.sensor_noises])


def noise_at(noise: Noise, state: Floats) -> Floats:
    if isinstance(noise, Well):
        distance = np.sum((state[list(noise.dims)] - noise.centre) ** 2)
        depth = 1 - np.exp(-distance / (2 * noise.width**2))
        return noise.near + (noise.far - noise.near) * depth
    return call_in_float64(noise, state) if callable(noise) else noise


class KalmanFilter:
    """Keeps a belief as the search expects it to go, but with real readings.

    A noise that varies with the state is taken at the predicted mean.
    """

    def __init__(self, model: FlatModel | GraphModel) -> None:
        self.model, self._joint = model, model.joint()

    def update(self, belief: Belief, action: Any, reading: Any) -> Belief:
        """The belief after taking `action`, (p,), and then seeing `reading`, (m,)."""
        model = self._joint
        C = model.sensor_matrix
        require_shape("belief.mean", belief.mean, C.shape[1])
        action = floats("action", action, model.control.shape[1])
        reading = floats("reading", reading, len(C))
        try:
            mean, cov = predict(model, belief.mean, belief.cov, action)
            sensing = sense(model, mean, cov)
            np.linalg.cholesky(sensing.noise)
        except np.linalg.LinAlgError:
            raise InputError("A noise is not positive definite at the predicted mean.") from None
        mean = floats("the filtered mean", mean + sensing.gain @ (reading - C @ mean), len(mean))
        # Rounding may leave a singular covariance a little indefinite, which `Belief` would refuse.
        after = object.__new__(Belief)
        assign(after, mean=mean, cov=sensing.cov)
        return after
