"""Activations of two arrays: prelu, gated and glu."""

from typing import TYPE_CHECKING

import numpy as np

from cyact._calls.arguments import common_dtype, new_result
from cyact._calls.layer_call import gate_and_value, gradient_dtype, shaped_slopes, shared_gradients
from cyact._calls.map_call import Elementwise
from cyact._ops.activations import linear
from cyact._ops.common import Array, ForeignArray, Gate, checked_array, public, unwrapped
from cyact._ops.fusing import fused, get, rounded, widened, working
from cyact._spec import OPERATIONS

if TYPE_CHECKING:
    from cyact._ops.registry import Activation

__all__ = ["gated", "gated_backward", "glu", "glu_backward", "prelu", "prelu_backward"]

_prelu = Elementwise(OPERATIONS["prelu"].kernel, ("x", "alpha"), array_parameters=1)
_gated = fused("gated", ("gate", "value"), leading=2)
_gated_backward = fused("gated_backward", ("gate", "value", "grad"), leading=2, outputs=2)


@public
def prelu(x: Array, alpha: Array, *, axis: int | None = None, out: Array | None = None) -> Array:
    """Return x if x > 0, else alpha·x, for an array of slopes.

    `alpha` broadcasts to x, or is 1-d and lies along `axis`. Without that it lies along axis 1 or
    the last, whichever has its length. If both have, the axis is required.

    >>> prelu([[-1.0, -1.0], [2.0, 2.0]], [0.1, 0.5])
    array([[-0.1, -0.5],
           [ 2. ,  2. ]])
    """
    try:
        array = checked_array(x, "x")
        slopes = shaped_slopes(alpha, array, axis, array.dtype)
        return _prelu.binary(array, slopes, out, ())
    except ForeignArray:
        pass
    return unwrapped(prelu, locals())


@public
def prelu_backward(
    x: Array, grad: Array, alpha: Array, *, axis: int | None = None
) -> tuple[Array, Array]:
    """Return prelu's gradients for x and for alpha, each in that argument's shape.

    The one for alpha is a sum, and so is float32 for half-precision input.
    """
    try:
        array, given = checked_array(x, "x"), checked_array(alpha, "alpha")
        slopes = shaped_slopes(given, array, axis, gradient_dtype(x, grad))
        for_x, for_alpha = shared_gradients(x, grad, slopes, None, None, ())
        return for_x, for_alpha.reshape(given.shape)[()]
    except ForeignArray:
        pass
    return unwrapped(prelu_backward, locals())


@public
def gated(
    gate: Array, value: Array, activation: "str | Activation" = "swish", *, out: Array | None = None
) -> Array:
    """Return f(gate) * value in one pass: SwiGLU, or with "gelu" or "relu", GeGLU and ReGLU.

    >>> gated([-1.0, 2.0], [10.0, 10.0], "relu")
    array([ 0., 20.])
    """
    try:
        if compiled := _gated(activation):
            return compiled[0].binary(gate, value, out, compiled[1])
        dtype = common_dtype(gate=gate, value=value)
        result = gated(get(activation)(widened(gate, "gate", dtype)), value, "linear", out=out)
        return result if out is not None else rounded(result, dtype)
    except ForeignArray:
        pass
    return unwrapped(gated, locals())


@public
def gated_backward(
    gate: Array,
    value: Array,
    grad: Array,
    activation: "str | Activation" = "swish",
    *,
    out: tuple[Array, Array] | None = None,
) -> tuple[Array, Array]:
    """Return gated's gradients for gate and for value, each in that argument's shape.

    One that was broadcast gets a sum, which is float32 for half-precision input. `out` is a pair,
    such as the two halves of one array.
    """
    try:
        if out is not None and not (isinstance(out, (tuple, list)) and len(out) == 2):
            raise TypeError(f"out must be a pair of arrays; got a {type(out).__name__}")
        compiled, outs = _gated_backward(activation), (None, None) if out is None else tuple(out)
        arrays = checked_array(gate, "gate"), checked_array(value, "value")
        if compiled and arrays[0].shape == arrays[1].shape:
            return compiled[0].general((gate, value, grad), outs, compiled[1])
        dtype = common_dtype(gate=gate, value=value, grad=grad)
        return _in_steps(*arrays, grad, activation, dtype, outs)
    except ForeignArray:
        pass
    return unwrapped(gated_backward, locals())


@public
def glu(
    x: Array,
    axis: int = -1,
    *,
    activation: "str | Activation" = "sigmoid",
    gate: Gate = "second",
    out: Array | None = None,
) -> Array:
    """Return `gated` of the two halves of x along `axis`. `gate` says which half is the gate.

    Llama's packed SwiGLU is activation="swish" and gate="first".

    >>> glu([4.0, 0.0])
    array([2.])
    """
    try:
        gates, values = gate_and_value(checked_array(x, "x"), axis, gate)
        if compiled := _gated(activation):
            return compiled[0].binary(gates, values, out, compiled[1])
        return gated(gates, values, activation, out=new_result(out, gates, common_dtype(x=x)))
    except ForeignArray:
        pass
    return unwrapped(glu, locals())


@public
def glu_backward(
    x: Array,
    grad: Array,
    axis: int = -1,
    *,
    activation: "str | Activation" = "sigmoid",
    gate: Gate = "second",
    out: Array | None = None,
) -> Array:
    """Return glu's gradient, in the shape of x."""
    try:
        array = checked_array(x, "x")
        gates, values = gate_and_value(array, axis, gate)
        result = new_result(out, array, gradient_dtype(array, grad))
        gated_backward(gates, values, grad, activation, out=gate_and_value(result, axis, gate))
        return result
    except ForeignArray:
        pass
    return unwrapped(glu_backward, locals())


def _in_steps(
    gate: np.ndarray,
    value: np.ndarray,
    grad: Array,
    activation: "str | Activation",
    dtype: np.dtype,
    outs: tuple[Array, ...],
) -> tuple[Array, Array]:
    """gated_backward for a user's own activation, or where a gradient is a sum."""
    shapes = gate.shape, value.shape
    for array, out in zip((gate, value), outs, strict=True):
        new_result(out, array, dtype)  # For its errors.
    if all(out is not None for out in outs) and np.shares_memory(*outs):
        raise ValueError("the two arrays of out overlap; each result needs its own place")
    # Halves are summed before they are rounded.
    gate, value = widened(gate, "gate", dtype), widened(value, "value", dtype)
    if compiled := _gated_backward(activation):
        for_gate, for_value = compiled[0].general((gate, value, grad), (None, None), compiled[1])
    else:
        for_output, for_value = gated_backward(get(activation)(gate), value, grad, "linear")
        for_gate = get(activation).backward(gate, for_output)
    results = _summed(for_gate, *shapes), _summed(for_value, *shapes[::-1])
    for_gate, for_value = (
        rounded(result, working(dtype) if is_sum else dtype)
        if out is None
        else linear(result, out=out)
        for (result, is_sum), out in zip(results, outs, strict=True)
    )
    return for_gate, for_value


def _summed(gradient: Array, shape: tuple, other: tuple) -> tuple[Array, bool]:
    """The gradient for an argument of this shape, and whether the other one made it a sum."""
    padded = (1,) * (len(other) - len(shape)) + shape
    axes = tuple(-back for back, n in enumerate(other[::-1], 1) if padded[-back] == 1 and n != 1)
    if np.shape(gradient) != shape:  # A user's own backward is given the sum.
        with np.errstate(all="ignore"):
            gradient = gradient.sum(axes, np.float64).reshape(shape)
    return gradient, bool(axes) or padded != shape
