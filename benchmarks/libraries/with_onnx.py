"""ONNX Runtime: a reused session with bound buffers. Its CPU package has no backward operators."""

import re

import numpy as np
import onnx.parser
import onnxruntime
from onnxruntime.capi.onnxruntime_pybind11_state import NotImplemented as NoKernel

from ..cell import RATE, Cell
from ..inputs import arguments, buffers, peer_arguments
from . import Call, Spellings, look_up

TYPES = {"float16": "float16", "float32": "float", "float64": "double", "bool": "bool"}
CONSTANTS = {
    "zero": 0,
    "one": 1,
    "minus_one": -1,
    "six": 6,
    "warmth": 1 / 0.7,
    "lowest": -1e30,
    "rate": RATE,
}
MASKED = "m = Where(where, x, lowest) out = Softmax(m)"

# Of several graphs, the first that has kernels for the dtype is used.
SPELLINGS: Spellings = {
    "linear": "out = Identity(x)",
    "sigmoid": "out = Sigmoid(x)",
    "tanh": "out = Tanh(x)",
    "relu": "out = Relu(x)",
    "leaky_relu": "out = LeakyRelu<alpha=0.01>(x)",
    "elu": "out = Elu(x)",
    "swish": ("out = com.microsoft.QuickGelu<alpha=1.0>(x)", "s = Sigmoid(x) out = Mul(x, s)"),
    "gelu": "out = Gelu(x)",
    "gelu_tanh": 'out = Gelu<approximate="tanh">(x)',
    "softplus": "out = Softplus(x)",
    "log_sigmoid": "s = Sigmoid(x) out = Log(s)",
    "mish": "out = Mish(x)",
    "selu": "out = Selu(x)",
    "celu": "out = Elu(x)",
    "softsign": "out = Softsign(x)",
    "tanh_shrink": "t = Tanh(x) out = Sub(x, t)",
    "relu6": "out = Clip(x, zero, six)",
    "hard_tanh": "out = Clip(x, minus_one, one)",
    "hard_sigmoid": "out = HardSigmoid<alpha=0.16666667>(x)",
    "hard_swish": "out = HardSwish(x)",
    "soft_shrink": "out = Shrink<bias=0.5, lambd=0.5>(x)",
    "hard_shrink": "out = Shrink<lambd=0.5>(x)",
    "threshold": "out = ThresholdedRelu(x)",
    "squared_relu": "r = Relu(x) out = Mul(r, r)",
    "exponential": "out = Exp(x)",
    "sparse_plus": "s = HardSigmoid<alpha=0.5>(x) q = Mul(s, s) out = Max(q, x)",
    "sparse_sigmoid": "out = HardSigmoid<alpha=0.5>(x)",
    "relu, then sigmoid and relu": "a = Relu(x) b = Sigmoid(a) out = Relu(b)",
    "prelu": "out = PRelu(x, alpha)",
    "gated": "s = com.microsoft.QuickGelu<alpha=1.0>(x) out = Mul(s, value)",
    "glu": "a, b = Split<axis=-1, num_outputs=2>(x) s = Sigmoid(b) out = Mul(a, s)",
    "glu, swiglu": "a, b = Split<axis=-1, num_outputs=2>(x) "
    "s = com.microsoft.QuickGelu<alpha=1.0>(a) out = Mul(s, b)",
    "biased, linear": "out = Add(x, bias)",
    "biased, relu": "z = Add(x, bias) out = Relu(z)",
    "biased, gelu": "z = Add(x, bias) out = Gelu(z)",  # It fuses them.
    "dropout": "training = Constant<value=bool {1}>() out = Dropout(x, rate, training)",
    "layer_norm": "out = LayerNormalization(x, weight, bias)",
    "rms_norm": "out = SimplifiedLayerNormalization<epsilon=1e-6>(x, weight)",
    "softmax": "out = Softmax(x)",
    "softmax, bias": "z = Add(x, bias) out = Softmax(z)",
    "softmax, row temperature": "z = Div(x, temperature) out = Softmax(z)",
    "softmax, mask": MASKED,
    "softmax, causal": MASKED,
    "softmax, temperature": "z = Mul(x, warmth) out = Softmax(z)",
    "log_softmax": "out = LogSoftmax(x)",
    "logsumexp": "a = Constant<value_ints=[1]>() out = ReduceLogSumExp<keepdims=0>(x, a)",
    "cross_entropy": "out = SoftmaxCrossEntropyLoss(x, labels)",
}


def along_middle(nodes: str, cell: Cell) -> str:
    if cell.family == "norms":  # These reduce all the axes from theirs on.
        inner = nodes.replace("out =", "y =").replace("(x,", "(t,")
        return f"t = Transpose<perm=[0, 2, 1]>(x) {inner} out = Transpose<perm=[0, 2, 1]>(y)"
    return nodes.replace("Softmax(", "Softmax<axis=1>(")


def open_session(
    nodes: str, cell: Cell, arrays: dict[str, np.ndarray]
) -> onnxruntime.InferenceSession:
    inputs = ", ".join(
        f"{TYPES.get(array.dtype.name, array.dtype.name)}{list(array.shape)} {name}"
        for name, array in arrays.items()
    )
    constants = " ".join(
        f"{name}_ = Constant<value_float={value:e}>() {name} = CastLike({name}_, x)"
        for name, value in CONSTANTS.items()
        if re.search(rf"\b{name}\b", nodes)
    )
    model = onnx.parser.parse_model(
        '<ir_version: 10, opset_import: ["": 21, "com.microsoft": 1]>'
        f"cell ({inputs}) => ({TYPES[cell.dtype]}[] out) {{ {constants} {nodes} }}"
    )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = cell.threads
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(
        model.SerializeToString(), options, ["CPUExecutionProvider"]
    )


def own_copy(array: np.ndarray) -> onnxruntime.OrtValue:
    """A copy has ONNX Runtime's own alignment."""
    value = onnxruntime.OrtValue.ortvalue_from_shape_and_type(array.shape, array.dtype)
    value.update_inplace(array)
    return value


def calls(cell: Cell) -> list[Call]:
    if cell.name not in SPELLINGS or cell.dtype not in TYPES or cell.layout != "C":
        return []
    arrays = arguments(cell) if cell.family == "norms" else peer_arguments(cell)
    for nodes in look_up(SPELLINGS, cell.name):
        if cell.axis != -1:
            nodes = along_middle(nodes, cell)
        try:
            session = open_session(nodes, cell, arrays)
            break
        except NoKernel:
            pass
    else:
        return []
    if cell.style == "allocating":
        return [
            Call("session.run(None, feed)[0]", {"session": session, "feed": arrays}, label=nodes)
        ]

    values = {name: own_copy(array) for name, array in arrays.items()}
    # Several operators are wrong if their output is their input, so it never works in place.
    out = own_copy(buffers(cell, arrays["x"])["tmp"])
    binding = session.io_binding()
    for name, value in values.items():
        binding.bind_ortvalue_input(name, value)
    binding.bind_ortvalue_output("out", out)
    names = {"session": session, "binding": binding, "out": out, "kept": values}
    source = "session.run_with_iobinding(binding); out"
    return [Call(source, names, to_numpy=onnxruntime.OrtValue.numpy, label=nodes)]
