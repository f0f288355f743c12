"""log_softmax's backward, grad − e^y·Σ grad, in two passes.

That would cancel at a dominant entry, whose e^y is nearly 1. There it is taken as
−(the other entries' sum) − (e^y − 1)·Σ grad. A long row is first added up plainly, and again only
if it turns out to have such an entry.
"""

from libc.math cimport INFINITY, NAN

from cyact._kernels.backward_family cimport run_forms
from cyact._kernels.interface cimport (
    DESCRIBE, FINALIZE, FIRST_FIELD, FIRST_OUTPUT, SWEEP, Description, RowKernel, Tile,
)
from cyact._kernels.row_kernel cimport run_passes
from cyact._kernels.row_pass cimport Hook, Pass, new_pass, no_pass
from cyact._kernels.row_shortcut cimport repeat_flagged
from cyact._kernels.temperature cimport over_temperature
from cyact._math.arithmetic cimport at_most, equals, is_above, is_below
from cyact._math.exponential cimport exp_of_negative, expm1_reduced
from cyact._simd.primitives cimport (
    absolute, constant, equal, mask, mul_add, real, real32, real64, select, zero_unless, zero_where,
)

cdef enum:  # Views.
    Y
    GRAD
    RESULT = FIRST_OUTPUT

cdef enum:  # Fields.
    SUM = FIRST_FIELD
    DOMINANTS  # How many.
    DOMINANT_Y  # Unless there is just one, NaN, which no entry equals.
    DOMINANT_GRAD
    DOMINANT_RESULT
    OTHER_GRADS
    MAX
    NEEDS_CARE


cdef inline mask is_dominant(real y) noexcept nogil:
    return is_below(absolute(y), 0.03125)


cdef inline void add_up_plainly(
    real* entry, const real* row, real* term, const double* p
) noexcept nogil:
    term[MAX], term[SUM] = entry[Y], term[SUM] + entry[GRAD]


cdef inline void check(real* row, const double* p) noexcept nogil:
    row[DOMINANT_Y] = constant(row[MAX], NAN)
    row[NEEDS_CARE] = zero_unless(is_above(row[MAX], -0.03125), constant(row[MAX], 1))


cdef void repeat(real* state, const Tile* tile, Py_ssize_t start, Py_ssize_t end) noexcept nogil:
    repeat_flagged(state, tile, start, end, NEEDS_CARE)


cdef inline void add_up(real* entry, const real* row, real* term, const double* p) noexcept nogil:
    cdef mask dominant = is_dominant(entry[Y])
    term[DOMINANTS] += zero_unless(dominant, constant(entry[Y], 1))
    term[DOMINANT_Y] += zero_unless(dominant, entry[Y])
    term[DOMINANT_GRAD] += zero_unless(dominant, entry[GRAD])
    term[OTHER_GRADS] += zero_where(dominant, entry[GRAD])


cdef inline void finish_dominant(real* row, const double* p) noexcept nogil:
    row[SUM] = row[DOMINANT_GRAD] + row[OTHER_GRADS]
    row[DOMINANT_RESULT] = -mul_add(expm1_reduced(row[DOMINANT_Y]), row[SUM], row[OTHER_GRADS])
    row[DOMINANT_Y] = select(equals(row[DOMINANTS], 1), row[DOMINANT_Y], constant(row[SUM], NAN))
    row[NEEDS_CARE] = constant(row[SUM], 0)


cdef inline void subtract(real* entry, const real* row, real* term, const double* p) noexcept nogil:
    cdef real usual = mul_add(exp_of_negative(at_most(entry[Y], 88)), -row[SUM], entry[GRAD])
    entry[RESULT] = select(equal(entry[Y], row[DOMINANT_Y]), row[DOMINANT_RESULT], usual)


cdef inline void subtract_tempered(
    real* entry, const real* row, real* term, const double* p
) noexcept nogil:
    subtract(entry, row, term, p)
    entry[RESULT] = over_temperature(entry[RESULT], row)


cdef inline Pass careful_pass(real* like) noexcept nogil:
    cdef Pass careful = new_pass(<void*>add_up[real], 1 << Y | 1 << GRAD, 0)
    careful.picks = 1 << DOMINANTS | 1 << DOMINANT_Y | 1 << DOMINANT_GRAD
    careful.sums, careful.finalize = 1 << OTHER_GRADS, <void*>finish_dominant[real]
    careful.sets = 1 << SUM | 1 << DOMINANT_Y | 1 << DOMINANT_RESULT | 1 << NEEDS_CARE
    careful.is_light = True
    return careful


cdef void add_up_carefully(real* state, const Tile* tile, int stage) noexcept nogil:
    run_passes(careful_pass(state), no_pass(), no_pass(), state, tile, stage & (SWEEP | FINALIZE),
               tile.parameters)


cdef inline void run(void* second_step, real* state, const Tile* tile, int stage) noexcept nogil:
    cdef unsigned inputs = 1 << Y | 1 << GRAD
    cdef Pass plain = new_pass(<void*>add_up_plainly[real], inputs, 0)
    plain.maxima, plain.sums = 1 << MAX, 1 << SUM
    plain.finalize, plain.sets = <void*>check[real], 1 << DOMINANT_Y | 1 << NEEDS_CARE
    plain.after_finalize = <Hook>repeat[real]
    cdef Pass second = new_pass(second_step, inputs, 1 << RESULT)
    plain.is_light = second.prefetches = second.may_stream = True
    run_passes(plain, second, no_pass(), state, tile, stage, tile.parameters)


cdef void tempered(real* state, const Tile* tile, int stage) noexcept nogil:
    run(<void*>subtract_tempered[real], state, tile, stage)


cdef void untempered(real* state, const Tile* tile, int stage) noexcept nogil:
    run(<void*>subtract[real], state, tile, stage)


cdef void log_softmax_backward(real* state, const Tile* tile, int stage) noexcept nogil:
    run_forms(<RowKernel>tempered[real], <RowKernel>untempered[real],
              <RowKernel>add_up_carefully[real], careful_pass(state), NEEDS_CARE,
              state, tile, stage)
    if stage == DESCRIBE:
        (<Description*>state).absent[Y] = -INFINITY


LOOPS = {
    "log_softmax_backward": (
        <size_t><void*>log_softmax_backward[real32], <size_t><void*>log_softmax_backward[real64]
    )
}
