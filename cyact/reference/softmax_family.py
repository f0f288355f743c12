"""softmax, log_softmax and logsumexp, and the backward passes."""

import numpy as np
from numpy.typing import ArrayLike

from ._arrays import Array, Axes, narrow, quietly, result_dtype, times, widen

__all__ = ["log_softmax", "log_softmax_backward", "logsumexp", "softmax", "softmax_backward"]


def _kept(x: ArrayLike, where: ArrayLike | None, otherwise: float) -> Array:
    """x in float64, with the entries that are left out replaced."""
    return widen(x) if where is None else np.where(where, widen(x), otherwise)


def _shifted(x: Array, axis: Axes, temperature: ArrayLike) -> tuple[Array, Array, Array]:
    """Each row's maximum, z = (x − maximum) / temperature, and each row's log Σ e^z."""
    top = x.max(axis, keepdims=True, initial=-np.inf)
    z = np.where(x - top == 0, 0, (x - top) / np.abs(widen(temperature)))
    # One term is exactly 1. Adding it would round a small rest away, so log1p supplies it.
    ties = np.sum(z == 0, axis, keepdims=True) - 1
    rest = np.where(z == 0, 0.0, np.exp(z)).sum(axis, keepdims=True)
    return top, z, np.log1p(ties + rest)


@quietly
def log_softmax(
    x: ArrayLike,
    axis: Axes = -1,
    *,
    where: ArrayLike | None = None,
    temperature: ArrayLike = 1.0,
    bias: ArrayLike | None = None,
) -> Array:
    """z − log Σ e^z, with z = x / temperature + bias."""
    scores = _kept(x, where, -np.inf)
    if bias is not None:  # With the maximum taken out first, a temperature of 0 has a limit.
        left = np.where(widen(bias) == -np.inf, scores - np.inf, scores)
        z = np.where(left == -np.inf, left, _shifted(left, axis, temperature)[1])
        scores, temperature = _kept(z + widen(bias), where, -np.inf), 1.0
    _, z, log_total = _shifted(scores, axis, temperature)
    return narrow(_kept(z - log_total, where, -np.inf), result_dtype(x))


@quietly
def softmax(
    x: ArrayLike,
    axis: Axes = -1,
    *,
    where: ArrayLike | None = None,
    temperature: ArrayLike = 1.0,
    bias: ArrayLike | None = None,
) -> Array:
    """e^z / Σ e^z, with z = x / temperature + bias."""
    log_p = log_softmax(widen(x), axis, where=where, temperature=temperature, bias=bias)
    return narrow(np.exp(log_p), result_dtype(x))


@quietly
def logsumexp(
    x: ArrayLike,
    axis: Axes = -1,
    *,
    where: ArrayLike | None = None,
    bias: ArrayLike | None = None,
    keepdims: bool = False,
) -> Array:
    """log Σ e^(x + bias)."""
    z = x if bias is None else widen(x) + widen(bias)
    top, _, log_total = _shifted(_kept(z, where, -np.inf), axis, 1.0)
    result = np.where(np.isinf(top), top, top + log_total)
    return narrow(result if keepdims else result.squeeze(axis), result_dtype(x))


@quietly
def softmax_backward(
    y: ArrayLike,
    grad: ArrayLike,
    axis: Axes = -1,
    *,
    where: ArrayLike | None = None,
    temperature: ArrayLike = 1.0,
) -> Array:
    """y·(grad − Σ y·grad) / temperature, for y = softmax(x)."""
    p, g = _kept(y, where, 0), _kept(np.broadcast_to(grad, np.shape(y)), where, 0)
    # If y adds up to 1, grad may be shifted. This shift keeps a dominant entry from cancelling.
    adds_up = abs(abs(p).sum(axis, keepdims=True) - 1) < 2**-8
    g = g - np.where(adds_up & (p > 31 / 32), g, 0).sum(axis, keepdims=True)
    result = times(p, g - times(p, g).sum(axis, keepdims=True)) / widen(temperature)
    return narrow(_kept(result, where, 0), result_dtype(y, grad))


@quietly
def log_softmax_backward(
    y: ArrayLike,
    grad: ArrayLike,
    axis: Axes = -1,
    *,
    where: ArrayLike | None = None,
    temperature: ArrayLike = 1.0,
) -> Array:
    """(grad − e^y·Σ grad) / temperature, for y = log_softmax(x)."""
    log_p, g = _kept(y, where, -np.inf), _kept(np.broadcast_to(grad, np.shape(y)), where, 0)
    total, dominant = g.sum(axis, keepdims=True), abs(log_p) < 1 / 32
    dominant &= dominant.sum(axis, keepdims=True) == 1
    # At a dominant entry the usual formula cancels.
    at_dominant = -np.where(dominant, 0, g).sum(axis, keepdims=True) - np.expm1(log_p) * total
    result = np.where(dominant, at_dominant, g - np.exp(log_p) * total) / widen(temperature)
    return narrow(_kept(result, where, 0), result_dtype(y, grad))
