# cython: language_level=3, cdivision=True, boundscheck=False, wraparound=False
# Smooth activations that need no exponential.

from cython cimport floating

from cyact._math.arithmetic cimport at_least, at_most, clamp, horner, pick
from cyact._math.primitives cimport choose, magnitude, square_root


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


cdef inline floating squareplus_left(floating x, double b) noexcept nogil:
    # The value at −|x|, in the form that does not cancel.
    return <floating>b / (half_root(x, b) + magnitude(x) * <floating>0.5) * <floating>0.25


cdef inline floating squareplus(floating x, double b) noexcept nogil:
    return at_least(x, 0) + squareplus_left(x, b)


cdef inline floating squareplus_derivative(floating x, double b) noexcept nogil:
    cdef floating left = squareplus_left(x, b) * <floating>0.5 / half_root(x, b)
    return choose(x > <floating>0, <floating>1 - left, left)
