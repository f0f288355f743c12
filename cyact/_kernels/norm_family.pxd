# cython: cdivision=True, boundscheck=False, wraparound=False
# What the norms and their backward passes share: a row's mean and variance.
#
# The first pass adds up d and d², where d = scale·x + shift, and at first that is x. The variance
# is then mean(d²) − mean(d)², the textbook's one-pass formula. Where that would cancel, the pass is
# repeated with the mean as the shift, which makes it the corrected two-pass algorithm (Chan, Golub
# and LeVeque, 1983). Where the squares overflow, it is repeated with a smaller scale.
#
# The RMS norm is the same with the mean taken as 0. A kernel is compiled for each.

from libc.string cimport memset

from cyact._kernels.interface cimport FIRST_FIELD, MAX_ROW_PARAMETERS, Tile
from cyact._kernels.row_pass cimport VARIANT, Hook, Pass, field, new_pass
from cyact._kernels.row_shortcut cimport repeat_flagged
from cyact._math.arithmetic cimport at_least, by_precision, is_above, is_below, times
from cyact._simd.memory cimport lanes, zero_of
from cyact._simd.primitives cimport (
    constant, less, less_equal, mask, mul_add, not_equal, real, select, sqrt, store, zero_unless,
)

cdef enum:  # Views.
    X

cdef enum:  # Fields.
    SCALE = FIRST_FIELD
    SHIFT
    REPEATS  # So far.
    REPEAT_FLAG
    MEAN  # Of d. These two are sums, until the pass is finalized.
    VARIANCE
    INVERSE  # The normalised x is d·INVERSE + OFFSET.
    OFFSET
    OWN_FIELD

cdef enum:  # The steps' parameters.
    EPS
    LENGTH
    CENTRED = VARIANT

cdef enum:
    MAX_REPEATS = 7  # Four for the scale and three for the shift are the most that can help.


cdef inline const double* as_parameters(const Tile* tile, double* p) noexcept nogil:
    memset(p, 0, MAX_ROW_PARAMETERS * sizeof(double))
    p[EPS], p[LENGTH] = tile.parameters[EPS], tile.entries
    return p


cdef inline double scale_step(real like) noexcept nogil:
    return by_precision(like, 2.0 ** -32, 2.0 ** -256)


cdef inline void start_rows(
    real* state, const Tile* tile, Py_ssize_t start, Py_ssize_t end
) noexcept nogil:
    # Beside a tiny eps, squares that would underflow still matter.
    cdef real zero = zero_of(state)
    cdef bint is_tiny = tile.parameters[EPS] < by_precision(zero, 1e-20, 1e-200)
    cdef real scale = constant(zero, 1 / scale_step(zero) if is_tiny else 1)
    while start < end and not tile.repeats:
        store(field(state, tile, SCALE, start), scale)
        store(field(state, tile, SHIFT, start), zero)
        store(field(state, tile, REPEATS, start), zero)
        start += lanes(zero)


cdef inline real deviation(const real* entry, const real* row, const double* p) noexcept nogil:
    return mul_add(entry[X], row[SCALE], row[SHIFT]) if p[CENTRED] else entry[X] * row[SCALE]


cdef inline real normalised(const real* entry, const real* row, const double* p) noexcept nogil:
    cdef real d = deviation(entry, row, p)
    return mul_add(d, row[INVERSE], row[OFFSET]) if p[CENTRED] else d * row[INVERSE]


cdef inline void add_moments(
    real* entry, const real* row, real* term, const double* p
) noexcept nogil:
    cdef real d = deviation(entry, row, p)
    if p[CENTRED]:
        term[MEAN] += d
    term[VARIANCE] = mul_add(d, d, term[VARIANCE])


cdef inline void find_moments(real* row, const double* p, real most_squares) noexcept nogil:
    cdef real squares = row[VARIANCE], one = constant(squares, 1), n = constant(squares, p[LENGTH])
    cdef real mean = row[MEAN] / n if p[CENTRED] else zero_of(row)
    cdef real variance = at_least(mul_add(mean, -mean, squares / n), 0)
    cdef real total = mul_add(times(row[SCALE], p[EPS]), row[SCALE], variance)
    # A scaled eps may vanish. An infinite entry makes the row NaN.
    row[INVERSE] = one / sqrt(at_least(total, by_precision(one, 1e-37, 1e-307))) + (total - total)
    row[MEAN], row[VARIANCE], row[OFFSET] = mean, variance, -mean * row[INVERSE]

    # Three steps are enough for any finite row.
    cdef mask overflows = less(most_squares, squares) & is_above(row[SCALE], scale_step(one) ** 3)
    cdef real shift = select(overflows, times(row[SHIFT], scale_step(one)), row[SHIFT] - mean)
    cdef mask cancels = less_equal(variance + variance, mean * mean) & not_equal(shift, row[SHIFT])
    cdef mask repeats = (overflows | cancels) & is_below(row[REPEATS], MAX_REPEATS)
    row[SCALE] = select(overflows & repeats, times(row[SCALE], scale_step(one)), row[SCALE])
    row[SHIFT] = select(repeats, shift, row[SHIFT])
    row[REPEAT_FLAG] = zero_unless(repeats, one)
    row[REPEATS] += row[REPEAT_FLAG]


cdef inline real usual_limit(real like) noexcept nogil:
    return constant(like, by_precision(like, 2.0 ** 80, 2.0 ** 640))


cdef inline void finalize_moments(real* row, const double* p) noexcept nogil:
    find_moments(row, p, usual_limit(row[MEAN]))


cdef inline void repeat(
    real* state, const Tile* tile, Py_ssize_t start, Py_ssize_t end
) noexcept nogil:
    repeat_flagged(state, tile, start, end, REPEAT_FLAG)


cdef inline Pass moments_pass(real* like, bint centred) noexcept nogil:
    cdef Pass result = new_pass(<void*>add_moments[real], 1 << X, 0)
    result.sums, result.finalize = centred << MEAN | 1 << VARIANCE, <void*>finalize_moments[real]
    result.sets = (1 << SCALE | 1 << SHIFT | 1 << REPEATS | 1 << REPEAT_FLAG | 1 << INVERSE
                   | centred << OFFSET)
    result.accumulates = True
    # A row in pieces is finalized apart from where it is swept.
    result.before_step = result.before_finalize = <Hook>start_rows[real]
    result.after_finalize, result.variant = <Hook>repeat[real], centred
    return result
