"""PyTorch in eager mode, through the operators that `torch.nn.functional` and autograd call."""

from typing import Any

import numpy as np
import torch

from ..cell import Cell
from ..inputs import arguments, buffers
from . import Call, Spellings, allocating, look_up, widened


def backward(operator: str, rest: str) -> str:
    return f"aten.{operator}_backward.grad_input(grad, {rest}, grad_input=out)"


def autograd(loss: str) -> str:
    return f"a = x.detach().requires_grad_(); loss = {loss}; loss, torch.autograd.grad(loss, a)[0]"


def output_layer(options: str) -> str:
    return (
        "a, w, b = [t.detach().requires_grad_() for t in (x, weights, bias)]; "
        f"loss = F.linear_cross_entropy(a, w, labels, linear_bias=b{options}); "
        "loss, *torch.autograd.grad(loss, (w, b, a))"
    )


MASKED = "torch.softmax(torch.where(where, x, minus_inf, out=tmp), axis, out=out)"
WEIGHTED = "({}(a, {}, reduction='none') @ sample_weight) / sample_weight.sum()".format
LOGISTIC = "F.binary_cross_entropy_with_logits"
MINUS_ONE_HOT = "scatter_add_(1, labels.unsqueeze(1), minus_ones)"

SPELLINGS: Spellings = {
    "linear": "torch.mul(x, one, out=out)",
    "linear_derivative": "torch.ones_like(x)",
    "linear_backward": "torch.mul(grad, one, out=out)",
    "sigmoid": "torch.sigmoid(x, out=out)",
    "sigmoid_backward": backward("sigmoid", "torch.sigmoid(x, out=tmp)"),
    "sigmoid_backward_from_output": backward("sigmoid", "x"),
    "tanh": "torch.tanh(x, out=out)",
    "tanh_backward": backward("tanh", "torch.tanh(x, out=tmp)"),
    "tanh_backward_from_output": backward("tanh", "x"),
    "relu": "torch.clamp_min(x, 0, out=out)",
    "relu_backward": backward("threshold", "x, 0"),
    "leaky_relu": "nn.leaky_relu(x, 0.01, out=out)",
    "leaky_relu_backward": backward("leaky_relu", "x, 0.01, False"),
    "elu": "nn.elu(x, out=out)",
    "elu_backward": backward("elu", "1, 1, 1, False, x"),
    "elu_backward_from_output": backward("elu", "1, 1, 1, True, x"),
    "swish": "nn.silu(x, out=out)",
    "swish_backward": backward("silu", "x"),
    "gelu": "nn.gelu(x, out=out)",
    "gelu_backward": backward("gelu", "x"),
    "gelu_tanh": "nn.gelu(x, approximate='tanh', out=out)",
    "gelu_tanh_backward": backward("gelu", "x, approximate='tanh'"),
    "softplus": "nn.softplus(x, out=out)",
    "softplus_backward": backward("softplus", "x, 1, 20"),
    "log_sigmoid": "nn.log_sigmoid(x, out=out)",
    "log_sigmoid_backward": "torch.neg(x, out=out).sigmoid_().mul_(grad)",
    "mish": "nn.mish(x, out=out)",
    "mish_backward": "aten.mish_backward.default(grad, x)",
    "selu": "nn.elu(x, 1.673263242, 1.050700987, out=out)",
    "selu_backward": backward("elu", "1.673263242, 1.050700987, 1, False, x"),
    "celu": "nn.elu(x, out=out)",
    "celu_backward": backward("elu", "1, 1, 1, False, x"),
    "softsign": "torch.div(x, torch.abs(x, out=tmp).add_(1), out=out)",
    "softsign_backward": "torch.div(grad, torch.abs(x, out=tmp).add_(1).square_(), out=out)",
    "squareplus": "torch.mul(x, x, out=out).add_(4).sqrt_().add_(x).mul_(0.5)",
    "squareplus_backward": "torch.mul(x, x, out=out).add_(4).rsqrt_().mul_(x).add_(1)"
    ".mul_(grad).mul_(0.5)",
    "tanh_shrink": "torch.sub(x, torch.tanh(x, out=tmp), out=out)",
    "tanh_shrink_backward": "torch.tanh(x, out=out).square_().mul_(grad)",
    "relu6": "torch.clamp(x, 0, 6, out=out)",
    "relu6_backward": backward("hardtanh", "x, 0, 6"),
    "hard_tanh": "torch.clamp(x, -1, 1, out=out)",
    "hard_tanh_backward": backward("hardtanh", "x, -1, 1"),
    "hard_sigmoid": "nn.hardsigmoid(x, out=out)",
    "hard_sigmoid_backward": backward("hardsigmoid", "x"),
    "hard_swish": "nn.hardswish(x, out=out)",
    "hard_swish_backward": "aten.hardswish_backward.default(grad, x)",
    "soft_shrink": "nn.softshrink(x, 0.5, out=out)",
    "soft_shrink_backward": backward("softshrink", "x, 0.5"),
    "hard_shrink": "torch.hardshrink(x, 0.5, out=out)",
    "hard_shrink_backward": backward("hardshrink", "x, 0.5"),
    "threshold": "torch.threshold(x, 1, 0, out=out)",
    "threshold_backward": backward("threshold", "x, 1"),
    "prelu": "torch.prelu(x, alpha)",
    "prelu_backward": "a, b = aten._prelu_kernel_backward.default(grad, x, alpha); a, b.sum(0)",
    "gated": "nn.silu(x, out=out).mul_(value)",
    "gated_backward": "aten.silu_backward.default(grad, x).mul_(value), nn.silu(x).mul_(grad)",
    "glu": "nn.glu(x, -1, out=out)",
    "glu_backward": backward("glu", "x, -1"),
    "softmax": "torch.softmax(x, axis, out=out)",
    "softmax, mask": MASKED,
    "softmax, causal": MASKED,
    "softmax, temperature": "torch.softmax(torch.mul(x, 1 / 0.7, out=tmp), axis, out=out)",
    "log_softmax": "torch.log_softmax(x, axis, out=out)",
    "logsumexp": "torch.logsumexp(x, axis)",
    "softmax_backward": "torch._softmax_backward_data(grad, x, axis, x.dtype, grad_input=out)",
    "log_softmax_backward": "torch._log_softmax_backward_data(grad, x, axis, x.dtype, out=out)",
    "squared_error": "nn.mse_loss(x, target, mean)",
    "squared_error_and_gradient": "d = torch.sub(x, target, out=out); "
    "d.dot(d) / len(x), d.mul_(2 / len(x))",
    "squared_error_gradient_and_hessian": "torch.sub(x, target).mul_(2), torch.full_like(x, 2)",
    "logistic_loss": f"{LOGISTIC}(x, target)",
    "logistic_loss_and_gradient": f"{LOGISTIC}(x, target), "
    "torch.sigmoid(x, out=out).sub_(target).mul_(1 / len(x))",
    "logistic_loss_and_gradient, sample_weight": autograd(WEIGHTED(LOGISTIC, "target")),
    "logistic_loss_gradient_and_hessian": "s = torch.sigmoid(x); "
    "s - target, torch.addcmul(s, s, s, value=-1)",
    "cross_entropy": "nn.cross_entropy_loss(x, labels, None, mean)",
    "cross_entropy_and_gradient": (
        autograd("F.cross_entropy(a, labels)"),
        "p = torch.log_softmax(x, 1, out=out); "
        f"F.nll_loss(p, labels), p.exp_().{MINUS_ONE_HOT}.mul_(1 / labels.numel())",
    ),
    "cross_entropy_and_gradient, sample_weight": autograd(WEIGHTED("F.cross_entropy", "labels")),
    "cross_entropy_and_gradient, class_weight": autograd(
        "F.cross_entropy(a, labels, class_weight)"
    ),
    "cross_entropy_and_gradient, smoothing": autograd(
        "F.cross_entropy(a, labels, label_smoothing=0.1)"
    ),
    "cross_entropy_and_gradient, probabilities": autograd("F.cross_entropy(a, target)"),
    "cross_entropy_gradient_and_hessian": "p = torch.softmax(x, 1); "
    f"h = torch.addcmul(p, p, p, value=-1); p.{MINUS_ONE_HOT}, h",
    "output_gradients": output_layer(""),
    "output_gradients, chunked": output_layer(", options=torch.nn.LinearCrossEntropyOptions()"),
}


