"""NumPy and SciPy: the usual one-liners, which are quicker than formulas that guard their tails."""

import ast
import re
from typing import Any

import numpy as np
from scipy import special

from cyact import reference

from ..cell import HALVES, RATE, Cell
from ..inputs import buffers, peer_arguments
from . import Call, Spellings, allocating, look_up, other_axes, widened

ONE_PLUS_EXP = "np.add(np.exp(np.negative({}, out=tmp), out=tmp), 1, out=tmp)".format
GELU_TANH = "t = np.tanh(0.7978845608 * (x + 0.044715 * x * x * x))"
SIGMOID = "s = 1 / (1 + np.exp(-x))"

# The backward pass multiplies each of these by grad.
SLOPES = {
    "sigmoid": f"{SIGMOID}; s * (1 - s)",
    "tanh": "1 - np.tanh(x) ** 2",
    "relu": "x > 0",
    "leaky_relu": "np.maximum(x > 0, real(0.01))",
    "elu": "np.exp(np.minimum(x, 0.0))",
    "swish": f"{SIGMOID}; s * (1 + x * (1 - s))",
    "gelu": "special.ndtr(x) + 0.3989422804 * x * np.exp(-0.5 * x * x)",
    "gelu_tanh": f"{GELU_TANH}; 0.5 * (1 + t) + x * (1 - t * t) * (0.39894228 + 0.0535161 * x * x)",
    "softplus": "1 / (1 + np.exp(-x))",
    "log_sigmoid": "1 / (1 + np.exp(x))",
    "mish": "e = np.exp(x); t = np.tanh(np.log1p(e)); t + x * (1 - t * t) * e / (1 + e)",
    "selu": "np.where(x > 0, 1.050700987, 1.758099341 * np.exp(x))",
    "celu": "np.exp(np.minimum(x, 0.0))",
    "softsign": "1 / (1 + abs(x)) ** 2",
    "squareplus": "0.5 + 0.5 * x / np.sqrt(x * x + 4)",
    "tanh_shrink": "np.tanh(x) ** 2",
    "relu6": "(x > 0) & (x < 6)",
    "hard_tanh": "abs(x) < 1",
    "hard_sigmoid": "(abs(x) < 3) * real(1 / 6)",
    "hard_swish": "(abs(x) < 3) * (x / 3 + 0.5) + (x >= 3)",
    "soft_shrink": "abs(x) > 0.5",
    "hard_shrink": "abs(x) > 0.5",
    "threshold": "x > 1",
    "squared_relu": "2 * np.maximum(x, 0)",
    "exponential": "np.exp(x)",
    "sparse_plus": "(0.5 * x + 0.5).clip(0, 1)",
    "sparse_sigmoid": "(abs(x) < 1) * real(0.5)",
}

SHIFT = "z = np.subtract(x, x.max(axis, keepdims=True), out=out)"
NORMALISE = "e = np.exp(z, out=out); s = e.sum(axis, keepdims=True); e /= s"
MASKED = f"m = np.where(where, x, -np.inf); z = m - m.max(axis, keepdims=True); {NORMALISE}; e"
PICK = f"{SHIFT}; picked = z[at_labels]"
ROW_LOSSES = f"{PICK}; {NORMALISE}; losses = np.log(s.squeeze(1)) - picked"
WEIGHTED = f"{ROW_LOSSES}; w = {{}}; w = w / w.sum(); e[at_labels] -= 1; e *= w[:, None]"
LOGISTIC = "e = np.exp(-x); losses = np.log1p(e) + (1 - target) * x; d = 1 / (1 + e) - target"
HUBER = "r = x - target; c = r.clip(-1, 1)"
HUBER_LOSS = "(np.vdot(c, r) - 0.5 * np.vdot(c, c)) / x.size"
QUANTILE = "r = x - target; d = np.subtract(r > 0, 0.5, dtype=r.dtype)"
POISSON_LOSS = "(e.sum() - np.vdot(target, x)) / x.size"
# In terms of q = 1 - p, and its slope u.
FOCAL = (
    "e = np.exp(-x); s = 1 / (1 + e); c = np.log1p(e) + (1 - target) * x; "
    "d = s - target; q = abs(d)"
)
FOCAL_SLOPE = "v = s * (1 - s); u = np.copysign(v, d)"
LOG_SOFTMAX = (
    "{0} = {1} - {1}.max(axis, keepdims=True); {0} -= np.log(np.exp({0}).sum(axis, keepdims=True))"
).format
TEACHER = f"{LOG_SOFTMAX('a', 'x')}; {LOG_SOFTMAX('b', 'target')}; t = np.exp(b)"
DIVERGENCE = "np.vdot(t, b - a) * (x.shape[axis] / x.size)"
MEAN = "({}).sum(axis, keepdims=True) / x.shape[axis]".format
SQUARES = "np.vecdot({0}, {0}, axis=axis, keepdims=True) / x.shape[axis]".format
BIASED = {"linear": "z", "relu": "np.maximum(z, 0, out=out)", "gelu": "z *= special.ndtr(z); z"}
DROPPED = f"y = np.multiply(x, {{}}, out=out); y *= {1 / (1 - RATE)}; y".format

