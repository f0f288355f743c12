"""The models, in terms that NumPy, PyTorch and JAX share. Each token or sample is a row."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ...cell import Cell

Array = Any
Arrays = dict[str, Array]
LEARNING_RATE = 1e-4


class Layers(ABC):
    """What a library supplies. Parameters are found by a layer's name."""

    xp: Any

    def __init__(self, parameters: Arrays, rate: float) -> None:
        self.parameters, self.rate = parameters, rate

    def pair(self, name: str) -> tuple[Array, Array | None]:
        return self.parameters[f"{name}.weight"], self.parameters.get(f"{name}.bias")

    @abstractmethod
    def dense(self, x: Array, name: str, activation: str = "linear") -> Array: ...

    @abstractmethod
    def layer_norm(self, x: Array, name: str, eps: float = 1e-5) -> Array: ...

    @abstractmethod
    def attend(self, q: Array, k: Array, v: Array, mask: Array) -> Array: ...

    @abstractmethod
    def swiglu(self, x: Array) -> Array: ...

    @abstractmethod
    def dropout(self, x: Array) -> Array: ...

    @abstractmethod
    def cross_entropy(self, scores: Array, labels: Array) -> Array: ...

    def residual(self, x: Array, branch: Callable[[Array], Array]) -> Array:
        return x + branch(x)

    def attention(self, packed: Array, heads: int, mask: Array) -> Array:
        """Its rows hold the queries, the keys and the values, side by side."""
        parts = packed.reshape(-1, mask.shape[-1], 3, heads, packed.shape[1] // 3 // heads)
        q, k, v = (part.swapaxes(1, 2) for part in self.xp.moveaxis(parts, 2, 0))
        return self.attend(q, k, v, mask).swapaxes(1, 2).reshape(len(packed), -1)


class Program(NamedTuple):
    """A function of layers and inputs. If it trains, its result is the loss."""

    forward: Callable[[Layers, Arrays], Array]
    parameters: Arrays
    inputs: Arrays
    trains: bool = False
    rate: float = 0.0
    attends: bool = True


def minilm(sentences: int, length: int) -> Program:
    """all-MiniLM-L6-v2's sentence embeddings, for a padded batch of random tokens."""
    from huggingface_hub import hf_hub_download
    from safetensors.numpy import load_file

    p = load_file(hf_hub_download("sentence-transformers/all-MiniLM-L6-v2", "model.safetensors"))
    layers, heads, eps = [f"encoder.layer.{number}" for number in range(6)], 12, 1e-12
    for layer in layers:
        for kind in ("weight", "bias"):
            parts = [p.pop(f"{layer}.attention.self.{n}.{kind}") for n in ("query", "key", "value")]
            p[f"{layer}.packed.{kind}"] = np.concatenate(parts)
    words = p["embeddings.word_embeddings.weight"]
    p["places"] = p["embeddings.position_embeddings.weight"][:length]
    p["places"] = p["places"] + p["embeddings.token_type_embeddings.weight"][0]

    def forward(f: Layers, inputs: Arrays) -> Array:
        x = f.parameters["embeddings.word_embeddings.weight"][inputs["tokens"]]
        x = (x + f.parameters["places"]).reshape(sentences * length, -1)
        x = f.layer_norm(x, "embeddings.LayerNorm", eps)
        for layer in layers:
            h = f.attention(f.dense(x, f"{layer}.packed"), heads, inputs["mask"][:, None, None])
            x = x + f.dense(h, f"{layer}.attention.output.dense")
            x = f.layer_norm(x, f"{layer}.attention.output.LayerNorm", eps)
            h = f.dense(x, f"{layer}.intermediate.dense", "gelu")
            x = x + f.dense(h, f"{layer}.output.dense")
            x = f.layer_norm(x, f"{layer}.output.LayerNorm", eps)
        pooled = (x.reshape(sentences, length, -1) * inputs["mask"][:, :, None]).sum(1)
        return pooled / (pooled * pooled).sum(1)[:, None] ** 0.5

    random = np.random.default_rng(0)
    inputs = {
        "tokens": random.integers(len(words), size=(sentences, length)),
        "mask": np.arange(length) < random.integers(length // 2, length + 1, (sentences, 1)),
    }
    return Program(forward, {k: v for k, v in p.items() if v.dtype == np.float32}, inputs)


def initial(random: np.random.Generator, name: str, inputs: int, outputs: int) -> Arrays:
    weight = random.standard_normal((outputs, inputs), np.float32) / inputs**0.5
    return {f"{name}.weight": weight, f"{name}.bias": np.full(outputs, 0.01, np.float32)}


def transformer(sequences: int, length: int) -> Program:
    """A character model: layer norm, causal attention, packed SwiGLU and dropout."""
    characters, width, hidden, heads, depth = 96, 192, 512, 4, 4
    random = np.random.default_rng(0)
    p = initial(random, "embed", characters + length, width)
    p |= initial(random, "output", width, characters)
    for n in range(depth):
        p |= initial(random, f"packed{n}", width, 3 * width)
        p |= initial(random, f"mix{n}", width, width)
        p |= initial(random, f"up{n}", width, 2 * hidden)
        p |= initial(random, f"down{n}", hidden, width)
    p = {name: array for name, array in p.items() if array.ndim == 2}  # No biases, as in Llama.
    for n in range(2 * depth + 1):
        p[f"norm{n}.weight"] = np.ones(width, np.float32)
        p[f"norm{n}.bias"] = np.zeros(width, np.float32)

    def forward(f: Layers, inputs: Arrays) -> Array:
        def attend(n: int, x: Array) -> Array:
            packed = f.dense(f.layer_norm(x, f"norm{2 * n}"), f"packed{n}")
            return f.dropout(f.dense(f.attention(packed, heads, inputs["mask"]), f"mix{n}"))

        def think(n: int, x: Array) -> Array:
            packed = f.dense(f.layer_norm(x, f"norm{2 * n + 1}"), f"up{n}")
            return f.dropout(f.dense(f.swiglu(packed), f"down{n}"))

        x = f.dense(inputs["one_hots"], "embed")
        for n in range(depth):
            x = f.residual(f.residual(x, partial(attend, n)), partial(think, n))
        scores = f.dense(f.layer_norm(x, f"norm{2 * depth}"), "output")
        return f.cross_entropy(scores, inputs["labels"])

    text = random.integers(characters, size=sequences * length + 1)
    places = np.tile(np.eye(length), (sequences, 1))
    inputs = {
        "one_hots": np.hstack([np.eye(characters)[text[:-1]], places]).astype(np.float32),
        "labels": text[1:],
        "mask": np.tri(length, dtype=bool),
    }
    return Program(forward, p, inputs, trains=True, rate=0.1)


def mlp(samples: int, features: int) -> Program:
    """A classifier with two hidden layers of ReLU and dropout."""
    random, sizes, p = np.random.default_rng(0), (features, 1024, 1024, 10), {}
    for n, pair in enumerate(pairwise(sizes)):
        p |= initial(random, f"layer{n}", *pair)

    def forward(f: Layers, inputs: Arrays) -> Array:
        h = f.dropout(f.dense(inputs["x"], "layer0", "relu"))
        h = f.dropout(f.dense(h, "layer1", "relu"))
        return f.cross_entropy(f.dense(h, "layer2"), inputs["labels"])

    inputs = {
        "x": random.standard_normal((samples, features), np.float32),
        "labels": random.integers(sizes[-1], size=samples),
    }
    return Program(forward, p, inputs, trains=True, rate=0.3, attends=False)


def program(cell: Cell) -> Program:
    return {"minilm": minilm, "transformer": transformer, "mlp": mlp}[cell.function](*cell.shape)


def evidence(exact: tuple[Array, Arrays], timed: tuple[Array, Arrays]) -> tuple[np.ndarray, ...]:
    """What libraries must agree on, from a result and gradients without dropout, and as timed.

    Their masks differ, so with dropout only the gradient's length can match. It comes last.
    """
    result, gradients = exact
    if not gradients:
        return (np.asarray(timed[0]),)
    size = np.linalg.norm([np.linalg.norm(each) for each in timed[1].values()])
    ordered = (np.asarray(gradients[name]) for name in sorted(gradients))
    return np.asarray(result), *ordered, np.asarray(size)
