# cython: language_level=3, cdivision=True, boundscheck=False, wraparound=False
# The sigmoid, tanh, and what is built on them. With e^x = above / below, σ(x) is
# above / (above + below), which keeps its accuracy in the negative tail.

from cython cimport floating

from cyact._math.arithmetic cimport (
    affine, at_least, at_most, clamp, dominant_mul_add, floored_square, flushed, horner, pick,
    stretched, times,
)
from cyact._math.exponential cimport (
    exp_above, exp_below, lifted, lifted_exp, lowered, plus_lifted, plus_lowered, rounder,
    vanishing,
)
from cyact._math.logarithm cimport lifted_log1p_of_decay
from cyact._math.polynomials cimport half_coth_series, tanh_series, wide_coth_series
from cyact._math.primitives cimport choose, low_bits_as_exponent, magnitude, mul_add, with_sign


cdef inline floating saturated(floating like) noexcept nogil:
    # From here on σ(x), and the slope of x·σ(x), round to 1.
    return pick(like, 22, 44)


cdef inline floating unsaturated(floating x) noexcept nogil:
    return clamp(x, vanishing(x), saturated(x))


cdef inline floating sigmoid(floating x) noexcept nogil:
    cdef floating above = exp_above(unsaturated(x))
    return above / plus_lifted(above, exp_below(unsaturated(x)))


cdef inline floating sigmoid_slope_times(floating x, double factor) noexcept nogil:
    # factor·e / (1 + e)² with e = exp(−|x|). The usual s(1 − s) cancels to 0 once s rounds to 1.
    cdef floating exponent = at_least(-magnitude(x), vanishing(x))
    cdef floating above = exp_above(exponent)
    cdef floating below = exp_below(exponent)
    cdef floating total = plus_lifted(above, below)
    return above * (below * lifted(<floating>factor)) / (total * total)


cdef inline floating sigmoid_derivative(floating x) noexcept nogil:
    return sigmoid_slope_times(x, 1)


cdef inline floating sigmoid_derivative_from_output(floating y) noexcept nogil:
    return y * (<floating>1 - y)


# tanh a = (e − 1) / (e + 1), with e = exp(2a) = 2^k·(c + h) / (c − h), where h is half the usual r.
# So it is (g + h) / (g + c), with g = (2^k − 1)/2·(c + h). At k = 0 that is just h / c.

cdef inline floating half_reduced(floating a) noexcept nogil:
    # h. Its errors count for less as k grows, so one step finds it.
    cdef floating k = affine(a, 2.8853900817779268, rounder(a, -1)) - rounder(a, -1)
    return mul_add(k, <floating>-0.34657359027997264, a)


cdef inline floating half_growth(floating a) noexcept nogil:
    # (2^k − 1) / 2
    return low_bits_as_exponent(affine(a, 2.8853900817779268, rounder(a, -1))) - <floating>0.5


cdef inline floating half_center(floating h) noexcept nogil:
    # c
    return horner(half_coth_series(floored_square(h)), floored_square(h), 1)


cdef inline floating tanh(floating x) noexcept nogil:
    cdef floating a = at_most(magnitude(x), 20)
    cdef floating h = half_reduced(a)
    cdef floating c = half_center(h)
    cdef floating result = mul_add(half_growth(a), c + h, h) / mul_add(half_growth(a), c + h, c)
    return result * with_sign(<floating>1, x)


cdef inline floating tanh_derivative(floating x) noexcept nogil:
    return sigmoid_slope_times(x + x, 4)


cdef inline floating tanh_derivative_from_output(floating y) noexcept nogil:
    return (<floating>1 - y) * (<floating>1 + y)


cdef inline floating tanh_shrink(floating x) noexcept nogil:
    # x − tanh x cancels near 0, so up to 1 it is a series, and beyond (|x| − 1) + (1 − tanh |x|).
    cdef floating a = at_most(magnitude(x), 20)
    cdef floating h = half_reduced(a)
    cdef floating c = half_center(h)
    cdef floating far = (c - h) / mul_add(half_growth(a), c + h, c) + (magnitude(x) - <floating>1)
    return with_sign(choose(a < <floating>1, a * a * tanh_series(a * a) * a, far), x)


