"""What the row engine does to a tile for any kernel: masking, and sums across rows."""

from cyact._kernels.interface cimport FIRST_OUTPUT, Tile
from cyact._kernels.row_kernel cimport run_passes
from cyact._kernels.row_pass cimport new_pass, no_pass
from cyact._math.arithmetic cimport equals, is_finite
from cyact._simd.memory cimport item_size, zero_of
from cyact._simd.primitives cimport constant, load, real, real32, real64, select, store, zero_unless


cdef inline void replace_absent(
    real* entry, const real* row, real* term, const double* p
) noexcept nogil:
    entry[FIRST_OUTPUT] = select(equals(entry[1], 0), constant(entry[0], p[0]), entry[0])


cdef void apply_mask(real* state, const Tile* tile, int stage) noexcept nogil:
    # A RowKernel that copies the first view, with its parameter where the second is 0.
    run_passes(new_pass(<void*>replace_absent[real], 0b11, 1 << FIRST_OUTPUT), no_pass(), no_pass(),
               state, tile, stage, tile.parameters)


cdef void carry(real* terms, char* totals, char* lost, Py_ssize_t n) noexcept nogil:
    # Adds terms to totals by Kahan's summation, and clears them. All have room for whole vectors.
    cdef real zero = zero_of(terms), term, before, after
    cdef Py_ssize_t at = 0
    while at < n * item_size(zero):
        term, before = load(zero, <char*>terms + at), load(zero, totals + at)
        after = before + term
        term = zero_unless(is_finite(after), term - (after - before))
        store(lost + at, load(zero, lost + at) + term)
        store(totals + at, after)
        store(<char*>terms + at, zero)
        at += sizeof(real)


LOOPS = {
    "apply_mask": (<size_t><void*>apply_mask[real32], <size_t><void*>apply_mask[real64]),
    "carry": (<size_t><void*>carry[real32], <size_t><void*>carry[real64]),
}
