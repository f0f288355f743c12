"""The output layer: three matrix products around a loss, a few samples at a time."""

from math import prod
from typing import Any, NamedTuple

import numpy as np

from cyact._api.common import Array, ForeignArray, Reduction, checked_array, unwrapped
from cyact._core.losses import CrossEntropy, ElementLoss, loss_dtype_of

__all__ = ["OutputGradients", "output_gradients"]

_CHUNK_BYTES = 72 << 20  # The most that one chunk of samples holds.
_CHUNK_SAMPLES = 1024  # Enough for a chunk's products to dwarf its pass over the weights.
_SMALL_BYTES = 4 << 20  # Narrow layers fill this much, and the weights' gradient grows by as much.

_OPTIONS: dict[str, dict[str, Any]] = {
    "squared_error": {"sample_weight": None},
    "logistic_loss": {"sample_weight": None, "positive_weight": 1.0},
    "cross_entropy": {
        "sample_weight": None,
        "class_weight": None,
        "ignore_index": -100,
        "label_smoothing": 0.0,
    },
}


class OutputGradients(NamedTuple):
    """The loss, and its gradient for each argument. `bias` is None if none was given."""

    loss: Array
    weights: Array
    bias: Array | None
    hidden: Array


def output_gradients(
    hidden: Array,
    weights: Array,
    target: Array,
    *,
    loss: str = "cross_entropy",
    bias: Array | None = None,
    reduction: Reduction = "mean",
    **options: Any,
) -> OutputGradients:
    """Return the loss of the scores `hidden @ weights.T + bias`, and its gradients.

    `hidden` has shape (..., features) and `weights` (outputs, features). `loss` is
    "squared_error", "logistic_loss" or "cross_entropy", and `options` are that loss's. A sample's
    loss sums over its outputs, and "mean" averages over samples. The scores are never all held.

    >>> output_gradients([1.0, 2.0], [[0.5, 0.5]], [1.0], loss="squared_error").weights
    array([[1., 2.]])
    """
    try:
        layer = _checked_layer(hidden, weights, bias)
        shape = (*layer[0].shape[:-1], len(layer[1]))
        terms = _checked_loss(loss, shape, target, reduction, options)
    except ForeignArray:
        pass
    else:
        return _gradients(*layer, terms, reduction, per_output=loss != "cross_entropy")
    return unwrapped(output_gradients, locals())


def _checked_layer(
    hidden: Array, weights: Array, bias: Array | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """The three as arrays, with the weights and the bias in the working precision."""
    hidden, weights = checked_array(hidden, "hidden"), checked_array(weights, "weights")
    if weights.ndim != 2 or hidden.shape[-1:] != weights.shape[1:]:
        transposed = weights.ndim == 2 and hidden.shape[-1:] == weights.shape[:1]
        raise ValueError(
            f"hidden has shape {hidden.shape} and weights {weights.shape}, but they must be "
            "(..., features) and (outputs, features)" + ". Pass weights.T" * transposed
        )
    dtype = loss_dtype_of(hidden, weights)
    if bias is not None:
        bias = checked_array(bias, "bias").astype(dtype, copy=False)
        if bias.shape != weights.shape[:1]:
            raise ValueError(
                f"bias has shape {bias.shape}, but needs shape {weights.shape[:1]}, "
                "one value for each output"
            )
    return hidden, weights.astype(dtype, copy=False), bias


def _checked_loss(
    name: str, shape: tuple[int, ...], target: Array, reduction: str, given: dict[str, Any]
) -> Any:
    """The target and the options, checked against scores of this shape and then made 2-d."""
    if not isinstance(name, str) or name not in _OPTIONS:
        raise ValueError(f"loss must be one of {', '.join(map(repr, _OPTIONS))}; got {name!r}")
    options = _OPTIONS[name]
    if given:
        if unknown := given.keys() - options.keys():
            raise TypeError(
                f"{name} has no option {min(unknown)!r} here; it takes {', '.join(options)}"
            )
        options = options | given
    if name == "cross_entropy":
        terms = CrossEntropy(shape, target, -1, *options.values(), reduction)
    else:
        weight = options["sample_weight"]
        if weight is not None:
            weight = checked_array(weight, "sample_weight")
            weight = weight[..., None] if weight.shape == shape[:-1] else weight
        if len(shape) == 1:  # One sample's outputs, where a loss would see many samples.
            shape, target = (1, *shape), checked_array(target, "target").reshape(1, -1)
            weight = None if weight is None else weight[None]
        elif shape[-1] == 1 and checked_array(target, "target").shape == shape[:-1]:
            target = checked_array(target, "target")[..., None]
        positive_weight = options.get("positive_weight")
        terms = ElementLoss(shape, target, weight, positive_weight, reduction, name != "squared_error")
    if len(shape) != 2:
        terms.flatten_samples(shape[:-1])
    return terms


@np.errstate(all="ignore")
def _gradients(
    hidden: np.ndarray,
    weights: np.ndarray,
    bias: np.ndarray | None,
    terms: Any,
    reduction: str,
    per_output: bool,
) -> OutputGradients:
    samples, dtype = hidden.shape[:-1], weights.dtype
    count, (outputs, features) = prod(samples), weights.shape
    divisor = terms.divisor / (outputs if per_output and reduction == "mean" and outputs else 1)
    scale = 1 / divisor if divisor else 0.0
    rows = hidden.reshape(count, features)
    for_hidden = np.empty((count, features), dtype)
    for_weights = np.empty_like(weights)
    for_bias = None if bias is None else np.zeros(outputs)
    losses = np.empty(count, dtype) if reduction == "none" else None
    total = 0.0

    size = _chunk_size(count, (outputs + features) * dtype.itemsize)
    memory = np.empty((size, outputs), dtype)
    for start in range(0, max(count, 1), size):
        chunk = rows[start : start + size].astype(dtype, copy=False)
        scores = np.matmul(chunk, weights.T, out=memory[: len(chunk)])
        if bias is not None:
            scores += bias
        loss = terms.turn_into_gradient(scores, start, scale)
        if losses is None:
            total += loss
        else:
            losses[start : start + size] = loss.sum(1) if per_output else loss
        np.matmul(scores, weights, out=for_hidden[start : start + size])
        if start == 0:
            np.matmul(scores.T, chunk, out=for_weights)
        else:
            _add_product(scores.T, chunk, for_weights)
        if for_bias is not None:
            for_bias += np.ones(len(chunk), dtype) @ scores

    return OutputGradients(
        dtype.type(total * scale if divisor else 0) if losses is None else losses.reshape(samples)[()],
        for_weights,
        None if for_bias is None else for_bias.astype(dtype),
        for_hidden.reshape(hidden.shape),
    )


def _chunk_size(count: int, sample_bytes: int) -> int:
    """Samples in a chunk, such that the chunks are about equal."""
    sample_bytes = max(sample_bytes, 1)
    largest = min(max(_CHUNK_SAMPLES, _SMALL_BYTES // sample_bytes), _CHUNK_BYTES // sample_bytes)
    chunks = -(-count // max(largest, 1))
    return -(-count // chunks) if chunks else 1


def _add_product(left: np.ndarray, right: np.ndarray, total: np.ndarray) -> None:
    """total += left @ right, in blocks, since NumPy cannot add to a product's output."""
    size = max(_SMALL_BYTES // max(total[:1].nbytes, 1), 1)
    memory = np.empty_like(total[:size])
    for start in range(0, len(total), size):
        block = total[start : start + size]
        block += np.matmul(left[start : start + size], right, out=memory[: len(block)])
