"""How a gradient grows or shrinks on its way back through a stack of dense layers."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from cyact._diagnostics.diagnosis import MANY_SATURATED, Diagnosis, examine, real_array
from cyact._diagnostics.shape import VANISHED, Floats, Profile, evaluate, profile
from cyact._diagnostics.text import Printed, number, table
from cyact._ops.registry import Activation, get

Verdict = Literal["healthy", "vanishing", "exploding"]

# A gradient that changes by more than this factor leaves no learning rate that suits every layer.
_TOO_MUCH = 1e3

_START = "a standard deviation of sqrt(2 / inputs) for relu and its kin, sqrt(1 / inputs) for tanh"


@dataclass(frozen=True, repr=False)
class GradientFlow(Printed):
    """A gradient's way through a stack. The tuples start with the layer that takes x."""

    norms: tuple[float, ...]  # At each layer's input, for a norm of 1 at the stack's output.
    layers: tuple[Diagnosis, ...]
    verdict: Verdict
    advice: str

    def __str__(self) -> str:
        rows = [("layer", "gradient norm", "dead", "saturated", "mean |slope|")]
        for index, (norm, layer) in enumerate(zip(self.norms, self.layers, strict=True)):
            shares = f"{layer.dead_share:.0%}", f"{layer.saturated_share:.0%}"
            rows.append((str(index), number(norm), *shares, number(layer.mean_slope)))
        return table(rows, [f"The gradient is {self.verdict}. {self.advice}"])


def gradient_flow(
    activation: str | Activation,
    weights: Iterable[ArrayLike],
    x: ArrayLike,
    *,
    biases: Iterable[ArrayLike] | None = None,
) -> GradientFlow:
    """Send `x` through dense layers, and a gradient back, and report its norm at each layer.

    Each layer computes f(h @ W.T + b), so its matrix has shape (outputs, features), and `x` has
    shape (..., features). The gradient starts with norm 1, in a random direction that is the same
    for every call. It is called vanishing once it is under 1e-3, and exploding once over 1e3.

    >>> gradient_flow("sigmoid", [np.eye(4)] * 10, np.ones(4)).verdict
    'vanishing'
    """
    activation = get(activation)
    shape = profile(activation)
    hidden = np.atleast_1d(_finite(x, "x"))
    stack = _checked_stack(weights, biases, hidden.shape[-1])
    hidden = hidden.reshape(-1, hidden.shape[-1])

    layers, slopes, norms = [], [], list[float]()
    with np.errstate(all="ignore"):  # Overflow is a finding here, not a fault.
        for matrix, bias in stack:
            before = hidden @ matrix.T + bias
            layers.append(examine(activation, shape, before))
            slopes.append(evaluate(activation.derivative, before))
            hidden = evaluate(activation.forward, before)
        grad = np.random.default_rng(0).standard_normal(hidden.shape)
        grad /= np.linalg.norm(grad)
        for (matrix, _), slope in zip(stack[::-1], slopes[::-1], strict=True):
            grad = (grad * slope) @ matrix
            norms.insert(0, float(np.linalg.norm(grad)))
    return GradientFlow(tuple(norms), tuple(layers), *_judge(norms, layers, shape))


def _judge(norms: list[float], layers: list[Diagnosis], shape: Profile) -> tuple[Verdict, str]:
    if not all(norm <= _TOO_MUCH for norm in norms):  # NaN follows an overflow.
        return "exploding", f"The weights are too large. Start from {_START}, or clip gradients."
    if min(norms) >= 1 / _TOO_MUCH:
        return "healthy", "It reaches every layer at a usable size."
    for index, layer in enumerate(layers):
        if layer.saturated_share >= MANY_SATURATED or layer.mean_slope < VANISHED:
            return "vanishing", f"See layer {index}. {' '.join(layer.findings)}"
    if shape.steepest < 0.5:
        return "vanishing", (
            f"The slope of {shape.name} is at most {number(shape.steepest)}, and every layer "
            "multiplies by it. Take relu, or tanh if the values must be bounded."
        )
    return "vanishing", f"The weights are too small. Start from {_START}, and biases of 0."


def _checked_stack(
    weights: Iterable[ArrayLike], biases: Iterable[ArrayLike] | None, features: int
) -> list[tuple[Floats, Floats]]:
    matrices = [_finite(matrix, f"weights[{index}]") for index, matrix in enumerate(weights)]
    if not matrices or any(matrix.ndim != 2 for matrix in matrices):
        raise ValueError(
            "weights must be a list with one matrix for each layer; its items have shapes "
            f"{[matrix.shape for matrix in matrices]}"
        )
    if biases is None:
        biases = [np.zeros(len(matrix)) for matrix in matrices]
    vectors = [_finite(bias, f"biases[{index}]") for index, bias in enumerate(biases)]
    for index, matrix in enumerate(matrices):
        if matrix.shape[1] != features:
            hint = ". Pass each matrix's transpose" if len(matrix) == features else ""
            raise ValueError(
                f"weights[{index}] has shape {matrix.shape}, but it must be (outputs, {features}) "
                f"to take the {features} features before it{hint}"
            )
        features = len(matrix)
    needed, given = [each.shape[:1] for each in matrices], [each.shape for each in vectors]
    if given != needed:
        raise ValueError(f"biases must have shapes {needed}, one for each layer, not {given}")
    return list(zip(matrices, vectors, strict=True))


def _finite(array: ArrayLike, name: str) -> Floats:
    values = np.ma.filled(real_array(array, name).astype(np.float64), np.nan)
    if values.size == 0:
        raise ValueError(f"{name} is empty, with shape {values.shape}; it needs some values")
    if not np.isfinite(values).all():
        raise ValueError(f"{name} has NaN, infinite or masked entries; all must be finite numbers")
    return values
