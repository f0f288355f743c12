# cython: language_level=3, cdivision=True, boundscheck=False, wraparound=False
# The sigmoid, and what is built on it. With e^x as a ratio p / q, σ(x) is p / (p + q), which keeps
# its accuracy in the negative tail.
# Over all floats, values are within 3.54 ULP, and slopes away from a zero within 7.09.

from cyact._math.arithmetic cimport (
    affine, at_least, at_most, by_precision, clamp, dominant_mul_add, is_below,
    nearest_finite, one_minus, plus, rounded, stretched, stretching_error, times,
)
from cyact._math.exponential cimport (
    exp_denominator, exp_numerator, mul_exp, plus_scaled, plus_unscaled, ratio_vanishing, scaled,
    scaled_exp, unscaled, unscaled_one_plus_decay, vanishing,
)
from cyact._math.logarithm cimport atanh_excess, scaled_log1p_of_decay
from cyact._simd.primitives cimport (
    TABLE_BYTES, absolute, constant, flushed, ldexp, less, mul_add, real, select,
)


cdef inline double saturated(real like) noexcept nogil:
    # From here on σ(x), and the slope of x·σ(x), round to 1.
    return by_precision(like, 22, 44)


cdef inline real unsaturated(real x) noexcept nogil:
    return clamp(x, ratio_vanishing(x), saturated(x))


cdef inline real exponent_excess(real x, double beta) noexcept nogil:
    # How much too large the rounded beta·x is.
    return constant(x, 0) if beta == 1 else -stretching_error(x, beta)


cdef inline real times_sigmoid(real factor, real z, real excess) noexcept nogil:
    # factor·σ(z) for an unsaturated z. Multiplying before dividing keeps the tail, where the
    # product is normal and σ(z) is not.
    cdef real numerator = exp_numerator(z, excess)
    return factor * numerator / plus_scaled(numerator, exp_denominator(z, excess))


cdef inline real corrected_sigmoid(real x, real excess) noexcept nogil:
    if TABLE_BYTES == 128:
        return constant(x, 0.0000152587890625) / unscaled_one_plus_decay(unsaturated(x), excess)
    return times_sigmoid(constant(x, 1), unsaturated(x), excess)


cdef inline real sigmoid(real x) noexcept nogil:
    return corrected_sigmoid(x, constant(x, 0))


cdef inline real sigmoid_slope_times(real x, double factor) noexcept nogil:
    # factor·e / (1 + e)² with e = exp(−|x|). The usual s(1 − s) cancels to 0 once s rounds to 1.
    cdef real exponent = at_least(-absolute(x), ratio_vanishing(x))
    cdef real numerator = exp_numerator(exponent, constant(x, 0))
    cdef real denominator = exp_denominator(exponent, constant(x, 0))
    cdef real total = plus_scaled(numerator, denominator)
    return numerator * times(denominator, 65536 * factor) / (total * total)


cdef inline real sigmoid_derivative(real x) noexcept nogil:
    return sigmoid_slope_times(x, 1)


cdef inline real sigmoid_derivative_from_output(real y) noexcept nogil:
    return y * one_minus(y)


cdef inline real times_tail(real factor, real x, double beta) noexcept nogil:
    # factor·e^−|beta·x|, for a beta that takes the result beyond the reach of a scaled exponential.
    cdef real z = stretched(x, beta)
    cdef real excess = exponent_excess(x, beta)
    return mul_exp(factor, -absolute(z), select(is_below(z, 0), excess, -excess))


cdef inline real softplus(real x, double beta) noexcept nogil:
    # max(x, 0) + log(1 + e^−|beta·x|) / beta, which cannot overflow on the way.
    if beta == 1:
        return at_least(x, 0) + unscaled(scaled_log1p_of_decay(x))
    cdef real decay = times_tail(constant(x, 1), x, beta)
    cdef real divisor = affine(decay, 0.5, 1)
    cdef real tail = times_tail(constant(x, 1 / rounded(x, beta)), x, beta) / divisor
    return at_least(x, 0) + mul_add(tail, atanh_excess(decay / divisor), tail)


cdef inline real softplus_derivative(real x, double beta) noexcept nogil:
    return corrected_sigmoid(times(x, beta), exponent_excess(x, beta))


cdef inline real log_sigmoid(real x) noexcept nogil:
    return at_most(x, 0) - unscaled(scaled_log1p_of_decay(x))


cdef inline real log_sigmoid_derivative(real x) noexcept nogil:
    return sigmoid(-x)


cdef inline real swish_for_any_beta(real x, double beta) noexcept nogil:
    cdef real left = times_tail(nearest_finite(x), x, beta)
    return (select(is_below(stretched(x, beta), 0), left, x)
            / plus(times_tail(constant(x, 1), x, beta), 1))


cdef inline real swish(real x, double beta) noexcept nogil:
    if beta < 0.0625 or beta > 16:
        return swish_for_any_beta(x, beta)
    cdef real inside = clamp(x, ratio_vanishing(x) / beta, saturated(x) / beta)
    cdef real z = times(inside, beta)
    cdef real excess = exponent_excess(inside, beta)
    cdef real result = times_sigmoid(flushed(inside), z, excess)
    if TABLE_BYTES == 128:
        result = ldexp(flushed(inside) / unscaled_one_plus_decay(z, excess), constant(x, -16))
    return select(less(inside, x), x, result)


cdef inline real swish_derivative(real x, double beta) noexcept nogil:
    # σ·(1 + z·(1 − σ)), over one denominator.
    cdef real z = unsaturated(stretched(x, beta))
    cdef real numerator = exp_numerator(z, exponent_excess(x, beta))
    cdef real denominator = exp_denominator(z, exponent_excess(x, beta))
    cdef real total = plus_scaled(numerator, denominator)
    return numerator * mul_add(scaled(denominator), z, total) / (total * total)


cdef inline real mish(real x) noexcept nogil:
    # tanh(softplus(x)) = n / (n + 2), with n = e·(e + 2) and e = exp(x).
    cdef real inside = clamp(x, vanishing(x), by_precision(x, 11, 22))
    cdef real e = scaled_exp(inside)
    cdef real square = e * unscaled(e)
    # Rounding n first would cost 1 ULP.
    cdef real x_n = dominant_mul_add(flushed(inside), e + e, flushed(inside) * square)
    return select(less(inside, x), x, x_n / plus(square + (e + e), 131072))


cdef inline real mish_derivative(real x) noexcept nogil:
    # (n·(n + 2) + 4x·e·(e + 1)) / (n + 2)²
    cdef real inside = clamp(x, vanishing(x), by_precision(x, 11, 22))
    cdef real e = scaled_exp(inside)
    cdef real n = mul_add(e, unscaled(e), e + e)
    cdef real total = plus_unscaled(constant(x, 2), n)
    cdef real top = mul_add(times(flushed(inside), 4), mul_add(e, unscaled(e), e), n * total)
    return top / (scaled(total) * total)
