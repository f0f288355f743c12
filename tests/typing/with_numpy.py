"""A user's program. mypy must report each line that ends in "error", and no other."""

from typing import Literal, assert_type

import numpy as np
from numpy.typing import ArrayLike, NDArray

import cyact

Floats = NDArray[np.float32]


def hidden_layer(x: Floats) -> Floats:
    return cyact.gelu(x)


def of_any_dtype(x: np.ndarray, grad: np.ndarray) -> np.ndarray:
    return cyact.silu_backward(x, grad, np.float32(1.5), out=grad)


def of_anything(x: ArrayLike) -> np.ndarray:
    return cyact.softmax(x, (0, 1), where=[True, False], temperature=2)


def of_a_number(x: float) -> float:
    return cyact.sigmoid(x) + cyact.logsumexp([x, x], axis=None)


def gates(x: Floats) -> Floats:
    for_gate, for_value = cyact.gated_backward(x, x, x, cyact.get("elu", alpha=2))
    return cyact.gated(for_gate, for_value, cyact.gelu)


def layers(x: Floats, weight: Floats, seed: np.int64) -> Floats:
    y = cyact.layer_norm(cyact.biased(x, weight, cyact.gelu), weight, weight)
    for_x, for_weight = cyact.rms_norm_backward(x, cyact.dropout(y, 0.1, seed=seed))
    cyact.gated_backward(x, x, x, out=(for_x, for_weight))
    return cyact.glu(cyact.softmax(x, bias=x, temperature=weight), gate="first")


def by_name(x: Floats) -> tuple[Floats, Floats, Floats]:
    f = cyact.get(cyact.gelu)
    return f(x), f.derivative(x), f.backward(x, 1.0)


def step(x: Floats, weights: Floats, bias: Floats, labels: NDArray[np.int64]) -> float:
    total = 0.0
    loss, grad = cyact.cross_entropy_and_gradient(x, labels, label_smoothing=0.1)
    total += loss
    x -= loss * grad
    found: cyact.OutputGradients = cyact.output_gradients(x, weights, labels, bias=bias)
    bias -= 0.1 * found.bias
    return total


def losses(x: Floats, reduction: Literal["mean", "none"]) -> tuple[np.float32, Floats]:
    cyact.logistic_loss(x, x, reduction=reduction)
    cyact.objective("focal_loss", gamma=1.5)
    cyact.output_loss(x, x, x, loss="huber_loss", reduction="none", delta=2)[0]
    return cyact.squared_error(x, x), cyact.squared_error(x, x, reduction="none")


def tools(x: Floats) -> None:
    sine = cyact.Activation("sine", np.sin, lambda x: np.cos(x))
    cyact.compare(cyact.relu, ["tanh", "elu"], sine)
    flow = cyact.gradient_flow(["relu", "linear"], [x, x], x, biases=[x, None])
    assert_type(flow.trend, float)
    assert_type(cyact.config()["threads"], int)
    assert_type(cyact.__version__, str)
    cyact.reference.gelu(x)


def mistakes(x: np.ndarray) -> object:
    return [
        cyact.gelu(x).shpe,  # error
        cyact.softmax(x, where=x).shpe,  # error
        cyact.prelu_backward(x, x, x)[1].shpe,  # error
        cyact.get("relu")(x).shpe,  # error
        cyact.get("relu").derivative(x).shpe,  # error
        cyact.cross_entropy(x, x).shpe,  # error
        cyact.cross_entropy_gradient_and_hessian(x, x)[1].shpe,  # error
        cyact.output_gradients(x, x, x).weights.shpe,  # error
        cyact.output_gradients(x, x, x).loss.shpe,  # error
        cyact.output_gradients(x, x, x, loss="mse"),  # error
        cyact.output_loss(x, x, x, loss="mse"),  # error
        cyact.cross_entropy(x, x, reduction="avg"),  # error
        cyact.objective("mse"),  # error
        cyact.glu(x, gate="left"),  # error
        cyact.layer_norm(x, x, x).shpe,  # error
        cyact.dropout(x, 0.1),  # error
        cyact.softmax(x, dim=1),  # error
        cyact.softmax(x, axis="classes"),  # error
        cyact.elu(x, alpha="1"),  # error
        cyact.gelu(None),  # error
        cyact.gelu_backward(x),  # error
        cyact.gellu(x),  # error
    ]
