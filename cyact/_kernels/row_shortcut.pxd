# cython: cdivision=True, boundscheck=False, wraparound=False
# For a row kernel whose first pass is usually enough, but may find that it has to be made again.

from cyact._kernels.interface cimport FINALIZE, SWEEP, RowKernel, Tile
from cyact._kernels.row_pass cimport field
from cyact._math.arithmetic cimport is_below
from cyact._simd.memory cimport get_number, lanes, zero_of
from cyact._simd.primitives cimport any_nonzero, lane_numbers, load, or_bits, real, zero_unless


cdef inline bint any_flagged(
    real* state, const Tile* tile, Py_ssize_t start, Py_ssize_t end, int flag
) noexcept nogil:
    cdef real flags = zero_of(state)
    while start < end:
        flags = or_bits(flags, zero_unless(is_below(lane_numbers(flags), end - start),
                                           load(flags, field(state, tile, flag, start))))
        start += lanes(flags)
    return any_nonzero(flags)


cdef inline bint is_vector_flagged(
    real* state, const Tile* tile, Py_ssize_t start, Py_ssize_t end, int flag
) noexcept nogil:
    return any_flagged(state, tile, start, min(start + lanes(zero_of(state)), end), flag)


cdef inline void repeat_flagged(
    real* state, const Tile* tile, Py_ssize_t start, Py_ssize_t end, int flag
) noexcept nogil:
    # Where the field `flag` is not 0, the first pass is made again, until it is 0 everywhere. That
    # must leave the rows that did not need it the same to the bit. The engine sees to pieces.
    cdef real like = zero_of(state)
    cdef Tile again
    while start < end and tile.whole and not tile.repeats:
        if not is_vector_flagged(state, tile, start, end, flag):
            start += lanes(like)
            continue
        while tile.horizontal and get_number(like, field(state, tile, flag, start)) == 0:
            start += 1
        again = tile[0]
        again.repeats, again.first_row, again.rows = True, start, start
        while again.rows < end and is_vector_flagged(state, tile, again.rows, end, flag):
            again.rows = min(again.rows + lanes(like), end)  # It finalizes whole vectors.
        (<RowKernel>tile.kernel)(state, &again, SWEEP | FINALIZE)
