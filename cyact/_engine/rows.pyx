"""Runs a row operation over whole arrays: find each row's peak, add up, settle, write."""

from libc.math cimport NAN
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy

from cyact._runtime.cyact_pool cimport run_tasks
from cyact._runtime.float_mode cimport enter_mode, leave_mode
from cyact._runtime.isa cimport SINGLE, item_bytes, total_of
from cyact._engine.iterator cimport (
    INT8, MAX_OPERANDS, Operand, arrange, neumaier_sum, ceil_divide, is_packed, keeps_subnormals,
    offset, run_left, stage_line,
)
from cyact._engine.row_plan cimport plan
from cyact._runtime.streaming cimport finish_streaming
from cyact._engine.tiles cimport (
    LABELS, MASKED, ROW_RESULTS, ROW_WEIGHTS, UNFILTERED, exchange_labelled, fill, lies_ready,
    load_tile, read, store_tile, write,
)
from cyact._kernels.interface cimport (
    COST, EXTENDED, FIELDS, FILTER, FIRST, GRADIENT_SCALE, HEAT, HESSIAN, LANES, MORE_HEAT, PEAK,
    REDUCED, RESULT, ROLES, ROW_RESULT, SAVED, SECOND, SHRINK, SUM, TARGET_FLOOR, TARGET_SCALE,
    USUAL, WEIGHT, Tile,
)

cdef enum:
    INPUTS = 1 << FIRST | 1 << SECOND | 1 << FILTER
    ON_THE_STACK = 24576  # Bytes. For a job this small, malloc would be a good part of the cost.

cdef enum Sweep:
    FINDING_PEAK
    ADDING_UP
    WRITING


cdef struct Desk:  # A worker's memory.
    Py_ssize_t* labels
    double* label_values
    char* scratch
    char* state
    char* tile
    char* piece_state
    double* partials  # By piece, field and row.


cdef struct Panel:
    const RowJob* job
    Desk desk
    Tile tile
    Py_ssize_t first_row
    Sweep sweep


cdef inline Py_ssize_t desk_bytes(const RowJob* job) noexcept nogil:
    cdef Py_ssize_t size = (3 + <int>FIELDS) * job.room * 8 + <int>ROLES * job.buffer_bytes
    if job.pieces > 1:
        size += (<int>FIELDS * job.room + job.pieces * job.loops.sums * job.panel_rows) * 8
    return (size + 63) & -64


cdef inline Desk desk_of(const RowJob* job, int worker) noexcept nogil:
    cdef char* start = job.memory + worker * job.worker_bytes
    cdef Py_ssize_t line = job.room * 8
    cdef char* tile = start + (3 + <int>FIELDS) * line
    cdef char* end = tile + <int>ROLES * job.buffer_bytes
    return Desk(<Py_ssize_t*>start, <double*>(start + line), start + 2 * line, start + 3 * line,
                tile, end, <double*>(end + <int>FIELDS * line))


cdef inline char* field(const RowJob* job, char* state, int name) noexcept nogil:
    return state + name * job.room * item_bytes(job.precision)


cdef void load_row_values(Panel* panel) noexcept nogil:
    cdef const RowJob* job = panel.job
    cdef const Operand* labels = &job.operands[<int>LABELS]
    cdef Desk desk = panel.desk
    cdef char* weights = field(job, desk.state, WEIGHT)
    cdef Py_ssize_t first = panel.first_row, rows = panel.tile.rows, row
    cdef double label, classes = job.entries.size, ignored = job.ignored_label
    if job.operands[<int>ROW_WEIGHTS].data:
        stage_line(&job.rows, job.operands, ROW_WEIGHTS, first, rows, weights, desk.scratch)
    elif job.loops.weighted:
        fill(job, weights, rows, 1)
    if not labels.data:
        return
    if (job.labels_suffice and labels.itemsize == sizeof(Py_ssize_t) and labels.format >= INT8
            and is_packed(&job.rows, job.operands, LABELS) and run_left(&job.rows, first) >= rows):
        panel.tile.labels = <Py_ssize_t*>(labels.data + offset(&job.rows, LABELS, first))
        return
    stage_line(&job.rows, job.operands, LABELS, first, rows, <char*>desk.label_values, desk.scratch)
    panel.tile.labels = desk.labels
    for row in range(rows):
        label = desk.label_values[row]
        if label == ignored or not 0 <= label < classes:
            desk.labels[row] = -1
            write(job, weights, row, 0)
            continue
        desk.labels[row] = <Py_ssize_t>label
        if job.label_weights:
            write(job, weights, row, read(job, weights, row) * job.label_weights[desk.labels[row]])


