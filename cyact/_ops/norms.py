"""Layer norm and RMS norm."""

from cyact._calls.row_call import Rowwise
from cyact._ops.common import Array, Axis, ForeignArray, public, unwrapped
from cyact._spec import OPERATIONS

__all__ = ["layer_norm", "layer_norm_backward", "rms_norm", "rms_norm_backward"]

_layer_norm = Rowwise(OPERATIONS["layer_norm"]).run
_layer_norm_backward = Rowwise(OPERATIONS["layer_norm_backward"]).run
_rms_norm = Rowwise(OPERATIONS["rms_norm"]).run
_rms_norm_backward = Rowwise(OPERATIONS["rms_norm_backward"]).run


@public
def layer_norm(
    x: Array,
    weight: Array | None = None,
    bias: Array | None = None,
    *,
    axis: Axis = -1,
    eps: float = 1e-5,
    out: Array | None = None,
) -> Array:
    """Return (x − mean) / √(variance + eps) · weight + bias, for each row along `axis`.

    `weight` and `bias` have the shape of x along `axis`. A constant row gives exactly `bias`, and
    a row with NaN or ±inf is NaN.

    >>> layer_norm([[1e8, 1e8 + 2]], eps=3.0)
    array([[-0.5,  0.5]])
    """
    try:
        return _layer_norm(axis, out, False, x, weight, bias, eps)
    except ForeignArray:
        pass
    return unwrapped(layer_norm, locals())


@public
def layer_norm_backward(
    x: Array,
    grad: Array,
    weight: Array | None = None,
    *,
    axis: Axis = -1,
    eps: float = 1e-5,
    out: Array | None = None,
) -> tuple[Array, Array, Array]:
    """Return layer_norm's gradients for x, weight and bias. `out` receives the first.

    The other two are sums over the rows, and so are float32 for half-precision input.
    """
    try:
        return _layer_norm_backward(axis, out, False, x, grad, weight, eps)
    except ForeignArray:
        pass
    return unwrapped(layer_norm_backward, locals())


@public
def rms_norm(
    x: Array,
    weight: Array | None = None,
    *,
    axis: Axis = -1,
    eps: float = 1e-6,
    out: Array | None = None,
) -> Array:
    """Return x / √(mean(x²) + eps) · weight, for each row along `axis`.

    `weight` has the shape of x along `axis`. A row with NaN or ±inf is NaN.

    >>> rms_norm([[1e200, -1e200]])
    array([[ 1., -1.]])
    """
    try:
        return _rms_norm(axis, out, False, x, weight, eps)
    except ForeignArray:
        pass
    return unwrapped(rms_norm, locals())


@public
def rms_norm_backward(
    x: Array,
    grad: Array,
    weight: Array | None = None,
    *,
    axis: Axis = -1,
    eps: float = 1e-6,
    out: Array | None = None,
) -> tuple[Array, Array]:
    """Return rms_norm's gradients for x and weight. `out` receives the first.

    The other is a sum over the rows, and so is float32 for half-precision input.
    """
    try:
        return _rms_norm_backward(axis, out, False, x, grad, weight, eps)
    except ForeignArray:
        pass
    return unwrapped(rms_norm_backward, locals())
