"""The output layer's three matrix products alone, into buffers that exist already."""

import numpy as np

from ..cell import Cell
from ..inputs import arguments
from . import Call

SOURCE = (
    "np.matmul(x, weights.T, out=scores); "
    "np.matmul(scores.T, x, out=for_weights); np.matmul(scores, weights, out=for_x)"
)


def calls(cell: Cell) -> list[Call]:
    arrays = arguments(cell)
    x, weights = arrays["x"], arrays["weights"]
    names = {"scores": np.ones((len(x), len(weights)), x.dtype), "np": np, **arrays}
    return [Call(SOURCE, names | {"for_weights": weights.copy(), "for_x": x.copy()})]
