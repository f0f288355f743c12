"""Agreement with PyTorch and SciPy, wherever the conventions are the same."""

import numpy as np
import pytest
from drawing import GEOMETRIES, ROWS, normal, parameter_sets

import cyact

REDUCTIONS = ["mean", "sum", "none"]

# Ours, PyTorch's, and whether PyTorch takes our parameters, in our order.
TORCH_NAMES = [
    ("sigmoid", "sigmoid", True),
    ("tanh", "tanh", True),
    ("relu", "relu", True),
    ("leaky_relu", "leaky_relu", True),
    ("elu", "elu", True),
    ("swish", "silu", False),
    ("gelu", "gelu", True),
    ("gelu_tanh", "gelu", True),
    ("softplus", "softplus", True),
    ("log_sigmoid", "logsigmoid", True),
    ("mish", "mish", True),
    ("selu", "selu", True),
    ("celu", "celu", True),
    ("softsign", "softsign", True),
    ("tanh_shrink", "tanhshrink", True),
    ("relu6", "relu6", True),
    ("hard_tanh", "hardtanh", True),
    ("hard_sigmoid", "hardsigmoid", False),
    ("hard_swish", "hardswish", True),
    ("soft_shrink", "softshrink", True),
    ("hard_shrink", "hardshrink", True),
    ("threshold", "threshold", True),
]


@pytest.fixture(scope="module")
def torch():
    return pytest.importorskip("torch")


@pytest.fixture(scope="module")
def functional(torch):
    return torch.nn.functional


@pytest.fixture(scope="module")
def autograd(torch):
    def run(function, *inputs, grad=None):
        """The function's value and its gradient for each input."""
        tensors = [torch.tensor(x, requires_grad=True) for x in inputs]
        value = function(*tensors)
        value.backward(torch.ones_like(value) if grad is None else torch.tensor(grad))
        return value.detach().numpy(), *(tensor.grad.numpy() for tensor in tensors)

    return run


def assert_agree(ours, theirs, rtol=1e-10):
    for a, b in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(a, b, rtol=rtol, atol=1e-12, strict=True)


@pytest.mark.parametrize(("name", "torch_name", "same_parameters"), TORCH_NAMES)
def test_activations_agree_with_autograd(
    rng, functional, autograd, name, torch_name, same_parameters
):
    x = np.append(normal(rng, 300), 0.0)
    grad = normal(rng, x.shape)
    extra = {"gelu_tanh": {"approximate": "tanh"}, "softplus": {"threshold": 500}}.get(name, {})
    for parameters in parameter_sets(ROWS[name].parameters if same_parameters else ()):
        values = list(parameters.values())
        required = [1.0, 0.0] if name == "threshold" else []

        def peer(x, values=values or required):
            return getattr(functional, torch_name)(x, *values, **extra)

        ours = (
            getattr(cyact, name)(x, *values),
            getattr(cyact, f"{name}_backward")(x, grad, *values),
        )
        # Some of PyTorch's constants, such as hardsigmoid's 1/6, are only float32.
        assert_agree(ours, autograd(peer, x, grad=grad), rtol=1e-7)


def test_prelu_and_glu_agree_with_autograd(rng, functional, autograd):
    x, grad = normal(rng, (2, 3, 4, 4, 4))
    alpha = normal(rng, 4)
    ours = cyact.prelu(x, alpha, axis=1), *cyact.prelu_backward(x, grad, alpha, axis=1)
    assert_agree(ours, autograd(functional.prelu, x, alpha, grad=grad))
    ours = cyact.glu(x, 1), cyact.glu_backward(x, grad[:, :2], 1)
    assert_agree(ours, autograd(lambda x: functional.glu(x, 1), x, grad=grad[:, :2]))


