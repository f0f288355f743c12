"""The softmax family."""

from cyact._calls.row_call import Rowwise
from cyact._ops.common import Array, Axis, ForeignArray, public, unwrapped
from cyact._spec import OPERATIONS

__all__ = ["log_softmax", "log_softmax_backward", "logsumexp", "softmax", "softmax_backward"]

_softmax = Rowwise(OPERATIONS["softmax"]).run
_log_softmax = Rowwise(OPERATIONS["log_softmax"]).run
_logsumexp = Rowwise(OPERATIONS["logsumexp"]).run
_softmax_backward = Rowwise(OPERATIONS["softmax_backward"]).run
_log_softmax_backward = Rowwise(OPERATIONS["log_softmax_backward"]).run


@public
def softmax(
    x: Array,
    axis: Axis = -1,
    *,
    where: Array | None = None,
    temperature: float = 1.0,
    out: Array | None = None,
) -> Array:
    """Return exp(x / temperature), scaled to add up to 1 along `axis`.

    Entries where `where` is False or 0 get 0, whatever they hold. So do entries of -inf.
    A row with NaN or +inf, or with only -inf, is NaN.

    >>> softmax([0.0, 0.0, 500.0], where=[True, True, False])
    array([0.5, 0.5, 0. ])
    """
    try:
        return _softmax(axis, where, out, False, x, temperature)
    except ForeignArray:
        pass
    return unwrapped(softmax, locals())


@public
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
        return _log_softmax(axis, where, out, False, x, temperature)
    except ForeignArray:
        pass
    return unwrapped(log_softmax, locals())


@public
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
        return _logsumexp(axis, where, out, keepdims, x)
    except ForeignArray:
        pass
    return unwrapped(logsumexp, locals())


@public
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
        return _softmax_backward(axis, where, out, False, y, grad, temperature)
    except ForeignArray:
        pass
    return unwrapped(softmax_backward, locals())


@public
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
        return _log_softmax_backward(axis, where, out, False, y, grad, temperature)
    except ForeignArray:
        pass
    return unwrapped(log_softmax_backward, locals())
