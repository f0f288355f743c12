# cython: language_level=3, cdivision=True, boundscheck=False, wraparound=False
# The element-wise losses of a score `a` against a target `y`, with their first and second
# derivatives. Further arguments are the loss's options, in the order of its declaration. If it
# declares an option as specialised, the last says whether that has its default.

from cyact._math.arithmetic cimport (
    add_multiple, affine, at_least, at_most, by_precision, cancelling_mul_add, clamp, equals,
    horner, is_above, is_below, largest, mul_no_nan, one_minus, plus, times, unless_nan,
)
from cyact._math.exponential cimport (
    exponent_of, exponential, magic_bias, pade_denominator, pade_numerator, plus_scaled, power_of,
    power_of_two, times_exp, unscaled,
)
from cyact._math.logarithm cimport (
    atanh_excess, decay_exponent, exponent_field, scaled_log1p_of_decay,
)
from cyact._simd.primitives cimport (
    absolute, constant, equal, less, mask, mul_add, real, select, zero_where,
)


cdef inline real squared_error(real a, real y) noexcept nogil:
    return (a - y) * (a - y)


cdef inline real squared_error_gradient(real a, real y) noexcept nogil:
    return times(a - y, 2)


cdef inline real squared_error_hessian(real a, real y) noexcept nogil:
    return unless_nan(a, unless_nan(y, constant(a, 2)))


cdef inline real huber_loss(real a, real y, double delta) noexcept nogil:
    cdef real slope = huber_loss_gradient(a, y, delta)
    return slope * add_multiple(a - y, slope, -0.5)


cdef inline real huber_loss_gradient(real a, real y, double delta) noexcept nogil:
    return clamp(a - y, -delta, delta)


cdef inline real huber_loss_hessian(real a, real y, double delta) noexcept nogil:
    return unless_nan(a - y, zero_where(is_above(absolute(a - y), delta), constant(a, 1)))


cdef inline real quantile_loss(real a, real y, double quantile) noexcept nogil:
    return mul_no_nan(quantile_loss_gradient(a, y, quantile), a - y)


cdef inline real quantile_loss_gradient(real a, real y, double quantile) noexcept nogil:
    # Where neither is the larger, the difference is 0 or NaN.
    return select(less(y, a), constant(a, 1 - quantile),
                  select(less(a, y), constant(a, -quantile), a - y))


cdef inline real quantile_loss_hessian(real a, real y, double quantile) noexcept nogil:
    return unless_nan(a - y, constant(a, 0))


cdef inline real poisson_loss(real a, real y) noexcept nogil:
    # An infinite rate wins, so inf − inf must not arise.
    return exponential(a) - at_most(mul_no_nan(y, a), largest(a))


cdef inline real poisson_loss_gradient(real a, real y) noexcept nogil:
    return exponential(a) - y


cdef inline real poisson_loss_hessian(real a, real y) noexcept nogil:
    return exponential(a)


# The logistic loss, in which `w` weighs the positive class. If `even`, that is 1.

cdef inline real unlikely_side(real a) noexcept nogil:
    # σ(−|a|), from the exponential that the loss itself uses.
    cdef real exact = constant(a, 0)
    cdef real numerator = pade_numerator(decay_exponent(a), exact)
    return numerator / plus_scaled(numerator, pade_denominator(decay_exponent(a), exact))


cdef inline real variance(real a) noexcept nogil:
    return unlikely_side(a) * one_minus(unlikely_side(a))


cdef inline real probability(real y) noexcept nogil:
    # A target may be a rounding error outside [0, 1].
    return clamp(y, 0, 1)


cdef inline real wrong_weight(real a, real y, real w) noexcept nogil:
    # The weight of the class that the score speaks against.
    return select(is_above(a, 0), one_minus(probability(y)), w * probability(y))


cdef inline real for_both_classes(real x, real y, real w, bint even) noexcept nogil:
    return x if even else mul_no_nan(one_minus(probability(y)) + w * probability(y), x)


cdef inline real logistic_loss(real a, real y, real w, bint even) noexcept nogil:
    # Both classes pay log(1 + e^−|a|), and the one that the score speaks against pays |a| too.
    return (for_both_classes(unscaled(scaled_log1p_of_decay(a)), y, w, even)
            + mul_no_nan(wrong_weight(a, y, w), absolute(a)))


cdef inline real logistic_loss_gradient(real a, real y, real w, bint even) noexcept nogil:
    # In terms of the smaller of σ(±a), so that a confident right answer does not cancel to 0.
    cdef real slope = wrong_weight(a, y, w) - for_both_classes(unlikely_side(a), y, w, even)
    return select(is_above(a, 0), slope, -slope)


cdef inline real logistic_loss_hessian(real a, real y, real w, bint even) noexcept nogil:
    return for_both_classes(variance(a), y, w, even)


# The focal loss (Lin et al. 2017) is w·m·ℓ, where ℓ is the logistic loss and m = q^gamma. q is the
# probability of a miss. It comes from s = σ(−|a|), and so never cancels to 0. The derivatives of
# the factors are taken by |a|, and m's through q′/q, which lies in [−1, 1] however small q is.

