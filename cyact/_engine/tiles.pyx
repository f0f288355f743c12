"""Lays a piece of some rows out as a tile for the row passes, and writes its results back.

A tile's memory is a buffer for each role. RESULT's is scratch, since it shares FIRST's.
"""

from cython cimport floating
from libc.string cimport memset

from cyact._runtime.isa cimport DOUBLE, SINGLE, find_loop, item_bytes
from cyact._engine.iterator cimport (
    copy_grid, is_packed, move_grid, move_line, offset, run_left, whole_steps,
)
from cyact._kernels.interface cimport (
    FILTER, FIRST, HESSIAN, LANES, RESULT, ROLES, SECOND, Grid, Pass, Role,
)

cdef Pass[2] masks, smoothers, weighers

for precision in SINGLE, DOUBLE:
    masks[precision] = <Pass>find_loop("mask", precision)
    smoothers[precision] = <Pass>find_loop("smooth_targets", precision)
    weighers[precision] = <Pass>find_loop("weigh_targets", precision)


cdef inline Py_ssize_t width_across(Py_ssize_t rows, Py_ssize_t entries) noexcept nogil:
    # An odd number of steps keeps a tall tile from landing in a few sets of the cache.
    return whole_steps(rows) | (LANES if entries > 16 else 0)


cdef inline Py_ssize_t buffered_count(
    const RowJob* job, Py_ssize_t rows, Py_ssize_t entries
) noexcept nogil:
    if job.along:
        return rows * max(entries, <Py_ssize_t>LANES)
    return width_across(rows, entries) * entries


cdef inline Grid buffer_grid(const Tile* tile, char* buffer, Py_ssize_t size) noexcept nogil:
    if tile.along:
        return Grid(buffer, max(tile.entries, <Py_ssize_t>LANES) * size, size)
    return Grid(buffer, size, width_across(tile.rows, tile.entries) * size)


cdef inline Grid buffered(
    const RowJob* job, const Tile* tile, char* memory, int role
) noexcept nogil:
    # Every pass works in place, so RESULT shares FIRST's buffer and less of the cache is used.
    memory += (FIRST if role == RESULT else role) * job.buffer_bytes
    return buffer_grid(tile, memory, item_bytes(job.precision))


cdef inline Grid stored(
    const RowJob* job, int role, Py_ssize_t row, Py_ssize_t entry
) noexcept nogil:
    return Grid(
        job.operands[role].data + offset(&job.rows, role, row) + offset(&job.entries, role, entry),
        job.rows.strides[0][role], job.entries.strides[0][role],
    )


