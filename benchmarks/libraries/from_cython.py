"""A consumer's compiled module."""

import importlib
import os
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path
from types import ModuleType

import numpy as np
from Cython import Tempita

import cyact
from cyact._spec import LOSS, REDUCTION, Operand

from ..cell import Cell
from ..inputs import arguments
from ..suites import SUITES, cells_of
from . import Call, repeats_for
from .ours import settings

FLAGS = "-O3 -march=native -fno-trapping-math -fno-math-errno -funroll-loops"
BUILD = """
from Cython.Build import cythonize
from setuptools import Extension, setup
extension = Extension(
    "consumer", ["consumer.pyx"], include_dirs=[{include!r}], extra_compile_args={flags}
)
setup(ext_modules=cythonize(extension, include_path=[{include!r}]))
"""
LONG_RUN = 2048  # It stays in the first cache, yet the call's own cost vanishes.


def kernel_arrays(cell: Cell) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """The inputs, and outputs like the arrays that the call from Python returns."""
    inputs = list(arguments(cell).values())
    results = getattr(cyact, cell.function)(*inputs, **settings(cell))
    results = results if isinstance(results, tuple) else (results,)
    return inputs, [np.ones_like(result) for result in results if result.ndim]


def kernel_source(cell: Cell) -> tuple[str, str, str, bool]:
    """Its name, its arrays' declarations, its arguments, and whether it returns a loss."""
    inputs, outputs = kernel_arrays(cell)
    arrays, types = [*inputs, *outputs], {"float32": "float", "int64": "int64_t"}
    declarations = [
        f"{types[array.dtype.name]}[{':, ' * (array.ndim - 1)}::1] a{place}"
        for place, array in enumerate(arrays)
    ]
    words = [f"a{place}" for place in range(len(arrays))]
    for each in cell.operation.exported:
        if not isinstance(each, Operand):
            value = settings(cell).get(each.name, each.default)
            words.append("NAN" if value is None else repr(value))
    is_loss = LOSS in cell.operation.results
    return cell.function, ", ".join(declarations), ", ".join(words), is_loss


@cache
def consumer() -> ModuleType:
    cells = {cell.function: cell for cell in cells_of("cython", 0, 1)}
    names = {
        "kernels": [kernel_source(cell) for cell in cells.values()],
        "loops": dict.fromkeys(cell.function for cell in SUITES["scalar"].cells),
    }
    template = Path(__file__).with_name("consumer.pyx.in").read_text()
    script = BUILD.format(include=os.path.abspath(cyact.get_include()), flags=FLAGS.split())
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "consumer.pyx").write_text(Tempita.sub(template, **names))
        command = [sys.executable, "-c", script, "--quiet", "build_ext", "--inplace"]
        subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
        sys.path.append(folder)
        return importlib.import_module("consumer")


def whole_kernel(cell: Cell) -> Call:
    (inputs, outputs), repeats = kernel_arrays(cell), repeats_for(cell)
    names = {"f": getattr(consumer(), cell.function), "inputs": inputs, "outputs": outputs}
    source = f"loss = f(*inputs, *outputs, {repeats}); "
    if REDUCTION not in cell.operation.arguments:
        return Call(source + "(*outputs,)", names, label="kernel", repeats=repeats)
    count = len(inputs[0])  # A kernel sums its loss, where the others take the mean.
    return Call(source + "loss, *outputs", names, "", lambda r: r / count, "kernel", repeats)


def calls(cell: Cell) -> list[Call]:
    if cell.suite == "cython":
        return [whole_kernel(cell)]
    # Each role goes through the same number of elements.
    option = cell.option if cell.role == "cyact" else ""
    x = arguments(cell)["x"][: 16 if option == "calls on 16" else LONG_RUN]
    function = f"{cell.function}_{'own_loop' if option == 'own loop' else 'kernel'}"
    names = {function: getattr(consumer(), function), "x": x, "out": x.copy()}
    return [Call(f"{function}(x, out, {cell.elements // len(x)}); out", names)]
