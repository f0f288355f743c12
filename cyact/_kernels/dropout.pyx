"""Dropout, with masks from Philox-4x32-7 (Salmon, Moraes, Dror and Shaw, 2011).

Entries are taken in groups of 128, by their index i. The key is the seed's low and high words. The
counter is i mod 16, the low word of i div 128, a zero, and its high word. The four words that
result are eight draws of 16 bits, low halves first, of which entry i has number (i div 16) mod 8.
So a vector's lanes are neighbouring counters, and need no shuffling. Users rely on this staying so.
"""

from libc.stdint cimport int32_t, uint32_t, uint64_t
from libc.string cimport memcpy

from cyact._kernels.interface cimport Dropping
from cyact._math.arithmetic cimport is_below, times
from cyact._simd.memory cimport lanes, load_up_to, store_up_to
from cyact._simd.primitives cimport (
    and_bits, bit_pattern, cyact_constant32, cyact_constant64, high_product, less_bits, load,
    low_product, real, real32, real64, shift_right, store, xor_bits, zero_where,
)

# A draw is an integer. It is stored as a float, which is all that a real of one number may touch.
ctypedef float Draw

cdef enum:
    COUNTERS = 16
    GROUP = 8 * COUNTERS
    ROUNDS = 7

cdef uint32_t[<int>COUNTERS] COUNTING = list(range(COUNTERS))


cdef inline real32 mixed(
    real32 word, uint32_t multiplier, real32 other, uint32_t key
) noexcept nogil:
    return xor_bits(high_product(word, multiplier), xor_bits(other, bit_pattern(word, key)))


cdef inline void philox(real32* x, uint64_t seed) noexcept nogil:
    cdef uint32_t low = <uint32_t>seed, high = seed >> 32
    cdef int _
    for _ in range(ROUNDS):
        x[0], x[1], x[2], x[3] = (
            mixed(x[2], 0xCD9E8D57U, x[1], low), low_product(x[2], 0xCD9E8D57U),
            mixed(x[0], 0xD2511F53U, x[3], high), low_product(x[0], 0xD2511F53U),
        )
        low, high = low + 0x9E3779B9U, high + 0xBB67AE85U


cdef inline void draw_group(uint64_t seed, uint64_t group, Draw* draws) noexcept nogil:
    cdef real32 like = cyact_constant32(0)
    cdef real32[4] x
    cdef Draw* place
    cdef int vector, k
    for vector in range(COUNTERS // lanes(like)):
        x[0], x[2] = load(like, <char*>&COUNTING[vector * lanes(like)]), like
        x[1], x[3] = bit_pattern(like, <uint32_t>group), bit_pattern(like, group >> 32)
        philox(&x[0], seed)
        for k in range(4):
            place = draws + 2 * k * COUNTERS + vector * lanes(like)
            store(<char*>place, and_bits(x[k], bit_pattern(like, 0xFFFF)))
            store(<char*>(place + COUNTERS), shift_right(x[k], 16))


cdef inline void drop_floats(
    const float* x, const Draw* draws, float* out, Py_ssize_t count, Dropping dropping
) noexcept nogil:
    cdef real32 like = cyact_constant32(0), limit = bit_pattern(like, dropping.threshold), y
    cdef Py_ssize_t at = 0
    while at < count:
        y = times(load_up_to(like, <char*>(x + at), count - at), dropping.scale)
        y = zero_where(less_bits(load_up_to(like, <char*>(draws + at), count - at), limit), y)
        store_up_to(<char*>(out + at), y, count - at)
        at += lanes(like)


cdef inline void drop_doubles(
    const double* x, const Draw* draws, double* out, Py_ssize_t count, Dropping dropping
) noexcept nogil:
    cdef real64 like = cyact_constant64(0), y
    cdef double[<int>GROUP] wide
    cdef Py_ssize_t at
    cdef int32_t draw
    for at in range(count):
        memcpy(&draw, &draws[at], 4)
        wide[at] = draw
    at = 0
    while at < count:
        y = times(load_up_to(like, <char*>(x + at), count - at), dropping.scale)
        y = zero_where(is_below(load(like, <char*>&wide[at]), dropping.threshold), y)
        store_up_to(<char*>(out + at), y, count - at)
        at += lanes(like)


cdef inline void drop(
    real** arrays, Py_ssize_t at, const Draw* draws, Py_ssize_t count, Dropping dropping
) noexcept nogil:
    if real is real32:
        drop_floats(<float*>arrays[0] + at, draws, <float*>arrays[1] + at, count, dropping)
    else:
        drop_doubles(<double*>arrays[0] + at, draws, <double*>arrays[1] + at, count, dropping)


cdef void dropout(
    real** given, Py_ssize_t n, const Dropping* shared, uint64_t first
) noexcept nogil:
    # A NumberedLoop.
    cdef Dropping dropping = shared[0]
    cdef real* arrays[2]
    cdef Draw[<int>GROUP] draws, part
    cdef Py_ssize_t at = 0, skipped, count
    arrays[0], arrays[1] = given[0], given[1]
    while at < n:
        skipped = (first + at) % GROUP
        count = min(GROUP - skipped, n - at)
        draw_group(dropping.seed, (first + at) // GROUP, &part[0])
        drop(arrays, at, &part[skipped], count, dropping)
        at += count
        while at + GROUP <= n:  # Here the draws stay in registers.
            draw_group(dropping.seed, (first + at) // GROUP, &draws[0])
            drop(arrays, at, &draws[0], GROUP, dropping)
            at += GROUP


LOOPS = {"dropout": (<size_t><void*>dropout[real32], <size_t><void*>dropout[real64])}
