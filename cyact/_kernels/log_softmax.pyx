"""log_softmax, in three passes: the maximum, the sum of the exponentials, and the subtraction.

The maximum's own term stays out of the sum, for log1p to supply. So its result does not round to 0.
"""

from libc.math cimport INFINITY

from cyact._kernels.interface cimport MAX_ROW_PARAMETERS, Tile
from cyact._kernels.row_kernel cimport run_passes
from cyact._kernels.row_pass cimport Pass, new_pass
from cyact._kernels.softmax_family cimport (
    MAX, OWN_FIELD, RESULT, SUM, X, describe_family, is_tempered, max_pass, rest_of_sum, tempered,
)
from cyact._math.exponential cimport exp_of_negative
from cyact._math.logarithm cimport finite_log1p
from cyact._simd.memory cimport zero_of
from cyact._simd.primitives cimport real, real32, real64

cdef enum:
    LOG_SUM = OWN_FIELD


cdef inline void exponentiate(
    real* entry, const real* row, real* term, const double* p
) noexcept nogil:
    term[SUM] = exp_of_negative(entry[X] - row[MAX])


cdef inline void exponentiate_tempered(
    real* entry, const real* row, real* term, const double* p
) noexcept nogil:
    term[SUM] = exp_of_negative(tempered(entry[X], row[MAX], p))


cdef inline void take_logarithm(real* row, const double* p) noexcept nogil:
    row[LOG_SUM] = finite_log1p(rest_of_sum(row))


cdef inline void subtract(
    real* entry, const real* row, real* term, const double* p
) noexcept nogil:
    entry[RESULT] = (entry[X] - row[MAX]) - row[LOG_SUM]


cdef inline void subtract_tempered(
    real* entry, const real* row, real* term, const double* p
) noexcept nogil:
    entry[RESULT] = tempered(entry[X], row[MAX], p) - row[LOG_SUM]


cdef inline void run(
    void* second_step, void* third_step, real* state, const Tile* tile, int stage, const double* p
) noexcept nogil:
    cdef Pass second = new_pass(second_step, 1 << X, 0)
    second.sums_excluding_max, second.prefetches = 1 << SUM, True
    second.finalize, second.sets = <void*>take_logarithm[real], 1 << LOG_SUM
    cdef Pass third = new_pass(third_step, 1 << X, 1 << RESULT)
    third.may_stream = True
    run_passes(max_pass(state), second, third, state, tile, stage, p)


cdef void log_softmax(real* state, const Tile* tile, int stage) noexcept nogil:
    cdef double[<int>MAX_ROW_PARAMETERS] p
    if is_tempered(zero_of(state), tile, &p[0]):
        run(<void*>exponentiate_tempered[real], <void*>subtract_tempered[real], state, tile, stage,
            &p[0])
    else:
        run(<void*>exponentiate[real], <void*>subtract[real], state, tile, stage, &p[0])
    describe_family(state, tile, stage, -INFINITY, -INFINITY)


LOOPS = {"log_softmax": (<size_t><void*>log_softmax[real32], <size_t><void*>log_softmax[real64])}
