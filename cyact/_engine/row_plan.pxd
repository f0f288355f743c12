# cython: cdivision=True, boundscheck=False, wraparound=False
# How rows are cut into blocks, and those into pieces. No result depends on the number of threads.

from cyact._engine.iterator cimport (
    BOOL, IterSpace, ceil_divide, distance, is_packed, offset, task_size,
)
from cyact._engine.passes cimport whole_strips
from cyact._engine.row_job cimport MASK, RowJob, RowPlan
from cyact._engine.tiles cimport buffer_bytes, buffers_before
from cyact._kernels.interface cimport FIELDS, FIRST_OUTPUT, KEPT, MAX_LANES, Effects, count_bits
from cyact._runtime.isa cimport item_bytes
from cyact._runtime.streaming cimport is_worth_streaming


cdef enum:
    TILE_BYTES = 14336  # What a block in buffers aims for, to stay in the first cache.
    LAG_BYTES = 8192  # Likewise, the rows between two passes of a pipeline.
    BATCH_BYTES = 12288  # Likewise, the rows that a kernel with no pipeline takes at a time.
    RING_BYTES = LAG_BYTES + MAX_LANES * MAX_LANES * 8  # A lag's rows, padded to whole strips.
    SUMMED_BYTES = 131072  # What a block that is summed across may take, to stay in the second.
    FEW_ROWS_BYTES = 832  # For each field.
    DISTANT_BYTES = 20 << 20  # In all the arrays. Below this, prefetching only takes time.
    MIN_PIPELINE = 8192  # Entries in all.
    MAX_KEPT_BYTES = 32768  # In a longer row, a pipeline would evict what one pass keeps.
    MAX_ROWS = 1024  # In a block...
    MAX_INTERLEAVED_ROWS = 256
    MAX_UNBUFFERED_ROWS = 1280  # ...or in one of interleaved rows that are read where they lie...
    MAX_SUMMED_ROWS = 32  # ...or in one that is summed across, as those sums are not compensated.
    MAX_PIECE = 65536  # Entries. The pieces' sums are merged in double precision.
    MAX_BUFFERED_PIECE = 16384
    MAX_VERTICAL_PIECE = 1024
    MIN_VERTICAL_PIECE = 256
    LONG_ROW = 4096  # Long enough to stream...
    LONG_ALIGNED_ROW = 256  # ...or if all rows start alike in a cache line.
    MAX_SUMMING_TASKS = 32
    MIN_SUMMED_ROWS = 64  # In a task, whose sums take as long as eight to clear and to merge.
    COLUMN_SUM_BYTES = 1 << 20  # The most that those tasks' sums take, beyond one task's.


cdef inline bint are_short(const RowJob* job, Py_ssize_t rows, Py_ssize_t entries) noexcept nogil:
    # Whether to transpose them.
    return rows >= 8 and not job.summed_across and 0 < entries < job.description.short_row


cdef inline Py_ssize_t touched_bytes(const RowJob* job, Py_ssize_t elements) noexcept nogil:
    return count_bits(job.large) * elements * item_bytes(job.precision)


cdef inline bint is_distant(const RowJob* job, Py_ssize_t elements) noexcept nogil:
    return touched_bytes(job, elements) >= DISTANT_BYTES


cdef inline bint may_lag(
    const RowJob* job, Py_ssize_t rows, Py_ssize_t entries
) noexcept nogil:
    # Whether to take the passes close behind each other: in a pipeline, or in batches of rows.
    # From memory, tiles that prefetch the next are faster.
    if is_distant(job, rows * entries):
        return False
    return job.description.passes > 1 and entries <= (
        MAX_KEPT_BYTES // item_bytes(job.precision) if job.description.effects[1].writes >> KEPT
        else MAX_PIECE
    )


