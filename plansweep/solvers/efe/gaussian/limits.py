"""Floors and ceilings of noises, in the Loewner order: X ⪯ Y if Y - X is positive semidefinite."""

from typing import Any, NamedTuple

import numpy as np

from plansweep.problems.checks import Floats
from plansweep.problems.gaussian.models import JointModel, block_diagonal
from plansweep.problems.gaussian.noise import BoundedNoise, Noise, Well, cholesky, covariance_root
from plansweep.solvers.efe.gaussian.roots import condition, cut, side_by_side, triangular


class NoiseLimits(NamedTuple):
    """Matrices that all of a noise's values lie between. None stands for one that is unknown."""

    floor: Floats | None
    ceiling: Floats | None


class NoiseRoots(NamedTuple):
    """Roots of Q and of R. None stands for an R without limit, through which nothing is read."""

    dynamics: Floats
    sensor: Floats | None


def has_limits(model: JointModel) -> bool:
    """Whether all noises have floors, and Q a ceiling too. A bound needs those."""
    needed = [noise_limits(noise).floor for _, noise in model.sensor_noises]
    return all(limit is not None for limit in [*needed, *noise_limits(model.dynamics_noise)])


def noise_roots(model: JointModel) -> tuple[NoiseRoots, NoiseRoots]:
    """The floors, and then the ceilings, of a model that `has_limits`."""

    def roots(dynamics: Any, *sensors: Any) -> NoiseRoots:
        known = all(block is not None for block in sensors)
        sensor = block_diagonal(list(map(covariance_root, sensors))) if known else None
        return NoiseRoots(covariance_root(dynamics), sensor)

    noises = [model.dynamics_noise, *(noise for _, noise in model.sensor_noises)]
    floors, ceilings = zip(*map(noise_limits, noises), strict=True)
    return roots(*floors), roots(*ceilings)


def noise_limits(noise: Noise) -> NoiseLimits:
    if isinstance(noise, Well):
        return NoiseLimits(*below_and_above(noise.near, noise.far))
    if isinstance(noise, BoundedNoise):
        return NoiseLimits(noise.floor, noise.ceiling)
    return NoiseLimits(None, None) if callable(noise) else NoiseLimits(noise, noise)


def below_and_above(first: Floats, second: Floats) -> tuple[Floats, Floats]:
    """A covariance below both, and one above both. Leading axes are a batch.

    The two are diagonalised together, and each takes the smaller or the larger of every pair.
    """
    both = first + second
    deviations = np.sqrt(np.diagonal(both, axis1=-2, axis2=-1))
    scale = np.where(deviations > 0, deviations, 1.0)[..., None]
    variances, axes = np.linalg.eigh(both / scale / scale.mT)
    spread = np.sqrt(np.where(variances > 1e-14, variances, np.inf))[..., None, :]
    whiten = axes / spread / scale
    _, turn = np.linalg.eigh(whiten.mT @ first @ whiten)
    whiten = whiten @ turn
    # Each share comes from its own matrix, since 1 - the other's would round a small one away.
    shares = [np.sum(whiten * (x @ whiten), axis=-2, keepdims=True) for x in (first, second)]
    back = both @ whiten
    below, above = (pick(*shares).clip(min=0) for pick in (np.minimum, np.maximum))
    return back * below @ back.mT, back * above @ back.mT


class RootStep(NamedTuple):
    """Roots of Σ before the couplings, after them and after the reading, and the root of S."""

    moved: Floats
    coupled: Floats
    contracted: Floats
    reading: Floats


def root_step(model: JointModel, root: Floats, noises: NoiseRoots) -> RootStep:
    """One step of the covariance under given noises. Without R, nothing is read."""
    moved = coupled = side_by_side(model.dynamics @ cut(model, root), noises.dynamics)
    if len(model.coupling_matrix):
        coupled = condition(moved, model.coupling_matrix, coupling_root(model))[2]
    if noises.sensor is None:
        return RootStep(moved, coupled, triangular(coupled), np.full((1, 1), np.nan))
    reading, _, contracted = condition(coupled, model.sensor_matrix, noises.sensor)
    return RootStep(moved, coupled, contracted, reading)


def coupling_root(model: JointModel) -> Floats:
    return cholesky(model.coupling_noise)
