"""Activations of two arrays: prelu, gated and glu."""

from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from cyact._calls.arguments import as_axis, common_dtype, new_result
from cyact._calls.map_call import Elementwise
from cyact._calls.row_call import prelu_gradients
from cyact._calls.targets import require_finite
from cyact._ops.common import Array, ForeignArray, checked_array, public, unwrapped
from cyact._spec import OPERATIONS, ROWS

if TYPE_CHECKING:
    from cyact._ops.registry import Activation

__all__ = ["gated", "gated_backward", "glu", "glu_backward", "prelu", "prelu_backward"]

_prelu = Elementwise(OPERATIONS["prelu"].kernel, ("x", "alpha"), array_parameters=1)
_glu = Elementwise(OPERATIONS["glu"].kernel, ("x", "x"))
_glu_backward = Elementwise(OPERATIONS["glu_backward"].kernel, ("x", "x", "grad"), outputs=2)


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
        return _prelu.general((array, slopes), (out,), ())[0]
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
        slopes = shaped_slopes(alpha, checked_array(x, "x"), axis, common_dtype(x=x, grad=grad))
        for_x, for_alpha = prelu_gradients(x, grad, slopes)
        return for_x, for_alpha.reshape(np.shape(alpha))[()]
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
        if compiled := _compiled(activation, backward=False):
            return compiled[0].binary(gate, value, out, compiled[1])
        dtype = common_dtype(gate=gate, value=value)
        result = gated(_get(activation)(_widened(gate, dtype)), value, "linear", out=out)
        return result if out is not None else _rounded(result, dtype)
    except ForeignArray:
        pass
    return unwrapped(gated, locals())


@public
def gated_backward(
    gate: Array, value: Array, grad: Array, activation: "str | Activation" = "swish"
) -> tuple[Array, Array]:
    """Return gated's gradients for gate and for value, each in that argument's shape.

    One that was broadcast gets a sum, which is float32 for half-precision input.
    """
    try:
        arrays = (gate, value, grad)
        if compiled := _compiled(activation, backward=True):
            for_gate, for_value = compiled[0].general(arrays, (None, None), compiled[1])
            if np.shape(gate) == np.shape(value):
                return for_gate, for_value
        dtype = common_dtype(gate=gate, value=value, grad=grad)
        if not compiled:
            own, wide = _get(activation), _widened(gate, dtype)
            for_output, for_value = gated_backward(own(wide), value, grad, "linear")
            for_gate = own.backward(wide, for_output)
        elif dtype.itemsize == 2:  # Halves are summed before they are rounded.
            outs = tuple(np.empty(for_gate.shape, np.float32) for _ in range(2))
            for_gate, for_value = compiled[0].general(arrays, outs, compiled[1])
        shapes = np.shape(gate), np.shape(value)
        return _summed(for_gate, *shapes, dtype), _summed(for_value, *shapes[::-1], dtype)
    except ForeignArray:
        pass
    return unwrapped(gated_backward, locals())


@public
def glu(x: Array, axis: int = -1, *, out: Array | None = None) -> Array:
    """Return the first half of x along `axis`, times the sigmoid of the second half.

    >>> glu([4.0, 0.0])
    array([2.])
    """
    try:
        return _glu.general(_gate_and_value(checked_array(x, "x"), axis), (out,), ())[0]
    except ForeignArray:
        pass
    return unwrapped(glu, locals())


@public
def glu_backward(x: Array, grad: Array, axis: int = -1, *, out: Array | None = None) -> Array:
    """Return glu's gradient, in the shape of x."""
    try:
        array = checked_array(x, "x")
        inputs = (*_gate_and_value(array, axis), grad)
        result = new_result(out, array, common_dtype(x=array, grad=grad))
        _glu_backward.general(inputs, _gate_and_value(np.asarray(result), axis), ())
        return result
    except ForeignArray:
        pass
    return unwrapped(glu_backward, locals())


def shaped_slopes(alpha: Array, x: np.ndarray, axis: int | None, dtype: np.dtype) -> np.ndarray:
    """alpha, checked for a result of this dtype, and shaped to broadcast against x."""
    slopes = checked_array(alpha, "alpha")
    require_finite(slopes, "alpha", dtype)
    if axis is not None:
        axis = as_axis(axis, x.ndim)
        if slopes.size != 1 and slopes.shape != (x.shape[axis],):
            raise ValueError(
                f"alpha has shape {slopes.shape}, but along axis {axis} of x, of shape {x.shape}, "
                f"it must have shape {(x.shape[axis],)}"
            )
        return slopes.reshape((slopes.size,) + (1,) * (x.ndim - axis - 1))
    if slopes.ndim == 1 and slopes.size > 1 and x.ndim > 2 and slopes.size in x.shape:
        if (x.shape[1] == slopes.size) == (x.shape[-1] == slopes.size):
            raise ValueError(
                f"alpha has {slopes.size} values, which must be the length of either axis 1 or "
                f"the last of x, of shape {x.shape}. Say which holds the channels with axis="
            )
        if x.shape[1] == slopes.size:
            return slopes.reshape((-1,) + (1,) * (x.ndim - 2))
    return slopes


def _gate_and_value(x: np.ndarray, axis: int) -> tuple[np.ndarray, np.ndarray]:
    axis = as_axis(axis, x.ndim)
    half, odd = divmod(x.shape[axis], 2)
    if odd:
        raise ValueError(
            f"x has length {x.shape[axis]} along axis {axis}, but needs an even length to be halved"
        )
    before = (slice(None),) * axis
    return x[(*before, slice(half, None))], x[(*before, slice(half))]


def _get(activation: "str | Activation") -> "Activation":
    from cyact._ops.registry import get

    return get(activation)


@cache
def _gated_loop(name: str, backward: bool) -> Any:
    parameters = ROWS[name].slope_parameters if backward else ROWS[name].parameters
    operation = OPERATIONS["gated_backward" if backward else "gated"]
    kernel, outputs = operation.kernel.format(activation=name), len(operation.results)
    return Elementwise(kernel, operation.required, parameters, leading=2, outputs=outputs)


def _compiled(activation: "str | Activation", backward: bool) -> tuple[Any, tuple] | None:
    """The loop and its parameters, or None for a user's own activation."""
    if type(activation) is str and activation in ROWS:
        loop = _gated_loop(activation, backward)
        return loop, loop.defaults
    chosen = _get(activation)
    if not chosen.builtin:
        return None
    loop = _gated_loop(chosen.name, backward)
    return loop, tuple(map(chosen.parameters.get, loop.parameter_names, loop.defaults))


def _widened(gate: Array, dtype: np.dtype) -> np.ndarray:
    """The gate in the working precision, for a user's own activation."""
    return checked_array(gate, "gate").astype(f"f{max(dtype.itemsize, 4)}", copy=False)


def _rounded(result: Array, dtype: np.dtype) -> Array:
    with np.errstate(all="ignore"):
        return np.asarray(result).astype(dtype, copy=False)[()]


def _summed(gradient: Array, shape: tuple, other: tuple, dtype: np.dtype) -> Array:
    """The gradient for an argument of this shape, summed where the other one broadcast it."""
    padded = (1,) * (len(other) - len(shape)) + shape
    axes = tuple(-back for back, n in enumerate(other[::-1], 1) if padded[-back] == 1 and n != 1)
    if not axes and padded == shape:
        return _rounded(gradient, dtype)
    if np.shape(gradient) != shape:  # A user's own backward is given the sum.
        with np.errstate(all="ignore"):
            gradient = gradient.sum(axes, np.float64).reshape(shape)
    return _rounded(gradient, np.promote_types(dtype, np.float32))
