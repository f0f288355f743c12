"""The value and the slope of each activation, on float64 arrays.

An activation `f` needs `f` and `f_slope` here, taking the parameters of its row in the table. They
must give the limits at ±inf and must not cancel in the tails. NaN is seen to by the caller.
"""

import math

import numpy as np

from ._arrays import Array, times

SELU_ALPHA = 1.6732632423543772848170429916717
SELU_SCALE = 1.0507009873554804934193349852946
GELU_SCALE = 2 * math.sqrt(2 / math.pi)
GELU_CUBIC = 0.044715


def linear(x: Array) -> Array:
    return x


def linear_slope(x: Array) -> Array:
    return np.ones_like(x)


def sigmoid(x: Array) -> Array:
    return np.exp(np.minimum(x, 0)) / (1 + np.exp(-np.abs(x)))


def sigmoid_slope(x: Array) -> Array:
    return sigmoid(x) * sigmoid(-x)


def sigmoid_slope_from_output(y: Array) -> Array:
    return y * (1 - y)


def tanh(x: Array) -> Array:
    return np.tanh(x)


def tanh_slope(x: Array) -> Array:
    return 4 * sigmoid_slope(2 * x)


def tanh_slope_from_output(y: Array) -> Array:
    return (1 - y) * (1 + y)


def relu(x: Array) -> Array:
    return np.where(x > 0, x, 0.0)


def relu_slope(x: Array, at_zero: float) -> Array:
    return np.heaviside(x, at_zero)


def leaky_relu(x: Array, alpha: float | Array) -> Array:
    return np.where(x > 0, x, times(alpha, x))


def leaky_relu_slope(x: Array, alpha: float | Array) -> Array:
    return np.where(x > 0, 1.0, alpha)


def elu(x: Array, alpha: float) -> Array:
    return np.where(x > 0, x, alpha * np.expm1(x))


def elu_slope(x: Array, alpha: float) -> Array:
    return np.where(x > 0, 1.0, alpha * np.exp(x))


def elu_slope_from_output(y: Array, alpha: float) -> Array:
    return np.where(y > 0, 1.0, y + alpha)


def swish(x: Array, beta: float) -> Array:
    return times(sigmoid(times(beta, x)), x)


def swish_slope(x: Array, beta: float) -> Array:
    z = times(beta, x)
    return sigmoid(z) + times(sigmoid_slope(z), z)


def _normal_cdf(x: Array) -> Array:
    return np.vectorize(math.erfc, otypes=[float])(-x / math.sqrt(2)) / 2


def gelu(x: Array) -> Array:
    return times(_normal_cdf(x), x)


def gelu_slope(x: Array) -> Array:
    return _normal_cdf(x) + times(np.exp(-x * x / 2) / math.sqrt(2 * math.pi), x)


def _gelu_logit(x: Array) -> Array:
    return GELU_SCALE * x * (1 + GELU_CUBIC * x * x)


def gelu_tanh(x: Array) -> Array:
    return times(sigmoid(_gelu_logit(x)), x)


def gelu_tanh_slope(x: Array) -> Array:
    z = _gelu_logit(x)
    return sigmoid(z) + times(sigmoid_slope(z), GELU_SCALE * x * (1 + 3 * GELU_CUBIC * x * x))


def softplus(x: Array, beta: float) -> Array:
    return np.maximum(x, 0) + np.log1p(np.exp(-np.abs(beta * x))) / beta


def softplus_slope(x: Array, beta: float) -> Array:
    return sigmoid(beta * x)


def log_sigmoid(x: Array) -> Array:
    return -softplus(-x, 1)


def log_sigmoid_slope(x: Array) -> Array:
    return sigmoid(-x)


def mish(x: Array) -> Array:
    return times(np.tanh(softplus(x, 1)), x)


def mish_slope(x: Array) -> Array:
    inner = softplus(x, 1)
    return np.tanh(inner) + times(tanh_slope(inner) * sigmoid(x), x)


