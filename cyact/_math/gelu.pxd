# cython: language_level=3, cdivision=True, boundscheck=False, wraparound=False
# GELU and its tanh approximation. Their exponents reach −700, so these are never rounded whole.

from cython cimport floating

from cyact._math.arithmetic cimport (
    affine, at_least, at_most, cancelling_mul_add, clamp, dominant_mul_add, flushed, horner, pick,
    product_error,
)
from cyact._math.exponential cimport (
    expm1_reduced, lowered, minus_ln2_high, minus_ln2_low, octave, octave_power, plus_lifted,
    plus_lowered, ratio_above, ratio_below,
)
from cyact._math.polynomials cimport gelu_series, gelu_slope_series
from cyact._math.primitives cimport HAS_FMA, choose, magnitude, mul_add


cdef inline floating squashed(floating a) noexcept nogil:
    # 8a / (a + 4). As a function of this, what the bell leaves to fit is a short polynomial.
    return (a + a) / affine(a + a, 0.125, 1)


cdef inline floating lifted_bell(floating factor, floating a, floating slope) noexcept nogil:
    # factor·exp(slope·u − a²/2), where u is the squashed a. Callers cap a where this is 0.
    # Working from a + a, which is flushed, keeps a subnormal a from slowing the products.
    cdef floating twice = a + a
    cdef floating quarter = twice * <floating>-0.125
    cdef floating exponent = mul_add(slope, squashed(a), quarter * twice)
    cdef floating k = octave(exponent, 16)
    cdef floating r = mul_add(slope, squashed(a), mul_add(quarter, twice, k * minus_ln2_high(a)))
    cdef floating lost = product_error(quarter, twice) + product_error(slope, squashed(a))
    r = mul_add(k, minus_ln2_low(a), r if HAS_FMA else r + lost)
    cdef floating scaled = factor * octave_power(exponent, 16)
    if HAS_FMA:  # Scaling first is quicker. Without FMA, the smaller term might then underflow.
        return mul_add(scaled, expm1_reduced(r), scaled)
    return mul_add(factor, expm1_reduced(r), factor) * octave_power(exponent, 16)


cdef inline floating gelu(floating x) noexcept nogil:
    # max(x, 0) − a·Φ(−a) with a = |x|. The second term is u/4·exp(slope·u − a²/2).
    cdef floating a = at_most(magnitude(x), pick(x, 13.983, 37.912))
    cdef floating tail = lifted_bell(squashed(a), a, gelu_series(squashed(a) - <floating>4))
    cdef floating result = mul_add(tail, lowered(<floating>-0.25), at_least(x, -0.0))
    if HAS_FMA:
        return result
    return choose(a < <floating>1e-30, x * <floating>0.5, result)  # The tail alone may underflow.


cdef inline floating gelu_derivative(floating x) noexcept nogil:
    # The slope at −a is (1 − a/0.7518)/2·exp(slope·u − a²/2), and the slopes at ±a add up to 1.
    cdef floating a = at_most(magnitude(x), pick(x, 14.047, 37.939))
    cdef floating left = lifted_bell(
        affine(a, -0.6650779951314343, 0.5), a, gelu_slope_series(squashed(a) - <floating>4)
    )
    return choose(x > <floating>0, <floating>1 - lowered(left), lowered(left))


# gelu_tanh(x) = x·σ(z), with z = c·x·(x² + q).

cdef inline floating cubic_vanishing(floating like) noexcept nogil:
    # The x at which the lifted e^z is exactly 0.
    return pick(like, -10.49, -21.266)


cdef inline floating cubic_factor(floating x) noexcept nogil:
    # x² + q, with q cut short so that taking it away again is exact.
    return horner(x, x, pick(x, 22.363861083984375, 22.36386000223638))


cdef inline floating cubic_scaled(floating x) noexcept nogil:
    return x * <floating>0.07135481627260025


cdef inline floating cubic_reduced(floating x) noexcept nogil:
    # The r of e^z. Its larger part is reduced by ln 2 / c before c multiplies it, and the smaller
    # puts back what that and cubic_factor rounded away.
    cdef floating factor = cubic_factor(x)
    cdef floating k = octave(cubic_scaled(x) * factor, 16)
    cdef floating larger = cancelling_mul_add(
        x, factor, k * pick(x, -9.714111328125, -9.714091028024995)
    )
    cdef floating lost = (cancelling_mul_add(x, x, cubic_factor(<floating>0) - factor)
                          + pick(x, -1.0817479889997765e-06, 7.068084733670861e-15))
    cdef floating smaller = mul_add(k, pick(x, 1.4485099988552706e-06, 9.271638518322508e-14),
                                    cubic_scaled(x) * lost)
    if floating is float:  # A double's c is as good as exact.
        smaller = mul_add(larger, <floating>2.3988323959931355e-09, smaller)
    return mul_add(larger, cubic_scaled(<floating>1), smaller)


cdef inline floating cubic_above(floating x) noexcept nogil:
    return octave_power(cubic_scaled(x) * cubic_factor(x), 16) * ratio_above(cubic_reduced(x))


cdef inline floating gelu_tanh(floating x) noexcept nogil:
    cdef floating inside = clamp(x, cubic_vanishing(x), pick(x, 5.9, 7.75))  # Then σ(z) is 1.
    cdef floating above = cubic_above(flushed(inside))
    cdef floating total = plus_lifted(above, ratio_below(cubic_reduced(flushed(inside))))
    return choose(x > inside, x, flushed(inside) * above / total)


cdef inline floating gelu_tanh_derivative(floating x) noexcept nogil:
    # σ·(1 + x·z'·(1 − σ)) at −|x|, where 1 − σ does not cancel. The slopes at ±x add up to 1.
    cdef floating inside = flushed(at_least(-magnitude(x), cubic_vanishing(x)))
    cdef floating above = cubic_above(inside)
    cdef floating gate = above / plus_lowered(ratio_below(cubic_reduced(inside)), above)
    cdef floating gain = inside * dominant_mul_add(
        inside * inside, <floating>0.21406444881780073, <floating>1.5957691216057308
    )
    cdef floating shut = mul_add(gate, lowered(<floating>-1), <floating>1)
    cdef floating left = lowered(gate * dominant_mul_add(gain, shut, <floating>1))
    return choose(x > <floating>0, <floating>1 - left, left)
