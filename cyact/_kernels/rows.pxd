# cython: cdivision=True, boundscheck=False, wraparound=False
# The loops of every row kernel. They are inlined around its passes, whose functions are called
# through pointers that the compiler knows.
#
# A pass's `step` sees one vector of each view in `entry`, and the row's fields in `row`. It puts
# results in `entry`, and in `term` whatever is to be gathered into a field. Its `finalize` then
# derives more fields. Neither can tell whether a vector runs along one row or across many.
# These are arrays and not structs, since Cython cannot fuse a struct's members.

from libc.math cimport INFINITY

from cyact._kernels.interface cimport (
    DESCRIBE, FIELDS, FINALIZE, FIRST_OUTPUT, KEPT, MAX_LANES, MAX_ROW_PARAMETERS,
    PIPELINE, SWEEP, VIEWS, Description, Effects, RowKernel, Tile, View2D,
)
from cyact._math.arithmetic cimport equals, is_below, is_finite, plus
from cyact._simd.folding cimport fold
from cyact._simd.memory cimport (
    get_number, item_size, lanes, load_up_to, prefetch, store_up_to, zero_of,
)
from cyact._simd.primitives cimport (
    HAS_MASKED_STORE, any_nonzero, constant, lane_numbers, load, load_one, mask, maximum, minimum,
    real, real32, real64, select, store, stream, zero_unless,
)

cdef enum:
    POSITION = VIEWS  # In `entry`, after the views: the entry's place in the tile.

ctypedef void (*Step32)(
    real32* entry, const real32* row, real32* term, const double* p
) noexcept nogil
ctypedef void (*Step64)(
    real64* entry, const real64* row, real64* term, const double* p
) noexcept nogil
ctypedef void (*Finalize32)(real32* row, const double* p) noexcept nogil
ctypedef void (*Finalize64)(real64* row, const double* p) noexcept nogil
# Scalar work on some rows of a tile.
ctypedef void (*Hook)(
    void* state, const Tile* tile, Py_ssize_t start, Py_ssize_t end
) noexcept nogil


cdef struct Pass:  # Each `unsigned` has a bit for each view or field.
    void* step
    unsigned reads
    unsigned writes
    unsigned maxima
    unsigned sums  # Compensated.
    unsigned picks  # Sums that need no compensation, as all terms but one are 0.
    # A sum of terms up to 1 that keeps the digits of the small ones. Each lane holds back its
    # largest term. If that is 1, it is counted in the next field, and not added.
    unsigned sums_excluding_max
    bint prefetches  # It computes for so long that the next tile can arrive meanwhile.
    bint may_stream  # It is the last, and only writes its one output.
    bint keeps_alone  # For a first pass: a pipeline would gain too little to be worth its code.
    void* finalize
    unsigned sets
    Hook before_step
    Hook after_step
    Hook before_finalize
    Hook after_finalize


cdef inline Pass new_pass(void* step, unsigned reads, unsigned writes) noexcept nogil:
    return Pass(
        step, reads, writes, 0, 0, 0, 0, False, False, False, NULL, 0, NULL, NULL, NULL, NULL
    )


cdef inline Pass no_pass() noexcept nogil:
    return new_pass(NULL, 0, 0)


cdef inline char* field(
    const real* state, const Tile* tile, int name, Py_ssize_t row
) noexcept nogil:
    return <char*>state + (name * tile.capacity + row) * item_size(zero_of(state))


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


cdef inline void move_to(Strip* strip, Py_ssize_t row, real like) noexcept nogil:
    cdef int k
    strip.row = row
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


cdef inline unsigned compensated(Pass p) noexcept nogil:
    return p.sums | p.sums_excluding_max


cdef inline unsigned all_sums(Pass p) noexcept nogil:
    return compensated(p) | p.picks | p.sums_excluding_max << 1


cdef inline int unfolded_vectors(Pass p) noexcept nogil:
    cdef int count = 0, k
    for k in range(<int>FIELDS):
        count += (p.maxima | all_sums(p)) >> k & 1
    return count * MAX_LANES


