"""Runs a row kernel over arrays of any layout, in blocks of rows that threads share.

It knows only the kernel's Description: its passes, and what each reads, writes and gathers.
"""

from libc.stdint cimport INT64_MIN, int64_t
from libc.string cimport memcpy, memset

from cyact._engine.iterator cimport (
    INT64, MAX_OPERANDS, Operand, arrange, ceil_divide, is_packed, neumaier_sum,
    offset, run_left, stage_line,
)
from cyact._engine.passes cimport (
    new_tile, ring_bytes, run_passes, sum_of_outputs, use_ones, whole_strips,
)
from cyact._engine.row_job cimport MASK, ROW_INDICES, ROW_INPUTS, ROW_OUTPUTS
from cyact._engine.row_plan cimport plan_rows
from cyact._engine.tiles cimport buffers_before, lies_ready, load_tile, store_tile
from cyact._kernels.interface cimport (
    FIELDS, FINALIZE, FIRST_OUTPUT, KEPT, MAX_LANES, ROW_INPUT, ROW_OUTPUT, STATE_FIELDS, SWEEP,
    VIEWS, Effects, Tile, count_bits,
)
from cyact._runtime.cyact_pool cimport run_tasks
from cyact._runtime.float_mode cimport enter_mode, leave_mode
from cyact._runtime.isa cimport DOUBLE, SINGLE, find_loop, item_bytes
from cyact._runtime.memory cimport free_scratch, new_scratch
from cyact._runtime.streaming cimport finish_streaming

cdef enum:
    ON_THE_STACK = 16384  # Bytes. For a job this small, malloc would be a good part of the cost.

ctypedef void (*Carry)(char* terms, char* totals, char* lost, Py_ssize_t n) noexcept nogil

cdef Carry[2] carry = [<Carry>find_loop("carry", SINGLE), <Carry>find_loop("carry", DOUBLE)]


cdef struct Workspace:  # A worker's memory.
    bint* hint
    char* indices
    char* scratch
    char* state
    char* buffers
    char* piece_state
    char* end


cdef struct Block:
    const RowJob* job
    Workspace workspace
    double* partials  # By piece, gathered field and row.
    Tile tile
    Py_ssize_t task
    Py_ssize_t first_row
    int number  # Of the pass that its pieces are in.


cdef inline double read(const RowJob* job, const char* values, Py_ssize_t i) noexcept nogil:
    return (<const float*>values)[i] if job.precision == SINGLE else (<const double*>values)[i]


cdef inline void write(const RowJob* job, char* values, Py_ssize_t i, double x) noexcept nogil:
    if job.precision == SINGLE:
        (<float*>values)[i] = <float>x
    else:
        (<double*>values)[i] = x


cdef inline char* field(const RowJob* job, char* state, int name) noexcept nogil:
    return state + name * job.plan.capacity * item_bytes(job.precision)


cdef inline Workspace lay_out(const RowJob* job, char* start) noexcept nogil:
    cdef char* indices = start + 64
    cdef char* state = indices + 2 * 8 * job.plan.capacity
    cdef char* buffers = field(job, state, STATE_FIELDS)
    cdef char* end = buffers + buffers_before(job.present, MASK + 1) * job.plan.buffer_bytes
    end += ring_bytes(job, job.entries.size)
    return Workspace(<bint*>start, indices, indices + 8 * job.plan.capacity, state, buffers, end,
                     field(job, end, STATE_FIELDS if job.plan.pieces > 1 else 0))


cdef inline Py_ssize_t partials_bytes(const RowJob* job) noexcept nogil:
    cdef int most = 0, k
    for k in range(job.description.passes if job.plan.pieces > 1 else 0):
        most = max(most, count_bits(job.description.effects[k].maxima
                                    | job.description.effects[k].sums))
    return 8 * whole_strips(job.plan.pieces * most * job.plan.block_rows)


cdef const int64_t* load_indices(const Block* block) noexcept nogil:
    cdef const RowJob* job = block.job
    cdef const Operand* operand = &job.operands[<int>ROW_INDICES]
    cdef Py_ssize_t first = block.first_row, rows = block.tile.rows, row
    cdef char* memory = block.workspace.indices
    cdef double value
    cdef int64_t index
    if (operand.format == INT64 and is_packed(&job.rows, job.operands, ROW_INDICES)
            and run_left(&job.rows, first) >= rows):
        return <int64_t*>(operand.data + offset(&job.rows, ROW_INDICES, first))
    stage_line(&job.rows, job.operands, ROW_INDICES, first, rows, memory, block.workspace.scratch)
    for row in range(rows):
        memcpy(&value, memory + 8 * row, 8)
        index = <int64_t>value if -9e18 < value < 9e18 else INT64_MIN
        memcpy(memory + 8 * row, &index, 8)
    return <int64_t*>memory


