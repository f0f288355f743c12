# What row passes share. A pass keeps one value for each of its 16 lanes, which run along one row
# or across 16.

from libc.math cimport INFINITY

from cyact._kernels.interface cimport (
    COMPLEMENT, COST, FILTER, FIRST, FORMS, GRADIENT_SCALE, HEAT, HESSIAN, INVERSE, LOG_TOTAL, MASS,
    MASS_OFF_PEAK, MORE_HEAT, PEAK, PEAKS, RESULT, ROW_RESULT, SAVED, SCALE, SECOND, SHRINK, SUM,
    TARGET_FLOOR, TARGET_SCALE, TARGET_WEIGHT, WEIGHT, Pass, RowLoops, Tile,
)
from cyact._kernels.simd cimport not_inlined, prefetch
from cyact._math.primitives cimport choose

cdef enum Fold:  # How the lanes gather their terms.
    LARGEST
    SUMMED  # With 16 more lanes, for what rounding has taken from each.


cdef inline floating* field(const Tile* tile, floating* state, int name) noexcept nogil:
    return state + name * tile.room


cdef inline floating* at(
    Grid grid, floating* like, Py_ssize_t row, Py_ssize_t entry, bint along
) noexcept nogil:
    if along:
        return <floating*>(grid.data + row * grid.row_stride) + entry
    return <floating*>(grid.data + entry * grid.stride) + row


cdef inline void fetch_ahead(
    Grid upcoming, floating* like, Py_ssize_t row, Py_ssize_t entry
) noexcept nogil:
    # While one tile is computed, memory delivers a step's worth of the next.
    cdef Py_ssize_t line
    for line in range(<Py_ssize_t>sizeof(floating) // 4):
        prefetch(upcoming.data + row * upcoming.row_stride + entry * upcoming.stride + line * 64)


cdef inline void spread(const floating* per_row, floating* lanes, bint along) noexcept nogil:
    cdef Py_ssize_t i
    simd()
    for i in range(16):
        lanes[i] = per_row[0 if along else i]


cdef inline void mark_fresh(floating* fresh, int count) noexcept nogil:
    cdef int i
    simd()
    for i in range(16):
        fresh[i] = <floating>(i < count)


cdef inline floating larger(floating a, floating b) noexcept nogil:
    return a if a > b else b


cdef inline floating joined(floating a, floating b, Fold fold) noexcept nogil:
    return larger(a, b) if fold == LARGEST else a + b


cdef inline floating nothing(floating* like, Fold fold) noexcept nogil:
    return <floating>(-INFINITY if fold == LARGEST else 0)


cdef inline void keep_fresh(
    const floating* terms, const floating* fresh, floating* kept, Fold fold, bint along
) noexcept nogil:
    cdef Py_ssize_t i
    simd()
    for i in range(16):
        kept[i] = choose(fresh[i] != 0, terms[i], nothing(kept, fold)) if along else terms[i]


cdef inline void join(
    const floating* one, const floating* other, floating* both, Fold fold
) noexcept nogil:
    cdef Py_ssize_t i
    simd()
    for i in range(16):
        both[i] = joined(one[i], other[i], fold)


cdef inline void hold_back(floating* terms, floating* leaders) noexcept nogil:
    # Each lane keeps its largest term so far, and gives up the other. NaN is given up.
    cdef floating term, leader
    cdef Py_ssize_t i
    simd()
    for i in range(16):
        term, leader = terms[i], leaders[i]
        terms[i] = leader if leader < term else term
        leaders[i] = larger(leader, term)


cdef inline void release(const floating* leaders, floating* terms, floating* peaks) noexcept nogil:
    cdef floating peak
    cdef Py_ssize_t i
    simd()
    for i in range(16):
        peak = choose(leaders[i] == <floating>1, <floating>1, <floating>0)
        terms[i] += leaders[i] - peak
        peaks[i] = peak


cdef inline void start_lanes(
    floating* lanes, const floating* saved, bint resumes, Fold fold
) noexcept nogil:
    cdef Py_ssize_t i
    if resumes:
        store_step(saved, lanes)
        store_step(saved + 16, lanes + 16)
        return
    simd()
    for i in range(16):
        lanes[i], lanes[16 + i] = nothing(lanes, fold), 0


cdef inline void gather(floating* lanes, const floating* terms, Fold fold) noexcept nogil:
    cdef floating total
    cdef Py_ssize_t i
    simd()
    for i in range(16):
        total = joined(terms[i], lanes[i], fold)
        if fold == SUMMED:
            lanes[16 + i] += terms[i] - (total - lanes[i])
        lanes[i] = total


cdef inline void save_lanes(
    floating* lanes, const floating* terms, floating* saved, Fold fold
) noexcept nogil:
    gather(lanes, terms, fold)
    store_step(lanes, saved)
    store_step(lanes + 16, saved + 16)


cdef inline void finish_lanes(
    const floating* lanes, const floating* terms, floating* totals, Fold fold
) noexcept nogil:
    cdef floating term, lost
    cdef Py_ssize_t i
    simd()
    for i in range(16):
        term, lost = terms[i], lanes[16 + i]
        if fold == SUMMED:  # What is lost is not finite once the total is not.
            term += choose(magnitude(lost) < <floating>INFINITY, lost, <floating>0)
        totals[i] = joined(term, lanes[i], fold)


cdef inline floating folded(const floating* lanes, Fold fold) noexcept nogil:
    cdef floating[4] four
    cdef Py_ssize_t i
    simd_of_four()
    for i in range(4):
        four[i] = joined(joined(lanes[i], lanes[i + 8], fold),
                         joined(lanes[i + 4], lanes[i + 12], fold), fold)
    return joined(joined(four[0], four[2], fold), joined(four[1], four[3], fold), fold)


cdef not_inlined fold_rows(
    const floating* lanes, floating* per_row, Py_ssize_t rows, Fold fold
) noexcept nogil:
    cdef Py_ssize_t row
    for row in range(rows):
        per_row[row] = (folded(lanes + 16 * row, LARGEST) if fold == LARGEST
                        else folded(lanes + 16 * row, SUMMED))
