# cython: language_level=3, cdivision=True, boundscheck=False, wraparound=False
# The element-wise losses of a score `a` against a target `y`, with their first and second
# derivatives. `w` weighs the positive class.

from cyact._math.arithmetic cimport clamp, is_above, mul_no_nan, one_minus, times, unless_nan
from cyact._math.exponential cimport pade_denominator, pade_numerator, plus_scaled, unscaled
from cyact._math.logarithm cimport decay_exponent, scaled_log1p_of_decay
from cyact._simd.primitives cimport absolute, constant, real, select


cdef inline real squared_error(real a, real y, real w) noexcept nogil:
    return (a - y) * (a - y)


cdef inline real squared_error_gradient(real a, real y, real w) noexcept nogil:
    return times(a - y, 2)


cdef inline real squared_error_hessian(real a, real y, real w) noexcept nogil:
    return unless_nan(a, unless_nan(y, constant(a, 2)))


cdef inline real unlikely_side(real a) noexcept nogil:
    # σ(−|a|), from the exponential that the loss itself uses.
    cdef real exact = constant(a, 0)
    cdef real numerator = pade_numerator(decay_exponent(a), exact)
    return numerator / plus_scaled(numerator, pade_denominator(decay_exponent(a), exact))


cdef inline real probability(real y) noexcept nogil:
    # A target may be a rounding error outside [0, 1].
    return clamp(y, 0, 1)


cdef inline real wrong_weight(real a, real y, real w) noexcept nogil:
    # The weight of the class that the score speaks against.
    return select(is_above(a, 0), one_minus(probability(y)), w * probability(y))


cdef inline real both_weights(real y, real w) noexcept nogil:
    return one_minus(probability(y)) + w * probability(y)


cdef inline real logistic_loss(real a, real y, real w) noexcept nogil:
    # Both classes pay log(1 + e^−|a|), and the one that the score speaks against pays |a| too.
    return (mul_no_nan(both_weights(y, w), unscaled(scaled_log1p_of_decay(a)))
            + mul_no_nan(wrong_weight(a, y, w), absolute(a)))


cdef inline real logistic_loss_gradient(real a, real y, real w) noexcept nogil:
    # In terms of the smaller of σ(±a), so that a confident right answer does not cancel to 0.
    cdef real slope = wrong_weight(a, y, w) - mul_no_nan(both_weights(y, w), unlikely_side(a))
    return select(is_above(a, 0), slope, -slope)


cdef inline real logistic_loss_hessian(real a, real y, real w) noexcept nogil:
    return mul_no_nan(both_weights(y, w), unlikely_side(a) * one_minus(unlikely_side(a)))
