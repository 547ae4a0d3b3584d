"""Elementary functions as inlined polynomials. Unlike libm's, they are vectorised and round alike on every machine.

Unless it says otherwise, each is within a few units in the last place of libm. The coefficients are Chebyshev fits,
highest power first. No product is fused with a sum, since neither Python nor every processor can do that quickly.
"""

import math

import numpy as np

from metaopt.core.jit import from_bits, kernel, to_bits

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

# The same to six digits or more, which is enough to shape a random draw.
_ROUGH_EXP2 = (
    0.00015453162941980736,
    0.0013390863364174759,
    0.00961808255728395,
    0.055503571142201544,
    0.24022650760568132,
    0.6931471880262287,
)
_ROUGH_LOG2 = (0.43171769718508124, 0.5767151860316867, 0.9617988388019802, 2.885390079803336)
_ROUGH_SINE = (-0.5594350008327638, 2.544000216186916, -5.167405766362, 3.141590256747904)

# (phi(a) - a Phi(-a)) / (t^2 exp(-a^2 / 2)) in t = 3 / (3 + a), for a from 0 to 9.
_NORMAL_EXCESS = (
    0.03576095350131766,
    -0.27602002240821,
    0.8635238009545773,
    -1.3598988753668744,
    1.0701139958421182,
    -0.4419101918488662,
    0.2862685104074737,
    0.08444828316876007,
    0.09252179878454309,
    0.04413402519747998,
)

LN_2 = 0.6931471805599453
LOG2_E = 1.0 / LN_2
_TWO_52 = 2.0**52
_TWO_128 = 2.0**128
_TWO_600 = 2.0**600
_ROUNDER = 1.5 * _TWO_52  # adding it rounds to a whole number, which then stands in the low bits
_MANTISSA = np.uint64(52)
_ROOT_HALF_BITS = np.float64(math.sqrt(0.5)).view(np.uint64)
_ONE_BITS = np.float64(1.0).view(np.uint64)
_TWO_52_BITS = np.float64(_TWO_52).view(np.uint64)
_ATAN = tuple((-1) ** k / (2 * k + 1) for k in reversed(range(8)))


@kernel
def _polynomial(coefficients: tuple[float, ...], x: float) -> float:
    """Of an even number of coefficients. Horner's rule in x^2, on pairs, is a chain of half the length."""
    square = x * x
    total = coefficients[0] * x + coefficients[1]
    for k in range(2, len(coefficients), 2):
        total = total * square + (coefficients[k] * x + coefficients[k + 1])
    return total


@kernel
def _exp2_by(coefficients: tuple[float, ...], x: float) -> float:
    shifted = x + _ROUNDER
    fraction = x - (shifted - _ROUNDER)
    mantissa = _polynomial(coefficients, fraction) * fraction + 1.0
    return from_bits(to_bits(mantissa) + (to_bits(shifted) << _MANTISSA))


@kernel
def exp2_bounded(x: float) -> float:
    """2^x for x from -1020 to 1020 only. The caller checks the range, once, outside its loop."""
    return _exp2_by(_EXP2, x)


@kernel
def exp2(x: float) -> float:
    """2^x for any x."""
    inside = 1100.0 if x > 1100.0 else -1100.0 if x < -1100.0 else x
    shift = 128.0 if inside > 512.0 else -128.0 if inside < -512.0 else 0.0
    scale = _TWO_128 if inside > 512.0 else 1.0 / _TWO_128 if inside < -512.0 else 1.0
    value = exp2_bounded(inside - shift) * scale
    return value if x == x else x


@kernel
def exp(x: float) -> float:
    """e^x. The relative error grows with the size of x, to 1e-13 near overflow."""
    return exp2(x * LOG2_E)


@kernel
def _log2_by(coefficients: tuple[float, ...], x: float) -> float:
    biased = (to_bits(x) + (_ONE_BITS - _ROOT_HALF_BITS)) >> _MANTISSA
    mantissa = from_bits(to_bits(x) - (biased << _MANTISSA) + _ONE_BITS)  # from sqrt(1/2) to sqrt(2)
    exponent = from_bits(biased | _TWO_52_BITS) - (_TWO_52 + 1023.0)
    s = (mantissa - 1.0) / (mantissa + 1.0)
    return _polynomial(coefficients, s * s) * s + exponent


@kernel
def log2_positive(x: float) -> float:
    """log2(x) for finite x of at least 2.3e-308 only."""
    return _log2_by(_LOG2, x)


