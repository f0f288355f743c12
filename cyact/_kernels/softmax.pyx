"""softmax, in three passes: the maximum, the exponentials with their sum, and the scaling."""

from cyact._kernels.interface cimport DESCRIBE, KEPT, Description, Tile
from cyact._kernels.row_kernel cimport run_passes
from cyact._kernels.row_pass cimport Pass, new_pass
from cyact._kernels.scores cimport (
    BIASED, PLAIN, SCALED, TEMPERED, Form, below_max, choose_form, describe_scores,
    ranking_pass, scoring_pass,
)
from cyact._kernels.softmax_family cimport OWN_FIELD, RESULT, SUM
from cyact._kernels.temperature cimport is_moderate, set_temperatures
from cyact._math.exponential cimport exp_of_negative
from cyact._simd.primitives cimport constant, real, real32, real64

cdef enum:
    SCALE = OWN_FIELD


cdef inline void exponentiate(
    real* entry, const real* row, real* term, const double* p
) noexcept nogil:
    entry[KEPT] = term[SUM] = exp_of_negative(below_max(entry, row, p))


cdef inline void invert(real* row, const double* p) noexcept nogil:
    row[SCALE] = constant(row[SUM], 1) / row[SUM]


cdef inline void scale(
    real* entry, const real* row, real* term, const double* p
) noexcept nogil:
    entry[RESULT] = entry[KEPT] * row[SCALE]


cdef inline void run(
    Form form, bint masks, real* state, const Tile* tile, int stage
) noexcept nogil:
    cdef Pass first = ranking_pass(state, form)
    cdef Pass second = scoring_pass(<void*>exponentiate[real], form, 1 << KEPT)
    second.sums, second.prefetches = 1 << SUM, True
    second.finalize, second.sets = <void*>invert[real], 1 << SCALE
    cdef Pass third = new_pass(<void*>scale[real], 1 << KEPT, 1 << RESULT)
    first.masked = second.masked = third.masked = masks
    first.horizontal = second.horizontal = third.horizontal = masks
    run_passes(first, second, third, state, tile, stage, tile.parameters)


# A function for each, since GCC gives up on one that holds them all.

cdef void plain(real* state, const Tile* tile, int stage) noexcept nogil:
    run(PLAIN, False, state, tile, stage)


cdef void tempered(real* state, const Tile* tile, int stage) noexcept nogil:
    run(TEMPERED, False, state, tile, stage)


cdef void biased(real* state, const Tile* tile, int stage) noexcept nogil:
    run(BIASED, False, state, tile, stage)


cdef void masked(real* state, const Tile* tile, int stage) noexcept nogil:
    run(SCALED, True, state, tile, stage)


cdef void softmax(real* state, const Tile* tile, int stage) noexcept nogil:
    cdef Form form = choose_form(state, tile, stage)
    if stage != DESCRIBE and tile.mask.data:  # Attention has a temperature too.
        if form == PLAIN:
            set_temperatures(state, tile, stage)
        masked(state, tile, stage)
    elif form == PLAIN:
        plain(state, tile, stage)
    elif form == TEMPERED:
        tempered(state, tile, stage)
    else:
        biased(state, tile, stage)
    if stage == DESCRIBE:
        describe_scores(<Description*>state, tile)
        (<Description*>state).takes_mask = form != BIASED and is_moderate(tile)


LOOPS = {"softmax": (<size_t><void*>softmax[real32], <size_t><void*>softmax[real64])}
