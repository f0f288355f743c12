# The passes of softmax, log_softmax and logsumexp. Cross-entropy builds on them.

from cyact._math.exponential cimport exp_of_negative
from cyact._math.logarithm cimport log1p
from cyact._math.primitives cimport mul_add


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


cdef inline void add_exponentials(
    const Tile* shared, floating* state, bint keep, bint apart, bint tempered, bint targets
) noexcept nogil:
    # The flags are constants, so each caller gets a loop with only what it needs. With the peaks
    # counted `apart`, the rest keeps its digits however small it is beside their 1.
    cdef Tile tile = shared[0]
    cdef floating[3] factors
    cdef floating[16] peak, peaks
    cdef floating[32] total, cost, mass, mass_off_peak
    cdef floating* x
    cdef floating* target
    cdef floating* result
    cdef floating exponent, exponential
    cdef bint on_peak
    cdef Py_ssize_t group, step, i
    read_temperature(&tile, &factors[0])
    for group in range(tile.groups):
        spread(&tile, field(state, PEAK), group, &peak[0])
        start_sum(&total[0])
        if apart:
            fill(&peaks[0], 0)
        if targets:
            start_sum(&cost[0])
            start_sum(&mass[0])
            start_sum(&mass_off_peak[0])
        for step in range(tile.steps):
            x = at(&tile, state, FIRST, group, step)
            target = at(&tile, state, SECOND, group, step)
            result = at(&tile, state, RESULT, group, step)
            simd()
            for i in range(16):
                on_peak = apart & (x[i] == peak[i])
                exponent = below_peak(x[i], peak[i], &factors[0], tempered)
                exponential = exp_of_negative(exponent)
                add(&total[0], i, <floating>0 if on_peak else exponential)
                if apart:
                    peaks[i] += <floating>1 if on_peak else <floating>0
                if targets:
                    add(&cost[0], i, times(target[i], -exponent))
                    add(&mass[0], i, target[i])
                    add(&mass_off_peak[0], i, <floating>0 if on_peak else target[i])
                if keep:
                    result[i] = exponential
        collect_sum(&tile, &total[0], group, field(state, SUM))
        if apart:
            collect(&tile, &peaks[0], group, field(state, PEAKS), False)
        if targets:
            collect_sum(&tile, &cost[0], group, field(state, COST))
            collect_sum(&tile, &mass[0], group, field(state, MASS))
            collect_sum(&tile, &mass_off_peak[0], group, field(state, MASS_OFF_PEAK))


cdef void add_up_softmax(const Tile* tile, floating* state) noexcept nogil:
    if is_tempered(tile):
        add_exponentials(tile, state, keep=True, apart=False, tempered=True, targets=False)
    else:
        add_exponentials(tile, state, keep=True, apart=False, tempered=False, targets=False)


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
        add_exponentials(tile, state, keep=False, apart=True, tempered=True, targets=False)
    else:
        add_exponentials(tile, state, keep=False, apart=True, tempered=False, targets=False)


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


cdef void write_logarithms(const Tile* shared, floating* state) noexcept nogil:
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
                result[i] = below_peak(x[i], peak[i], &factors[0], True) - log_total[i]
