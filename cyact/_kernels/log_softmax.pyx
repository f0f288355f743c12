"""log_softmax, in three passes: the maximum, the sum of the exponentials, and the subtraction.

The maximum's own term stays out of the sum, for log1p to supply. So its result does not round to 0.
"""

from libc.math cimport INFINITY

from cyact._kernels.interface cimport DESCRIBE, Description, Tile
from cyact._kernels.row_kernel cimport run_passes
from cyact._kernels.row_pass cimport Pass
from cyact._kernels.scores cimport (
    BIASED, PLAIN, TEMPERED, Form, below_max, choose_form, describe_scores,
    ranking_pass, scoring_pass,
)
from cyact._kernels.softmax_family cimport OWN_FIELD, RESULT, SUM, rest_of_sum
from cyact._math.exponential cimport exp_of_negative
from cyact._math.logarithm cimport finite_log1p
from cyact._simd.primitives cimport real, real32, real64

cdef enum:
    LOG_SUM = OWN_FIELD


cdef inline void exponentiate(
    real* entry, const real* row, real* term, const double* p
) noexcept nogil:
    term[SUM] = exp_of_negative(below_max(entry, row, p))


cdef inline void take_logarithm(real* row, const double* p) noexcept nogil:
    row[LOG_SUM] = finite_log1p(rest_of_sum(row))


cdef inline void subtract(
    real* entry, const real* row, real* term, const double* p
) noexcept nogil:
    entry[RESULT] = below_max(entry, row, p) - row[LOG_SUM]


cdef inline void run(Form form, real* state, const Tile* tile, int stage) noexcept nogil:
    cdef Pass second = scoring_pass(<void*>exponentiate[real], form, 0)
    second.sums_excluding_max, second.prefetches = 1 << SUM, True
    second.finalize, second.sets = <void*>take_logarithm[real], 1 << LOG_SUM
    cdef Pass third = scoring_pass(<void*>subtract[real], form, 1 << RESULT)
    third.may_stream = True
    run_passes(ranking_pass(state, form), second, third, state, tile, stage, tile.parameters)


cdef void plain(real* state, const Tile* tile, int stage) noexcept nogil:
    run(PLAIN, state, tile, stage)


cdef void tempered(real* state, const Tile* tile, int stage) noexcept nogil:
    run(TEMPERED, state, tile, stage)


cdef void biased(real* state, const Tile* tile, int stage) noexcept nogil:
    run(BIASED, state, tile, stage)


cdef void log_softmax(real* state, const Tile* tile, int stage) noexcept nogil:
    cdef Form form = choose_form(state, tile, stage)
    if form == PLAIN:
        plain(state, tile, stage)
    elif form == TEMPERED:
        tempered(state, tile, stage)
    else:
        biased(state, tile, stage)
    if stage == DESCRIBE:
        describe_scores(<Description*>state, tile)
        (<Description*>state).absent[RESULT] = -INFINITY


LOOPS = {"log_softmax": (<size_t><void*>log_softmax[real32], <size_t><void*>log_softmax[real64])}
