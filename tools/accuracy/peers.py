"""The same functions in PyTorch, JAX and ONNX Runtime: only those that each has built in.

Each evaluator gives None for a function or a precision that its library lacks.
"""

from functools import partial

import jax
import numpy as np
import onnx.parser
import onnxruntime
import torch
from onnxruntime.capi.onnxruntime_pybind11_state import NotImplemented as NoKernel

from .bounds import Array, default_parameters

jax.config.update("jax_enable_x64", True)

# Where the name is not cyact's, with or without its underscore.
TORCH = {
    "swish": torch.nn.functional.silu,
    "gelu_tanh": partial(torch.nn.functional.gelu, approximate="tanh"),
    "linear": None,
}
JAX = {
    "gelu": partial(jax.nn.gelu, approximate=False),
    "gelu_tanh": partial(jax.nn.gelu, approximate=True),
    "softsign": jax.nn.soft_sign,
}
ONNX = {
    "linear": "Identity",
    "gelu_tanh": 'Gelu<approximate="tanh">',
    "swish": "com.microsoft.QuickGelu<alpha=1.0>",
    "hard_sigmoid": "HardSigmoid<alpha=0.16666667>",
    "soft_shrink": "Shrink<bias=0.5, lambd=0.5>",
    "hard_shrink": "Shrink<lambd=0.5>",
    "threshold": "ThresholdedRelu",
}


def with_torch(name: str, x: Array) -> Array | None:
    stem = name.removesuffix("_derivative")
    library = vars(torch.nn.functional)
    function = TORCH.get(stem, library.get(stem, library.get(stem.replace("_", ""))))
    if function is None:
        return None
    leaf = torch.tensor(x, requires_grad=True)
    y = function(leaf, *default_parameters(stem, x.dtype) if stem == "threshold" else ())
    return (y if name == stem else torch.autograd.grad(y.sum(), leaf)[0]).detach().numpy()


def with_jax(name: str, x: Array) -> Array | None:
    stem = name.removesuffix("_derivative")
    function = JAX.get(stem, getattr(jax.nn, stem, None))
    if function is None:
        return None
    return np.asarray(jax.jit(function if name == stem else jax.vmap(jax.grad(function)))(x))


def with_onnx_runtime(name: str, x: Array) -> Array | None:
    operator = ONNX.get(name, name.title().replace("_", ""))
    if name not in ONNX and not onnx.defs.has(operator):
        return None
    kind = "float" if x.dtype == np.float32 else "double"
    if kind == "double" and not runs_in_double(operator):
        return None
    model = onnx.parser.parse_model(
        '<ir_version: 10, opset_import: ["": 22, "com.microsoft": 1]>'
        f"one ({kind}[n] x) => ({kind}[n] y) {{ y = {operator}(x) }}"
    )
    try:
        session = onnxruntime.InferenceSession(model.SerializeToString())
    except NoKernel:
        return None
    return session.run(None, {"x": x})[0]


def runs_in_double(operator: str) -> bool:
    """An operator's parameters are float32, so one that has any is another function in float64."""
    return not operator.startswith(("LeakyRelu", "Selu", "Celu", "HardSigmoid"))


PEERS = {
    "PyTorch": (with_torch, torch.__version__),
    "JAX": (with_jax, jax.__version__),
    "ONNX Runtime": (with_onnx_runtime, onnxruntime.__version__),
}
