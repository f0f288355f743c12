# cython: cdivision=True, boundscheck=False, wraparound=False
# What the softmax family's backward kernels share: the choice among their forms.

from cyact._kernels.interface cimport DESCRIBE, Description, RowKernel, Tile
from cyact._kernels.row_pass cimport Pass
from cyact._kernels.row_shortcut cimport after_care, describe_care
from cyact._kernels.temperature cimport describe_temperature, is_tempered, set_temperatures
from cyact._simd.primitives cimport real


cdef inline void run_forms(
    RowKernel tempered, RowKernel untempered, RowKernel careful, Pass careful_pass, int flag,
    real* state, const Tile* tile, int stage,
) noexcept nogil:
    # `careful` makes the first pass alone, for rows whose field `flag` is not 0.
    if is_tempered(tile):
        set_temperatures(state, tile, stage)
    stage = after_care(careful, state, tile, stage)
    if stage and is_tempered(tile):
        tempered(state, tile, stage)
    elif stage:
        untempered(state, tile, stage)
    if stage == DESCRIBE:
        describe_temperature(<Description*>state, tile)
        describe_care(careful_pass, flag, <Description*>state)
        (<Description*>state).is_light = True
