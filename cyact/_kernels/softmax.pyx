"""softmax, in three passes: the maximum, the exponentials with their sum, and the scaling."""

from libc.math cimport INFINITY

from cyact._kernels.interface cimport KEPT, MAX_ROW_PARAMETERS, Tile
from cyact._kernels.row_kernel cimport run_passes
from cyact._kernels.row_pass cimport Pass, new_pass
from cyact._kernels.softmax_family cimport (
    MAX, OWN_FIELD, RESULT, SUM, X, describe_family, is_tempered, max_pass, tempered,
)
from cyact._math.exponential cimport exp_of_negative
from cyact._simd.memory cimport zero_of
from cyact._simd.primitives cimport constant, real, real32, real64

cdef enum:
    SCALE = OWN_FIELD


cdef inline void exponentiate(
    real* entry, const real* row, real* term, const double* p
) noexcept nogil:
    entry[KEPT] = term[SUM] = exp_of_negative(entry[X] - row[MAX])


cdef inline void exponentiate_tempered(
    real* entry, const real* row, real* term, const double* p
) noexcept nogil:
    entry[KEPT] = term[SUM] = exp_of_negative(tempered(entry[X], row[MAX], p))


cdef inline void invert(real* row, const double* p) noexcept nogil:
    row[SCALE] = constant(row[SUM], 1) / row[SUM]


cdef inline void scale(
    real* entry, const real* row, real* term, const double* p
) noexcept nogil:
    entry[RESULT] = entry[KEPT] * row[SCALE]


cdef inline void run(
    void* second_step, real* state, const Tile* tile, int stage, const double* p
) noexcept nogil:
    cdef Pass second = new_pass(second_step, 1 << X, 1 << KEPT)
    second.sums, second.prefetches = 1 << SUM, True
    second.finalize, second.sets = <void*>invert[real], 1 << SCALE
    cdef Pass third = new_pass(<void*>scale[real], 1 << KEPT, 1 << RESULT)
    run_passes(max_pass(state), second, third, state, tile, stage, p)


cdef void softmax(real* state, const Tile* tile, int stage) noexcept nogil:
    cdef double[<int>MAX_ROW_PARAMETERS] p
    if is_tempered(zero_of(state), tile, &p[0]):
        run(<void*>exponentiate_tempered[real], state, tile, stage, &p[0])
    else:
        run(<void*>exponentiate[real], state, tile, stage, &p[0])
    describe_family(state, tile, stage, -INFINITY, 0)


LOOPS = {"softmax": (<size_t><void*>softmax[real32], <size_t><void*>softmax[real64])}
