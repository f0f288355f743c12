"""cyact inside `@njit`: on arrays, or on scalars beside the same formula with `math`."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numba
import numpy as np

import cyact

from ..cell import Cell
from ..inputs import arguments
from . import Call, define, repeats_for
from .ours import spelling

REPEATED = """
def repeated({parameters}, repeats):
    while True:
        result = {source}
        repeats -= 1
        if repeats == 0:
            return result
"""
WITH_MATH = {
    "sigmoid": "real(1) / (real(1) + math.exp(-x))",
    "tanh": "math.tanh(x)",
    "gelu": "real(0.5) * x * math.erfc(real(-0.7071067811865476) * x)",
}


@cache
def repeated(source: str, parameters: str) -> Callable[..., Any]:
    names: dict[str, Any] = {"cyact": cyact}
    exec(REPEATED.format(source=source, parameters=parameters), names)
    return numba.njit(names["repeated"])


def own_loop(cell: Cell, x: np.ndarray) -> Call:
    source = WITH_MATH[cell.function] if cell.role == "math" else f"cyact.{cell.function}(x)"
    names = {"cyact": cyact, "math": math, "real": x.dtype.type}
    function = numba.njit(define(source, names, "x"), error_model="numpy")

    @numba.njit(error_model="numpy")
    def loop(x: np.ndarray, out: np.ndarray) -> None:
        for i in range(len(x)):
            out[i] = function(x[i])

    return Call("loop(x, out); out", {"loop": loop, "x": x, "out": x.copy()}, label=source)


def calls(cell: Cell) -> list[Call]:
    arrays = arguments(cell)
    if cell.option == "own loop":
        return [own_loop(cell, arrays["x"])]
    source, parameters = spelling(cell, arrays), ", ".join(arrays)
    names, repeats = {"f": repeated(source, parameters), **arrays}, repeats_for(cell)
    names["f"](*arrays.values(), 1)  # It compiles here, and not in the first run.
    return [Call(f"f({parameters}, {repeats})", names, label=source, repeats=repeats)]
