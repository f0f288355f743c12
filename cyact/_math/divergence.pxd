# cython: language_level=3, cdivision=True, boundscheck=False, wraparound=False
# One class's part in the Kullback–Leibler divergence, in its Bregman form t·log(t / p) − t + p.
# The added terms cancel over a row, and leave each part positive and of second order in p − t.
#
# The functions take the gap, log(p / t), and give their result over the larger of p and t. They
# need only e^x for x = −|gap|, as 2^n·(1 + r + curve). Where n is 0 nothing in them cancels.

from cyact._math.arithmetic cimport at_least, is_above, one_minus, plus
from cyact._math.exponential cimport magic_bias, power_of, roughly_reduced
from cyact._math.polynomials cimport exp_poly
from cyact._simd.primitives cimport absolute, copysign, mul_add, real, select


cdef inline real bounded_decay(real gap) noexcept nogil:
    # x, up to where e^x no longer counts beside 1.
    return at_least(-absolute(gap), -50)


cdef inline real remainder(real gap) noexcept nogil:
    return roughly_reduced(bounded_decay(gap), magic_bias(gap, 0))


cdef inline real curve(real gap) noexcept nogil:
    return remainder(gap) * remainder(gap) * exp_poly(remainder(gap))


cdef inline real relative_difference(real gap) noexcept nogil:
    # p − t
    cdef real power = power_of(bounded_decay(gap), 0)
    return copysign(mul_add(power, remainder(gap) + curve(gap), plus(power, -1)), gap)


cdef inline real relative_divergence(real gap) noexcept nogil:
    # 1 − e^x·(1 − x) if p is the larger, and e^x − 1 − x if t is.
    cdef real x = bounded_decay(gap), r = remainder(gap), power = power_of(x, 0)
    cdef real over = mul_add(power, mul_add(x, r + curve(gap), x - r - curve(gap)),
                             one_minus(power))
    cdef real under = mul_add(power, curve(gap), mul_add(power, r, -gap) - one_minus(power))
    return select(is_above(gap, 0), over, under)
