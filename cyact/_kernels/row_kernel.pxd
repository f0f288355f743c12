# cython: cdivision=True, boundscheck=False, wraparound=False
# The body of every row kernel. It is inlined around the kernel's passes, whose functions are called
# through pointers that the compiler knows.

from libc.string cimport memcpy

from cyact._kernels.interface cimport (
    DESCRIBE, FINALIZE, MAX_LANES, MAX_ROW_PARAMETERS, PIPELINE, SWEEP, VIEWS, Description, Effects,
    Tile,
)
from cyact._kernels.row_pass cimport Pass, all_sums
from cyact._kernels.row_strips cimport MAX_GATHERED
from cyact._kernels.row_sweeps cimport finalize, sweep, sweep_rows
from cyact._simd.memory cimport zero_of
from cyact._simd.primitives cimport HAS_FMA, real


cdef inline void run_pass(
    Pass p, real* state, const Tile* shared, const Tile* tile, int stage, const double* parameters,
    real* unfolded,
) noexcept nogil:
    if p.step and stage & SWEEP:
        sweep(p, state, shared, tile, parameters, unfolded)
    if p.step and stage & FINALIZE:
        finalize(p, state, shared, tile, parameters, tile.first_row, tile.rows)


cdef inline Effects effects_of(Pass p) noexcept nogil:
    return Effects(p.reads, p.writes, p.maxima, all_sums(p), p.may_stream)


cdef inline bint pipelines(Pass a, Pass b) noexcept nogil:
    # With SSE2 alone the arithmetic hides memory anyway, and the code would be a third more.
    return b.step and not a.in_batches and HAS_FMA


cdef inline void describe(Pass a, Pass b, Pass c, real* state) noexcept nogil:
    cdef Description* description = <Description*>state
    cdef int k
    description.passes = 3 if c.step else 2 if b.step else 1
    description.pipelines = pipelines(a, b)
    # Beside three passes in one loop, a narrow vector's lanes take little folding.
    description.short_row = 32 if c.step and description.pipelines and sizeof(real) < 64 else 48
    description.effects[0], description.effects[1] = effects_of(a), effects_of(b)
    description.effects[2] = effects_of(c)
    description.keeps_subnormals = description.reads_row_input = False
    description.takes_mask, description.repeat_flag = False, 0
    description.columns = a.columns | b.columns | c.columns
    for k in range(<int>VIEWS):
        description.absent[k] = 0


cdef inline void describe_as_cheap(real* state) noexcept nogil:
    # For a kernel that does so little for each entry that transposing would be much of it.
    (<Description*>state).short_row = 8 + sizeof(real) // 4


cdef inline void copy_tile(Tile* target, const Tile* source, real piece) noexcept nogil:
    # By vectors, or GCC uses x86's string instruction, which is slow to start.
    cdef size_t whole = sizeof(Tile) - sizeof(Tile) % sizeof(real), k
    for k in range(whole // sizeof(real)):
        memcpy(&piece, <char*>source + k * sizeof(real), sizeof(real))
        memcpy(<char*>target + k * sizeof(real), &piece, sizeof(real))
    memcpy(<char*>target + whole, <char*>source + whole, sizeof(Tile) - whole)


cdef inline void run_passes(
    Pass a, Pass b, Pass c, real* state, const Tile* shared, int stage, const double* given
) noexcept nogil:
    # The body of a RowKernel. `given` has MAX_ROW_PARAMETERS values, for the steps.
    if stage == DESCRIBE:
        describe(a, b, c, state)
        return
    cdef Tile tile  # Copies, which the compiler knows no store will change.
    cdef double[<int>MAX_ROW_PARAMETERS] parameters
    cdef real[<int>MAX_GATHERED * <int>MAX_LANES] unfolded  # The lanes of a batch of rows.
    cdef int k
    copy_tile(&tile, shared, zero_of(state))
    for k in range(<int>MAX_ROW_PARAMETERS):
        parameters[k] = given[k]
    if stage == PIPELINE and pipelines(a, b):
        sweep_rows(a, b, c, state, shared, &tile, &parameters[0], &unfolded[0])
        return
    run_pass(a, state, shared, &tile, stage, &parameters[0], &unfolded[0])
    run_pass(b, state, shared, &tile, stage >> 2, &parameters[0], &unfolded[0])
    run_pass(c, state, shared, &tile, stage >> 4, &parameters[0], &unfolded[0])
