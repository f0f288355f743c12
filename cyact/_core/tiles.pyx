"""Lays a piece of some rows out as a tile for the row passes, and writes its results back.

A tile's memory is a scratch buffer, then a buffer for each role, then each role's padded tails.
"""

from libc.string cimport memset

from cyact._core.isa cimport DOUBLE, SINGLE, find_loop
from cyact._core.layout cimport ceil_divide, is_packed, move_grid, move_line, offset, run_left
from cyact._loops.interface cimport (
    FILTER, FIRST, HESSIAN, LANES, RESULT, SECOND, SOURCE, Filter, Grid, Role, Strip,
)

cdef enum:
    TAIL_BYTES = MOST_ALONG * LANES * 8

cdef Filter[2] masks = [<Filter>find_loop("mask", SINGLE), <Filter>find_loop("mask", DOUBLE)]
cdef Filter[2] weighers = [
    <Filter>find_loop("weigh_targets", SINGLE), <Filter>find_loop("weigh_targets", DOUBLE)
]


cdef inline Py_ssize_t whole_steps(Py_ssize_t n) noexcept nogil:
    return ceil_divide(n, LANES) * LANES


cdef inline Py_ssize_t width_across(Py_ssize_t rows, Py_ssize_t entries) noexcept nogil:
    # An odd number of steps keeps a tall tile from landing in a few sets of the cache.
    return whole_steps(rows) | (LANES if entries > 16 else 0)


cdef Py_ssize_t tile_memory(RowJob* job) noexcept nogil:
    cdef Py_ssize_t entries = min(job.entries.size, job.piece_entries)
    job.buffer_bytes = 64 + 8 * (job.panel_rows * whole_steps(entries) if job.along
                                 else width_across(job.panel_rows, entries) * entries)
    return 6 * job.buffer_bytes + 5 * TAIL_BYTES


cdef bint lies_ready(const RowJob* job, const Tile* tile, int role) noexcept nogil:
    # Whether the passes can use the array where it is.
    if job.entries.ndim > 1 or job.operands[role].convert:
        return False
    if job.along:
        return is_packed(&job.entries, job.operands, role)
    # Passes go down the tile. That is slow if it is tall, or if its steps share a set of the cache.
    if job.entries.size > (8 if job.entries.strides[0][role] % 2048 == 0 else 32):
        return False
    return (job.run == job.rows.shape[0] and tile.rows % LANES == 0
            and is_packed(&job.rows, job.operands, role))


cdef inline Py_ssize_t buffered_count(const Tile* tile) noexcept nogil:
    return tile.steps * (tile.rows * LANES if tile.along else width_across(tile.rows, tile.entries))


cdef inline Strip buffered(
    const RowJob* job, const Tile* tile, char* memory, int role
) noexcept nogil:
    # Every pass works in place, so RESULT shares FIRST's buffer and less of the cache is used.
    cdef char* body = memory + (1 + (FIRST if role == RESULT else role)) * job.buffer_bytes
    cdef Py_ssize_t size = 4 << job.precision
    cdef Py_ssize_t pitch = (tile.steps if job.along else 1) * LANES * size
    cdef Py_ssize_t step = (LANES if job.along else width_across(tile.rows, tile.entries)) * size
    return Strip(body, pitch, step, body + tile.body_steps * step, pitch)


cdef inline Strip in_place(
    const RowJob* job, const Tile* tile, char* memory, int role, Py_ssize_t first_row
) noexcept nogil:
    cdef Py_ssize_t lanes = LANES * (4 << job.precision), stride = job.entries.strides[0][role]
    return Strip(
        job.operands[role].data + offset(&job.rows, role, first_row) + tile.first_entry * stride,
        job.rows.strides[0][role] if job.along else lanes, lanes if job.along else stride,
        memory + 6 * job.buffer_bytes + role * TAIL_BYTES, lanes,
    )


cdef void move_tile(
    const RowJob* job, const Tile* tile, int role, Py_ssize_t first_row, char* buffer
) noexcept nogil:
    cdef const Operand* operand = &job.operands[role]
    cdef Py_ssize_t size = operand.itemsize, row = 0, entry, rows, entries
    cdef Grid stored = Grid(NULL, job.rows.strides[0][role], job.entries.strides[0][role])
    cdef Grid packed = (Grid(NULL, tile.steps * LANES * size, size) if job.along
                        else Grid(NULL, size, width_across(tile.rows, tile.entries) * size))
    cdef char* origin
    while row < tile.rows:
        origin = operand.data + offset(&job.rows, role, first_row + row)
        if job.along and job.entries.ndim > 1:
            move_line(&job.entries, job.operands, role, origin, tile.first_entry, tile.entries,
                      buffer + row * packed.row_stride)
            row += 1
            continue
        rows, entry = min(run_left(&job.rows, first_row + row), tile.rows - row), 0
        while entry < tile.entries:
            entries = min(run_left(&job.entries, tile.first_entry + entry), tile.entries - entry)
            stored.data = origin + offset(&job.entries, role, tile.first_entry + entry)
            packed.data = buffer + row * packed.row_stride + entry * packed.stride
            move_grid(operand, stored, packed, rows, entries)
            entry += entries
        row += rows