@pytest.mark.parametrize("name", ["softmax", "log_softmax"])
@pytest.mark.parametrize("axis", [0, 1, -1])
def test_softmax_agrees_with_autograd(rng, functional, autograd, name, axis):
    x, grad = normal(rng, (2, 5, 40, 7))
    y = getattr(cyact, name)(x, axis, temperature=0.6)
    ours = y, getattr(cyact, f"{name}_backward")(y, grad, axis, temperature=0.6)
    assert_agree(ours, autograd(lambda x: getattr(functional, name)(x / 0.6, axis), x, grad=grad))


@pytest.mark.parametrize("reduction", REDUCTIONS)
def test_elementwise_losses_agree_with_autograd(rng, torch, functional, autograd, reduction):
    scores, target, weight = normal(rng, (30, 4)), rng.random((30, 4)), 3 * rng.random(4)
    y, w = torch.tensor(target), torch.tensor(weight)
    assert_agree(
        cyact.squared_error_and_gradient(scores, target, reduction=reduction),
        autograd(lambda a: functional.mse_loss(a, y, reduction=reduction), scores),
    )
    peer = functional.binary_cross_entropy_with_logits
    assert_agree(
        cyact.logistic_loss_and_gradient(
            scores, target, positive_weight=weight, reduction=reduction
        ),
        autograd(lambda a: peer(a, y, pos_weight=w, reduction=reduction), scores),
    )


@pytest.mark.parametrize("reduction", REDUCTIONS)
@pytest.mark.parametrize("smoothing", [0.0, 0.1])
@pytest.mark.parametrize("weighted", [False, True])
def test_cross_entropy_agrees_with_autograd(
    rng, torch, functional, autograd, reduction, smoothing, weighted
):
    scores, weight = normal(rng, (6, 5, 7)), rng.random(5) if weighted else None
    labels = np.where(rng.random((6, 7)) < 0.2, -100, rng.integers(5, size=(6, 7)))
    options = {"reduction": reduction, "label_smoothing": smoothing}
    peer = torch.nn.CrossEntropyLoss(torch.tensor(weight) if weighted else None, **options)
    for target in (labels, cyact.softmax(normal(rng, scores.shape), 1)):
        ours = cyact.cross_entropy_and_gradient(
            scores, target, axis=1, class_weight=weight, **options
        )
        theirs = autograd(lambda a, y=target: peer(a, torch.tensor(y)), scores)
        if weighted and reduction == "mean" and target is not labels:
            # Here PyTorch divides by the number of rows, and we by their weight.
            theirs = [part * labels.size / (weight @ target).sum() for part in theirs]
        assert_agree(ours, theirs)


def test_output_gradients_agree_with_autograd(rng, torch, functional, autograd):
    weights, bias, hidden = normal(rng, (5, 8)), normal(rng, 5), normal(rng, (20, 8), spread=0.3)
    labels = rng.integers(5, size=20)

    def peer(w, b, h):
        return functional.cross_entropy(functional.linear(h, w, b), torch.tensor(labels))

    ours = cyact.output_gradients(hidden, weights, labels, bias=bias)
    assert_agree(ours, autograd(peer, weights, bias, hidden))


@pytest.mark.parametrize("geometry", GEOMETRIES)
def test_the_softmax_family_agrees_with_scipy(rng, geometry):
    special = pytest.importorskip("scipy.special")
    shape, axis = GEOMETRIES[geometry](rng)
    x = normal(rng, shape)
    for name in ("softmax", "log_softmax", "logsumexp"):
        assert_agree([getattr(cyact, name)(x, axis)], [getattr(special, name)(x, axis)])


def test_activations_agree_with_scipy(rng):
    special = pytest.importorskip("scipy.special")
    x = normal(rng, 1000, spread=10)
    np.testing.assert_allclose(cyact.sigmoid(x), special.expit(x), rtol=1e-14)
    np.testing.assert_allclose(cyact.log_sigmoid(x), special.log_expit(x), rtol=1e-14)
    np.testing.assert_allclose(cyact.gelu(x), x * special.ndtr(x), rtol=1e-11, atol=1e-300)
