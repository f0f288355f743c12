# cython: cdivision=True, boundscheck=False, wraparound=False
# Moving vectors to and from arrays. Addresses are in bytes, since C would step a real* by vectors.

from libc.stdint cimport uint64_t
from libc.string cimport memcpy

from cyact._simd.primitives cimport (
    HAS_MASKED_STORE, add_bits, and_bits, bit_pattern, cyact_constant32, cyact_constant64, load,
    load_first, or_bits, pinned, real, real32, shift_left, shift_right, store, store_masked,
    zero_bytes,
)


cdef extern from *:
    """
    #if defined(__GNUC__) || defined(__clang__)
    #define cyact_prefetch(address) __builtin_prefetch(address, 0, 2)
    #else
    #define cyact_prefetch(address) (void)(address)
    #endif
    """
    void prefetch "cyact_prefetch"(const void* address) noexcept nogil  # To the second cache.
    bint unlikely(bint condition) noexcept nogil  # Cython's own macro.


cdef inline real zero_of(const real* kind) noexcept nogil:
    # Something to pass as `like`. The pointer gives only the precision.
    if real is real32:
        return cyact_constant32(0)
    else:
        return cyact_constant64(0)


cdef inline Py_ssize_t item_size(real like) noexcept nogil:
    return 4 if real is real32 else 8


cdef inline Py_ssize_t lanes(real like) noexcept nogil:
    return <Py_ssize_t>sizeof(real) // item_size(like)


cdef inline double get_number(real like, const char* source) noexcept nogil:
    return (<const float*>source)[0] if real is real32 else (<const double*>source)[0]


cdef inline void put_number(real like, char* target, double value) noexcept nogil:
    if real is real32:
        (<float*>target)[0] = <float>value
    else:
        (<double*>target)[0] = value


cdef inline real load_up_to(real like, const char* source, Py_ssize_t count) noexcept nogil:
    # Neither this nor store_up_to touches memory beyond `count` numbers, which is at least one.
    if count >= lanes(like):
        return pinned(load(like, source))
    return load_first(like, source, <int>count)


cdef inline void store_up_to(char* target, real x, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t size = count * item_size(x)
    cdef real copy = x
    if count >= lanes(x):
        store(target, x)
    elif HAS_MASKED_STORE:
        store_masked(target, x, <int>count)
    else:  # In pieces of 16, 8 and 4 bytes.
        if sizeof(real) > 16 and size & 16:
            memcpy(target, &copy, 16)
        if sizeof(real) > 8 and size & 8:
            memcpy(target + (size & 16), <char*>&copy + (size & 16), 8)
        if size & 4:
            memcpy(target + (size & 24), <char*>&copy + (size & 24), 4)


cdef inline (bint, bint) all_and_any(real like, const char* bools) noexcept nogil:
    # Of the bools for four vectors, which fill one of floats. The first may be False for bytes
    # other than 0 and 1, and without vectors the second is always True.
    cdef Py_ssize_t size = 4 * lanes(like), k
    cdef uint64_t ones = 0x0101010101010101, common = ones, either = 0, word = ones
    if real is real32 and size > 16:
        word = zero_bytes(load(like, bools))
        return word == 0, word != ~0ULL >> 64 - size
    for k in range((size + 7) // 8):
        memcpy(&word, bools + 8 * k, min(size, 8))
        common, either = common & word, either | word
    return common == ones, either != 0


# A vector of bfloat16 is two of floats: its even lanes and its odd ones.

cdef inline real even_bfloat16(real pairs) noexcept nogil:
    return shift_left(pairs, 16)


cdef inline real odd_bfloat16(real pairs) noexcept nogil:
    return and_bits(pairs, bit_pattern(pairs, 0xFFFF0000U))


cdef inline real rounded_to_top_half(real x) noexcept nogil:
    # To nearest, with ties to even. A NaN that came from bfloat16 has no low bits to carry.
    cdef real odd = and_bits(shift_right(x, 16), bit_pattern(x, 1))
    return add_bits(add_bits(x, bit_pattern(x, 0x7FFF)), odd)


cdef inline real paired_bfloat16(real even, real odd) noexcept nogil:
    return or_bits(shift_right(rounded_to_top_half(even), 16),
                   odd_bfloat16(rounded_to_top_half(odd)))
