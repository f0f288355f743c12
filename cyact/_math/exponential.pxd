# cython: language_level=3, cdivision=True, boundscheck=False, wraparound=False
# e^x = 2^n·e^r, where n is the whole number nearest to x / ln 2, and |r| ≤ ln 2 / 2. Adding a magic
# bias rounds n, and r comes from a Cody–Waite reduction. Where the CPU can look up a table, n may
# be a multiple of 1/8, 1/16 or 1/32, which leaves less to the polynomial (Tang's method).
#
# Functions here recompute n and r rather than share them: once inlined, the copies merge.
#
# A "scaled" value is 2^16 times too large. That keeps it normal while a result that is larger
# than e^x, such as x·e^x, is still normal itself, and covers bfloat16's subnormals.
#
# An argument called `excess` is how much too large rounding has made x.

from libc.math cimport INFINITY

from cyact._math.arithmetic cimport (
    add_multiple, affine, at_least, by_precision, clamp, equals, floored_square, horner, plus,
    times,
)
from cyact._math.polynomials cimport (
    coth_poly, decay_poly, eighths_exp_poly, exp_poly, fine_exp_poly,
)
from cyact._math.tables cimport DECAYS32, DECAYS64, EIGHTHS, POWERS32, POWERS64
from cyact._simd.primitives cimport (
    HAS_FMA, TABLE_BYTES, add_bits, and_bits, constant, ldexp, lookup, mul_add, real, real32,
    select, shift_left, xor_bits,
)


cdef inline real scaled(real x) noexcept nogil:
    return times(x, 65536)


cdef inline real unscaled(real x) noexcept nogil:
    return times(x, 0.0000152587890625)


cdef inline real plus_scaled(real a, real b) noexcept nogil:
    return add_multiple(a, b, 65536)


cdef inline real plus_unscaled(real a, real b) noexcept nogil:
    return add_multiple(a, b, 0.0000152587890625)


cdef inline double vanishing(real like) noexcept nogil:
    # The x at which a scaled 2^n is exactly 0. Nothing below it may reach the scaled functions.
    return by_precision(like, -99.1, -720.2)


cdef inline double magic_bias(real like, double scale) noexcept nogil:
    # Adding this rounds to a whole number n, and leaves the exponent field of 2^(n + scale) in the
    # lowest bits. It is 1.5·2^23 or 1.5·2^52, plus the exponent's bias.
    return by_precision(like, 12583039.0 + scale, 6755399441056767.0 + scale)


cdef inline real as_exponent(real biased) noexcept nogil:
    return shift_left(biased, 23 if real is real32 else 52)


cdef inline real power_of_two(real n) noexcept nogil:
    return as_exponent(plus(n, magic_bias(n, 0)))


cdef inline real biased_log2(real x, double bias) noexcept nogil:
    return affine(x, 1.4426950408889634, bias)


cdef inline real exponent_of(real x, double bias) noexcept nogil:
    # n
    return plus(biased_log2(x, bias), -bias)


cdef inline real power_of(real x, double scale) noexcept nogil:
    # 2^(n + scale)
    return as_exponent(biased_log2(x, magic_bias(x, scale)))


cdef inline double minus_ln2_high(real like) noexcept nogil:
    # Short enough for its product with any whole n to be exact.
    return by_precision(like, -0.693145751953125, -0.6931471805601177)


cdef inline double minus_ln2_low(real like) noexcept nogil:
    return by_precision(like, -1.4286068203094173e-06, 1.7239444525614835e-13)


cdef inline real reduced(real x, double bias) noexcept nogil:
    # r. A fractional n needs FMA, which every CPU with tables has.
    cdef real n = exponent_of(x, bias)
    return add_multiple(add_multiple(x, n, minus_ln2_high(x)), n, minus_ln2_low(x))


cdef inline real roughly_reduced(real x, double bias) noexcept nogil:
    # r in one step, and so off by up to |x| ULP of e^x. With FMA, a float is off by |x| / 20.
    return add_multiple(x, exponent_of(x, bias), -0.6931471805599453)


