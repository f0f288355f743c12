"""Cross-entropy with a target t for each entry: Σ t·(maximum − x) + Σt·log1p(rest of the sum).

Its passes find the maximum, add up the exponentials and the targets, and write the gradient,
p·Σt − t. A target is an array or a one-hot label, which may be smoothed and weighed by class.
"""

from libc.stdint cimport int64_t
from libc.string cimport memset

from cyact._kernels.cross_entropy_arguments cimport (
    CLASS_WEIGHTS, CLASSES, GRADIENT_SCALE, HESSIAN, SMOOTHING, TARGET,
)
from cyact._kernels.cross_entropy_family cimport (
    COMPLEMENT, INVERSE, OWN, SCALE, WEIGHT, find_probabilities, hessian_at, weigh_rows,
)
from cyact._kernels.interface cimport (
    DESCRIBE, KEPT, MAX_ROW_PARAMETERS, ROW_OUTPUT, Description, Tile,
)
from cyact._kernels.row_pass cimport POSITION, Hook, Pass, field, new_pass
from cyact._kernels.row_turns cimport run_alone, stage_of
from cyact._kernels.softmax_family cimport MAX, RESULT, SUM, X, max_pass, rest_of_sum
from cyact._math.arithmetic cimport affine, equals, is_above, mul_no_nan, times
from cyact._math.exponential cimport exp_of_negative
from cyact._math.logarithm cimport finite_log1p
from cyact._simd.memory cimport item_size, put_number, zero_of
from cyact._simd.primitives cimport (
    constant, equal, real, real32, real64, select, zero_unless, zero_where,
)

cdef enum:  # Fields.
    COST = OWN  # Σ t·(maximum − x)
    MASS  # Σ t
    MASS_OFF_MAX
    LABEL_POSITION
    MAX_GRADIENT

cdef enum:  # The steps' parameters, after GRADIENT_SCALE.
    TARGET_SCALE = GRADIENT_SCALE + 1
    TARGET_FLOOR
    HAS_LABELS
    HAS_CLASS_WEIGHTS


cdef enum:  # How the targets are given. The first two are the common cases of the last.
    AS_THEY_ARE
    SMOOTHED_LABELS
    ANY_WAY


cdef void place_labels(
    real* state, const Tile* tile, Py_ssize_t start, Py_ssize_t end
) noexcept nogil:
    cdef const int64_t* labels = tile.indices
    cdef real like = zero_of(state)
    cdef char* positions = field(state, tile, LABEL_POSITION, 0)
    cdef double first = tile.first_entry
    cdef Py_ssize_t row
    for row in range(start, end if labels else start):
        put_number(like, positions + row * item_size(like), <double>labels[row] - first)


cdef void weigh(real* state, const Tile* tile, Py_ssize_t start, Py_ssize_t end) noexcept nogil:
    weigh_rows(state, tile, start, end, NULL)


cdef inline void prepare_target(real* entry, const real* row, const double* p) noexcept nogil:
    cdef real one = constant(entry[X], 1)
    cdef real one_hot = zero_unless(equal(entry[POSITION], row[LABEL_POSITION]), one)
    cdef real given = select(equals(one, p[HAS_LABELS]), one_hot, entry[TARGET])
    entry[TARGET] = (affine(given, p[TARGET_SCALE], p[TARGET_FLOOR])
                     * select(equals(one, p[HAS_CLASS_WEIGHTS]), entry[CLASS_WEIGHTS], one))


cdef inline void smooth_label(real* entry, const real* row, const double* p) noexcept nogil:
    entry[TARGET] = select(equal(entry[POSITION], row[LABEL_POSITION]),
                           constant(entry[X], p[TARGET_SCALE] + p[TARGET_FLOOR]),
                           constant(entry[X], p[TARGET_FLOOR]))


cdef inline void add_up(
    real* entry, const real* row, real* term, const double* p
) noexcept nogil:
    entry[KEPT] = term[SUM] = exp_of_negative(entry[X] - row[MAX])
    term[COST] = mul_no_nan(entry[TARGET], row[MAX] - entry[X])
    term[MASS] = entry[TARGET]
    term[MASS_OFF_MAX] = zero_where(equal(entry[X], row[MAX]), entry[TARGET])


cdef inline void prepare_and_add_up(
    real* entry, const real* row, real* term, const double* p
) noexcept nogil:
    prepare_target(entry, row, p)
    add_up(entry, row, term, p)


cdef inline void smooth_and_add_up(
    real* entry, const real* row, real* term, const double* p
) noexcept nogil:
    smooth_label(entry, row, p)
    add_up(entry, row, term, p)


cdef inline void finish(real* row, const double* p) noexcept nogil:
    cdef real factor = times(row[WEIGHT], p[GRADIENT_SCALE])
    cdef real logarithm = finite_log1p(rest_of_sum(row))
    row[ROW_OUTPUT] = mul_no_nan(row[WEIGHT], row[COST] + mul_no_nan(row[MASS], logarithm))
    find_probabilities(row)
    row[SCALE] = mul_no_nan(mul_no_nan(factor, row[MASS]), row[INVERSE])
    row[MAX_GRADIENT] = mul_no_nan(factor, row[MASS_OFF_MAX] - row[COMPLEMENT] * row[MASS])


