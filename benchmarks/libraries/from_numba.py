"""cyact inside `@njit`, beside the same call from Python or the same formula with `math`."""

import math

import numba
import numpy as np

import cyact

from ..cell import Cell
from ..inputs import arguments
from . import Call, define

WITH_MATH = {
    "sigmoid": "real(1) / (real(1) + math.exp(-x))",
    "tanh": "math.tanh(x)",
    "gelu": "real(0.5) * x * math.erfc(real(-0.7071067811865476) * x)",
}


def calls(cell: Cell) -> list[Call]:
    x = arguments(cell)["x"]
    names = {"cyact": cyact, "math": math, "real": x.dtype.type, "x": x}
    source = f"cyact.{cell.function}(x)"
    if cell.role == "Python call":
        return [Call(source, names)]
    if cell.role == "math":
        source = WITH_MATH[cell.function]
    function = numba.njit(define(source, names, "x"), error_model="numpy")
    if cell.option == "array":
        return [Call("function(x)", {"function": function, "x": x}, label=source)]

    @numba.njit(error_model="numpy")
    def loop(x: np.ndarray, out: np.ndarray) -> None:
        for i in range(len(x)):
            out[i] = function(x[i])

    return [Call("loop(x, out); out", {"loop": loop, "x": x, "out": x.copy()}, label=source)]
