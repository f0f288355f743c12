"""The programs in PyTorch, eager or through `torch.compile`."""

import math
from time import perf_counter

import torch
import torch.nn.functional as F

from ...cell import Cell
from .. import Call
from .models import LEARNING_RATE, Array, Arrays, Layers, Program, evidence, program

ACTIVATIONS = {"linear": lambda x: x, "relu": F.relu, "gelu": F.gelu}
PRODUCTS = {"aten::mm", "aten::addmm", "aten::bmm"}


class TorchLayers(Layers):
    xp = torch

    def dense(self, x: Array, name: str, activation: str = "linear") -> Array:
        return ACTIVATIONS[activation](F.linear(x, *self.pair(name)))

    def layer_norm(self, x: Array, name: str, eps: float = 1e-5) -> Array:
        return F.layer_norm(x, x.shape[-1:], *self.pair(name), eps)

    def attend(self, q: Array, k: Array, v: Array, mask: Array) -> Array:
        scores = (q * q.shape[-1] ** -0.5) @ k.mT
        return scores.add_(torch.where(mask, 0, -math.inf)).softmax(-1) @ v

    def swiglu(self, x: Array) -> Array:
        gate, value = x.chunk(2, -1)
        return F.silu(gate) * value

    def dropout(self, x: Array) -> Array:
        """On a CPU this takes half the time of `F.dropout`."""
        return x * torch.rand_like(x).ge_(self.rate).mul_(1 / (1 - self.rate))

    def cross_entropy(self, scores: Array, labels: Array) -> Array:
        return F.cross_entropy(scores, labels)


class FusedLayers(TorchLayers):
    """One operator holds attention's products and its softmax, so they cannot be timed apart."""

    def attend(self, q: Array, k: Array, v: Array, mask: Array) -> Array:
        causal = mask.ndim == 2
        return F.scaled_dot_product_attention(q, k, v, None if causal else mask, is_causal=causal)


def call(model: Program, kind: type[TorchLayers], compiled: bool) -> Call:
    parameters = {
        k: torch.tensor(v, requires_grad=model.trains) for k, v in model.parameters.items()
    }
    inputs = {name: torch.tensor(array) for name, array in model.inputs.items()}
    optimiser = torch.optim.Adam(parameters.values(), LEARNING_RATE, fused=True)
    forward = torch.compile(model.forward, fullgraph=True) if compiled else model.forward

    def passes(forward: Array = forward, rate: float = model.rate) -> Array:
        optimiser.zero_grad()
        with torch.inference_mode(not model.trains):
            result = forward(kind(parameters, rate), inputs)
        if model.trains:
            result.backward()
        return result.detach()

    def gradients() -> Arrays:
        return {name: each.grad for name, each in parameters.items() if each.grad is not None}

    def step() -> None:
        passes()
        optimiser.step()

    def outside() -> float:
        with torch.autograd.profiler.profile() as profile:
            start = perf_counter()
            passes()
            seconds = perf_counter() - start
        events = profile.function_events
        if any("attention" in event.name for event in events):
            raise RuntimeError("torch.compile fused the softmax with its products")
        return seconds - 1e-6 * sum(e.self_cpu_time_total for e in events if e.name in PRODUCTS)

    # Another rate would be compiled afresh, so the exact comparison uses the same code, eagerly.
    shown = evidence((passes(model.forward, 0), gradients()), (passes(), gradients()))
    fused = kind is FusedLayers
    return Call(
        "step(); shown",
        {"step": step, "shown": shown},
        label="fused attention" if fused else "written out",
        outside=None if fused else outside,
    )


def calls(cell: Cell) -> list[Call]:
    torch.set_num_threads(cell.threads)
    model, compiled = program(cell), cell.role == "torch.compile"
    kinds = [TorchLayers, FusedLayers] if model.attends and not compiled else [TorchLayers]
    return [call(model, kind, compiled) for kind in kinds]
