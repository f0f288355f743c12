"""Runs a row operation over whole arrays: find each row's peak, add up, settle, write.

How rows are cut into panels and pieces depends on the arrays alone, never on the threads.
"""

from libc.math cimport NAN
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy

from cyact._core.cyact_pool cimport run_tasks
from cyact._core.float_mode cimport enter_mode, leave_mode
from cyact._core.isa cimport DOUBLE, SINGLE, find_loop
from cyact._core.layout cimport (
    INT8, MOST_OPERANDS, arrange, careful_sum, ceil_divide, distance, is_packed, keeps_subnormals,
    stage_line,
)
from cyact._core.tiles cimport (
    LABELS, MASKED, MOST_ALONG, ROW_RESULTS, ROW_WEIGHTS, UNFILTERED, lies_ready, load_tile,
    read, store_tile, tile_memory, write,
)
from cyact._loops.interface cimport (
    FIELDS, FILTER, FIRST, GRADIENT_SCALE, HEAT, LANES, MORE_HEAT, PEAK, RESULT, ROW_RESULT, SECOND,
    SHRINK, SUM, TARGET_FLOOR, TARGET_SCALE, WEIGHT, WIDEST, Tile, Total,
)

cdef enum:
    SHORT_ROW = 192  # Up to here, transposing rows costs less than folding their lanes.
    TILE_BYTES = 12288  # What a panel aims for, to stay in the first cache.
    MOST_STEPS = 1024  # In a piece. Longer sums go on in double precision.
    MOST_ACROSS = 65536  # Entries in a tile whose lanes run across rows.
    TASK_ENTRIES = 16384
    INPUTS = 1 << FIRST | 1 << SECOND | 1 << FILTER

cdef enum Sweep:
    FINDING_PEAK
    ADDING_UP
    WRITING

cdef Total[2] totals = [<Total>find_loop("total", SINGLE), <Total>find_loop("total", DOUBLE)]


cdef struct Desk:  # The start of a worker's memory. Its tile and its partial sums follow.
    double state[<int>FIELDS * <int>WIDEST]
    double piece_state[<int>FIELDS * <int>WIDEST]
    double scratch[2][<int>WIDEST]
    Py_ssize_t labels[<int>WIDEST]


cdef struct Panel:
    const RowJob* job
    Desk* desk
    Tile tile
    Py_ssize_t first_row
    Sweep sweep
    double* partials  # By piece, field and row.


cdef inline Desk* desk_of(const RowJob* job, int worker) noexcept nogil:
    return <Desk*>(job.memory + worker * job.worker_bytes)


cdef inline char* field(const RowJob* job, double* state, int name) noexcept nogil:
    return <char*>state + name * WIDEST * (4 << job.precision)


cdef inline Py_ssize_t count_parts(Py_ssize_t n, Py_ssize_t size, bint tail_apart) noexcept nogil:
    # With what is left after the whole steps as a part of its own, the others need no padding,
    # and can be used where they are.
    cdef Py_ssize_t tail = n % LANES if tail_apart else 0
    return ceil_divide(n - tail, size) + (tail > 0)


cdef inline (Py_ssize_t, Py_ssize_t) find_part(
    Py_ssize_t index, Py_ssize_t n, Py_ssize_t size, bint tail_apart
) noexcept nogil:
    # Its start and its length.
    cdef Py_ssize_t body = n - (n % LANES if tail_apart else 0), start = min(index * size, body)
    return start, min(size, body - start) if start < body else n - body


cdef void load_row_values(Panel* panel) noexcept nogil:
    cdef const RowJob* job = panel.job
    cdef Desk* desk = panel.desk
    cdef char* weights = field(job, desk.state, WEIGHT)
    cdef Py_ssize_t rows = panel.tile.rows, row
    cdef double label, classes = job.entries.size, ignored = job.ignored_label
    if job.operands[<int>ROW_WEIGHTS].data:
        stage_line(&job.rows, job.operands, ROW_WEIGHTS, panel.first_row, rows, weights,
                   <char*>desk.scratch[0])
    if not job.operands[<int>LABELS].data:
        return
    if (job.labels_suffice and job.operands[<int>LABELS].itemsize == sizeof(Py_ssize_t)
            and job.operands[<int>LABELS].format >= INT8 and job.rows.ndim == 1
            and is_packed(&job.rows, job.operands, LABELS)):
        panel.tile.labels = <Py_ssize_t*>job.operands[<int>LABELS].data + panel.first_row
        return
    stage_line(&job.rows, job.operands, LABELS, panel.first_row, rows, <char*>desk.scratch[1],
               <char*>desk.scratch[0])
    panel.tile.labels = desk.labels
    for row in range(rows):
        label = desk.scratch[1][row]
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
    cdef Py_ssize_t rows = panel.tile.rows, row
    if job.operands[<int>ROW_RESULTS].data:
        stage_line(&job.rows, job.operands, ROW_RESULTS, panel.first_row, rows, results,
                   <char*>panel.desk.scratch[0])
    if not job.totals:
        return 0
    for row in range(rows, ceil_divide(rows, LANES) * LANES):
        write(job, results, row, 0)
    return totals[<int>job.precision](results, rows)


