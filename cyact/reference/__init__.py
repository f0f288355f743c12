"""cyact's functions in plain NumPy: what the compiled ones are tested against.

Everything is computed in float64 and rounded once, so it is the truth for float32 and the half
types, tails included. It is written to be read, not timed: it takes plain arrays, has no `out=`
and does not check its arguments.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from . import activations
from .gates import gated, gated_backward, glu, glu_backward, prelu, prelu_backward
from .losses import (
    cross_entropy,
    cross_entropy_and_gradient,
    cross_entropy_gradient_and_hessian,
    logistic_loss,
    logistic_loss_and_gradient,
    logistic_loss_gradient_and_hessian,
    squared_error,
    squared_error_and_gradient,
    squared_error_gradient_and_hessian,
)
from .output_layer import output_gradients
from .softmax_family import (
    log_softmax,
    log_softmax_backward,
    logsumexp,
    softmax,
    softmax_backward,
)

__all__ = [
    "cross_entropy",
    "cross_entropy_and_gradient",
    "cross_entropy_gradient_and_hessian",
    "gated",
    "gated_backward",
    "glu",
    "glu_backward",
    "log_softmax",
    "log_softmax_backward",
    "logistic_loss",
    "logistic_loss_and_gradient",
    "logistic_loss_gradient_and_hessian",
    "logsumexp",
    "output_gradients",
    "prelu",
    "prelu_backward",
    "softmax",
    "softmax_backward",
    "squared_error",
    "squared_error_and_gradient",
    "squared_error_gradient_and_hessian",
]
__all__ += list(activations.FUNCTIONS)
globals().update(activations.FUNCTIONS)

if TYPE_CHECKING:

    def __getattr__(name: str) -> Callable[..., Any]: ...
