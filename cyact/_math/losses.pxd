# cython: language_level=3, cdivision=True, boundscheck=False, wraparound=False
# The element-wise losses of a score `a` against a target `y`, with their first and second
# derivatives. `w` weighs the positive class.

from cython cimport floating

from cyact._math.arithmetic cimport at_least, times, unless_nan
from cyact._math.exponential cimport (
    exp_above, exp_below, lowered, plus_lifted, vanishing,
)
from cyact._math.logarithm cimport lifted_log1p_of_decay
from cyact._math.primitives cimport choose, magnitude


cdef inline floating squared_error(floating a, floating y, floating w) noexcept nogil:
    return (a - y) * (a - y)


cdef inline floating squared_error_gradient(floating a, floating y, floating w) noexcept nogil:
    return <floating>2 * (a - y)


cdef inline floating squared_error_hessian(floating a, floating y, floating w) noexcept nogil:
    return unless_nan(a, unless_nan(y, <floating>2))


cdef inline floating unlikely_side(floating a) noexcept nogil:
    # σ(−|a|), from the exponential that the loss itself uses.
    cdef floating exponent = at_least(-magnitude(a), vanishing(a))
    cdef floating above = exp_above(exponent)
    return above / plus_lifted(above, exp_below(exponent))


cdef inline floating wrong_weight(floating a, floating y, floating w) noexcept nogil:
    # The weight of the class that the score speaks against.
    cdef floating negative = <floating>1 - y
    cdef floating positive = w * y
    return choose(a > <floating>0, negative, positive)


cdef inline floating both_weights(floating y, floating w) noexcept nogil:
    return (<floating>1 - y) + w * y


cdef inline floating logistic_loss(floating a, floating y, floating w) noexcept nogil:
    # Both classes pay log(1 + e^−|a|), and the one that the score speaks against pays |a| too.
    return (times(both_weights(y, w), lowered(lifted_log1p_of_decay(a)))
            + times(wrong_weight(a, y, w), magnitude(a)))


cdef inline floating logistic_loss_gradient(floating a, floating y, floating w) noexcept nogil:
    # In terms of the smaller of σ(±a), so that a confident right answer does not cancel to 0.
    cdef floating slope = wrong_weight(a, y, w) - times(both_weights(y, w), unlikely_side(a))
    return choose(a > <floating>0, slope, -slope)


cdef inline floating logistic_loss_hessian(floating a, floating y, floating w) noexcept nogil:
    return times(both_weights(y, w), unlikely_side(a) * (<floating>1 - unlikely_side(a)))
