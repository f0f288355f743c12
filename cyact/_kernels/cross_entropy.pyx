"""Cross-entropy with a label for each row: log1p(rest of the sum) + (maximum − the label's score).

Its passes find the maximum, add up the exponentials, and scale them to the gradient. The entry at
the label is read and written by itself.
"""

from libc.stdint cimport int64_t

from cyact._kernels.cross_entropy_arguments cimport GRADIENT_SCALE, HESSIAN
from cyact._kernels.cross_entropy_family cimport (
    COMPLEMENT, INVERSE, OWN, SCALE, WEIGHT, find_probabilities, hessian_at, weigh_rows,
)
from cyact._kernels.interface cimport (
    DESCRIBE, FINALIZE, KEPT, ROW_OUTPUT, SWEEP, Description, Tile, View2D,
)
from cyact._kernels.row_kernel cimport run_passes
from cyact._kernels.row_pass cimport Hook, Pass, field, new_pass, no_pass
from cyact._kernels.softmax_family cimport MAX, RESULT, SUM, X, max_pass, rest_of_sum
from cyact._math.arithmetic cimport mul_no_nan, one_minus, times
from cyact._math.exponential cimport exp_of_negative
from cyact._math.logarithm cimport finite_log1p
from cyact._simd.memory cimport get_number, item_size, put_number, zero_of
from cyact._simd.primitives cimport equal, real, real32, real64, select

cdef enum:
    LABEL_SCORE = OWN
    LABEL_GRADIENT


cdef inline void exchange_at_labels(
    real* state, const Tile* tile, Py_ssize_t start, Py_ssize_t end, bint writing
) noexcept nogil:
    # A label that is not in this tile reads as 0, so the pieces of a row merge by adding.
    cdef real like = zero_of(state)
    cdef View2D view = tile.views[<int>RESULT if writing else <int>X]
    cdef char* values = field(state, tile, LABEL_GRADIENT if writing else LABEL_SCORE, 0)
    cdef const int64_t* labels = tile.indices
    cdef size_t first = tile.first_entry, entries = tile.entries, entry
    cdef char* place
    cdef Py_ssize_t row
    for row in range(start, end):
        entry = <size_t>labels[row] - first
        place = view.data + row * view.row_stride + entry * view.stride
        if not writing:
            put_number(like, values + row * item_size(like),
                       get_number(like, place) if entry < entries else 0)
        elif entry < entries:
            put_number(like, place, get_number(like, values + row * item_size(like)))


cdef void read_scores(
    real* state, const Tile* tile, Py_ssize_t start, Py_ssize_t end
) noexcept nogil:
    exchange_at_labels(state, tile, start, end, False)


cdef void write_gradients(
    real* state, const Tile* tile, Py_ssize_t start, Py_ssize_t end
) noexcept nogil:
    exchange_at_labels(state, tile, start, end, True)


cdef void weigh_by_class(
    real* state, const Tile* tile, Py_ssize_t start, Py_ssize_t end
) noexcept nogil:
    weigh_rows(state, tile, start, end, <const double*>tile.table)


cdef inline void exponentiate(
    real* entry, const real* row, real* term, const double* p
) noexcept nogil:
    entry[KEPT] = term[SUM] = exp_of_negative(entry[X] - row[MAX])


cdef inline void finish(real* row, const double* p) noexcept nogil:
    cdef real shortfall = row[MAX] - row[LABEL_SCORE]
    cdef real factor = times(row[WEIGHT], p[GRADIENT_SCALE])
    row[ROW_OUTPUT] = mul_no_nan(row[WEIGHT], finite_log1p(rest_of_sum(row)) + shortfall)
    find_probabilities(row)
    row[SCALE] = mul_no_nan(factor, row[INVERSE])
    # The gradient at the label is p − 1, which would cancel at the maximum.
    cdef real miss = select(equal(row[LABEL_SCORE], row[MAX]), row[COMPLEMENT],
                            one_minus(exp_of_negative(-shortfall) * row[INVERSE]))
    row[LABEL_GRADIENT] = mul_no_nan(factor, -miss)


cdef inline void scale(
    real* entry, const real* row, real* term, const double* p
) noexcept nogil:
    entry[HESSIAN] = hessian_at(entry[KEPT], row)
    entry[RESULT] = mul_no_nan(row[SCALE], entry[KEPT])  # A weight of 0 wins against NaN.


cdef inline Pass third_pass(real* like, unsigned outputs) noexcept nogil:
    cdef Pass third = new_pass(<void*>scale[real], 1 << KEPT, outputs)
    third.after_step = <Hook>write_gradients[real]
    return third


cdef inline void run(bint keeps, real* state, const Tile* tile, int stage) noexcept nogil:
    # Whatever is computed for an output that is not wanted, the compiler drops.
    cdef Pass first = max_pass(state)
    first.in_batches = tile.present >> HESSIAN & 1
    cdef Pass second = new_pass(<void*>exponentiate[real], 1 << X, keeps << KEPT)
    second.sums_excluding_max, second.prefetches = 1 << SUM, True
    second.before_step = <Hook>read_scores[real]
    second.before_finalize = <Hook>weigh_by_class[real]
    second.finalize, second.sets = <void*>finish[real], 1 << ROW_OUTPUT
    if keeps:
        second.sets |= 1 << SCALE | 1 << LABEL_GRADIENT | 1 << INVERSE | 1 << COMPLEMENT
    run_passes(first, second, third_pass(state, 1 << RESULT) if keeps else no_pass(), state, tile,
               stage, tile.parameters)


cdef void cross_entropy(real* state, const Tile* tile, int stage) noexcept nogil:
    # The Hessian, whose rows are mostly short, shares two passes with the gradient. So it has no
    # pipeline.
    cdef bint has_hessian = tile.present >> HESSIAN & 1
    cdef int last = stage & (SWEEP | FINALIZE) << 4 if has_hessian else 0
    if tile.present >> RESULT & 1:
        run(True, state, tile, stage - last)
    else:
        run(False, state, tile, stage)
    if last:
        run_passes(third_pass(state, 1 << RESULT | 1 << HESSIAN), no_pass(), no_pass(), state, tile,
                   last >> 4 & (SWEEP | FINALIZE), tile.parameters)
    if stage == DESCRIBE:
        (<Description*>state).effects[2].writes |= has_hessian << HESSIAN
        (<Description*>state).effects[1].sums |= 1 << LABEL_SCORE
        (<Description*>state).reads_row_input = True


LOOPS = {
    "cross_entropy": (<size_t><void*>cross_entropy[real32], <size_t><void*>cross_entropy[real64])
}