def tensor(array: np.ndarray, layout: str) -> torch.Tensor:
    if array.dtype.name == "bfloat16":
        return torch.tensor(array.view(np.int16)).view(torch.bfloat16)
    # A copy has PyTorch's own alignment.
    return torch.tensor(array) if layout == "C" else torch.from_numpy(array)


def to_numpy(result: torch.Tensor) -> np.ndarray:
    return (result.float() if result.dtype == torch.bfloat16 else result).detach().numpy()


def calls(cell: Cell) -> list[Call]:
    if cell.layout == "scalar" or "int" in cell.dtype:  # It has no float64 result for these.
        return []
    torch.set_num_threads(cell.threads)
    names: dict[str, Any] = {k: tensor(v, cell.layout) for k, v in arguments(cell).items()}
    x = names["x"]
    names |= buffers(cell, x, lambda shape, dtype: torch.ones(shape, dtype=getattr(torch, dtype)))
    names |= {"torch": torch, "F": torch.nn.functional, "nn": torch._C._nn, "aten": torch.ops.aten}
    names |= {"axis": cell.axis, "one": x.new_ones(()), "minus_inf": x.new_full((), -np.inf)}
    names["mean"] = 1  # The operators' code for that reduction.
    if "labels" in names:
        dtype = torch.promote_types(x.dtype, torch.float32)
        names["minus_ones"] = torch.full(names["labels"].unsqueeze(1).shape, -1, dtype=dtype)

    key = cell.name
    if cell.form == "derivative" and key not in SPELLINGS:
        key, names["grad"] = f"{cell.stem}_backward", names["one"].expand(x.shape)
    sources = [widened(source, cell, "x.float()") for source in look_up(SPELLINGS, key)]
    if cell.style == "in place":
        names["original"] = x.clone()
        return [Call(source, names, "x.copy_(original)", to_numpy) for source in sources]
    # Parsing `out=` can cost more than a small result, so both ways compete.
    sources = [*(sources if cell.style == "out" else []), *map(allocating, sources)]
    return [Call(source, names, to_numpy=to_numpy) for source in dict.fromkeys(sources)]