cdef double store_row_results(Panel* panel) noexcept nogil:
    cdef const RowJob* job = panel.job
    cdef char* results = field(job, panel.desk.state, ROW_RESULT)
    cdef Py_ssize_t rows = panel.tile.rows
    if job.operands[<int>ROW_RESULTS].data:
        stage_line(&job.rows, job.operands, ROW_RESULTS, panel.first_row, rows, results,
                   panel.desk.scratch)
    return total_of(job.precision, results, rows) if job.totals else 0


cdef inline void add_up(const RowJob* job, const Tile* tile, char* state) noexcept nogil:
    if job.loops.labelled:
        exchange_labelled(job, tile, FIRST, field(job, state, COST))
    job.loops.add_up(tile, state)


cdef inline void write_part(
    const RowJob* job, const Tile* whole, char* state, Py_ssize_t start, Py_ssize_t end,
    bint streaming,
) noexcept nogil:
    cdef Tile tile = whole[0]
    cdef int role
    tile.entries, tile.streaming = end - start, streaming
    for role in range(<int>RESULT + 1):
        if job.operands[role].data:
            tile.grids[role].data += start * tile.grids[role].stride
    job.loops.write(&tile, state)


cdef inline void write_results(const RowJob* job, const Tile* tile, char* state) noexcept nogil:
    cdef Py_ssize_t head, end
    if job.streaming and tile.entries > 4 * LANES:  # It is one row. Its ends go through the cache.
        head = LANES + -<size_t>tile.grids[<int>RESULT].data % 64 // item_bytes(job.precision)
        end = head + (tile.entries - head - LANES) // LANES * LANES
        write_part(job, tile, state, 0, head, False)
        write_part(job, tile, state, head, end, True)
        write_part(job, tile, state, end, tile.entries, False)
        finish_streaming()
    elif job.loops.write:
        job.loops.write(tile, state)
    if job.loops.labelled:
        exchange_labelled(job, tile, RESULT, field(job, state, COST))


cdef void run_whole(Panel* panel) noexcept nogil:
    # The rows fit in one tile, so they are read once.
    cdef const RowJob* job = panel.job
    cdef Tile* tile = &panel.tile
    load_tile(job, tile, panel.first_row, panel.desk.tile, INPUTS)
    if job.loops.find_peak:
        job.loops.find_peak(tile, panel.desk.state)
    add_up(job, tile, panel.desk.state)
    if job.loops.settle:
        job.loops.settle(tile, panel.desk.state)
    if job.operands[<int>RESULT].data:
        write_results(job, tile, panel.desk.state)
        store_tile(job, tile, panel.first_row, panel.desk.tile)


cdef inline void copy_state(const Panel* panel, char* state) noexcept nogil:
    memcpy(state, panel.desk.state, field(panel.job, state, SAVED) - state)


