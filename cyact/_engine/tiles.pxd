from cyact._runtime.isa cimport SINGLE, Precision
from cyact._engine.iterator cimport MAX_OPERANDS, Operand, IterSpace
from cyact._kernels.interface cimport LANES, SETTINGS, RowLoops, Tile

cdef enum:  # A row operation's operands are the roles up to HESSIAN, then these, one value a row.
    LABELS = 5
    ROW_WEIGHTS
    ROW_RESULTS

cdef enum Filtering:
    UNFILTERED
    MASKED  # FILTER is `where`.
    WEIGHED  # SECOND is smoothed, or built from the labels. FILTER holds any class weights.


cdef struct RowJob:
    const RowLoops* loops  # Of each form, and once the job runs, of its own.
    Precision precision
    Filtering filtering
    Operand operands[<int>MAX_OPERANDS]
    double settings[<int>SETTINGS]
    double ignored_label
    const double* label_weights  # One for each class, or NULL.
    bint labels_suffice  # No label is ignored or weighted, so they can be used as they are.
    # The rest is the plan. A panel is some rows, and a piece is as much of them as fits in a tile.
    IterSpace rows
    IterSpace entries
    bint along
    bint interleaved  # Neighbours in memory belong to different rows.
    bint flush
    bint streaming
    unsigned ready  # A bit for each role whose array the passes can use where it is.
    Py_ssize_t room
    Py_ssize_t band
    Py_ssize_t panel_rows
    Py_ssize_t panels_per_run
    Py_ssize_t run
    Py_ssize_t run_body  # The rest of a run is a panel of its own.
    Py_ssize_t panels
    Py_ssize_t panels_per_task
    Py_ssize_t piece_entries
    Py_ssize_t pieces
    Py_ssize_t buffer_bytes
    Py_ssize_t worker_bytes
    int threads_per_panel
    char* memory
    double* totals  # One for each task, or NULL.


cdef Py_ssize_t buffer_bytes(
    const RowJob* job, Py_ssize_t rows, Py_ssize_t entries
) noexcept nogil
cdef void load_tile(
    const RowJob* job, Tile* tile, Py_ssize_t first_row, char* memory, unsigned roles
) noexcept nogil
cdef void exchange_labelled(
    const RowJob* job, const Tile* tile, int role, char* per_row
) noexcept nogil
cdef void store_tile(
    const RowJob* job, Tile* tile, Py_ssize_t first_row, char* memory
) noexcept nogil


cdef inline bint lies_ready(const RowJob* job, const Tile* tile, int role) noexcept nogil:
    return job.ready >> role & 1 and (tile.entries >= LANES if job.along else not tile.rows % LANES)


cdef inline double read(const RowJob* job, const char* values, Py_ssize_t row) noexcept nogil:
    return (<const float*>values)[row] if job.precision == SINGLE else (<const double*>values)[row]


cdef inline void write(const RowJob* job, char* values, Py_ssize_t row, double x) noexcept nogil:
    if job.precision == SINGLE:
        (<float*>values)[row] = <float>x
    else:
        (<double*>values)[row] = x


cdef inline void fill(const RowJob* job, char* values, Py_ssize_t rows, double x) noexcept nogil:
    cdef Precision precision = job.precision
    cdef Py_ssize_t row
    for row in range(rows):
        if precision == SINGLE:
            (<float*>values)[row] = <float>x
        else:
            (<double*>values)[row] = x
