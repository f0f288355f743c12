# cython: cdivision=True, boundscheck=False, wraparound=False
# For a row kernel whose first pass is usually enough, but may find that it has to be made again.

from cyact._kernels.interface cimport FINALIZE, SWEEP, Description, RowKernel, Tile
from cyact._kernels.row_pass cimport Pass, all_sums, field
from cyact._math.arithmetic cimport is_below
from cyact._simd.memory cimport get_number, lanes, zero_of
from cyact._simd.primitives cimport any_nonzero, lane_numbers, load, real, zero_unless


cdef inline bint any_flagged(
    real* state, const Tile* tile, Py_ssize_t start, Py_ssize_t end, int flag
) noexcept nogil:
    # Among a vector of rows.
    cdef real flags = load(zero_of(state), field(state, tile, flag, start))
    return any_nonzero(zero_unless(is_below(lane_numbers(flags), end - start), flags))


cdef inline void repeat_flagged(
    real* state, const Tile* tile, Py_ssize_t start, Py_ssize_t end, int flag
) noexcept nogil:
    # Where the field `flag` is not 0, the first pass is made again, until it is 0 everywhere. That
    # must leave the rows that did not need it the same to the bit. The engine sees to pieces.
    cdef real like = zero_of(state)
    cdef Tile again
    while start < end and tile.whole and not tile.repeats:
        if not any_flagged(state, tile, start, end, flag):
            start += lanes(like)
            continue
        while tile.horizontal and get_number(like, field(state, tile, flag, start)) == 0:
            start += 1
        again = tile[0]
        again.repeats, again.first_row, again.rows = True, start, start
        while again.rows < end and any_flagged(state, tile, again.rows, end, flag):
            again.rows = min(again.rows + lanes(like), end)  # It finalizes whole vectors.
        (<RowKernel>tile.kernel)(state, &again, SWEEP | FINALIZE)


cdef inline int after_care(
    RowKernel careful, real* state, const Tile* tile, int stage
) noexcept nogil:
    # For a first pass with a plain form, and a careful one for repeats. Short rows need care so
    # often that they get it at once, as do vertical pieces, where one row would repeat hundreds.
    # Returns the stages that are left for the plain kernel.
    if not stage & (SWEEP | FINALIZE):
        return stage
    if tile.repeats or (tile.entries < 8 if tile.whole else not tile.horizontal):
        careful(state, tile, stage & (SWEEP | FINALIZE))
        return stage & ~(SWEEP | FINALIZE)
    return stage


cdef inline void describe_care(Pass careful, int flag, Description* description) noexcept nogil:
    # Pieces merge the fields of both forms, so no field may be gathered in two ways.
    description.effects[0].sums |= all_sums(careful)
    description.repeat_flag = flag
