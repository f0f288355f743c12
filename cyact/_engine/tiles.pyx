"""Lays a piece of some rows out as a tile for a row kernel, and writes its results back."""

from cyact._engine.iterator cimport (
    Operand, copy_view, is_packed, move_line, move_view, offset, run_left, stage_line,
)
from cyact._engine.passes cimport default_column, place_kept, whole_strips
from cyact._engine.row_job cimport MASK
from cyact._kernels.interface cimport (
    FIRST_OUTPUT, KEPT, MAX_ROW_PARAMETERS, SWEEP, VIEWS, RowKernel, View2D,
)
from cyact._runtime.isa cimport DOUBLE, SINGLE, find_loop, item_bytes

cdef RowKernel[2] apply_mask = [
    <RowKernel>find_loop("apply_mask", SINGLE), <RowKernel>find_loop("apply_mask", DOUBLE)
]


cdef inline Py_ssize_t vertical_width(Py_ssize_t rows, Py_ssize_t entries) noexcept nogil:
    # An odd number of strips keeps a tall tile from landing in a few sets of the cache.
    return whole_strips(rows) | (MAX_LANES if entries > 16 else 0)


cdef inline Py_ssize_t buffered_count(
    bint horizontal, Py_ssize_t rows, Py_ssize_t entries
) noexcept nogil:
    return (rows if horizontal else vertical_width(rows, entries)) * entries


