"""softmax's backward, y·(grad − Σ y·grad), in two passes.

If y adds up to 1, the bracket at a dominant entry is also Σ y·(its own grad − grad) over the other
entries, which does not cancel. The careful forms use that, and let a y of 0 win against any grad.
"""

from libc.math cimport INFINITY

from cyact._kernels.backward_family cimport (
    GRAD, MAX, OWN_FIELD, Y, flag_careful, flag_plain, put, run_forms, run_writing_pass,
    summing_pass,
)
from cyact._kernels.interface cimport RowKernel, Tile
from cyact._kernels.row_pass cimport Pass
from cyact._kernels.row_turns cimport run_alone
from cyact._math.arithmetic cimport (
    by_precision, equals, horner, is_above, is_below, is_finite, plus,
)
from cyact._simd.primitives cimport (
    absolute, constant, less, mask, mul_add, not_equal, real, real32, real64, select, zero_where,
)

cdef enum:  # Fields.
    MEAN = OWN_FIELD  # Σ y·grad
    DOMINANT_Y
    OTHER_YS
    OTHER_PRODUCTS
    # Once the pass is finalized:
    THRESHOLD = DOMINANT_Y  # Where y is above this...
    DOMINANT_BRACKET = OTHER_PRODUCTS  # ...this is the bracket.


cdef inline mask is_dominant(real y) noexcept nogil:
    return is_above(y, 0.96875)


cdef inline void add_up(real* entry, const real* row, real* term, const double* p) noexcept nogil:
    term[MAX], term[MEAN] = entry[Y], mul_add(entry[Y], entry[GRAD], term[MEAN])


cdef inline void check(real* row, const double* p) noexcept nogil:
    # Below the limit, no finite grad's bracket overflows.
    cdef real size = absolute(row[MEAN])
    row[THRESHOLD] = constant(size, INFINITY)
    flag_plain(row, is_dominant(row[MAX]) | is_above(size, by_precision(size, 1e30, 1e290))
               | not_equal(size, size))


cdef inline void add_up_apart(
    real* entry, const real* row, real* term, const double* p
) noexcept nogil:
    cdef real y = entry[Y], other = zero_where(is_dominant(y), y)
    cdef real grad = zero_where(equals(y, 0), entry[GRAD])
    term[MEAN] = mul_add(y, grad, term[MEAN])
    term[DOMINANT_Y] += y - other
    term[OTHER_YS] += other
    term[OTHER_PRODUCTS] = mul_add(other, grad, term[OTHER_PRODUCTS])


cdef inline void finish_dominant(real* row, const double* p) noexcept nogil:
    # The tolerance lets y be rounded to bfloat16, and the new mean makes up for that. With no
    # dominant entry, its grad comes out as NaN.
    cdef real y = row[DOMINANT_Y], grad = (row[MEAN] - row[OTHER_PRODUCTS]) / y
    cdef mask adds_up = is_below(absolute(plus(y + absolute(row[OTHER_YS]), -1)), 0.00390625)
    cdef mask applies = adds_up & is_finite(grad)
    flag_careful(row, is_dominant(y))
    row[DOMINANT_BRACKET] = mul_add(grad, row[OTHER_YS], -row[OTHER_PRODUCTS])
    row[THRESHOLD] = select(applies, constant(y, 0.96875), constant(y, INFINITY))
    row[MEAN] = select(applies, grad - row[DOMINANT_BRACKET], row[MEAN])


cdef inline void subtract(real* entry, const real* row, real* term, const double* p) noexcept nogil:
    put(horner(entry[Y], entry[GRAD] - row[MEAN], 0), entry, row, p)  # Adding 0 turns −0 to 0.


cdef inline void subtract_carefully(
    real* entry, const real* row, real* term, const double* p
) noexcept nogil:
    cdef real y = entry[Y]
    cdef real bracket = select(less(row[THRESHOLD], y), row[DOMINANT_BRACKET],
                               entry[GRAD] - row[MEAN])
    put(zero_where(equals(y, 0), horner(y, bracket, 0)), entry, row, p)


cdef void add_plainly(real* state, const Tile* tile, int stage) noexcept nogil:
    cdef Pass first = summing_pass(<void*>add_up[real], <void*>check[real], 1 << MEAN)
    first.maxima, first.sets = 1 << MAX, first.sets | 1 << THRESHOLD
    run_alone(first, state, tile, stage, tile.parameters)


cdef void add_carefully(real* state, const Tile* tile, int stage) noexcept nogil:
    cdef Pass first = summing_pass(<void*>add_up_apart[real], <void*>finish_dominant[real],
                                   1 << MEAN | 1 << OTHER_YS | 1 << OTHER_PRODUCTS)
    first.picks = 1 << DOMINANT_Y
    first.sets |= 1 << MEAN | 1 << THRESHOLD | 1 << DOMINANT_BRACKET
    run_alone(first, state, tile, stage, tile.parameters)


cdef void write_plainly(real* state, const Tile* tile, int stage) noexcept nogil:
    run_writing_pass(<void*>subtract[real], False, state, tile, stage)


cdef void write_carefully(real* state, const Tile* tile, int stage) noexcept nogil:
    run_writing_pass(<void*>subtract_carefully[real], False, state, tile, stage)


cdef void softmax_backward(real* state, const Tile* tile, int stage) noexcept nogil:
    run_forms(<RowKernel>add_plainly[real], <RowKernel>add_carefully[real],
              <RowKernel>write_plainly[real], <RowKernel>write_carefully[real], state, tile, stage)


LOOPS = {
    "softmax_backward": (
        <size_t><void*>softmax_backward[real32], <size_t><void*>softmax_backward[real64]
    )
}
