# cython: language_level=3, cdivision=True, boundscheck=False, wraparound=False
# The few operations that the rest of the math is made of.
#
# A bare literal is a double, and would drag float arithmetic up with it. So constants are cast
# to `floating`, or passed to helpers that take them as doubles and round them.

from cython cimport floating
from libc.math cimport copysign, copysignf, fabs, fabsf, fma, fmaf, sqrt, sqrtf
from libc.stdint cimport uint32_t, uint64_t


cdef extern from *:
    """
    #if defined(__FMA__) || defined(__aarch64__) || defined(_M_ARM64) \\
        || (defined(_MSC_VER) && !defined(__clang__) && defined(__AVX2__))
    #define CYACT_HAS_FMA 1
    #else
    #define CYACT_HAS_FMA 0
    #endif

    /* GCC cannot vectorise a 64-bit mask with SSE2 alone. Others need none. */
    #if defined(__GNUC__) && !defined(__clang__)
    #if defined(__x86_64__) && !defined(__SSE4_2__)
    #define CYACT_WIDEST_MASK 4
    #else
    #define CYACT_WIDEST_MASK 8
    #endif
    #else
    #define CYACT_WIDEST_MASK 0
    #endif

    /* GCC turns a clamp to a constant into eight instructions, and a clamp to a bound that it
       cannot see into two. It cannot see this zero, since a function might write to it. */
    #if defined(CYACT_UNSEEN_ZERO)
    #elif defined(__GNUC__) && !defined(__clang__)
    static float cyact_zero;
    static __attribute__((used)) void cyact_set_zero(float x) { cyact_zero = x; }
    #define CYACT_UNSEEN_ZERO cyact_zero
    #else
    #define CYACT_UNSEEN_ZERO 0.0f
    #endif
    """
    const bint HAS_FMA "CYACT_HAS_FMA"
    const size_t WIDEST_MASK "CYACT_WIDEST_MASK"
    const float UNSEEN_ZERO "CYACT_UNSEEN_ZERO"


cdef union FloatBits:
    float value
    uint32_t bits


cdef union DoubleBits:
    double value
    uint64_t bits


cdef inline floating mul_add(floating a, floating b, floating c) noexcept nogil:
    # a·b + c, rounded once if the CPU can. If it cannot, libm's fma is far too slow.
    if floating is float:
        return fmaf(a, b, c) if HAS_FMA else a * b + c
    else:
        return fma(a, b, c) if HAS_FMA else a * b + c


cdef inline floating magnitude(floating x) noexcept nogil:
    if floating is float:
        return fabsf(x)
    else:
        return fabs(x)


cdef inline floating with_sign(floating x, floating sign) noexcept nogil:
    if floating is float:
        return copysignf(x, sign)
    else:
        return copysign(x, sign)


cdef inline floating square_root(floating x) noexcept nogil:
    if floating is float:
        return sqrtf(x)
    else:
        return sqrt(x)


cdef inline floating choose(bint condition, floating a, floating b) noexcept nogil:
    # a if condition else b. Given branches, GCC copies the code after them into each arm, and the
    # vectorised loop then runs all the copies.
    cdef FloatBits[2] singles
    cdef DoubleBits[2] wides
    if sizeof(floating) > WIDEST_MASK:
        return a if condition else b
    if floating is float:
        singles[0].value, singles[1].value = a, b
        singles[1].bits ^= (singles[0].bits ^ singles[1].bits) & -<uint32_t>condition
        return singles[1].value
    else:
        wides[0].value, wides[1].value = a, b
        wides[1].bits ^= (wides[0].bits ^ wides[1].bits) & -<uint64_t>condition
        return wides[1].value


cdef inline floating low_bits_as_exponent(floating x) noexcept nogil:
    # The bits of x, shifted left by the width of the fraction.
    cdef FloatBits single
    cdef DoubleBits wide
    if floating is float:
        single.value = x
        single.bits <<= 23
        return single.value
    else:
        wide.value = x
        wide.bits <<= 52
        return wide.value


cdef inline floating biased_exponent(floating x) noexcept nogil:
    # The exponent field of a positive x, as a number. Its bits fill the fraction of 2^23 or 2^52.
    cdef FloatBits single
    cdef DoubleBits wide
    if floating is float:
        single.value = x
        single.bits = single.bits >> 23 | 0x4B000000U
        return single.value - <float>8388608.0
    else:
        wide.value = x
        wide.bits = wide.bits >> 52 | 0x4330000000000000ULL
        return wide.value - 4503599627370496.0


cdef inline floating leading_half(floating x) noexcept nogil:
    # x with the lower half of its digits cleared.
    cdef FloatBits single
    cdef DoubleBits wide
    if floating is float:
        single.value = x
        single.bits &= 0xFFFFF000U
        return single.value
    else:
        wide.value = x
        wide.bits &= 0xFFFFFFFFF8000000ULL
        return wide.value
