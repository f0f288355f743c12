"""JAX: a jitted function of device arrays, whose gradients come from its own autodiff."""

from collections.abc import Callable
from functools import cache
from typing import Any

import jax
import jax.numpy as jnp

from ..cell import RATE, Cell
from ..inputs import buffers, peer_arguments
from . import JAX_GENERATOR, Call, define, other_axes, widened

jax.config.update("jax_enable_x64", True)
jax.config.update("jax_cpu_enable_async_dispatch", False)  # Each result is waited for anyway.

DONATION_PAYS = 50_000  # Elements. On fewer, handing a buffer over costs more than a new one.
ROW_LOSSES = "(nn.logsumexp(x, 1) - jnp.take_along_axis(x, labels[:, None], 1)[:, 0])"
MEAN = "({}).mean(axis, keepdims=True)".format
BIASED = {
    "linear": "x + bias",
    "relu": "nn.relu(x + bias)",
    "gelu": "nn.gelu(x + bias, approximate=False)",
}
FOCAL = "(nn.softplus(x) - target * x) * abs(nn.sigmoid(x) - target) ** {}".format

SPELLINGS = {
    "linear": "x + 0",
    "sigmoid": "nn.sigmoid(x)",
    "sigmoid_backward_from_output": "grad * x * (1 - x)",
    "tanh": "jnp.tanh(x)",
    "tanh_backward_from_output": "grad * (1 - x * x)",
    "relu": "nn.relu(x)",
    "leaky_relu": "nn.leaky_relu(x)",
    "elu": "nn.elu(x)",
    "elu_backward_from_output": "grad * (jnp.minimum(x, 0) + 1)",
    "swish": "nn.silu(x)",
    "gelu": "nn.gelu(x, approximate=False)",
    "gelu_tanh": "nn.gelu(x, approximate=True)",
    "softplus": "nn.softplus(x)",
    "log_sigmoid": "nn.log_sigmoid(x)",
    "mish": "nn.mish(x)",
    "selu": "nn.selu(x)",
    "celu": "nn.celu(x)",
    "softsign": "nn.soft_sign(x)",
    "squareplus": "nn.squareplus(x)",
    "tanh_shrink": "x - jnp.tanh(x)",
    "relu6": "nn.relu6(x)",
    "hard_tanh": "nn.hard_tanh(x)",
    "hard_sigmoid": "nn.hard_sigmoid(x)",
    "hard_swish": "nn.hard_swish(x)",
    "soft_shrink": "x - jnp.clip(x, -0.5, 0.5)",
    "hard_shrink": "jnp.where(abs(x) > 0.5, x, 0)",
    "threshold": "jnp.where(x > 1, x, 0)",
    "squared_relu": "jnp.square(nn.relu(x))",
    "exponential": "jnp.exp(x)",
    "sparse_plus": "nn.sparse_plus(x)",
    "sparse_sigmoid": "nn.sparse_sigmoid(x)",
    "relu, then sigmoid and relu": "nn.relu(nn.sigmoid(nn.relu(x)))",
    "gelu, then softmax and gelu_backward": "a, back = jax.vjp(lambda x: nn.gelu(x, False), x); "
    "back(nn.softmax(a))[0]",
    "prelu": "jnp.where(x > 0, x, alpha * x)",
    "prelu_backward": "jax.vjp(lambda x, a: jnp.where(x > 0, x, a * x), x, alpha)[1](grad)",
    "gated": "nn.silu(x) * value",
    "gated_backward": "jax.vjp(lambda x, v: nn.silu(x) * v, x, value)[1](grad)",
    "glu": "nn.glu(x)",
    "glu, swiglu": "nn.silu(jnp.split(x, 2, 1)[0]) * jnp.split(x, 2, 1)[1]",
    **{f"biased, {name}": value for name, value in BIASED.items()},
    **{
        f"biased_backward, {name}": f"g = jax.vjp(lambda x: {value}, x)[1](grad)[0]; "
        "g, g.sum(others)"
        for name, value in BIASED.items()
    },
    "dropout": "bits = jax.random.bits(key, x.shape, 'uint16'); "
    f"jnp.where(bits >= {round(RATE * 2**16)}, x / {1 - RATE}, 0)",
    "dropout_backward": f"jnp.where(kept, x / {1 - RATE}, 0)",
    "layer_norm": "nn.standardize(x, axis, epsilon=1e-5) * weight + bias",
    "layer_norm_backward": "n = (x - centre) * scale; g = grad * weight; "
    f"((g - {MEAN('g')} - n * {MEAN('g * n')}) * scale).astype(x.dtype), "
    "(grad * n).sum(others), grad.sum(others)",
    "rms_norm": f"x * jax.lax.rsqrt({MEAN('x * x')} + 1e-6) * weight",
    "rms_norm_backward": "n = x * scale; g = grad * weight; "
    f"((g - n * {MEAN('g * n')}) * scale).astype(x.dtype), (grad * n).sum(others)",
    "softmax": "nn.softmax(x, axis)",
    "softmax, bias": "nn.softmax(x + bias)",
    "softmax, row temperature": "nn.softmax(x / temperature)",
    "softmax, mask": "nn.softmax(x, where=where)",
    "softmax, causal": "nn.softmax(x, where=where)",
    "softmax, temperature": "nn.softmax(x / 0.7)",
    "log_softmax": "nn.log_softmax(x, 1)",
    "logsumexp": "nn.logsumexp(x, 1)",
    "softmax_backward": "x * (grad - (x * grad).sum(1, keepdims=True))",
    "log_softmax_backward": "grad - jnp.exp(x) * grad.sum(1, keepdims=True)",
    "squared_error": "jnp.square(x - target).mean()",
    "squared_error_gradient_and_hessian": "2 * (x - target), jnp.full_like(x, 2)",
    "logistic_loss": "(nn.softplus(x) - target * x).mean()",
    "logistic_loss, sample_weight": "jnp.average(nn.softplus(x) - target * x, 0, sample_weight)",
    "logistic_loss_gradient_and_hessian": "s = nn.sigmoid(x); s - target, s * (1 - s)",
    "huber_loss": "(jnp.minimum(abs(x - target), 1) * (abs(x - target)"
    " - 0.5 * jnp.minimum(abs(x - target), 1))).mean()",
    "huber_loss_and_gradient": "r = x - target; c = r.clip(-1, 1); "
    "(c * (r - 0.5 * c)).mean(), c / x.size",
    "huber_loss_gradient_and_hessian": "r = x - target; "
    "r.clip(-1, 1), (abs(r) <= 1).astype(r.dtype)",
    "quantile_loss": "jnp.maximum(0.5 * (target - x), -0.5 * (target - x)).mean()",
    "quantile_loss_gradient_and_hessian": "0.5 * jnp.sign(x - target), jnp.zeros_like(x)",
    "poisson_loss": "(jnp.exp(x) - target * x).mean()",
    "poisson_loss_gradient_and_hessian": "e = jnp.exp(x); e - target, e",
    "focal_loss": f"({FOCAL(2)}).mean()",
    "focal_loss, gamma 1.5": f"({FOCAL(1.5)}).mean()",
    "focal_loss_gradient_and_hessian": f"jax.jvp(jax.grad(lambda x: ({FOCAL(2)}).sum()), "
    "(x,), (jnp.ones_like(x),))",
    "kl_divergence": "(nn.softmax(target, 1) * (nn.log_softmax(target, 1) - nn.log_softmax(x, 1)))"
    ".sum(1).mean()",
    "kl_divergence_and_gradient": "a = nn.log_softmax(x, 1); b = nn.log_softmax(target, 1); "
    "t = jnp.exp(b); (t * (b - a)).sum(1).mean(), (jnp.exp(a) - t) * (x.shape[1] / x.size)",
    "kl_divergence_gradient_and_hessian": "p = nn.softmax(x, 1); "
    "p - nn.softmax(target, 1), p * (1 - p)",
    "cross_entropy": f"{ROW_LOSSES}.mean()",
    "cross_entropy, sample_weight": f"jnp.average({ROW_LOSSES}, 0, sample_weight)",
    "cross_entropy, class_weight": f"jnp.average({ROW_LOSSES}, 0, class_weight[labels])",
    "cross_entropy, smoothing": "-((0.9 * nn.one_hot(labels, x.shape[1], dtype=x.dtype)"
    " + 0.1 / x.shape[1]) * nn.log_softmax(x)).sum(1).mean()",
    "cross_entropy, probabilities": "-(target * nn.log_softmax(x)).sum(1).mean()",
    "cross_entropy_gradient_and_hessian": "p = nn.softmax(x, 1); "
    "p - nn.one_hot(labels, x.shape[1], dtype=p.dtype, axis=1), p * (1 - p)",
    "output_loss": f"(lambda x: {ROW_LOSSES}.mean())(x @ weights.T + bias)",
    "output_gradients": f"mean = lambda x: {ROW_LOSSES}.mean(); "
    "layer = lambda w, b, h: mean(h @ w.T + b); "
    "loss, gradients = jax.value_and_grad(layer, (0, 1, 2))(weights, bias, x); loss, *gradients",
}