cdef inline real expm1_reduced(real r) noexcept nogil:
    return mul_add(exp_poly(r), r * r, r)


cdef inline real times_exp(real power, real r) noexcept nogil:
    # power·e^r
    if HAS_FMA:
        if real is real32:
            return power * horner(horner(exp_poly(r), r, 1), r, 1)
        else:  # As many steps, in a shorter chain.
            return mul_add(power, expm1_reduced(r), power)
    return power * plus(expm1_reduced(r), 1)


cdef inline real scaled_exp(real x) noexcept nogil:
    # For x up to 77.
    cdef real inside = at_least(x, vanishing(x))
    return times_exp(power_of(inside, 16), reduced(inside, magic_bias(x, 16)))


# With a table of 128 bytes: n is a multiple of 1/32 for floats, and of 1/16 for doubles.

cdef inline double fine_bias(real like) noexcept nogil:
    return by_precision(like, 393216.0, 422212465065984.0)


cdef inline real fine_exp(real x, real r, bint is_scaled) noexcept nogil:
    # 2^n·e^r. The exponent goes on last, so that no term underflows before the result.
    cdef real fraction = lookup(
        <const void*>POWERS32[is_scaled] if real is real32 else POWERS64[is_scaled],
        biased_log2(x, fine_bias(x)),
    )
    return ldexp(mul_add(fraction * r, fine_exp_poly(r), fraction), exponent_of(x, fine_bias(x)))


cdef inline real unscaled_one_plus_decay(real x, real excess) noexcept nogil:
    # 2^−16·(1 + e^−x), which may be inf. Dividing by this rounds less than a ratio does. The
    # polynomial has a factor that the table takes out again, chosen so that both round little.
    cdef real index = affine(x, -1.4426950408889634, fine_bias(x))
    cdef real n = plus(index, -fine_bias(x))
    cdef real r = add_multiple(add_multiple(x, n, -minus_ln2_high(x)), n, -minus_ln2_low(x))
    cdef real fraction = lookup(<const void*>DECAYS32 if real is real32 else DECAYS64, index)
    return horner(ldexp(fraction, n), decay_poly(r - excess), 0.0000152587890625)


# The scaled e^x as a ratio, for functions that divide anyway. e^r is the Padé form
# (c + r) / (c − r), whose c = r·coth(r/2) needs half the terms of a polynomial for e^r.

cdef inline real pade_center(real r) noexcept nogil:
    cdef real square = floored_square(r)
    return horner(coth_poly(square), square, 2)


cdef inline real pade_numerator(real x, real excess) noexcept nogil:
    cdef real r = reduced(x, magic_bias(x, 16)) - excess
    return power_of(x, 16) * (pade_center(r) + r)


cdef inline real pade_denominator(real x, real excess) noexcept nogil:
    cdef real r = reduced(x, magic_bias(x, 16)) - excess
    return pade_center(r) - r


# The same, or where a table is quicker, e^x over 1. That rounds a little more.

cdef inline double ratio_vanishing(real like) noexcept nogil:
    # The x at which the numerator is exactly 0, even if subnormals are kept.
    return by_precision(like, -120, -760) if TABLE_BYTES == 128 else vanishing(like)


cdef inline real exp_numerator(real x, real excess) noexcept nogil:
    if TABLE_BYTES == 128:
        return fine_exp(x, reduced(x, fine_bias(x)) - excess, True)
    return pade_numerator(x, excess)


cdef inline real exp_denominator(real x, real excess) noexcept nogil:
    return constant(x, 1) if TABLE_BYTES == 128 else pade_denominator(x, excess)


cdef inline bint has_eighths(real like) noexcept nogil:
    # With a table of 32 bytes, a float's n is a multiple of 1/8.
    return TABLE_BYTES == 32 and real is real32


cdef inline real eighths_power(real biased) noexcept nogil:
    # 2^n, which is exactly 0 only where that is 2^−127.
    return add_bits(lookup(EIGHTHS, biased), shift_left(biased, 20))