cdef Py_ssize_t buffer_bytes(const RowJob* job, Py_ssize_t rows, Py_ssize_t entries) noexcept nogil:
    # Whole cache lines, with room for items of any type.
    return (buffered_count(job.plan.horizontal, rows, entries) // 8 + 2) * 64


cdef inline View2D buffer_view(const Tile* tile, char* buffer, Py_ssize_t size) noexcept nogil:
    if tile.horizontal:
        return View2D(buffer, tile.entries * size, size)
    return View2D(buffer, size, vertical_width(tile.rows, tile.entries) * size)


cdef inline View2D buffered(
    const RowJob* job, const Tile* tile, char* buffers, int k
) noexcept nogil:
    # Kernels can work in place, so the first output shares the first input's buffer, and less of
    # the cache is used.
    buffers += buffers_before(job.present, 0 if k == FIRST_OUTPUT else k) * job.plan.buffer_bytes
    return buffer_view(tile, buffers, item_bytes(job.precision))


cdef inline View2D stored(
    const RowJob* job, int k, Py_ssize_t row, Py_ssize_t entry
) noexcept nogil:
    return View2D(
        job.operands[k].data + offset(&job.rows, k, row) + offset(&job.entries, k, entry),
        job.rows.strides[0][k], job.entries.strides[0][k],
    )


cdef void move_tile(
    const RowJob* job, const Tile* tile, int k, Py_ssize_t first_row, char* buffer
) noexcept nogil:
    cdef const Operand* operand = &job.operands[k]
    cdef Py_ssize_t row = 0, entry, rows, entries
    cdef View2D packed = buffer_view(tile, buffer, operand.itemsize), array
    while row < tile.rows:
        if tile.horizontal and job.entries.ndim > 1:
            move_line(&job.entries, job.operands, k, stored(job, k, first_row + row, 0).data,
                      tile.first_entry, tile.entries, buffer + row * packed.row_stride)
            row += 1
            continue
        rows, entry = min(run_left(&job.rows, first_row + row), tile.rows - row), 0
        while entry < tile.entries:
            entries = min(run_left(&job.entries, tile.first_entry + entry), tile.entries - entry)
            packed.data = buffer + row * packed.row_stride + entry * packed.stride
            array = stored(job, k, first_row + row, tile.first_entry + entry)
            move_view(operand, &array, &packed, rows, entries)
            entry += entries
        row += rows


cdef inline bint is_contiguous(
    const RowJob* job, const Tile* tile, int k, Py_ssize_t first_row
) noexcept nogil:
    # Whether the array holds the tile's rows one after another, and nothing between them.
    return (job.entries.ndim == 1 and is_packed(&job.entries, job.operands, k)
            and run_left(&job.rows, first_row) >= tile.rows
            and (tile.rows == 1
                 or job.rows.strides[0][k] == tile.entries * job.operands[k].itemsize))


cdef void stage_contiguous(
    const RowJob* job, const Tile* tile, int k, Py_ssize_t first_row, View2D buffer, char* raw
) noexcept nogil:
    # Converts next to the array, since narrow types are slow to transpose.
    cdef const Operand* operand = &job.operands[k]
    cdef char* array = stored(job, k, first_row, tile.first_entry).data
    cdef int size = <int>item_bytes(job.precision)
    cdef View2D converted = buffer if tile.horizontal else View2D(raw, tile.entries * size, size)
    if not operand.written:
        operand.convert(array, converted.data, tile.rows * tile.entries)
    if not tile.horizontal:
        copy_view(&buffer if operand.written else &converted,
                  &converted if operand.written else &buffer, tile.rows, tile.entries, size, False)
    if operand.written:
        operand.convert(converted.data, array, tile.rows * tile.entries)


cdef void stage(
    const RowJob* job, const Tile* tile, int k, Py_ssize_t first_row, View2D buffer, char* raw
) noexcept nogil:
    # Fills operand k's buffer from its array, or for an output empties it into that.
    cdef const Operand* operand = &job.operands[k]
    cdef Py_ssize_t count = buffered_count(tile.horizontal, tile.rows, tile.entries)
    if not operand.convert:
        move_tile(job, tile, k, first_row, buffer.data)
    elif is_contiguous(job, tile, k, first_row):
        stage_contiguous(job, tile, k, first_row, buffer, raw)
    elif operand.written:
        operand.convert(buffer.data, raw, count)
        move_tile(job, tile, k, first_row, raw)
    else:
        move_tile(job, tile, k, first_row, raw)
        operand.convert(raw, buffer.data, count)


cdef inline View2D upcoming(
    const RowJob* job, const Tile* tile, int k, Py_ssize_t first_row
) noexcept nogil:
    # Roughly where the next tile lies: the next piece of interleaved rows, or else the next rows.
    cdef Py_ssize_t row = first_row, entry = tile.first_entry
    if job.plan.interleaved and entry + tile.entries < job.entries.size:
        entry += tile.entries
    elif row + tile.rows < job.rows.size:
        row += tile.rows
    cdef View2D view = stored(job, k, row, entry)
    if not (tile.horizontal or job.plan.interleaved):  # Each step fetches a part of its strip.
        view.stride *= MAX_LANES
    return view


cdef void mask(
    const RowJob* job, const Tile* tile, char* buffers, int k, View2D target
) noexcept nogil:
    cdef double[<int>MAX_ROW_PARAMETERS] absent
    cdef Tile masking = tile[0]
    cdef int view
    for view in range(<int>VIEWS):  # The tile's later views may not be set yet.
        masking.views[view] = target
    masking.views[0], masking.views[1] = tile.views[k], buffered(job, tile, buffers, MASK)
    masking.parameters = &absent[0]
    masking.capacity = 0  # It has no state, so any memory will do for that.
    absent[0] = job.description.absent[k]
    apply_mask[<int>job.precision](buffers, &masking, SWEEP)


cdef View2D load_column(const RowJob* job, const Tile* tile, int k, char* buffers) noexcept nogil:
    cdef View2D column = View2D(buffered(job, tile, buffers, k).data, 0, item_bytes(job.precision))
    if not job.present >> k & 1:
        return default_column(job, k)
    if job.plan.ready >> k & 1:
        return stored(job, k, 0, tile.first_entry)
    stage_line(&job.entries, job.operands, k, tile.first_entry, tile.entries, column.data, buffers)
    return column


cdef void load_tile(
    const RowJob* job, Tile* tile, Py_ssize_t first_row, char* buffers, unsigned reads
) noexcept nogil:
    # The tile's rows, first_entry and entries are set. Reads the inputs whose bits are in `reads`.
    cdef bint masked = job.present >> MASK
    cdef int k
    if masked:
        stage(job, tile, MASK, first_row, buffered(job, tile, buffers, MASK), buffers)
    if job.plan.passes_mask:
        tile.mask = stored(job, MASK, first_row, tile.first_entry)
    for k in range(<int>KEPT):
        tile.upcoming[k] = View2D(buffers, 0, 0)
        if job.description.columns >> k & 1:
            tile.views[k] = load_column(job, tile, k, buffers)
            continue
        if not job.present >> k & 1:
            tile.views[k] = tile.views[0]
            continue
        if tile.looks_ahead and not (k >= FIRST_OUTPUT and job.plan.streaming):
            tile.upcoming[k] = upcoming(job, tile, k, first_row)
        if lies_ready(job, tile, k):
            tile.views[k] = stored(job, k, first_row, tile.first_entry)
        else:
            tile.views[k] = buffered(job, tile, buffers, k)
        if job.summed_across >> k & 1:
            tile.views[k].row_stride = 0
        if k >= FIRST_OUTPUT or not reads >> k & 1:
            continue
        if not lies_ready(job, tile, k):
            stage(job, tile, k, first_row, tile.views[k], buffers)
        if masked:
            mask(job, tile, buffers, k, buffered(job, tile, buffers, k))
            tile.views[k] = buffered(job, tile, buffers, k)
    place_kept(job, tile, buffers)


cdef void store_tile(
    const RowJob* job, const Tile* tile, Py_ssize_t first_row, char* buffers, unsigned writes
) noexcept nogil:
    cdef int k
    for k in range(<int>FIRST_OUTPUT, <int>KEPT):
        if not (writes & job.present & ~job.summed_across) >> k & 1:
            continue
        if job.present >> MASK:
            mask(job, tile, buffers, k, tile.views[k])
        if not lies_ready(job, tile, k):
            stage(job, tile, k, first_row, tile.views[k], buffers)