@kernel
def log2(x: float) -> float:
    """log2(x) for any x."""
    tiny = x < 1e-300
    value = log2_positive(x * _TWO_128 if tiny else x) - (128.0 if tiny else 0.0)
    special = -math.inf if x == 0.0 else math.nan if x < 0.0 else x
    return value if (x > 0.0) & (x < math.inf) else special


@kernel
def log(x: float) -> float:
    """The natural logarithm, for any x."""
    return log2(x) * LN_2


@kernel
def log1p(x: float) -> float:
    """ln(1 + x), which is accurate for a tiny x too (Goldberg 1991, theorem 4)."""
    whole = 1.0 + x
    return x if (whole == 1.0) | (x == math.inf) else log(whole) * (x / (whole - 1.0))


@kernel
def power(base: float, exponent: float) -> float:
    """base^exponent, for a base that is not negative."""
    return 1.0 if exponent == 0.0 else exp2(exponent * log2(base))


@kernel
def sinh(x: float) -> float:
    """The hyperbolic sine. Near 0 its error is about 1e-16, however small the result."""
    half = exp2(abs(x) * LOG2_E - 1.0)
    return math.copysign(half - 0.25 / half, x)


@kernel
def asinh(x: float) -> float:
    """The inverse of `sinh`."""
    size = abs(x)
    moderate = log1p(size + size * size / (1.0 + math.sqrt(1.0 + size * size)))
    return math.copysign(moderate if size < 1e100 else log(size) + LN_2, x)


@kernel
def atan(x: float) -> float:
    """The arc tangent, from the series at a sixteenth of the angle."""
    tangent = min(abs(x), 1e100)
    for _ in range(4):
        tangent /= 1.0 + math.sqrt(1.0 + tangent * tangent)
    return math.copysign(16.0 * tangent * _polynomial(_ATAN, tangent * tangent), x)


@kernel
def hypot(a: float, b: float) -> float:
    """sqrt(a^2 + b^2), where the squares may overflow or underflow."""
    longer = max(abs(a), abs(b))
    scale = 1.0 / _TWO_600 if longer > 1e150 else _TWO_600 if longer < 1e-150 else 1.0
    return math.sqrt((a * scale) ** 2 + (b * scale) ** 2) / scale


@kernel
def normal_excess(z: float) -> float:
    """The mean of max(z + N, 0) for a standard normal N, which is z Phi(z) + phi(z). It has seven digits for z > -9."""
    t = 3.0 / (3.0 + abs(z))
    return max(z, 0.0) + _polynomial(_NORMAL_EXCESS, t) * t * t * exp(-0.5 * z * z)


@kernel
def power_bounded(base: float, exponent: float) -> float:
    """base^exponent, for a positive base and a result between 1e-300 and 1e300."""
    return exp2_bounded(exponent * log2_positive(base))


@kernel
def sin_pi_bounded(x: float) -> float:
    """sin(pi x) for x from -1/2 to 1/2 only."""
    return x * _polynomial(_SINE, x * x)


@kernel
def sin_pi_squared(x: float) -> float:
    """sin(pi x)^2. Twice this is 1 - cos(2 pi x), without the cancellation near whole numbers."""
    sine = sin_pi_bounded(x - np.rint(x))
    return sine * sine


@kernel
def _folded_for_cosine(turns: float) -> float:
    """The s from -1/2 to 1/2 for which sin(pi s) is cos(2 pi turns)."""
    return 0.5 - 2.0 * abs(turns - np.rint(turns))


@kernel
def _folded_for_sine(turns: float) -> float:
    half_turns = 2.0 * (turns - np.rint(turns))
    return math.copysign(min(abs(half_turns), 1.0 - abs(half_turns)), half_turns)


@kernel
def cos_turns(x: float) -> float:
    """cos(2 pi x)."""
    return sin_pi_bounded(_folded_for_cosine(x))


@kernel
def sin_turns(x: float) -> float:
    """sin(2 pi x)."""
    return sin_pi_bounded(_folded_for_sine(x))


# For random draws, where these functions are most of the cost.


@kernel
def rough_log2(x: float) -> float:
    """`log2_positive`, to nine digits."""
    return _log2_by(_ROUGH_LOG2, x)


@kernel
def rough_power(base: float, exponent: float) -> float:
    """`power_bounded`, to seven digits."""
    return _exp2_by(_ROUGH_EXP2, exponent * rough_log2(base))


@kernel
def rough_circle(turns: float) -> tuple[float, float]:
    """`cos_turns` and `sin_turns`, within 2e-6."""
    a = _folded_for_cosine(turns)
    b = _folded_for_sine(turns)
    return a * _polynomial(_ROUGH_SINE, a * a), b * _polynomial(_ROUGH_SINE, b * b)
