"""Train a small character transformer on Python's own help text, and print what it writes."""

import argparse
from collections.abc import Callable, Iterator
from itertools import count
from pathlib import Path
from pydoc_data.topics import topics
from time import perf_counter

import numpy as np

import cyact

LAYERS, HEADS, WIDTH, HIDDEN, CONTEXT = 2, 4, 96, 192, 48
STEPS, BATCH, LEARNING_RATE, DROPOUT = 1500, 16, 5e-3, 0.05

Weights = dict[str, np.ndarray]
# Takes the gradient for a result, stores those for its weights, and returns that for its input.
Backward = Callable[[np.ndarray, Weights], np.ndarray]


def initial_weights(characters: int, rng: np.random.Generator) -> Weights:
    shapes = {"tokens": (characters, WIDTH), "positions": (CONTEXT, WIDTH)}
    for layer in range(LAYERS):
        shapes |= {
            f"{layer}.attention.norm": (WIDTH,),
            f"{layer}.attention.in": (WIDTH, 3 * WIDTH),
            f"{layer}.attention.out": (WIDTH, WIDTH),
            f"{layer}.swiglu.norm": (WIDTH,),
            f"{layer}.swiglu.in": (WIDTH, 2 * HIDDEN),
            f"{layer}.swiglu.out": (HIDDEN, WIDTH),
        }
    shapes |= {"norm": (WIDTH,), "output": (characters, WIDTH)}
    return {
        name: np.ones(shape, np.float32)
        if name.endswith("norm")
        else 0.05 * rng.standard_normal(shape, np.float32)
        for name, shape in shapes.items()
    }


