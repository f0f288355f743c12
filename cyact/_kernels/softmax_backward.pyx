"""softmax's backward, y·(grad − Σ y·grad), in two passes.

That would cancel at a dominant entry, whose y is nearly 1. If y adds up to 1, any constant may be
taken from grad. With the dominant entry's own grad as that constant, it drops out of the sum.
Looking for it, and letting a y of 0 win against an infinite grad, would double the work. So a long
row is first added up plainly, and again only if it turns out to need either.
"""

from cyact._kernels.backward_family cimport run_forms
from cyact._kernels.interface cimport FINALIZE, FIRST_FIELD, FIRST_OUTPUT, SWEEP, RowKernel, Tile
from cyact._kernels.row_kernel cimport run_passes
from cyact._kernels.row_pass cimport Hook, Pass, new_pass, no_pass
from cyact._kernels.row_shortcut cimport repeat_flagged
from cyact._kernels.temperature cimport over_temperature
from cyact._math.arithmetic cimport equals, is_above, is_below, mul_no_nan, plus
from cyact._simd.primitives cimport (
    absolute, constant, mask, mul_add, real, real32, real64, select, zero_unless, zero_where,
)

cdef enum:  # Views.
    Y
    GRAD
    RESULT = FIRST_OUTPUT

cdef enum:  # Fields.
    SHIFT = FIRST_FIELD  # The grad at the dominant entry, or 0.
    DOMINANT_Y
    DOMINANT_PRODUCT
    OTHER_YS
    OTHER_PRODUCTS
    MEAN  # Σ y·(grad − SHIFT)
    MAX
    NEEDS_CARE


cdef inline mask is_dominant(real y) noexcept nogil:
    return is_above(y, 0.96875)


cdef inline void add_up_plainly(
    real* entry, const real* row, real* term, const double* p
) noexcept nogil:
    term[MAX], term[MEAN] = entry[Y], mul_add(entry[Y], entry[GRAD], term[MEAN])


cdef inline void check(real* row, const double* p) noexcept nogil:
    row[SHIFT] = constant(row[MAX], 0)
    row[NEEDS_CARE] = zero_unless(is_dominant(row[MAX]), row[MAX]) + (row[MEAN] - row[MEAN])


cdef void repeat(real* state, const Tile* tile, Py_ssize_t start, Py_ssize_t end) noexcept nogil:
    repeat_flagged(state, tile, start, end, NEEDS_CARE)


cdef inline void add_up(
    real* entry, const real* row, real* term, const double* p
) noexcept nogil:
    cdef mask dominant = is_dominant(entry[Y])
    cdef real other = zero_where(dominant, entry[Y])
    cdef real y = zero_unless(dominant, entry[Y]), grad = zero_unless(dominant, entry[GRAD])
    term[SHIFT] += grad
    term[DOMINANT_Y] += y
    term[DOMINANT_PRODUCT] = mul_add(y, grad, term[DOMINANT_PRODUCT])
    term[OTHER_YS] += other
    term[OTHER_PRODUCTS] = mul_add(other, zero_where(equals(other, 0), entry[GRAD]),
                                   term[OTHER_PRODUCTS])


cdef inline void find_mean(real* row, const double* p) noexcept nogil:
    # The tolerance lets y be rounded to bfloat16.
    cdef real excess = plus(row[DOMINANT_Y] + absolute(row[OTHER_YS]), -1)
    cdef mask adds_up = is_below(absolute(excess), 0.00390625)
    row[SHIFT] = zero_unless(adds_up, row[SHIFT])
    row[MEAN] = row[OTHER_PRODUCTS] + select(
        adds_up, -mul_no_nan(row[SHIFT], row[OTHER_YS]), row[DOMINANT_PRODUCT]
    )
    row[NEEDS_CARE] = constant(excess, 0)


cdef inline void subtract(
    real* entry, const real* row, real* term, const double* p
) noexcept nogil:
    entry[RESULT] = mul_no_nan(entry[Y], (entry[GRAD] - row[SHIFT]) - row[MEAN])


cdef inline void subtract_tempered(
    real* entry, const real* row, real* term, const double* p
) noexcept nogil:
    subtract(entry, row, term, p)
    entry[RESULT] = over_temperature(entry[RESULT], row)


cdef inline Pass careful_pass(real* like) noexcept nogil:
    cdef Pass careful = new_pass(<void*>add_up[real], 1 << Y | 1 << GRAD, 0)
    careful.picks = 1 << SHIFT | 1 << DOMINANT_Y | 1 << DOMINANT_PRODUCT
    careful.sums = 1 << OTHER_YS | 1 << OTHER_PRODUCTS
    careful.finalize = <void*>find_mean[real]
    careful.sets = 1 << SHIFT | 1 << MEAN | 1 << NEEDS_CARE
    careful.is_light = True
    return careful


cdef void add_up_carefully(real* state, const Tile* tile, int stage) noexcept nogil:
    run_passes(careful_pass(state), no_pass(), no_pass(), state, tile, stage & (SWEEP | FINALIZE),
               tile.parameters)


cdef inline void run(void* second_step, real* state, const Tile* tile, int stage) noexcept nogil:
    cdef unsigned inputs = 1 << Y | 1 << GRAD
    cdef Pass plain = new_pass(<void*>add_up_plainly[real], inputs, 0)
    plain.maxima, plain.sums = 1 << MAX, 1 << MEAN
    plain.finalize, plain.sets = <void*>check[real], 1 << SHIFT | 1 << NEEDS_CARE
    plain.after_finalize = <Hook>repeat[real]
    cdef Pass second = new_pass(second_step, inputs, 1 << RESULT)
    plain.is_light = plain.in_batches = second.may_stream = True
    run_passes(plain, second, no_pass(), state, tile, stage, tile.parameters)


cdef void tempered(real* state, const Tile* tile, int stage) noexcept nogil:
    run(<void*>subtract_tempered[real], state, tile, stage)


cdef void untempered(real* state, const Tile* tile, int stage) noexcept nogil:
    run(<void*>subtract[real], state, tile, stage)


cdef void softmax_backward(real* state, const Tile* tile, int stage) noexcept nogil:
    run_forms(<RowKernel>tempered[real], <RowKernel>untempered[real],
              <RowKernel>add_up_carefully[real], careful_pass(state), NEEDS_CARE,
              state, tile, stage)


LOOPS = {
    "softmax_backward": (
        <size_t><void*>softmax_backward[real32], <size_t><void*>softmax_backward[real64]
    )
}
