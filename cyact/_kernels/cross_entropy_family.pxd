# cython: cdivision=True, boundscheck=False, wraparound=False
# What the two cross-entropy kernels share.

from libc.stdint cimport int64_t

from cyact._kernels.cross_entropy_arguments cimport CLASSES, IGNORED, SOME_IGNORED
from cyact._kernels.interface cimport ROW_INPUT, Tile
from cyact._kernels.row_pass cimport field
from cyact._kernels.softmax_family cimport OWN_FIELD, rest_of_sum
from cyact._math.arithmetic cimport is_above, mul_no_nan, one_minus, plus
from cyact._simd.memory cimport get_number, put_number, zero_of
from cyact._simd.primitives cimport constant, real, select

cdef enum:  # Fields.
    WEIGHT = ROW_INPUT
    INVERSE = OWN_FIELD  # The probability at the maximum...
    COMPLEMENT  # ...and 1 minus that, without cancellation.
    SCALE  # Turns an exponential into p·Σt, weighted.
    OWN


cdef inline void weigh_rows(
    real* state, const Tile* tile, Py_ssize_t start, Py_ssize_t end, const double* class_weights
) noexcept nogil:
    # A row whose label is ignored, or is no class, weighs nothing.
    cdef real like = zero_of(state)
    cdef double classes = tile.parameters[CLASSES], ignored = tile.parameters[IGNORED]
    cdef char* weight
    cdef int64_t label
    cdef Py_ssize_t row
    if not tile.indices or not (class_weights or tile.parameters[SOME_IGNORED]):
        return
    for row in range(start, end):
        label, weight = tile.indices[row], field(state, tile, WEIGHT, row)
        if label == ignored or not 0 <= label < classes:
            put_number(like, weight, 0)
        elif class_weights:
            put_number(like, weight, get_number(like, weight) * class_weights[label])


cdef inline void find_probabilities(real* row) noexcept nogil:
    cdef real rest = rest_of_sum(row)
    row[INVERSE] = constant(rest, 1) / plus(rest, 1)
    row[COMPLEMENT] = rest * row[INVERSE]


cdef inline real hessian_at(real exponential, const real* row) noexcept nogil:
    # p·(1 − p)·Σt, weighted.
    cdef real p = exponential * row[INVERSE]
    return mul_no_nan(row[SCALE],
                      exponential * select(is_above(p, 0.75), row[COMPLEMENT], one_minus(p)))
