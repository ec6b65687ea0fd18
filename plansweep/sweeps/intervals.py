"""Student's interval for a mean over seeds, which summaries and reports both give."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

CONFIDENCE = 0.95


def student_quantile(seeds: ArrayLike) -> Any:
    """How many standard errors the interval spans on each side. NaN for fewer than two seeds."""
    from scipy.special import stdtrit

    return stdtrit(np.asarray(seeds, float) - 1, (1 + CONFIDENCE) / 2)


def half_width(deviation: ArrayLike, seeds: ArrayLike) -> Any:
    """Half of the interval, from the standard deviation over seeds (with n - 1)."""
    return student_quantile(seeds) * np.asarray(deviation) / np.sqrt(np.maximum(seeds, 1))


def decimals_for(half: float) -> int:
    """The decimal places that show two digits of an uncertainty."""
    return min(max(1 - math.floor(math.log10(half)), 0), 6) if 1e-6 < half < math.inf else 1