def selu(x: Array) -> Array:
    return SELU_SCALE * elu(x, SELU_ALPHA)


def selu_slope(x: Array) -> Array:
    return SELU_SCALE * elu_slope(x, SELU_ALPHA)


def celu(x: Array, alpha: float) -> Array:
    return np.where(x > 0, x, alpha * np.expm1(x / alpha))


def celu_slope(x: Array, alpha: float) -> Array:
    return elu_slope(x / alpha, 1)


def softsign(x: Array) -> Array:
    return np.where(np.isinf(x), np.sign(x), x / (1 + np.abs(x)))


def softsign_slope(x: Array) -> Array:
    return (1 / (1 + np.abs(x))) ** 2


def squareplus(x: Array, b: float) -> Array:
    # f(x)·f(−x) = b/4, which avoids the cancellation for x < 0.
    larger = np.abs(x) / 2 + np.hypot(x, math.sqrt(b)) / 2
    return np.where(x > 0, larger, b / 4 / larger)


def squareplus_slope(x: Array, b: float) -> Array:
    return np.where(x == np.inf, 1.0, squareplus(x, b) / np.hypot(x, math.sqrt(b)))


def tanh_shrink(x: Array) -> Array:
    # Lambert's tanh x = x / (1 + c), c = x²/(3 + x²/(5 + …)), avoids the cancellation near 0.
    c = np.zeros_like(x)
    for odd in range(21, 1, -2):
        c = x * x / (odd + c)
    return np.where(np.abs(x) < 1, x * c / (1 + c), x - np.tanh(x))


def tanh_shrink_slope(x: Array) -> Array:
    return np.tanh(x) ** 2


def relu6(x: Array) -> Array:
    return np.minimum(relu(x), 6)


def relu6_slope(x: Array) -> Array:
    return hard_tanh_slope(x, 0, 6)


def hard_tanh(x: Array, low: float, high: float) -> Array:
    return np.clip(x, low, high)


def hard_tanh_slope(x: Array, low: float, high: float) -> Array:
    return np.where((low < x) & (x < high), 1.0, 0.0)


def hard_sigmoid(x: Array, slope: float, offset: float) -> Array:
    return np.clip(times(slope, x) + offset, 0, 1)


def hard_sigmoid_slope(x: Array, slope: float, offset: float) -> Array:
    return slope * hard_tanh_slope(slope * x, -offset, 1 - offset)


def hard_swish(x: Array) -> Array:
    return times(relu6(x + 3) / 6, x)


def hard_swish_slope(x: Array) -> Array:
    return np.select([x <= -3, x >= 3], [0.0, 1.0], (x + 1.5) / 3)


def soft_shrink(x: Array, cutoff: float) -> Array:
    return x - np.clip(x, -cutoff, cutoff)


def soft_shrink_slope(x: Array, cutoff: float) -> Array:
    return np.where(np.abs(x) > cutoff, 1.0, 0.0)


def hard_shrink(x: Array, cutoff: float) -> Array:
    return np.where(np.abs(x) > cutoff, x, 0.0)


hard_shrink_slope = soft_shrink_slope


def threshold(x: Array, cutoff: float, value: float) -> Array:
    return np.where(x > cutoff, x, value)


def threshold_slope(x: Array, cutoff: float, value: float) -> Array:
    return np.where(x > cutoff, 1.0, 0.0)


def squared_relu(x: Array) -> Array:
    return np.maximum(x, 0) ** 2


def squared_relu_slope(x: Array) -> Array:
    return 2 * np.maximum(x, 0)


exponential = exponential_slope = np.exp


def sparse_sigmoid(x: Array) -> Array:
    return np.clip((x + 1) / 2, 0, 1)


def sparse_sigmoid_slope(x: Array) -> Array:
    return np.where(np.abs(x) < 1, 0.5, 0.0)


def sparse_plus(x: Array) -> Array:
    return np.where(x >= 1, x, np.maximum(x + 1, 0) ** 2 / 4)


sparse_plus_slope = sparse_sigmoid