SPELLINGS: Spellings = {
    "linear": "np.positive(x, out=out)",
    "linear_derivative": "np.ones_like(x)",
    "linear_backward": "np.positive(grad, out=out)",
    "sigmoid": ("special.expit(x, out=out)", f"np.divide(1, {ONE_PLUS_EXP('x')}, out=out)"),
    "tanh": "np.tanh(x, out=out)",
    "relu": "np.maximum(x, 0.0, out=out)",
    "leaky_relu": "np.maximum(x, np.multiply(x, 0.01, out=tmp), out=out)",
    "elu": "np.maximum(x, np.exp(np.minimum(x, 0.0, out=tmp), out=tmp) - 1, out=out)",
    "swish": (
        "np.multiply(x, special.expit(x, out=tmp), out=out)",
        f"np.divide(x, {ONE_PLUS_EXP('x')}, out=out)",
    ),
    "gelu": "np.multiply(x, special.ndtr(x, out=tmp), out=out)",
    "gelu_tanh": f"{GELU_TANH}; np.multiply(0.5 * x, 1 + t, out=out)",
    "softplus": ("np.logaddexp(x, 0.0, out=out)", "np.log(1 + np.exp(x, out=tmp), out=out)"),
    "log_sigmoid": (
        "special.log_expit(x, out=out)",
        f"np.negative(np.log({ONE_PLUS_EXP('x')}, out=tmp), out=out)",
    ),
    "mish": "np.multiply(x, np.tanh(np.log(1 + np.exp(x, out=tmp), out=tmp), out=tmp), out=out)",
    "selu": "np.where(x > 0, 1.050700987 * x, 1.758099341 * (np.exp(x) - 1))",
    "celu": "np.maximum(x, np.exp(np.minimum(x, 0.0, out=tmp), out=tmp) - 1, out=out)",
    "softsign": "np.divide(x, 1 + abs(x), out=out)",
    "squareplus": "np.multiply(x + np.sqrt(x * x + 4), 0.5, out=out)",
    "tanh_shrink": "np.subtract(x, np.tanh(x, out=tmp), out=out)",
    "relu6": "x.clip(0, 6, out=out)",
    "hard_tanh": "x.clip(-1, 1, out=out)",
    "hard_sigmoid": "(x * (1 / 6) + 0.5).clip(0, 1, out=out)",
    "hard_swish": "np.multiply(x, (x * (1 / 6) + 0.5).clip(0, 1), out=out)",
    "soft_shrink": "np.subtract(x, x.clip(-0.5, 0.5, out=tmp), out=out)",
    "hard_shrink": "np.multiply(x, abs(x) > 0.5, out=out)",
    "threshold": "np.multiply(x, x > 1, out=out)",
    "squared_relu": "np.square(np.maximum(x, 0.0, out=tmp), out=out)",
    "exponential": "np.exp(x, out=out)",
    "sparse_plus": "np.maximum(x, np.square((0.5 * x + 0.5).clip(0, 1)), out=out)",
    "sparse_sigmoid": "(0.5 * x + 0.5).clip(0, 1, out=out)",
    "relu, then sigmoid and relu": "np.maximum(1 / (1 + np.exp(-np.maximum(x, 0))), 0)",
    "gelu, then softmax and gelu_backward": "z = x * special.ndtr(x); "
    f"z -= z.max(1, keepdims=True); {NORMALISE}; e * ({SLOPES['gelu']})",
    "sigmoid_backward_from_output": "np.multiply(grad, x * (1 - x), out=out)",
    "tanh_backward_from_output": "np.multiply(grad, 1 - x * x, out=out)",
    "elu_backward_from_output": "np.multiply(grad, np.minimum(x, 0) + 1, out=out)",
    "prelu": "np.add(np.maximum(x, 0), alpha * np.minimum(x, 0), out=out)",
    "prelu_backward": "grad * np.where(x > 0, 1, alpha), (grad * np.minimum(x, 0)).sum(0)",
    "gated": f"np.divide(x * value, {ONE_PLUS_EXP('x')}, out=out)",
    "gated_backward": f"{SIGMOID}; g = grad * s; g * value * (1 + x * (1 - s)), g * x",
    "glu": f"np.divide(x[:, :half], {ONE_PLUS_EXP('x[:, half:]')}, out=out)",
    "glu_backward": "s = 1 / (1 + np.exp(-x[:, half:])); g = grad * s; "
    "np.concatenate([g, g * x[:, :half] * (1 - s)], 1, out=out)",
    "glu, swiglu": "x[:, :half] / (1 + np.exp(-x[:, :half])) * x[:, half:]",
    "glu_backward, swiglu": "a = x[:, :half]; s = 1 / (1 + np.exp(-a)); g = grad * s; "
    "np.concatenate([g * x[:, half:] * (1 + a * (1 - s)), g * a], 1)",
    **{f"biased, {name}": f"z = np.add(x, bias, out=out); {rest}" for name, rest in BIASED.items()},
    "biased_backward, linear": "np.positive(grad, out=out), grad.sum(others)",
    "biased_backward, relu": "g = np.multiply(grad, x > -bias, out=out); g, g.sum(others)",
    "biased_backward, gelu": "z = x + bias; g = np.multiply(grad, "
    "special.ndtr(z) + 0.3989422804 * z * np.exp(-0.5 * z * z), out=out); g, g.sum(others)",
    "dropout": (
        DROPPED(f"random.random(x.shape, np.float32) >= {RATE}"),
        DROPPED(f"random.integers(2**16, size=x.shape, dtype=np.uint16) >= {round(RATE * 2**16)}"),
    ),
    "dropout_backward": DROPPED("kept"),
    "layer_norm": f"c = np.subtract(x, {MEAN('x')}, out=out); "
    f"c *= ({SQUARES('c')} + 1e-5) ** -0.5; c *= weight; c += bias; c",
    "layer_norm_backward": "n = (x - centre) * scale; g = grad * weight; "
    f"np.multiply(g - {MEAN('g')} - n * ({MEAN('g * n')}), scale, out=out), "
    "(grad * n).sum(others), grad.sum(others)",
    "rms_norm": f"y = np.multiply(x, ({SQUARES('x')} + 1e-6) ** -0.5, out=out); y *= weight; y",
    "rms_norm_backward": "n = x * scale; g = grad * weight; "
    f"np.multiply(g - n * ({MEAN('g * n')}), scale, out=out), (grad * n).sum(others)",
    "softmax": f"{SHIFT}; {NORMALISE}; e",
    "softmax, mask": MASKED,
    "softmax, causal": MASKED,
    "softmax, temperature": f"{SHIFT}; z /= 0.7; {NORMALISE}; e",
    "softmax, row temperature": f"{SHIFT}; z /= temperature; {NORMALISE}; e",
    "softmax, bias": "z = np.add(x, bias, out=out); z -= z.max(axis, keepdims=True); "
    f"{NORMALISE}; e",
    "log_softmax": f"{SHIFT}; z -= np.log(np.exp(z).sum(axis, keepdims=True)); z",
    "logsumexp": "m = x.max(axis, keepdims=True); "
    "np.log(np.exp(x - m).sum(axis)) + m.squeeze(axis)",
    "softmax_backward": "np.multiply(x, grad - (x * grad).sum(axis, keepdims=True), out=out)",
    "log_softmax_backward": "np.subtract(grad, np.exp(x) * grad.sum(axis, keepdims=True), out=out)",
    "squared_error": "d = x - target; np.vdot(d, d) / x.size",
    "squared_error_and_gradient": "d = np.subtract(x, target, out=out); "
    "loss = np.vdot(d, d) / x.size; d *= 2 / x.size; loss, d",
    "squared_error_gradient_and_hessian": "2 * (x - target), np.full_like(x, 2)",
    "logistic_loss": "(np.log1p(np.exp(x)) - target * x).mean()",
    "logistic_loss_and_gradient": f"{LOGISTIC}; losses.mean(), np.divide(d, x.size, out=out)",
    "logistic_loss_and_gradient, sample_weight": f"{LOGISTIC}; "
    "w = sample_weight / sample_weight.sum(); losses @ w, np.multiply(d, w, out=out)",
    "logistic_loss_gradient_and_hessian": f"{SIGMOID}; s - target, s * (1 - s)",
    "huber_loss": f"{HUBER}; {HUBER_LOSS}",
    "huber_loss_and_gradient": f"{HUBER}; {HUBER_LOSS}, np.divide(c, x.size, out=out)",
    "huber_loss_gradient_and_hessian": f"{HUBER}; c, (c == r).astype(r.dtype)",
    "quantile_loss": f"{QUANTILE}; np.vdot(d, r) / x.size",
    "quantile_loss_and_gradient": f"{QUANTILE}; "
    "np.vdot(d, r) / x.size, np.divide(d, x.size, out=out)",
    "quantile_loss_gradient_and_hessian": f"{QUANTILE}; d, np.zeros_like(d)",
    "poisson_loss": f"e = np.exp(x); {POISSON_LOSS}",
    "poisson_loss_and_gradient": f"e = np.exp(x, out=out); loss = {POISSON_LOSS}; "
    "e -= target; e /= x.size; loss, e",
    "poisson_loss_gradient_and_hessian": "e = np.exp(x); e - target, e",
    "focal_loss": f"{FOCAL}; np.vdot(q * q, c) / x.size",
    "focal_loss_and_gradient": f"{FOCAL}; {FOCAL_SLOPE}; "
    "np.vdot(q * q, c) / x.size, np.multiply(2 * u * c + q * d, q / x.size, out=out)",
    "focal_loss_and_gradient, gamma 1.5": f"{FOCAL}; {FOCAL_SLOPE}; w = np.sqrt(q); "
    "np.vdot(w * q, c) / x.size, np.multiply(1.5 * u * c + q * d, w / x.size, out=out)",
    "focal_loss_gradient_and_hessian": f"{FOCAL}; {FOCAL_SLOPE}; q * (2 * u * c + q * d), "
    "2 * c * u * (u + q * (1 - 2 * s)) + 5 * q * q * v",
    "kl_divergence": f"{TEACHER}; {DIVERGENCE}",
    "kl_divergence_and_gradient": f"{TEACHER}; "
    f"{DIVERGENCE}, np.multiply(np.exp(a) - t, x.shape[axis] / x.size, out=out)",
    "kl_divergence_gradient_and_hessian": f"{SHIFT}; {NORMALISE}; "
    "t = np.exp(target - target.max(axis, keepdims=True)); "
    "e - t / t.sum(axis, keepdims=True), e * (1 - e)",
    "cross_entropy": f"{PICK}; (np.log(np.exp(z).sum(axis)) - picked).mean()",
    "cross_entropy_and_gradient": f"{ROW_LOSSES}; e[at_labels] -= 1; e /= labels.size; "
    "losses.mean(), e",
    "cross_entropy_and_gradient, sample_weight": WEIGHTED.format("sample_weight")
    + "; losses @ w, e",
    "cross_entropy_and_gradient, class_weight": WEIGHTED.format("class_weight[labels]")
    + "; losses @ w, e",
    "cross_entropy_and_gradient, smoothing": f"{SHIFT}; "
    f"picked = 0.9 * z[at_labels].mean() + 0.1 * z.mean(); {NORMALISE}; e[at_labels] -= 0.9; "
    "e -= 0.1 / x.shape[1]; e /= len(x); np.log(s).mean() - picked, e",
    "cross_entropy_and_gradient, probabilities": f"{SHIFT}; picked = np.vdot(z, target) / len(x); "
    f"{NORMALISE}; e -= target; e /= len(x); np.log(s).mean() - picked, e",
    "cross_entropy_gradient_and_hessian": f"{SHIFT}; {NORMALISE}; h = e * (1 - e); "
    "e[at_labels] -= 1; e, h",
    "output_loss": "z = x @ weights.T; z += bias; z -= z.max(1, keepdims=True); "
    "picked = z[at_labels]; np.exp(z, z); (np.log(z.sum(1)) - picked).mean()",
    "output_gradients": "z = x @ weights.T; z += bias; z -= z.max(1, keepdims=True); "
    "picked = z[at_labels]; np.exp(z, out=z); s = z.sum(1); z /= s[:, None] * len(x); "
    "z[at_labels] -= 1 / len(x); (np.log(s) - picked).mean(), z.T @ x, z.sum(0), z @ weights",
}


