"""A dense layer: BLAS's threads are still spinning when cyact's call starts.

The product that follows is timed too, since cyact's threads could slow it in turn.
"""

import numpy as np

from ..cell import Cell
from . import Call, ours

FEATURES = 128
PRODUCT = "np.matmul(hidden, weights, out=x)"


def calls(cell: Cell) -> list[Call]:
    (call,) = ours.calls(cell)
    x = call.names["x"]
    names = call.names | {"np": np, "hidden": x[:, :FEATURES].copy(), "weights": x[:FEATURES] / 20}
    threads = 1 if cell.role in ("one thread", "product after one thread") else cell.threads
    setup = f"cyact.set_num_threads({threads}); {PRODUCT}"
    if cell.role in ("cyact", "one thread"):
        return [Call(call.source, names, setup)]
    return [Call(PRODUCT, names, f"{setup}; {call.source}")]
