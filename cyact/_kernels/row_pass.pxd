# cython: cdivision=True, boundscheck=False, wraparound=False
# One pass of a row kernel, as the kernel states it.
#
# A pass's `step` sees one vector of each view in `entry`, and the row's fields in `row`. It puts
# results in `entry`, and in `term` whatever is to be gathered into a field. Its `finalize` then
# derives more fields. Neither can tell whether a vector runs along one row or across many.
# These are arrays and not structs, since Cython cannot fuse a struct's members.

from cyact._kernels.interface cimport MAX_ROW_PARAMETERS, VIEWS, Tile
from cyact._simd.memory cimport item_size, zero_of
from cyact._simd.primitives cimport real, real32, real64

cdef enum:
    POSITION = VIEWS  # In `entry`, after the views: the entry's place in the tile.
    VARIANT = MAX_ROW_PARAMETERS  # In `p`, after the parameters: the pass's own `variant`.

ctypedef void (*Step32)(
    real32* entry, const real32* row, real32* term, const double* p
) noexcept nogil
ctypedef void (*Step64)(
    real64* entry, const real64* row, real64* term, const double* p
) noexcept nogil
ctypedef void (*Finalize32)(real32* row, const double* p) noexcept nogil
ctypedef void (*Finalize64)(real64* row, const double* p) noexcept nogil
# Scalar work on some rows of a tile.
ctypedef void (*Hook)(
    void* state, const Tile* tile, Py_ssize_t start, Py_ssize_t end
) noexcept nogil


cdef struct Pass:  # Each `unsigned` has a bit for each view or field.
    void* step
    unsigned reads
    unsigned writes
    unsigned maxima
    unsigned sums  # Compensated.
    unsigned picks  # Sums that need no compensation, as all terms but one are 0.
    # A sum of terms up to 1 that keeps the digits of the small ones. Each lane holds back its
    # largest term. If that is 1, it is counted in the next field, and not added.
    unsigned sums_excluding_max
    bint prefetches  # It computes for so long that the next tile can arrive meanwhile.
    unsigned prefetched_elsewhere  # The views that another pass sees to.
    bint may_stream  # It is the last, and no pass reads the first output.
    bint in_batches  # For a first pass: the kernel is to have no pipeline.
    void* finalize
    unsigned sets
    Hook before_step
    Hook after_step
    Hook before_finalize
    Hook after_finalize
    unsigned columns  # Of the views that it reads, those that are the same in every row.
    unsigned optional  # Of those that it writes, the ones that a call may leave out.
    bint horizontal  # It only ever gets such tiles, as one that sums across rows or is masked does.
    bint masked  # Where the tile's mask is False, terms count for nothing and results are 0.
    # Its step adds to `term` for sums and picks, and so can fuse a product in. Sums are then
    # compensated after sixteen vectors, not four.
    bint accumulates
    bint stores_at_once  # Otherwise four steps' results are held, so that they can be interleaved.
    int variant  # The compiler knows it, so a step or a finalize may branch on it for nothing.


cdef inline Pass new_pass(void* step, unsigned reads, unsigned writes) noexcept nogil:
    return Pass(
        step, reads, writes, 0, 0, 0, 0, False, 0, False, False, NULL, 0, NULL, NULL, NULL, NULL,
        0, 0, False, False, False, False, 0,
    )


cdef inline Pass no_pass() noexcept nogil:
    return new_pass(NULL, 0, 0)


cdef inline const double* with_variant(Pass p, const double* given, double* own) noexcept nogil:
    cdef int k
    for k in range(<int>MAX_ROW_PARAMETERS):
        own[k] = given[k]
    own[<int>VARIANT] = p.variant
    return own


cdef inline char* field(
    const real* state, const Tile* tile, int name, Py_ssize_t row
) noexcept nogil:
    return <char*>state + (name * tile.capacity + row) * item_size(zero_of(state))


cdef inline unsigned compensated(Pass p) noexcept nogil:
    return p.sums | p.sums_excluding_max


cdef inline unsigned all_sums(Pass p) noexcept nogil:
    return compensated(p) | p.picks | p.sums_excluding_max << 1
