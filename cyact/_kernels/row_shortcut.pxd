# cython: cdivision=True, boundscheck=False, wraparound=False
# For a row kernel whose first pass has a plain form that is usually enough, and a careful one.

from cyact._kernels.interface cimport DESCRIBE, FINALIZE, SWEEP, Description, RowKernel, Tile
from cyact._kernels.row_kernel cimport describe, run_passes
from cyact._kernels.row_pass cimport Pass, field, no_pass
from cyact._math.arithmetic cimport is_below
from cyact._simd.memory cimport get_number, lanes, zero_of
from cyact._simd.primitives cimport any_nonzero, lane_numbers, load, real, zero_unless


cdef inline void repeat_carefully(
    RowKernel kernel, real* state, const Tile* tile, Py_ssize_t start, Py_ssize_t end, int flag
) noexcept nogil:
    # For a kernel whose first pass on whole rows takes a shortcut. From where it has set the field
    # `flag` to anything but 0, the rows are given to the kernel again, as a piece. On the others
    # the two ways must agree to the bit.
    cdef real like = zero_of(state), flags
    cdef Tile piece
    while start < end:
        flags = load(like, field(state, tile, flag, start))
        if any_nonzero(zero_unless(is_below(lane_numbers(like), end - start), flags)):
            while tile.horizontal and get_number(like, field(state, tile, flag, start)) == 0:
                start += 1
            piece = tile[0]
            piece.whole, piece.first_row, piece.rows = False, start, end
            kernel(state, &piece, SWEEP | FINALIZE)
            return
        start += lanes(like)


cdef inline void run_with_shortcut(
    Pass plain, Pass careful, Pass second, real* state, const Tile* tile, int stage,
    const double* parameters,
) noexcept nogil:
    # Short rows need care so often that they get it at once. The Description is the careful one's.
    if stage == DESCRIBE:
        describe(careful, second, no_pass(), <Description*>state)
        return
    if stage & (SWEEP | FINALIZE) and not (tile.whole and tile.entries >= 8):
        run_passes(careful, no_pass(), no_pass(), state, tile, stage & (SWEEP | FINALIZE),
                   parameters)
        stage &= ~(SWEEP | FINALIZE)
    if stage:
        run_passes(plain, second, no_pass(), state, tile, stage, parameters)
