"""logsumexp, in two passes: the maximum, and the sum of the exponentials."""

from libc.math cimport INFINITY

from cyact._kernels.interface cimport DESCRIBE, ROW_OUTPUT, Description, Tile
from cyact._kernels.row_kernel cimport run_passes
from cyact._kernels.row_pass cimport Pass, no_pass
from cyact._kernels.scores cimport (
    BIAS, PLAIN, SHIFTED, Form, ranked, ranking_pass, scoring_pass,
)
from cyact._kernels.softmax_family cimport MAX, SUM, X, rest_of_sum
from cyact._math.arithmetic cimport at_most, largest, nearest_finite
from cyact._math.exponential cimport exp_of_negative
from cyact._math.logarithm cimport finite_log1p
from cyact._simd.primitives cimport real, real32, real64


cdef inline void exponentiate(
    real* entry, const real* row, real* term, const double* p
) noexcept nogil:
    # A row whose maximum is infinite still has a result, so inf − inf must not arise.
    cdef real z = ranked(entry, row, p)
    term[SUM] = exp_of_negative(at_most(z, largest(z)) - nearest_finite(row[MAX]))


cdef inline void take_logarithm(real* row, const double* p) noexcept nogil:
    row[ROW_OUTPUT] = row[MAX] + finite_log1p(rest_of_sum(row))


cdef inline void run(Form form, real* state, const Tile* tile, int stage) noexcept nogil:
    cdef Pass second = scoring_pass(<void*>exponentiate[real], form, 0)
    second.sums_excluding_max, second.prefetches = 1 << SUM, True
    second.finalize, second.sets = <void*>take_logarithm[real], 1 << ROW_OUTPUT
    run_passes(ranking_pass(state, form), second, no_pass(), state, tile, stage, tile.parameters)


cdef void logsumexp(real* state, const Tile* tile, int stage) noexcept nogil:
    if tile.present >> BIAS & 1:
        run(SHIFTED, state, tile, stage)
    else:
        run(PLAIN, state, tile, stage)
    if stage == DESCRIBE:
        (<Description*>state).absent[X] = -INFINITY


LOOPS = {"logsumexp": (<size_t><void*>logsumexp[real32], <size_t><void*>logsumexp[real64])}