cdef Py_ssize_t buffer_bytes(
    const RowJob* job, Py_ssize_t rows, Py_ssize_t entries
) noexcept nogil:
    return (buffered_count(job, rows, entries) // 8 + 2) * 64


cdef void move_tile(
    const RowJob* job, const Tile* tile, int role, Py_ssize_t first_row, char* buffer
) noexcept nogil:
    cdef const Operand* operand = &job.operands[role]
    cdef Py_ssize_t row = 0, entry, rows, entries
    cdef Grid packed = buffer_grid(tile, buffer, operand.itemsize), array
    while row < tile.rows:
        if job.along and job.entries.ndim > 1:
            move_line(&job.entries, job.operands, role, stored(job, role, first_row + row, 0).data,
                      tile.first_entry, tile.entries, buffer + row * packed.row_stride)
            row += 1
            continue
        rows, entry = min(run_left(&job.rows, first_row + row), tile.rows - row), 0
        while entry < tile.entries:
            entries = min(run_left(&job.entries, tile.first_entry + entry), tile.entries - entry)
            packed.data = buffer + row * packed.row_stride + entry * packed.stride
            array = stored(job, role, first_row + row, tile.first_entry + entry)
            move_grid(operand, &array, &packed, rows, entries)
            entry += entries
        row += rows


cdef inline bint is_contiguous(
    const RowJob* job, const Tile* tile, int role, Py_ssize_t first_row
) noexcept nogil:
    # Whether the array holds the tile's rows one after another, and nothing between them.
    return (job.entries.ndim == 1 and is_packed(&job.entries, job.operands, role)
            and run_left(&job.rows, first_row) >= tile.rows
            and (tile.rows == 1
                 or job.rows.strides[0][role] == tile.entries * job.operands[role].itemsize))


cdef void stage_contiguous(
    const RowJob* job, const Tile* tile, int role, Py_ssize_t first_row, char* raw
) noexcept nogil:
    # Converts next to the array, since narrow types are slow to transpose.
    cdef const Operand* operand = &job.operands[role]
    cdef Grid buffer = tile.grids[role]
    cdef char* array = stored(job, role, first_row, tile.first_entry).data
    cdef int size = <int>item_bytes(job.precision)
    cdef bint laid_out = job.along and tile.entries >= LANES
    cdef Grid converted = Grid(raw, tile.entries * size, size)
    if laid_out:
        converted = buffer
    if not operand.written:
        operand.convert(array, converted.data, tile.rows * tile.entries)
    if not laid_out:
        copy_grid(&buffer if operand.written else &converted,
                  &converted if operand.written else &buffer, tile.rows, tile.entries, size, False)
    if operand.written:
        operand.convert(converted.data, array, tile.rows * tile.entries)


cdef void stage(
    const RowJob* job, const Tile* tile, int role, Py_ssize_t first_row, char* raw
) noexcept nogil:
    # Fills the role's buffer from its array, or for an output empties it into that.
    cdef const Operand* operand = &job.operands[role]
    cdef char* buffer = tile.grids[role].data
    cdef Py_ssize_t count = buffered_count(job, tile.rows, tile.entries)
    if not operand.convert:
        move_tile(job, tile, role, first_row, buffer)
    elif is_contiguous(job, tile, role, first_row):
        stage_contiguous(job, tile, role, first_row, raw)
    elif operand.written:
        operand.convert(buffer, raw, count)
        move_tile(job, tile, role, first_row, raw)
    else:
        move_tile(job, tile, role, first_row, raw)
        operand.convert(raw, buffer, count)


cdef inline Grid upcoming(
    const RowJob* job, const Tile* tile, int role, Py_ssize_t first_row
) noexcept nogil:
    # Roughly where the next tile lies: the next piece of interleaved rows, or else the next rows.
    cdef Py_ssize_t row = first_row, entry = tile.first_entry
    if job.interleaved and entry + tile.entries < job.entries.size:
        entry += tile.entries
    elif row + tile.rows < job.rows.size:
        row += tile.rows
    cdef Grid grid = stored(job, role, row, entry)
    if not (job.along or job.interleaved):  # Each step fetches a part of its 16 rows.
        grid.stride *= LANES
    return grid


cdef void write_one_hot(const RowJob* job, const Tile* tile, Grid grid) noexcept nogil:
    cdef Py_ssize_t count = buffered_count(job, tile.rows, tile.entries), row, entry
    memset(grid.data, 0, count * item_bytes(job.precision))
    for row in range(tile.rows):
        entry = tile.labels[row] - tile.first_entry
        if 0 <= entry < tile.entries:
            write(job, grid.data + row * grid.row_stride + entry * grid.stride, 0, 1)


cdef inline void exchange(
    const Tile* tile, Grid grid, floating* per_row, bint writing
) noexcept nogil:
    cdef const Py_ssize_t* labels = tile.labels
    cdef Py_ssize_t first = tile.first_entry, row
    cdef size_t entries = tile.entries, entry
    cdef floating* value
    for row in range(tile.rows):
        entry = labels[row] - first
        value = <floating*>(grid.data + row * grid.row_stride + entry * grid.stride)
        if not writing:
            per_row[row] = value[0] if entry < entries else 0
        elif entry < entries:
            value[0] = per_row[row]


cdef void exchange_labelled(
    const RowJob* job, const Tile* tile, int role, char* per_row
) noexcept nogil:
    # Reads FIRST or writes RESULT at each row's label. One that is not in this tile reads as 0.
    if job.precision == SINGLE:
        exchange(tile, tile.grids[role], <float*>per_row, role == RESULT)
    else:
        exchange(tile, tile.grids[role], <double*>per_row, role == RESULT)


cdef inline void apply_filter(
    Pass apply, const Tile* tile, Grid source, Grid target
) noexcept nogil:
    cdef Tile filtered = tile[0]
    filtered.grids[<int>FIRST], filtered.grids[<int>RESULT] = source, target
    apply(&filtered, NULL)


cdef void mask(
    const RowJob* job, Tile* tile, Role role, Grid target, double absent
) noexcept nogil:
    tile.absent = absent
    apply_filter(masks[<int>job.precision], tile, tile.grids[<int>role], target)
    tile.grids[<int>role] = target


cdef void load_tile(
    const RowJob* job, Tile* tile, Py_ssize_t first_row, char* memory, unsigned roles
) noexcept nogil:
    # The tile's rows, first_entry and entries are set. Reads the inputs whose bits are in `roles`.
    cdef Grid target
    cdef Pass* filters
    cdef int role
    for role in range(<int>ROLES):
        tile.upcoming[role] = Grid(memory, 0, 0)
        if not job.operands[role].data:
            continue
        if job.panels * job.pieces > 1 and not (role == RESULT and job.streaming):
            tile.upcoming[role] = upcoming(job, tile, role, first_row)
        if lies_ready(job, tile, role):
            tile.grids[role] = stored(job, role, first_row, tile.first_entry)
        else:
            tile.grids[role] = buffered(job, tile, memory, role)
            if roles >> role & 1:
                stage(job, tile, role, first_row, memory + <int>RESULT * job.buffer_bytes)

    if job.filtering == MASKED:
        if roles >> FIRST & 1:
            mask(job, tile, FIRST, buffered(job, tile, memory, FIRST), job.loops.absent)
        if job.operands[<int>SECOND].data:
            mask(job, tile, SECOND, buffered(job, tile, memory, SECOND), 0)
    elif job.filtering == WEIGHED and roles >> FILTER & 1:
        target = buffered(job, tile, memory, SECOND)
        if not job.operands[<int>SECOND].data:
            write_one_hot(job, tile, target)
            tile.grids[<int>SECOND] = target
        filters = &weighers[0] if job.operands[<int>FILTER].data else &smoothers[0]
        apply_filter(filters[<int>job.precision], tile, tile.grids[<int>SECOND], target)
        tile.grids[<int>SECOND] = target


cdef void store_tile(
    const RowJob* job, Tile* tile, Py_ssize_t first_row, char* memory
) noexcept nogil:
    cdef int role
    if job.filtering == MASKED:
        mask(job, tile, RESULT, tile.grids[<int>RESULT], job.loops.absent_result)
    for role in range(<int>RESULT, <int>HESSIAN + 1):
        if job.operands[role].data and not lies_ready(job, tile, role):
            stage(job, tile, role, first_row, memory + <int>RESULT * job.buffer_bytes)