cdef void run_whole(Panel* panel) noexcept nogil:
    # The rows fit in one tile, so they are read once.
    cdef const RowJob* job = panel.job
    cdef Tile* tile = &panel.tile
    cdef char* memory = <char*>(panel.desk + 1)
    load_tile(job, tile, panel.first_row, memory, INPUTS)
    if job.loops.find_peak:
        job.loops.find_peak(tile, panel.desk.state)
    job.loops.add_up(tile, panel.desk.state)
    job.loops.settle(tile, panel.desk.state)
    if job.operands[<int>RESULT].data:
        job.loops.write(tile, panel.desk.state)
        store_tile(job, tile, panel.first_row, memory)


cdef void copy_state(const Panel* panel, double* state) noexcept nogil:
    cdef int name
    for name in range(<int>FIELDS):
        memcpy(field(panel.job, state, name), field(panel.job, panel.desk.state, name),
               panel.tile.rows * (4 << panel.job.precision))


cdef void sweep_piece(void* argument, Py_ssize_t piece, int worker) noexcept nogil:
    cdef const Panel* panel = <Panel*>argument
    cdef const RowJob* job = panel.job
    cdef Desk* desk = desk_of(job, worker) if job.threads_per_panel > 1 else panel.desk
    cdef char* memory = <char*>(desk + 1)
    cdef double* state = desk.piece_state
    cdef double* partials = panel.partials + piece * job.loops.sums * job.panel_rows
    cdef Tile tile = panel.tile
    cdef unsigned mode = enter_mode(job.flush)
    cdef Py_ssize_t row
    cdef int k
    tile.first_entry, tile.entries = find_part(
        piece, job.entries.size, job.piece_entries, job.along
    )
    # Exponentials that could not be left in the result are computed again.
    cdef bint kept = (job.loops.keeps_exponentials and lies_ready(job, &tile, RESULT)
                      and not (job.along and tile.entries % LANES))

    copy_state(panel, state)
    if panel.sweep == FINDING_PEAK:
        load_tile(job, &tile, panel.first_row, memory,
                  INPUTS if job.filtering == MASKED else 1 << FIRST)
        job.loops.find_peak(&tile, state)
        for row in range(tile.rows):
            partials[row] = read(job, field(job, state, PEAK), row)
    elif panel.sweep == ADDING_UP:
        load_tile(job, &tile, panel.first_row, memory, INPUTS)
        job.loops.add_up(&tile, state)
        for k in range(job.loops.sums):
            for row in range(tile.rows):
                partials[k * job.panel_rows + row] = read(job, field(job, state, SUM + k), row)
        if job.writes_early:
            job.loops.write(&tile, state)
            store_tile(job, &tile, panel.first_row, memory)
    else:
        load_tile(job, &tile, panel.first_row, memory, INPUTS & ~(kept << FIRST))
        if job.loops.keeps_exponentials and not kept:
            job.loops.add_up(&tile, state)
            copy_state(panel, state)
        job.loops.write(&tile, state)
        store_tile(job, &tile, panel.first_row, memory)
    leave_mode(mode)


cdef void sweep(Panel* panel, Sweep kind) noexcept nogil:
    panel.sweep = kind
    run_tasks(sweep_piece, panel, panel.job.pieces, panel.job.threads_per_panel)


cdef void run_in_pieces(Panel* panel) noexcept nogil:
    cdef const RowJob* job = panel.job
    cdef double* state = panel.desk.state
    cdef Py_ssize_t stride = job.loops.sums * job.panel_rows, row, piece
    cdef double peak
    cdef int k
    panel.partials = <double*>(<char*>panel.desk + job.worker_bytes) - job.pieces * stride
    if job.loops.find_peak:
        sweep(panel, FINDING_PEAK)
        for row in range(panel.tile.rows):
            peak = panel.partials[row]
            for piece in range(job.pieces):
                peak = max(peak, panel.partials[piece * stride + row])
            write(job, field(job, state, PEAK), row, peak)
    sweep(panel, ADDING_UP)
    for k in range(job.loops.sums):
        for row in range(panel.tile.rows):
            write(job, field(job, state, SUM + k), row,
                  careful_sum(panel.partials + k * job.panel_rows + row, job.pieces, stride))
    job.loops.settle(&panel.tile, state)
    if job.operands[<int>RESULT].data and not job.writes_early:
        sweep(panel, WRITING)


