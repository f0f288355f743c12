"""The programs in JAX: the passes are one jitted function, and the optimiser another."""

import itertools
import re
import tempfile
from functools import partial
from pathlib import Path
from time import perf_counter

import jax
import jax.numpy as jnp
from jax import nn

from ...cell import Cell
from .. import JAX_GENERATOR, Call
from .models import LEARNING_RATE, Array, Arrays, Layers, evidence, program

ACTIVATIONS = {"linear": lambda x: x, "relu": nn.relu, "gelu": partial(nn.gelu, approximate=False)}


class JaxLayers(Layers):
    xp = jnp

    def __init__(self, parameters: Arrays, rate: float, key: Array) -> None:
        super().__init__(parameters, rate)
        self.key = key

    def dense(self, x: Array, name: str, activation: str = "linear") -> Array:
        weight, bias = self.pair(name)
        return ACTIVATIONS[activation](x @ weight.T + (0 if bias is None else bias))

    def layer_norm(self, x: Array, name: str, eps: float = 1e-5) -> Array:
        weight, bias = self.pair(name)
        return nn.standardize(x, epsilon=eps) * weight + bias

    def attend(self, q: Array, k: Array, v: Array, mask: Array) -> Array:
        return nn.softmax(q @ k.mT * q.shape[-1] ** -0.5 + jnp.where(mask, 0, -jnp.inf)) @ v

    def swiglu(self, x: Array) -> Array:
        gate, value = jnp.split(x, 2, -1)
        return nn.silu(gate) * value

    def dropout(self, x: Array) -> Array:
        self.key, key = jax.random.split(self.key)
        return jnp.where(jax.random.bernoulli(key, 1 - self.rate, x.shape), x / (1 - self.rate), 0)

    def cross_entropy(self, scores: Array, labels: Array) -> Array:
        return -jnp.take_along_axis(nn.log_softmax(scores), labels[:, None], 1).mean()


@partial(jax.jit, donate_argnums=0)
def adam(state: tuple[Arrays, ...], gradients: Arrays, t: int) -> tuple[Arrays, ...]:
    parameters, means, squares = state
    for name, grad in gradients.items():
        means[name] += 0.1 * (grad - means[name])
        squares[name] += 0.001 * (grad * grad - squares[name])
        scale = jnp.sqrt(squares[name] / (1 - 0.999**t)) + 1e-8
        parameters[name] -= LEARNING_RATE / (1 - 0.9**t) * means[name] / scale
    return parameters, means, squares


def products_in(module: str) -> set[str]:
    """The instructions of a compiled module that are products, or fusions that hold one."""
    bodies = dict(re.findall(r"^(?:ENTRY )?%(\S+) .*?\{$(.*?)^\}", module, re.M | re.S))
    return {
        name
        for name, rest in re.findall(r"%(\S+) = (.*)", module)
        if " dot(" in rest
        or any(" dot(" in bodies[c] for c in re.findall(r"calls=%([\w.-]+)", rest))
    }


def seconds_in(trace: Path, instructions: set[str]) -> float:
    """How long any of them was running. One that goes to the thread pool ends in its own event."""
    spans: dict[str, list[float]] = {}
    for plane in jax.profiler.ProfileData.from_file(str(trace)).planes:
        for event in (event for line in plane.lines for event in line.events):
            if (name := event.name.removeprefix("end: ")) in instructions:
                spans.setdefault(name, []).extend([event.start_ns, event.end_ns])
    if not spans:
        raise RuntimeError("the trace shows no product")
    total = reached = 0.0
    for start, end in sorted((min(times), max(times)) for times in spans.values()):
        total += max(end - max(start, reached), 0)
        reached = max(reached, end)
    return 1e-9 * total


def calls(cell: Cell) -> list[Call]:
    model, steps = program(cell), itertools.count(1)
    parameters, inputs = jax.tree.map(jnp.array, (model.parameters, model.inputs))
    state = [parameters, *(jax.tree.map(jnp.zeros_like, parameters) for _ in range(2))]

    def both(parameters: Arrays, inputs: Arrays, rate: float, seed: int) -> tuple[Array, Arrays]:
        def forward(parameters: Arrays) -> Array:
            key = jax.random.key(seed, impl=JAX_GENERATOR)
            return model.forward(JaxLayers(parameters, rate, key), inputs)

        return (
            jax.value_and_grad(forward)(parameters) if model.trains else (forward(parameters), {})
        )

    compiled = jax.jit(both).lower(parameters, inputs, model.rate, 0).compile()
    products = products_in(compiled.as_text())

    def passes(seed: int, rate: float = model.rate) -> tuple[Array, Arrays]:
        return jax.block_until_ready(compiled(state[0], inputs, rate, seed))

    def step() -> None:
        t = next(steps)
        if gradients := passes(t)[1]:
            state[:] = jax.block_until_ready(adam(tuple(state), gradients, t))

    def outside() -> float:
        options = jax.profiler.ProfileOptions()
        options.python_tracer_level = 0
        with tempfile.TemporaryDirectory() as folder:
            with jax.profiler.trace(folder, profiler_options=options):
                start = perf_counter()
                passes(next(steps))
                seconds = perf_counter() - start
            return seconds - seconds_in(next(Path(folder).rglob("*.xplane.pb")), products)

    shown = evidence(passes(0, 0.0), passes(0))
    return [Call("step(); shown", {"step": step, "shown": shown}, label="jit", outside=outside)]