cdef inline Py_ssize_t pipeline_rows(
    Py_ssize_t rows, Py_ssize_t entries, bint alone
) noexcept nogil:
    # A pipeline is slow to fill and to drain, so it is as long as leaves the threads some tasks.
    # `alone` says that there is one thread, and that any length gives the same results.
    return rows if alone else max(min(max(rows * entries // 8, 16384), 131072) // entries, 1)


cdef inline void plan_lag(RowJob* job, Py_ssize_t entries) noexcept nogil:
    cdef Py_ssize_t size = entries * item_bytes(job.precision)
    job.plan.lag = min(max(LAG_BYTES // size, 1), MAX_LANES)
    if not (job.description.pipelines or job.description.effects[1].writes >> KEPT):
        job.plan.lag = max(BATCH_BYTES // size, 1)
    # Stores that straddle cache lines are slow, and in a ring of rows none does.
    job.plan.has_ring = size <= LAG_BYTES and job.description.effects[1].writes >> KEPT


cdef inline bint are_few(const RowJob* job, Py_ssize_t rows, Py_ssize_t entries) noexcept nogil:
    # Whether they fit on the stack: their state, and if they are short their transposes.
    cdef Py_ssize_t line = whole_strips(rows) * item_bytes(job.precision)
    if job.summed_across and rows > MAX_SUMMED_ROWS:
        return False
    return 0 < rows * entries < MIN_PIPELINE and line + 8 * MAX_LANES <= FEW_ROWS_BYTES and (
        not are_short(job, rows, entries)
        or line * entries * buffers_before(job.present, KEPT) <= RING_BYTES
    )


cdef inline bint suits_matrices(
    const RowJob* job, Py_ssize_t rows, Py_ssize_t entries
) noexcept nogil:
    # Whether contiguous rows need none of transposing, pieces, streaming and sums across them.
    return (rows and entries and not (job.summed_across or are_short(job, rows, entries))
            and may_lag(job, rows, entries))


cdef inline void find_ready(RowJob* job) noexcept nogil:
    cdef RowPlan* plan = &job.plan
    cdef const IterSpace* lanes = &job.entries if plan.horizontal else &job.rows
    cdef int k
    plan.ready = 0
    for k in range(MASK + 1 if job.entries.ndim == 1 else 0):
        if not (job.present & ~job.summed_across) >> k & 1 or job.operands[k].convert:
            continue
        if job.description.columns >> k & 1:
            plan.ready |= is_packed(&job.entries, job.operands, k) << k
        elif plan.run == job.rows.shape[0]:
            plan.ready |= is_packed(lanes, job.operands, k) << k


cdef inline bint may_pass_mask(const RowJob* job) noexcept nogil:
    # No piece of a row may be shorter than a vector.
    return (job.present >> MASK and job.description.takes_mask and job.plan.horizontal
            and job.operands[<int>MASK].format == BOOL and job.entries.ndim == 1
            and is_packed(&job.entries, job.operands, MASK)
            and (job.entries.size - 1) % MAX_BUFFERED_PIECE >= MAX_LANES - 1)


cdef inline void plan_interleaved(RowJob* job, bint unbuffered) noexcept nogil:
    # Rows beyond the whole strips are a block of their own, so the others can stay where they are.
    cdef RowPlan* plan = &job.plan
    cdef Py_ssize_t body = plan.run // MAX_LANES * MAX_LANES
    cdef Py_ssize_t most = MAX_UNBUFFERED_ROWS if unbuffered else MAX_INTERLEAVED_ROWS
    plan.run_body = body
    plan.block_rows = whole_strips(ceil_divide(body, ceil_divide(body, most))) if body else plan.run
    plan.blocks_per_run = ceil_divide(body, plan.block_rows) + (body < plan.run)
    plan.piece_entries = min(max(MAX_PIECE // plan.block_rows, <Py_ssize_t>MIN_VERTICAL_PIECE),
                             <Py_ssize_t>MAX_VERTICAL_PIECE)


cdef inline void plan_consecutive(RowJob* job, bint unbuffered, bint alone) noexcept nogil:
    cdef RowPlan* plan = &job.plan
    cdef Py_ssize_t entries = max(job.entries.size, 1)
    cdef Py_ssize_t rows = max(TILE_BYTES // (item_bytes(job.precision) * entries), 1)
    plan.piece_entries = MAX_PIECE if unbuffered else MAX_BUFFERED_PIECE
    if not plan.horizontal:
        rows = max(rows // MAX_LANES, 1) * MAX_LANES
    elif (unbuffered and not plan.streaming and may_lag(job, job.rows.size, entries)
          and entries * plan.run >= MIN_PIPELINE):
        rows = pipeline_rows(job.rows.size, entries, alone)
        plan_lag(job, entries)
    elif job.summed_across and entries <= plan.piece_entries:
        rows = max(4 * rows, min(SUMMED_BYTES // (item_bytes(job.precision) * entries), 16)
                   * unbuffered)
    if job.summed_across:
        rows = MAX_SUMMED_ROWS if plan.lag else min(rows, <Py_ssize_t>MAX_SUMMED_ROWS)
    plan.block_rows = min(plan.run, rows, <Py_ssize_t>MAX_ROWS)
    plan.run_body, plan.blocks_per_run = plan.run, ceil_divide(plan.run, plan.block_rows)


cdef inline bint may_stream(const RowJob* job) noexcept nogil:
    # Only long rows, whose one output is written by a pass of its own, and not over an input.
    cdef const Effects* last = &job.description.effects[job.description.passes - 1]
    cdef char* result = job.operands[<int>FIRST_OUTPUT].data
    cdef Py_ssize_t size = job.entries.size * item_bytes(job.precision)
    cdef int k
    cdef bint are_alike = not job.rows.strides[0][<int>FIRST_OUTPUT] % 64
    if not (job.plan.horizontal and last.may_stream and (
        job.entries.size >= LONG_ALIGNED_ROW if are_alike
        else job.entries.size >= LONG_ROW and not job.summed_across
    )):
        return False
    for k in range(<int>FIRST_OUTPUT):
        if job.operands[k].data == result:
            return False
    return is_worth_streaming(
        touched_bytes(job, job.rows.size * job.entries.size),
        result + offset(&job.rows, FIRST_OUTPUT, job.rows.size // 2) + size // 2,
    )


cdef inline Py_ssize_t summing_tasks(const RowJob* job) noexcept nogil:
    cdef Py_ssize_t size = 2 * item_bytes(job.precision) * job.entries.size
    return min(COLUMN_SUM_BYTES // size + 1, <Py_ssize_t>MAX_SUMMING_TASKS)


cdef inline void plan_rows(RowJob* job, bint alone) noexcept nogil:
    cdef RowPlan* plan = &job.plan
    cdef Py_ssize_t rows = job.rows.size, entries = job.entries.size, line = job.rows.shape[0]
    plan.interleaved = line >= 8 and entries > 0 and not job.summed_across and (
        distance(job.rows.strides[0][0]) < distance(job.entries.strides[0][0])
    )
    plan.horizontal = not (plan.interleaved or are_short(job, rows, entries))
    plan.run = line if plan.horizontal or plan.interleaved and line >= 64 else rows
    plan.passes_mask = may_pass_mask(job)
    job.present &= ~(plan.passes_mask << MASK)
    find_ready(job)
    cdef bint unbuffered = plan.ready | job.summed_across == job.present and not job.present >> MASK
    # A buffer needs no long runs, and several sums are dear to put aside.
    plan.banded_sums = FIELDS if plan.interleaved and plan.ready else 1
    plan.lag, plan.has_ring = 0, False
    plan.looks_ahead = is_distant(job, rows * entries)
    plan.streaming = unbuffered and may_stream(job)
    if plan.interleaved:
        plan_interleaved(job, unbuffered)
    else:
        plan_consecutive(job, unbuffered, alone)
    plan.blocks = (rows // plan.run if rows > plan.run else 1) * plan.blocks_per_run
    plan.pieces = max(ceil_divide(entries, plan.piece_entries), 1)
    plan.blocks_per_task = 1
    if plan.blocks > 1:
        plan.blocks_per_task = max(task_size(rows * (entries + 4))
                                   // (plan.block_rows * (entries + 4)), 1)
    if job.summed_across:
        plan.blocks_per_task = max(plan.blocks_per_task, MIN_SUMMED_ROWS // plan.block_rows,
                                   ceil_divide(plan.blocks, summing_tasks(job)))
    # An odd number of strips keeps the fields out of each other's sets of the cache.
    plan.capacity = whole_strips(plan.block_rows + MAX_LANES - 1) | MAX_LANES
    cdef Py_ssize_t buffered_rows = plan.block_rows
    if unbuffered and (plan.horizontal or plan.interleaved):
        buffered_rows = job.summed_across != 0 if plan.horizontal else MAX_LANES
    plan.buffer_bytes = buffer_bytes(job, buffered_rows, min(entries, plan.piece_entries))
