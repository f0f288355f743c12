"""log_softmax's backward, grad − e^y·Σ grad, in two passes.

At a dominant entry, the careful forms take that as −(the other entries' sum) − (e^y − 1)·Σ grad.
"""

from libc.math cimport INFINITY, NAN

from cyact._kernels.backward_family cimport (
    GRAD, MAX, OWN_FIELD, Y, flag_careful, flag_plain, put, run_forms, run_writing_pass,
    summing_pass,
)
from cyact._kernels.interface cimport DESCRIBE, Description, RowKernel, Tile
from cyact._kernels.row_pass cimport Pass
from cyact._kernels.row_turns cimport run_alone
from cyact._math.arithmetic cimport at_most, equals, is_above, is_below
from cyact._math.exponential cimport exp_of_negative, expm1_reduced
from cyact._simd.primitives cimport (
    absolute, constant, equal, mask, mul_add, real, real32, real64, select, zero_unless, zero_where,
)

cdef enum:  # Fields.
    SUM = OWN_FIELD
    DOMINANTS  # How many.
    OTHER_GRADS
    # Once the pass is finalized:
    DOMINANT_Y = DOMINANTS  # Unless there is just one, NaN, which no entry equals.
    DOMINANT_RESULT = OTHER_GRADS


cdef inline mask is_dominant(real y) noexcept nogil:
    return is_above(y, -0.03125)


cdef inline void add_up(real* entry, const real* row, real* term, const double* p) noexcept nogil:
    term[MAX], term[SUM] = entry[Y], term[SUM] + entry[GRAD]


cdef inline void check(real* row, const double* p) noexcept nogil:
    row[DOMINANT_Y] = constant(row[MAX], NAN)
    flag_plain(row, is_dominant(row[MAX]))


cdef inline void add_up_apart(
    real* entry, const real* row, real* term, const double* p
) noexcept nogil:
    add_up(entry, row, term, p)
    term[DOMINANTS] += zero_unless(is_dominant(entry[Y]), constant(entry[Y], 1))
    term[OTHER_GRADS] += zero_where(is_dominant(entry[Y]), entry[GRAD])


cdef inline void finish_dominant(real* row, const double* p) noexcept nogil:
    cdef mask is_alone = equals(row[DOMINANTS], 1) & is_below(absolute(row[MAX]), 0.03125)
    row[DOMINANT_Y] = select(is_alone, row[MAX], constant(row[MAX], NAN))
    row[DOMINANT_RESULT] = -mul_add(expm1_reduced(row[DOMINANT_Y]), row[SUM], row[OTHER_GRADS])
    flag_careful(row, is_dominant(row[MAX]))


cdef inline real usual_result(real y, const real* entry, const real* row) noexcept nogil:
    return mul_add(exp_of_negative(y), -row[SUM], entry[GRAD])


cdef inline void subtract(real* entry, const real* row, real* term, const double* p) noexcept nogil:
    put(usual_result(entry[Y], entry, row), entry, row, p)


cdef inline void subtract_carefully(
    real* entry, const real* row, real* term, const double* p
) noexcept nogil:
    cdef real usual = usual_result(at_most(entry[Y], 88), entry, row)
    put(select(equal(entry[Y], row[DOMINANT_Y]), row[DOMINANT_RESULT], usual), entry, row, p)


cdef void add_plainly(real* state, const Tile* tile, int stage) noexcept nogil:
    cdef Pass first = summing_pass(<void*>add_up[real], <void*>check[real], 1 << SUM)
    first.maxima, first.sets = 1 << MAX, first.sets | 1 << DOMINANT_Y
    run_alone(first, state, tile, stage, tile.parameters)


cdef void add_carefully(real* state, const Tile* tile, int stage) noexcept nogil:
    cdef Pass first = summing_pass(<void*>add_up_apart[real], <void*>finish_dominant[real],
                                   1 << SUM | 1 << OTHER_GRADS)
    first.maxima, first.picks = 1 << MAX, 1 << DOMINANTS
    first.sets |= 1 << DOMINANT_Y | 1 << DOMINANT_RESULT
    run_alone(first, state, tile, stage, tile.parameters)


cdef void write_plainly(real* state, const Tile* tile, int stage) noexcept nogil:
    run_writing_pass(<void*>subtract[real], True, state, tile, stage)


cdef void write_carefully(real* state, const Tile* tile, int stage) noexcept nogil:
    run_writing_pass(<void*>subtract_carefully[real], True, state, tile, stage)


cdef void log_softmax_backward(real* state, const Tile* tile, int stage) noexcept nogil:
    run_forms(<RowKernel>add_plainly[real], <RowKernel>add_carefully[real],
              <RowKernel>write_plainly[real], <RowKernel>write_carefully[real], state, tile, stage)
    if stage == DESCRIBE:
        (<Description*>state).absent[Y] = -INFINITY


LOOPS = {
    "log_softmax_backward": (
        <size_t><void*>log_softmax_backward[real32], <size_t><void*>log_softmax_backward[real64]
    )
}
