"""The losses. Each states its terms once, and its three functions follow from them."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._spec import LOSSES, family
from ._arrays import Array, narrow, quietly, times, widen, working_dtype
from .formulas import log_sigmoid, sigmoid, sigmoid_slope
from .softmax_family import log_softmax

__all__ = [operation.name for operation in family("losses")]


class Terms(NamedTuple):
    """A loss before it is reduced. The derivatives are those of the values' sum."""

    values: Array
    gradient: Array
    hessian: Array
    total_weight: float

    def reduced(self, reduction: str) -> tuple[Array, Array]:
        """The loss and its gradient."""
        if reduction == "none":
            return self.values, self.gradient
        divisor = {"sum": 1.0, "mean": self.total_weight}[reduction]
        if divisor == 0:
            return np.zeros(()), np.zeros_like(self.gradient)
        return self.values.sum() / divisor, self.gradient / divisor


def sample_weights(sample_weight: ArrayLike | None, shape: tuple[int, ...]) -> Array:
    """One weight for each entry of the shape, from weights for its leading axes."""
    weights = widen(1 if sample_weight is None else sample_weight)
    return np.broadcast_to(
        weights.reshape((weights.shape + (1,) * len(shape))[: len(shape)]), shape
    )


def _weighted(
    values: Array, gradient: Array, hessian: Array, sample_weight: ArrayLike | None
) -> Terms:
    w = sample_weights(sample_weight, np.shape(values))
    return Terms(times(w, values), times(w, gradient), times(w, hessian), w.sum())


def _squared_error(a: Array, y: Array, *, sample_weight: ArrayLike | None = None) -> Terms:
    error = a - y.reshape(a.shape)
    return _weighted(error**2, 2 * error, np.where(np.isnan(a), np.nan, 2.0), sample_weight)


def _logistic_loss(
    a: Array, y: Array, *, sample_weight: ArrayLike | None = None, positive_weight: ArrayLike = 1.0
) -> Terms:
    y = np.clip(y.reshape(a.shape), 0, 1)
    positive, negative = widen(positive_weight) * y, 1 - y
    return _weighted(
        times(positive, -log_sigmoid(a)) + times(negative, -log_sigmoid(-a)),
        times(negative, sigmoid(a)) - times(positive, sigmoid(-a)),
        times(positive + negative, sigmoid_slope(a)),
        sample_weight,
    )


def _huber_loss(
    a: Array, y: Array, *, sample_weight: ArrayLike | None = None, delta: float = 1.0
) -> Terms:
    r = a - y.reshape(a.shape)
    return _weighted(
        np.where(np.abs(r) <= delta, r**2 / 2, delta * (np.abs(r) - delta / 2)),
        np.clip(r, -delta, delta),
        np.where(np.isnan(r), np.nan, np.abs(r) <= delta),
        sample_weight,
    )


def _quantile_loss(
    a: Array, y: Array, *, sample_weight: ArrayLike | None = None, quantile: float = 0.5
) -> Terms:
    r = a - y.reshape(a.shape)
    slope = np.sign(r) * np.where(r > 0, 1 - quantile, quantile)
    return _weighted(times(slope, r), slope, np.where(np.isnan(r), np.nan, 0.0), sample_weight)


def _poisson_loss(a: Array, y: Array, *, sample_weight: ArrayLike | None = None) -> Terms:
    rate, y = np.exp(a), y.reshape(a.shape)
    values = np.where(rate == np.inf, rate, rate - times(y, a))
    return _weighted(values, rate - y, rate, sample_weight)


def _focal_loss(
    a: Array,
    y: Array,
    *,
    sample_weight: ArrayLike | None = None,
    gamma: float = 2.0,
    alpha: float | None = None,
) -> Terms:
    y = np.clip(y.reshape(a.shape), 0, 1)
    plain = _logistic_loss(a, y)
    miss = y * sigmoid(-a) + (1 - y) * sigmoid(a)
    # m = miss^gamma and its derivatives. Where miss underflows, so does the logistic loss.
    growth = np.where(miss == 0, 0, (1 - 2 * y) * plain.hessian / miss)
    m = miss**gamma
    slope = gamma * m * growth
    bend = slope * ((gamma - 1) * growth - np.tanh(a / 2))
    w = 1 if alpha is None else alpha * y + (1 - alpha) * (1 - y)
    return _weighted(
        times(w, times(m, plain.values)),
        times(w, times(slope, plain.values) + m * plain.gradient),
        times(w, times(bend, plain.values) + 2 * slope * plain.gradient + m * plain.hessian),
        sample_weight,
    )


