# cython: language_level=3, cdivision=True, boundscheck=False, wraparound=False
# Activations made of straight pieces and parabolas.

from libc.math cimport INFINITY

from cyact._math.arithmetic cimport (
    affine, at_least, at_most, clamp, equals, is_above, is_at_least, is_at_most, is_below, largest,
    mul_no_nan, plus, rounded, stretched, times, unless_nan,
)
from cyact._simd.primitives cimport (
    absolute, constant, copysign, mask, not_equal, pinned, real, select, zero_unless, zero_where,
)


cdef inline real step(real x, double edge) noexcept nogil:
    # 1 above the edge, 0 up to it, and NaN for NaN.
    return zero_where(is_at_most(x, edge), unless_nan(x, constant(x, 1)))


cdef inline real window(real x, double low, double high, double height) noexcept nogil:
    # `height` strictly between the bounds, 0 elsewhere, and NaN for NaN.
    return unless_nan(x, zero_unless(is_above(x, low) & is_below(x, high), constant(x, height)))


cdef inline real linear(real x) noexcept nogil:
    return x


cdef inline real linear_derivative(real x) noexcept nogil:
    return unless_nan(x, constant(x, 1))


cdef inline real relu(real x) noexcept nogil:
    return zero_where(is_at_most(x, 0), x)


cdef inline real relu_derivative(real x, double at_zero) noexcept nogil:
    if at_zero == 0:
        return step(x, 0)
    return select(equals(x, 0), constant(x, at_zero), step(x, 0))


cdef inline real leaky_relu(real x, double alpha) noexcept nogil:
    # Unpinned, clang may multiply a positive x by 1, which flushes a subnormal in some loops only.
    return select(is_above(x, 0), x, pinned(stretched(x, alpha)))


cdef inline real leaky_relu_derivative(real x, double alpha) noexcept nogil:
    return prelu_derivative(x, constant(x, alpha))


cdef inline real prelu(real x, real alpha) noexcept nogil:
    # leaky_relu, for an alpha that changes from one x to the next.
    return mul_no_nan(select(is_at_most(x, 0), alpha, constant(x, 1)), x)


cdef inline real prelu_derivative(real x, real alpha) noexcept nogil:
    return unless_nan(x, select(is_above(x, 0), constant(x, 1), alpha))


cdef inline real hard_tanh(real x, double low, double high) noexcept nogil:
    return clamp(x, low, high)


cdef inline real hard_tanh_derivative(real x, double low, double high) noexcept nogil:
    # An infinite bound is no kink: the limit there is 1.
    return window(x if high - low < 1e30 else open_ended(x, low, high), low, high, 1)


cdef inline real open_ended(real x, double low, double high) noexcept nogil:
    # x, moved from an infinite bound to the nearest finite number.
    return clamp(x, -largest(x) if rounded(x, low) < -largest(x) else -INFINITY,
                 largest(x) if rounded(x, high) > largest(x) else INFINITY)


cdef inline real relu6(real x) noexcept nogil:
    return at_most(relu(x), 6)


cdef inline real relu6_derivative(real x) noexcept nogil:
    return window(x, 0, 6, 1)


cdef inline real hard_sigmoid(real x, double slope, double offset) noexcept nogil:
    return clamp(plus(stretched(x, slope), offset), 0, 1)


cdef inline real hard_sigmoid_derivative(real x, double slope, double offset) noexcept nogil:
    # Adding the offset first would round inputs next to a kink onto it.
    cdef real rise = stretched(x, slope)
    cdef mask underflows = not_equal(x, constant(x, 0)) & is_below(absolute(rise), 1e-30)
    if offset * (1 - offset) == 0:  # With a kink at 0, an underflow would land on it.
        rise = select(underflows, copysign(constant(x, 1e-30), rise), rise)
    return window(rise, -offset, 1 - rounded(x, offset), slope)


cdef inline real hard_swish(real x) noexcept nogil:
    return at_least(x, -3) * times(clamp(plus(x, 3), 0, 6), 0.16666666666666666)


cdef inline real hard_swish_derivative(real x) noexcept nogil:
    cdef real middle = times(plus(x, 1.5), 0.3333333333333333)
    return zero_where(is_at_most(x, -3), select(is_at_least(x, 3), constant(x, 1), middle))


cdef inline real soft_shrink(real x, double cutoff) noexcept nogil:
    return x - clamp(x, -cutoff, cutoff)


cdef inline real soft_shrink_derivative(real x, double cutoff) noexcept nogil:
    return step(absolute(x), cutoff)


cdef inline real hard_shrink(real x, double cutoff) noexcept nogil:
    return zero_where(is_at_most(absolute(x), cutoff), x)


cdef inline real hard_shrink_derivative(real x, double cutoff) noexcept nogil:
    return soft_shrink_derivative(x, cutoff)


cdef inline real threshold(real x, double cutoff, double value) noexcept nogil:
    return select(is_at_most(x, cutoff), constant(x, value), x)


cdef inline real threshold_derivative(real x, double cutoff, double value) noexcept nogil:
    return step(x, cutoff)


cdef inline real squared_relu(real x) noexcept nogil:
    return relu(x) * relu(x)


cdef inline real squared_relu_derivative(real x) noexcept nogil:
    return relu(x) + relu(x)


cdef inline real sparse_sigmoid(real x) noexcept nogil:
    return clamp(affine(x, 0.5, 0.5), 0, 1)


cdef inline real sparse_sigmoid_derivative(real x) noexcept nogil:
    return window(x, -1, 1, 0.5)


cdef inline real sparse_plus(real x) noexcept nogil:
    return select(is_at_least(x, 1), x, sparse_sigmoid(x) * sparse_sigmoid(x))


cdef inline real sparse_plus_derivative(real x) noexcept nogil:
    return sparse_sigmoid(x)