cdef void load_row_values(Block* block) noexcept nogil:
    cdef const RowJob* job = block.job
    cdef char* inputs = field(job, block.workspace.state, ROW_INPUT)
    cdef Py_ssize_t rows = block.tile.rows
    if job.operands[<int>ROW_INDICES].data:
        block.tile.indices = load_indices(block)
    if job.operands[<int>ROW_INPUTS].data:
        stage_line(&job.rows, job.operands, ROW_INPUTS, block.first_row, rows, inputs,
                   block.workspace.scratch)
    else:
        use_ones(job, inputs, rows)


cdef double store_row_values(const Block* block) noexcept nogil:
    # Returns their sum, if that is wanted.
    cdef const RowJob* job = block.job
    cdef char* outputs = field(job, block.workspace.state, ROW_OUTPUT)
    if job.operands[<int>ROW_OUTPUTS].data:
        stage_line(&job.rows, job.operands, ROW_OUTPUTS, block.first_row, block.tile.rows,
                   outputs, block.workspace.scratch)
    return sum_of_outputs(job, outputs, block.tile.rows) if job.totals else 0


cdef inline char* column_sums(
    const RowJob* job, Py_ssize_t task, int view, bint lost, Py_ssize_t entry
) noexcept nogil:
    cdef Py_ssize_t line = (task * count_bits(job.summed_across)
                            + count_bits(job.summed_across & (1 << view) - 1))
    return job.column_sums + item_bytes(job.precision) * (
        (2 * line + lost) * whole_strips(job.entries.size) + entry
    )


cdef void finish_tile(
    const Block* block, const Tile* tile, char* buffers, unsigned writes
) noexcept nogil:
    cdef const RowJob* job = block.job
    cdef int k
    store_tile(job, tile, block.first_row, buffers, writes)
    for k in range(<int>FIRST_OUTPUT, <int>KEPT if writes & job.summed_across else 0):
        if (writes & job.summed_across) >> k & 1:
            carry[<int>job.precision](
                tile.views[k].data, column_sums(job, block.task, k, False, tile.first_entry),
                column_sums(job, block.task, k, True, tile.first_entry), tile.entries,
            )


