# cython: cdivision=True, boundscheck=False, wraparound=False
# What the routes of a row call share: running a kernel's passes over a tile of whole rows.

from cyact._engine.row_job cimport MASK, ROW_INPUTS, RowJob
from cyact._kernels.interface cimport (
    ALL_PASSES, FINALIZE, FIRST_OUTPUT, KEPT, MAX_LANES, PIPELINE, SWEEP, Tile, View2D,
)
from cyact._runtime.isa cimport SINGLE, item_bytes


cdef inline Py_ssize_t whole_strips(Py_ssize_t rows) noexcept nogil:
    return (rows + MAX_LANES - 1) & -MAX_LANES


cdef inline void new_tile(
    const RowJob* job, Tile* tile, Py_ssize_t entries, bint* hint
) noexcept nogil:
    # All but its rows and views.
    tile.parameters, tile.table, tile.indices = <double*>job.parameters, job.table, NULL
    tile.kernel, tile.repeats, tile.hint = <void*>job.kernel, False, hint
    tile.mask = View2D(NULL, 0, 0)
    if job.plan.passes_mask:
        tile.mask.data = job.operands[<int>MASK].data
    tile.has_row_inputs = job.operands[<int>ROW_INPUTS].data != NULL
    tile.present, tile.horizontal = job.present, job.plan.horizontal
    tile.whole, tile.looks_ahead = job.plan.pieces == 1, job.plan.looks_ahead
    tile.capacity, tile.lag = job.plan.capacity, job.plan.lag
    tile.banded_sums = job.plan.banded_sums
    tile.has_ring, tile.streaming = job.plan.has_ring, False
    tile.first_row, tile.first_entry, tile.entries = 0, 0, entries


cdef inline Py_ssize_t ring_bytes(const RowJob* job, Py_ssize_t entries) noexcept nogil:
    return job.plan.has_ring * job.plan.lag * whole_strips(entries) * item_bytes(job.precision)


cdef inline void place_kept(const RowJob* job, Tile* tile, char* ring) noexcept nogil:
    # A ring's rows end on cache lines, since a sweep takes the odd entries first.
    cdef Py_ssize_t size = item_bytes(job.precision), room = whole_strips(tile.entries) * size
    tile.views[<int>KEPT] = tile.views[<int>FIRST_OUTPUT]
    if tile.has_ring:
        tile.views[<int>KEPT] = View2D(ring + room - tile.entries * size, room, size)


cdef inline View2D default_column(const RowJob* job, int view) noexcept nogil:
    return View2D(job.defaults + 16 * MAX_LANES * (job.description.absent[view] != 0), 0, 0)


cdef inline void use_ones(const RowJob* job, char* inputs, Py_ssize_t rows) noexcept nogil:
    # For rows that have no array of inputs.
    cdef Py_ssize_t row
    if job.description.reads_row_input and job.precision == SINGLE:
        for row in range(rows):
            (<float*>inputs)[row] = 1
    elif job.description.reads_row_input:
        for row in range(rows):
            (<double*>inputs)[row] = 1


cdef inline double sum_of_outputs(const RowJob* job, char* outputs, Py_ssize_t rows) noexcept nogil:
    cdef void* arrays[2]
    arrays[0], arrays[1] = outputs, NULL
    return job.add_up(arrays, rows, NULL, False)


cdef inline void run_pass(
    const RowJob* job, char* state, Tile* tile, int number, Py_ssize_t start, Py_ssize_t end
) noexcept nogil:
    if start < end:
        tile.first_row, tile.rows = start, end
        job.kernel(state, tile, (SWEEP | FINALIZE) << 2 * number)


cdef inline void run_batches(const RowJob* job, char* state, Tile* tile) noexcept nogil:
    cdef Py_ssize_t rows = tile.rows
    while tile.first_row < rows:
        tile.rows = min(tile.first_row + tile.lag, rows)
        job.kernel(state, tile, ALL_PASSES)
        tile.first_row = tile.rows


cdef inline void run_pipeline(const RowJob* job, char* state, Tile* tile) noexcept nogil:
    # It is filled and drained a pass at a time.
    cdef Py_ssize_t rows = tile.rows, lag = tile.lag, front = 0
    cdef Py_ssize_t depth = (job.description.passes - 1) * lag
    cdef int k
    while front < rows + depth:
        if front == depth < rows:
            tile.first_row, tile.rows, front = depth, rows, rows
            job.kernel(state, tile, PIPELINE)
        for k in range(job.description.passes - 1, -1, -1):
            run_pass(job, state, tile, k, max(front - k * lag, 0),
                     min(front - k * lag + lag, rows))
        front += lag
    tile.rows = rows


cdef inline void run_passes(const RowJob* job, char* state, Tile* tile) noexcept nogil:
    if not tile.lag:
        job.kernel(state, tile, ALL_PASSES)
    elif job.description.pipelines:
        run_pipeline(job, state, tile)
    else:
        run_batches(job, state, tile)
    tile.first_row = 0
