"""biased's backward, in one pass. The bias's gradient is the sum of the gradient for x.

That comes from the activation's own loop, which is the tile's table. A row is either the entries
that share one bias, or has a bias for each entry. Then the sum goes across the rows.
"""

from cyact._kernels.interface cimport (
    DESCRIBE, FIRST_OUTPUT, ROW_OUTPUT, Description, ElementLoop, Tile, View2D,
)
from cyact._kernels.row_kernel cimport run_passes
from cyact._kernels.row_pass cimport Pass, new_pass, no_pass
from cyact._simd.primitives cimport real, real32, real64

cdef enum:  # Views.
    X
    GRAD
    BIAS
    FOR_X = FIRST_OUTPUT
    FOR_BIAS


cdef void apply_loop(
    void* state, const Tile* tile, Py_ssize_t start, Py_ssize_t end
) noexcept nogil:
    # To each line that is contiguous: a row, or if they are vertical an entry of every row.
    cdef void* arrays[4]
    cdef View2D view
    cdef Py_ssize_t line
    cdef int k
    for line in range(end - start if tile.horizontal else tile.entries):
        for k in range(4):  # The loop takes x, the bias, grad and its output.
            view = tile.views[<int>BIAS if k == 1 else <int>GRAD if k == 2 else k]
            arrays[k] = view.data + start * view.row_stride + line * (
                view.row_stride if tile.horizontal else view.stride
            )
        (<ElementLoop>tile.table)(arrays, tile.entries if tile.horizontal else end - start,
                                  tile.parameters, False)


cdef inline void along_rows(
    real* entry, const real* row, real* term, const double* p
) noexcept nogil:
    term[ROW_OUTPUT] = entry[FOR_X]


cdef inline void across_rows(
    real* entry, const real* row, real* term, const double* p
) noexcept nogil:
    entry[FOR_BIAS] += entry[FOR_X]


cdef void biased_backward(real* state, const Tile* tile, int stage) noexcept nogil:
    cdef Pass along = new_pass(<void*>along_rows[real], 1 << FOR_X, 0)
    cdef Pass across = new_pass(<void*>across_rows[real], 1 << FOR_X | 1 << FOR_BIAS, 1 << FOR_BIAS)
    along.sums, across.horizontal = 1 << ROW_OUTPUT, True
    along.before_step = across.before_step = apply_loop
    if tile.present >> FOR_BIAS & 1:
        run_passes(across, no_pass(), no_pass(), state, tile, stage, tile.parameters)
    else:
        run_passes(along, no_pass(), no_pass(), state, tile, stage, tile.parameters)
    if stage == DESCRIBE:
        (<Description*>state).effects[0].reads |= 1 << X | 1 << GRAD | 1 << BIAS
        (<Description*>state).effects[0].writes |= 1 << FOR_X


LOOPS = {
    "biased_backward": (
        <size_t><void*>biased_backward[real32], <size_t><void*>biased_backward[real64]
    )
}
