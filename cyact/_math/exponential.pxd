# cython: language_level=3, cdivision=True, boundscheck=False, wraparound=False
# e^x = 2^k·e^r, where the octave k is the whole number nearest to x / ln 2, and |r| ≤ ln 2 / 2.
#
# Functions here recompute k and r rather than share them: once inlined, the copies merge.
#
# A "lifted" value is 2^16 times too large. That keeps it normal while a result that is larger
# than e^x, such as x·e^x, is still normal itself, and covers bfloat16's subnormals.

from cython cimport floating

from cyact._math.arithmetic cimport affine, at_least, clamp, floored_square, horner, pick
from cyact._math.polynomials cimport coth_series, exp_series
from cyact._math.primitives cimport HAS_FMA, choose, low_bits_as_exponent, mul_add


cdef inline floating lifted(floating x) noexcept nogil:
    return x * <floating>65536


cdef inline floating lowered(floating x) noexcept nogil:
    return x * <floating>0.0000152587890625


cdef inline floating plus_lifted(floating a, floating b) noexcept nogil:
    return mul_add(b, lifted(<floating>1), a)


cdef inline floating plus_lowered(floating a, floating b) noexcept nogil:
    return mul_add(b, lowered(<floating>1), a)


cdef inline floating vanishing(floating like) noexcept nogil:
    # The x at which a lifted 2^k is exactly 0. Nothing below it may reach the lifted functions.
    return pick(like, -99.1, -720.2)


cdef inline floating rounder(floating like, double lift) noexcept nogil:
    # Adding this rounds to a whole number k, and leaves the exponent field of 2^(k + lift) in the
    # lowest bits. It is 1.5·2^23 or 1.5·2^52, plus the exponent's bias.
    return pick(like, 12583039.0 + lift, 6755399441056767.0 + lift)


cdef inline floating octave(floating x, double lift) noexcept nogil:
    return affine(x, 1.4426950408889634, rounder(x, lift)) - rounder(x, lift)


cdef inline floating octave_power(floating x, double lift) noexcept nogil:
    # 2^(k + lift)
    return low_bits_as_exponent(affine(x, 1.4426950408889634, rounder(x, lift)))


cdef inline floating power_of_two(floating k) noexcept nogil:
    return low_bits_as_exponent(k + rounder(k, 0))


cdef inline floating minus_ln2_high(floating like) noexcept nogil:
    # Short enough for its product with any k to be exact.
    return pick(like, -0.693145751953125, -0.6931471805601177)


cdef inline floating minus_ln2_low(floating like) noexcept nogil:
    return pick(like, -1.4286068203094173e-06, 1.7239444525614835e-13)


cdef inline floating reduced(floating x, double lift) noexcept nogil:
    # r
    cdef floating k = octave(x, lift)
    return mul_add(k, minus_ln2_low(x), mul_add(k, minus_ln2_high(x), x))


cdef inline floating roughly_reduced(floating x) noexcept nogil:
    # r in one step, and so off by up to |x| ULP of e^x. With FMA, a float is off by |x| / 20.
    return mul_add(octave(x, 0), <floating>-0.6931471805599453, x)


cdef inline floating expm1_reduced(floating r) noexcept nogil:
    return mul_add(exp_series(r), r * r, r)


cdef inline floating times_exp(floating power, floating r) noexcept nogil:
    # power·e^r
    if HAS_FMA:
        if floating is float:
            return power * horner(horner(exp_series(r), r, 1), r, 1)
        else:  # As many steps, in a shorter chain.
            return mul_add(power, expm1_reduced(r), power)
    return power * (<floating>1 + expm1_reduced(r))


cdef inline floating ratio_center(floating r) noexcept nogil:
    # The c in e^r = (c + r) / (c − r). It needs half the terms of a polynomial for e^r, and a
    # function that divides anyway gets the division for nothing.
    cdef floating square = floored_square(r)
    return horner(coth_series(square), square, 2)


cdef inline floating ratio_above(floating r) noexcept nogil:
    return ratio_center(r) + r


cdef inline floating ratio_below(floating r) noexcept nogil:
    return ratio_center(r) - r


cdef inline floating exp_above(floating x) noexcept nogil:
    # exp_above / exp_below is the lifted e^x.
    return octave_power(x, 16) * ratio_above(reduced(x, 16))


cdef inline floating exp_below(floating x) noexcept nogil:
    return ratio_below(reduced(x, 16))


cdef inline floating lifted_exp(floating x) noexcept nogil:
    # For x up to 77.
    cdef floating inside = at_least(x, vanishing(x))
    return times_exp(octave_power(inside, 16), reduced(inside, 16))


cdef inline floating exp_of_negative(floating x) noexcept nogil:
    # e^x for an x ≤ 0 that has been rounded, such as a score minus the largest. That rounding is
    # worth |x| ULP, so r may be rough. It is 0 from a little below the smallest normal number.
    cdef floating inside = at_least(x, pick(x, -88, -709))
    cdef floating r = reduced(inside, 0)
    if floating is float:
        if HAS_FMA:
            r = roughly_reduced(inside)
    return times_exp(octave_power(inside, 0), r)


cdef inline floating expm1_of_negative(floating x) noexcept nogil:
    # e^x − 1 for x ≤ 0. Beside the 1, a rough e^x is good enough.
    cdef floating inside = at_least(x, -40)
    cdef floating power = octave_power(inside, 0)
    return mul_add(power, expm1_reduced(roughly_reduced(inside)), power - <floating>1)


cdef inline floating exp(floating x) noexcept nogil:
    # 2^k may overflow or vanish where e^x does not, so it is applied in two halves.
    cdef floating inside = clamp(x, pick(x, -105, -746), pick(x, 89, 710))
    cdef floating half = octave(inside * <floating>0.5, 0)
    cdef floating result = times_exp(power_of_two(half), reduced(inside, 0))
    return result * power_of_two(octave(inside, 0) - half)


cdef inline floating expm1(floating x) noexcept nogil:
    # 2^k·(e^r − 1) + (2^k − 1), halved from k = 2 on, where 2^k alone might overflow.
    cdef floating inside = clamp(x, -40, pick(x, 88.9, 709.9))
    cdef floating excess = clamp(octave(inside, 0) - <floating>1, 0, 1)
    cdef floating power = power_of_two(octave(inside, 0) - excess)
    cdef floating result = mul_add(
        power, expm1_reduced(reduced(inside, 0)), power - power_of_two(-excess)
    )
    return choose(x == <floating>0, x, result * power_of_two(excess))
