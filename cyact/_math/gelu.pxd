# cython: language_level=3, cdivision=True, boundscheck=False, wraparound=False
# GELU and its tanh approximation. Their exponents reach −700, so these are never rounded whole.
# Each is max(x, 0) less a tail that depends on a = |x|, and the slopes at ±a add up to 1.
# Over all floats, values are within 3.94 ULP, and slopes away from their zero within 5.17.

from cyact._math.arithmetic cimport (
    add_multiple, affine, at_least, at_most, by_precision, cancelling_mul_add, dominant_mul_add,
    floored_square, horner, is_above, is_below, one_minus, plus, times,
)
from cyact._math.exponential cimport (
    as_exponent, magic_bias, minus_ln2_high, minus_ln2_low, plus_unscaled, unscaled,
)
from cyact._math.polynomials cimport bell_poly, cubic_coth_poly, exp2_poly, hazard_excess
from cyact._math.tables cimport GELU, GELU_SLOPE, GELU_TANH, GELU_TANH_SLOPE
from cyact._simd.primitives cimport (
    HAS_FMA, TABLE_BYTES, absolute, constant, flushed, ldexp, lookup, min_magnitude, mul_add,
    past_nearest_half, real, real32, select,
)


cdef inline real add_tail(
    real total, real factor, real a, const float (*table)[32], int degree
) noexcept nogil:
    # total + factor·tail(a), by a piecewise polynomial for the tail's logarithm, with no division.
    # For a = k/2 + d, the tail is 2^−40·table[0][k]·2^(table[1][k]·d + table[2][k]·d² + ...).
    cdef real index = plus(a, 6291456.0)
    cdef real d = past_nearest_half(a)
    cdef real slope = lookup(table[1], index)
    cdef real curve = lookup(table[degree], index)
    if degree == 5:
        curve = mul_add(curve, d, lookup(table[4], index))
    curve = mul_add(mul_add(curve, d, lookup(table[3], index)), d, lookup(table[2], index))
    cdef real n = plus(horner(d, slope, 12582912.0), -12582912.0)
    cdef real r = mul_add(d * d, curve, mul_add(d, slope, -n))
    return mul_add(ldexp(factor * lookup(table[0], index), n),
                   horner(exp2_poly(r), r, 9.094947017729282e-13), total)


cdef inline real value_by_table(
    real x, double top, const float (*table)[32], int degree
) noexcept nogil:
    cdef real a = min_magnitude(x, constant(x, top))
    return add_tail(at_least(x, -0.0), flushed(a), a, table, degree)


cdef inline real slope_by_table(
    real x, double top, double zero, const float (*table)[32], int degree
) noexcept nogil:
    # The slope at −a crosses 0 at a = zero, so the table is for its quotient by a − zero.
    cdef real a = at_most(absolute(x), top)
    cdef real left = add_tail(constant(x, -0.0), plus(a, -zero), a, table, degree)
    return select(is_above(x, 0), one_minus(left), left)


cdef inline real with_scaled_tail(real x, real tail) noexcept nogil:
    cdef real result = add_multiple(at_least(x, -0.0), tail, 0.0000152587890625)
    if HAS_FMA:
        return result
    return select(is_below(absolute(x), 1e-30), times(x, 0.5), result)  # The tail may underflow.


cdef inline real with_scaled_slope(real x, real slope) noexcept nogil:
    return select(is_above(x, 0), affine(slope, -0.0000152587890625, 1), unscaled(slope))


cdef inline real bell_distance(real x) noexcept nogil:
    # a, up to where the scaled bell is exactly 0.
    return flushed(at_most(absolute(x), by_precision(x, 14.029, 37.934)))


cdef inline real scaled_bell(real factor, real a) noexcept nogil:
    # factor·exp(−a²/2) / 2. It is a² that is reduced, to r = a² + 2n·ln 2.
    cdef real index = affine(a * a, -0.7213475204444817, magic_bias(a, 15))
    cdef real n = plus(index, -magic_bias(a, 15))
    cdef real r = add_multiple(cancelling_mul_add(a, a, times(n, -2 * minus_ln2_high(a))), n,
                               -2 * minus_ln2_low(a))
    return mul_add(factor * r, bell_poly(r), factor) * as_exponent(index)


