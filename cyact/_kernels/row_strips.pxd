# cython: cdivision=True, boundscheck=False, wraparound=False
# The steps of a pass over one strip of a tile, and the sums that it keeps in registers.

from libc.math cimport INFINITY

from cyact._kernels.interface cimport (
    FIELDS, FIRST_OUTPUT, KEPT, MAX_LANES, VIEWS, Tile, View2D, count_bits,
)
from cyact._kernels.row_pass cimport (
    POSITION, VARIANT, Pass, Step32, Step64, all_sums, compensated, field, with_variant,
)
from cyact._math.arithmetic cimport equals, is_below, is_finite, plus
from cyact._simd.folding cimport fold
from cyact._simd.memory cimport (
    all_and_any, item_size, lanes, load_up_to, prefetch, store_up_to, unlikely, zero_of,
)
from cyact._simd.primitives cimport (
    constant, lane_numbers, load, load_bools, load_one, mask, maximum, minimum, real, real32,
    select, store, stream, zero_unless,
)

# A strip is what one run of vectors covers: a row, or if they are vertical as many as they have
# lanes. Its registers are these, each for every field.
cdef enum:
    ROW = 0
    PENDING = FIELDS  # The latest terms. Adding them a turn late keeps the CPU's scheduler free.
    TOTAL = 2 * FIELDS
    LOST = 3 * FIELDS  # What rounding has taken from the total, as in Kahan's summation.
    REGISTERS = 4 * FIELDS

cdef enum:
    MAX_GATHERED = 6  # Fields, in all of a kernel's passes.
    OUTPUT_AHEAD = 4096  # How far a pipeline prefetches, in bytes.


cdef struct Strip:
    const Tile* tile
    const double* parameters
    bint horizontal
    bint pipelined
    Py_ssize_t row
    Py_ssize_t turn  # Its row of KEPT.
    char* data[<int>VIEWS]  # The strip's start.
    const char* mask


cdef inline void move_to(Strip* strip, Py_ssize_t row, real like) noexcept nogil:
    cdef int k
    strip.row, strip.mask = row, strip.tile.mask.data + row * strip.tile.mask.row_stride
    strip.turn = <unsigned>row % <unsigned>strip.tile.lag if strip.tile.has_ring else row
    for k in range(<int>VIEWS):
        strip.data[k] = strip.tile.views[k].data + (
            (strip.turn if k == KEPT else row) * strip.tile.views[k].row_stride
            if strip.horizontal else row * item_size(like)
        )


cdef inline void move_on(Strip* strip, real like) noexcept nogil:
    # As move_to, for the next strip, but with no multiplying.
    cdef int k
    strip.row += 1 if strip.horizontal else lanes(like)
    for k in range(<int>VIEWS):
        strip.data[k] += strip.tile.views[k].row_stride if strip.horizontal else sizeof(real)
    strip.mask += strip.tile.mask.row_stride
    strip.turn += 1
    if strip.horizontal and strip.turn == strip.tile.lag and strip.tile.has_ring:
        strip.turn, strip.data[<int>KEPT] = 0, strip.tile.views[<int>KEPT].data


cdef inline Strip new_strip(
    const Tile* tile, const double* parameters, bint horizontal, Py_ssize_t row, real like
) noexcept nogil:
    cdef Strip strip
    strip.tile, strip.parameters, strip.horizontal = tile, parameters, horizontal
    strip.pipelined = False
    move_to(&strip, row, like)
    return strip


cdef inline char* address(real like, const Strip* strip, int view, Py_ssize_t entry) noexcept nogil:
    return strip.data[view] + entry * (
        item_size(like) if strip.horizontal else strip.tile.views[view].stride
    )


cdef inline int unfolded_vectors(Pass p) noexcept nogil:
    return count_bits(p.maxima | all_sums(p)) * MAX_LANES


cdef inline bint compensates(Pass p, const Strip* strip, real like) noexcept nogil:
    # A few groups of four round no more often than a compensated sum does at its end.
    if p.accumulates:
        return strip.tile.entries > 16 * (lanes(like) if strip.horizontal else 1)
    return strip.horizontal or strip.tile.entries >= 16


cdef inline bint compensates_at(
    Pass p, const Strip* strip, real like, Py_ssize_t at
) noexcept nogil:
    cdef Py_ssize_t step = lanes(like) if strip.horizontal else 1
    if p.accumulates:
        return at >= 16 * step and not at & 12 * step
    return compensates(p, strip, like)


