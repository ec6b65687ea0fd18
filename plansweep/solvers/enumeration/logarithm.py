"""A logarithm that XLA can vectorise. Its own float64 `log` is a scalar library call on the CPU."""

import math
from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

_FRACTION_BITS = 52
_FRACTION = np.int64((1 << _FRACTION_BITS) - 1)
_ONE = np.float64(1).view(np.int64)
# 2 artanh z = Σ 2 z^(2k + 1) / (2k + 1). For |z| ≤ 0.2 the rest is below 2⁻⁵³ of the sum.
_SERIES = [2 / (2 * k + 1) for k in range(11)]
_FACTORS_BEFORE_OVERFLOW = 1000


def log_ratio(numerators: Sequence[Array], denominators: Sequence[Array]) -> Array:
    """ln(Π numerators / Π denominators), for equally many finite factors of each.

    It is NaN unless every factor is positive. Exponents are summed as integers, so no product
    overflows, and the whole takes one division.
    """
    if len(numerators) > _FACTORS_BEFORE_OVERFLOW:
        half = len(numerators) // 2
        first = log_ratio(numerators[:half], denominators[:half])
        return first + log_ratio(numerators[half:], denominators[half:])
    (a, a_exponent), (b, b_exponent) = _product(numerators), _product(denominators)
    # A float's bits are nearly its log₂, so this power of two brings a/b within [2/3, 3/2].
    shift = (_bits(a) - _bits(b) + (1 << _FRACTION_BITS - 1)) >> _FRACTION_BITS
    a = _from_bits(_bits(a) - (shift << _FRACTION_BITS))
    z = (a - b) / (a + b)
    square = z * z
    series = _SERIES[-1] * square + _SERIES[-2]
    for coefficient in _SERIES[-3::-1]:
        series = series * square + coefficient
    # Only AVX-512 converts 64-bit integers to floats in vectors.
    exponent = (a_exponent - b_exponent + shift).astype(np.int32).astype(np.float64)
    return where_positive([*numerators, *denominators], exponent * math.log(2) + z * series)


def where_positive(factors: Sequence[Array], value: Array) -> Array:
    """`value` where every factor is positive, and NaN elsewhere."""
    positive = factors[0] > 0
    for factor in factors[1:]:
        positive &= factor > 0
    return jnp.where(positive, value, np.nan)


def _product(factors: Sequence[Array]) -> tuple[Array, Array]:
    """The product of the factors' significands, and the sum of their biased exponents."""
    first, *rest = map(_bits, factors)
    significand, exponent = _from_bits(first & _FRACTION | _ONE), first >> _FRACTION_BITS
    for bits in rest:
        significand *= _from_bits(bits & _FRACTION | _ONE)
        exponent += bits >> _FRACTION_BITS
    return significand, exponent


def _bits(x: Array) -> Array:
    return lax.bitcast_convert_type(x, np.int64)


def _from_bits(bits: Array) -> Array:
    return lax.bitcast_convert_type(bits, np.float64)
