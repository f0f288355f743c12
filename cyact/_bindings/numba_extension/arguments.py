"""What the types of a call's arguments say about it. Values are checked when it runs."""

from typing import Any

import numpy as np
from numba import from_dtype, types
from numba.core.errors import TypingError

from cyact._calls.arguments import common_dtype
from cyact._spec import Argument, Operand, OperationSpec, Option, Parameter

FLOATS = (types.float32, types.float64)
# What Python's numbers become in compiled code.
_PYTHON_NUMBERS = (types.float64, types.int64, types.boolean)


def is_array(kind: Any) -> bool:
    return isinstance(kind, types.Array)


def ndim_of(kind: Any) -> int:
    return kind.ndim if is_array(kind) else 0


def _item(kind: Any) -> Any:
    return kind.dtype if is_array(kind) else types.unliteral(kind)


def _is_real(kind: Any) -> bool:
    return kind in FLOATS or isinstance(kind, types.Integer | types.Boolean)


def _needed(argument: Argument, kind: Any) -> str | None:
    """What an argument must be, if it is not."""
    match argument:
        case Operand(holds="mask"):
            fits = kind == types.none or isinstance(_item(kind), types.Boolean | types.Integer)
            needed = "a bool array, or integers 0 and 1, true for the entries that count"
        case Operand(relation="broadcast", holds="parameters") if _item(kind) == types.boolean:
            fits, needed = False, "numbers, since it is added. Pass a mask as where="
        case Operand(required=False) if kind == types.none:
            return None
        case Operand() | Parameter(per_row=True):
            fits = _is_real(_item(kind))
            needed = "a real number or an array of them (bool, integers, float32 or float64)"
        case Option("out"):
            fits = kind == types.none or (is_array(kind) and kind.mutable and kind.dtype in FLOATS)
            needed = "a writable float32 or float64 array"
        case Option("axis"):
            axes: Any = kind if isinstance(kind, types.BaseTuple) else [kind]
            fits = kind == types.none or all(isinstance(axis, types.Integer) for axis in axes)
            needed = "an integer, a tuple of them or None"
        case Option("seed"):
            fits, needed = isinstance(kind, types.Integer), "an integer"
        case Option("keepdims"):
            fits = isinstance(kind, types.BooleanLiteral)
            needed = "a constant True or False, since the result's type depends on it"
        case _:
            fits, needed = _is_real(kind), "a real number"
    return None if fits else needed


def check(operation: OperationSpec, given: dict[str, Any]) -> None:
    declared = {argument.name: argument for argument in operation.arguments}
    for name, kind in given.items():
        if needed := _needed(declared[name], kind):
            raise TypingError(f"cyact.{operation.name}: {name} must be {needed}; got {kind}")


def working_type(inputs: list[Any]) -> Any:
    """float32 or float64. Beside an array, what may be a Python number takes the array's type."""
    if any(map(is_array, inputs)):
        inputs = [kind for kind in inputs if is_array(kind) or _item(kind) not in _PYTHON_NUMBERS]
    examples = {f"input{k}": np.empty(0, _item(kind).name) for k, kind in enumerate(inputs)}
    return from_dtype(common_dtype(**examples))
