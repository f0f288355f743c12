"""Dropout."""

from cyact._calls.layer_call import dropped
from cyact._ops.common import Array, ForeignArray, public, unwrapped

__all__ = ["dropout", "dropout_backward"]


@public
def dropout(x: Array, rate: float, *, seed: int, out: Array | None = None) -> Array:
    """Return 0 with probability `rate`, and otherwise x / (1 − rate), for each element.

    Which are dropped depends only on the seed, the rate and their indices in C order. Give each
    call its own seed, from 0 to 2**64 − 1: consecutive ones will do.

    >>> dropout([1.0, 1.0, 1.0, 1.0], 0.5, seed=0)
    array([2., 0., 0., 2.])
    """
    try:
        return dropped(x, "x", rate, seed, out)
    except ForeignArray:
        pass
    return unwrapped(dropout, locals())


@public
def dropout_backward(grad: Array, rate: float, *, seed: int, out: Array | None = None) -> Array:
    """Return dropout's gradient. With the same rate and seed, it drops the same elements."""
    try:
        return dropped(grad, "grad", rate, seed, out)
    except ForeignArray:
        pass
    return unwrapped(dropout_backward, locals())