cdef inline void open_strip(
    Pass p, const Strip* strip, const real* state, real* registers
) noexcept nogil:
    cdef real zero = zero_of(state)
    cdef const char* place
    cdef int k
    for k in range(<int>FIELDS):
        place = field(state, strip.tile, k, strip.row)
        registers[ROW + k] = load_one(zero, place) if strip.horizontal else load(zero, place)
        registers[PENDING + k] = constant(zero, -INFINITY if p.maxima >> k & 1 else 0)
        registers[TOTAL + k] = zero
        registers[LOST + k] = zero


cdef inline void resume_strip(
    Pass p, const Strip* strip, const real* state, real* registers, bint with_totals
) noexcept nogil:
    cdef real zero = zero_of(state)
    cdef int k
    open_strip(p, strip, state, registers)
    for k in range(<int>FIELDS):
        if (p.maxima | all_sums(p)) >> k & 1:
            registers[PENDING + k] = registers[ROW + k]
        if compensated(p) >> k & 1 and with_totals:
            registers[TOTAL + k] = load(zero, field(state, strip.tile, FIELDS + k, strip.row))
            registers[LOST + k] = load(zero, field(state, strip.tile, 2 * FIELDS + k, strip.row))


cdef inline void add_pending(Pass p, real* registers) noexcept nogil:
    cdef real total
    cdef int k
    for k in range(<int>FIELDS):
        if compensated(p) >> k & 1:
            total = registers[TOTAL + k] + registers[PENDING + k]
            registers[LOST + k] += registers[PENDING + k] - (total - registers[TOTAL + k])
            registers[TOTAL + k], registers[PENDING + k] = total, constant(total, -0.0)


cdef inline void suspend_strip(
    Pass p, const Strip* strip, real* state, real* registers, bint with_totals
) noexcept nogil:
    cdef int k
    for k in range(<int>FIELDS):
        if (p.maxima | all_sums(p)) >> k & 1:
            store(field(state, strip.tile, k, strip.row), registers[PENDING + k])
        if compensated(p) >> k & 1 and with_totals:
            store(field(state, strip.tile, FIELDS + k, strip.row), registers[TOTAL + k])
            store(field(state, strip.tile, 2 * FIELDS + k, strip.row), registers[LOST + k])


cdef inline void close_strip(
    Pass p, const Strip* strip, real* state, real* registers, real* unfolded
) noexcept nogil:
    # `unfolded` has a vector for each field that is gathered, MAX_LANES apart.
    cdef bint has_total = compensates(p, strip, zero_of(state))
    cdef real value, leader
    cdef char* place
    cdef int k
    for k in range(<int>FIELDS):
        value, place = registers[PENDING + k], field(state, strip.tile, k, strip.row)
        if p.sums_excluding_max >> k & 1:
            leader = registers[PENDING + k + 1]
            registers[PENDING + k + 1] = zero_unless(equals(leader, 1), leader)
            value += leader - registers[PENDING + k + 1]
        if compensated(p) >> k & 1 and has_total:  # What is lost is not finite once that is not.
            value += zero_unless(is_finite(registers[LOST + k]), registers[LOST + k])
            value += registers[TOTAL + k]
        if not (p.maxima | all_sums(p)) >> k & 1:
            continue
        if strip.horizontal:
            unfolded[0] = value
            unfolded += MAX_LANES
        else:
            store(place, value)


cdef inline void fold_rows(
    Pass p, real* state, const Tile* tile, const real* unfolded, Py_ssize_t start, Py_ssize_t end
) noexcept nogil:
    cdef int k
    for k in range(<int>FIELDS):
        if (p.maxima | all_sums(p)) >> k & 1:
            store(field(state, tile, k, start), fold(unfolded, end - start, p.maxima >> k & 1))
            unfolded += MAX_LANES


