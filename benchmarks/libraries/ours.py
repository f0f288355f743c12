"""cyact, called from Python."""

import cyact

from ..cell import Cell
from ..inputs import arguments, buffers
from . import Call

OPTIONS = {"temperature": "temperature=0.7", "smoothing": "label_smoothing=0.1"}


def calls(cell: Cell) -> list[Call]:
    arrays = arguments(cell)
    required = len(cell.operation.required)
    words = [name if place < required else f"{name}={name}" for place, name in enumerate(arrays)]
    if len(cell.shape) == 3 and cell.axis == 1 and cell.operation.kind != "output_layer":
        words.append("axis=1")
    if cell.option in OPTIONS:
        words.append(OPTIONS[cell.option])
    if cell.style != "allocating":
        words.append("out=out")
    source = f"cyact.{cell.function}({', '.join(words)})"
    names = {"cyact": cyact, **arrays, **buffers(cell, arrays["x"])}
    if cell.style == "in place":
        return [Call(source, names | {"original": arrays["x"].copy()}, "x[...] = original")]
    return [Call(source, names)]
