"""The divergence of p = softmax(x / T) from a teacher's t = softmax(target / T).

Its passes find both maxima, add up both sets of exponentials, and add up each class's part as they
write the gradient, (p − t) / T. A part is of second order in log(p / t), so an error in the rows'
normalisers is squared, where a difference of two cross-entropies would keep it whole.
"""

from libc.string cimport memset

from cyact._kernels.cross_entropy_arguments cimport GRADIENT_SCALE, HESSIAN, TARGET, TEMPERATURE
from cyact._kernels.cross_entropy_family cimport (
    COMPLEMENT, INVERSE, OWN, SCALE, WEIGHT, find_probabilities, hessian_at,
)
from cyact._kernels.interface cimport DESCRIBE, MAX_ROW_PARAMETERS, ROW_OUTPUT, Description, Tile
from cyact._kernels.row_pass cimport Pass, new_pass
from cyact._kernels.row_turns cimport run_alone, stage_of
from cyact._kernels.softmax_family cimport MAX, RESULT, SUM, X, rest_of_sum
from cyact._math.arithmetic cimport at_least, is_above, mul_no_nan, plus, times, unless_nan
from cyact._math.divergence cimport relative_difference, relative_divergence
from cyact._math.exponential cimport exp_of_negative
from cyact._math.logarithm cimport finite_log1p
from cyact._simd.primitives cimport (
    absolute, constant, copysign, mask, minimum, mul_add, real, real32, real64, select,
)

cdef enum:  # Fields.
    TARGET_MAX = OWN
    TARGET_SUM
    TARGET_ONES
    TARGET_INVERSE
    SHIFT  # log(p / t) for a class at both maxima.

cdef enum:  # The steps' parameter, after GRADIENT_SCALE.
    INVERSE_TEMPERATURE = GRADIENT_SCALE + 1

cdef enum:
    BOTH = 1 << X | 1 << TARGET


cdef inline void take_both(
    real* entry, const real* row, real* term, const double* p
) noexcept nogil:
    term[MAX], term[TARGET_MAX] = entry[X], entry[TARGET]


cdef inline real tempered_exp(real shortfall, const double* p) noexcept nogil:
    return exp_of_negative(times(shortfall, p[INVERSE_TEMPERATURE]))


cdef inline void exponentiate(
    real* entry, const real* row, real* term, const double* p
) noexcept nogil:
    term[SUM] = tempered_exp(entry[X] - row[MAX], p)
    term[TARGET_SUM] = tempered_exp(entry[TARGET] - row[TARGET_MAX], p)


cdef inline void normalise(real* row, const double* p) noexcept nogil:
    cdef real rest = rest_of_sum(row)
    cdef real other = row[TARGET_SUM] + at_least(plus(row[TARGET_ONES], -1), 0)
    cdef real excess = absolute(other - rest) / plus(minimum(rest, other), 1)
    row[SHIFT] = copysign(finite_log1p(excess), other - rest)
    find_probabilities(row)
    row[TARGET_INVERSE] = unless_nan(rest, constant(rest, 1) / plus(other, 1))
    row[SCALE] = mul_no_nan(row[WEIGHT], unless_nan(other, row[INVERSE]))


cdef inline void compare(
    real* entry, const real* row, real* term, const double* p
) noexcept nogil:
    cdef real own = entry[X] - row[MAX], other = entry[TARGET] - row[TARGET_MAX]
    cdef real coldness = constant(own, p[INVERSE_TEMPERATURE])
    cdef real gap = mul_add(own - other, coldness, row[SHIFT])
    cdef mask ahead = is_above(gap, 0)
    # This is 0 for a class that both rule out, whose gap is NaN.
    cdef real larger = (tempered_exp(select(ahead, own, other), p)
                        * select(ahead, row[INVERSE], row[TARGET_INVERSE]))
    term[ROW_OUTPUT] = mul_no_nan(larger, relative_divergence(gap))
    entry[RESULT] = mul_no_nan(times(row[WEIGHT], p[GRADIENT_SCALE]),
                               mul_no_nan(larger, relative_difference(gap) * coldness))
    entry[HESSIAN] = hessian_at(tempered_exp(own, p), row) * coldness * coldness


cdef inline void weigh(real* row, const double* p) noexcept nogil:
    row[ROW_OUTPUT] = mul_no_nan(row[WEIGHT], row[ROW_OUTPUT])


cdef void find_maxima(real* state, const Tile* tile, int stage, const double* p) noexcept nogil:
    cdef Pass first = new_pass(<void*>take_both[real], BOTH, 0)
    first.maxima = 1 << MAX | 1 << TARGET_MAX
    run_alone(first, state, tile, stage, p)


cdef void add_up(real* state, const Tile* tile, int stage, const double* p) noexcept nogil:
    cdef Pass second = new_pass(<void*>exponentiate[real], BOTH, 0)
    second.sums_excluding_max, second.prefetches = 1 << SUM | 1 << TARGET_SUM, True
    second.finalize = <void*>normalise[real]
    second.sets = 1 << SHIFT | 1 << INVERSE | 1 << COMPLEMENT | 1 << TARGET_INVERSE | 1 << SCALE
    run_alone(second, state, tile, stage, p)


cdef inline void finish(
    bint curves, real* state, const Tile* tile, int stage, const double* p
) noexcept nogil:
    # The gradient is little more work, so the loss alone shares its loop and stores nothing.
    cdef Pass third = new_pass(<void*>compare[real], BOTH, 1 << RESULT | 1 << HESSIAN)
    if not curves:
        third.writes = third.optional = 1 << RESULT
        third.sums = third.sets = 1 << ROW_OUTPUT
        third.finalize = <void*>weigh[real]
    run_alone(third, state, tile, stage, p)


cdef void add_parts(real* state, const Tile* tile, int stage, const double* p) noexcept nogil:
    finish(False, state, tile, stage, p)


cdef void curve(real* state, const Tile* tile, int stage, const double* p) noexcept nogil:
    finish(True, state, tile, stage, p)


cdef void kl_divergence(real* state, const Tile* tile, int stage) noexcept nogil:
    cdef double[<int>MAX_ROW_PARAMETERS] p
    memset(&p[0], 0, sizeof(p))
    p[GRADIENT_SCALE] = tile.parameters[GRADIENT_SCALE]
    p[INVERSE_TEMPERATURE] = 1 / tile.parameters[TEMPERATURE]
    find_maxima(state, tile, stage_of(0, state, stage), &p[0])
    add_up(state, tile, stage_of(1, state, stage), &p[0])
    if tile.present >> HESSIAN & 1:
        curve(state, tile, stage_of(2, state, stage), &p[0])
    else:
        add_parts(state, tile, stage_of(2, state, stage), &p[0])
    if stage == DESCRIBE:
        (<Description*>state).reads_row_input = True


LOOPS = {
    "kl_divergence": (<size_t><void*>kl_divergence[real32], <size_t><void*>kl_divergence[real64])
}
