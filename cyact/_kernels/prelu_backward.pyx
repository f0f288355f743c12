"""prelu's backward, in one pass. The slopes' gradient is a sum of min(x, 0)·grad.

A row is either the entries that share one slope, or has a slope for each entry. Then the sum goes
across the rows.
"""

from cyact._kernels.interface cimport DESCRIBE, FIRST_OUTPUT, ROW_INPUT, ROW_OUTPUT, Tile
from cyact._kernels.row_kernel cimport describe_as_cheap, run_passes
from cyact._kernels.row_pass cimport Pass, new_pass, no_pass
from cyact._math.arithmetic cimport at_most, mul_no_nan
from cyact._math.piecewise cimport prelu_derivative
from cyact._simd.primitives cimport real, real32, real64

cdef enum:  # Views.
    X
    GRAD
    SLOPES
    FOR_X = FIRST_OUTPUT
    FOR_SLOPES


cdef inline real both_gradients(real* entry, real slope) noexcept nogil:
    entry[FOR_X] = mul_no_nan(prelu_derivative(entry[X], slope), entry[GRAD])
    return mul_no_nan(at_most(entry[X], 0), entry[GRAD])


cdef inline void along_rows(
    real* entry, const real* row, real* term, const double* p
) noexcept nogil:
    term[ROW_OUTPUT] = both_gradients(entry, row[ROW_INPUT])


cdef inline void across_rows(
    real* entry, const real* row, real* term, const double* p
) noexcept nogil:
    entry[FOR_SLOPES] += both_gradients(entry, entry[SLOPES])


cdef void prelu_backward(real* state, const Tile* tile, int stage) noexcept nogil:
    cdef unsigned inputs = 1 << X | 1 << GRAD
    cdef Pass along = new_pass(<void*>along_rows[real], inputs, 1 << FOR_X)
    along.sums = 1 << ROW_OUTPUT
    cdef Pass across = new_pass(<void*>across_rows[real], inputs | 1 << SLOPES | 1 << FOR_SLOPES,
                                1 << FOR_X | 1 << FOR_SLOPES)
    across.horizontal = True
    if tile.present >> SLOPES & 1:
        run_passes(across, no_pass(), no_pass(), state, tile, stage, tile.parameters)
    else:
        run_passes(along, no_pass(), no_pass(), state, tile, stage, tile.parameters)
    if stage == DESCRIBE:
        describe_as_cheap(state)


LOOPS = {
    "prelu_backward": (
        <size_t><void*>prelu_backward[real32], <size_t><void*>prelu_backward[real64]
    )
}
