"""XNNPACK, as LiteRT's delegate: `invoke()` on a small model's own tensors. It has no backward."""

from typing import Any, NamedTuple

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter

from ..cell import Cell
from ..inputs import arguments
from . import Call

TYPES = {"float32": schema.TensorType.FLOAT32, "float16": schema.TensorType.FLOAT16}


class Node(NamedTuple):
    """A built-in operator. Its inputs are arguments, or "last" for the previous node's result."""

    operator: str
    inputs: tuple[str, ...] = ("x",)
    options: Any = None

    def __str__(self) -> str:
        return f"{self.operator}({', '.join(self.inputs)})"


SWISH = [Node("LOGISTIC"), Node("MUL", ("x", "last"), schema.MulOptionsT())]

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
    "gated": [*SWISH, Node("MUL", ("last", "value"), schema.MulOptionsT())],
    "softmax": [Node("SOFTMAX", options=schema.SoftmaxOptionsT(beta=1.0))],
}


def serialised(nodes: list[Node], arrays: dict[str, np.ndarray], fed: list[int]) -> bytes:
    """A model whose tensors are the arrays, constant unless fed, and then each node's result."""
    x = arrays["x"]
    shapes = [array.shape for array in arrays.values()] + [x.shape] * len(nodes)
    tensors = [schema.TensorT(list(shape), TYPES[x.dtype.name]) for shape in shapes]
    buffers = [schema.BufferT()]
    for place, array in enumerate(arrays.values()):
        if place not in fed:
            tensors[place].buffer = len(buffers)
            buffers.append(schema.BufferT(array.view(np.uint8)))
    places = {name: place for place, name in enumerate(arrays)}
    codes, operators = [], []
    for number, node in enumerate(nodes):
        code = getattr(schema.BuiltinOperator, node.operator)
        # The older field is one byte, in which 127 says to read the newer.
        codes.append(schema.OperatorCodeT(deprecatedBuiltinCode=min(code, 127), builtinCode=code))
        inputs = [places[name] for name in node.inputs]
        places["last"] = len(arrays) + number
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
    if cell.name not in MODELS or cell.dtype not in TYPES or cell.layout != "C":
        return []
    if len(cell.shape) > 2 or (cell.name, cell.dtype) == ("prelu", "float16"):
        return []  # Its softmax is along the last axis, and LiteRT refuses the other.
    nodes, arrays = MODELS[cell.name], arguments(cell)
    # The delegate takes slopes only as constants.
    fed = [place for place, each in enumerate(cell.operation.operands) if each.holds == "reals"]
    interpreter = Interpreter(
        model_content=serialised(nodes, arrays, fed), num_threads=cell.threads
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
