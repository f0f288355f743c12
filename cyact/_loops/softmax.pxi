# The passes of softmax, log_softmax and logsumexp. Cross-entropy builds on them.

from cyact._math.arithmetic cimport unseen
from cyact._math.exponential cimport exp_of_negative
from cyact._math.logarithm cimport log1p
from cyact._math.primitives cimport choose, mul_add


cdef inline bint is_tempered(const Tile* tile) noexcept nogil:
    return tile.settings[<int>SHRINK] != 1 or tile.settings[<int>HEAT] != 1


cdef inline void read_temperature(const Tile* tile, floating* factors) noexcept nogil:
    factors[0] = <floating>tile.settings[<int>SHRINK]
    factors[1] = <floating>tile.settings[<int>HEAT]
    factors[2] = <floating>tile.settings[<int>MORE_HEAT]


cdef inline floating below_peak(
    floating x, floating peak, const floating* factors, bint tempered
) noexcept nogil:
    if tempered:
        return mul_add(x, factors[0], -(peak * factors[0])) * factors[1] * factors[2]
    return x - peak


cdef enum:  # What a pass adds up. The flags are constants, so it gets a loop with nothing else.
    KEEP = 1  # Leave the exponentials in RESULT.
    APART = 2  # Count the peaks apart, so that the rest keeps its digits however small it is.
    TEMPERED = 4
    TARGETS = 8

cdef enum:  # Where the lanes of each sum are, in one array.
    AT_SUM = 0
    AT_PEAKS = 32
    AT_COST = 64
    AT_MASS = 96
    AT_MASS_OFF_PEAK = 128
    ALL_SUMS = 160


cdef inline void terms_of_step(
    const Tile* tile, Py_ssize_t group, Py_ssize_t step, const floating* peak,
    const floating* factors, floating* exponentials, floating* terms, int flags,
) noexcept nogil:
    cdef floating* x = at(tile, terms, FIRST, group, step)
    cdef floating* target = at(tile, terms, SECOND, group, step)
    cdef floating exponent
    cdef bint on_peak
    cdef Py_ssize_t i
    fetch_ahead(tile, terms, FIRST, group, step)
    simd()
    for i in range(16):
        on_peak = (flags & APART != 0) & (x[i] == peak[i])
        exponent = below_peak(x[i], peak[i], factors, flags & TEMPERED)
        exponentials[i] = exp_of_negative(exponent)
        terms[<int>AT_SUM + i] = choose(on_peak, <floating>0, exponentials[i])
        if flags & APART:
            terms[<int>AT_PEAKS + i] = choose(on_peak, <floating>1, <floating>0)
        if flags & TARGETS:
            terms[<int>AT_COST + i] = times(target[i], -exponent)
            terms[<int>AT_MASS + i] = target[i]
            terms[<int>AT_MASS_OFF_PEAK + i] = choose(on_peak, <floating>0, target[i])


cdef inline floating joined(const floating* terms, Py_ssize_t i, bint pair) noexcept nogil:
    return terms[i] + terms[16 + i] if pair else terms[i]


cdef inline void add_steps(
    const Tile* tile, Py_ssize_t group, Py_ssize_t step, bint pair, const floating* peak,
    const floating* factors, floating* sums, int flags,
) noexcept nogil:
    # Two steps together hide each other's latency, and share one compensated addition.
    cdef floating[32] exponentials
    cdef floating[<int>ALL_SUMS] terms
    cdef Py_ssize_t i
    terms_of_step(tile, group, step, peak, factors, &exponentials[0], &terms[0], flags)
    if pair:
        terms_of_step(tile, group, step + 1, peak, factors, &exponentials[16], &terms[16], flags)
    if flags & KEEP:
        store_step(&exponentials[0], at(tile, sums, RESULT, group, step), False)
        if pair:
            store_step(&exponentials[16], at(tile, sums, RESULT, group, step + 1), False)
    simd()
    for i in range(16):
        add(sums + AT_SUM, i, joined(&terms[0], AT_SUM + i, pair))
        if flags & APART:
            sums[<int>AT_PEAKS + i] += joined(&terms[0], AT_PEAKS + i, pair)
        if flags & TARGETS:
            add(sums + AT_COST, i, joined(&terms[0], AT_COST + i, pair))
            add(sums + AT_MASS, i, joined(&terms[0], AT_MASS + i, pair))
            add(sums + AT_MASS_OFF_PEAK, i, joined(&terms[0], AT_MASS_OFF_PEAK + i, pair))


