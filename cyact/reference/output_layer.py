"""The output layer, with the whole matrix of scores at once."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ._arrays import Array, narrow, quietly, widen, working_dtype
from .losses import TERMS

__all__ = ["output_gradients", "output_loss"]


class OutputGradients(NamedTuple):
    """The loss, and its gradient for each input of the layer."""

    loss: Array
    weights: Array
    bias: Array | None
    hidden: Array


@quietly
def output_gradients(
    hidden: ArrayLike,
    weights: ArrayLike,
    target: ArrayLike,
    *,
    loss: str = "cross_entropy",
    bias: ArrayLike | None = None,
    reduction: str = "mean",
    **options: Any,
) -> OutputGradients:
    """The loss of the scores W·h + b, and its gradients δ·hᵀ, δ and Wᵀ·δ."""
    h, w = widen(hidden), widen(weights)
    scores = h @ w.T + widen(0 if bias is None else bias)
    terms = TERMS[loss](scores, widen(target), **options)
    if np.shape(terms.values) == scores.shape:  # A sample's loss sums over its outputs.
        terms = terms._replace(
            values=terms.values.sum(-1), total_weight=terms.total_weight / max(len(w), 1)
        )
    value, delta = terms.reduced(reduction)

    dtype = working_dtype(hidden, weights)
    samples = tuple(range(h.ndim - 1))
    h = np.where(delta.any(-1, keepdims=True), h, 0)  # An ignored sample may hold NaN.
    return OutputGradients(
        narrow(value, dtype),
        narrow(np.tensordot(delta, h, (samples, samples)), dtype),
        None if bias is None else narrow(delta.sum(samples), dtype),
        narrow(delta @ w, dtype),
    )


def output_loss(hidden: ArrayLike, weights: ArrayLike, target: ArrayLike, **options: Any) -> Array:
    """The loss of output_gradients."""
    return output_gradients(hidden, weights, target, **options).loss
