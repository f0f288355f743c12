"""Layer norm and RMS norm."""

import numpy as np
from numpy.typing import ArrayLike

from ._arrays import (
    Array,
    Axes,
    along,
    narrow,
    parameter,
    quietly,
    result_dtype,
    sum_across,
    widen,
    working_dtype,
)

__all__ = ["layer_norm", "layer_norm_backward", "rms_norm", "rms_norm_backward"]


def _mean(x: Array, axis: Axes) -> Array:
    total = x.sum(axis, keepdims=True)
    return total / (x.size / total.size if x.size else 1)


def _normalised(x: Array, axis: Axes, eps: Array, centred: bool) -> tuple[Array, Array]:
    """(x − mean) / σ, and σ."""
    # A power of two keeps the squares in range, and a second mean takes out the first one's error.
    unit = np.ldexp(1.0, np.frexp(np.abs(x).max(axis, keepdims=True, initial=0))[1] - 1)
    d = x / unit
    for _ in range(2 * centred):
        d = d - _mean(d, axis)
    sigma = np.hypot(np.sqrt(_mean(d * d, axis)) * unit, np.sqrt(eps))
    sigma = np.where(np.isfinite(x).all(axis, keepdims=True), sigma, np.nan)
    return np.where(d == 0, 0 * sigma, d / (sigma / unit)), sigma


def _forward(
    x: ArrayLike,
    weight: ArrayLike | None,
    bias: ArrayLike | None,
    axis: Axes,
    eps: float,
    centred: bool,
) -> Array:
    r = _normalised(widen(x), axis, parameter(eps, x), centred)[0]
    if weight is not None:
        r = r * along(parameter(weight, x), r.shape, axis)
    if bias is not None:
        r = r + along(parameter(bias, x), r.shape, axis)
    return narrow(r, result_dtype(x))


def _backward(
    x: ArrayLike, grad: ArrayLike, weight: ArrayLike | None, axis: Axes, eps: float, centred: bool
) -> tuple[Array, ...]:
    r, sigma = _normalised(widen(x), axis, parameter(eps, x, grad), centred)
    g = np.broadcast_to(widen(grad), r.shape)
    h = g if weight is None else g * along(parameter(weight, x, grad), r.shape, axis)
    for_x = ((h - _mean(h, axis) if centred else h) - r * _mean(h * r, axis)) / sigma
    sums = (sum_across(terms, axis) for terms in (g * r, g)[: 1 + centred])
    return narrow(for_x, result_dtype(x, grad)), *(narrow(s, working_dtype(x, grad)) for s in sums)


@quietly
def layer_norm(
    x: ArrayLike,
    weight: ArrayLike | None = None,
    bias: ArrayLike | None = None,
    *,
    axis: Axes = -1,
    eps: float = 1e-5,
) -> Array:
    """(x − mean) / √(variance + eps) · weight + bias."""
    return _forward(x, weight, bias, axis, eps, centred=True)


@quietly
def rms_norm(
    x: ArrayLike, weight: ArrayLike | None = None, *, axis: Axes = -1, eps: float = 1e-6
) -> Array:
    """x / √(mean(x²) + eps) · weight."""
    return _forward(x, weight, None, axis, eps, centred=False)


@quietly
def layer_norm_backward(
    x: ArrayLike,
    grad: ArrayLike,
    weight: ArrayLike | None = None,
    *,
    axis: Axes = -1,
    eps: float = 1e-5,
) -> tuple[Array, ...]:
    """The gradients for x, weight and bias."""
    return _backward(x, grad, weight, axis, eps, centred=True)


@quietly
def rms_norm_backward(
    x: ArrayLike,
    grad: ArrayLike,
    weight: ArrayLike | None = None,
    *,
    axis: Axes = -1,
    eps: float = 1e-6,
) -> tuple[Array, ...]:
    """The gradients for x and weight."""
    return _backward(x, grad, weight, axis, eps, centred=False)