cdef void run_panels(void* argument, Py_ssize_t task, int worker) noexcept nogil:
    cdef const RowJob* job = <RowJob*>argument
    cdef unsigned mode = enter_mode(job.flush)
    cdef Py_ssize_t first = task * job.panels_per_task, index, within
    cdef double total = 0
    cdef Panel panel
    panel.job, panel.desk = job, desk_of(job, worker)
    panel.tile.settings = &job.settings[0]
    panel.tile.labels = NULL
    panel.tile.first_entry, panel.tile.entries = 0, job.entries.size
    for index in range(first, min(first + job.panels_per_task, job.panels)):
        within, panel.tile.rows = find_part(index % job.panels_per_run, job.run, job.panel_rows,
                                            job.interleaved and not job.along)
        panel.first_row = index // job.panels_per_run * job.run + within
        load_row_values(&panel)
        if job.pieces == 1:
            run_whole(&panel)
        else:
            run_in_pieces(&panel)
        total += store_row_results(&panel)
    if job.totals:
        job.totals[task] = total
    leave_mode(mode)


cdef void plan(RowJob* job) noexcept nogil:
    cdef Py_ssize_t rows = job.rows.size, entries = job.entries.size, line = job.rows.shape[0]
    cdef Py_ssize_t fitting = TILE_BYTES // (4 << job.precision) // max(entries, 1)
    job.interleaved = line >= 8 and (distance(job.rows.strides[0][<int>FIRST])
                                     < distance(job.entries.strides[0][<int>FIRST]))
    cdef Py_ssize_t short_row = SHORT_ROW if job.loops.find_peak else SHORT_ROW // 3
    job.along = rows < 8 or entries > short_row and not job.interleaved
    # Within a line, rows are evenly spaced, so that they can stay where they are.
    job.run = line if job.along or job.interleaved and line >= 64 else rows
    if job.along:
        job.panel_rows = max(1, min(fitting, <Py_ssize_t>MOST_ALONG))
        job.panels_per_run = ceil_divide(job.run, job.panel_rows)
        job.piece_entries = MOST_STEPS * LANES
    else:  # Interleaved rows are read several cache lines at a time.
        job.panel_rows = max(WIDEST if job.interleaved else LANES,
                             min(fitting // LANES * LANES, <Py_ssize_t>WIDEST))
        job.panels_per_run = count_parts(job.run, job.panel_rows, job.interleaved)
        job.piece_entries = min(<Py_ssize_t>MOST_STEPS, MOST_ACROSS // min(job.panel_rows, rows))
    job.panel_rows = min(job.panel_rows, job.run)
    job.panels = rows // job.run * job.panels_per_run
    job.panels_per_task = max(1, TASK_ENTRIES // (job.panel_rows * (entries + 4)))
    job.pieces = (count_parts(entries, job.piece_entries, job.along)
                  if entries > job.piece_entries else 1)
    job.worker_bytes = (sizeof(Desk) + tile_memory(job)
                        + ceil_divide(job.pieces * job.loops.sums * job.panel_rows, 8) * 64)


cdef void start_rows(RowJob* job, const RowLoops* loops, Precision precision) noexcept nogil:
    # No operands, and no options.
    cdef int k
    job.loops, job.precision, job.filtering = loops, precision, UNFILTERED
    job.ignored_label, job.label_weights, job.labels_suffice = NAN, NULL, False
    job.writes_early = False
    for k in range(MOST_OPERANDS):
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
    arrange(&job.rows, job.operands, MOST_OPERANDS, FIRST, ndim, shape, ~axes)
    arrange(&job.entries, job.operands, LABELS, FIRST, ndim, shape, axes)
    if total:
        total[0] = 0
    if not job.rows.size:
        return 0
    plan(job)
    # A tiny temperature turns subnormal differences into large ones.
    job.flush = job.settings[<int>HEAT] < 1e20 and not keeps_subnormals(job.operands, MOST_OPERANDS)
    cdef Py_ssize_t tasks = ceil_divide(job.panels, job.panels_per_task)
    cdef bint by_piece = job.pieces > 4 * tasks and tasks < 4 * threads
    threads = <int>min(threads, job.pieces if by_piece else tasks)
    job.threads_per_panel = threads if by_piece else 1

    cdef char* memory = <char*>malloc(64 + threads * job.worker_bytes + tasks * sizeof(double))
    if not memory:
        raise MemoryError()
    job.memory = <char*>((<size_t>memory + 63) // 64 * 64)
    job.totals = <double*>(job.memory + threads * job.worker_bytes) if total else NULL
    run_tasks(run_panels, job, tasks, 1 if by_piece else threads)
    if total:
        total[0] = careful_sum(job.totals, tasks, 1)
    free(memory)
    return 0