AUTODIFF = {
    "derivative": "jax.vjp(lambda x: {}, x)[1](jnp.ones_like(x))[0]",
    "backward": "jax.vjp(lambda x: {}, x)[1](grad)[0]",
    "and_gradient": "jax.value_and_grad(lambda x: {})(x)",
}


@cache
def jitted(source: str, parameters: str, donated: str | None, **axes: Any) -> Callable[..., Any]:
    function = define(source, {"jax": jax, "jnp": jnp, "nn": jax.nn, **axes}, parameters)
    return jax.jit(function, donate_argnames=donated, keep_unused=True)


def on_device(array: Any) -> jax.Array:
    """A copy, which has JAX's own alignment and can be donated."""
    return jax.device_put(array, may_alias=False)


def calls(cell: Cell) -> list[Call]:
    forward = cell._replace(function=cell.stem).name
    if cell.layout != "C" or "int" in cell.dtype:  # It has no strides, and no float64 from these.
        return []
    if cell.name in SPELLINGS:
        source = SPELLINGS[cell.name]
    elif forward in SPELLINGS and cell.form in AUTODIFF:
        source = AUTODIFF[cell.form].format(SPELLINGS[forward])
    else:
        return []
    source = widened(source, cell, "x.astype('float32')")
    arrays = {name: on_device(array) for name, array in peer_arguments(cell).items()}
    if cell.is_random:  # An argument, or the mask would be made once, by the compiler.
        arrays["key"] = jax.random.key(0, impl=JAX_GENERATOR)
    several = len(cell.operation.results) > 1
    # The result that is as large as x. Those of one call are ready together.
    full = ("[-1]" if cell.family == "losses" else "[0]") if several else ""

    def call(donated: str | None, arrays: dict[str, Any], setup: str = "") -> Call:
        function = jitted(
            source, ", ".join(arrays), donated, axis=cell.axis, others=other_axes(cell)
        )
        function.lower(*arrays.values()).compile()
        words = ", ".join("held[0]" if name == donated else name for name in arrays)
        keep = "held[0] = " if donated == "out" else ""
        timed = f"result = f({words}); {keep}result{full}.block_until_ready(); result"
        names = {"f": function, "held": [arrays.get(donated or "")], **arrays}
        return Call(timed, names, setup, label=source + (" (donated)" if donated else ""))

    if cell.style == "in place":
        return [call("x", arrays, "held[0] = x.copy().block_until_ready()")]
    if cell.style == "allocating" or cell.elements < DONATION_PAYS:
        return [call(None, arrays)]
    # Donating the previous result is JAX's `out=`.
    out = on_device(buffers(cell, arrays["x"])["out"])
    return [call(None, arrays), call("out", arrays | {"out": out})]
