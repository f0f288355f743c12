"""cyact, called from Python."""

from collections.abc import Iterable
from typing import Any

import cyact

from ..cell import RATE, Cell
from ..inputs import arguments, buffers
from . import Call, allocating, define

OPTIONS = {
    "temperature": {"temperature": 0.7},
    "smoothing": {"label_smoothing": 0.1},
    "swiglu": {"activation": "swish", "gate": "first"},
    "gamma 1.5": {"gamma": 1.5},
}
CHAINS = {
    "relu, then sigmoid and relu": "a = cyact.relu(x, out=tmp); b = cyact.sigmoid(a, out=spare); "
    "cyact.relu(b, out=out)",
    "gelu, then softmax and gelu_backward": "a = cyact.gelu(x, out=tmp); "
    "b = cyact.softmax(a, out=spare); cyact.gelu_backward(x, b, out=out)",
}


def settings(cell: Cell) -> dict[str, Any]:
    """The arguments that are not arrays, where they are not the defaults."""
    by_family = {"dropout": {"rate": RATE, "seed": 0}, "bias": {"activation": cell.option}}
    axis = {} if cell.axis == -1 else {"axis": cell.axis}
    return by_family.get(cell.family, {}) | OPTIONS.get(cell.option, {}) | axis


def spelling(cell: Cell, arrays: Iterable[str]) -> str:
    required = len(cell.operation.required)
    words = [name if place < required else f"{name}={name}" for place, name in enumerate(arrays)]
    words += [f"{name}={value!r}" for name, value in settings(cell).items()]
    if cell.style != "allocating":
        words.append("out=out")
    return f"cyact.{cell.function}({', '.join(words)})"


def chain(cell: Cell, names: dict[str, Any]) -> Call:
    """In a function, so that its arrays are freed together, as in a program."""
    source = CHAINS[cell.name]
    if cell.style == "allocating":
        source = allocating(source)
    else:
        names |= {"tmp": names["out"].copy(), "spare": names["out"].copy()}
    return Call("chain()", {"chain": define(source, names)}, label=source)


def calls(cell: Cell) -> list[Call]:
    arrays = arguments(cell)
    names = {"cyact": cyact, **arrays, **buffers(cell, arrays["x"])}
    if cell.name in CHAINS:
        return [chain(cell, names)]
    source = spelling(cell, arrays)
    if cell.style == "in place":
        return [Call(source, names | {"original": arrays["x"].copy()}, "x[...] = original")]
    return [Call(source, names)]