def _kl_divergence(
    a: Array,
    y: Array,
    *,
    axis: int = -1,
    sample_weight: ArrayLike | None = None,
    temperature: float = 1.0,
) -> Terms:
    log_p, log_t = (np.moveaxis(log_softmax(each / temperature, axis), axis, -1) for each in (a, y))
    p, t, gap = np.exp(log_p), np.exp(log_t), log_p - log_t
    # Σ (p − t) is 0, and adding it keeps the terms from cancelling one another.
    difference = np.where(gap < 1, t * np.expm1(gap), p - t)
    w = sample_weights(sample_weight, p.shape[:-1])
    return Terms(
        times(w, (difference - times(t, gap)).sum(-1)),
        np.moveaxis(times(w[..., None], difference / temperature), -1, axis),
        np.moveaxis(times(w[..., None], -p * np.expm1(log_p) / temperature**2), -1, axis),
        w.sum(),
    )


def _cross_entropy(
    a: Array,
    y: Array,
    *,
    axis: int = -1,
    sample_weight: ArrayLike | None = None,
    class_weight: ArrayLike | None = None,
    ignore_index: int = -100,
    label_smoothing: float = 0.0,
) -> Terms:
    classes = a.shape[axis]
    log_p = np.moveaxis(log_softmax(a, axis), axis, -1)
    rows = log_p.shape[:-1]
    weight = sample_weights(sample_weight, rows)[..., None]
    if y.shape == a.shape and classes != 1:
        y = np.moveaxis(y, axis, -1)
    else:
        labels = y.reshape(*rows, 1)
        weight = weight * (labels != ignore_index)
        y = widen(labels == np.arange(classes))

    t = times(weight, (1 - label_smoothing) * y + label_smoothing / max(classes, 1))
    if class_weight is not None:
        t = t * widen(class_weight)
        weight = times(weight, y) * widen(class_weight)

    # p·Σt − t, in terms of q = 1 − p so that it does not cancel when p is nearly 1.
    p, q, total = np.exp(log_p), -np.expm1(log_p), t.sum(-1, keepdims=True)
    return Terms(
        times(t, -log_p).sum(-1),
        np.moveaxis(times(total - t, p) - times(t, q), -1, axis),
        np.moveaxis(times(total, p * q), -1, axis),
        weight.sum(),
    )


# The terms of each declared loss are those of the function above that has its name.
TERMS: dict[str, Callable[..., Terms]] = {loss.name: globals()[f"_{loss.name}"] for loss in LOSSES}


def _functions(name: str) -> dict[str, Callable[..., Any]]:
    """`f`, `f_and_gradient` and `f_gradient_and_hessian` for the loss of this name."""

    @quietly
    def and_gradient(
        scores: ArrayLike, target: ArrayLike, *, reduction: str = "mean", **options: Any
    ) -> tuple[Array, ...]:
        """The loss and its gradient."""
        terms = TERMS[name](widen(scores), widen(target), **options)
        return tuple(narrow(part, working_dtype(scores)) for part in terms.reduced(reduction))

    def loss(
        scores: ArrayLike, target: ArrayLike, *, reduction: str = "mean", **options: Any
    ) -> Array:
        """The loss of raw scores."""
        return and_gradient(scores, target, reduction=reduction, **options)[0]

    @quietly
    def gradient_and_hessian(
        scores: ArrayLike, target: ArrayLike, **options: Any
    ) -> tuple[Array, ...]:
        """The gradient of the summed loss, and the diagonal of its Hessian."""
        terms = TERMS[name](widen(scores), widen(target), **options)
        dtype = working_dtype(scores)
        return narrow(terms.gradient, dtype), narrow(terms.hessian, dtype)

    functions: dict[str, Callable[..., Any]] = {
        name: loss,
        f"{name}_and_gradient": and_gradient,
        f"{name}_gradient_and_hessian": gradient_and_hessian,
    }
    for key, function in functions.items():
        function.__name__ = function.__qualname__ = key
    return functions


for _name in TERMS:
    globals().update(_functions(_name))
