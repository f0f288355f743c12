"""How a gradient grows or shrinks on its way back through a stack of dense layers."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from cyact._diagnostics.arguments import OneOrMore, is_one, listed, real_array
from cyact._diagnostics.diagnosis import MANY_SATURATED, Diagnosis, examine
from cyact._diagnostics.shape import VANISHED, Floats, Profile, evaluate, profile
from cyact._diagnostics.text import Printed, number, table
from cyact._ops.registry import Activation, get

Verdict = Literal["healthy", "vanishing", "exploding"]

# A gradient that changes by more than this factor leaves no learning rate that suits every layer.
_TOO_MUCH = 1e3
# A trend is a fault sooner: this factor for each layer, over so many layers, and so much in all.
_TREND_FACTOR, _TREND_LAYERS, _TREND_TOTAL = 2.0, 3, 30

_START = "a standard deviation of sqrt(2 / inputs) for relu and its kin, sqrt(1 / inputs) for tanh"


@dataclass(frozen=True, repr=False)
class GradientFlow(Printed):
    """A gradient's way through a stack. The tuples start with the layer that takes x."""

    norms: tuple[float, ...]  # At each layer's input, for a norm of 1 at the stack's output.
    layers: tuple[Diagnosis, ...]
    verdict: Verdict
    advice: str

    @property
    def trend(self) -> float:
        """The factor by which a layer multiplies the gradient, as a geometric mean."""
        return float(self.norms[0] ** (1 / len(self.norms)))

    def __str__(self) -> str:
        rows = [("layer", "activation", "gradient norm", "dead", "saturated", "mean |slope|")]
        for index, (norm, layer) in enumerate(zip(self.norms, self.layers, strict=True)):
            shares = f"{layer.dead_share:.0%}", f"{layer.saturated_share:.0%}"
            rows.append((str(index), layer.name, number(norm), *shares, number(layer.mean_slope)))
        trend = f", at {number(self.trend)} times for each layer" if self.trend < np.inf else ""
        return table(rows, [f"The gradient is {self.verdict}{trend}. {self.advice}"])


def gradient_flow(
    activation: OneOrMore,
    weights: Iterable[ArrayLike],
    x: ArrayLike,
    *,
    biases: Iterable[ArrayLike | None] | None = None,
) -> GradientFlow:
    """Send `x` through dense layers, and a gradient back, and report its norm at each layer.

    Each layer computes f(h @ W.T + b), so its matrix has shape (outputs, features), and `x` has
    shape (..., features). `activation` is the f of every layer, or a list with one for each, such
    as ["relu", "relu", "linear"].

    The gradient starts with norm 1, in a random direction that is the same for every call. It is
    vanishing once it has shrunk 1,000 times, or 30 times while more than halving for each of three
    or more layers. It is exploding if it grows so.

    >>> gradient_flow("sigmoid", [np.eye(4)] * 10, np.ones(4)).verdict
    'vanishing'
    """
    hidden = np.atleast_1d(_finite(x, "x"))
    stack = _checked_stack(weights, biases, hidden.shape[-1])
    hidden = hidden.reshape(-1, hidden.shape[-1])
    activations = _one_for_each(activation, len(stack))
    shapes = [profile(each) for each in activations]

    layers, slopes, norms = [], [], list[float]()
    with np.errstate(all="ignore"):  # Overflow is a finding here, not a fault.
        for (matrix, bias), f, shape in zip(stack, activations, shapes, strict=True):
            before = hidden @ matrix.T + bias
            layers.append(examine(f, shape, before))
            slopes.append(evaluate(f.derivative, before))
            hidden = evaluate(f.forward, before)
        grad = np.random.default_rng(0).standard_normal(hidden.shape)
        grad /= np.linalg.norm(grad)
        for (matrix, _), slope in zip(stack[::-1], slopes[::-1], strict=True):
            grad = (grad * slope) @ matrix
            norms.insert(0, float(np.linalg.norm(grad)))
    return GradientFlow(tuple(norms), tuple(layers), *_judge(np.array(norms), layers, shapes))


