# What the inner loops take. Each instruction set's module lists its loops by name in LOOPS, as
# the addresses of the float and the double version.

cdef enum:
    LANES = 16  # Loops take this many values a step on every CPU, so sums add in one order.
    MOST_ARRAYS = 6
    MOST_PARAMETERS = 4
    WIDEST = 256  # The most rows in a tile.


# Reads its inputs and writes its outputs, which follow them in `arrays`. n is a multiple of LANES,
# or for half types of twice that. An output may be exactly an input. If `streaming`, a sole output
# is aligned and may skip the cache.
ctypedef void (*ElementLoop)(
    void** arrays, Py_ssize_t n, const double* parameters, bint streaming
) noexcept nogil


cdef struct Labelling:  # The parameters of the loops over labels.
    double classes
    double ignored
    const double* class_weights  # May be NULL.

ctypedef void (*Convert)(const void* source, void* target, Py_ssize_t n) noexcept nogil
ctypedef double (*Total)(const void* values, Py_ssize_t n) noexcept nogil


cdef struct Grid:  # Items in rows and columns. Strides are in bytes.
    char* data
    Py_ssize_t row_stride
    Py_ssize_t stride

ctypedef void (*Copy)(
    Grid source, Grid target, Py_ssize_t rows, Py_ssize_t columns, int itemsize, bint swap_bytes
) noexcept nogil


cdef enum Role:  # The arrays of a row operation that have a value for each entry.
    FIRST  # x, y or the scores
    SECOND  # grad or the target
    FILTER  # `where`, or the class weights
    RESULT
    HESSIAN
    SOURCE  # What a filter reads.
    ROLES


cdef enum Field:  # The state of a row operation. Each field has WIDEST values, one for each row.
    PEAK  # The largest entry.
    SUM  # The main sum. For logarithms it leaves out the entries equal to the peak...
    PEAKS  # ...which are counted here.
    COST  # The label's score, or Σ target·(peak − score).
    MASS  # Σ target
    MASS_OFF_PEAK
    WEIGHT  # The row's sample weight, or prelu's alpha.
    ROW_RESULT
    LOG_TOTAL
    INVERSE  # The probability at the peak...
    COMPLEMENT  # ...and 1 minus that, without cancellation.
    SCALE
    FIELDS


cdef enum Setting:  # Indices into a row operation's parameters.
    # (x − peak) / temperature is (x·SHRINK − peak·SHRINK)·HEAT·MORE_HEAT, so nothing overflows.
    SHRINK
    HEAT
    MORE_HEAT
    GRADIENT_SCALE
    TARGET_SCALE  # Label smoothing turns y into y·TARGET_SCALE + TARGET_FLOOR.
    TARGET_FLOOR
    SETTINGS


cdef struct Strip:  # Where one array's part of a tile lies. Pitches are bytes between groups.
    char* body
    Py_ssize_t body_pitch
    Py_ssize_t step_bytes
    char* tail  # The last step, if it had to be padded.
    Py_ssize_t tail_pitch


# Some entries of some rows, as groups of LANES lanes that each take `steps` steps. If `along`, a
# group is one row and a step is LANES of its entries. If not, a group is LANES rows side by side
# and a step is one entry of each.
cdef struct Tile:
    Strip strips[<int>ROLES]
    bint along
    Py_ssize_t rows
    Py_ssize_t groups
    Py_ssize_t steps
    Py_ssize_t body_steps
    Py_ssize_t first_entry
    Py_ssize_t entries
    Grid upcoming[2]  # The next tile's FIRST and SECOND, by group and step, for prefetching.
    const Py_ssize_t* labels  # Passes trust none to be in range: another thread may change them.
    const double* settings

ctypedef void (*Pass)(const Tile* tile, void* state) noexcept nogil
ctypedef void (*Filter)(const Tile* tile, void* state, Role role, double fill) noexcept nogil


cdef struct RowLoops:  # The passes of a row operation, in order.
    Pass find_peak  # May be NULL.
    Pass add_up  # Fills `sums` fields, from SUM on.
    Pass settle  # Works on the state alone.
    Pass write
    int sums
    bint keeps_exponentials  # add_up leaves them in RESULT, for `write` to scale.
    double absent  # The value of FIRST that counts for nothing.
    double absent_result
