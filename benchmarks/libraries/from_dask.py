"""A Dask array in chunks, on the threaded scheduler."""

import dask
import dask.array as da
import numpy as np
from scipy import special

import cyact

from ..cell import RATE, Cell
from ..inputs import arguments
from . import Call, Spellings, define, look_up
from .ours import spelling

CHUNKS = {"row chunks": (500, -1), "split rows": (1000, 300)}
ROWS = "x.rechunk({1: -1}).map_blocks"

WITH_NUMPY: Spellings = {
    "sigmoid": ("special.expit(x)", "1 / (1 + da.exp(-x))"),
    "gelu": "x * special.ndtr(x)",
    "biased": "z = x + bias; z * special.ndtr(z)",
    "softmax": (
        f"{ROWS}(special.softmax, axis=-1)",
        "e = da.exp(x - x.max(1, keepdims=True)); e / e.sum(1, keepdims=True)",
    ),
    "layer_norm": (
        f"{ROWS}(lambda x: (x - x.mean(1)[:, None]) / np.sqrt(x.var(1)[:, None] + 1e-5)"
        " * weight + bias)",
        "(x - x.mean(1)[:, None]) / da.sqrt(x.var(1)[:, None] + 1e-5) * weight + bias",
    ),
    "dropout": "x.map_blocks(lambda x: "
    f"x * (np.random.default_rng().random(x.shape, x.dtype) >= {RATE}) / {1 - RATE})",
    "huber_loss": "r = x - target; c = r.clip(-1, 1); (c * (r - 0.5 * c)).mean()",
}


def calls(cell: Cell) -> list[Call]:
    arrays = {
        name: da.from_array(array, CHUNKS[cell.layout], name=False) if array.ndim == 2 else array
        for name, array in arguments(cell).items()
    }
    names = {"cyact": cyact, "da": da, "np": np, "special": special, **arrays}
    ours = (spelling(cell._replace(style="allocating"), arrays),)
    sources = ours if cell.role == "cyact" else look_up(WITH_NUMPY, cell.function)
    dask.config.set(num_workers=cell.threads)
    return [
        Call("compute(build())", {"compute": dask.compute, "build": define(s, names)}, label=s)
        for s in sources
    ]