def _limits(layers: int) -> Floats:
    """Return the factor by which the gradient may have changed at each layer's input."""
    passed = np.arange(layers, 0, -1)
    with np.errstate(over="ignore"):
        by_trend = np.clip(_TREND_FACTOR**passed, _TREND_TOTAL, _TOO_MUCH)
    return np.where(passed < _TREND_LAYERS, _TOO_MUCH, by_trend)


def _judge(norms: Floats, layers: list[Diagnosis], shapes: list[Profile]) -> tuple[Verdict, str]:
    limits = _limits(len(norms))
    if not all(norms <= limits):  # NaN follows an overflow.
        return "exploding", f"The weights are too large. Start from {_START}, or clip gradients."
    if all(norms >= 1 / limits):
        return "healthy", "It reaches every layer at a usable size."
    for index, layer in enumerate(layers):
        if layer.saturated_share >= MANY_SATURATED or layer.mean_slope < VANISHED:
            return "vanishing", f"See layer {index}. {' '.join(layer.findings)}"
    gentle = [shape for shape in shapes if shape.steepest < 0.5]
    # The slopes are to blame if they explain at least half of the lost orders of magnitude.
    if gentle and np.prod([shape.steepest for shape in gentle]) ** 2 <= norms.min():
        return "vanishing", (
            f"The slope of {gentle[0].name} is at most {number(gentle[0].steepest)}, and each such "
            "layer multiplies by it. Take relu, or tanh if the values must be bounded."
        )
    return "vanishing", f"The weights are too small. Start from {_START}, and biases of 0."


def _one_for_each(activation: OneOrMore, layers: int) -> list[Activation]:
    activations = [get(each) for each in listed([activation])]
    if is_one(activation):
        return activations * layers
    if len(activations) != layers:
        raise ValueError(
            f"activation lists {len(activations)}, but weights has {layers} layers. Give one for "
            "each layer, with 'linear' for a layer that has none."
        )
    return activations


def _checked_stack(
    weights: Iterable[ArrayLike], biases: Iterable[ArrayLike | None] | None, features: int
) -> list[tuple[Floats, Floats]]:
    matrices = [_finite(matrix, f"weights[{index}]") for index, matrix in enumerate(weights)]
    if not matrices or any(matrix.ndim != 2 for matrix in matrices):
        raise ValueError(
            "weights must be a list with one matrix for each layer; its items have shapes "
            f"{[matrix.shape for matrix in matrices]}"
        )
    given = [None] * len(matrices) if biases is None else list(biases)
    if len(given) != len(matrices):
        raise ValueError(
            f"biases lists {len(given)}, but weights has {len(matrices)} layers. Give one for each "
            "layer, with None for a layer that has none."
        )
    vectors = [
        np.zeros(len(matrix)) if bias is None else _finite(bias, f"biases[{index}]")
        for index, (matrix, bias) in enumerate(zip(matrices, given, strict=True))
    ]
    for index, matrix in enumerate(matrices):
        if matrix.shape[1] != features:
            hint = ". Pass each matrix's transpose" if len(matrix) == features else ""
            raise ValueError(
                f"weights[{index}] has shape {matrix.shape}, but it must be (outputs, {features}) "
                f"to take the {features} features before it{hint}"
            )
        features = len(matrix)
    needed, shapes = [each.shape[:1] for each in matrices], [each.shape for each in vectors]
    if shapes != needed:
        raise ValueError(f"biases must have shapes {needed}, one for each layer, not {shapes}")
    return list(zip(matrices, vectors, strict=True))


def _finite(array: ArrayLike, name: str) -> Floats:
    values = np.ma.filled(real_array(array, name).astype(np.float64), np.nan)
    if values.size == 0:
        raise ValueError(f"{name} is empty, with shape {values.shape}; it needs some values")
    if not np.isfinite(values).all():
        raise ValueError(f"{name} has NaN, infinite or masked entries; all must be finite numbers")
    return values