cdef void store_column_sums(const RowJob* job, Py_ssize_t tasks) noexcept nogil:
    # Carries everything into the first task's totals.
    cdef double[256] scratch
    cdef Py_ssize_t n = job.entries.size, start, line
    cdef char* totals
    cdef char* lost
    cdef int k
    for k in range(<int>FIRST_OUTPUT, <int>KEPT):
        if not job.summed_across >> k & 1:
            continue
        totals, lost = column_sums(job, 0, k, False, 0), column_sums(job, 0, k, True, 0)
        for line in range(2, 2 * tasks):
            carry[<int>job.precision](column_sums(job, line // 2, k, line % 2, 0), totals, lost, n)
        carry[<int>job.precision](lost, totals, lost, n)
        for start in range(0, n, 256):
            stage_line(&job.entries, job.operands, k, start, min(n - start, 256),
                       column_sums(job, 0, k, False, start), <char*>&scratch[0])


cdef void sweep_part(
    const RowJob* job, const Tile* whole, char* state, int number, Py_ssize_t start, Py_ssize_t end,
    bint streaming,
) noexcept nogil:
    cdef Tile tile = whole[0]
    cdef int k
    if start == end:
        return
    tile.first_entry += start
    tile.entries, tile.streaming = end - start, streaming
    for k in range(<int>VIEWS):
        tile.views[k].data += start * tile.views[k].stride
    job.kernel(state, &tile, SWEEP << 2 * number)


cdef void sweep(const RowJob* job, const Tile* tile, char* state, int number) noexcept nogil:
    cdef Py_ssize_t head, end
    if not (job.plan.streaming and number == job.description.passes - 1
            and tile.entries > 4 * MAX_LANES):
        job.kernel(state, tile, SWEEP << 2 * number)
        return
    # The rows all start alike. Their ends share cache lines with others, so they are not streamed.
    head = -<size_t>tile.views[<int>FIRST_OUTPUT].data % 64 // item_bytes(job.precision)
    end = head + (tile.entries - head) // MAX_LANES * MAX_LANES
    sweep_part(job, tile, state, number, 0, head, False)
    sweep_part(job, tile, state, number, head, end, True)
    sweep_part(job, tile, state, number, end, tile.entries, False)
    finish_streaming()


cdef void run_whole(Block* block) noexcept nogil:
    # The rows fit in one tile, so they are read once.
    cdef const RowJob* job = block.job
    cdef char* state = block.workspace.state
    cdef int k
    load_tile(job, &block.tile, block.first_row, block.workspace.buffers, ~0U)
    if job.plan.streaming:
        for k in range(job.description.passes):
            sweep(job, &block.tile, state, k)
            job.kernel(state, &block.tile, FINALIZE << 2 * k)
    else:
        run_passes(job, state, &block.tile)
    finish_tile(block, &block.tile, block.workspace.buffers, job.present)


cdef inline void copy_state(const Block* block, char* state) noexcept nogil:
    memcpy(state, block.workspace.state, field(block.job, state, FIELDS) - state)


cdef void sweep_piece(void* argument, Py_ssize_t piece, int worker) noexcept nogil:
    cdef const Block* block = <Block*>argument
    cdef const RowJob* job = block.job
    cdef const Effects* effects = &job.description.effects[block.number]
    cdef Workspace own = block.workspace
    cdef Tile tile = block.tile
    cdef unsigned mode = enter_mode(job.flush), gathered = effects.maxima | effects.sums
    cdef unsigned reads = effects.reads
    cdef double* partials = block.partials + piece * count_bits(gathered) * tile.rows
    cdef Py_ssize_t row
    cdef int k
    if job.threads_per_block > 1:
        own = lay_out(job, job.workspaces + worker * job.workspace_bytes)
    tile.first_entry = piece * job.plan.piece_entries
    tile.entries = min(job.plan.piece_entries, job.entries.size - tile.first_entry)
    # What the pass before left in a buffer is gone, so that pass is made again.
    cdef bint redoes = reads >> KEPT and not lies_ready(job, &tile, FIRST_OUTPUT)

    load_tile(job, &tile, block.first_row, own.buffers,
              reads | ((effects - 1).reads if redoes else 0))
    for k in range(block.number - redoes, block.number + 1):
        copy_state(block, own.piece_state)
        sweep(job, &tile, own.piece_state, k)
    finish_tile(block, &tile, own.buffers, effects.writes)
    for k in range(<int>FIELDS):
        for row in range(tile.rows if gathered >> k & 1 else 0):
            partials[0] = read(job, field(job, own.piece_state, k), row)
            partials += 1
    leave_mode(mode)


cdef void merge_pieces(const Block* block) noexcept nogil:
    cdef const RowJob* job = block.job
    cdef const Effects* effects = &job.description.effects[block.number]
    cdef unsigned gathered = effects.maxima | effects.sums
    cdef const double* partials = block.partials
    cdef Py_ssize_t stride = count_bits(gathered) * block.tile.rows, row, piece
    cdef double merged
    cdef int k
    for k in range(<int>FIELDS):
        for row in range(block.tile.rows if gathered >> k & 1 else 0):
            if effects.sums >> k & 1:
                merged = neumaier_sum(partials, job.plan.pieces, stride)
            else:
                merged = partials[0]
                for piece in range(job.plan.pieces):
                    merged = max(merged, partials[piece * stride])
            write(job, field(job, block.workspace.state, k), row, merged)
            partials += 1


cdef bint must_repeat(const Block* block) noexcept nogil:
    cdef int flag = block.job.description.repeat_flag
    cdef Py_ssize_t row
    for row in range(block.tile.rows if flag and block.number == 0 else 0):
        if read(block.job, field(block.job, block.workspace.state, flag), row):
            return True
    return False


cdef void run_in_pieces(Block* block) noexcept nogil:
    cdef const RowJob* job = block.job
    block.number = 0
    while block.number < job.description.passes:
        run_tasks(sweep_piece, block, job.plan.pieces, job.threads_per_block,
                  block.tile.rows * job.entries.size)
        merge_pieces(block)
        job.kernel(block.workspace.state, &block.tile, FINALIZE << 2 * block.number)
        block.tile.repeats = must_repeat(block)
        block.number += not block.tile.repeats


cdef void clear_sums(const RowJob* job, int threads, Py_ssize_t tasks) noexcept nogil:
    # Each task's, and each worker's buffers for its latest terms.
    cdef Py_ssize_t size = whole_strips(min(job.entries.size, job.plan.piece_entries))
    cdef char* buffers
    cdef int worker, k
    memset(job.column_sums, 0, column_sums(job, tasks, 0, False, 0) - job.column_sums)
    for worker in range(threads):
        buffers = lay_out(job, job.workspaces + worker * job.workspace_bytes).buffers
        for k in range(<int>FIRST_OUTPUT, <int>KEPT):
            if job.summed_across >> k & 1:
                memset(buffers + buffers_before(job.present, k) * job.plan.buffer_bytes, 0,
                       size * item_bytes(job.precision))


cdef inline void find_block(Block* block, Py_ssize_t index) noexcept nogil:
    cdef const RowJob* job = block.job
    cdef Py_ssize_t body = job.plan.run_body, per_run = job.plan.blocks_per_run
    cdef Py_ssize_t run = index // per_run if index >= per_run else 0
    cdef Py_ssize_t start = min((index - run * per_run) * job.plan.block_rows, body)
    block.first_row = run * job.plan.run + start
    block.tile.rows = (
        min(job.plan.block_rows, body - start) if start < body else job.plan.run - body
    )


cdef void run_blocks(void* argument, Py_ssize_t task, int worker) noexcept nogil:
    cdef const RowJob* job = <RowJob*>argument
    cdef unsigned mode = enter_mode(job.flush)
    cdef Py_ssize_t first = task * job.plan.blocks_per_task, index
    cdef double total = 0
    cdef Block block
    block.job, block.task = job, task
    block.workspace = lay_out(job, job.workspaces + worker * job.workspace_bytes)
    block.partials = <double*>(job.partials + worker * partials_bytes(job))
    new_tile(job, &block.tile, job.entries.size, block.workspace.hint)
    for index in range(first, min(first + job.plan.blocks_per_task, job.plan.blocks)):
        find_block(&block, index)
        load_row_values(&block)
        if job.plan.pieces == 1:
            run_whole(&block)
        else:
            run_in_pieces(&block)
        total += store_row_values(&block)
    if job.totals:
        job.totals[task] = total
    leave_mode(mode)


cdef int run_strided_rows(
    RowJob* job, int ndim, const Py_ssize_t* shape, unsigned long long axes, int threads,
    double* total,
) except -1 nogil:
    arrange(&job.rows, job.operands, MAX_OPERANDS, 0, ndim, shape, ~axes)
    arrange(&job.entries, job.operands, MASK + 1, 0, ndim, shape, axes)
    if not job.rows.size or not (job.entries.size or total or job.operands[<int>ROW_OUTPUTS].data):
        return 0
    plan_rows(job, threads == 1 and not total)
    cdef Py_ssize_t tasks = ceil_divide(job.plan.blocks, job.plan.blocks_per_task)
    # Threads share each block if too many would idle in the last round of whole ones.
    cdef Py_ssize_t one_round = threads * job.plan.blocks_per_task * job.plan.block_rows
    cdef bint by_piece = (job.plan.pieces > tasks and
                          ceil_divide(job.rows.size, one_round) * one_round > 1.15 * job.rows.size)
    threads = <int>min(threads, job.plan.pieces if by_piece else tasks)
    job.threads_per_block = threads if by_piece else 1

    cdef char[<int>ON_THE_STACK] stack
    job.column_sums = &stack[0]
    job.workspace_bytes = lay_out(job, &stack[0]).end - &stack[0]
    cdef Py_ssize_t aligned = (threads * job.workspace_bytes
                               + (column_sums(job, tasks, 0, False, 0) - job.column_sums))
    cdef Py_ssize_t size = 64 + aligned + tasks * sizeof(double) + (
        (1 if by_piece else threads) * partials_bytes(job)
    )
    cdef char* memory = &stack[0] if size <= ON_THE_STACK else <char*>new_scratch(size)
    job.workspaces = <char*>((<size_t>memory + 63) // 64 * 64)
    job.column_sums = job.workspaces + threads * job.workspace_bytes
    job.totals = <double*>(job.workspaces + aligned) if total else NULL
    job.partials = job.workspaces + aligned + tasks * sizeof(double)
    cdef int worker
    for worker in range(threads):
        lay_out(job, job.workspaces + worker * job.workspace_bytes).hint[0] = False
    if job.summed_across:
        clear_sums(job, threads, tasks)

    run_tasks(run_blocks, job, tasks, 1 if by_piece else threads, job.rows.size * job.entries.size)
    if total:
        total[0] = neumaier_sum(job.totals, tasks, 1)
    if job.summed_across:
        store_column_sums(job, tasks)
    if size > ON_THE_STACK:
        free_scratch(memory)
    return 0
