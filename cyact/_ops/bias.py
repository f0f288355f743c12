"""An activation after a bias."""

from typing import TYPE_CHECKING

import numpy as np

from cyact._calls.arguments import common_dtype, new_result
from cyact._calls.layer_call import gradient_dtype, shaped_bias, shared_gradients
from cyact._ops.activations import linear, linear_backward
from cyact._ops.common import Array, ForeignArray, checked_array, public, unwrapped
from cyact._ops.fusing import fused, get, widened

if TYPE_CHECKING:
    from cyact._ops.registry import Activation

__all__ = ["biased", "biased_backward"]

_forward = fused("biased", ("x", "bias"), array_parameters=1)
_backward = fused("biased_backward", ("x", "bias", "grad"))


@public
def biased(
    x: Array,
    bias: Array,
    activation: "str | Activation" = "linear",
    *,
    axis: int = -1,
    out: Array | None = None,
) -> Array:
    """Return f(x + bias) in one pass, for a 1-d bias that lies along `axis`.

    >>> biased([[1.0, 1.0], [2.0, 5.0]], [1.0, -3.0], "relu")
    array([[2., 0.],
           [3., 2.]])
    """
    try:
        array = checked_array(x, "x")
        shaped = shaped_bias(bias, array, axis)
        if compiled := _forward(activation):
            return compiled[0].binary(array, shaped, out, compiled[1])
        dtype = common_dtype(x=array)
        result = new_result(out, array, dtype)
        y = get(activation)(biased(widened(array, "x", dtype), bias, axis=axis))
        return linear(np.broadcast_to(y, array.shape), out=result)
    except ForeignArray:
        pass
    return unwrapped(biased, locals())


@public
def biased_backward(
    x: Array,
    grad: Array,
    bias: Array,
    activation: "str | Activation" = "linear",
    *,
    axis: int = -1,
    out: Array | None = None,
) -> tuple[Array, Array]:
    """Return biased's gradients for x and for the bias. `out` receives the first.

    The other is a sum, and so is float32 for half-precision input.
    """
    try:
        array = checked_array(x, "x")
        shaped = shaped_bias(bias, array, axis)
        if compiled := _backward(activation):
            for_x, for_bias = shared_gradients(array, grad, shaped, out, *compiled)
            return for_x, for_bias.ravel()
        dtype = gradient_dtype(array, grad)
        result = new_result(out, array, dtype)
        z = biased(widened(array, "x", dtype), bias, axis=axis)
        for_z = get(activation).backward(z, linear_backward(z, grad))
        return biased_backward(z, widened(for_z, "grad", dtype), bias, axis=axis, out=result)
    except ForeignArray:
        pass
    return unwrapped(biased_backward, locals())
