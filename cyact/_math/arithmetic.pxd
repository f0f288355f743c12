# cython: language_level=3, cdivision=True, boundscheck=False, wraparound=False
# Small steps shared by the math. Clamps keep NaN.

from cython cimport floating

from cyact._math.primitives cimport HAS_FMA, UNSEEN_ZERO, choose, leading_half, magnitude, mul_add


cdef inline floating pick(floating like, double for_float, double for_double) noexcept nogil:
    # A constant that depends on the precision.
    if floating is float:
        return <floating>for_float
    else:
        return for_double


cdef inline floating largest(floating like) noexcept nogil:
    return pick(like, 3.4028234663852886e+38, 1.7976931348623157e+308)


cdef inline floating affine(floating x, double slope, double offset) noexcept nogil:
    return mul_add(x, <floating>slope, <floating>offset)


cdef inline floating horner(floating total, floating x, double coefficient) noexcept nogil:
    return mul_add(total, x, <floating>coefficient)


cdef inline floating unseen(floating constant) noexcept nogil:
    # The same number, hidden from the optimiser so that it does not split the code around it.
    return constant - <floating>UNSEEN_ZERO


cdef inline floating flushed(floating x) noexcept nogil:
    # x, but 0 for a subnormal where the kernels flush those. To multiply one up is slow.
    return unseen(x)


cdef inline floating at_least(floating x, double bound) noexcept nogil:
    cdef floating low = unseen(<floating>bound)
    return low if x < low else x


cdef inline floating at_most(floating x, double bound) noexcept nogil:
    cdef floating high = unseen(<floating>bound)
    return high if high < x else x


cdef inline floating clamp(floating x, double low, double high) noexcept nogil:
    return at_most(at_least(x, low), high)


cdef inline floating unless_nan(floating x, floating result) noexcept nogil:
    return choose(x != x, x, result)


cdef inline floating times(floating factor, floating x) noexcept nogil:
    # factor·x, where a factor of 0 gives 0 even against inf or NaN.
    cdef floating product = factor * x
    return choose(factor == <floating>0, <floating>0, product)


cdef inline floating stretched(floating x, double factor) noexcept nogil:
    # factor·x for a parameter. If that is 0, ±inf gives the limit 0, and NaN stays.
    return <floating>factor * choose(<floating>factor == <floating>0, clamp(x, -1, 1), x)


cdef inline floating floored_square(floating x) noexcept nogil:
    # x² plus too little to matter, so that it is never subnormal, which is slow.
    return horner(x, x, 1e-24)


cdef inline floating product_error(floating a, floating b) noexcept nogil:
    # What rounding takes from a·b.
    cdef floating a_high = leading_half(a)
    cdef floating b_high = leading_half(b)
    if HAS_FMA:
        return mul_add(a, b, -(a * b))
    return (a_high * b_high - a * b + a_high * (b - b_high) + (a - a_high) * b_high
            + (a - a_high) * (b - b_high))


cdef inline floating cancelling_mul_add(floating a, floating b, floating c) noexcept nogil:
    # a·b + c for c near −a·b, where the product's rounding would swamp the result.
    if HAS_FMA:
        return mul_add(a, b, c)
    return (a * b + c) + product_error(a, b)


cdef inline floating dominant_mul_add(floating a, floating b, floating c) noexcept nogil:
    # a·b + c, where the product is the larger term and its rounding is one too many.
    if HAS_FMA:
        return mul_add(a, b, c)
    # Where either is tiny, parts of the error would underflow.
    cdef bint tiny = (magnitude(a) < <floating>1e-25) | (magnitude(a * b) < <floating>1e-25)
    return a * b + (c + choose(tiny, <floating>0, product_error(a, b)))
