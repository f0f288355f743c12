"""The programs in NumPy, with cyact's functions or with the usual formulas. No call has `out=`."""

import itertools
from collections.abc import Callable
from time import perf_counter
from typing import Any

import numpy as np

import cyact

from ...cell import Cell
from .. import Call
from . import formulas
from .models import LEARNING_RATE, Array, Arrays, Layers, evidence, program

SEEDS = itertools.count()
LLAMA = {"activation": "swish", "gate": "first"}
Backward = Callable[[Array], Array]


class NumPyLayers(Layers):
    """In training, each layer leaves its backward pass on a tape."""

    xp = np

    def __init__(self, parameters: Arrays, rate: float, functions: Any, trains: bool) -> None:
        super().__init__(parameters, rate)
        self.f, self.trains = functions, trains
        self.tape: list[Backward] = []
        self.gradients: Arrays = {}
        self.in_products = 0.0

    def record(self, backward: Backward) -> None:
        if self.trains:
            self.tape.append(backward)

    def unwind(self, grad: Array, stop: int = 0) -> Array:
        while len(self.tape) > stop:
            grad = self.tape.pop()(grad)
        return grad

    def product(self, a: Array, b: Array) -> Array:
        start = perf_counter()
        result = a @ b
        self.in_products += perf_counter() - start
        return result

    def dense(self, x: Array, name: str, activation: str = "linear") -> Array:
        weight, bias = self.pair(name)
        z, is_first = self.product(x, weight.T), not self.tape

        def backward(grad: Array) -> Array:
            if bias is not None:
                grad, for_bias = self.f.biased_backward(z, grad, bias, activation)
                self.gradients[f"{name}.bias"] = for_bias
            self.gradients[f"{name}.weight"] = self.product(grad.T, x)
            return None if is_first else self.product(grad, weight)

        self.record(backward)
        if bias is None:
            result, z = z, None  # The backward pass does not need it.
            return result
        return self.f.biased(z, bias, activation)

    def layer_norm(self, x: Array, name: str, eps: float = 1e-5) -> Array:
        weight, bias = self.pair(name)

        def backward(grad: Array) -> Array:
            grad, for_weight, for_bias = self.f.layer_norm_backward(x, grad, weight, eps=eps)
            self.gradients |= {f"{name}.weight": for_weight, f"{name}.bias": for_bias}
            return grad

        self.record(backward)
        return self.f.layer_norm(x, weight, bias, eps=eps)

    def attend(self, q: Array, k: Array, v: Array, mask: Array) -> Array:
        sequences, heads, length, size = q.shape
        weights = self.f.softmax(self.product(q, k.mT), where=mask, temperature=size**0.5)

        def backward(grad: Array) -> Array:
            """From the merged heads to the packed rows, so it covers all of `attention`."""
            grad = grad.reshape(sequences, length, heads, size).swapaxes(1, 2)
            g = self.f.softmax_backward(weights, self.product(grad, v.mT), temperature=size**0.5)
            packed = np.empty((sequences, length, 3, heads, size), grad.dtype)
            for place, pair in enumerate([(g, k), (g.mT, q), (weights.mT, grad)]):
                packed[:, :, place] = self.product(*pair).swapaxes(1, 2)
            return packed.reshape(sequences * length, -1)

        self.record(backward)
        return self.product(weights, v)

    def swiglu(self, x: Array) -> Array:
        self.record(lambda grad: self.f.glu_backward(x, grad, **LLAMA))
        return self.f.glu(x, **LLAMA)

    def dropout(self, x: Array) -> Array:
        seed = next(SEEDS)
        self.record(lambda grad: self.f.dropout_backward(grad, self.rate, seed=seed))
        return self.f.dropout(x, self.rate, seed=seed)

    def cross_entropy(self, scores: Array, labels: Array) -> Array:
        loss, gradient = self.f.cross_entropy_and_gradient(scores, labels)
        self.record(lambda _: gradient)
        return loss

    def residual(self, x: Array, branch: Callable[[Array], Array]) -> Array:
        depth = len(self.tape)
        result = x + branch(x)
        self.record(lambda grad: grad + self.unwind(grad, depth))
        return result


def calls(cell: Cell) -> list[Call]:
    model, functions = program(cell), cyact if cell.role == "cyact" else formulas
    moments = {k: np.zeros((2, *v.shape), v.dtype) for k, v in model.parameters.items()}
    steps = itertools.count(1)

    def passes(rate: float) -> tuple[Array, NumPyLayers]:
        layers = NumPyLayers(model.parameters, rate, functions, model.trains)
        result = model.forward(layers, model.inputs)
        layers.unwind(None)
        return result, layers

    def adam(gradients: Arrays) -> None:
        t = next(steps)
        for name, grad in gradients.items():
            mean, square = moments[name]
            mean *= 0.9
            mean += 0.1 * grad
            grad *= grad
            grad *= 0.001
            square *= 0.999
            square += grad
            correction = (1 - 0.999**t) ** 0.5
            change = mean / (np.sqrt(square) + 1e-8 * correction)
            change *= LEARNING_RATE * correction / (1 - 0.9**t)
            model.parameters[name] -= change

    def step() -> float:
        start = perf_counter()
        _, layers = passes(model.rate)
        outside = perf_counter() - start - layers.in_products
        adam(layers.gradients)
        return outside

    shown = evidence(*((r, layers.gradients) for r, layers in map(passes, (0, model.rate))))
    return [Call("step(); shown", {"step": step, "shown": shown}, label=cell.role, outside=step)]