def attention(packed: np.ndarray, length: int) -> tuple[np.ndarray, Callable]:
    heads = (-1, length, HEADS, WIDTH // HEADS)
    query, key, value = (part.reshape(heads).swapaxes(1, 2) for part in np.split(packed, 3, axis=1))
    options = {"where": np.tri(length, dtype=bool), "temperature": (WIDTH // HEADS) ** 0.5}
    shares = cyact.softmax(query @ key.mT, **options)

    def backward(grad: np.ndarray) -> np.ndarray:
        grad = grad.reshape(heads).swapaxes(1, 2)
        for_scores = cyact.softmax_backward(shares, grad @ value.mT, **options)
        parts = for_scores @ key, for_scores.mT @ query, shares.mT @ grad
        return np.stack([part.swapaxes(1, 2) for part in parts], axis=2).reshape(packed.shape)

    return (shares @ value).swapaxes(1, 2).reshape(-1, WIDTH), backward


def swiglu(packed: np.ndarray) -> tuple[np.ndarray, Callable]:
    options = {"activation": "swish", "gate": "first"}
    return cyact.glu(packed, **options), lambda grad: cyact.glu_backward(packed, grad, **options)


def residual(
    w: Weights, name: str, x: np.ndarray, mix: Callable, rate: float, seed: int
) -> tuple[np.ndarray, Backward]:
    """Add to x a norm, a product, `mix`, another product and dropout."""
    norm, first, second = (f"{name}.{part}" for part in ("norm", "in", "out"))
    normed = cyact.rms_norm(x, w[norm])
    mixed, mix_backward = mix(normed @ w[first])

    def backward(grad: np.ndarray, grads: Weights) -> np.ndarray:
        kept = cyact.dropout_backward(grad, rate, seed=seed)
        for_packed = mix_backward(kept @ w[second].T)
        grads[first], grads[second] = normed.T @ for_packed, mixed.T @ kept
        for_x, grads[norm] = cyact.rms_norm_backward(x, for_packed @ w[first].T, w[norm])
        return grad + for_x

    return x + cyact.dropout(mixed @ w[second], rate, seed=seed), backward


def forward(
    w: Weights, ids: np.ndarray, rate: float, seeds: Iterator[int]
) -> tuple[np.ndarray, list[Backward]]:
    """Return a row of features for each of the (texts, length) ids, and each block's backward."""
    length = ids.shape[1]
    mixers = {"attention": lambda packed: attention(packed, length), "swiglu": swiglu}
    x, backwards = (w["tokens"][ids] + w["positions"][:length]).reshape(-1, WIDTH), []
    for layer in range(LAYERS):
        for name, mix in mixers.items():
            x, backward = residual(w, f"{layer}.{name}", x, mix, rate, next(seeds))
            backwards.append(backward)
    return x, backwards


def loss_and_gradients(
    w: Weights, batch: np.ndarray, rate: float, seeds: Iterator[int]
) -> tuple[float, Weights]:
    """Predict each of the batch's (texts, CONTEXT + 1) ids from those before it."""
    ids, targets = batch[:, :-1], batch[:, 1:]
    x, backwards = forward(w, ids, rate, seeds)
    output = cyact.output_gradients(cyact.rms_norm(x, w["norm"]), w["output"], targets.ravel())
    grads = {"output": output.weights}
    grad, grads["norm"] = cyact.rms_norm_backward(x, output.hidden, w["norm"])
    for backward in reversed(backwards):
        grad = backward(grad, grads)
    one_hot = np.eye(len(w["tokens"]), dtype=grad.dtype)[ids.ravel()]
    grads["tokens"] = one_hot.T @ grad
    grads["positions"] = grad.reshape(-1, CONTEXT, WIDTH).sum(axis=0)
    return float(output.loss), grads


def train(w: Weights, batches: np.ndarray, rate: float = DROPOUT) -> Iterator[float]:
    """Take a step of Adam for each batch, and yield its loss. `rate` is dropout's."""
    moments = {name: (np.zeros_like(each), np.zeros_like(each)) for name, each in w.items()}
    seeds = count()  # Each use of dropout needs its own.
    for step, batch in enumerate(batches, 1):
        loss, grads = loss_and_gradients(w, batch, rate, seeds)
        # The steps grow for the first tenth of training, and then shrink.
        size = LEARNING_RATE * min(10 * step / len(batches), 1 - (step - 1) / len(batches))
        for name, (mean, square) in moments.items():
            mean += 0.1 * (grads[name] - mean)
            square += 0.01 * (grads[name] ** 2 - square)
            w[name] -= size / (1 - 0.9**step) * mean / (np.sqrt(square / (1 - 0.99**step)) + 1e-8)
        yield loss


def sample(w: Weights, ids: list[int], length: int, rng: np.random.Generator) -> list[int]:
    ids = list(ids)
    for _ in range(length):
        x, _ = forward(w, np.array([ids[-CONTEXT:]]), 0.0, count())
        scores = w["output"] @ cyact.rms_norm(x[-1], w["norm"])
        ids.append(rng.choice(len(scores), p=cyact.softmax(scores, temperature=0.6)))
    return ids


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?", type=Path, help="other text to learn from")
    parser.add_argument("--steps", type=int, default=STEPS)
    options = parser.parse_args()

    text = options.file.read_text("utf-8") if options.file else " ".join(topics.values())
    characters, ids = np.unique(list(" ".join(text.split())), return_inverse=True)
    if len(ids) <= CONTEXT:
        parser.error(f"the text needs more than {CONTEXT} characters")
    rng = np.random.default_rng(0)
    w = initial_weights(len(characters), rng)
    windows = np.lib.stride_tricks.sliding_window_view(ids, CONTEXT + 1)
    batches = windows[rng.integers(len(windows), size=(options.steps, BATCH))]

    start, losses = perf_counter(), []
    for step, loss in enumerate(train(w, batches), 1):
        losses.append(loss)
        if step == 1 or step % 100 == 0 or step == options.steps:
            seconds = perf_counter() - start
            print(f"step {step:4}  loss {np.mean(losses):.3f}  {seconds:4.1f} s", flush=True)
            losses.clear()
    print("\n" + "".join(characters[sample(w, ids[:1], 400, rng)]))


if __name__ == "__main__":
    main()