cdef inline void open_strip(
    Pass p, const Strip* strip, const real* state, real* registers, bint resumes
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
    if not resumes:
        return
    for k in range(<int>FIELDS):
        if (p.maxima | all_sums(p)) >> k & 1:
            registers[PENDING + k] = registers[ROW + k]
        if compensated(p) >> k & 1:
            registers[TOTAL + k] = load(zero, field(state, strip.tile, FIELDS + k, strip.row))
            registers[LOST + k] = load(zero, field(state, strip.tile, 2 * FIELDS + k, strip.row))


cdef inline void add_pending(Pass p, real* registers) noexcept nogil:
    cdef real total
    cdef int k
    for k in range(<int>FIELDS):
        if compensated(p) >> k & 1:
            total = registers[TOTAL + k] + registers[PENDING + k]
            registers[LOST + k] += registers[PENDING + k] - (total - registers[TOTAL + k])
            registers[TOTAL + k] = total


cdef inline void suspend_strip(
    Pass p, const Strip* strip, real* state, real* registers
) noexcept nogil:
    cdef int k
    for k in range(<int>FIELDS):
        if (p.maxima | all_sums(p)) >> k & 1:
            store(field(state, strip.tile, k, strip.row), registers[PENDING + k])
        if compensated(p) >> k & 1:
            store(field(state, strip.tile, FIELDS + k, strip.row), registers[TOTAL + k])
            store(field(state, strip.tile, 2 * FIELDS + k, strip.row), registers[LOST + k])


cdef inline void close_strip(
    Pass p, const Strip* strip, real* state, real* registers, real* unfolded
) noexcept nogil:
    # `unfolded` has a vector for each field that is gathered, MAX_LANES apart.
    cdef real value, leader
    cdef char* place
    cdef int k
    for k in range(<int>FIELDS):
        value, place = registers[PENDING + k], field(state, strip.tile, k, strip.row)
        if p.sums_excluding_max >> k & 1:
            leader = registers[PENDING + k + 1]
            registers[PENDING + k + 1] = zero_unless(equals(leader, 1), leader)
            value += leader - registers[PENDING + k + 1]
        if compensated(p) >> k & 1:  # What is lost is not finite once the total is not.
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
    if strip.pipelined and p.prefetches and vectors > 1:
        for line in range(0, lines, 2):  # The CPU fetches them in pairs.
            prefetch(address(like, strip, FIRST_OUTPUT, at) + OUTPUT_AHEAD + 64 * line)
    if strip.pipelined or not (p.prefetches and strip.tile.looks_ahead):
        return
    if not strip.horizontal and strip.row * item_size(like) & 63:  # Once for each cache line.
        return
    for k in range(<int>KEPT):
        view = strip.tile.upcoming[k]
        for line in range(lines if (p.reads | 1 << FIRST_OUTPUT) >> k & 1 else 0):
            prefetch(view.data + strip.row * view.row_stride + (at + line * step) * view.stride)


cdef inline void take_step(
    Pass p, const Strip* strip, Py_ssize_t at, Py_ssize_t count, real* registers, real* entry,
    real* term,
) noexcept nogil:
    # One vector, of which `count` lanes hold entries.
    cdef real like = zero_of(entry), leader
    cdef mask counts = is_below(lane_numbers(like), count)
    cdef int k
    for k in range(<int>VIEWS):
        if p.reads >> k & 1:
            entry[k] = load_up_to(like, address(like, strip, k, at), count)
    entry[<int>POSITION] = plus(lane_numbers(like), at) if strip.horizontal else constant(like, at)
    if real is real32:
        (<Step32>p.step)(entry, registers + ROW, term, strip.parameters)
    else:
        (<Step64>p.step)(entry, registers + ROW, term, strip.parameters)
    for k in range(<int>FIELDS):
        if count < lanes(like) and p.maxima >> k & 1:
            term[k] = select(counts, term[k], constant(like, -INFINITY))
        if count < lanes(like) and (compensated(p) | p.picks) >> k & 1:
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
        if not p.writes >> k & 1:
            continue
        if may_stream and count == lanes(entry[k]) and strip.tile.streaming:
            stream(address(entry[k], strip, k, at), entry[k])
        else:
            store_up_to(address(entry[k], strip, k, at), entry[k], count)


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
    take_step(p, strip, at, count, registers, entry, &term[0])
    if not held:
        store_step(p, strip, at, count, entry)
    for k in range(<int>FIELDS):
        if p.maxima >> k & 1:
            registers[PENDING + k] = maximum(registers[PENDING + k], term[k])
        if (compensated(p) | p.picks) >> k & 1:
            registers[PENDING + k] += term[k]


cdef inline void four_steps(
    Pass p, const Strip* strip, Py_ssize_t at, real* registers
) noexcept nogil:
    # Their terms are added in pairs.
    cdef Py_ssize_t count = lanes(zero_of(registers)), step = count if strip.horizontal else 1
    cdef real[4][<int>VIEWS + 1] entries
    cdef real[<int>FIELDS] a, b, c, d
    cdef int k
    if not p.step:
        return
    add_pending(p, registers)
    fetch_ahead(p, strip, zero_of(registers), at, 4)
    take_step(p, strip, at, count, registers, &entries[0][0], &a[0])
    take_step(p, strip, at + step, count, registers, &entries[1][0], &b[0])
    take_step(p, strip, at + 2 * step, count, registers, &entries[2][0], &c[0])
    take_step(p, strip, at + 3 * step, count, registers, &entries[3][0], &d[0])
    store_step(p, strip, at, count, &entries[0][0])
    store_step(p, strip, at + step, count, &entries[1][0])
    store_step(p, strip, at + 2 * step, count, &entries[2][0])
    store_step(p, strip, at + 3 * step, count, &entries[3][0])
    for k in range(<int>FIELDS):
        if p.maxima >> k & 1:
            registers[PENDING + k] = maximum(
                registers[PENDING + k], maximum(maximum(a[k], b[k]), maximum(c[k], d[k]))
            )
        if compensated(p) >> k & 1:
            registers[PENDING + k] = (a[k] + b[k]) + (c[k] + d[k])
        if p.picks >> k & 1:
            registers[PENDING + k] += (a[k] + b[k]) + (c[k] + d[k])


cdef inline void sweep_row(
    Pass a, Pass b, Pass c, const Strip* strips, real* state, real* unfolded
) noexcept nogil:
    # Up to three passes in one loop, each on its own row. One waits for memory while another
    # computes. The last goes first, as the second then overwrites what it has read from a ring.
    # What does not fill four vectors is taken at the start.
    cdef Py_ssize_t width = lanes(zero_of(state)), end = strips.tile.entries, at = end & width - 1
    cdef real[3][<int>REGISTERS] registers
    cdef real[3][<int>VIEWS + 1] heads
    cdef int k
    for k in range(<int>VIEWS):  # Or GCC warns that they may be unset.
        heads[0][k] = heads[1][k] = heads[2][k] = zero_of(state)
    open_strip(a, strips, state, &registers[0][0], False)
    open_strip(b, strips + 1, state, &registers[1][0], False)
    open_strip(c, strips + 2, state, &registers[2][0], False)
    if at:
        one_step(c, strips + 2, 0, at, &registers[2][0], &heads[2][0] if HAS_MASKED_STORE else NULL)
        one_step(a, strips, 0, at, &registers[0][0], &heads[0][0] if HAS_MASKED_STORE else NULL)
        one_step(b, strips + 1, 0, at, &registers[1][0], &heads[1][0] if HAS_MASKED_STORE else NULL)
    while at < end & 4 * width - 1:
        one_step(c, strips + 2, at, width, &registers[2][0], NULL)
        one_step(a, strips, at, width, &registers[0][0], NULL)
        one_step(b, strips + 1, at, width, &registers[1][0], NULL)
        at += width
    while at < end:
        four_steps(c, strips + 2, at, &registers[2][0])
        four_steps(a, strips, at, &registers[0][0])
        four_steps(b, strips + 1, at, &registers[1][0])
        at += 4 * width
    # In place, a load would wait for a masked store that spans it. So that store comes last.
    if HAS_MASKED_STORE and end & width - 1:
        store_step(c, strips + 2, 0, end & width - 1, &heads[2][0])
        store_step(a, strips, 0, end & width - 1, &heads[0][0])
        store_step(b, strips + 1, 0, end & width - 1, &heads[1][0])
    close_strip(a, strips, state, &registers[0][0], unfolded)
    close_strip(b, strips + 1, state, &registers[1][0], unfolded + unfolded_vectors(a))
    close_strip(c, strips + 2, state, &registers[2][0],
                unfolded + unfolded_vectors(a) + unfolded_vectors(b))


cdef inline void call(
    Hook hook, real* state, const Tile* tile, Py_ssize_t start, Py_ssize_t end
) noexcept nogil:
    if hook:
        hook(state, tile, start, end)


cdef inline void sweep_rows(
    Pass a, Pass b, Pass c, real* state, const Tile* shared, const Tile* tile,
    const double* parameters,
) noexcept nogil:
    # One pass, or a pipeline of them with what follows each. Rows go in batches, whose lanes are
    # folded together.
    cdef real[<int>MAX_GATHERED * <int>MAX_LANES] unfolded
    cdef int second = unfolded_vectors(a), third = second + unfolded_vectors(b)
    cdef real like = zero_of(state)
    cdef bint pipelined = b.step != NULL
    cdef Py_ssize_t lag = tile.lag, start = tile.first_row, end, slot
    cdef Strip[3] strips
    strips[0] = new_strip(tile, parameters, True, start, like)
    strips[1] = new_strip(tile, parameters, True, start - lag if b.step else start, like)
    strips[2] = new_strip(tile, parameters, True, start - 2 * lag if c.step else start, like)
    strips[0].pipelined = strips[1].pipelined = strips[2].pipelined = pipelined
    while start < tile.rows:
        end = min(start + (min(lag, lanes(like)) if pipelined else lanes(like)), tile.rows)
        call(a.before_step, state, shared, start, end)
        call(b.before_step, state, shared, start - lag, end - lag)
        call(c.before_step, state, shared, start - 2 * lag, end - 2 * lag)
        for slot in range(end - start):
            sweep_row(a, b, c, &strips[0], state, &unfolded[slot])
            move_on(&strips[0], like)
            move_on(&strips[1], like)
            move_on(&strips[2], like)
        end_batch(a, state, shared, tile, parameters, &unfolded[0], start, end, pipelined)
        end_batch(b, state, shared, tile, parameters, &unfolded[second], start - lag,
                  end - lag, True)
        end_batch(c, state, shared, tile, parameters, &unfolded[third], start - 2 * lag,
                  end - 2 * lag, True)
        start = end


cdef inline void end_batch(
    Pass p, real* state, const Tile* shared, const Tile* tile, const double* parameters,
    const real* unfolded, Py_ssize_t start, Py_ssize_t end, bint finalizes,
) noexcept nogil:
    fold_rows(p, state, tile, unfolded, start, end)
    call(p.after_step, state, shared, start, end)
    if finalizes:
        finalize(p, state, shared, tile, parameters, start, end)


cdef inline void sweep_vertically(
    Pass p, real* state, const Tile* tile, const double* parameters
) noexcept nogil:
    # Each strip's first entries, which are all of a short row. Then four entries of every strip at
    # a time, so that memory is read in long runs.
    cdef real like = zero_of(state)
    cdef Py_ssize_t width = lanes(like), entries = tile.entries, at
    cdef Py_ssize_t first = entries if entries <= tile.band else entries & 3
    cdef Strip strip = new_strip(tile, parameters, False, tile.first_row, like)
    cdef real[<int>REGISTERS] registers
    while strip.row < tile.rows:
        open_strip(p, &strip, state, &registers[0], False)
        for at in range(first & 3):
            one_step(p, &strip, at, width, &registers[0], NULL)
        for at in range(first & 3, first, 4):
            four_steps(p, &strip, at, &registers[0])
        if first == entries:
            close_strip(p, &strip, state, &registers[0], NULL)
        else:
            suspend_strip(p, &strip, state, &registers[0])
        move_on(&strip, like)
    if first == entries:
        return
    for at in range(first, entries, 4):
        move_to(&strip, tile.first_row, like)
        while strip.row < tile.rows:
            open_strip(p, &strip, state, &registers[0], True)
            four_steps(p, &strip, at, &registers[0])
            suspend_strip(p, &strip, state, &registers[0])
            move_on(&strip, like)
    move_to(&strip, tile.first_row, like)
    while strip.row < tile.rows and p.maxima | all_sums(p):
        open_strip(p, &strip, state, &registers[0], True)
        close_strip(p, &strip, state, &registers[0], NULL)
        move_on(&strip, like)


cdef inline void sweep(
    Pass p, real* state, const Tile* shared, const Tile* tile, const double* parameters
) noexcept nogil:
    if tile.horizontal:
        sweep_rows(p, no_pass(), no_pass(), state, shared, tile, parameters)
        return
    call(p.before_step, state, shared, tile.first_row, tile.rows)
    sweep_vertically(p, state, tile, parameters)
    call(p.after_step, state, shared, tile.first_row, tile.rows)


cdef inline void finalize(
    Pass p, real* state, const Tile* shared, const Tile* tile, const double* parameters,
    Py_ssize_t start, Py_ssize_t end,
) noexcept nogil:
    cdef real like = zero_of(state)
    cdef real[<int>FIELDS] row
    cdef int k
    cdef Py_ssize_t first = start
    call(p.before_finalize, state, shared, start, end)
    while p.finalize and start < end:
        for k in range(<int>FIELDS):
            row[k] = load(like, field(state, tile, k, start))
        if real is real32:
            (<Finalize32>p.finalize)(&row[0], parameters)
        else:
            (<Finalize64>p.finalize)(&row[0], parameters)
        for k in range(<int>FIELDS):
            if p.sets >> k & 1:
                store(field(state, tile, k, start), row[k])
        start += lanes(like)
    call(p.after_finalize, state, shared, first, end)


cdef inline void run_pass(
    Pass p, real* state, const Tile* shared, const Tile* tile, int stage, const double* parameters
) noexcept nogil:
    if p.step and stage & SWEEP:
        sweep(p, state, shared, tile, parameters)
    if p.step and stage & FINALIZE:
        finalize(p, state, shared, tile, parameters, tile.first_row, tile.rows)


cdef inline Effects effects_of(Pass p) noexcept nogil:
    return Effects(p.reads, p.writes, p.maxima, all_sums(p), p.may_stream)


cdef inline void describe(Pass a, Pass b, Pass c, Description* description) noexcept nogil:
    cdef int k
    description.passes = 3 if c.step else 2 if b.step else 1
    description.pipelines = b.step and not a.keeps_alone
    description.effects[0], description.effects[1] = effects_of(a), effects_of(b)
    description.effects[2] = effects_of(c)
    description.is_light = description.keeps_subnormals = description.reads_row_input = False
    for k in range(<int>VIEWS):
        description.absent[k] = 0


cdef inline void run_passes(
    Pass a, Pass b, Pass c, real* state, const Tile* shared, int stage, const double* given
) noexcept nogil:
    # The body of a RowKernel. `given` has MAX_ROW_PARAMETERS values, for the steps.
    if stage == DESCRIBE:
        describe(a, b, c, <Description*>state)
        return
    cdef Tile tile = shared[0]  # Copies, which the compiler knows no store will change.
    cdef double[<int>MAX_ROW_PARAMETERS] parameters
    cdef int k
    for k in range(<int>MAX_ROW_PARAMETERS):
        parameters[k] = given[k]
    if stage == PIPELINE and b.step and not a.keeps_alone:
        sweep_rows(a, b, c, state, shared, &tile, &parameters[0])
        return
    run_pass(a, state, shared, &tile, stage, &parameters[0])
    run_pass(b, state, shared, &tile, stage >> 2, &parameters[0])
    run_pass(c, state, shared, &tile, stage >> 4, &parameters[0])


cdef inline void repeat_carefully(
    RowKernel kernel, real* state, const Tile* tile, Py_ssize_t start, Py_ssize_t end, int flag
) noexcept nogil:
    # For a kernel whose first pass on whole rows takes a shortcut. From where it has set the field
    # `flag` to anything but 0, the rows are given to the kernel again, as a piece. On the others
    # the two ways must agree to the bit.
    cdef real like = zero_of(state), flags
    cdef Tile piece
    while start < end:
        flags = load(like, field(state, tile, flag, start))
        if any_nonzero(zero_unless(is_below(lane_numbers(like), end - start), flags)):
            while tile.horizontal and get_number(like, field(state, tile, flag, start)) == 0:
                start += 1
            piece = tile[0]
            piece.whole, piece.first_row, piece.rows = False, start, end
            kernel(state, &piece, SWEEP | FINALIZE)
            return
        start += lanes(like)


cdef inline void run_with_shortcut(
    Pass plain, Pass careful, Pass second, real* state, const Tile* tile, int stage,
    const double* parameters,
) noexcept nogil:
    # Short rows need care so often that they get it at once. The Description is the careful one's.
    if stage == DESCRIBE:
        describe(careful, second, no_pass(), <Description*>state)
        return
    if stage & (SWEEP | FINALIZE) and not (tile.whole and tile.entries >= 8):
        run_passes(careful, no_pass(), no_pass(), state, tile, stage & (SWEEP | FINALIZE),
                   parameters)
        stage &= ~(SWEEP | FINALIZE)
    if stage:
        run_passes(plain, second, no_pass(), state, tile, stage, parameters)
