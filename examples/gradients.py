"""Three ways that a network stops learning, each found and then cured. Writes gradients.png."""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes

import cyact

DEPTH, WIDTH = 12, 64
RIGHT_FOR_RELU = (2 / WIDTH) ** 0.5

rng = np.random.default_rng(0)
x = rng.standard_normal((256, WIDTH))
unit_weights = rng.standard_normal((DEPTH, WIDTH, WIDTH))


def follow_gradient(ax: Axes, label: str, activation: str, deviation: float) -> None:
    flow = cyact.gradient_flow(activation, deviation * unit_weights, x)
    print(f"{label}: the gradient is {flow.verdict}, {flow.norms[0]:.2g} at the first layer.")
    print(f"    {flow.advice}")
    ax.semilogy(flow.norms, marker="o", label=label)
    ax.set(xlabel="layer (0 takes the input)", ylabel="gradient norm (1 at the output)")


def train_after_a_bad_step(ax: Axes, activation: cyact.Activation) -> None:
    """Fit one layer whose biases were thrown far below 0, as too large a step can leave them."""
    target = cyact.relu(x @ (RIGHT_FOR_RELU * unit_weights[0]))
    weights, bias = RIGHT_FOR_RELU * unit_weights[1], np.linspace(-12, 0, WIDTH)
    losses = []
    for _ in range(200):
        before = x @ weights + bias
        loss, grad = cyact.squared_error_and_gradient(activation(before), target)
        grad = activation.backward(before, grad)
        weights -= 20 * x.T @ grad
        bias -= 20 * grad.sum(axis=0)
        losses.append(loss)
    print(f"\nAfter training, the loss is {loss:.3f}.\n{cyact.diagnose(activation, before)}")
    ax.semilogy(losses, label=str(activation))
    ax.set(xlabel="training step", ylabel="squared error")


def main() -> None:
    figure, panels = plt.subplots(1, 3, figsize=(12, 4), layout="constrained")
    vanishing, exploding, dying = panels

    follow_gradient(vanishing, "sigmoid", "sigmoid", WIDTH**-0.5)
    follow_gradient(vanishing, "relu instead", "relu", RIGHT_FOR_RELU)

    follow_gradient(exploding, "weights of deviation 1", "relu", 1.0)
    follow_gradient(exploding, "deviation sqrt(2 / inputs)", "relu", RIGHT_FOR_RELU)

    train_after_a_bad_step(dying, cyact.get("relu"))
    train_after_a_bad_step(dying, cyact.get("leaky_relu", alpha=0.1))

    titles = "Vanishing gradients", "Exploding gradients", "Dying ReLUs"
    for ax, title in zip(panels, titles, strict=True):
        ax.set_title(title)
        ax.legend()
    figure.savefig("gradients.png")
    print("\nWrote gradients.png")


if __name__ == "__main__":
    main()
