"""The functions of cyact that the programs call, as they are usually written in NumPy."""

import numpy as np
from scipy import special

from .models import Array

GENERATOR = np.random.default_rng(0)
masks: dict[int, Array] = {}  # By seed, until the backward pass takes them.


def biased(x: Array, bias: Array, activation: str) -> Array:
    z = x + bias
    if activation == "gelu":
        return 0.5 * z * (1 + special.erf(z * 0.5**0.5))
    return np.maximum(z, 0) if activation == "relu" else z


def biased_backward(x: Array, grad: Array, bias: Array, activation: str) -> tuple[Array, Array]:
    if activation == "relu":
        grad = grad * (x > -bias)
    return grad, grad.sum(0)


def standardised(x: Array, eps: float) -> tuple[Array, Array]:
    centred = x - x.mean(-1, keepdims=True)
    scale = 1 / np.sqrt((centred * centred).mean(-1, keepdims=True) + eps)
    return centred * scale, scale


def layer_norm(x: Array, weight: Array, bias: Array, *, eps: float) -> Array:
    return standardised(x, eps)[0] * weight + bias


def layer_norm_backward(x: Array, grad: Array, weight: Array, *, eps: float) -> tuple[Array, ...]:
    (n, scale), g = standardised(x, eps), grad * weight
    for_x = (g - g.mean(-1, keepdims=True) - n * (g * n).mean(-1, keepdims=True)) * scale
    return for_x, (grad * n).sum(0), grad.sum(0)


def softmax(x: Array, *, where: Array, temperature: float) -> Array:
    z = np.where(where, x / temperature, -np.inf)
    e = np.exp(z - z.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True)


def softmax_backward(y: Array, grad: Array, *, temperature: float) -> Array:
    return y * (grad - (y * grad).sum(-1, keepdims=True)) / temperature


def glu(x: Array, **packing: str) -> Array:
    gate, value = np.split(x, 2, -1)
    return gate / (1 + np.exp(-gate)) * value


def glu_backward(x: Array, grad: Array, **packing: str) -> Array:
    gate, value = np.split(x, 2, -1)
    s = 1 / (1 + np.exp(-gate))
    g = grad * s
    return np.concatenate([g * value * (1 + gate * (1 - s)), g * gate], -1)


def dropout(x: Array, rate: float, *, seed: int) -> Array:
    masks[seed] = (GENERATOR.random(x.shape, np.float32) >= rate) * np.float32(1 / (1 - rate))
    return x * masks[seed]


def dropout_backward(grad: Array, rate: float, *, seed: int) -> Array:
    return grad * masks.pop(seed)


def cross_entropy_and_gradient(scores: Array, labels: Array) -> tuple[Array, Array]:
    z, right = scores - scores.max(1, keepdims=True), (np.arange(len(labels)), labels)
    e = np.exp(z)
    total = e.sum(1)
    grad = e / total[:, None]
    grad[right] -= 1
    return (np.log(total) - z[right]).mean(), grad / len(labels)
