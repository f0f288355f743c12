"""The floor: the quickest way found to read a cell's inputs and write its results."""

import ctypes
import subprocess
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np

from ..cell import Cell
from ..inputs import arguments
from . import Call

METHODS = ("stores", "streaming stores", "memcpy")


@cache
def compiled(reads: int, writes: int) -> Callable[..., None]:
    flags = f"-O3 -march=native -fopenmp -shared -fPIC -DREADS={reads} -DWRITES={writes}".split()
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder, "floor.so")
        subprocess.run(["cc", *flags, Path(__file__).with_suffix(".c"), "-o", library], check=True)
        return ctypes.CDLL(str(library)).touch


def arrays_written(cell: Cell) -> int:
    """In units of the cell's shape. Smaller results do not count."""
    operation = cell.operation
    whole = [each.name for each in operation.operands if each.relation in ("lead", "mutual")]
    sizes = {"full": 2 if operation.kind == "halves" else 1, "half": 1}
    return sum(sizes.get(result.shape, result.of in whole) for result in operation.results)


def calls(cell: Cell) -> list[Call]:
    # Labels and weights are too small to count.
    reads = sum(array.size // cell.elements for array in arguments(cell).values())
    writes, size = arrays_written(cell), cell.elements * np.dtype(cell.dtype).itemsize
    arrays = [np.ones(size + 64, np.uint8) for _ in range(reads + writes)]
    addresses = [array.ctypes.data + -array.ctypes.data % 64 for array in arrays]
    methods = METHODS if reads == writes == 1 else METHODS[: 1 + bool(writes)]
    if cell.style == "in place":
        addresses[-1], methods = addresses[0], METHODS[:2]
    names = {
        "touch": compiled(reads, writes),
        "addresses": (ctypes.c_void_p * len(addresses))(*addresses),
        "size": ctypes.c_size_t(size),
        "kept": arrays,
    }
    return [
        Call(f"touch(addresses, size, {cell.threads}, {number})", names, label=method)
        for number, method in enumerate(methods)
    ]
