# What the inner loops take. Each instruction set's module lists its loops by name in LOOPS, as
# the addresses of the float and the double version.

from libc.stdint cimport int64_t

cdef enum:
    LANES = 16  # Loops take this many values a step on every CPU, so sums add in one order.
    MOST_ARRAYS = 6
    MOST_PARAMETERS = 4


# Reads its inputs and writes its outputs, which follow them in `arrays`. n is a multiple of LANES,
# or for half types of twice that. An output may be exactly an input. If the first output of a loss
# or a check is NULL, the loop returns its sum instead. If `streaming`, outputs may skip the cache:
# a sole one is aligned to 32 bytes, and several to 16.
ctypedef double (*ElementLoop)(
    void** arrays, Py_ssize_t n, const double* parameters, bint streaming
) noexcept nogil


cdef struct Labelling:  # The parameters of the loop that weighs labels.
    double classes
    double ignored
    const double* class_weights  # May be NULL.

# An activation's form for one element. The result takes the place of the first input.
ctypedef void (*OfNumbers)(void* inputs, const double* parameters) noexcept nogil
ctypedef void (*Convert)(const void* source, void* target, Py_ssize_t n) noexcept nogil
ctypedef double (*Total)(const void* values, Py_ssize_t n) noexcept nogil
ctypedef double (*CountLabels)(
    const int64_t* labels, Py_ssize_t n, int64_t classes, int64_t ignored
) noexcept nogil


cdef struct Grid:  # Items in rows and columns. Strides are in bytes.
    char* data
    Py_ssize_t row_stride
    Py_ssize_t stride

ctypedef void (*Copy)(
    const Grid* source, const Grid* target, Py_ssize_t rows, Py_ssize_t columns, int itemsize,
    bint swap_bytes,
) noexcept nogil


cdef enum Role:  # The arrays of a row operation that have a value for each entry.
    FIRST  # x, y or the scores
    SECOND  # grad or the target
    FILTER  # `where`, or the class weights
    RESULT
    HESSIAN
    ROLES


cdef enum Field:  # The state of a row operation. Each field has a value for each row.
    PEAK  # The largest entry.
    SUM  # The main sum. For logarithms it leaves out a peak's 1 in some lanes...
    PEAKS  # ...which are counted here.
    COST  # The label's score, or Σ target·(peak − score). Once settled, the gradient there.
    MASS  # Σ target
    MASS_OFF_PEAK
    WEIGHT  # The row's sample weight, or prelu's alpha.
    ROW_RESULT
    LOG_TOTAL
    INVERSE  # The probability at the peak...
    COMPLEMENT  # ...and 1 minus that, without cancellation.
    SCALE
    TARGET_WEIGHT
    SAVED  # From here on a pass keeps its lanes, in two fields for each sum.
    FIELDS = SAVED + 10


cdef enum Setting:  # Indices into a row operation's parameters.
    # (x − peak) / temperature is (x·SHRINK − peak·SHRINK)·HEAT·MORE_HEAT, so nothing overflows.
    SHRINK
    HEAT
    MORE_HEAT
    GRADIENT_SCALE
    TARGET_SCALE  # Label smoothing turns y into y·TARGET_SCALE + TARGET_FLOOR.
    TARGET_FLOOR
    SETTINGS


# Some entries of some rows. If `along`, the lanes of a step are LANES entries of one row, and a
# grid's entries are contiguous. If not, they are one entry of LANES rows, and its rows are.
# Either way a grid has room for a whole step.
cdef struct Tile:
    Grid grids[<int>ROLES]
    Grid upcoming[<int>ROLES]  # Where the next tile lies, for prefetching.
    bint along
    bint streaming  # RESULT is aligned whole steps, and a pass that only writes it skips the cache.
    Py_ssize_t rows
    Py_ssize_t room  # The length of a field: whole steps, and if `along`, half a step for each row.
    Py_ssize_t first_entry
    Py_ssize_t entries
    Py_ssize_t band  # Across rows, a pass does this many entries of every row before it goes on.
    const Py_ssize_t* labels  # Trust none to be in range: another thread may change them.
    const double* settings
    double absent  # What a mask puts in the place of an entry.

ctypedef void (*Pass)(const Tile* tile, void* state) noexcept nogil


cdef enum Form:  # A row operation is a RowLoops for each of these.
    REDUCED  # Only a value for each row.
    USUAL
    EXTENDED  # With a temperature, or a Hessian.
    FORMS


cdef struct RowLoops:  # The passes, in order.
    Pass find_peak  # May be NULL.
    Pass add_up  # Fills `sums` fields, from SUM on.
    Pass settle  # Works on the state alone. May be NULL.
    Pass write  # NULL if there are no results, or add_up has written them.
    int sums
    bint weighted  # It reads WEIGHT.
    bint labelled  # COST is read from FIRST at the label, and written to RESULT there.
    bint keeps_exponentials  # add_up leaves them in RESULT, for `write` to scale.
    double absent  # The value of FIRST that counts for nothing.
    double absent_result