cdef inline void subtract(
    real* entry, const real* row, real* term, const double* p
) noexcept nogil:
    # p·Σt − t would cancel at a maximum that leads its row. A weight of 0 wins against NaN.
    cdef real e = entry[KEPT], factor = times(row[WEIGHT], p[GRADIENT_SCALE])
    cdef real usual = mul_no_nan(row[SCALE], e) - mul_no_nan(factor, entry[TARGET])
    entry[HESSIAN] = hessian_at(e, row)
    entry[RESULT] = select(is_above(e * row[INVERSE], 0.75), row[MAX_GRADIENT], usual)


cdef inline void prepare_and_subtract(
    real* entry, const real* row, real* term, const double* p
) noexcept nogil:
    prepare_target(entry, row, p)
    subtract(entry, row, term, p)


cdef inline void smooth_and_subtract(
    real* entry, const real* row, real* term, const double* p
) noexcept nogil:
    smooth_label(entry, row, p)
    subtract(entry, row, term, p)


cdef inline unsigned target_views(int given) noexcept nogil:
    return (given != SMOOTHED_LABELS) << TARGET | (given == ANY_WAY) << CLASS_WEIGHTS


cdef void find_max(real* state, const Tile* tile, int stage, const double* p) noexcept nogil:
    run_alone(max_pass(state), state, tile, stage, p)


cdef inline void gather(
    int given, bint keeps, real* state, const Tile* tile, int stage, const double* p
) noexcept nogil:
    # `keeps` says whether a third pass follows.
    cdef Pass second = new_pass(<void*>add_up[real], 1 << X | target_views(given), keeps << KEPT)
    second.sums_excluding_max, second.prefetches = 1 << SUM, True
    second.sums = 1 << COST | 1 << MASS | 1 << MASS_OFF_MAX
    second.before_finalize = <Hook>weigh[real]
    second.finalize, second.sets = <void*>finish[real], 1 << ROW_OUTPUT
    second.sets |= 1 << SCALE | 1 << INVERSE | 1 << COMPLEMENT | 1 << MAX_GRADIENT
    if given != AS_THEY_ARE:
        second.step = <void*>(prepare_and_add_up[real] if given == ANY_WAY
                              else smooth_and_add_up[real])
        second.before_step = <Hook>place_labels[real]
    run_alone(second, state, tile, stage, p)


cdef inline void write(
    int given, unsigned outputs, real* state, const Tile* tile, int stage, const double* p
) noexcept nogil:
    cdef Pass third = new_pass(<void*>subtract[real], 1 << KEPT | target_views(given), outputs)
    if given != AS_THEY_ARE:
        third.step = <void*>(prepare_and_subtract[real] if given == ANY_WAY
                             else smooth_and_subtract[real])
        third.before_step = <Hook>place_labels[real]
    run_alone(third, state, tile, stage, p)


cdef void soft_cross_entropy(real* state, const Tile* tile, int stage) noexcept nogil:
    cdef double smoothing = tile.parameters[SMOOTHING]
    cdef double[<int>MAX_ROW_PARAMETERS] p
    memset(&p[0], 0, sizeof(p))
    p[GRADIENT_SCALE] = tile.parameters[GRADIENT_SCALE]
    p[TARGET_SCALE], p[TARGET_FLOOR] = 1 - smoothing, smoothing / max(tile.parameters[CLASSES], 1)
    p[HAS_LABELS] = not tile.present >> TARGET & 1
    p[HAS_CLASS_WEIGHTS] = tile.present >> CLASS_WEIGHTS & 1
    cdef bint keeps = tile.present >> RESULT & 1, has_hessian = tile.present >> HESSIAN & 1
    cdef int given = (ANY_WAY if p[HAS_CLASS_WEIGHTS] else SMOOTHED_LABELS if p[HAS_LABELS]
                      else ANY_WAY if smoothing else AS_THEY_ARE)
    find_max(state, tile, stage_of(0, state, stage), &p[0])

    # The cases are spelt out, so that the compiler makes a loop for each.
    cdef int second = stage_of(1, state, stage), third = stage_of(2, state, stage)
    if given == AS_THEY_ARE:
        gather(AS_THEY_ARE, keeps, state, tile, second, &p[0])
    elif given == SMOOTHED_LABELS:
        gather(SMOOTHED_LABELS, keeps, state, tile, second, &p[0])
    else:
        gather(ANY_WAY, keeps, state, tile, second, &p[0])

    if has_hessian or keeps and given == ANY_WAY:
        write(ANY_WAY, 1 << RESULT | has_hessian << HESSIAN, state, tile, third, &p[0])
    elif keeps and given == AS_THEY_ARE:
        write(AS_THEY_ARE, 1 << RESULT, state, tile, third, &p[0])
    elif keeps:
        write(SMOOTHED_LABELS, 1 << RESULT, state, tile, third, &p[0])
    if stage == DESCRIBE:
        (<Description*>state).reads_row_input = True


LOOPS = {
    "soft_cross_entropy": (
        <size_t><void*>soft_cross_entropy[real32], <size_t><void*>soft_cross_entropy[real64]
    )
}
