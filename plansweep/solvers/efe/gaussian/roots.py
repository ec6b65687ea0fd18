"""Gaussian algebra on square roots of covariances, in plain NumPy.

A root of Σ is any Z, (n, k), with Σ = Z Zᵀ. Working on roots never subtracts one covariance from
another, so a variance can shrink by a factor of 1e20 in one reading and keep its digits.
Leading axes are a batch.
"""

from typing import Any

import numpy as np

from plansweep.problems.checks import Floats
from plansweep.problems.gaussian.models import JointModel


def triangular(root: Floats) -> Floats:
    """The lower triangular root, (n, n), of the same covariance.

    Householder's QR of a matrix beneath a block of zeros is modified Gram-Schmidt (an observation
    of Sheffield's), whose errors in each of the root's columns are in proportion to that column.
    """
    n = root.shape[-2]
    padded = np.concatenate([np.zeros((*root.shape[:-1], n)), root], axis=-1)
    upper: Any = np.linalg.qr(padded.mT, mode="r")
    return upper.mT


def side_by_side(*roots: Floats) -> Floats:
    """A root of the sum of the covariances."""
    batch = np.broadcast_shapes(*(root.shape[:-1] for root in roots))
    return np.concatenate([np.broadcast_to(z, (*batch, z.shape[-1])) for z in roots], axis=-1)


def condition(root: Floats, matrix: Floats, noise_root: Floats) -> tuple[Floats, Floats, Floats]:
    """Condition on the reading M x + noise, whose covariance is S = M Σ Mᵀ + R.

    Returns:
        The triangular root L of S; Σ Mᵀ L⁻ᵀ, which is the gain times L; and a root of Σ after.
    """
    (m, n), k = matrix.shape, root.shape[-1]
    batch = np.broadcast_shapes(root.shape[:-2], noise_root.shape[:-2])
    joint = np.zeros((*batch, m + n, k + noise_root.shape[-1]))
    joint[..., :m, :k], joint[..., :m, k:], joint[..., m:, :k] = matrix @ root, noise_root, root
    lower = triangular(joint)
    return lower[..., :m, :m], lower[..., m:, :m], lower[..., m:, m:]


def cut(model: JointModel, root: Floats) -> Floats:
    """A root of the covariance with the entries between a partition's clusters set to zero."""
    if model.same_cluster is None:
        return root
    return side_by_side(*(root * own[:, None] for own in np.unique(model.same_cluster, axis=0)))


def log_det(root: Floats) -> Floats:
    """ln det Σ, or NaN unless Σ is positive definite."""
    diagonal = np.abs(np.diagonal(triangular(root), axis1=-2, axis2=-1))
    return 2 * np.log(np.where(diagonal > 0, diagonal, np.nan)).sum(axis=-1)
