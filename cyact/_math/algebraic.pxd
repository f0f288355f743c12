# cython: language_level=3, cdivision=True, boundscheck=False, wraparound=False
# Smooth activations that need no exponential.
# Over all floats, values are within 2.75 ULP, and slopes within 3.50.

from libc.math cimport sqrt as number_sqrt

from cyact._math.arithmetic cimport (
    add_multiple, at_least, at_most, by_precision, clamp, horner, is_above, moderating, one_minus,
    plus, rounded, times,
)
from cyact._simd.primitives cimport absolute, constant, maximum, mul_add, real, select, sqrt


cdef inline real softsign(real x) noexcept nogil:
    cdef real inside = clamp(x, -1e18, 1e18)  # Or inf / inf would be NaN.
    return inside / plus(absolute(inside), 1)


cdef inline real softsign_derivative(real x) noexcept nogil:
    cdef real inverse = constant(x, 1) / plus(absolute(x), 1)
    return inverse * inverse


cdef inline real half_root(real x, double b) noexcept nogil:
    # √(x² + b) / 2, which is |x| / 2 where x² would overflow. An extreme b is scaled first.
    cdef double scale = moderating(b)
    cdef real half = times(absolute(x), 0.5)
    cdef real capped = at_most(times(absolute(x), scale), by_precision(x, 1e17, 1e150))
    cdef real root = times(sqrt(horner(capped, capped, rounded(x, b) * scale * scale)), 0.5 / scale)
    return maximum(half, root)


cdef inline real squareplus(real x, double b) noexcept nogil:
    # The value at −|x| is b / (2·(√(x² + b) + |x|)), which does not cancel.
    cdef real half_sum = add_multiple(half_root(x, b), absolute(x), 0.5)
    return add_multiple(at_least(x, 0), constant(x, b) / half_sum, 0.25)


cdef inline real squareplus_derivative(real x, double b) noexcept nogil:
    # At −|x| it is 1 / (2·(q + a·√q)), with a = |x| / √b and q = a² + 1. Here a is 2^8 times too
    # small, so that q does not overflow before the result has vanished.
    cdef real a = times(absolute(x), 0.00390625 / number_sqrt(rounded(x, b)))
    cdef real q = horner(a, a, 0.0000152587890625)
    cdef real left = constant(x, 0.00000762939453125) / mul_add(a, sqrt(q), q)
    return select(is_above(x, 0), one_minus(left), left)
