"""Why a network needs an activation: two linear layers are one, and no line separates XOR."""

import numpy as np

import cyact

X = np.array([[0.0, 0.0], [0.0, 1.0], [1.0, 0.0], [1.0, 1.0]])
XOR = np.array([[0.0], [1.0], [1.0], [0.0]])


def train(f: cyact.Activation) -> tuple[np.ndarray, ...]:
    """Fit a hidden layer of 8 units and a sigmoid output. Return both weights and biases."""
    rng = np.random.default_rng(0)
    w1, b1 = rng.standard_normal((8, 2)), np.zeros(8)
    w2, b2 = rng.standard_normal((1, 8)), np.zeros(1)
    rate = 0.3
    for _ in range(2000):
        before = X @ w1.T + b1
        output = cyact.output_gradients(f(before), w2, XOR, loss="logistic_loss", bias=b2)
        grad = f.backward(before, output.hidden)
        w2 -= rate * output.weights
        b2 -= rate * output.bias
        w1 -= rate * grad.T @ X
        b1 -= rate * grad.sum(axis=0)
    return w1, b1, w2, b2


def show(label: str, values: np.ndarray) -> None:
    print(f"{label:<24}", *(f"{value:.2f}" for value in values.ravel()))


def main() -> None:
    show("XOR of 00, 01, 10, 11", XOR)

    w1, b1, w2, b2 = train(cyact.get("linear"))
    show("two linear layers", cyact.sigmoid((X @ w1.T + b1) @ w2.T + b2))
    w, b = w2 @ w1, w2 @ b1 + b2
    show("the same, as one layer", cyact.sigmoid(X @ w.T + b))

    w1, b1, w2, b2 = train(cyact.get("tanh"))
    show("with tanh between them", cyact.sigmoid(cyact.tanh(X @ w1.T + b1) @ w2.T + b2))


if __name__ == "__main__":
    main()
