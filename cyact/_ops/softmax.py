"""The softmax family."""

from cyact._calls.row_call import Rowwise
from cyact._ops.common import Array, Axis, ForeignArray, unwrapped

__all__ = ["log_softmax", "log_softmax_backward", "logsumexp", "softmax", "softmax_backward"]

_softmax = Rowwise("softmax", "x").forward
_log_softmax = Rowwise("log_softmax", "x").forward
_logsumexp = Rowwise("log_softmax", "x").reduce
_softmax_backward = Rowwise("softmax_backward", "y").backward
_log_softmax_backward = Rowwise("log_softmax_backward", "y").backward


def softmax(
    x: Array,
    axis: Axis = -1,
    *,
    where: Array | None = None,
    temperature: float = 1.0,
    out: Array | None = None,
) -> Array:
    """Return exp(x / temperature), scaled to add up to 1 along `axis`.

    Entries where the bool array `where` is False get 0, whatever they hold. So do entries of -inf.
    A row with NaN or +inf, or with only -inf, is NaN.

    >>> softmax([0.0, 0.0, 500.0], where=[True, True, False])
    array([0.5, 0.5, 0. ])
    """
    try:
        return _softmax(x, axis, where, temperature, out)
    except ForeignArray:
        pass
    return unwrapped(softmax, locals())


def log_softmax(
    x: Array,
    axis: Axis = -1,
    *,
    where: Array | None = None,
    temperature: float = 1.0,
    out: Array | None = None,
) -> Array:
    """Return log(softmax(x)), without rounding the largest entry to 0. Entries left out get -inf.

    >>> log_softmax([0.0, -50.0])
    array([-1.92874985e-22, -5.00000000e+01])
    """
    try:
        return _log_softmax(x, axis, where, temperature, out)
    except ForeignArray:
        pass
    return unwrapped(log_softmax, locals())


def logsumexp(
    x: Array,
    axis: Axis = -1,
    *,
    where: Array | None = None,
    keepdims: bool = False,
    out: Array | None = None,
) -> Array:
    """Return log(Σ exp(x)) along `axis`, without overflow. An empty row gives -inf.

    >>> logsumexp([[1000.0, 1000.0]])
    array([1000.69314718])
    """
    try:
        return _logsumexp(x, axis, where, keepdims, out)
    except ForeignArray:
        pass
    return unwrapped(logsumexp, locals())


def softmax_backward(
    y: Array,
    grad: Array,
    axis: Axis = -1,
    *,
    where: Array | None = None,
    temperature: float = 1.0,
    out: Array | None = None,
) -> Array:
    """Return the gradient for x, y·(grad − Σ y·grad) / temperature, given y = softmax(x).

    Entries left out get 0, and their `grad` counts for nothing.
    """
    try:
        return _softmax_backward(y, grad, axis, where, temperature, out)
    except ForeignArray:
        pass
    return unwrapped(softmax_backward, locals())


def log_softmax_backward(
    y: Array,
    grad: Array,
    axis: Axis = -1,
    *,
    where: Array | None = None,
    temperature: float = 1.0,
    out: Array | None = None,
) -> Array:
    """Return the gradient for x, (grad − exp(y)·Σ grad) / temperature, given y = log_softmax(x).

    Entries left out get 0, and their `grad` counts for nothing.
    """
    try:
        return _log_softmax_backward(y, grad, axis, where, temperature, out)
    except ForeignArray:
        pass
    return unwrapped(log_softmax_backward, locals())
