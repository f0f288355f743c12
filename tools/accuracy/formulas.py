"""Each activation and its derivative in mpmath, as near to the definition as precision allows.

A new row of the table needs an entry in `FORMULAS`: (value, derivative), of x and the parameters.
"""

from collections.abc import Callable

import mpmath

mp = mpmath.mp.clone()
mp.prec = 100
Real = mpmath.mpf

SELU_ALPHA = mp.mpf("1.6732632423543772848170429916717")
SELU_SCALE = mp.mpf("1.0507009873554804934193349852946")
GELU_SCALE = 2 * mp.sqrt(2 / mp.pi)
GELU_CUBIC = mp.mpf("0.044715")


def clip(x: Real, low: float, high: float) -> Real:
    return min(max(x, low), high)


def tame(x: Real) -> Real:
    # mpmath is slow or fails on huge arguments, and no float64 result can tell them from these.
    return mp.mpf(clip(x, -9000, 9000))


def sigmoid(x: Real) -> Real:
    return 1 / (1 + mp.exp(-tame(x)))


def sigmoid_slope(x: Real) -> Real:
    return 1 / (2 + 2 * mp.cosh(tame(x)))


def softplus(x: Real) -> Real:
    return x if x > 9000 else mp.log1p(mp.exp(tame(x)))


def elu(x: Real, alpha: Real) -> Real:
    return x if x > 0 else alpha * mp.expm1(tame(x))


def elu_slope(x: Real, alpha: Real) -> Real:
    return 1 if x > 0 else alpha * mp.exp(tame(x))


def gelu_logit(x: Real) -> Real:
    return GELU_SCALE * (x + GELU_CUBIC * x**3)


def gelu_tanh_slope(x: Real) -> Real:
    x = tame(x)
    gain = x * GELU_SCALE * (1 + 3 * GELU_CUBIC * x**2)
    return sigmoid(gelu_logit(x)) + gain * sigmoid_slope(gelu_logit(x))


def mish_slope(x: Real) -> Real:
    inner = softplus(tame(x))
    return mp.tanh(inner) + tame(x) * sigmoid(x) / mp.cosh(inner) ** 2


def squareplus(x: Real, b: float) -> Real:
    root = mp.sqrt(x * x + b)
    return (x + root) / 2 if x > 0 else b / (root - x) / 2


def tanh_shrink(x: Real) -> Real:
    with mp.extraprec(2 * max(0, -mp.mag(x))) if x else mp.extraprec(0):  # The bits that cancel.
        return x - mp.tanh(tame(x))


def hard_sigmoid_slope(x: Real, slope: float, offset: float) -> Real:
    # The kinks are the floats nearest to them: ±3 by default, though 1/6 is not a float.
    return slope * (-offset / slope < x < (1 - offset) / slope)


FORMULAS: dict[str, tuple[Callable[..., Real], Callable[..., Real]]] = {
    "linear": (lambda x: x, lambda x: 1),
    "sigmoid": (sigmoid, sigmoid_slope),
    "tanh": (lambda x: mp.tanh(tame(x)), lambda x: mp.cosh(tame(x)) ** -2),
    "relu": (lambda x: max(x, 0), lambda x, at_zero: x > 0 if x else at_zero),
    "leaky_relu": (lambda x, a: x if x > 0 else a * x, lambda x, a: 1 if x > 0 else a),
    "elu": (elu, elu_slope),
    "swish": (
        lambda x, beta: x * sigmoid(beta * x),
        lambda x, beta: sigmoid(beta * x) + beta * x * sigmoid_slope(beta * x),
    ),
    "gelu": (lambda x: x * mp.ncdf(tame(x)), lambda x: mp.ncdf(tame(x)) + x * mp.npdf(tame(x))),
    "gelu_tanh": (lambda x: x * sigmoid(gelu_logit(x)), gelu_tanh_slope),
    "softplus": (lambda x, beta: softplus(beta * x) / beta, lambda x, beta: sigmoid(beta * x)),
    "log_sigmoid": (lambda x: -softplus(-x), lambda x: sigmoid(-x)),
    "mish": (lambda x: x * mp.tanh(softplus(tame(x))), mish_slope),
    "selu": (
        lambda x: SELU_SCALE * elu(x, SELU_ALPHA),
        lambda x: SELU_SCALE * elu_slope(x, SELU_ALPHA),
    ),
    "celu": (lambda x, a: a * elu(x / a, 1), lambda x, a: elu_slope(x / a, 1)),
    "softsign": (lambda x: x / (1 + abs(x)), lambda x: (1 + abs(x)) ** -2),
    "squareplus": (squareplus, lambda x, b: squareplus(x, b) / mp.sqrt(x * x + b)),
    "tanh_shrink": (tanh_shrink, lambda x: mp.tanh(tame(x)) ** 2),
    "relu6": (lambda x: clip(x, 0, 6), lambda x: 0 < x < 6),
    "hard_tanh": (clip, lambda x, low, high: low < x < high),
    "hard_sigmoid": (lambda x, slope, offset: clip(slope * x + offset, 0, 1), hard_sigmoid_slope),
    "hard_swish": (
        lambda x: x * clip(x + 3, 0, 6) / 6,
        lambda x: (2 * x + 3) / 6 if abs(x) < 3 else x > 0,
    ),
    "soft_shrink": (lambda x, c: x - clip(x, -c, c), lambda x, c: abs(x) > c),
    "hard_shrink": (lambda x, c: x if abs(x) > c else 0, lambda x, c: abs(x) > c),
    "threshold": (lambda x, c, value: x if x > c else value, lambda x, c, value: x > c),
    "squared_relu": (lambda x: max(x, 0) ** 2, lambda x: 2 * max(x, 0)),
    "exponential": (lambda x: mp.exp(tame(x)), lambda x: mp.exp(tame(x))),
    "sparse_plus": (
        lambda x: x if x >= 1 else max(x + 1, 0) ** 2 / 4,
        lambda x: clip((x + 1) / 2, 0, 1),
    ),
    "sparse_sigmoid": (lambda x: clip((x + 1) / 2, 0, 1), lambda x: (abs(x) < 1) / 2),
}
