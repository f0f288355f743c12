# cython: cdivision=True, boundscheck=False, wraparound=False
# The scores z that softmax and its logarithms start from. A kernel is compiled for each form.

from libc.math cimport INFINITY

from cyact._kernels.interface cimport Description, Tile
from cyact._kernels.row_pass cimport VARIANT, Pass, new_pass
from cyact._kernels.softmax_family cimport MAX, X
from cyact._kernels.temperature cimport (
    INVERSE_TEMPERATURE, PRESCALE, describe_temperature, is_tempered, set_temperatures, tempered,
)
from cyact._simd.primitives cimport mul_add, real

cdef enum:  # Views.
    BIAS = X + 1

cdef enum Form:  # It is the passes' variant.
    PLAIN
    TEMPERED
    SCALED  # The same, for softmax alone and a temperature that is not extreme.
    SHIFTED  # x + bias
    BIASED  # x / temperature + bias, for a temperature that is not tiny.


cdef inline Form choose_form(real* state, const Tile* tile, int stage) noexcept nogil:
    if not (tile.present >> BIAS & 1 or is_tempered(tile)):
        return PLAIN
    set_temperatures(state, tile, stage)
    return BIASED if tile.present >> BIAS & 1 else TEMPERED


cdef inline Pass scoring_pass(void* step, Form form, unsigned writes) noexcept nogil:
    cdef Pass result = new_pass(step, 1 << X | (form >= SHIFTED) << BIAS, writes)
    result.variant = form
    return result


cdef inline real ranked(const real* entry, const real* row, const double* p) noexcept nogil:
    # What the maximum is taken of: z, or without a bias x, whose differences are exact.
    if p[VARIANT] == <int>BIASED:
        return mul_add(entry[X], row[PRESCALE] * row[INVERSE_TEMPERATURE], entry[BIAS])
    return entry[X] + entry[BIAS] if p[VARIANT] == <int>SHIFTED else entry[X]


cdef inline real below_max(const real* entry, const real* row, const double* p) noexcept nogil:
    # z − max z
    if p[VARIANT] == <int>TEMPERED:
        return tempered(entry[X], row[MAX], row)
    if p[VARIANT] == <int>SCALED:
        return (entry[X] - row[MAX]) * (row[PRESCALE] * row[INVERSE_TEMPERATURE])
    return ranked(entry, row, p) - row[MAX]


cdef inline void rank(real* entry, const real* row, real* term, const double* p) noexcept nogil:
    term[MAX] = ranked(entry, row, p)


cdef inline Pass ranking_pass(real* like, Form form) noexcept nogil:
    cdef Pass result = scoring_pass(<void*>rank[real], form, 0)
    result.maxima = 1 << MAX
    return result


cdef inline void describe_scores(Description* description, const Tile* tile) noexcept nogil:
    describe_temperature(description, tile)
    description.absent[X] = -INFINITY
