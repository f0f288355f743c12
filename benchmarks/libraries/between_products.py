"""A dense layer: BLAS's threads are still spinning when the activation starts."""

import numpy as np

import cyact

from ..cell import Cell
from ..inputs import arguments
from . import Call


def calls(cell: Cell) -> list[Call]:
    x, width = arguments(cell)["x"], cell.shape[1]
    weights = np.resize(x, (width, width)) / width**0.5
    names = {"np": np, "cyact": cyact, "x": x, "weights": weights, "out": x.copy()}
    source = f"np.matmul(x, weights, out=out); cyact.{cell.function}(out, out=out)"
    threads = 1 if cell.role == "one thread" else cell.threads
    return [Call(source, names, f"cyact.set_num_threads({threads})")]
