# cython: language_level=3, cdivision=True, boundscheck=False, wraparound=False
# GELU and its tanh approximation. Their exponents reach −700, so these are never rounded whole.
# Each is max(x, 0) less a tail that depends on a = |x|, and the slopes at ±a add up to 1.
# Over all floats, values are within 3.94 ULP, and slopes away from their zero within 5.53.

from cyact._math.arithmetic cimport (
    add_multiple, affine, at_least, at_most, by_precision, cancelling_mul_add, clamp,
    dominant_mul_add, horner, is_above, is_below, one_minus, plus, times, two_product_error,
)
from cyact._math.exponential cimport (
    biased_log2, eighths_bias, eighths_power, expm1_reduced, exponent_of, magic_bias,
    minus_ln2_high, minus_ln2_low, pade_center, plus_scaled, plus_unscaled, power_of, unscaled,
)
from cyact._math.polynomials cimport eighths_exp_poly, exp2_poly, gelu_poly, gelu_slope_poly
from cyact._math.tables cimport GELU, GELU_SLOPE, GELU_TANH, GELU_TANH_SLOPE
from cyact._simd.primitives cimport (
    HAS_FMA, TABLE_BYTES, absolute, constant, flushed, ldexp, less, lookup, min_magnitude, mul_add,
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


cdef inline real squashed(real a) noexcept nogil:
    # 4a / (a + 4). As a function of this, what the bell leaves to fit is a short polynomial.
    return ((a + a) + (a + a)) / plus(a, 4)


cdef inline real bell_by_eighths(
    real factor, real exponent, real a, real b, real c, real d
) noexcept nogil:
    # factor·exp(a·b + c·d), scaled. ln 2 is split so that its first part times n is exact.
    cdef real n = exponent_of(exponent, eighths_bias(16))
    cdef real r = add_multiple(mul_add(c, d, mul_add(a, b, times(n, -0.693359375))), n,
                               0.00021219444005469057)
    cdef real power = factor * eighths_power(biased_log2(exponent, eighths_bias(16)))
    return mul_add(power, r * eighths_exp_poly(r), power)


cdef inline real scaled_bell(real factor, real a, real slope) noexcept nogil:
    # factor·exp(slope·u − a²/2), where u is the squashed a. Callers cap a where this is 0.
    # Working from a + a, which is flushed, keeps a subnormal a from slowing the products.
    cdef real twice = a + a
    cdef real quarter = times(twice, -0.125)
    cdef real exponent = mul_add(slope, squashed(a), quarter * twice)
    if TABLE_BYTES == 32 and real is real32:
        return bell_by_eighths(factor, exponent, quarter, twice, slope, squashed(a))
    cdef real n = exponent_of(exponent, magic_bias(a, 16))
    cdef real r = mul_add(slope, squashed(a), mul_add(quarter, twice, times(n, minus_ln2_high(a))))
    cdef real lost = two_product_error(quarter, twice) + two_product_error(slope, squashed(a))
    r = add_multiple(r if HAS_FMA else r + lost, n, minus_ln2_low(a))
    cdef real power = factor * power_of(exponent, 16)
    if HAS_FMA:  # Scaling first is quicker. Without FMA, the smaller term might then underflow.
        return mul_add(power, expm1_reduced(r), power)
    return mul_add(factor, expm1_reduced(r), factor) * power_of(exponent, 16)


cdef inline real gelu(real x) noexcept nogil:
    # The tail is a·Φ(−a), which is u/2·exp(slope·u − a²/2).
    if TABLE_BYTES == 128 and real is real32:
        return value_by_table(x, 14.7, GELU, 4)
    cdef real a = at_most(absolute(x), by_precision(x, 13.983, 37.912))
    cdef real tail = scaled_bell(squashed(a), a, gelu_poly(plus(squashed(a), -2)))
    cdef real result = add_multiple(at_least(x, -0.0), tail, -0.00000762939453125)
    if HAS_FMA:
        return result
    return select(is_below(a, 1e-30), times(x, 0.5), result)  # The tail alone may underflow.


cdef inline real gelu_derivative(real x) noexcept nogil:
    # The slope at −a is (1 − a/0.7518)/2·exp(slope·u − a²/2).
    if TABLE_BYTES == 128 and real is real32:
        return slope_by_table(x, 14.74, 0.7517915246935645, GELU_SLOPE, 4)
    cdef real a = at_most(absolute(x), by_precision(x, 14.047, 37.939))
    cdef real left = unscaled(scaled_bell(
        affine(a, -0.6650779951314343, 0.5), a, gelu_slope_poly(plus(squashed(a), -2))
    ))
    return select(is_above(x, 0), one_minus(left), left)


# gelu_tanh(x) = x·σ(z), with z = c·x·(x² + q).

cdef inline double cubic_vanishing(real like) noexcept nogil:
    # The x at which the scaled e^z is exactly 0.
    return by_precision(like, -10.49, -21.266)


cdef inline double cubic_offset(real like) noexcept nogil:
    # q, cut short so that taking it away again is exact.
    return by_precision(like, 22.363861083984375, 22.36386000223638)


cdef inline real cubic_scaled(real x) noexcept nogil:
    return times(x, 0.07135481627260025)


cdef inline real cubic(real x) noexcept nogil:
    return cubic_scaled(x) * horner(x, x, cubic_offset(x))


cdef inline real cubic_reduced(real x) noexcept nogil:
    # The r of e^z. Its larger part is reduced by ln 2 / c before c multiplies it, and the smaller
    # puts back what that and x² + q rounded away.
    cdef real factor = horner(x, x, cubic_offset(x))
    cdef real n = exponent_of(cubic(x), magic_bias(x, 16))
    cdef real larger = cancelling_mul_add(
        x, factor, times(n, by_precision(x, -9.714111328125, -9.714091028024995))
    )
    cdef real lost = plus(cancelling_mul_add(x, x, constant(x, cubic_offset(x)) - factor),
                          by_precision(x, -1.0817479889997765e-06, 7.068084733670861e-15))
    cdef real smaller = add_multiple(cubic_scaled(x) * lost, n,
                                     by_precision(x, 1.4485099988552706e-06, 9.271638518322508e-14))
    if real is real32:  # A double's c is as good as exact.
        smaller = add_multiple(smaller, larger, 2.3988323959931355e-09)
    return add_multiple(smaller, larger, 0.07135481627260025)


cdef inline real cubic_numerator(real x) noexcept nogil:
    return power_of(cubic(x), 16) * (pade_center(cubic_reduced(x)) + cubic_reduced(x))


cdef inline real cubic_denominator(real x) noexcept nogil:
    return pade_center(cubic_reduced(x)) - cubic_reduced(x)


cdef inline real gelu_tanh(real x) noexcept nogil:
    if TABLE_BYTES == 128 and real is real32:
        return value_by_table(x, 11, GELU_TANH, 5)
    cdef real inside = clamp(x, cubic_vanishing(x), by_precision(x, 5.9, 7.75))  # Then σ(z) is 1.
    cdef real numerator = cubic_numerator(flushed(inside))
    cdef real total = plus_scaled(numerator, cubic_denominator(flushed(inside)))
    return select(less(inside, x), x, flushed(inside) * numerator / total)


cdef inline real gelu_tanh_derivative(real x) noexcept nogil:
    # σ·(1 + x·z'·(1 − σ)) at −|x|, where 1 − σ does not cancel.
    if TABLE_BYTES == 128 and real is real32:
        return slope_by_table(x, 11, 0.7524614220710163, GELU_TANH_SLOPE, 5)
    cdef real inside = flushed(at_least(-absolute(x), cubic_vanishing(x)))
    cdef real numerator = cubic_numerator(inside)
    cdef real gate = numerator / plus_unscaled(cubic_denominator(inside), numerator)
    cdef real gain = inside * dominant_mul_add(
        inside * inside, constant(x, 0.21406444881780073), constant(x, 1.5957691216057308)
    )
    cdef real shut = affine(gate, -0.0000152587890625, 1)
    cdef real left = unscaled(gate * dominant_mul_add(gain, shut, constant(x, 1)))
    return select(is_above(x, 0), one_minus(left), left)
