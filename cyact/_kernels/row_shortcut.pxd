# cython: cdivision=True, boundscheck=False, wraparound=False
# For a row kernel whose first pass is usually enough, but may find that it has to be made again.

from cyact._kernels.interface cimport FINALIZE, SWEEP, RowKernel, Tile
from cyact._kernels.row_pass cimport field
from cyact._math.arithmetic cimport is_below
from cyact._simd.memory cimport get_number, lanes, zero_of
from cyact._simd.primitives cimport any_nonzero, lane_numbers, load, real, zero_unless


cdef inline void repeat_flagged(
    real* state, const Tile* tile, Py_ssize_t start, Py_ssize_t end, int flag
) noexcept nogil:
    # From where the field `flag` is not 0, the first pass is made again, until it is 0 everywhere.
    # That must leave the rows that did not need it the same to the bit. The engine sees to pieces.
    cdef real like = zero_of(state), flags
    cdef Tile again
    while start < end and tile.whole and not tile.repeats:
        flags = load(like, field(state, tile, flag, start))
        if not any_nonzero(zero_unless(is_below(lane_numbers(like), end - start), flags)):
            start += lanes(like)
            continue
        while tile.horizontal and get_number(like, field(state, tile, flag, start)) == 0:
            start += 1
        again = tile[0]
        again.repeats, again.first_row, again.rows = True, start, end
        (<RowKernel>tile.kernel)(state, &again, SWEEP | FINALIZE)


cdef inline int after_care(
    RowKernel careful, real* state, const Tile* tile, int stage
) noexcept nogil:
    # For a first pass with a plain form, and a careful one for repeats. Short rows need care so
    # often that they get it at once. Returns the stages that are left for the plain kernel.
    if stage & (SWEEP | FINALIZE) and (tile.repeats or not tile.whole or tile.entries < 8):
        careful(state, tile, stage & (SWEEP | FINALIZE))
        return stage & ~(SWEEP | FINALIZE)
    return stage
