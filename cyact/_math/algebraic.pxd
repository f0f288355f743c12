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


cdef inline floating half_sum(floating x, double b) noexcept nogil:
    return mul_add(magnitude(x), <floating>0.5, half_root(x, b))


cdef inline floating squareplus(floating x, double b) noexcept nogil:
    # The value at −|x| is b / (4·half_sum), which does not cancel.
    return mul_add(<floating>b / half_sum(x, b), <floating>0.25, at_least(x, 0))


cdef inline floating squareplus_derivative(floating x, double b) noexcept nogil:
    # At −|x| it is b / (8·half_root·half_sum), scaled so that it vanishes before they overflow.
    cdef floating scale = <floating>0.00390625 / square_root(<floating>b)
    cdef floating left = <floating>1.9073486328125e-06 / (
        half_root(x, b) * scale * (half_sum(x, b) * scale)
    )
    return choose(x > <floating>0, <floating>1 - left, left)
