# What the kernels take. Each module lists its own by name in LOOPS, as the addresses of the float
# and the double version.

from libc.stdint cimport int64_t, uint32_t, uint64_t

cdef enum:
    MAX_ARRAYS = 6
    MAX_PARAMETERS = 4


# Reads its inputs and writes its outputs, which follow them in `arrays`. An output may be exactly
# an input. If the first output of a loss or a check is NULL, the loop returns its sum instead. If
# `streaming`, the outputs may skip the cache. One alone then starts on a line, and two on 16 bytes.
ctypedef double (*ElementLoop)(
    void** arrays, Py_ssize_t n, const double* parameters, bint streaming
) noexcept nogil

# The same, for a result that depends on each element's index. `first` is that of the first.
ctypedef void (*NumberedLoop)(
    void** arrays, Py_ssize_t n, const void* parameters, uint64_t first
) noexcept nogil


cdef struct Dropping:  # The parameters of dropout's loop.
    uint64_t seed
    uint32_t threshold  # An entry is dropped if its draw of 16 bits is below this.
    double scale


cdef struct Labelling:  # The parameters of the loop that weighs labels.
    double classes
    double ignored
    const double* class_weights  # May be NULL.

ctypedef void (*Convert)(const void* source, void* target, Py_ssize_t n) noexcept nogil
ctypedef double (*CountLabels)(
    const int64_t* labels, Py_ssize_t n, int64_t classes, int64_t ignored
) noexcept nogil


cdef inline double moderate_temperature() noexcept nogil:
    # Beyond this or its inverse, a score over the temperature may overflow or lose its digits.
    return 1e20


cdef struct View2D:  # Items in rows and columns. Strides are in bytes.
    char* data
    Py_ssize_t row_stride
    Py_ssize_t stride

ctypedef void (*Copy)(
    const View2D* source, const View2D* target, Py_ssize_t rows, Py_ssize_t columns, int itemsize,
    bint swap_bytes,
) noexcept nogil


# A row kernel makes up to three passes over each row, and keeps a state of some fields for it.

cdef enum:
    MAX_PASSES = 3
    MAX_LANES = 16
    MAX_ROW_PARAMETERS = 6

cdef enum:  # Views are the arrays with a value for each entry: three inputs, then three outputs.
    FIRST_OUTPUT = 3
    KEPT = 6  # What one pass leaves for the next. It may be the first output, or a ring of rows.
    VIEWS

cdef enum:  # Two fields belong to the engine. The kernel numbers its own from FIRST_FIELD.
    ROW_INPUT  # From an array with a value for each row, or 1.
    ROW_OUTPUT  # Goes to such an array, or is summed.
    FIRST_FIELD
    FIELDS = 13
    STATE_FIELDS = 3 * FIELDS  # The rest keep unfinished sums between bands.


cdef inline int count_bits(unsigned bits) noexcept nogil:
    cdef int count = 0
    while bits:
        bits, count = bits & bits - 1, count + 1
    return count


cdef struct Effects:  # What a pass touches, as one bit for each view or field.
    unsigned reads
    unsigned writes
    unsigned maxima  # Fields that become the largest of the row's terms...
    unsigned sums  # ...or their sum. The states of a row's pieces merge in the same way.
    bint may_stream


cdef struct Description:  # All that the engine knows of a kernel.
    int passes
    bint pipelines
    Effects effects[<int>MAX_PASSES]
    int short_row  # With fewer entries, transposing rows costs less than folding their lanes.
    bint keeps_subnormals
    bint reads_row_input
    bint takes_mask  # On horizontal rows of at least MAX_LANES entries, it can apply a mask itself.
    unsigned columns  # The inputs that are alike in every row. `absent` is their default: 0 or 1.
    int repeat_flag  # A field, or 0. The first pass is made again while it is not 0 in any row.
    double absent[<int>VIEWS]  # What an entry that is masked out holds, in each view.


# Some entries of some rows. If `horizontal`, a vector is neighbouring entries of one row, and a
# view's entries are contiguous. If not, it is one entry of neighbouring rows, which are contiguous
# and have room up to a multiple of MAX_LANES. An output may be exactly an input.
cdef struct Tile:
    View2D views[<int>VIEWS]
    View2D upcoming[<int>VIEWS]  # Where the next tile lies, for prefetching.
    View2D mask  # Bools, for a kernel that takes them. `data` is NULL if there are none.
    unsigned present  # A bit for each view that has an array. The others repeat the first.
    bint has_row_inputs
    bint repeats  # The first pass is being made again.
    bint horizontal
    bint has_ring  # KEPT has only `lag` rows, which are used in turn.
    bint whole  # It is not a piece of its rows.
    bint looks_ahead  # `upcoming` is set, and worth prefetching.
    bint streaming  # The first output's rows fill cache lines, and may skip the cache.
    Py_ssize_t first_row
    Py_ssize_t rows  # Where the rows end.
    Py_ssize_t first_entry  # Where the views start, in the whole row.
    Py_ssize_t entries
    int banded_sums  # A vertical pass with no more sums goes in bands. −1 if the state has no room.
    Py_ssize_t lag  # In a pipeline, how far each pass is behind the one before. Or a batch's rows.
    Py_ssize_t capacity  # The length of a field.
    const int64_t* indices  # One for each row, or NULL. Another thread may change them.
    const double* parameters
    bint* hint  # The kernel's own guess about the rows to come. It is False at first.
    void* kernel  # The RowKernel that it is given to.
    const void* table  # Any parameter that is no number, such as an array or a loop.


cdef enum:  # The stages that a call of a row kernel does, in this order.
    SWEEP = 1  # A pass over the tile. Both of these are shifted left by twice the pass's number.
    FINALIZE = 2  # What follows it, on the state alone.
    ALL_PASSES = 63
    # All passes in one loop, on horizontal rows. The first pass does the tile's rows, and each
    # other one lags. Those that it leaves out at the start must have been done.
    PIPELINE = 64
    DESCRIBE = 128  # `state` is a Description to fill in. Of the tile, it reads `present`,
    # `has_row_inputs` and `parameters`.

ctypedef void (*RowKernel)(void* state, const Tile* tile, int stage) noexcept nogil