cdef inline real wrong_share(real a, real y) noexcept nogil:
    return wrong_weight(a, y, constant(a, 1))


cdef inline real margin(real a) noexcept nogil:
    # σ(|a|) − σ(−|a|)
    return affine(unlikely_side(a), -2, 1)


cdef inline real miss(real a, real y) noexcept nogil:
    return mul_add(wrong_share(a, y), margin(a), unlikely_side(a))


cdef inline real hit(real a, real y) noexcept nogil:
    cdef real right_share = select(is_above(a, 0), probability(y), one_minus(probability(y)))
    return mul_add(right_share, margin(a), unlikely_side(a))


cdef inline real miss_slope(real a, real y) noexcept nogil:
    cdef real lean = affine(probability(y), 2, -1)
    return select(is_above(a, 0), -lean, lean) * variance(a)


cdef inline real positive_miss(real a, real y) noexcept nogil:
    return at_least(miss(a, y), by_precision(a, 1.7e-38, 3.2e-308))


cdef inline real relative_miss_slope(real a, real y) noexcept nogil:
    return miss_slope(a, y) / positive_miss(a, y)


cdef inline real power_of_probability(real q, real complement, double gamma) noexcept nogil:
    # q^gamma, with q = 2^n·(1 + f). gamma·n is never rounded, so the error does not grow as q
    # shrinks. Near 1, f comes from the complement, whose digits a large gamma brings to the fore.
    cdef real n = plus(exponent_field(times(q, 0.7071067811865476)), by_precision(q, -126, -1022))
    cdef real f = select(equals(n, 0), -complement, horner(q, power_of_two(-n), -1))
    cdef real w = f / affine(f, 0.5, 1)
    cdef real fine = times(mul_add(w, atanh_excess(w), w), gamma)
    cdef real exponent = add_multiple(fine, times(n, gamma), 0.6931471805599453)
    cdef real rest = cancelling_mul_add(n, constant(q, gamma),
                                        -exponent_of(exponent, magic_bias(q, 0)))
    cdef real power = times_exp(power_of(exponent, 0), add_multiple(fine, rest, 0.6931471805599453))
    return zero_where(is_below(exponent, by_precision(q, -87.5, -708.5)), power)


cdef inline real modulation(real a, real y, double gamma, bint squared) noexcept nogil:
    if squared:
        return miss(a, y) * miss(a, y)
    return power_of_probability(positive_miss(a, y), hit(a, y), gamma)


cdef inline real modulation_slope(real a, real y, double gamma, bint squared) noexcept nogil:
    if squared:
        return (miss(a, y) + miss(a, y)) * miss_slope(a, y)
    return modulation(a, y, gamma, squared) * times(relative_miss_slope(a, y), gamma)


cdef inline real modulation_bend(real a, real y, double gamma, bint squared) noexcept nogil:
    # m″, from q″ = −q′·margin.
    cdef real slope = modulation_slope(a, y, gamma, squared)
    if squared:
        return times(miss_slope(a, y) * miss_slope(a, y), 2) - slope * margin(a)
    return slope * (times(relative_miss_slope(a, y), gamma - 1) - margin(a))


cdef inline real times_log_loss(real factor, real a, real y) noexcept nogil:
    return mul_no_nan(factor, logistic_loss(a, y, constant(a, 1), True))


cdef inline real log_loss_slope(real a, real y) noexcept nogil:
    return wrong_share(a, y) - unlikely_side(a)


cdef inline real balanced(real x, real y, double alpha) noexcept nogil:
    # w·x. With no alpha, which is NaN, both classes weigh 1.
    cdef real one = constant(x, 1), positive = constant(x, alpha)
    cdef mask given = equal(positive, positive)
    cdef real negative = select(given, constant(x, 1 - alpha), one) * one_minus(probability(y))
    return mul_no_nan(mul_add(select(given, positive, one), probability(y), negative), x)


cdef inline real focal_loss(
    real a, real y, double gamma, double alpha, bint squared
) noexcept nogil:
    return balanced(times_log_loss(modulation(a, y, gamma, squared), a, y), y, alpha)


cdef inline real focal_loss_gradient(
    real a, real y, double gamma, double alpha, bint squared
) noexcept nogil:
    cdef real slope = mul_add(modulation(a, y, gamma, squared), log_loss_slope(a, y),
                              times_log_loss(modulation_slope(a, y, gamma, squared), a, y))
    return balanced(select(is_above(a, 0), slope, -slope), y, alpha)


cdef inline real focal_loss_hessian(
    real a, real y, double gamma, double alpha, bint squared
) noexcept nogil:
    cdef real total = mul_add(modulation(a, y, gamma, squared), variance(a),
                              times_log_loss(modulation_bend(a, y, gamma, squared), a, y))
    cdef real twice = times(modulation_slope(a, y, gamma, squared), 2)
    return balanced(mul_add(twice, log_loss_slope(a, y), total), y, alpha)
