"""Walks the rows of contiguous matrices in the working precision, in blocks that threads share."""

from cython cimport floating, view
from libc.stdint cimport int64_t
from libc.string cimport memcpy, memset

from cyact._engine.iterator cimport ceil_divide, copy_view, neumaier_sum
from cyact._engine.passes cimport (
    default_column, new_tile, place_kept, run_passes, sum_of_outputs, use_ones, whole_strips,
)
from cyact._engine.row_job cimport ROW_INDICES, ROW_INPUTS, ROW_OUTPUTS
from cyact._engine.row_plan cimport (
    FEW_ROWS_BYTES, RING_BYTES, are_short, pipeline_rows, plan_lag,
)
from cyact._kernels.interface cimport (
    FIELDS, FIRST_OUTPUT, KEPT, MAX_LANES, ROW_INPUT, ROW_OUTPUT, Tile, View2D,
)
from cyact._runtime.cyact_pool cimport Queue, next_task, share_work
from cyact._runtime.float_mode cimport enter_mode, leave_mode
from cyact._runtime.isa cimport SINGLE, item_bytes
from cyact._runtime.memory cimport free_scratch, new_scratch

cdef enum:
    FIELD_BYTES = 2240  # Its multiples land in different sets of the cache.
    WORKER_BYTES = <int>FIELDS * FIELD_BYTES + RING_BYTES + 64

# These own nothing, so copies of them need no reference counting.
cdef float[::view.indirect, :, ::1] NO_FLOATS
cdef double[::view.indirect, :, ::1] NO_DOUBLES


cdef struct MatrixJob:
    const RowJob* rows
    char* matrices[<int>KEPT]  # The views that have no matrix repeat the first.
    Py_ssize_t shape[2]
    char* memory  # For each worker.
    double* totals  # One for each block, or NULL.


cdef inline MatrixJob new_job(RowJob* job, Py_ssize_t rows, Py_ssize_t entries) noexcept nogil:
    cdef MatrixJob result
    cdef int k
    job.plan.horizontal, job.plan.pieces, job.plan.lag, job.plan.has_ring = True, 1, 0, False
    job.plan.looks_ahead, job.plan.passes_mask, job.plan.banded_sums = False, False, -1
    result.rows, result.shape[0], result.shape[1] = job, rows, entries
    result.memory, result.totals = NULL, NULL
    cdef unsigned own = job.present & ~(job.description.columns | job.summed_across)
    for k in range(<int>KEPT):
        result.matrices[k] = job.operands[k if own >> k & 1 else 0].data
    return result


cdef inline void transpose_inputs(const RowJob* job, Tile* tile, char* buffers) noexcept nogil:
    # Gives each view a buffer. The first output shares the first input's.
    cdef Py_ssize_t size = item_bytes(job.precision), line = whole_strips(tile.rows) * size
    cdef int k
    for k in range(<int>KEPT):
        if job.description.columns >> k & 1:
            continue
        if k == FIRST_OUTPUT or not job.present >> k & 1:
            tile.views[k] = tile.views[0]
            continue
        tile.views[k] = View2D(buffers, size, line)
        buffers += line * tile.entries
        if k < FIRST_OUTPUT:
            copy_view(&tile.upcoming[k], &tile.views[k], tile.rows, tile.entries, <int>size, False)


