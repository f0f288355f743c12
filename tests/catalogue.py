"""Every array function by name, with valid arguments, for the rules that hold for all of them."""

import numpy as np
from drawing import normal
from support import parts

import cyact
from cyact import _spec, reference
from cyact._spec import OPERATIONS


def _names(chosen):
    return [name for name, operation in OPERATIONS.items() if chosen(operation)]


LOSSES = [loss.name for loss in _spec.LOSSES]
LOSS_FUNCTIONS = _names(lambda operation: operation.kind == "loss")
SOFTMAX_FAMILY = _names(lambda operation: operation.family == "softmax")
# These need nothing but arrays. The others have tests of their own.
FUNCTIONS = _names(lambda operation: operation.kind not in ("output_layer", "numbered"))
# With the arguments below, the gradient for slopes or a bias is a sum.
ELEMENTWISE = _names(
    lambda operation: (
        operation.kind in ("elementwise", "halves")
        and not {_spec.ALPHA.name, _spec.LAYER_BIAS.name} & {each.of for each in operation.results}
    )
)

# The activations share their plumbing, so for the slower tests one of them stands for all.
ONE_OF_EACH_KIND = [
    name
    for name in FUNCTIONS
    if OPERATIONS[name].family != "activations" or OPERATIONS[name].stem == "elu"
]


def with_out(names):
    """Those of the functions that take `out=`."""
    return [name for name in names if OPERATIONS[name].takes_out]


def written(name, *args, **kwargs):
    """The part of a function's result that `out` receives."""
    return parts(getattr(cyact, name)(*args, **kwargs))[name in LOSS_FUNCTIONS]


def arguments(rng, name, shape=(3, 5, 38), dtype=np.float32):
    """Required arguments for a function, by name and in order. The last axis must be even."""
    operation = OPERATIONS[name]

    def draw(operand):
        if operand.holds == "outputs":
            return np.asarray(getattr(reference, operation.stem)(normal(rng, shape, dtype)))
        if operand.relation == "labels":
            return rng.integers(shape[-1], size=shape[:-1])
        if operand.relation == "same":
            return rng.random(shape).astype(dtype)
        if operand.relation in ("channels", "along_axis"):
            return rng.random(shape[-1:]).astype(dtype)
        if operation.kind == "halves" and operand.relation != "lead":
            return normal(rng, (*shape[:-1], shape[-1] // 2), dtype)
        return normal(rng, shape, dtype)

    return {operand.name: draw(operand) for operand in operation.operands if operand.required}
