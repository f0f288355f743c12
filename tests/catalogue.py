"""Every array function by name, with valid arguments, for the rules that hold for all of them."""

import numpy as np
from drawing import ROWS, normal

from cyact import reference
from cyact._spec import FROM_OUTPUT

LOSSES = ["squared_error", "logistic_loss", "cross_entropy"]
LOSS_FUNCTIONS = [
    loss + suffix for loss in LOSSES for suffix in ("", "_and_gradient", "_gradient_and_hessian")
]
SOFTMAX_FAMILY = ["softmax", "log_softmax", "logsumexp", "softmax_backward", "log_softmax_backward"]
ELEMENTWISE = [
    *(name + suffix for name in ROWS for suffix in ("", "_derivative", "_backward")),
    *(f"{name}_backward_from_output" for name in FROM_OUTPUT),
    *("prelu", "gated", "gated_backward", "glu", "glu_backward"),
]
FUNCTIONS = [*ELEMENTWISE, "prelu_backward", *SOFTMAX_FAMILY, *LOSS_FUNCTIONS]

# The activations share their plumbing, so for the slower tests one of them stands for all.
ONE_OF_EACH_KIND = [
    name for name in FUNCTIONS if name.startswith("elu") or not name.startswith(tuple(ROWS))
]


def with_out(names):
    """Those of the functions that take `out=`."""
    without = ("prelu_backward", "gated_backward", "_hessian", *LOSSES)
    return [name for name in names if not name.endswith(without)]


def argument_names(name):
    """The names of a function's required arguments."""
    if name in LOSS_FUNCTIONS:
        return ["scores", "target"]
    if name.endswith(("softmax_backward", "from_output")):
        return ["y", "grad"]
    inputs = ["gate", "value"] if name.startswith("gated") else ["x"]
    return inputs + ["grad"] * name.endswith("backward") + ["alpha"] * name.startswith("prelu")


def arguments(rng, name, shape=(3, 5, 38), dtype=np.float32):
    """Required arguments for a function, by name and in order. The last axis must be even."""

    def draw(argument):
        if argument == "y":
            forward = getattr(reference, name.partition("_backward")[0])
            return np.asarray(forward(normal(rng, shape, dtype)))
        if argument == "target" and name.startswith("cross_entropy"):
            return rng.integers(shape[-1], size=shape[:-1])
        if argument in ("target", "alpha"):
            return rng.random(shape if argument == "target" else shape[-1:]).astype(dtype)
        if argument == "grad" and name == "glu_backward":
            return normal(rng, (*shape[:-1], shape[-1] // 2), dtype)
        return normal(rng, shape, dtype)

    return {argument: draw(argument) for argument in argument_names(name)}
