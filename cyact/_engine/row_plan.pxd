# cython: cdivision=True, boundscheck=False, wraparound=False
# How rows are cut into panels, and those into pieces. It depends on the arrays alone, never on the
# threads.

from cyact._runtime.isa cimport item_bytes
from cyact._engine.iterator cimport (
    Operand, IterSpace, ceil_divide, distance, is_packed, offset, task_size, whole_steps,
)
from cyact._runtime.streaming cimport is_worth_streaming
from cyact._engine.tiles cimport UNFILTERED, RowJob, buffer_bytes
from cyact._kernels.interface cimport FIRST, LANES, RESULT, ROLES, SECOND

cdef enum:
    SHORT_ROW = 72  # Up to here, transposing rows costs less than folding their lanes.
    TILE_BYTES = 14336  # What a panel aims for, to stay in the first cache.
    MOST_STEPS = 1024  # In a piece. Longer sums go on in double precision.
    MOST_ALONG = 32  # Rows in a tile whose lanes run along them...
    MOST_ACROSS = 256  # ...or across them...
    MOST_TALL = 1280  # ...or across rows that no cache holds, and that need no buffers.
    TALL = 64  # Entries beyond which interleaved rows count as such.
    TALL_PIECE = 256  # The fewest entries in a piece of them.
    LONG_ROW = 4096  # Long enough to be a tile's only row.


cdef inline bint find_ready(RowJob* job) noexcept nogil:
    # Returns whether no array needs a buffer.
    cdef const IterSpace* lanes = &job.entries if job.along else &job.rows
    cdef bint evenly_spaced = job.entries.ndim == 1 and job.run == job.rows.shape[0]
    cdef bint all_ready = job.filtering == UNFILTERED
    cdef int role
    job.ready = 0
    for role in range(<int>ROLES):
        if not job.operands[role].data:
            continue
        if (evenly_spaced and not job.operands[role].convert
                and is_packed(lanes, job.operands, role)):
            job.ready |= 1 << role
        else:
            all_ready = False
    return all_ready


cdef inline void plan_interleaved(RowJob* job, bint all_ready) noexcept nogil:
    # Rows beyond the whole steps are a panel of their own, so the others can stay where they are.
    cdef Py_ssize_t body = job.run // LANES * LANES, entries = job.entries.size
    cdef Py_ssize_t most = MOST_TALL if all_ready and entries > TALL else MOST_ACROSS
    job.run_body = body
    job.panel_rows = whole_steps(ceil_divide(body, ceil_divide(body, most))) if body else job.run
    job.panels_per_run = ceil_divide(body, job.panel_rows) + (body < job.run)
    job.piece_entries = min(max(TALL_PIECE * MOST_ACROSS // job.panel_rows, TALL_PIECE), MOST_STEPS)
    if job.ready:  # A band's entries are read side by side, and may share a set of the cache.
        job.band = (9 if job.entries.strides[0][<int>FIRST] % 2048
                    else 2 if job.operands[<int>SECOND].data else 5)
        job.band = ceil_divide(entries, ceil_divide(entries, job.band))


cdef inline bint may_stream(const RowJob* job) noexcept nogil:
    # Only long rows, whose results are written once, and not over an input.
    cdef const Operand* operands = &job.operands[0]
    cdef char* result = operands[<int>RESULT].data
    if not (job.along and job.entries.size >= LONG_ROW and job.ready >> RESULT & 1
            and job.filtering == UNFILTERED and job.loops.write and not job.loops.keeps_exponentials
            and result != operands[<int>FIRST].data and result != operands[<int>SECOND].data):
        return False
    cdef Py_ssize_t size = job.entries.size * item_bytes(job.precision)
    return is_worth_streaming(job.rows.size * size * (3 if operands[<int>SECOND].data else 2),
                              result + offset(&job.rows, RESULT, job.rows.size // 2) + size // 2)


cdef inline void plan(RowJob* job) noexcept nogil:
    cdef Py_ssize_t rows = job.rows.size, entries = job.entries.size, line = job.rows.shape[0]
    cdef Py_ssize_t fitting = TILE_BYTES // (item_bytes(job.precision) * max(entries, 1))
    cdef Py_ssize_t short_row = SHORT_ROW if job.loops.find_peak else SHORT_ROW // 3
    job.interleaved = line >= 8 and entries > 0 and (
        distance(job.rows.strides[0][<int>FIRST]) < distance(job.entries.strides[0][<int>FIRST])
    )
    job.along = not job.interleaved and (rows < 8 or not 0 < entries <= short_row)
    # Within a line, rows are evenly spaced, so that they can stay where they are.
    job.run = line if job.along or job.interleaved and line >= 64 else rows
    cdef bint all_ready = find_ready(job)
    job.band, job.streaming = MOST_STEPS, may_stream(job)
    if job.interleaved:
        plan_interleaved(job, all_ready)
    else:
        job.panel_rows = min(job.run, min(max(fitting, 1), MOST_ALONG) if job.along
                             else min(max(fitting // LANES, 1) * LANES, MOST_ACROSS))
        job.run_body, job.panels_per_run = job.run, ceil_divide(job.run, job.panel_rows)
        job.piece_entries = MOST_STEPS * LANES
    job.panels = rows // job.run * job.panels_per_run
    cdef Py_ssize_t row_cost = entries + 4
    job.panels_per_task = max(1, task_size(rows * row_cost) // (job.panel_rows * row_cost))
    job.pieces = ceil_divide(entries, job.piece_entries) if entries > job.piece_entries else 1
    # An odd number of steps keeps the fields out of each other's sets of the cache.
    job.room = whole_steps(job.panel_rows * (LANES // 2 if job.along else 1)) | LANES
    job.buffer_bytes = buffer_bytes(job, LANES if all_ready and job.interleaved else job.panel_rows,
                                    min(entries, job.piece_entries))