cdef inline real exp_of_negative(real x) noexcept nogil:
    # e^x for an x ≤ 0 that has been rounded, such as a score minus the largest. That rounding is
    # worth |x| ULP, so a float's r may be rough. It is 0 from below the smallest normal number.
    cdef double bias = magic_bias(x, 0)
    cdef real inside = at_least(x, by_precision(x, -88, -709))
    if TABLE_BYTES == 128:
        bias = fine_bias(x)
        inside = at_least(x, by_precision(x, -105, -746))
    elif has_eighths(x):
        bias = 1572991  # 1.5·2^20, plus the exponent's bias.
    cdef bint rough = HAS_FMA and real is real32
    cdef real r = roughly_reduced(inside, bias) if rough else reduced(inside, bias)
    cdef real index = biased_log2(inside, bias)
    if TABLE_BYTES == 128:
        return fine_exp(inside, r, False)
    if has_eighths(x):
        return eighths_power(index) * horner(eighths_exp_poly(r), r, 1)
    return times_exp(as_exponent(index), r)


cdef inline real expm1_of_negative(real x) noexcept nogil:
    # e^x − 1 for x ≤ 0. Beside the 1, a rough e^x is good enough.
    cdef real inside = at_least(x, -40)
    cdef real power = power_of(inside, 0)
    return mul_add(power, expm1_reduced(roughly_reduced(inside, magic_bias(x, 0))), plus(power, -1))


cdef inline real mul_exp(real factor, real x, real excess) noexcept nogil:
    # factor·e^x for x ≤ 0 and any finite factor, however small e^x alone is. 2^n goes in thirds.
    cdef real inside = at_least(x, by_precision(x, -200, -1470))
    cdef real n = exponent_of(inside, magic_bias(x, 0))
    cdef real third = plus(plus(affine(n, 0.3333333333333333, 0.4), magic_bias(x, 0)),
                           -magic_bias(x, 0))
    cdef real most = times_exp(power_of_two(add_multiple(n, third, -2)),
                               reduced(inside, magic_bias(x, 0)) - excess)
    return most * factor * power_of_two(third) * power_of_two(third)


cdef inline real exp(real x) noexcept nogil:
    # Within 2 ULP. 2^n may overflow or vanish where e^x does not, so it is applied in two halves.
    # Shifting one place short halves n, and the exponent's bias, so that is added once more.
    cdef double bias = magic_bias(x, by_precision(x, 127, 1023))
    cdef real inside = clamp(x, by_precision(x, -105, -746), by_precision(x, 89, 710))
    cdef real halved = shift_left(biased_log2(inside, bias), 22 if real is real32 else 51)
    cdef real first = and_bits(halved, constant(x, INFINITY))
    cdef real second = add_bits(halved, xor_bits(halved, first))
    return times_exp(first, reduced(inside, bias)) * second


cdef inline real expm1(real x) noexcept nogil:
    # Within 2 ULP. 2^n·(e^r − 1) + (2^n − 1), halved from n = 2 on, where 2^n alone might overflow.
    cdef double bias = magic_bias(x, 0)
    cdef real inside = clamp(x, -40, by_precision(x, 88.9, 709.9))
    cdef real excess = clamp(plus(exponent_of(inside, bias), -1), 0, 1)
    cdef real power = power_of_two(exponent_of(inside, bias) - excess)
    cdef real result = mul_add(
        power, expm1_reduced(reduced(inside, bias)), power - power_of_two(-excess)
    )
    return select(equals(x, 0), x, result * power_of_two(excess))


cdef inline real exponential(real x) noexcept nogil:
    # The activation.
    cdef real inside = clamp(x, by_precision(x, -105, -746), by_precision(x, 89, 710))
    if TABLE_BYTES == 128:
        return fine_exp(inside, reduced(inside, fine_bias(x)), False)
    return exp(x)


cdef inline real exponential_derivative(real x) noexcept nogil:
    return exponential(x)
