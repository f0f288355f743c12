# cython: cdivision=True, boundscheck=False, wraparound=False
# The softmax family's temperature: the kernel's one parameter, or else each row's input.

from cyact._kernels.interface cimport (
    FIELDS, FINALIZE, PIPELINE, ROW_INPUT, SWEEP, Description, Tile, moderate_temperature,
)
from cyact._kernels.row_pass cimport field
from cyact._math.arithmetic cimport by_precision, clamp, is_above, largest
from cyact._simd.memory cimport lanes, zero_of
from cyact._simd.primitives cimport absolute, constant, load, mul_add, real, select, store

cdef enum:  # The last fields. 1 / temperature is their product, and no factor overflows.
    PRESCALE = FIELDS - 3
    INVERSE_TEMPERATURE
    POSTSCALE


cdef inline void factors_of_number(double temperature, real* factors) noexcept nogil:
    # It may lie beyond the range of a float.
    cdef real like = zero_of(factors)
    cdef double limit = by_precision(like, 1e37, 1e307), prescale = 0.5 if temperature > 1 else 1
    cdef double part = min(max(temperature * prescale, 1 / limit), limit)
    cdef double postscale = min(max(part / abs(temperature * prescale), 1 / limit), largest(like))
    factors[0], factors[1] = constant(like, prescale), constant(like, 1 / part)
    factors[2] = constant(like, postscale)


cdef inline void factors_of_rows(real temperature, real* factors) noexcept nogil:
    cdef real one = constant(temperature, 1)
    cdef double limit = by_precision(one, 1e37, 1e307)
    factors[0] = select(is_above(temperature, 1), constant(one, 0.5), one)
    cdef real part = clamp(temperature * factors[0], 1 / limit, limit)
    factors[1] = one / part
    factors[2] = clamp(part / (absolute(temperature) * factors[0]), 1 / limit, largest(one))


cdef inline bint is_tempered(const Tile* tile) noexcept nogil:
    return tile.has_row_inputs or tile.parameters[0] != 1


cdef inline void set_temperatures(real* state, const Tile* tile, int stage) noexcept nogil:
    # For the rows on which this stage makes the first pass.
    cdef real like = zero_of(state)
    cdef real[3] factors
    cdef Py_ssize_t row = tile.first_row
    cdef int k
    if not stage & (SWEEP | FINALIZE | PIPELINE):
        return
    factors_of_number(tile.parameters[0], &factors[0])
    while row < tile.rows:
        if tile.has_row_inputs:
            factors_of_rows(load(like, field(state, tile, ROW_INPUT, row)), &factors[0])
        for k in range(3):
            store(field(state, tile, PRESCALE + k, row), factors[k])
        row += lanes(like)


cdef inline bint is_moderate(const Tile* tile) noexcept nogil:
    # Beside rows' own temperatures the parameter is 1 if they all are, and otherwise 0.
    return 1 / moderate_temperature() <= tile.parameters[0] <= moderate_temperature()


cdef inline void describe_temperature(Description* description, const Tile* tile) noexcept nogil:
    # A tiny one turns subnormal differences into large ones.
    description.keeps_subnormals = not is_moderate(tile)


cdef inline real tempered(real x, real row_max, const real* row) noexcept nogil:
    # (x − row_max) / temperature
    cdef real difference = mul_add(x, row[PRESCALE], -row_max * row[PRESCALE])
    return difference * row[INVERSE_TEMPERATURE] * row[POSTSCALE]


cdef inline real over_temperature(real x, const real* row) noexcept nogil:
    return x * (row[PRESCALE] * row[INVERSE_TEMPERATURE]) * row[POSTSCALE]
