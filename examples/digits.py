"""Train a small network on handwritten digits with cyact, then the same one in plain NumPy."""

from collections.abc import Callable
from itertools import pairwise
from time import perf_counter
from typing import NamedTuple

import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import cyact

SIZES = (64, 128, 128, 10)
EPOCHS, BATCH, RATE = 60, 64, 0.2

Layers = list[tuple[np.ndarray, np.ndarray]]


class Functions(NamedTuple):
    """All that the network needs besides matrix products."""

    activation: Callable
    backward: Callable
    loss_and_gradient: Callable


def swish(x: np.ndarray) -> np.ndarray:
    return x / (1 + np.exp(-x))


def swish_backward(x: np.ndarray, grad: np.ndarray) -> np.ndarray:
    sigmoid = 1 / (1 + np.exp(-x))
    return grad * sigmoid * (1 + x * (1 - sigmoid))


def cross_entropy_and_gradient(scores: np.ndarray, labels: np.ndarray) -> tuple[float, np.ndarray]:
    shifted = scores - scores.max(axis=1, keepdims=True)
    grad = np.exp(shifted)
    total = grad.sum(axis=1, keepdims=True)
    grad /= total
    right = np.arange(len(labels)), labels
    grad[right] -= 1
    return np.mean(np.log(total[:, 0]) - shifted[right]), grad / len(labels)


LIBRARIES = {
    "cyact": Functions(cyact.swish, cyact.swish_backward, cyact.cross_entropy_and_gradient),
    "NumPy": Functions(swish, swish_backward, cross_entropy_and_gradient),
}


def forward(f: Functions, layers: Layers, x: np.ndarray) -> tuple[list, list]:
    """Return each layer's input, and its scores before any activation."""
    inputs, scores = [], []
    for weights, bias in layers:
        inputs.append(f.activation(scores[-1]) if scores else x)
        scores.append(inputs[-1] @ weights + bias)
    return inputs, scores


def train(f: Functions, x: np.ndarray, labels: np.ndarray, epochs: int = EPOCHS) -> Layers:
    rng = np.random.default_rng(0)
    layers = [
        (rng.standard_normal((m, n), np.float32) * (2 / m) ** 0.5, np.zeros(n, np.float32))
        for m, n in pairwise(SIZES)
    ]
    for _ in range(epochs):
        for batch in np.array_split(rng.permutation(len(x)), len(x) // BATCH):
            inputs, scores = forward(f, layers, x[batch])
            _loss, grad = f.loss_and_gradient(scores.pop(), labels[batch])
            for weights, bias in reversed(layers):
                step = RATE * grad
                if scores:
                    grad = f.backward(scores.pop(), grad @ weights.T)
                weights -= inputs.pop().T @ step
                bias -= step.sum(axis=0)
    return layers


def main() -> None:
    pixels, labels = load_digits(return_X_y=True)
    x, x_held, y, y_held = train_test_split(
        pixels.astype(np.float32) / 16, labels, stratify=labels, random_state=0
    )
    print(f"Instruction set: {cyact.config()['isa']}")
    for name, f in LIBRARIES.items():
        train(f, x, y, epochs=3)  # So that neither pays for warming up.
        start = perf_counter()
        layers = train(f, x, y)
        seconds = perf_counter() - start
        _, scores = forward(f, layers, x_held)
        accuracy = np.mean(scores[-1].argmax(axis=1) == y_held)
        print(f"{name}: {accuracy:.1%} of {len(y_held)} held-out digits right, in {seconds:.2f} s")


if __name__ == "__main__":
    main()
