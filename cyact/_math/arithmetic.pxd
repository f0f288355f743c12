# cython: language_level=3, cdivision=True, boundscheck=False, wraparound=False
# Small steps shared by the math. Constants are passed as doubles, and rounded to the precision.

from cyact._simd.primitives cimport (
    HAS_FMA, absolute, and_bits, bit_pattern, constant, equal, less, less_equal, mask, maximum,
    minimum, mul_add, not_equal, real, real32, select, zero_unless, zero_where,
)


cdef inline double by_precision(real like, double for_float, double for_double) noexcept nogil:
    return for_float if real is real32 else for_double


cdef inline double rounded(real like, double value) noexcept nogil:
    return by_precision(like, <float>value, value)


cdef inline double largest(real like) noexcept nogil:
    return by_precision(like, 3.4028234663852886e+38, 1.7976931348623157e+308)


cdef inline real plus(real x, double addend) noexcept nogil:
    return x + constant(x, addend)


cdef inline real times(real x, double factor) noexcept nogil:
    return x * constant(x, factor)


cdef inline real one_minus(real x) noexcept nogil:
    return constant(x, 1) - x


cdef inline real affine(real x, double slope, double offset) noexcept nogil:
    return mul_add(x, constant(x, slope), constant(x, offset))


cdef inline real horner(real total, real x, double coefficient) noexcept nogil:
    return mul_add(total, x, constant(x, coefficient))


cdef inline real add_multiple(real total, real x, double factor) noexcept nogil:
    return mul_add(x, constant(x, factor), total)


# Comparisons with a constant. All are false for NaN.

cdef inline mask is_below(real x, double bound) noexcept nogil:
    return less(x, constant(x, bound))


cdef inline mask is_above(real x, double bound) noexcept nogil:
    return less(constant(x, bound), x)


cdef inline mask is_at_most(real x, double bound) noexcept nogil:
    return less_equal(x, constant(x, bound))


cdef inline mask is_at_least(real x, double bound) noexcept nogil:
    return less_equal(constant(x, bound), x)


cdef inline mask equals(real x, double value) noexcept nogil:
    return equal(x, constant(x, value))


cdef inline mask is_finite(real x) noexcept nogil:
    return is_at_most(absolute(x), largest(x))


# Clamps keep NaN.

cdef inline real at_least(real x, double bound) noexcept nogil:
    return maximum(constant(x, bound), x)


cdef inline real at_most(real x, double bound) noexcept nogil:
    return minimum(constant(x, bound), x)


cdef inline real clamp(real x, double low, double high) noexcept nogil:
    return at_most(at_least(x, low), high)


cdef inline real nearest_finite(real x) noexcept nogil:
    return clamp(x, -largest(x), largest(x))


cdef inline real unless_nan(real x, real result) noexcept nogil:
    return select(not_equal(x, x), x, result)


cdef inline real mul_no_nan(real factor, real x) noexcept nogil:
    # factor·x, where a factor of 0 gives 0 even against inf or NaN.
    return zero_unless(not_equal(factor, constant(x, 0)), factor * x)


cdef inline real stretched(real x, double factor) noexcept nogil:
    # factor·x for a parameter. If that is 0, ±inf gives the limit 0, and NaN stays.
    return times(clamp(x, -1, 1) if rounded(x, factor) == 0 else x, factor)


cdef inline real floored_square(real x) noexcept nogil:
    # x² plus too little to matter, so that it is never subnormal, which is slow.
    return horner(x, x, 1e-24)


cdef inline real leading_half(real x) noexcept nogil:
    # x with the lower half of its digits cleared.
    if real is real32:
        return and_bits(x, bit_pattern(x, 0xFFFFF000U))
    else:
        return and_bits(x, bit_pattern(x, 0xFFFFFFFFF8000000ULL))


cdef inline real two_product_error(real a, real b) noexcept nogil:
    # What rounding takes from a·b. Without FMA, by Dekker's splitting.
    cdef real a_high = leading_half(a)
    cdef real b_high = leading_half(b)
    if HAS_FMA:
        return mul_add(a, b, -(a * b))
    return (a_high * b_high - a * b + a_high * (b - b_high) + (a - a_high) * b_high
            + (a - a_high) * (b - b_high))


cdef inline real cancelling_mul_add(real a, real b, real c) noexcept nogil:
    # a·b + c for c near −a·b, where the product's rounding would swamp the result.
    if HAS_FMA:
        return mul_add(a, b, c)
    return (a * b + c) + two_product_error(a, b)


cdef inline real dominant_mul_add(real a, real b, real c) noexcept nogil:
    # a·b + c, where the product is the larger term and its rounding is one too many.
    if HAS_FMA:
        return mul_add(a, b, c)
    # Where either is tiny, parts of the error would underflow.
    cdef mask tiny = is_below(absolute(a), 1e-25) | is_below(absolute(a * b), 1e-25)
    return a * b + (c + zero_where(tiny, two_product_error(a, b)))


cdef inline double moderating(double parameter) noexcept nogil:
    # A power of two that brings an extreme parameter towards 1: 2^50, 2^−50 or 1.
    if parameter * parameter < 1e-30:
        return 1125899906842624.0
    return 8.881784197001252e-16 if parameter * parameter > 1e30 else 1.0


cdef inline real if_small(real error) noexcept nogil:
    # An exponent's rounding error, or 0 if the exponent is too large for that to matter.
    return zero_unless(is_below(absolute(error), 1e-3), error)


cdef inline real stretching_error(real x, double factor) noexcept nogil:
    # What rounding takes from factor·x. An exponential would magnify it.
    cdef double shift = moderating(factor)
    return if_small(two_product_error(constant(x, rounded(x, factor) * shift), times(x, 1 / shift)))
