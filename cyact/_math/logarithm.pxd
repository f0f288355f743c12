# cython: language_level=3, cdivision=True, boundscheck=False, wraparound=False
# log(1 + f) = 2·atanh(w/2) with w = f / (1 + f/2), an odd series that converges fast.

from cython cimport floating
from libc.math cimport INFINITY, NAN

from cyact._math.arithmetic cimport affine, at_least, floored_square, pick
from cyact._math.exponential cimport (
    exp_above, exp_below, lowered, minus_ln2_high, minus_ln2_low, plus_lowered,
    power_of_two, vanishing,
)
from cyact._math.polynomials cimport atanh_series
from cyact._math.primitives cimport biased_exponent, choose, magnitude, mul_add


cdef inline floating atanh_excess(floating w) noexcept nogil:
    # 2·atanh(w/2) / w − 1
    cdef floating square = floored_square(w)
    return square * atanh_series(square)


cdef inline floating finite_log1p(floating x) noexcept nogil:
    # 1 + x = 2^k·(1 + f), with 1 + f within a factor √2 of 1. f is found without rounding 1 + x.
    cdef floating near = (x + <floating>1) * <floating>0.7071067811865476
    cdef floating k = biased_exponent(near) - pick(x, 126, 1022)
    cdef floating scale = power_of_two(<floating>16 - k)
    cdef floating f = plus_lowered(lowered(scale) - <floating>1, x * scale)
    cdef floating w = f / affine(f, 0.5, 1)
    # w = f − f·w/2, which leaves the division's error in the smaller term.
    cdef floating small = mul_add(w, mul_add(f, <floating>-0.5, atanh_excess(w)),
                                  -(k * minus_ln2_low(x)))
    return mul_add(k, -minus_ln2_high(x), f + small)


cdef inline floating log1p(floating x) noexcept nogil:
    cdef floating result = finite_log1p(x)
    cdef floating outside = choose(x == <floating>-1, <floating>-INFINITY, <floating>NAN)
    result = choose(magnitude(x) == <floating>INFINITY, x, result)
    result = choose(x == <floating>0, x, result)
    return choose(x > <floating>-1, result, outside)


cdef inline floating lifted_log1p_of_decay(floating x) noexcept nogil:
    # log(1 + e^−|x|), lifted. The exponential and w share one division.
    cdef floating exponent = at_least(-magnitude(x), vanishing(x))
    cdef floating above = exp_above(exponent)
    cdef floating w = above / mul_add(above, lowered(<floating>0.5), exp_below(exponent))
    return mul_add(w, atanh_excess(lowered(w)), w)