cdef inline real hazard(real a) noexcept nogil:
    # exp(−a²/2) / 2Φ(−a), the normal hazard rate over its value at 0. It is a line plus a rational
    # function, which is under a fifth of it, so that function's rounding counts for little.
    return dominant_mul_add(a, constant(a, 1.2533141373155003), horner(hazard_excess(a), a, 1))


cdef inline real gelu(real x) noexcept nogil:
    # The tail is −a·Φ(−a).
    if TABLE_BYTES == 128 and real is real32:
        return value_by_table(x, 14.7, GELU, 4)
    cdef real a = bell_distance(x)
    return with_scaled_tail(x, -scaled_bell(a / hazard(a), a))


cdef inline real gelu_derivative(real x) noexcept nogil:
    # The slope at −a is Φ(−a) − a·exp(−a²/2) / √(2π).
    if TABLE_BYTES == 128 and real is real32:
        return slope_by_table(x, 14.74, 0.7517915246935645, GELU_SLOPE, 4)
    cdef real a = bell_distance(x)
    cdef real factor = add_multiple(constant(x, 1) / hazard(a), a, -0.7978845608028654)
    return with_scaled_slope(x, scaled_bell(factor, a))


# gelu_tanh(x) = x·σ(c·w), with w = x·(x² + q). The exponential is reduced in units of w.

cdef inline real left_side(real x) noexcept nogil:
    # −a, down to where the scaled e^(c·w) is exactly 0.
    return flushed(at_least(-absolute(x), by_precision(x, -10.49, -21.266)))


cdef inline double cubic_offset(real like) noexcept nogil:
    # q, cut short so that taking it away again is exact.
    return by_precision(like, 22.363861083984375, 22.36386000223638)


cdef inline real cubic_index(real x) noexcept nogil:
    return affine(x * horner(x, x, cubic_offset(x)), 0.1029432395800235, magic_bias(x, 16))


cdef inline real cubic_reduced(real x) noexcept nogil:
    # w − n·ln 2 / c, with what x² + q has rounded away put back.
    cdef real factor = horner(x, x, cubic_offset(x))
    cdef real n = plus(cubic_index(x), -magic_bias(x, 16))
    cdef real most = cancelling_mul_add(
        x, factor, times(n, by_precision(x, -9.714111328125, -9.714091028024995))
    )
    cdef real lost = plus(cancelling_mul_add(x, x, constant(x, cubic_offset(x)) - factor),
                          by_precision(x, -1.0817479889997765e-06, 7.068084733670861e-15))
    return add_multiple(mul_add(x, lost, most), n,
                        by_precision(x, 2.030010130390439e-05, 1.2993710870057628e-12))


cdef inline real scaled_gate(real factor, real x) noexcept nogil:
    # factor·σ(c·w) for x ≤ 0, from the exponential's Padé form.
    cdef real w = cubic_reduced(x)
    cdef real center = cubic_coth_poly(floored_square(w))
    cdef real numerator = as_exponent(cubic_index(x)) * (center + w)
    return factor * numerator / (center + plus_unscaled(-w, numerator))


cdef inline real gelu_tanh(real x) noexcept nogil:
    if TABLE_BYTES == 128 and real is real32:
        return value_by_table(x, 11, GELU_TANH, 5)
    cdef real left = left_side(x)
    return with_scaled_tail(x, scaled_gate(left, left))


cdef inline real gelu_tanh_derivative(real x) noexcept nogil:
    # σ·(1 + x·c·w′·(1 − σ)) at −a, where 1 − σ does not cancel.
    if TABLE_BYTES == 128 and real is real32:
        return slope_by_table(x, 11, 0.7524614220710163, GELU_TANH_SLOPE, 5)
    cdef real left = left_side(x)
    cdef real gate = scaled_gate(constant(x, 1), left)
    cdef real gain = left * dominant_mul_add(
        left * left, constant(x, 0.21406444881780073), constant(x, 1.5957691216057308)
    )
    cdef real shut = affine(gate, -0.0000152587890625, 1)
    return with_scaled_slope(x, gate * dominant_mul_add(gain, shut, constant(x, 1)))
