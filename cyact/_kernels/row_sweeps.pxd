# cython: cdivision=True, boundscheck=False, wraparound=False
# A pass's loops over a tile: along rows, alone or in a pipeline, and across them.

from cyact._kernels.interface cimport FIELDS, VIEWS, Tile, count_bits
from cyact._kernels.row_pass cimport (
    VARIANT, Finalize32, Finalize64, Hook, Pass, all_sums, compensated, field, no_pass,
    with_variant,
)
from cyact._kernels.row_strips cimport (
    REGISTERS, Strip, close_strip, compensates, compensates_at, fold_rows, four_steps, move_on,
    move_to, new_strip, one_step, open_strip, resume_strip, store_step, suspend_strip,
    unfolded_vectors,
)
from cyact._simd.memory cimport lanes, zero_of
from cyact._simd.primitives cimport load, real, real32, store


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
    open_strip(a, strips, state, &registers[0][0])
    open_strip(b, strips + 1, state, &registers[1][0])
    open_strip(c, strips + 2, state, &registers[2][0])
    if at:
        one_step(c, strips + 2, 0, at, &registers[2][0], &heads[2][0])
        one_step(a, strips, 0, at, &registers[0][0], &heads[0][0])
        one_step(b, strips + 1, 0, at, &registers[1][0], &heads[1][0])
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
    if end & width - 1:  # The head overlaps the next vector, which in place had to be read first.
        store_step(c, strips + 2, 0, end, &heads[2][0])
        store_step(a, strips, 0, end, &heads[0][0])
        store_step(b, strips + 1, 0, end, &heads[1][0])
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
    const double* parameters, real* unfolded,
) noexcept nogil:
    # One pass, or a pipeline of them with what follows each. Rows go in batches, whose lanes are
    # folded together.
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
    # Each strip's first entries, or all of them. Then bands: four entries of every strip at a time,
    # so that memory is read in long runs.
    cdef real like = zero_of(state)
    cdef Py_ssize_t width = lanes(like), entries = tile.entries, at
    cdef bint in_bands = count_bits(compensated(p)) <= tile.banded_sums
    cdef Py_ssize_t first = entries & 3 if in_bands else entries
    cdef Strip strip = new_strip(tile, parameters, False, tile.first_row, like)
    cdef real[<int>REGISTERS] registers
    while strip.row < tile.rows:
        open_strip(p, &strip, state, &registers[0])
        at = 0
        while (first - at) & 3:  # GCC would make three copies of a loop over a range.
            one_step(p, &strip, at, width, &registers[0], NULL)
            at += 1
        for at in range(first & 3, first, 4):
            four_steps(p, &strip, at, &registers[0])
        if first == entries:
            close_strip(p, &strip, state, &registers[0], NULL)
        else:
            suspend_strip(p, &strip, state, &registers[0], compensates(p, &strip, like))
        move_on(&strip, like)
    if first == entries:
        return
    for at in range(first, entries, 4):
        move_to(&strip, tile.first_row, like)
        while strip.row < tile.rows:
            resume_strip(p, &strip, state, &registers[0], compensates_at(p, &strip, like, at))
            four_steps(p, &strip, at, &registers[0])
            suspend_strip(p, &strip, state, &registers[0], compensates_at(p, &strip, like, at))
            move_on(&strip, like)
    move_to(&strip, tile.first_row, like)
    while strip.row < tile.rows and p.maxima | all_sums(p):
        resume_strip(p, &strip, state, &registers[0], compensates(p, &strip, like))
        close_strip(p, &strip, state, &registers[0], NULL)
        move_on(&strip, like)


cdef inline void sweep(
    Pass p, real* state, const Tile* shared, const Tile* tile, const double* parameters,
    real* unfolded,
) noexcept nogil:
    if tile.horizontal or p.horizontal:
        sweep_rows(p, no_pass(), no_pass(), state, shared, tile, parameters, unfolded)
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
    cdef double[<int>VARIANT + 1] own
    cdef int k
    cdef Py_ssize_t first = start
    call(p.before_finalize, state, shared, start, end)
    while p.finalize and start < end:
        for k in range(<int>FIELDS):
            row[k] = load(like, field(state, tile, k, start))
        if real is real32:
            (<Finalize32>p.finalize)(&row[0], with_variant(p, parameters, &own[0]))
        else:
            (<Finalize64>p.finalize)(&row[0], with_variant(p, parameters, &own[0]))
        for k in range(<int>FIELDS):
            if p.sets >> k & 1:
                store(field(state, tile, k, start), row[k])
        start += lanes(like)
    call(p.after_finalize, state, shared, first, end)