cdef inline void fetch_ahead(
    Pass p, const Strip* strip, real like, Py_ssize_t at, Py_ssize_t vectors
) noexcept nogil:
    # As much of the next tile as these steps cover. In a pipeline, the CPU finds the inputs itself.
    cdef Py_ssize_t step = 64 // item_size(like) if strip.horizontal else 1, line
    cdef Py_ssize_t lines = (vectors * sizeof(real) + 63) // 64 if strip.horizontal else vectors
    cdef View2D view
    cdef int k
    cdef unsigned views = (p.reads & ~p.columns | 1 << FIRST_OUTPUT) & ~p.prefetched_elsewhere
    if strip.pipelined and p.prefetches and vectors > 1 and views >> FIRST_OUTPUT & 1:
        for line in range(0, lines, 2):  # The CPU fetches them in pairs.
            prefetch(address(like, strip, FIRST_OUTPUT, at) + OUTPUT_AHEAD + 64 * line)
    if strip.pipelined or not (p.prefetches and unlikely(strip.tile.looks_ahead)):
        return
    if not strip.horizontal and strip.row * item_size(like) & 63:  # Once for each cache line.
        return
    for k in range(<int>KEPT):
        view = strip.tile.upcoming[k]
        for line in range(lines if views >> k & 1 else 0):
            prefetch(view.data + strip.row * view.row_stride + (at + line * step) * view.stride)


cdef inline void take_step(
    Pass p, const Strip* strip, Py_ssize_t start, int number, Py_ssize_t count, real* registers,
    real* entry, real* term,
) noexcept nogil:
    # One of the vectors from entry `start`, of which `count` lanes are gathered. Fewer than all are
    # a row's head. Its other lanes hold the entries that follow, if there are any.
    cdef real like = zero_of(entry), leader
    cdef Py_ssize_t at = start + number * (lanes(like) if strip.horizontal else 1)
    cdef Py_ssize_t reach = count if count == lanes(like) else strip.tile.entries
    cdef mask counts = is_below(lane_numbers(like), count), kept
    cdef bint is_partial = count < lanes(like) or p.masked
    cdef double[<int>VARIANT + 1] own
    cdef const double* parameters = with_variant(p, strip.parameters, &own[0])
    cdef const char* column
    cdef int k
    if p.masked:
        kept = load_bools(like, strip.mask + at)
        counts = kept & counts if count < lanes(like) else kept
    for k in range(<int>VIEWS):
        column = (strip.tile.views[k].data + start * strip.tile.views[k].stride
                  + (at - start) * item_size(like))
        if p.columns >> k & 1:
            entry[k] = (load_up_to(like, column, reach) if strip.horizontal
                        else load_one(like, column))
        elif p.reads >> k & 1:
            entry[k] = load_up_to(like, address(like, strip, k, at), reach)
    entry[<int>POSITION] = plus(lane_numbers(like), at) if strip.horizontal else constant(like, at)
    if real is real32:
        (<Step32>p.step)(entry, registers + ROW, term, parameters)
    else:
        (<Step64>p.step)(entry, registers + ROW, term, parameters)
    if p.masked and p.writes >> FIRST_OUTPUT & 1:
        entry[<int>FIRST_OUTPUT] = zero_unless(kept, entry[<int>FIRST_OUTPUT])
    for k in range(<int>FIELDS):
        if is_partial and p.maxima >> k & 1:
            term[k] = select(counts, term[k], constant(like, -INFINITY))
        if is_partial and (compensated(p) | p.picks) >> k & 1:
            term[k] = zero_unless(counts, term[k])
        if p.sums_excluding_max >> k & 1:
            leader = registers[PENDING + k + 1]
            registers[PENDING + k + 1] = maximum(leader, term[k])
            term[k] = minimum(leader, term[k])


cdef inline void store_step(
    Pass p, const Strip* strip, Py_ssize_t at, Py_ssize_t count, const real* entry
) noexcept nogil:
    cdef bint may_stream = not strip.pipelined and strip.horizontal and p.may_stream
    cdef int k
    for k in range(<int>FIRST_OUTPUT, <int>VIEWS):
        if not p.writes >> k & 1 or p.optional >> k & 1 and not strip.tile.present >> k & 1:
            continue
        if may_stream and k == FIRST_OUTPUT and count == lanes(entry[k]) and strip.tile.streaming:
            stream(address(entry[k], strip, k, at), entry[k])
        else:
            store_up_to(address(entry[k], strip, k, at), entry[k], count)


cdef inline void start_terms(Pass p, real* term, const real* earlier) noexcept nogil:
    # What a step that accumulates adds to. Adding to −0 takes no instruction.
    cdef int k
    for k in range(<int>FIELDS if p.accumulates else 0):
        if (p.sums | p.picks) >> k & 1:
            term[k] = earlier[k] if earlier else constant(zero_of(term), -0.0)