cdef void sweep_piece(void* argument, Py_ssize_t piece, int worker) noexcept nogil:
    cdef const Panel* panel = <Panel*>argument
    cdef const RowJob* job = panel.job
    cdef Desk desk = desk_of(job, worker) if job.threads_per_panel > 1 else panel.desk
    cdef char* state = desk.piece_state
    cdef double* partials = panel.desk.partials + piece * job.loops.sums * job.panel_rows
    cdef Tile tile = panel.tile
    cdef unsigned mode = enter_mode(job.flush)
    cdef Py_ssize_t row
    cdef int k
    tile.first_entry = piece * job.piece_entries
    tile.entries = min(job.piece_entries, job.entries.size - tile.first_entry)
    # Exponentials that could not be left in the result are computed again.
    cdef bint kept = job.loops.keeps_exponentials and lies_ready(job, &tile, RESULT)

    copy_state(panel, state)
    if panel.sweep == FINDING_PEAK:
        load_tile(job, &tile, panel.first_row, desk.tile,
                  INPUTS if job.filtering == MASKED else 1 << FIRST)
        job.loops.find_peak(&tile, state)
        for row in range(tile.rows):
            partials[row] = read(job, field(job, state, PEAK), row)
    elif panel.sweep == ADDING_UP:
        load_tile(job, &tile, panel.first_row, desk.tile, INPUTS)
        add_up(job, &tile, state)
        for k in range(job.loops.sums):
            for row in range(tile.rows):
                partials[k * job.panel_rows + row] = read(job, field(job, state, SUM + k), row)
        if job.operands[<int>RESULT].data and not job.loops.write:
            store_tile(job, &tile, panel.first_row, desk.tile)
    else:
        load_tile(job, &tile, panel.first_row, desk.tile, INPUTS & ~(kept << FIRST))
        if job.loops.keeps_exponentials and not kept:
            job.loops.add_up(&tile, state)
            copy_state(panel, state)
        write_results(job, &tile, state)
        store_tile(job, &tile, panel.first_row, desk.tile)
    leave_mode(mode)


cdef void sweep(Panel* panel, Sweep kind) noexcept nogil:
    panel.sweep = kind
    run_tasks(sweep_piece, panel, panel.job.pieces, panel.job.threads_per_panel,
              panel.tile.rows * panel.job.entries.size)


cdef void run_in_pieces(Panel* panel) noexcept nogil:
    cdef const RowJob* job = panel.job
    cdef char* state = panel.desk.state
    cdef const double* partials = panel.desk.partials
    cdef Py_ssize_t stride = job.loops.sums * job.panel_rows, row, piece
    cdef double peak
    cdef int k
    if job.loops.find_peak:
        sweep(panel, FINDING_PEAK)
        for row in range(panel.tile.rows):
            peak = partials[row]
            for piece in range(job.pieces):
                peak = max(peak, partials[piece * stride + row])
            write(job, field(job, state, PEAK), row, peak)
    sweep(panel, ADDING_UP)
    for k in range(job.loops.sums):
        for row in range(panel.tile.rows):
            write(job, field(job, state, SUM + k), row,
                  neumaier_sum(partials + k * job.panel_rows + row, job.pieces, stride))
    if job.loops.settle:
        job.loops.settle(&panel.tile, state)
    if job.loops.write:
        sweep(panel, WRITING)


cdef inline void find_panel(Panel* panel, Py_ssize_t index) noexcept nogil:
    cdef const RowJob* job = panel.job
    cdef Py_ssize_t body = job.run_body
    cdef Py_ssize_t line = index // job.panels_per_run if index >= job.panels_per_run else 0
    cdef Py_ssize_t start = min((index - line * job.panels_per_run) * job.panel_rows, body)
    panel.first_row = line * job.run + start
    panel.tile.rows = min(job.panel_rows, body - start) if start < body else job.run - body


cdef void run_panels(void* argument, Py_ssize_t task, int worker) noexcept nogil:
    cdef const RowJob* job = <RowJob*>argument
    cdef unsigned mode = enter_mode(job.flush)
    cdef Py_ssize_t first = task * job.panels_per_task, index
    cdef double total = 0
    cdef Panel panel
    cdef Tile* tile = &panel.tile
    panel.job, panel.desk = job, desk_of(job, worker)
    tile.settings, tile.labels, tile.along = <double*>job.settings, NULL, job.along
    tile.streaming = False
    tile.room, tile.band, tile.first_entry, tile.entries = job.room, job.band, 0, job.entries.size
    for index in range(first, min(first + job.panels_per_task, job.panels)):
        find_panel(&panel, index)
        load_row_values(&panel)
        if job.pieces == 1:
            run_whole(&panel)
        else:
            run_in_pieces(&panel)
        total += store_row_results(&panel)
    if job.totals:
        job.totals[task] = total
    leave_mode(mode)


