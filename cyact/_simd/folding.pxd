# cython: cdivision=True, boundscheck=False, wraparound=False
# Reducing the lanes of a vector to their sum, which is added in pairs, or to the largest.

from libc.string cimport memcpy

from cyact._simd.memory cimport item_size, zero_of
from cyact._simd.primitives cimport (
    even_blocks, interleave_high, interleave_low, maximum, odd_blocks, real, real32, real64,
)


cdef inline real combine(real a, real b, bint largest) noexcept nogil:
    return maximum(a, b) if largest else a + b


cdef inline real combine_lanes(real a, real b, bint largest) noexcept nogil:
    return combine(interleave_low(a, b), interleave_high(a, b), largest)


cdef inline real combine_blocks(real a, real b, bint largest) noexcept nogil:
    return combine(even_blocks(a, b), odd_blocks(a, b), largest)


cdef inline real fold_blocks(
    const real* vectors, Py_ssize_t first, Py_ssize_t count, bint largest
) noexcept nogil:
    # Each block of the result folds that block of as many vectors as it has lanes.
    cdef const real* v = vectors + first
    if first >= count:
        return zero_of(v)
    if real is real32:
        return combine_lanes(combine_lanes(v[0], v[2], largest), combine_lanes(v[1], v[3], largest),
                             largest)
    else:
        return combine_lanes(v[0], v[1], largest)


cdef inline real fold(const real* vectors, Py_ssize_t count, bint largest) noexcept nogil:
    # Lane k of the result folds vector k, for the first `count` of as many vectors as there are
    # lanes. Transposing as it goes, this takes a third of the work of folding each alone.
    cdef Py_ssize_t side = 16 // item_size(zero_of(vectors))
    if sizeof(real) < 16:
        return vectors[0]
    cdef real low = fold_blocks(vectors, 0, count, largest)
    if sizeof(real) > 16:
        low = combine_blocks(low, fold_blocks(vectors, side, count, largest), largest)
    if sizeof(real) > 32:
        low = combine_blocks(low, combine_blocks(
            fold_blocks(vectors, 2 * side, count, largest),
            fold_blocks(vectors, 3 * side, count, largest), largest,
        ), largest)
    return low


cdef inline double lane_sum(real64 x) noexcept nogil:
    cdef real64[2] copies = [x, x]
    cdef real64 folded = fold(&copies[0], 1, False)
    cdef double first
    memcpy(&first, &folded, 8)
    return first
