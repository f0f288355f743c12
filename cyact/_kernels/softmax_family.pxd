# cython: cdivision=True, boundscheck=False, wraparound=False
# What the softmax family shares: the row's maximum, the temperature, and log Σ e^z.

from libc.string cimport memset

from cyact._kernels.interface cimport (
    DESCRIBE, FIRST_FIELD, FIRST_OUTPUT, MAX_ROW_PARAMETERS, Description, Tile,
)
from cyact._kernels.row_pass cimport Pass, new_pass
from cyact._math.arithmetic cimport at_least, by_precision, plus, times
from cyact._simd.primitives cimport constant, mul_add, real

cdef enum:  # Views.
    X = 0
    RESULT = FIRST_OUTPUT

cdef enum:  # Fields.
    MAX = FIRST_FIELD
    SUM  # Σ e^(x − MAX). For a logarithm it leaves out some terms that are 1...
    ONES  # ...which are counted here.
    OWN_FIELD

cdef enum:  # The steps' parameters. 1 / temperature is their product, and no factor overflows.
    PRESCALE
    INVERSE_TEMPERATURE
    POSTSCALE


cdef inline void take_x(real* entry, const real* row, real* term, const double* p) noexcept nogil:
    term[MAX] = entry[X]


cdef inline Pass max_pass(real* like) noexcept nogil:
    cdef Pass result = new_pass(<void*>take_x[real], 1 << X, 0)
    result.maxima = 1 << MAX
    return result


cdef inline real rest_of_sum(const real* row) noexcept nogil:
    # The sum less the maximum's own 1. An empty row has none.
    return row[SUM] + at_least(plus(row[ONES], -1), 0)


cdef inline bint is_tempered(real like, const Tile* tile, double* p) noexcept nogil:
    # Sets the steps' parameters from the kernel's one, the temperature.
    cdef double limit = by_precision(like, 1e36, 1e300), temperature = tile.parameters[0], part
    memset(p, 0, MAX_ROW_PARAMETERS * sizeof(double))
    if temperature == 1:
        return False
    p[PRESCALE] = 0.5 if temperature > 1 else 1
    temperature *= p[PRESCALE]
    part = min(max(temperature, 1 / limit), limit)
    p[INVERSE_TEMPERATURE] = 1 / part
    p[POSTSCALE] = min(max(part / temperature, 1 / limit), limit)
    return True


cdef inline real tempered(real x, real row_max, const double* p) noexcept nogil:
    # (x − row_max) / temperature
    cdef real difference = mul_add(x, constant(x, p[PRESCALE]),
                                   times(row_max, -p[PRESCALE]))
    return times(times(difference, p[INVERSE_TEMPERATURE]), p[POSTSCALE])


cdef inline real over_temperature(real x, const double* p) noexcept nogil:
    return times(times(x, p[PRESCALE] * p[INVERSE_TEMPERATURE]), p[POSTSCALE])


cdef inline void describe_family(
    void* state, const Tile* tile, int stage, double absent_input, double absent_result
) noexcept nogil:
    cdef Description* description = <Description*>state
    if stage == DESCRIBE:
        description.absent[X], description.absent[RESULT] = absent_input, absent_result
        # A tiny temperature turns subnormal differences into large ones.
        description.keeps_subnormals = tile.parameters[0] < 1e-20