cdef void start_rows(RowJob* job, const RowLoops* loops, Precision precision) noexcept nogil:
    # No operands, and no options.
    cdef int k
    job.loops, job.precision, job.filtering = loops, precision, UNFILTERED
    job.ignored_label, job.label_weights, job.labels_suffice = NAN, NULL, False
    for k in range(MAX_OPERANDS):
        job.operands[k].data = NULL
    job.settings[<int>SHRINK] = job.settings[<int>HEAT] = job.settings[<int>MORE_HEAT] = 1
    job.settings[<int>GRADIENT_SCALE] = job.settings[<int>TARGET_SCALE] = 1
    job.settings[<int>TARGET_FLOOR] = 0


cdef void set_temperature(RowJob* job, double temperature) noexcept nogil:
    # The two factors are kept finite and above 0 in the working precision.
    cdef double limit = 1e36 if job.precision == SINGLE else 1e300
    job.settings[<int>SHRINK] = 0.5 if temperature > 1 else 1
    temperature *= job.settings[<int>SHRINK]
    cdef double first = min(max(temperature, 1 / limit), limit)
    job.settings[<int>HEAT] = 1 / first
    job.settings[<int>MORE_HEAT] = min(max(first / temperature, 1 / limit), limit)


cdef int run_rows(
    RowJob* job, int ndim, const Py_ssize_t* shape, unsigned long long axes, int threads,
    double* total,
) except -1 nogil:
    # The bits of `axes` say which run along a row. `total`, if any, gets the rows' summed results.
    arrange(&job.rows, job.operands, MAX_OPERANDS, FIRST, ndim, shape, ~axes)
    arrange(&job.entries, job.operands, LABELS, FIRST, ndim, shape, axes)
    if total:
        total[0] = 0
    if not job.rows.size or not (job.entries.size or total or job.operands[<int>ROW_RESULTS].data):
        return 0
    cdef bint extended = (job.settings[<int>SHRINK] != 1 or job.settings[<int>HEAT] != 1
                          or job.operands[<int>HESSIAN].data)
    job.loops += EXTENDED if extended else USUAL if job.operands[<int>RESULT].data else REDUCED
    plan(job)
    # A tiny temperature turns subnormal differences into large ones.
    job.flush = job.settings[<int>HEAT] < 1e20 and not keeps_subnormals(job.operands, MAX_OPERANDS)
    cdef Py_ssize_t tasks = ceil_divide(job.panels, job.panels_per_task)
    # Threads share each panel if too many would idle in the last round of whole ones.
    cdef Py_ssize_t one_round = threads * job.panels_per_task * job.panel_rows
    cdef bint by_piece = (job.pieces > tasks and
                          ceil_divide(job.rows.size, one_round) * one_round > 1.15 * job.rows.size)
    threads = <int>min(threads, job.pieces if by_piece else tasks)
    job.threads_per_panel = threads if by_piece else 1

    job.worker_bytes = desk_bytes(job)
    cdef Py_ssize_t size = 64 + threads * job.worker_bytes + tasks * sizeof(double)
    cdef char[<int>ON_THE_STACK] stack
    cdef char* memory = &stack[0] if size <= ON_THE_STACK else <char*>malloc(size)
    if not memory:
        raise MemoryError()
    job.memory = <char*>((<size_t>memory + 63) // 64 * 64)
    job.totals = <double*>(job.memory + threads * job.worker_bytes) if total else NULL
    run_tasks(run_panels, job, tasks, 1 if by_piece else threads,
              job.rows.size * job.entries.size)
    if total:
        total[0] = neumaier_sum(job.totals, tasks, 1)
    if size > ON_THE_STACK:
        free(memory)
    return 0
