# cython: cdivision=True, boundscheck=False, wraparound=False
# What the softmax family's backward kernels share: the choice among the forms of their two passes.
#
# The usual formulas cancel at a dominant entry, whose probability is nearly 1. Care for that would
# double the work, so each pass has a plain form too. A careful form gives the same bits wherever
# the plain one is right, and so the choice is only one of speed.

from cyact._kernels.interface cimport (
    DESCRIBE, FINALIZE, FIRST_FIELD, FIRST_OUTPUT, Description, RowKernel, Tile,
)
from cyact._kernels.row_kernel cimport describe_as_cheap
from cyact._kernels.row_pass cimport VARIANT, Pass, new_pass
from cyact._kernels.row_shortcut cimport any_flagged, repeat_flagged
from cyact._kernels.row_turns cimport run_alone, stage_of
from cyact._kernels.temperature cimport (
    describe_temperature, is_tempered, over_temperature, set_temperatures,
)
from cyact._simd.memory cimport zero_of
from cyact._simd.primitives cimport constant, mask, real, zero_unless

cdef enum:  # Views.
    Y
    GRAD
    RESULT = FIRST_OUTPUT

cdef enum:  # Fields.
    NEEDS_CARE = FIRST_FIELD  # These three are flags.
    HAD_CARE
    HAS_DOMINANT
    MAX  # Of y.
    OWN_FIELD

cdef enum:
    LATEST_ROWS = 32


cdef inline Pass summing_pass(void* step, void* finalize, unsigned sums) noexcept nogil:
    cdef Pass result = new_pass(step, 1 << Y | 1 << GRAD, 0)
    result.sums, result.finalize, result.accumulates = sums, finalize, True
    result.sets = 1 << NEEDS_CARE | 1 << HAD_CARE | 1 << HAS_DOMINANT
    return result


cdef inline void run_writing_pass(
    void* step, bint prefetches, real* state, const Tile* tile, int stage
) noexcept nogil:
    cdef Pass second = new_pass(step, 1 << Y | 1 << GRAD, 1 << RESULT)
    second.may_stream, second.prefetches = True, prefetches
    if is_tempered(tile):
        second.variant = True
        run_alone(second, state, tile, stage, tile.parameters)
    else:
        run_alone(second, state, tile, stage, tile.parameters)


cdef inline void put(real result, real* entry, const real* row, const double* p) noexcept nogil:
    entry[RESULT] = over_temperature(result, row) if p[VARIANT] else result


cdef inline void flag_plain(real* row, mask needs_care) noexcept nogil:
    row[HAD_CARE] = row[HAS_DOMINANT] = zero_of(row)
    row[NEEDS_CARE] = zero_unless(needs_care, constant(row[HAD_CARE], 1))


cdef inline void flag_careful(real* row, mask has_dominant) noexcept nogil:
    row[NEEDS_CARE], row[HAD_CARE] = zero_of(row), constant(zero_of(row), 1)
    row[HAS_DOMINANT] = zero_unless(has_dominant, row[HAD_CARE])


cdef inline void run_first_pass(
    RowKernel plain, RowKernel careful, real* state, const Tile* tile, int stage
) noexcept nogil:
    # Confident rows come together, so the latest foretell the next.
    cdef Py_ssize_t start = tile.first_row, end = tile.rows
    if tile.repeats or tile.hint[0]:
        careful(state, tile, stage)
    else:
        plain(state, tile, stage)
    if stage & FINALIZE:
        repeat_flagged(state, tile, start, end, NEEDS_CARE)
        start = max(start, end - LATEST_ROWS) if tile.whole else start  # Pieces all repeat for one.
        tile.hint[0] = any_flagged(state, tile, start, end, HAS_DOMINANT)


cdef inline void run_forms(
    RowKernel add_plainly, RowKernel add_carefully, RowKernel write_plainly,
    RowKernel write_carefully, real* state, const Tile* tile, int stage,
) noexcept nogil:
    cdef int first = stage_of(0, state, stage), second = stage_of(1, state, stage)
    if stage == DESCRIBE:  # Pieces merge the fields of both forms.
        add_carefully(state, tile, stage)
        write_carefully(state, tile, stage)
        describe_temperature(<Description*>state, tile)
        (<Description*>state).effects[0].maxima = 1 << MAX
        (<Description*>state).repeat_flag = NEEDS_CARE
        describe_as_cheap(state)
        return
    if is_tempered(tile):
        set_temperatures(state, tile, stage)
    if first:
        run_first_pass(add_plainly, add_carefully, state, tile, first)
    if second and any_flagged(state, tile, tile.first_row, tile.rows, HAD_CARE):
        write_carefully(state, tile, second)
    elif second:
        write_plainly(state, tile, second)
