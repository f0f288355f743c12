"""The output layer."""

from typing import Any, NamedTuple

from cyact._calls.output_layer import OutputLayer
from cyact._ops.common import Array, ForeignArray, Reduction, public, unwrapped
from cyact._ops.losses import LossName

__all__ = ["OutputGradients", "output_gradients", "output_loss"]


@public
class OutputGradients(NamedTuple):
    """The loss, and its gradient for each argument. `bias` is None if none was given."""

    loss: Array
    weights: Array
    bias: Array | None
    hidden: Array


@public
def output_gradients(
    hidden: Array,
    weights: Array,
    target: Array,
    *,
    loss: LossName = "cross_entropy",
    bias: Array | None = None,
    reduction: Reduction = "mean",
    **options: Any,
) -> OutputGradients:
    """Return the loss of the scores `hidden @ weights.T + bias`, and its gradients.

    `hidden` has shape (..., features) and `weights` (outputs, features). `loss` names one of the
    losses, and `options` are that loss's. A sample's loss sums over its outputs, and "mean"
    averages over samples. The scores are never all held.

    >>> output_gradients([1.0, 2.0], [[0.5, 0.5]], [1.0], loss="squared_error").weights
    array([[1., 2.]])
    """
    try:
        layer = OutputLayer(hidden, weights, bias, target, loss, reduction, options)
        return tuple.__new__(OutputGradients, layer.gradients())  # Faster than its own __new__.
    except ForeignArray:
        pass
    return unwrapped(output_gradients, locals())


@public
def output_loss(
    hidden: Array,
    weights: Array,
    target: Array,
    *,
    loss: LossName = "cross_entropy",
    bias: Array | None = None,
    reduction: Reduction = "mean",
    **options: Any,
) -> Array:
    """Return the loss of output_gradients alone, which takes one matrix product and not three.

    With reduction="none" it has a value for each sample.

    >>> float(output_loss([1.0, 2.0], [[0.5, 0.5]], [1.0], loss="squared_error"))
    0.25
    """
    try:
        return OutputLayer(hidden, weights, bias, target, loss, reduction, options).loss_alone()
    except ForeignArray:
        pass
    return unwrapped(output_loss, locals())
