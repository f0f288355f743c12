"""The softmax family."""

from collections.abc import Callable
from numbers import Real

import numpy as np

from cyact._calls.arguments import common_dtype, new_result
from cyact._calls.row_call import MODERATE_TEMPERATURE, Rowwise, as_bools
from cyact._ops.activations import linear
from cyact._ops.common import Array, Axis, ForeignArray, checked_array, public, unwrapped
from cyact._ops.fusing import working
from cyact._spec import OPERATIONS

__all__ = ["log_softmax", "log_softmax_backward", "logsumexp", "softmax", "softmax_backward"]

_softmax = Rowwise(OPERATIONS["softmax"]).run
_log_softmax = Rowwise(OPERATIONS["log_softmax"]).run
_logsumexp = Rowwise(OPERATIONS["logsumexp"]).run
_softmax_backward = Rowwise(OPERATIONS["softmax_backward"]).run
_log_softmax_backward = Rowwise(OPERATIONS["log_softmax_backward"]).run

# Beyond these temperatures, x / temperature might overflow, swamp a bias or lose its digits.
COLD, HOT = 2.0**-10, MODERATE_TEMPERATURE


@public
def softmax(
    x: Array,
    axis: Axis = -1,
    *,
    where: Array | None = None,
    temperature: float | Array = 1.0,
    bias: Array | None = None,
    out: Array | None = None,
) -> Array:
    """Return exp(x / temperature + bias), scaled to add up to 1 along `axis`.

    Entries where `where` is False or 0 get 0, whatever they hold. So do entries of -inf.
    A row with NaN or +inf, or with only -inf, is NaN. `temperature` may have a value for each row,
    and at 0 the largest entries share the 1.

    >>> softmax([0.0, 0.0, 500.0], where=[True, True, False])
    array([0.5, 0.5, 0. ])
    """
    try:
        if bias is not None and _has_extremes(temperature):
            return _biased_last(_softmax, axis, out, x, where, bias, temperature)
        return _softmax(axis, out, False, x, where, bias, temperature)
    except ForeignArray:
        pass
    return unwrapped(softmax, locals())


@public
def log_softmax(
    x: Array,
    axis: Axis = -1,
    *,
    where: Array | None = None,
    temperature: float | Array = 1.0,
    bias: Array | None = None,
    out: Array | None = None,
) -> Array:
    """Return log(softmax(x)), without rounding the largest entry to 0. Entries left out get -inf.

    >>> log_softmax([0.0, -50.0])
    array([-1.92874985e-22, -5.00000000e+01])
    """
    try:
        if bias is not None and _has_extremes(temperature):
            return _biased_last(_log_softmax, axis, out, x, where, bias, temperature)
        return _log_softmax(axis, out, False, x, where, bias, temperature)
    except ForeignArray:
        pass
    return unwrapped(log_softmax, locals())


@public
def logsumexp(
    x: Array,
    axis: Axis = -1,
    *,
    where: Array | None = None,
    bias: Array | None = None,
    keepdims: bool = False,
    out: Array | None = None,
) -> Array:
    """Return log(Σ exp(x + bias)) along `axis`, without overflow. An empty row gives -inf.

    >>> logsumexp([[1000.0, 1000.0]])
    array([1000.69314718])
    """
    try:
        return _logsumexp(axis, out, keepdims, x, where, bias)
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
    temperature: float | Array = 1.0,
    out: Array | None = None,
) -> Array:
    """Return the gradient for x, y·(grad − Σ y·grad) / temperature, given y = softmax(x).

    Entries left out get 0, and their `grad` counts for nothing.
    """
    try:
        return _softmax_backward(axis, out, False, y, grad, where, temperature)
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
    temperature: float | Array = 1.0,
    out: Array | None = None,
) -> Array:
    """Return the gradient for x, (grad − exp(y)·Σ grad) / temperature, given y = log_softmax(x).

    Entries left out get 0, and their `grad` counts for nothing.
    """
    try:
        return _log_softmax_backward(axis, out, False, y, grad, where, temperature)
    except ForeignArray:
        pass
    return unwrapped(log_softmax_backward, locals())


def _extremes(temperature: float | Array) -> np.ndarray:
    given = float(temperature) if isinstance(temperature, Real) else temperature
    values = checked_array(given, "temperature").astype(np.float64)
    return (values < COLD) | (values > HOT)


def _has_extremes(temperature: float | Array) -> bool:
    if type(temperature) is float:
        return not COLD <= temperature <= HOT
    return bool(_extremes(temperature).any())


def _biased_last(
    run: Callable[..., Array], axis: Axis, out: Array | None, x: Array, *others: Array
) -> Array:
    """Rows with an extreme temperature take it first, on what the bias leaves; then the bias."""
    where, bias, temperature = others
    array, dtype = checked_array(x, "x"), common_dtype(x=x)
    result = new_result(out, array, dtype)
    usual, z = (new_result(None, array, working(dtype)) for _ in range(2))
    run(axis, usual, False, array, where, bias, temperature)
    with np.errstate(invalid="ignore"):  # NaN still spreads.
        left = (checked_array(bias, "bias") != -np.inf) | ~(array < np.inf)
    left = left if where is None else left & as_bools(where)
    _log_softmax(axis, z, False, array, left, None, temperature)
    np.copyto(usual, run(axis, z, False, z, where, bias, 1.0), where=_extremes(temperature))
    linear(usual, out=result)
    return result if out is not None or result.ndim else result[()]
