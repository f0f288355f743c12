# cython: cdivision=True, boundscheck=False, wraparound=False
# What the softmax family shares: the row's maximum, and log Σ e^z.

from cyact._kernels.interface cimport FIRST_FIELD, FIRST_OUTPUT
from cyact._kernels.row_pass cimport Pass, new_pass
from cyact._math.arithmetic cimport at_least, plus
from cyact._simd.primitives cimport real

cdef enum:  # Views.
    X = 0
    RESULT = FIRST_OUTPUT

cdef enum:  # Fields.
    MAX = FIRST_FIELD
    SUM  # Σ e^(x − MAX). For a logarithm it leaves out some terms that are 1...
    ONES  # ...which are counted here.
    OWN_FIELD


cdef inline void take_x(real* entry, const real* row, real* term, const double* p) noexcept nogil:
    term[MAX] = entry[X]


cdef inline Pass max_pass(real* like) noexcept nogil:
    cdef Pass result = new_pass(<void*>take_x[real], 1 << X, 0)
    result.maxima = 1 << MAX
    return result


cdef inline real rest_of_sum(const real* row) noexcept nogil:
    # The sum less the maximum's own 1. An empty row has none.
    return row[SUM] + at_least(plus(row[ONES], -1), 0)
