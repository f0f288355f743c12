"""The output layer's matrix products alone, into buffers that exist already."""

import numpy as np

from ..cell import Cell
from ..inputs import arguments
from . import Call

FORWARD = "np.matmul(x, weights.T, out=scores)"
BACKWARD = "np.matmul(scores.T, x, out=for_weights); np.matmul(scores, weights, out=for_x)"


def calls(cell: Cell) -> list[Call]:
    arrays = arguments(cell)
    x, weights = arrays["x"], arrays["weights"]
    names = {"scores": np.ones((len(x), len(weights)), x.dtype), "np": np, **arrays}
    if len(cell.operation.results) == 1:
        return [Call(FORWARD, names)]
    names |= {"for_weights": weights.copy(), "for_x": x.copy()}
    return [Call(f"{FORWARD}; {BACKWARD}", names)]
