# cython: cdivision=True, boundscheck=False, wraparound=False
# For a row kernel with no pipeline. Each pass is then a function of its own, which the kernel's
# variants share. Inlined, every variant would have a copy of it.

from cyact._kernels.interface cimport DESCRIBE, FINALIZE, SWEEP, Description, Tile
from cyact._kernels.row_kernel cimport run_passes
from cyact._kernels.row_pass cimport Pass, no_pass
from cyact._simd.primitives cimport real


cdef inline void run_alone(
    Pass p, real* state, const Tile* tile, int stage, const double* parameters
) noexcept nogil:
    # The body of such a function. Its stage comes from stage_of.
    if stage == DESCRIBE:
        append(p, <Description*>state, tile, parameters, state)
    elif stage:
        run_passes(p, no_pass(), no_pass(), state, tile, stage & (SWEEP | FINALIZE), parameters)


cdef inline void append(
    Pass p, Description* description, const Tile* tile, const double* parameters, real* like
) noexcept nogil:
    cdef Description own
    run_passes(p, no_pass(), no_pass(), <real*>&own, tile, DESCRIBE, parameters)
    if not description.passes:
        description[0] = own
    else:
        description.effects[description.passes] = own.effects[0]
        description.passes += 1


cdef inline int stage_of(int number, void* state, int stage) noexcept nogil:
    # The part of a kernel's stage that is for one pass. They must be called in order.
    if stage == DESCRIBE and number == 0:
        (<Description*>state).passes = 0
    return stage if stage == DESCRIBE else stage >> 2 * number & (SWEEP | FINALIZE)
