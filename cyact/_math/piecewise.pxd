# cython: language_level=3, cdivision=True, boundscheck=False, wraparound=False
# Activations made of straight pieces, and hard_swish.

from cython cimport floating

from cyact._math.arithmetic cimport at_least, at_most, clamp, stretched, times, unless_nan
from cyact._math.primitives cimport choose, magnitude, with_sign


cdef inline floating step(floating x, floating edge, double left, double right) noexcept nogil:
    # `right` above the edge, `left` up to it, and NaN for NaN.
    return unless_nan(x, choose(x > edge, <floating>right, <floating>left))


cdef inline floating window(floating x, double low, double high, double height) noexcept nogil:
    # `height` strictly between the bounds, 0 elsewhere, and NaN for NaN.
    cdef bint inside = (x > <floating>low) & (x < <floating>high)
    return unless_nan(x, choose(inside, <floating>height, <floating>0))


cdef inline floating linear(floating x) noexcept nogil:
    return x


cdef inline floating linear_derivative(floating x) noexcept nogil:
    return unless_nan(x, <floating>1)


cdef inline floating relu(floating x) noexcept nogil:
    return choose(x <= <floating>0, <floating>0, x)


cdef inline floating relu_derivative(floating x, double at_zero) noexcept nogil:
    cdef floating slope = step(x, <floating>0, 0, 1)
    return choose((at_zero != 0) & (x == <floating>0), <floating>at_zero, slope)


cdef inline floating leaky_relu(floating x, double alpha) noexcept nogil:
    cdef floating left = stretched(x, alpha)
    return choose(x > <floating>0, x, left)


cdef inline floating leaky_relu_derivative(floating x, double alpha) noexcept nogil:
    return step(x, <floating>0, alpha, 1)


cdef inline floating hard_tanh(floating x, double low, double high) noexcept nogil:
    return clamp(x, low, high)


cdef inline floating hard_tanh_derivative(floating x, double low, double high) noexcept nogil:
    return window(x, low, high, 1)


cdef inline floating relu6(floating x) noexcept nogil:
    return at_most(relu(x), 6)


cdef inline floating relu6_derivative(floating x) noexcept nogil:
    return window(x, 0, 6, 1)


cdef inline floating hard_sigmoid(floating x, double slope, double offset) noexcept nogil:
    return clamp(stretched(x, slope) + <floating>offset, 0, 1)


cdef inline floating hard_sigmoid_derivative(
    floating x, double slope, double offset
) noexcept nogil:
    # Adding the offset first would round inputs next to a kink onto it.
    cdef floating rise = stretched(x, slope)
    # With a kink at 0, an underflow would land on it.
    cdef floating tiny = <floating>(1e-30 if offset * (1 - offset) == 0 else 0.0)
    rise = choose((x != <floating>0) & (magnitude(rise) < tiny), with_sign(tiny, rise), rise)
    return window(rise, -<floating>offset, <floating>1 - <floating>offset, slope)


cdef inline floating hard_swish(floating x) noexcept nogil:
    cdef floating gate = clamp(x + <floating>3, 0, 6) * <floating>0.16666666666666666
    return at_least(x, -3) * gate


cdef inline floating hard_swish_derivative(floating x) noexcept nogil:
    cdef floating middle = (x + <floating>1.5) * <floating>0.3333333333333333
    cdef floating outside = choose(x > <floating>0, <floating>1, <floating>0)
    return choose(magnitude(x) >= <floating>3, outside, middle)


cdef inline floating soft_shrink(floating x, double cutoff) noexcept nogil:
    return x - clamp(x, -cutoff, cutoff)


cdef inline floating soft_shrink_derivative(floating x, double cutoff) noexcept nogil:
    return step(magnitude(x), <floating>cutoff, 0, 1)


cdef inline floating hard_shrink(floating x, double cutoff) noexcept nogil:
    return choose(magnitude(x) <= <floating>cutoff, <floating>0, x)


cdef inline floating hard_shrink_derivative(floating x, double cutoff) noexcept nogil:
    return soft_shrink_derivative(x, cutoff)


cdef inline floating threshold(floating x, double cutoff, double value) noexcept nogil:
    return choose(x <= <floating>cutoff, <floating>value, x)


cdef inline floating threshold_derivative(floating x, double cutoff, double value) noexcept nogil:
    return step(x, <floating>cutoff, 0, 1)


cdef inline floating parametric_relu(floating x, floating alpha) noexcept nogil:
    # leaky_relu, for an alpha that changes from one x to the next.
    return times(choose(x <= <floating>0, alpha, <floating>1), x)


cdef inline floating parametric_relu_derivative(floating x, floating alpha) noexcept nogil:
    return unless_nan(x, choose(x > <floating>0, <floating>1, alpha))