OPERATORS = {
    "np.add": ast.Add,
    "np.subtract": ast.Sub,
    "np.multiply": ast.Mult,
    "np.divide": ast.Div,
}


class WithOperators(ast.NodeTransformer):
    """`a + b` for `np.add(a, b)`: it reuses temporaries, and is far quicker on scalars."""

    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        name = ast.unparse(node.func)
        if name in OPERATORS:
            return ast.BinOp(node.args[0], OPERATORS[name](), node.args[1])
        return ast.UnaryOp(ast.USub(), node.args[0]) if name == "np.negative" else node


def one_liner(source: str) -> str:
    return ast.unparse(WithOperators().visit(ast.parse(allocating(source)))).replace("\n", "; ")


def spellings(cell: Cell, arrays: dict[str, Any]) -> tuple[str, ...]:
    if cell.name in SPELLINGS:
        return look_up(SPELLINGS, cell.name)
    if cell.form != "forward" and cell.stem in SLOPES:
        *steps, slope = SLOPES[cell.stem].split("; ")
        if cell.form == "backward":
            slope = f"np.multiply(grad, {slope}, out=out)"
        else:
            slope = f"np.asarray({slope}, real)"
        return ("; ".join([*steps, slope]),)
    return (f"reference.{cell.function}({', '.join(arrays)})",)


