"""The activations of two arrays: PReLU, the gated units, and those after a bias."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import formulas
from ._arrays import (
    Array,
    along,
    narrow,
    parameter,
    quietly,
    result_dtype,
    sum_across,
    times,
    widen,
    working_dtype,
)
from .activations import FUNCTIONS, Function, evaluate

__all__ = [
    "biased",
    "biased_backward",
    "gated",
    "gated_backward",
    "glu",
    "glu_backward",
    "prelu",
    "prelu_backward",
]


def _sum_to_shape(gradient: Array, shape: tuple[int, ...]) -> Array:
    """Undoes broadcasting: an entry that was used many times collects all their gradients."""
    padded = (1,) * (gradient.ndim - len(shape)) + shape
    repeated = tuple(axis for axis, length in enumerate(padded) if length == 1)
    return gradient.sum(repeated).reshape(shape)


def _aligned(alpha: Array, shape: tuple[int, ...], axis: int | None) -> Array:
    """alpha, ready to broadcast. A vector lies along axis, or else axis 1 or the last."""
    if alpha.ndim != 1 or alpha.size == 1:
        return alpha
    if axis is None:
        axis = -1 if shape[-1] == alpha.size else 1
    return alpha.reshape(alpha.shape + (1,) * (len(shape) - 1 - axis % len(shape)))


@quietly
def prelu(x: ArrayLike, alpha: ArrayLike, *, axis: int | None = None) -> Array:
    """x if x > 0, else alpha·x, with an array of slopes."""
    slopes = _aligned(parameter(alpha, x), np.shape(x), axis)
    return narrow(evaluate(formulas.leaky_relu, widen(x), slopes), result_dtype(x))


@quietly
def prelu_backward(
    x: ArrayLike, grad: ArrayLike, alpha: ArrayLike, *, axis: int | None = None
) -> tuple[Array, Array]:
    """The gradients for x and for alpha."""
    slopes = _aligned(parameter(alpha, x, grad), np.shape(x), axis)
    for_x = times(evaluate(formulas.leaky_relu_slope, widen(x), slopes), widen(grad))
    for_slopes = _sum_to_shape(times(np.minimum(widen(x), 0), widen(grad)), slopes.shape)
    for_alpha = for_slopes.reshape(np.shape(alpha))
    return narrow(for_x, result_dtype(x, grad)), narrow(for_alpha, working_dtype(x, grad))


def _forward_and_backward(activation: Any) -> tuple[Function, Function]:
    name = getattr(activation, "__name__", activation)  # cyact.gelu stands for "gelu".
    if isinstance(name, str):
        return FUNCTIONS[name], FUNCTIONS[f"{name}_backward"]
    return activation.forward, activation.backward


@quietly
def gated(gate: ArrayLike, value: ArrayLike, activation: Any = "swish") -> Array:
    """f(gate)·value, for an activation's name or an `Activation`."""
    forward, _ = _forward_and_backward(activation)
    return narrow(forward(widen(gate)) * widen(value), result_dtype(gate, value))


@quietly
def gated_backward(
    gate: ArrayLike, value: ArrayLike, grad: ArrayLike, activation: Any = "swish"
) -> tuple[Array, Array]:
    """The gradients for gate and for value."""
    forward, backward = _forward_and_backward(activation)
    shape = np.shape(widen(gate) * widen(value))
    gates, values, grads = (np.broadcast_to(widen(x), shape) for x in (gate, value, grad))

    def for_input(x: ArrayLike, gradient: Array) -> Array:
        dtype_of = result_dtype if np.shape(x) == shape else working_dtype
        return narrow(_sum_to_shape(gradient, np.shape(x)), dtype_of(gate, value, grad))

    for_gate, for_value = backward(gates, grads * values), forward(gates) * grads
    return for_input(gate, for_gate), for_input(value, for_value)


def _gate_and_value(x: ArrayLike, axis: int, gate: str) -> list[Array]:
    return np.split(np.asarray(x), 2, axis)[:: 1 if gate == "first" else -1]


def glu(
    x: ArrayLike, axis: int = -1, *, activation: Any = "sigmoid", gate: str = "second"
) -> Array:
    """One half of x times the activation of the other."""
    gates, values = _gate_and_value(x, axis, gate)
    return gated(gates, values, activation)


def glu_backward(
    x: ArrayLike,
    grad: ArrayLike,
    axis: int = -1,
    *,
    activation: Any = "sigmoid",
    gate: str = "second",
) -> Array:
    """The gradient for x."""
    gates, values = _gate_and_value(x, axis, gate)
    parts = gated_backward(gates, values, grad, activation)
    return np.concatenate(parts[:: 1 if gate == "first" else -1], axis)


def _shifted(x: ArrayLike, bias: ArrayLike, axis: int, *others: ArrayLike) -> Array:
    """x + bias. The activation sees it rounded to the working precision."""
    total = widen(x) + along(parameter(bias, x, *others), np.shape(x), axis)
    return parameter(total, x, *others)


@quietly
def biased(x: ArrayLike, bias: ArrayLike, activation: Any = "linear", *, axis: int = -1) -> Array:
    """f(x + bias)."""
    forward, _ = _forward_and_backward(activation)
    return narrow(forward(_shifted(x, bias, axis)), result_dtype(x))


@quietly
def biased_backward(
    x: ArrayLike, grad: ArrayLike, bias: ArrayLike, activation: Any = "linear", *, axis: int = -1
) -> tuple[Array, Array]:
    """The gradients for x and for the bias."""
    _, backward = _forward_and_backward(activation)
    for_x = backward(_shifted(x, bias, axis, grad), widen(grad))
    for_bias = narrow(sum_across(for_x, axis), working_dtype(x, grad))
    return narrow(for_x, result_dtype(x, grad)), for_bias
