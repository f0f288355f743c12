# cython: language_level=3, cdivision=True, boundscheck=False, wraparound=False
# tanh a = (e − 1) / (e + 1), with e = exp(2a) = 2^n·(c + h) / (c − h), where h is half the usual r
# and c = h·coth h. So it is (g + h) / (g + c), with g = (2^n − 1)/2·(c + h). At n = 0, h / c.
# Over all floats, tanh is within 2.85 ULP, and its slope within 5.48.

from cyact._math.arithmetic cimport (
    add_multiple, affine, at_most, floored_square, horner, is_at_least, is_below, one_minus, plus,
)
from cyact._math.exponential cimport as_exponent, magic_bias
from cyact._math.polynomials cimport half_coth_poly, tanh_poly, wide_coth_poly
from cyact._math.sigmoids cimport sigmoid_slope_times
from cyact._math.tables cimport TANH
from cyact._simd.primitives cimport (
    TABLE_BYTES, absolute, and_bits, constant, lookup, mask, mul_add, or_bits, real, real32, select,
)


cdef inline real signed_like(real size, real x) noexcept nogil:
    # copysign, for a size that has no sign.
    return or_bits(size, and_bits(x, constant(x, -0.0)))


cdef inline real biased_double_log2(real a) noexcept nogil:
    return affine(a, 2.8853900817779268, magic_bias(a, -1))


cdef inline real half_reduced(real a) noexcept nogil:
    # h. Its errors count for less as n grows, so one step finds it.
    return add_multiple(a, plus(biased_double_log2(a), -magic_bias(a, -1)), -0.34657359027997264)


cdef inline real half_growth(real a) noexcept nogil:
    # (2^n − 1) / 2
    return plus(as_exponent(biased_double_log2(a)), -0.5)


cdef inline real half_center(real h) noexcept nogil:
    # c, for |h| ≤ ln 2 / 4.
    return horner(half_coth_poly(floored_square(h)), floored_square(h), 1)


cdef inline real tanh_by_table(real x) noexcept nogil:
    # The addition formula, from t = tanh(k/4) and tanh h = h / c. Past the table's end h grows, and
    # c is rough, but 1 − t is then too small for that to show.
    cdef real a = at_most(absolute(x), 9.5)
    cdef real index = plus(at_most(absolute(x), 7.75), 3145728.0)
    cdef real h = a - plus(index, -3145728.0)
    cdef real t = lookup(TANH, index)
    return mul_add(t, half_center(h), h) / mul_add(t, h, half_center(h))


cdef inline real tanh(real x) noexcept nogil:
    if TABLE_BYTES == 128 and real is real32:
        return signed_like(tanh_by_table(x), x)
    cdef real a = at_most(absolute(x), 20)
    cdef real h = half_reduced(a)
    cdef real c = half_center(h)
    return signed_like(mul_add(half_growth(a), c + h, h) / mul_add(half_growth(a), c + h, c), x)


cdef inline real tanh_derivative(real x) noexcept nogil:
    return sigmoid_slope_times(x + x, 4)


cdef inline real tanh_derivative_from_output(real y) noexcept nogil:
    return one_minus(y) * plus(y, 1)


cdef inline real tanh_shrink(real x) noexcept nogil:
    # x − tanh x cancels near 0, so up to 1 it is a series, and beyond (|x| − 1) + (1 − tanh |x|).
    cdef real a = at_most(absolute(x), 20)
    cdef real h = half_reduced(a)
    cdef real c = half_center(h)
    cdef real far = (c - h) / mul_add(half_growth(a), c + h, c) + plus(absolute(x), -1)
    return signed_like(select(is_below(a, 1), a * a * tanh_poly(a * a) * a, far), x)


cdef inline real tanh_shrink_derivative(real x) noexcept nogil:
    # tanh² x. Squaring would double an error, so up to 1 it is h² / c² with n at 0, and beyond it
    # comes from 1 − tanh |x|. The two share a division.
    cdef real a = at_most(absolute(x), 20)
    cdef mask far = is_at_least(a, 1)
    cdef real h = select(far, half_reduced(a), a)
    cdef real excess = wide_coth_poly(h * h) * (h * h)
    cdef real c = plus(excess, 1)
    cdef real ratio = select(far, c - h, h * h) / select(
        far, mul_add(half_growth(a), c + h, c), horner(excess, plus(excess, 2), 1)
    )
    return select(far, horner(ratio, plus(ratio, -2), 1), ratio)
