"""A Dask array in chunks of rows, on the threaded scheduler."""

import dask.array as da
from scipy import special

import cyact

from ..cell import Cell
from ..inputs import arguments
from . import Call, Spellings, look_up

WITH_NUMPY: Spellings = {
    "sigmoid": ("special.expit(x)", "1 / (1 + da.exp(-x))"),
    "gelu": "x * special.ndtr(x)",
    "softmax": "x.map_blocks(special.softmax, axis=-1)",
}


def calls(cell: Cell) -> list[Call]:
    x = da.from_array(arguments(cell)["x"], chunks=(1000, -1), name=False)
    names = {"cyact": cyact, "da": da, "special": special, "x": x}
    ours = (f"cyact.{cell.function}(x)",)
    sources = ours if cell.role == "cyact" else look_up(WITH_NUMPY, cell.function)
    return [Call(f"({source}).compute(num_workers={cell.threads})", names) for source in sources]
