# cython: language_level=3, cdivision=True, boundscheck=False, wraparound=False
# Smooth activations that need no exponential.

from cython cimport floating

from cyact._math.arithmetic cimport at_least, at_most, clamp, horner, pick
from cyact._math.primitives cimport choose, magnitude, mul_add, square_root


cdef inline floating softsign(floating x) noexcept nogil:
    cdef floating inside = clamp(x, -1e18, 1e18)  # Or inf / inf would be NaN.
    return inside / (<floating>1 + magnitude(inside))


cdef inline floating softsign_derivative(floating x) noexcept nogil:
    cdef floating inverse = <floating>1 / (<floating>1 + magnitude(x))
    return inverse * inverse


cdef inline floating half_root(floating x, double b) noexcept nogil:
    # √(x² + b) / 2, which is |x| / 2 where x² would overflow.
    cdef floating half = magnitude(x) * <floating>0.5
    cdef floating capped = at_most(magnitude(x), pick(x, 1e17, 1e150))
    cdef floating root = square_root(horner(capped, capped, b)) * <floating>0.5
    return half if half > root else root


cdef inline floating squareplus(floating x, double b) noexcept nogil:
    # The value at −|x| is b / (2·(√(x² + b) + |x|)), which does not cancel.
    cdef floating half_sum = mul_add(magnitude(x), <floating>0.5, half_root(x, b))
    return mul_add(<floating>b / half_sum, <floating>0.25, at_least(x, 0))


cdef inline floating squareplus_derivative(floating x, double b) noexcept nogil:
    # At −|x| it is 1 / (2·(q + a·√q)), with a = |x| / √b and q = a² + 1. Here a is 2^8 times too
    # small, so that q does not overflow before the result has vanished.
    cdef floating a = magnitude(x) * (<floating>0.00390625 / square_root(<floating>b))
    cdef floating q = horner(a, a, 0.0000152587890625)
    cdef floating left = <floating>0.00000762939453125 / mul_add(a, square_root(q), q)
    return choose(x > <floating>0, <floating>1 - left, left)