def calls(cell: Cell) -> list[Call]:
    np.seterr(all="ignore")
    arrays = peer_arguments(cell)
    names = {"np": np, "special": special, "reference": reference, **arrays}
    names |= {"real": np.dtype(cell.dtype).type, "axis": cell.axis, "half": cell.shape[-1]}
    names |= {"others": other_axes(cell), "random": np.random.Generator(np.random.SFC64(0))}
    names |= buffers(cell, arrays["x"])
    if "labels" in arrays:
        first, *others = np.indices(arrays["labels"].shape, sparse=True)
        names["at_labels"] = (first, arrays["labels"], *others)
    sources = [widened(s, cell, "x.astype(np.float32)") for s in spellings(cell, arrays)]
    if cell.dtype in HALVES:  # A sum kept in half precision stops growing.
        sources = [re.sub(r"\.sum\(([^()]+)\)", r".sum(\1, dtype=np.float32)", s) for s in sources]
        sources = [re.sub(r"(np\.vecdot\([^()]+)", r"\1, dtype=np.float32", s) for s in sources]
    if cell.style == "in place":
        names["original"] = arrays["x"].copy()
        return [Call(source, names, "x[...] = original") for source in sources]
    return [Call(s if cell.style == "out" else one_liner(s), names) for s in sources]
