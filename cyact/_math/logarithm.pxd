# cython: language_level=3, cdivision=True, boundscheck=False, wraparound=False
# log(1 + f) = 2·atanh(w/2) with w = f / (1 + f/2), an odd series that converges fast.

from libc.math cimport INFINITY, NAN

from cyact._math.arithmetic cimport (
    add_multiple, affine, at_least, by_precision, equals, floored_square, is_above, plus, times,
)
from cyact._math.exponential cimport (
    pade_denominator, pade_numerator, minus_ln2_high, minus_ln2_low, plus_unscaled, power_of_two,
    unscaled, vanishing,
)
from cyact._math.polynomials cimport atanh_poly
from cyact._simd.primitives cimport (
    absolute, constant, mul_add, or_bits, real, real32, select, shift_right,
)


cdef inline real atanh_excess(real w) noexcept nogil:
    # 2·atanh(w/2) / w − 1
    cdef real square = floored_square(w)
    return square * atanh_poly(square)


cdef inline real exponent_field(real x) noexcept nogil:
    # Of a positive x, as a number. Its bits fill the fraction of 2^23 or 2^52.
    cdef real base = constant(x, by_precision(x, 8388608.0, 4503599627370496.0))
    return or_bits(shift_right(x, 23 if real is real32 else 52), base) - base


cdef inline real finite_log1p(real x) noexcept nogil:
    # 1 + x = 2^n·(1 + f), with 1 + f within a factor √2 of 1. f is found without rounding 1 + x.
    cdef real near = times(plus(x, 1), 0.7071067811865476)
    cdef real n = plus(exponent_field(near), by_precision(x, -126, -1022))
    cdef real scale = power_of_two(constant(x, 16) - n)
    cdef real f = plus_unscaled(plus(unscaled(scale), -1), x * scale)
    cdef real w = f / affine(f, 0.5, 1)
    # w = f − f·w/2, which leaves the division's error in the smaller term.
    cdef real small = mul_add(w, add_multiple(atanh_excess(w), f, -0.5),
                              times(n, -minus_ln2_low(x)))
    return add_multiple(f + small, n, -minus_ln2_high(x))


cdef inline real log1p(real x) noexcept nogil:
    # Within 2 ULP.
    cdef real outside = select(equals(x, -1), constant(x, -INFINITY), constant(x, NAN))
    cdef real result = select(equals(x, INFINITY) | equals(x, 0), x, finite_log1p(x))
    return select(is_above(x, -1), result, outside)


cdef inline real decay_exponent(real x) noexcept nogil:
    # −|x|, kept within reach of pade_numerator.
    return at_least(-absolute(x), vanishing(x))


cdef inline real scaled_log1p_of_decay(real x) noexcept nogil:
    # log(1 + e^−|x|), scaled. The exponential and w share one division.
    cdef real exact = constant(x, 0)
    cdef real numerator = pade_numerator(decay_exponent(x), exact)
    cdef real w = numerator / add_multiple(pade_denominator(decay_exponent(x), exact), numerator,
                                           0.00000762939453125)
    return mul_add(w, atanh_excess(unscaled(w)), w)