cdef void stage(
    const RowJob* job, const Tile* tile, int role, Py_ssize_t first_row, char* raw
) noexcept nogil:
    # Fills the role's buffer or tails from its array, or for an output empties them into it.
    cdef const Operand* operand = &job.operands[role]
    cdef const Strip* strip = &tile.strips[role]
    cdef Py_ssize_t size = 4 << job.precision
    cdef Py_ssize_t count = buffered_count(tile)
    cdef char* end = strip.body + tile.body_steps * strip.step_bytes
    if lies_ready(job, tile, role):
        if tile.body_steps < tile.steps:
            move_grid(operand, Grid(end, strip.body_pitch, size),
                      Grid(strip.tail, strip.tail_pitch, size), tile.rows, tile.entries % LANES)
    elif not operand.convert:
        move_tile(job, tile, role, first_row, strip.body)
    elif operand.written:
        operand.convert(strip.body, raw, count)
        move_tile(job, tile, role, first_row, raw)
    else:
        move_tile(job, tile, role, first_row, raw)
        operand.convert(raw, strip.body, count)


cdef void pad(const RowJob* job, const Tile* tile, int role, double value) noexcept nogil:
    # Spare lanes across rows are never collected or stored. Spare lanes along a row are summed.
    cdef const Strip* strip = &tile.strips[role]
    cdef Py_ssize_t used = tile.entries % LANES, row, i
    cdef char* tail
    for row in range(tile.rows if tile.body_steps < tile.steps else 0):
        tail = strip.tail + row * strip.tail_pitch
        for i in range(used, LANES):
            write(job, tail, i, value)


cdef inline Grid upcoming(
    const RowJob* job, const Tile* tile, int role, Py_ssize_t first_row
) noexcept nogil:
    # Roughly where the next tile lies: the next piece of interleaved rows, or else the next rows.
    cdef Py_ssize_t row = first_row, entry = tile.first_entry
    cdef Py_ssize_t lanes = LANES * job.operands[role].itemsize
    if job.interleaved and entry + tile.entries < job.entries.size:
        entry += tile.entries
    elif row + tile.rows < job.rows.size:
        row += tile.rows
    cdef char* start = (job.operands[role].data + offset(&job.rows, role, row)
                        + offset(&job.entries, role, entry))
    if job.interleaved:
        return Grid(start, lanes, job.entries.strides[0][role])
    return Grid(start, tile.steps * lanes, lanes)


cdef void write_one_hot(const RowJob* job, const Tile* tile, Strip strip) noexcept nogil:
    cdef Py_ssize_t size = 4 << job.precision, row, entry
    cdef Py_ssize_t row_stride = strip.body_pitch if job.along else size
    cdef Py_ssize_t stride = size if job.along else strip.step_bytes
    memset(strip.body, 0, buffered_count(tile) * size)
    for row in range(tile.rows):
        entry = tile.labels[row] - tile.first_entry
        if 0 <= entry < tile.entries:
            write(job, strip.body + row * row_stride + entry * stride, 0, 1)


cdef inline void filter_into_buffer(
    const RowJob* job, Tile* tile, char* memory, Filter apply, Role role, double absent
) noexcept nogil:
    tile.strips[<int>SOURCE] = tile.strips[<int>role]
    tile.strips[<int>role] = buffered(job, tile, memory, role)
    apply(tile, NULL, role, absent)


cdef void load_tile(
    const RowJob* job, Tile* tile, Py_ssize_t first_row, char* memory, unsigned roles
) noexcept nogil:
    # The tile's rows, first_entry and entries are set. Reads the inputs whose bits are in `roles`.
    cdef Filter mask = masks[<int>job.precision]
    cdef int role
    tile.along = job.along
    if job.along:
        tile.groups = tile.rows
        tile.steps, tile.body_steps = ceil_divide(tile.entries, LANES), tile.entries // LANES
    else:
        tile.groups = ceil_divide(tile.rows, LANES)
        tile.steps = tile.body_steps = tile.entries

    for role in range(<int>SECOND + 1):
        tile.upcoming[role] = (upcoming(job, tile, role, first_row) if job.operands[role].data
                               else Grid(memory, 0, 0))
    for role in range(<int>HESSIAN + 1):
        if not job.operands[role].data:
            tile.strips[role] = Strip(NULL, 0, 0, NULL, 0)
            continue
        if lies_ready(job, tile, role):
            tile.strips[role] = in_place(job, tile, memory, role, first_row)
        else:
            tile.strips[role] = buffered(job, tile, memory, role)
        if roles >> role & 1:
            stage(job, tile, role, first_row, memory)
            pad(job, tile, role, job.loops.absent if role == FIRST else 0)

    if job.filtering == MASKED:
        if roles >> FIRST & 1:
            filter_into_buffer(job, tile, memory, mask, FIRST, job.loops.absent)
        if job.operands[<int>SECOND].data:
            filter_into_buffer(job, tile, memory, mask, SECOND, 0)
    elif job.filtering == WEIGHED and roles >> FILTER & 1:
        if not job.operands[<int>SECOND].data:
            tile.strips[<int>SECOND] = buffered(job, tile, memory, SECOND)
            write_one_hot(job, tile, tile.strips[<int>SECOND])
        filter_into_buffer(job, tile, memory, weighers[<int>job.precision], SECOND, 0)


cdef void store_tile(
    const RowJob* job, Tile* tile, Py_ssize_t first_row, char* memory
) noexcept nogil:
    if job.filtering == MASKED:
        tile.strips[<int>SOURCE] = tile.strips[<int>RESULT]
        masks[<int>job.precision](tile, NULL, RESULT, job.loops.absent_result)
    stage(job, tile, RESULT, first_row, memory)
    if job.operands[<int>HESSIAN].data:
        stage(job, tile, HESSIAN, first_row, memory)
