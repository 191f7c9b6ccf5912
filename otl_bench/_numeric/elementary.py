"""log and exp over arrays. Unlike the C library's, they are vectorised, and give the same bits on every machine."""

import math

import numpy as np

from otl_bench._numeric.jit import compile_inline, compile_kernel
from otl_bench._numeric.rows import Array

_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10  # a small multiple of the first is exact
_TAYLOR_COEFFICIENTS = tuple(1 / math.factorial(power) for power in range(14))


@compile_inline
def apply_log_inplace(values: Array, count: int) -> None:
    """Replace the first `count` values, all positive, by their logarithms, to within 1e-10."""
    for index in range(np.uintp(count)):
        bits = np.float64(values[index]).view(np.int64)
        exponent = (bits - 0x3FE6A09E667F3BCD) >> 52  # leaves a mantissa between √½ and √2
        mantissa = np.int64(bits - (exponent << 52)).view(np.float64)
        s = (mantissa - 1) / (mantissa + 1)
        z = s * s
        series = 2 + z * (2 / 3 + z * (2 / 5 + z * (2 / 7 + z * (2 / 9 + z * (2 / 11)))))
        values[index] = s * series + np.int32(exponent) * 0.6931471805599453


@compile_kernel
def apply_exp_inplace(values: Array) -> None:
    """Replace values of 0 and below by their exponentials, to within 2 ULP."""
    c = _TAYLOR_COEFFICIENTS
    for index in range(len(values)):
        x = values[index] if values[index] > -750 else -750.0
        exponent = np.int32(x * (1 / math.log(2)) - 0.5)
        r = x - exponent * _LN2_HIGH - exponent * _LN2_LOW
        r2 = r * r
        r4 = r2 * r2
        low = c[2] + c[3] * r + (c[4] + c[5] * r) * r2
        middle = c[6] + c[7] * r + (c[8] + c[9] * r) * r2
        high = c[10] + c[11] * r + (c[12] + c[13] * r) * r2
        power = np.int64((np.int64(exponent) + 1123) << 52).view(np.float64)  # times 2¹⁰⁰, to avoid subnormals
        values[index] = (1 + (r + r2 * (low + r4 * (middle + r4 * high)))) * power * 2.0**-100
