"""Dropout, with masks from Threefry-4x32-13 (Salmon, Moraes, Dror and Shaw, 2011).

Entries are taken in groups of 128, by their index i. The key is the seed's low and high words, and
two zeros. The counter is i mod 16, the low and high words of i div 128, and a zero. Its four words
are eight draws of 16 bits, low halves first, of which entry i has number (i div 16) mod 8. So a
vector's lanes are neighbouring counters, and need no shuffling. Users rely on this staying so.
"""

from libc.stdint cimport uint32_t, uint64_t

from cyact._kernels.interface cimport Dropping
from cyact._math.arithmetic cimport is_below, times
from cyact._simd.memory cimport lanes, load_up_to, store_up_to
from cyact._simd.primitives cimport (
    add_bits, and_bits, bit_pattern, cyact_constant32, cyact_constant64, less, load, or_bits, real,
    real32, real64, shift_left, shift_right, store, xor_bits, zero_where,
)

cdef enum:
    COUNTERS = 16
    GROUP = 8 * COUNTERS
    PARITY = 0x1BD11BDA  # Threefish's constant, for the fifth word of the key.
    ONE = 0x3F800000  # With these bits set a draw is a normal float, and they compare alike.

cdef uint32_t[<int>COUNTERS] COUNTING = list(range(COUNTERS))


cdef inline void mix(real32* a, real32* b, int rotation) noexcept nogil:
    a[0] = add_bits(a[0], b[0])
    b[0] = xor_bits(or_bits(shift_left(b[0], rotation), shift_right(b[0], 32 - rotation)), a[0])


cdef inline void add_key(real32* x, const uint32_t* key, int number) noexcept nogil:
    cdef int k
    for k in range(4):
        x[k] = add_bits(x[k], bit_pattern(x[k], key[(number + k) % 5] + (number if k == 3 else 0)))


cdef inline void two_rounds(real32* x, int a, int b, int c, int d) noexcept nogil:
    mix(&x[0], &x[1], a)
    mix(&x[2], &x[3], b)
    mix(&x[0], &x[3], c)
    mix(&x[2], &x[1], d)


cdef inline void threefry(real32* x, const uint32_t* key) noexcept nogil:
    add_key(x, key, 0)
    two_rounds(x, 10, 26, 11, 21)
    two_rounds(x, 13, 27, 23, 5)
    add_key(x, key, 1)
    two_rounds(x, 6, 20, 17, 11)
    two_rounds(x, 25, 10, 18, 20)
    add_key(x, key, 2)
    two_rounds(x, 10, 26, 11, 21)
    two_rounds(x, 13, 27, 23, 5)
    add_key(x, key, 3)
    mix(&x[0], &x[1], 6)
    mix(&x[2], &x[3], 20)


cdef inline void draw_group(uint64_t seed, uint64_t group, float* draws) noexcept nogil:
    cdef real32 like = cyact_constant32(0), one = bit_pattern(like, ONE)
    cdef uint32_t low = <uint32_t>seed, high = seed >> 32
    cdef uint32_t[5] key = [low, high, 0, 0, low ^ high ^ <uint32_t>PARITY]
    cdef real32[4] x
    cdef float* place
    cdef int vector, k
    for vector in range(COUNTERS // lanes(like)):
        x[0], x[3] = load(like, <char*>&COUNTING[vector * lanes(like)]), like
        x[1], x[2] = bit_pattern(like, <uint32_t>group), bit_pattern(like, group >> 32)
        threefry(&x[0], &key[0])
        for k in range(4):
            place = draws + 2 * k * COUNTERS + vector * lanes(like)
            store(<char*>place, or_bits(and_bits(x[k], bit_pattern(like, 0xFFFF)), one))
            store(<char*>(place + COUNTERS), or_bits(shift_right(x[k], 16), one))


cdef inline void drop_floats(
    const float* x, const float* draws, float* out, Py_ssize_t count, Dropping dropping
) noexcept nogil:
    cdef real32 like = cyact_constant32(0), limit = bit_pattern(like, ONE + dropping.threshold), y
    cdef Py_ssize_t at = 0
    while at < count:
        y = times(load_up_to(like, <char*>(x + at), count - at), dropping.scale)
        y = zero_where(less(load_up_to(like, <char*>(draws + at), count - at), limit), y)
        store_up_to(<char*>(out + at), y, count - at)
        at += lanes(like)


cdef inline void drop_doubles(
    const double* x, const float* draws, double* out, Py_ssize_t count, Dropping dropping
) noexcept nogil:
    cdef real64 like = cyact_constant64(0), y
    cdef double limit = 1 + dropping.threshold * 2.0 ** -23
    cdef double[<int>GROUP] wide
    cdef Py_ssize_t at
    for at in range(count):
        wide[at] = draws[at]
    at = 0
    while at < count:
        y = times(load_up_to(like, <char*>(x + at), count - at), dropping.scale)
        y = zero_where(is_below(load(like, <char*>&wide[at]), limit), y)
        store_up_to(<char*>(out + at), y, count - at)
        at += lanes(like)


cdef inline void drop(
    real** arrays, Py_ssize_t at, const float* draws, Py_ssize_t count, Dropping dropping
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
    cdef float[<int>GROUP] draws, part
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