cdef inline floating tanh_shrink_derivative(floating x) noexcept nogil:
    # tanh² x. Squaring would double an error, so up to 1 it is h² / c² with k at 0, and beyond it
    # comes from 1 − tanh |x|. The two share a division.
    cdef floating a = at_most(magnitude(x), 20)
    cdef bint far = a >= <floating>1
    cdef floating h = choose(far, half_reduced(a), a)
    cdef floating excess = wide_coth_series(h * h) * (h * h)
    cdef floating c = excess + <floating>1
    cdef floating ratio = choose(far, c - h, h * h) / choose(
        far, mul_add(half_growth(a), c + h, c), horner(excess, excess + <floating>2, 1)
    )
    return choose(far, horner(ratio, ratio - <floating>2, 1), ratio)


cdef inline floating softplus(floating x, double beta) noexcept nogil:
    # max(x, 0) + log(1 + e^−|beta·x|) / beta, which cannot overflow on the way.
    cdef floating tail = lifted_log1p_of_decay(<floating>beta * x)
    return at_least(x, 0) + lowered(tail) / <floating>beta


cdef inline floating softplus_derivative(floating x, double beta) noexcept nogil:
    return sigmoid(<floating>beta * x)


cdef inline floating log_sigmoid(floating x) noexcept nogil:
    return at_most(x, 0) - lowered(lifted_log1p_of_decay(x))


cdef inline floating log_sigmoid_derivative(floating x) noexcept nogil:
    return sigmoid(-x)


cdef inline floating swish(floating x, double beta) noexcept nogil:
    # Multiplying before dividing keeps the tail, where x·σ(x) is normal and σ(x) is not.
    cdef floating z = unsaturated(stretched(x, beta))
    cdef floating above = exp_above(z)
    cdef floating total = plus_lifted(above, exp_below(z))
    if beta == 1:
        return choose(x > z, x, flushed(z) * above / total)
    # With another beta, x may be so large that only the tail can do so.
    cdef floating early = choose(z < <floating>-20, lifted(<floating>1), <floating>1)
    return times(early * above / total, x) / early


cdef inline floating swish_derivative(floating x, double beta) noexcept nogil:
    # σ·(1 + z·(1 − σ)), over one denominator.
    cdef floating z = unsaturated(stretched(x, beta))
    cdef floating total = plus_lifted(exp_above(z), exp_below(z))
    return exp_above(z) * mul_add(lifted(exp_below(z)), z, total) / (total * total)


cdef inline floating mish(floating x) noexcept nogil:
    # tanh(softplus(x)) = n / (n + 2), with n = e·(e + 2) and e = exp(x).
    cdef floating inside = clamp(x, vanishing(x), pick(x, 11, 22))
    cdef floating e = lifted_exp(inside)
    cdef floating square = e * lowered(e)
    # Rounding n first would cost 1 ULP.
    cdef floating x_n = dominant_mul_add(flushed(inside), e + e, flushed(inside) * square)
    cdef floating result = x_n / plus_lifted(square + (e + e), <floating>2)
    return choose(x > inside, x, result)


cdef inline floating mish_derivative(floating x) noexcept nogil:
    # (n·(n + 2) + 4x·e·(e + 1)) / (n + 2)²
    cdef floating inside = clamp(x, vanishing(x), pick(x, 11, 22))
    cdef floating e = lifted_exp(inside)
    cdef floating n = mul_add(e, lowered(e), e + e)
    cdef floating total = plus_lowered(<floating>2, n)
    cdef floating top = mul_add(flushed(inside) * <floating>4, mul_add(e, lowered(e), e), n * total)
    return top / (lifted(total) * total)
