"""The norms' backward passes. With r the normalised x, and h = grad·weight:

    for x = (h − mean(h) − r·mean(h·r)) / σ,   for weight = Σ grad·r,   for bias = Σ grad.

The RMS norm has no mean(h) and no bias. The first pass finds both means along with the moments.
The second writes the gradient for x, and adds to the other two, whose sums go across the rows.
"""

from libc.math cimport sqrt

from cyact._kernels.interface cimport DESCRIBE, FIRST_OUTPUT, MAX_ROW_PARAMETERS, Description, Tile
from cyact._kernels.norm_family cimport (
    CENTRED, EPS, INVERSE, LENGTH, MEAN, OWN_FIELD, REPEAT_FLAG, SCALE, VARIANCE, X, add_moments,
    as_parameters, deviation, find_moments, moments_pass, normalised, usual_limit,
)
from cyact._kernels.row_kernel cimport run_passes
from cyact._kernels.row_pass cimport Pass, new_pass, no_pass
from cyact._math.arithmetic cimport by_precision, equals, is_finite
from cyact._simd.primitives cimport constant, mul_add, real, real32, real64, select

cdef enum:  # Views.
    GRAD = X + 1
    WEIGHT
    FOR_X = FIRST_OUTPUT
    FOR_WEIGHT
    FOR_BIAS

cdef enum:  # Fields.
    MEAN_H = OWN_FIELD
    MEAN_HR  # Until the pass is finalized, Σ h·d.
    SLOPE  # 1 / σ


cdef inline void add_up(real* entry, const real* row, real* term, const double* p) noexcept nogil:
    cdef real h = entry[GRAD] * entry[WEIGHT]
    add_moments(entry, row, term, p)
    if p[CENTRED]:
        term[MEAN_H] += h
    term[MEAN_HR] = mul_add(h, deviation(entry, row, p), term[MEAN_HR])


cdef inline void find_means(real* row, const double* p) noexcept nogil:
    cdef real n = constant(row[MEAN], p[LENGTH]), covariance = row[MEAN_HR] / n
    # Where h·d overflows, d is made as small as is safe.
    find_moments(row, p, select(is_finite(covariance), usual_limit(n),
                                constant(n, by_precision(n, 2.0 ** 30, 2.0 ** 200))))
    if p[CENTRED]:
        row[MEAN_H] = row[MEAN_H] / n
        covariance = mul_add(row[MEAN], -row[MEAN_H], covariance)
    row[MEAN_HR] = covariance * row[INVERSE]
    # In a constant row of huge entries, the scale would take eps out of range.
    row[SLOPE] = select(equals(row[VARIANCE], 0), constant(n, 1 / sqrt(p[EPS])),
                        row[SCALE] * row[INVERSE])


cdef inline void subtract(real* entry, const real* row, real* term, const double* p) noexcept nogil:
    cdef real r = normalised(entry, row, p), h = entry[GRAD] * entry[WEIGHT]
    entry[FOR_X] = mul_add(r, -row[MEAN_HR], h - row[MEAN_H] if p[CENTRED] else h) * row[SLOPE]
    entry[FOR_WEIGHT] = mul_add(entry[GRAD], r, entry[FOR_WEIGHT])
    if p[CENTRED]:
        entry[FOR_BIAS] += entry[GRAD]


cdef inline void run(bint centred, real* state, const Tile* tile, int stage) noexcept nogil:
    cdef double[<int>MAX_ROW_PARAMETERS] p
    cdef unsigned inputs = 1 << X | 1 << GRAD | 1 << WEIGHT
    cdef unsigned sums = 1 << FOR_WEIGHT | centred << FOR_BIAS
    cdef Pass first = moments_pass(state, centred)
    first.step, first.finalize, first.reads = <void*>add_up[real], <void*>find_means[real], inputs
    first.sums |= centred << MEAN_H | 1 << MEAN_HR
    first.sets |= centred << MEAN_H | 1 << MEAN_HR | 1 << SLOPE
    cdef Pass second = new_pass(<void*>subtract[real], inputs | sums, 1 << FOR_X | sums)
    first.columns = second.columns = 1 << WEIGHT
    first.horizontal = second.horizontal = second.may_stream = True
    # Both passes in one loop need AVX-512's registers, and so do four steps' results.
    first.in_batches = second.stores_at_once = sizeof(real) < 64
    first.prefetches = second.prefetches = True
    first.prefetched_elsewhere, second.prefetched_elsewhere = ~(1 << X), 1 << X
    second.variant = centred
    run_passes(first, second, no_pass(), state, tile, stage, as_parameters(tile, &p[0]))
    if stage == DESCRIBE:
        (<Description*>state).repeat_flag, (<Description*>state).absent[WEIGHT] = REPEAT_FLAG, 1


cdef void layer_norm_backward(real* state, const Tile* tile, int stage) noexcept nogil:
    run(True, state, tile, stage)


cdef void rms_norm_backward(real* state, const Tile* tile, int stage) noexcept nogil:
    run(False, state, tile, stage)


LOOPS = {
    "layer_norm_backward": (
        <size_t><void*>layer_norm_backward[real32], <size_t><void*>layer_norm_backward[real64]
    ),
    "rms_norm_backward": (
        <size_t><void*>rms_norm_backward[real32], <size_t><void*>rms_norm_backward[real64]
    ),
}
