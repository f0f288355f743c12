"""XNNPACK, as LiteRT's delegate: `invoke()` on a small model's own tensors. It has no backward."""

from typing import Any, NamedTuple

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter

from ..cell import Cell
from ..inputs import peer_arguments
from . import Call

FLOATS = ("float32", "float16")


class Node(NamedTuple):
    """A built-in operator. Its inputs are arguments, constants or earlier nodes' results."""

    operator: str
    inputs: tuple[str, ...] = ("x",)
    options: Any = None
    name: str = "last"  # Its result's.
    per_row: bool = False

    def __str__(self) -> str:
        return f"{self.operator}({', '.join(self.inputs)})"


def times(*inputs: str) -> Node:
    return Node("MUL", inputs, schema.MulOptionsT())


def plus(*inputs: str) -> Node:
    return Node("ADD", inputs, schema.AddOptionsT())


def mean(of: str) -> Node:
    return Node("MEAN", (of, "axis"), schema.ReducerOptionsT(keepDims=True), per_row=True)


def rms_norm(of: str) -> list[Node]:
    """As a converter writes it. The delegate has no operator for a norm."""
    scale = [plus("last", "eps")._replace(per_row=True), Node("RSQRT", ("last",), per_row=True)]
    return [times(of, of), mean("last"), *scale, times(of, "last"), times("last", "weight")]


SWISH = [Node("LOGISTIC"), times("x", "last")]
CENTRE = [mean("x"), Node("SUB", ("x", "last"), schema.SubOptionsT(), "centred")]
SOFTMAX = Node("SOFTMAX", ("last",), schema.SoftmaxOptionsT(beta=1.0))

# The delegate leaves LOG_SOFTMAX, and a SOFTMAX with a temperature, to LiteRT's own code.
MODELS = {
    "sigmoid": [Node("LOGISTIC")],
    "tanh": [Node("TANH")],
    "relu": [Node("RELU")],
    "leaky_relu": [Node("LEAKY_RELU", options=schema.LeakyReluOptionsT(alpha=0.01))],
    "elu": [Node("ELU")],
    "celu": [Node("ELU")],
    "swish": SWISH,  # LiteRT has no operator for it.
    "gelu": [Node("GELU", options=schema.GeluOptionsT(approximate=False))],
    "gelu_tanh": [Node("GELU", options=schema.GeluOptionsT(approximate=True))],
    "relu6": [Node("RELU6")],
    "hard_tanh": [Node("RELU_N1_TO_1")],
    "hard_swish": [Node("HARD_SWISH")],
    "prelu": [Node("PRELU", ("x", "alpha"))],
    "squared_relu": [Node("RELU"), times("last", "last")],
    "exponential": [Node("EXP")],
    "relu, then sigmoid and relu": [
        Node("RELU"),
        Node("LOGISTIC", ("last",)),
        Node("RELU", ("last",)),
    ],
    "gated": [*SWISH, times("last", "value")],
    "biased, linear": [plus("x", "bias")],
    "biased, relu": [plus("x", "bias"), Node("RELU", ("last",))],
    "biased, gelu": [plus("x", "bias"), Node("GELU", ("last",), schema.GeluOptionsT())],
    "layer_norm": [*CENTRE, *rms_norm("centred"), plus("last", "bias")],
    "rms_norm": rms_norm("x"),
    "softmax": [SOFTMAX._replace(inputs=("x",))],
    "softmax, bias": [plus("x", "bias"), SOFTMAX],
    "softmax, row temperature": [Node("DIV", ("x", "temperature"), schema.DivOptionsT()), SOFTMAX],
}


def serialised(
    nodes: list[Node], arrays: dict[str, np.ndarray], fed: list[int], axis: int
) -> bytes:
    """A model whose tensors are the arrays, constant unless fed, and then each node's result."""
    x = arrays["x"]
    per_row = x.take([0], axis)
    tensors = [
        schema.TensorT(list(like.shape), getattr(schema.TensorType, like.dtype.name.upper()))
        for like in (*arrays.values(), *(per_row if node.per_row else x for node in nodes))
    ]
    buffers = [schema.BufferT()]
    for place, array in enumerate(arrays.values()):
        if place not in fed:
            tensors[place].buffer = len(buffers)
            buffers.append(schema.BufferT(array.ravel().view(np.uint8)))
    places = {name: place for place, name in enumerate(arrays)}
    codes, operators = [], []
    for number, node in enumerate(nodes):
        code = getattr(schema.BuiltinOperator, node.operator)
        # The older field is one byte, in which 127 says to read the newer.
        codes.append(schema.OperatorCodeT(deprecatedBuiltinCode=min(code, 127), builtinCode=code))
        inputs = [places[name] for name in node.inputs]
        places["last"] = places[node.name] = len(arrays) + number
        operators.append(schema.OperatorT(number, inputs, [places["last"]]))
        if node.options is not None:
            kind = getattr(schema.BuiltinOptions, type(node.options).__name__.removesuffix("T"))
            operators[-1].builtinOptionsType, operators[-1].builtinOptions = kind, node.options
    graph = schema.SubGraphT(tensors, fed, [places["last"]], operators)
    model = schema.ModelT(3, codes, [graph], buffers=buffers)
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def is_delegated(interpreter: Interpreter, inputs: int, nodes: int) -> bool:
    """Whether XNNPACK took the whole model. LiteRT quietly runs what it leaves with other code."""
    return any(
        node["op_name"] == "DELEGATE"
        and set(node["inputs"]) == set(range(inputs))
        and list(node["outputs"]) == [inputs + nodes - 1]
        for node in interpreter._get_ops_details()
    )


def calls(cell: Cell) -> list[Call]:
    if cell.name not in MODELS or cell.dtype not in FLOATS or cell.layout != "C":
        return []
    if cell.name == "prelu" and cell.dtype == "float16":
        return []  # LiteRT refuses it.
    if cell.family == "softmax" and cell.axis != -1:
        return []  # Its softmax is along the last axis.
    nodes, arrays = MODELS[cell.name], peer_arguments(cell)
    # A model's own parameters are constants, and the delegate takes slopes in no other way.
    fed = [place for place, array in enumerate(arrays.values()) if array.ndim == len(cell.shape)]
    if cell.family == "norms":
        arrays["axis"] = np.array([cell.axis % len(cell.shape)], np.int32)
        arrays["eps"] = np.array([cell.operation.parameters[0].default], cell.dtype)
    interpreter = Interpreter(
        model_content=serialised(nodes, arrays, fed, cell.axis), num_threads=cell.threads
    )
    interpreter.allocate_tensors()
    if not is_delegated(interpreter, len(arrays), len(nodes)):
        raise RuntimeError("LiteRT did not give the whole model to XNNPACK")
    for place in fed:
        interpreter.set_tensor(place, list(arrays.values())[place])
    names = {"interpreter": interpreter, "out": len(arrays) + len(nodes) - 1}
    label = " ".join(map(str, nodes))
    if cell.style == "allocating":
        return [Call("interpreter.invoke(); interpreter.get_tensor(out)", names, label=label)]
    return [Call("interpreter.invoke(); out", names, to_numpy=interpreter.get_tensor, label=label)]
