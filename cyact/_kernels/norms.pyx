"""layer_norm (Ba, Kiros and Hinton, 2016) and rms_norm (Zhang and Sennrich, 2019).

Each has two passes: the row's moments, and the scaling.
"""

from cyact._kernels.interface cimport DESCRIBE, FIRST_OUTPUT, MAX_ROW_PARAMETERS, Description, Tile
from cyact._kernels.norm_family cimport (
    CENTRED, REPEAT_FLAG, X, as_parameters, moments_pass, normalised,
)
from cyact._kernels.row_kernel cimport describe_as_cheap, run_passes
from cyact._kernels.row_pass cimport Pass, new_pass, no_pass
from cyact._simd.primitives cimport mul_add, real, real32, real64

cdef enum:  # Views.
    WEIGHT = X + 1
    BIAS
    RESULT = FIRST_OUTPUT


cdef inline void scale(real* entry, const real* row, real* term, const double* p) noexcept nogil:
    cdef real r = normalised(entry, row, p)
    entry[RESULT] = mul_add(r, entry[WEIGHT], entry[BIAS]) if p[CENTRED] else r * entry[WEIGHT]


cdef inline void run(bint centred, real* state, const Tile* tile, int stage) noexcept nogil:
    cdef double[<int>MAX_ROW_PARAMETERS] p
    cdef unsigned columns = 1 << WEIGHT | centred << BIAS
    cdef Pass second = new_pass(<void*>scale[real], 1 << X | columns, 1 << RESULT)
    second.columns, second.prefetches, second.may_stream = columns, True, True
    second.variant = centred
    run_passes(moments_pass(state, centred), second, no_pass(), state, tile, stage,
               as_parameters(tile, &p[0]))
    if stage == DESCRIBE:
        describe_as_cheap(state)
        (<Description*>state).repeat_flag, (<Description*>state).absent[WEIGHT] = REPEAT_FLAG, 1


cdef void layer_norm(real* state, const Tile* tile, int stage) noexcept nogil:
    run(True, state, tile, stage)


cdef void rms_norm(real* state, const Tile* tile, int stage) noexcept nogil:
    run(False, state, tile, stage)


LOOPS = {
    "layer_norm": (<size_t><void*>layer_norm[real32], <size_t><void*>layer_norm[real64]),
    "rms_norm": (<size_t><void*>rms_norm[real32], <size_t><void*>rms_norm[real64]),
}
