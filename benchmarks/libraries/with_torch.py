"""PyTorch in eager mode, through the operators that `torch.nn.functional` and autograd call."""

from typing import Any

import numpy as np
import torch

from ..cell import RATE, Cell
from ..inputs import buffers, peer_arguments
from . import Call, Spellings, allocating, look_up, other_axes, widened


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
ADD_BIAS = "torch.add(x, bias, out=tmp)"
POISSON_LOSS = "(e.sum() - target.dot(x)) / len(x)"
FOCAL = (
    f"c = {LOGISTIC}(x, target, reduction='none'); "
    "s = torch.sigmoid(x); d = s - target; q = d.abs()"
)
FOCAL_SLOPE = "v = torch.addcmul(s, s, s, value=-1); u = v.copysign(d)"
# Its softmax is quicker than its exp.
TEACHER = (
    "a = torch.log_softmax(x, 1, out=tmp); "
    "b = torch.log_softmax(target, 1); t = torch.softmax(target, 1)"
)
DIVERGENCE = "t.view(-1).dot(b.sub_(a).view(-1)) * (x.shape[1] / x.numel())"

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
    "squared_relu": "torch.clamp_min(x, 0, out=out).square_()",
    "squared_relu_backward": "torch.clamp_min(x, 0, out=out).mul_(grad).mul_(2)",
    "exponential": "torch.exp(x, out=out)",
    "exponential_backward": "torch.exp(x, out=out).mul_(grad)",
    "sparse_plus": "torch.add(x, 1, out=out).clamp_(0, 2).square_().mul_(0.25).clamp_min_(x)",
    "sparse_plus_backward": "torch.add(x, 1, out=out).clamp_(0, 2).mul_(grad).mul_(0.5)",
    "sparse_sigmoid": "torch.add(x, 1, out=out).clamp_(0, 2).mul_(0.5)",
    "sparse_sigmoid_backward": backward("hardtanh", "x, -1, 1") + ".mul_(0.5)",
    "relu, then sigmoid and relu": "torch.relu(torch.sigmoid(torch.relu(x)))",
    "gelu, then softmax and gelu_backward": "aten.gelu_backward.default("
    "torch.softmax(nn.gelu(x), 1), x)",
    "prelu": "torch.prelu(x, alpha)",
    "prelu_backward": "a, b = aten._prelu_kernel_backward.default(grad, x, alpha); a, b.sum(0)",
    "gated": "nn.silu(x, out=out).mul_(value)",
    "gated_backward": "aten.silu_backward.default(grad, x).mul_(value), nn.silu(x).mul_(grad)",
    "glu": "nn.glu(x, -1, out=out)",
    "glu_backward": backward("glu", "x, -1"),
    "glu, swiglu": "a, b = x.chunk(2, 1); nn.silu(a).mul_(b)",
    "glu_backward, swiglu": "a, b = x.chunk(2, 1); "
    "torch.cat([aten.silu_backward.default(grad, a).mul_(b), nn.silu(a).mul_(grad)], 1)",
    "biased, linear": ADD_BIAS,
    "biased, relu": f"{ADD_BIAS}.relu_()",
    "biased, gelu": f"nn.gelu_({ADD_BIAS})",
    "biased_backward, linear": "torch.mul(grad, one, out=out), grad.sum(others)",
    "biased_backward, relu": f"g = {backward('threshold', ADD_BIAS + ', 0')}; g, g.sum(others)",
    "biased_backward, gelu": f"g = {backward('gelu', ADD_BIAS)}; g, g.sum(others)",
    "dropout": (
        f"torch.dropout(x, {RATE}, True)",
        f"torch.rand_like(x).ge_({RATE}).mul_(x).mul_({1 / (1 - RATE)})",
    ),
    "dropout_backward": (
        f"aten.native_dropout_backward.default(x, kept, {1 / (1 - RATE)})",
        "torch.mul(x, noise, out=out)",
    ),
    "layer_norm": "torch.layer_norm(x, row, weight, bias)",
    "layer_norm_backward": "tuple(aten.native_layer_norm_backward.default("
    "grad, x, row, centre, scale, weight, weight, (True, True, True)))",
    "rms_norm": (
        "torch.rms_norm(x, row, weight, 1e-6)",
        "s = torch.linalg.vector_norm(x, 2, -1, True).square_().div_(row[0]).add_(1e-6).rsqrt_(); "
        "(x * s).mul_(weight)",
    ),
    "rms_norm_backward": "n = x * scale; t = grad * n; m = (t @ weight.to(t.dtype))[..., None]; "
    "n.mul_(m / -row[0]).addcmul_(grad, weight).mul_(scale), t.flatten(0, -2).sum(0)",
    "softmax": "torch.softmax(x, axis, out=out)",
    "softmax, bias": f"torch.softmax({ADD_BIAS}, axis, out=out)",
    "softmax, row temperature": "z = torch.mul(x, 1 / temperature, out=tmp); "
    "torch.softmax(z, axis, out=out)",
    "softmax, mask": MASKED,
    "softmax, causal": MASKED,
    "softmax, temperature": "torch.softmax(torch.mul(x, 1 / 0.7, out=tmp), axis, out=out)",
    "log_softmax": "torch.log_softmax(x, axis, out=out)",
    "logsumexp": "torch.logsumexp(x, axis)",
    "softmax_backward": "torch._softmax_backward_data(grad, x, axis, x.dtype, grad_input=out)",
    "log_softmax_backward": "torch._log_softmax_backward_data(grad, x, axis, x.dtype, out=out)",
    "squared_error": "nn.mse_loss(x, target, mean)",
    "squared_error_and_gradient": "d = torch.sub(x, target, out=out); "
    "d.view(-1).dot(d.view(-1)) / x.numel(), d.mul_(2 / x.numel())",
    "squared_error_gradient_and_hessian": "torch.sub(x, target).mul_(2), torch.full_like(x, 2)",
    "logistic_loss": f"{LOGISTIC}(x, target)",
    "logistic_loss_and_gradient": f"{LOGISTIC}(x, target), "
    "torch.sigmoid(x, out=out).sub_(target).mul_(1 / x.numel())",
    "logistic_loss_and_gradient, sample_weight": autograd(WEIGHTED(LOGISTIC, "target")),
    "logistic_loss_gradient_and_hessian": "s = torch.sigmoid(x); "
    "s - target, torch.addcmul(s, s, s, value=-1)",
    "huber_loss": "nn.huber_loss(x, target, mean, 1.0)",
    "huber_loss_and_gradient": "r = x - target; c = torch.clamp(r, -1, 1, out=out); "
    "(c.dot(r) - 0.5 * c.dot(c)) / len(x), c.mul_(1 / len(x))",
    "huber_loss_gradient_and_hessian": "r = x - target; r.clamp(-1, 1), r.abs_().le_(1)",
    "quantile_loss": "r = x - target; torch.maximum(-0.5 * r, r.mul_(0.5)).mean()",
    "quantile_loss_and_gradient": "r = x - target; d = torch.sign(r, out=out).mul_(0.5 / len(x)); "
    "d.dot(r), d",
    "quantile_loss_gradient_and_hessian": "(x - target).sign_().mul_(0.5), torch.zeros_like(x)",
    "poisson_loss": f"e = x.exp(); {POISSON_LOSS}",
    "poisson_loss_and_gradient": "e = torch.exp(x, out=out); "
    f"{POISSON_LOSS}, e.sub_(target).mul_(1 / len(x))",
    "poisson_loss_gradient_and_hessian": "e = x.exp(); e - target, e",
    "focal_loss": f"{FOCAL}; q.square_().dot(c) / len(x)",
    "focal_loss_and_gradient": f"{FOCAL}; {FOCAL_SLOPE}; "
    "(q * q).dot(c) / len(x), d.mul_(q).addcmul_(u, c, value=2).mul_(q).mul_(1 / len(x))",
    "focal_loss_and_gradient, gamma 1.5": f"{FOCAL}; {FOCAL_SLOPE}; w = q.sqrt(); "
    "(w * q).dot(c) / len(x), d.mul_(q).addcmul_(u, c, value=1.5).mul_(w).mul_(1 / len(x))",
    "focal_loss_gradient_and_hessian": f"{FOCAL}; {FOCAL_SLOPE}; "
    "d.mul_(q).addcmul_(u, c, value=2).mul_(q), "
    "s.mul_(-2).add_(1).mul_(q).add_(u).mul_(u).mul_(c).mul_(2).addcmul_(q * q, v, value=5)",
    "kl_divergence": f"{TEACHER}; {DIVERGENCE}",
    "kl_divergence_and_gradient": f"{TEACHER}; {DIVERGENCE}, "
    "torch.softmax(x, 1, out=out).sub_(t).mul_(x.shape[1] / x.numel())",
    "kl_divergence_gradient_and_hessian": "p = torch.softmax(x, 1); "
    "p - torch.softmax(target, 1), torch.addcmul(p, p, p, value=-1)",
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
    "output_loss": "F.linear_cross_entropy(x, weights, labels, linear_bias=bias)",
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
    if cell.layout in ("scalar", "list") or "int" in cell.dtype:  # It has no such calls.
        return []
    torch.set_num_threads(cell.threads)
    names: dict[str, Any] = {k: tensor(v, cell.layout) for k, v in peer_arguments(cell).items()}
    x = names["x"]
    names |= buffers(cell, x, lambda shape, dtype: torch.ones(shape, dtype=getattr(torch, dtype)))
    names |= {"torch": torch, "F": torch.nn.functional, "nn": torch._C._nn, "aten": torch.ops.aten}
    names |= {"axis": cell.axis, "one": x.new_ones(()), "minus_inf": x.new_full((), -np.inf)}
    names["mean"] = 1  # The operators' code for that reduction.
    names |= {"others": other_axes(cell), "row": (cell.shape[cell.axis],)}
    if "kept" in names:  # What its own dropout saves on a CPU.
        names["noise"] = names["kept"].to(x.dtype) / (1 - RATE)
    if "centre" in names:
        names |= {name: names[name].to(x.dtype) for name in ("centre", "scale")}
    moved = cell.family == "norms" and cell.axis != -1
    if moved:  # Its norms work along the last axis, so they get views, and may leave it there.
        arrays = {name: each for name, each in names.items() if isinstance(each, torch.Tensor)}
        names |= {name: each.movedim(1, -1) for name, each in arrays.items() if each.ndim == 3}
        names |= {name: each.flatten() for name, each in arrays.items() if each.ndim == 2}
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
    convert = (lambda r: to_numpy(r.movedim(-1, 1) if r.ndim == 3 else r)) if moved else to_numpy
    return [Call(source, names, to_numpy=convert) for source in dict.fromkeys(sources)]
