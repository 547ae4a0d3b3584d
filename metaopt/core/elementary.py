"""Elementary functions as inlined polynomials. Unlike libm's, they let the loop around them be vectorised.

Each is within a few units in the last place of libm. The coefficients are Chebyshev fits, highest power first.
"""

import math

import numpy as np

from metaopt.core.jit import exact, from_bits, multiply_add, to_bits

# (2^x - 1) / x for |x| <= 1/2; log2((1 + s) / (1 - s)) / s and sin(pi s) / s, both in s^2.
_EXP2 = (
    7.070977866508138e-09,
    1.0205905413765595e-07,
    1.3215451633221434e-06,
    1.5252672924850737e-05,
    0.00015403530424776529,
    0.0013333558200794592,
    0.009618129107618665,
    0.05550410866465167,
    0.24022650695910075,
    0.6931471805599462,
)
_LOG2 = (
    0.2136589569431927,
    0.2209130842311768,
    0.262334352504183,
    0.32059853491395984,
    0.4121985858409005,
    0.5770780163455203,
    0.9617966939259898,
    2.8853900817779268,
)
_SINE = (
    -2.113362735205297e-05,
    0.0004659870158043378,
    -0.0073703643265304155,
    0.08214587881631043,
    -0.599264528825224,
    2.5501640398618677,
    -5.1677127800497855,
    3.1415926535897927,
)

LOG2_E = 1.0 / math.log(2.0)
LN_2 = math.log(2.0)
_ROUNDER = 1.5 * 2.0**52  # adding it rounds to a whole number, which then stands in the low bits
_MANTISSA = np.uint64(52)
_ROOT_HALF_BITS = np.float64(math.sqrt(0.5)).view(np.uint64)
_ONE_BITS = np.float64(1.0).view(np.uint64)
_TWO_52_BITS = np.float64(2.0**52).view(np.uint64)


@exact
def _polynomial(coefficients: tuple[float, ...], x: float) -> float:
    total = coefficients[0]
    for k in range(1, len(coefficients)):
        total = multiply_add(total, x, coefficients[k])
    return total


@exact
def exp2_bounded(x: float) -> float:
    """2^x for |x| <= 1020 only. The caller checks the range, once, outside its loop."""
    shifted = x + _ROUNDER
    fraction = x - (shifted - _ROUNDER)
    power = multiply_add(_polynomial(_EXP2, fraction), fraction, 1.0)
    return from_bits(to_bits(power) + (to_bits(shifted) << _MANTISSA))


@exact
def exp2(x: float) -> float:
    """2^x for any x."""
    inside = 1100.0 if x > 1100.0 else -1100.0 if x < -1100.0 else x
    shift = 128.0 if inside > 512.0 else -128.0 if inside < -512.0 else 0.0
    scale = 2.0**128 if inside > 512.0 else 2.0**-128 if inside < -512.0 else 1.0
    value = exp2_bounded(inside - shift) * scale
    return value if x == x else x


@exact
def exp(x: float) -> float:
    """e^x. The relative error grows with |x|, to 1e-13 near overflow."""
    return exp2(x * LOG2_E)


@exact
def log2_positive(x: float) -> float:
    """log2(x) for finite x of at least 2.3e-308 only."""
    biased = (to_bits(x) + (_ONE_BITS - _ROOT_HALF_BITS)) >> _MANTISSA
    mantissa = from_bits(to_bits(x) - (biased << _MANTISSA) + _ONE_BITS)  # from sqrt(1/2) to sqrt(2)
    exponent = from_bits(biased | _TWO_52_BITS) - (2.0**52 + 1023.0)
    s = (mantissa - 1.0) / (mantissa + 1.0)
    return multiply_add(_polynomial(_LOG2, s * s), s, exponent)


@exact
def log2(x: float) -> float:
    """log2(x) for any x."""
    tiny = x < 1e-300
    value = log2_positive(x * 2.0**128 if tiny else x) - (128.0 if tiny else 0.0)
    special = -math.inf if x == 0.0 else math.nan if x < 0.0 else x
    return value if (x > 0.0) & (x < math.inf) else special


@exact
def log(x: float) -> float:
    """The natural logarithm, for any x."""
    return log2(x) * LN_2


@exact
def power_bounded(base: float, exponent: float) -> float:
    """base^exponent, for a positive base and a result between 1e-300 and 1e300."""
    return exp2_bounded(exponent * log2_positive(base))


@exact
def sin_pi_bounded(x: float) -> float:
    """sin(pi x) for |x| <= 1/2 only."""
    return x * _polynomial(_SINE, x * x)


@exact
def sin_pi_squared(x: float) -> float:
    """sin(pi x)^2. Twice this is 1 - cos(2 pi x), without the cancellation near whole numbers."""
    sine = sin_pi_bounded(x - np.rint(x))
    return sine * sine


@exact
def cos_turns(x: float) -> float:
    """cos(2 pi x)."""
    return sin_pi_bounded(0.5 - 2.0 * abs(x - np.rint(x)))


@exact
def sin_turns(x: float) -> float:
    """sin(2 pi x)."""
    half_turns = 2.0 * (x - np.rint(x))
    return sin_pi_bounded(math.copysign(min(abs(half_turns), 1.0 - abs(half_turns)), half_turns))
