# cython: language_level=3, cdivision=True, boundscheck=False, wraparound=False
# GELU and its tanh approximation. Their exponents reach −700, so these are never rounded whole.

from cython cimport floating

from cyact._math.arithmetic cimport (
    affine, at_least, at_most, cancelling_mul_add, clamp, pick, product_error,
)
from cyact._math.exponential cimport (
    expm1_reduced, lowered, octave, octave_power, plus_lifted, ratio_above, ratio_below,
    reduced_product,
)
from cyact._math.polynomials cimport gelu_series, gelu_slope_series
from cyact._math.primitives cimport choose, magnitude, mul_add
from cyact._math.sigmoids cimport gate_slope


cdef inline floating bell_distance(floating x) noexcept nogil:
    # |x|, up to where the lifted bell is exactly 0.
    return at_most(magnitude(x), pick(x, 14.014, 37.928))


cdef inline floating lifted_bell(floating factor, floating a, floating shift) noexcept nogil:
    # factor·exp(shift − a²/2)
    cdef floating half = a * <floating>-0.5
    cdef floating exponent = mul_add(half, a, shift)
    cdef floating r = reduced_product(half, a, shift, octave(exponent, 16))
    return mul_add(factor, expm1_reduced(r), factor) * octave_power(exponent, 16)


cdef inline floating squashed(floating a) noexcept nogil:
    # As a function of this, what the bell leaves to fit is a short polynomial. The 8 keeps it
    # normal whenever a is.
    return <floating>8 * a / (a + <floating>3)


cdef inline floating gelu(floating x) noexcept nogil:
    # max(x, 0) − a·Φ(−a) with a = |x|. The second term is u·exp(g − a²/2) / 8, where u is the
    # squashed a, and g stays within 1 of 0.
    cdef floating a = bell_distance(x)
    cdef floating tail = lifted_bell(squashed(a), a, gelu_series(squashed(a) - <floating>4))
    return mul_add(tail, lowered(<floating>-0.125), at_least(x, -0.0))


cdef inline floating gelu_derivative(floating x) noexcept nogil:
    # The slope at −a is (0.7518 − a)·exp(g − a²/2), and the slopes at ±a add up to 1.
    cdef floating a = bell_distance(x)
    cdef floating shift = gelu_slope_series(squashed(a) - <floating>4)
    cdef floating left = lowered(lifted_bell(<floating>0.7517915246935645 - a, a, shift))
    return choose(x > <floating>0, <floating>1 - left, left)


# gelu_tanh(x) = x·σ(z), with z = x·(c1 + c3·x²).

cdef inline floating cubic_inside(floating x) noexcept nogil:
    # From where the lifted e^z is exactly 0 to where σ(z) and the slope round to 1.
    return clamp(x, pick(x, -10.49, -21.266), pick(x, 5.9, 7.75))


cdef inline floating cubic_factor(floating x) noexcept nogil:
    # c1 + c3·x², with c1 cut short so that taking it away again is exact.
    return affine(x * x, 0.07135481627260025, pick(x, 1.59576416015625, 1.5957691216057128))


cdef inline floating cubic_reduced(floating x) noexcept nogil:
    # The r of e^z, with all that cubic_factor rounded away put back.
    cdef floating c3 = <floating>0.07135481627260025
    cdef floating factor = cubic_factor(x)
    cdef floating lost = cancelling_mul_add(c3, x * x, cubic_factor(<floating>0) - factor)
    lost += affine(x * x, pick(x, 2.3988323959931355e-09, -6.175149918155315e-19),
                   pick(x, 4.96144948071176e-06, 1.7885919910836427e-14))
    lost = mul_add(c3, product_error(x, x), lost)
    return reduced_product(x, factor, x * lost, octave(x * factor, 16))


cdef inline floating cubic_above(floating x) noexcept nogil:
    return octave_power(x * cubic_factor(x), 16) * ratio_above(cubic_reduced(x))


cdef inline floating gelu_tanh(floating x) noexcept nogil:
    cdef floating inside = cubic_inside(x)
    cdef floating above = cubic_above(inside)
    cdef floating result = inside * above / plus_lifted(above, ratio_below(cubic_reduced(inside)))
    return choose(x > inside, x, result)


cdef inline floating gelu_tanh_derivative(floating x) noexcept nogil:
    cdef floating inside = cubic_inside(x)
    cdef floating r = cubic_reduced(inside)
    # x·z' = 3z − 2·c1·x, and z = k·ln 2 + r is known better than a second cubic would be.
    cdef floating gain = mul_add(
        octave(inside * cubic_factor(inside), 16), <floating>2.0794415416798357,
        mul_add(r, <floating>3, inside * <floating>-3.1915382432114616),
    )
    return gate_slope(cubic_above(inside), ratio_below(r), gain)
