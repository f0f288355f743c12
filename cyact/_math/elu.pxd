# cython: language_level=3, cdivision=True, boundscheck=False, wraparound=False
# The exponential linear units. Both sides are computed, and one is selected.
# Over all floats, values and slopes are within 1.90 ULP.

from cyact._math.arithmetic cimport (
    at_most, cancelling_mul_add, if_small, is_above, is_at_least, moderating, plus, rounded, times,
)
from cyact._math.exponential cimport expm1_of_negative, mul_exp, scaled_exp, unscaled
from cyact._simd.primitives cimport constant, real, select


cdef inline real elu(real x, double alpha) noexcept nogil:
    cdef real curve = expm1_of_negative(at_most(x, 0))
    if alpha * alpha > 1:  # A subnormal x may then have a normal result.
        curve = select(is_above(x, -1e-20), x, curve)
    return select(is_at_least(x, 0), x, times(curve, alpha))


cdef inline real times_decay(real x, double alpha) noexcept nogil:
    # alpha·e^min(x, 0)
    if 1e-40 < alpha * alpha and alpha * alpha < 1e4:
        return unscaled(constant(x, alpha)) * scaled_exp(at_most(x, 0))
    return mul_exp(constant(x, alpha), at_most(x, 0), constant(x, 0))


cdef inline real elu_derivative(real x, double alpha) noexcept nogil:
    return select(is_above(x, 0), constant(x, 1), times_decay(x, alpha))


cdef inline real elu_derivative_from_output(real y, double alpha) noexcept nogil:
    return select(is_above(y, 0), constant(y, 1), plus(y, alpha))


cdef inline real selu(real x) noexcept nogil:
    # Just below 0 it is a straight line too, and a subnormal x may have a normal result.
    cdef real slope = select(is_above(x, 0), constant(x, 1.0507009873554805),
                             constant(x, 1.7580993408473768))
    cdef real left = times(expm1_of_negative(at_most(x, 0)), 1.7580993408473768)
    return select(is_above(x, -1e-20), slope * x, left)


cdef inline real selu_derivative(real x) noexcept nogil:
    return select(is_above(x, 0), constant(x, 1.0507009873554805),
                  times_decay(x, 1.7580993408473768))


cdef inline real celu(real x, double alpha) noexcept nogil:
    # Just below 0 it is still x, and x / alpha may have underflowed.
    cdef real exponent = at_most(x, 0) / constant(x, alpha)
    return select(is_above(exponent, -1e-20), x, times(expm1_of_negative(exponent), alpha))


cdef inline real celu_derivative(real x, double alpha) noexcept nogil:
    if alpha == 1:
        return times_decay(x, 1)
    # The division's remainder gives its rounding error.
    cdef real divisor = constant(x, rounded(x, alpha) * moderating(alpha))
    cdef real exponent = at_most(x, 0) / constant(x, alpha)
    cdef real remainder = cancelling_mul_add(exponent, divisor,
                                             times(at_most(x, 0), -moderating(alpha)))
    return mul_exp(constant(x, 1), exponent, if_small(remainder / divisor))