cdef inline void one_step(
    Pass p, const Strip* strip, Py_ssize_t at, Py_ssize_t count, real* registers, real* held
) noexcept nogil:
    # If `held` is not NULL, the results are left there, for the caller to store.
    cdef real[<int>VIEWS + 1] own
    cdef real* entry = held if held else &own[0]
    cdef real[<int>FIELDS] term
    cdef int k
    if not p.step:
        return
    fetch_ahead(p, strip, zero_of(registers), at, 1)
    start_terms(p, &term[0], NULL)
    take_step(p, strip, at, 0, count, registers, entry, &term[0])
    if not held:
        store_step(p, strip, at, count, entry)
    for k in range(<int>FIELDS):
        if p.maxima >> k & 1:
            registers[PENDING + k] = maximum(registers[PENDING + k], term[k])
        if (compensated(p) | p.picks) >> k & 1:
            registers[PENDING + k] += term[k]


cdef inline void step_of_four(
    Pass p, const Strip* strip, Py_ssize_t at, int number, real* registers, real* entry, real* term,
    const real* earlier,
) noexcept nogil:
    cdef Py_ssize_t count = lanes(zero_of(registers))
    start_terms(p, term, earlier)
    take_step(p, strip, at, number, count, registers, entry, term)
    if p.stores_at_once:
        store_step(p, strip, at + number * (count if strip.horizontal else 1), count, entry)


cdef inline void take_four(
    Pass p, const Strip* strip, Py_ssize_t at, real* registers
) noexcept nogil:
    # Their terms are added in pairs, unless the steps add them. It has no loop over the four, which
    # GCC would not always unroll.
    cdef Py_ssize_t count = lanes(zero_of(registers)), step = count if strip.horizontal else 1
    cdef real[4][<int>VIEWS + 1] entries
    cdef real[<int>FIELDS] a, b, c, d
    cdef int k
    if p.accumulates:  # Unless it is told so here, GCC does the rare step's work in every turn.
        if unlikely(compensates_at(p, strip, zero_of(registers), at)):
            add_pending(p, registers)
    elif compensates_at(p, strip, zero_of(registers), at):
        add_pending(p, registers)
    fetch_ahead(p, strip, zero_of(registers), at, 4)
    step_of_four(p, strip, at, 0, registers, &entries[0][0], &a[0], NULL)
    step_of_four(p, strip, at, 1, registers, &entries[1][0], &b[0], &a[0])
    step_of_four(p, strip, at, 2, registers, &entries[2][0], &c[0], &b[0])
    step_of_four(p, strip, at, 3, registers, &entries[3][0], &d[0], &c[0])
    if not p.stores_at_once:
        store_step(p, strip, at, count, &entries[0][0])
        store_step(p, strip, at + step, count, &entries[1][0])
        store_step(p, strip, at + 2 * step, count, &entries[2][0])
        store_step(p, strip, at + 3 * step, count, &entries[3][0])
    for k in range(<int>FIELDS):
        if p.maxima >> k & 1:
            registers[PENDING + k] = maximum(
                registers[PENDING + k], maximum(maximum(a[k], b[k]), maximum(c[k], d[k]))
            )
        if (p.sums | p.picks) >> k & 1 and p.accumulates:
            registers[PENDING + k] += d[k]
        elif (compensated(p) | p.picks) >> k & 1:
            registers[PENDING + k] += (a[k] + b[k]) + (c[k] + d[k])


cdef inline void four_steps(
    Pass p, const Strip* strip, Py_ssize_t at, real* registers
) noexcept nogil:
    # Where a mask has long runs, as in attention, most groups need either no masking or no work.
    cdef real like = zero_of(registers)
    cdef int k
    if not p.step:
        return
    cdef bint all_count = True, any_counts = True
    if p.masked:
        all_count, any_counts = all_and_any(like, strip.mask + at)
    if all_count:
        p.masked = False
        take_four(p, strip, at, registers)
    elif any_counts:
        take_four(p, strip, at, registers)
    else:
        fetch_ahead(p, strip, like, at, 4)
        for k in range(4 if p.writes >> FIRST_OUTPUT & 1 else 0):
            store(address(like, strip, FIRST_OUTPUT, at + k * lanes(like)), like)