cdef inline void add_exponentials(const Tile* shared, floating* state, int flags) noexcept nogil:
    cdef Tile tile = shared[0]
    cdef floating[3] factors
    cdef floating[16] peak
    cdef floating[<int>ALL_SUMS] lanes
    cdef floating* sums = &lanes[0]
    cdef Py_ssize_t group, step
    read_temperature(&tile, &factors[0])
    unseen(state[0])  # Asked for here, the hidden zero is not asked for in each group.
    for group in range(tile.groups):
        spread(&tile, field(state, PEAK), group, &peak[0])
        start_sum(sums + AT_SUM)
        if flags & APART:
            fill(sums + AT_PEAKS, 0)
        if flags & TARGETS:
            start_sum(sums + AT_COST)
            start_sum(sums + AT_MASS)
            start_sum(sums + AT_MASS_OFF_PEAK)
        for step in range(0, tile.steps - 1, 2):
            add_steps(&tile, group, step, True, &peak[0], &factors[0], sums, flags)
        if tile.steps % 2:
            add_steps(&tile, group, tile.steps - 1, False, &peak[0], &factors[0], sums, flags)
        collect_sum(&tile, sums + AT_SUM, group, field(state, SUM))
        if flags & APART:
            collect(&tile, sums + AT_PEAKS, group, field(state, PEAKS), False)
        if flags & TARGETS:
            collect_sum(&tile, sums + AT_COST, group, field(state, COST))
            collect_sum(&tile, sums + AT_MASS, group, field(state, MASS))
            collect_sum(&tile, sums + AT_MASS_OFF_PEAK, group, field(state, MASS_OFF_PEAK))


cdef void add_up_softmax(const Tile* tile, floating* state) noexcept nogil:
    if is_tempered(tile):
        add_exponentials(tile, state, KEEP | TEMPERED)
    else:
        add_exponentials(tile, state, KEEP)


cdef void settle_softmax(const Tile* tile, floating* state) noexcept nogil:
    cdef Py_ssize_t start, i
    for start in range(0, tile.rows, 16):
        simd()
        for i in range(16):
            field(state, SCALE)[start + i] = <floating>1 / field(state, SUM)[start + i]


cdef void scale_exponentials(const Tile* shared, floating* state) noexcept nogil:
    cdef Tile tile = shared[0]
    cdef floating[16] scale
    cdef floating* result
    cdef Py_ssize_t group, step, i
    for group in range(tile.groups):
        spread(&tile, field(state, SCALE), group, &scale[0])
        for step in range(tile.steps):
            result = at(&tile, state, RESULT, group, step)
            simd()
            for i in range(16):
                result[i] = times(scale[i], result[i])


cdef void add_up_logarithms(const Tile* tile, floating* state) noexcept nogil:
    if is_tempered(tile):
        add_exponentials(tile, state, APART | TEMPERED)
    else:
        add_exponentials(tile, state, APART)


cdef void settle_logarithms(const Tile* tile, floating* state) noexcept nogil:
    cdef floating peak, rest, log_total, inverse
    cdef Py_ssize_t start, row, i
    for start in range(0, tile.rows, 16):
        simd()
        for i in range(16):
            row = start + i
            peak = field(state, PEAK)[row]
            rest = field(state, SUM)[row] + (field(state, PEAKS)[row] - <floating>1)
            log_total = log1p(rest)
            field(state, ROW_RESULT)[row] = peak + log_total
            # A row whose peak is infinite has a logsumexp, but no probabilities.
            inverse = <floating>1 / (<floating>1 + rest) + (peak - peak)
            field(state, LOG_TOTAL)[row] = log_total + (peak - peak)
            field(state, INVERSE)[row] = inverse
            field(state, COMPLEMENT)[row] = rest * inverse


cdef inline void subtract_logarithms(
    const Tile* shared, floating* state, bint tempered
) noexcept nogil:
    cdef Tile tile = shared[0]
    cdef floating[3] factors
    cdef floating[16] peak, log_total
    cdef floating* x
    cdef floating* result
    cdef Py_ssize_t group, step, i
    read_temperature(&tile, &factors[0])
    for group in range(tile.groups):
        spread(&tile, field(state, PEAK), group, &peak[0])
        spread(&tile, field(state, LOG_TOTAL), group, &log_total[0])
        for step in range(tile.steps):
            x = at(&tile, state, FIRST, group, step)
            result = at(&tile, state, RESULT, group, step)
            simd()
            for i in range(16):
                result[i] = below_peak(x[i], peak[i], &factors[0], tempered) - log_total[i]


cdef void write_logarithms(const Tile* tile, floating* state) noexcept nogil:
    if is_tempered(tile):
        subtract_logarithms(tile, state, True)
    else:
        subtract_logarithms(tile, state, False)