cdef double run_block(
    const RowJob* job, char** matrices, Py_ssize_t first_row, Py_ssize_t rows, Py_ssize_t entries,
    bint summed, char* memory,
) noexcept nogil:
    # `matrices` start at the block's first row. `memory` is for the state, and a ring or buffers.
    cdef Py_ssize_t size = item_bytes(job.precision), field_bytes = job.plan.capacity * size
    cdef char* state = <char*>((<size_t>memory + 63) // 64 * 64)
    cdef char* spare = state + <int>FIELDS * field_bytes
    cdef char* outputs = job.operands[<int>ROW_OUTPUTS].data
    cdef const char* inputs = job.operands[<int>ROW_INPUTS].data
    cdef unsigned one_row = job.description.columns | job.summed_across
    cdef Tile tile
    cdef bint hint = False
    cdef int k
    new_tile(job, &tile, entries, &hint)
    tile.rows = rows
    for k in range(<int>KEPT):
        tile.views[k] = tile.upcoming[k] = View2D(matrices[k], entries * size, size)
    for k in range(<int>KEPT if one_row else 0):
        if one_row >> k & 1:
            tile.views[k] = (View2D(job.operands[k].data, 0, size) if job.present >> k & 1
                             else default_column(job, k))
        if job.summed_across >> k & 1:  # There is just this block.
            memset(tile.views[k].data, 0, entries * size)
    if not tile.horizontal:
        transpose_inputs(job, &tile, spare)
    place_kept(job, &tile, spare)
    if job.operands[<int>ROW_INDICES].data:
        tile.indices = <int64_t*>job.operands[<int>ROW_INDICES].data + first_row
    if inputs:
        memcpy(state + <int>ROW_INPUT * field_bytes, inputs + first_row * size, rows * size)
    else:
        use_ones(job, state + <int>ROW_INPUT * field_bytes, rows)
    run_passes(job, state, &tile)
    for k in range(<int>FIRST_OUTPUT, 0 if tile.horizontal else <int>KEPT):
        if job.present >> k & 1:  # `upcoming` is still the array.
            copy_view(&tile.views[k], &tile.upcoming[k], rows, entries, <int>size, False)
    if outputs:
        memcpy(outputs + first_row * size, state + <int>ROW_OUTPUT * field_bytes, rows * size)
    return sum_of_outputs(job, state + <int>ROW_OUTPUT * field_bytes, rows) if summed else 0


cdef int run_few_rows(
    RowJob* job, Py_ssize_t rows, Py_ssize_t entries, double* total
) noexcept nogil:
    cdef MatrixJob few = new_job(job, rows, entries)
    job.plan.horizontal = not are_short(job, rows, entries)
    job.plan.capacity = FEW_ROWS_BYTES // item_bytes(job.precision)
    cdef char[<int>FIELDS * <int>FEW_ROWS_BYTES + <int>RING_BYTES + 64] memory
    cdef unsigned mode = enter_mode(job.flush)
    cdef double result = run_block(job, few.matrices, 0, rows, entries, total != NULL, &memory[0])
    leave_mode(mode)
    if total:
        total[0] = result
    return 0


cdef inline void walk_blocks(
    const MatrixJob* job, floating[::view.indirect, :, ::1] matrices, Queue* queue
) noexcept nogil:
    # matrices[k, i, j] is entry j of row i of view k. Each thread runs this on the blocks it wins.
    cdef char* block[<int>KEPT]
    cdef Py_ssize_t size = job.rows.plan.block_rows, index, start, k
    cdef double total
    while (index := next_task(queue)) >= 0:
        start = index * size
        for k in range(matrices.shape[0]):
            block[k] = <char*>&matrices[k, start, 0]
        total = run_block(job.rows, block, start, min(size, matrices.shape[1] - start),
                          matrices.shape[2], job.totals != NULL,
                          job.memory + queue.worker * WORKER_BYTES)
        if job.totals:
            job.totals[index] = total


cdef inline void borrow_and_walk(
    const MatrixJob* job, floating[::view.indirect, :, ::1] matrices, Queue* queue
) noexcept nogil:
    # Points an empty memoryview at the caller's memory, as contiguous.pyx does and for its reasons.
    matrices._data = <char*>job.matrices
    matrices.shape[0], matrices.shape[1], matrices.shape[2] = KEPT, job.shape[0], job.shape[1]
    matrices.strides[0], matrices.strides[1] = sizeof(char*), job.shape[1] * sizeof(floating)
    matrices.strides[2] = sizeof(floating)
    matrices.suboffsets[0], matrices.suboffsets[1], matrices.suboffsets[2] = 0, -1, -1
    walk_blocks(job, matrices, queue)


cdef void take_blocks(void* argument, Queue* queue) noexcept nogil:
    cdef const MatrixJob* job = <MatrixJob*>argument
    cdef unsigned mode = enter_mode(job.rows.flush)
    if job.rows.precision == SINGLE:
        borrow_and_walk(job, NO_FLOATS, queue)
    else:
        borrow_and_walk(job, NO_DOUBLES, queue)
    leave_mode(mode)


cdef int run_matrices(
    RowJob* job, Py_ssize_t rows, Py_ssize_t entries, int threads, double* total
) except -1 nogil:
    cdef MatrixJob matrices = new_job(job, rows, entries)
    job.plan.capacity = FIELD_BYTES // item_bytes(job.precision)
    job.plan.block_rows = min(pipeline_rows(rows, entries, threads == 1 and not total),
                              job.plan.capacity - MAX_LANES)
    plan_lag(job, entries)
    cdef Py_ssize_t blocks = ceil_divide(rows, job.plan.block_rows)
    threads = <int>min(threads, blocks)
    matrices.memory = <char*>new_scratch(threads * WORKER_BYTES + blocks * sizeof(double))
    if total:
        matrices.totals = <double*>(matrices.memory + threads * WORKER_BYTES)
    share_work(take_blocks, &matrices, blocks, threads, rows * entries)
    if total:
        total[0] = neumaier_sum(matrices.totals, blocks, 1)
    free_scratch(matrices.memory)
    return 0
