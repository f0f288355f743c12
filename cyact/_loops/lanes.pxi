# What row passes share. A pass keeps one value for each of its 16 lanes, and need not know whether
# the lanes run along one row or across 16: only `spread` and the `collect` functions do.

from libc.math cimport INFINITY

from cyact._loops.interface cimport (
    COMPLEMENT, COST, FILTER, FIRST, GRADIENT_SCALE, HEAT, HESSIAN, INVERSE, LOG_TOTAL, MASS,
    MASS_OFF_PEAK, MORE_HEAT, PEAK, PEAKS, RESULT, ROW_RESULT, SCALE, SECOND, SHRINK, SOURCE, SUM,
    TARGET_FLOOR, TARGET_SCALE, WEIGHT, WIDEST, Field, Pass, Role, RowLoops, Strip, Tile,
)
from cyact._loops.simd cimport prefetch


cdef inline floating* field(floating* state, Field name) noexcept nogil:
    return state + <int>name * <int>WIDEST


cdef inline floating* at(
    const Tile* tile, floating* like, Role role, Py_ssize_t group, Py_ssize_t step
) noexcept nogil:
    # The 16 values of one step.
    cdef char* body = tile.strips[<int>role].body + group * tile.strips[<int>role].body_pitch
    cdef char* tail = tile.strips[<int>role].tail + group * tile.strips[<int>role].tail_pitch
    body += step * tile.strips[<int>role].step_bytes
    return <floating*>(body if step < tile.body_steps else tail)


cdef inline void fetch_ahead(
    const Tile* tile, floating* like, Role role, Py_ssize_t group, Py_ssize_t step
) noexcept nogil:
    # While one tile is computed, memory delivers a step's worth of the next.
    cdef const Grid* ahead = &tile.upcoming[<int>role]
    cdef Py_ssize_t line
    for line in range(<Py_ssize_t>sizeof(floating) // 4):
        prefetch(ahead.data + group * ahead.row_stride + step * ahead.stride + line * 64)


cdef inline void fill(floating* lanes, double value) noexcept nogil:
    cdef Py_ssize_t i
    simd()
    for i in range(16):
        lanes[i] = <floating>value


cdef inline void spread(
    const Tile* tile, const floating* per_row, Py_ssize_t group, floating* lanes
) noexcept nogil:
    cdef Py_ssize_t i
    if tile.along:
        fill(lanes, per_row[group])
    else:
        simd()
        for i in range(16):
            lanes[i] = per_row[16 * group + i]


cdef inline floating larger(floating a, floating b) noexcept nogil:
    return a if a > b else b


cdef inline floating folded_peak(const floating* lanes) noexcept nogil:
    cdef floating[4] four
    cdef Py_ssize_t i
    simd_of_four()
    for i in range(4):
        four[i] = larger(larger(lanes[i], lanes[i + 8]), larger(lanes[i + 4], lanes[i + 12]))
    return larger(larger(four[0], four[2]), larger(four[1], four[3]))


cdef inline floating folded_sum(const floating* lanes) noexcept nogil:
    cdef floating[4] four
    cdef Py_ssize_t i
    simd_of_four()
    for i in range(4):
        four[i] = (lanes[i] + lanes[i + 8]) + (lanes[i + 4] + lanes[i + 12])
    return (four[0] + four[2]) + (four[1] + four[3])


cdef inline void collect(
    const Tile* tile, const floating* lanes, Py_ssize_t group, floating* per_row, bint peak
) noexcept nogil:
    cdef Py_ssize_t i
    if tile.along:
        per_row[group] = folded_peak(lanes) if peak else folded_sum(lanes)
    else:
        simd()
        for i in range(16):
            per_row[16 * group + i] = lanes[i]


# A compensated sum is 16 running totals, followed by what rounding has taken from each.

cdef inline void start_sum(floating* lanes) noexcept nogil:
    fill(lanes, 0)
    fill(lanes + 16, 0)


cdef inline void add(floating* lanes, Py_ssize_t i, floating term) noexcept nogil:
    cdef floating total = lanes[i] + term
    lanes[16 + i] += term - (total - lanes[i])
    lanes[i] = total


cdef inline void collect_sum(
    const Tile* tile, const floating* lanes, Py_ssize_t group, floating* per_row
) noexcept nogil:
    cdef floating[16] totals
    cdef floating lost
    cdef Py_ssize_t i
    simd()
    for i in range(16):
        lost = lanes[16 + i]  # Not finite once the total is not.
        totals[i] = lanes[i] + (lost if magnitude(lost) < <floating>INFINITY else <floating>0)
    collect(tile, &totals[0], group, per_row, False)


cdef void find_peak(const Tile* shared, floating* state) noexcept nogil:
    # Passes copy the tile, so that the compiler knows their stores leave it alone.
    cdef Tile tile = shared[0]
    cdef floating[16] peak
    cdef floating* x
    cdef Py_ssize_t group, step, i
    for group in range(tile.groups):
        fill(&peak[0], -INFINITY)
        for step in range(tile.steps):
            x = at(&tile, state, FIRST, group, step)
            simd()
            for i in range(16):
                peak[i] = larger(x[i], peak[i])
        collect(&tile, &peak[0], group, field(state, PEAK), True)


cdef void mask(const Tile* shared, floating* state, Role role, double absent) noexcept nogil:
    # Copies SOURCE to `role`, with `absent` wherever FILTER is 0.
    cdef Tile tile = shared[0]
    cdef floating* source
    cdef floating* keep
    cdef floating* target
    cdef floating value
    cdef Py_ssize_t group, step, i
    for group in range(tile.groups):
        for step in range(tile.steps):
            source = at(&tile, state, SOURCE, group, step)
            keep = at(&tile, state, FILTER, group, step)
            target = at(&tile, state, role, group, step)
            simd()
            for i in range(16):
                value = source[i]
                target[i] = <floating>absent if keep[i] == <floating>0 else value


register("mask", <void*>mask[float], <void*>mask[double])
