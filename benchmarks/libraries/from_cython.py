"""A consumer's compiled module. Each role goes through the same number of elements."""

import importlib
import os
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path
from types import ModuleType

from Cython import Tempita

import cyact

from ..cell import Cell
from ..inputs import arguments
from ..suites import SUITES
from . import Call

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


@cache
def consumer() -> ModuleType:
    names = dict.fromkeys(cell.function for cell in SUITES["cython"].cells)
    template = Path(__file__).with_name("consumer.pyx.in").read_text()
    script = BUILD.format(include=os.path.abspath(cyact.get_include()), flags=FLAGS.split())
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "consumer.pyx").write_text(Tempita.sub(template, names=names))
        command = [sys.executable, "-c", script, "--quiet", "build_ext", "--inplace"]
        subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
        sys.path.append(folder)
        return importlib.import_module("consumer")


def calls(cell: Cell) -> list[Call]:
    option = cell.option if cell.role == "cyact" else ""
    x = arguments(cell)["x"][: 16 if option == "calls on 16" else LONG_RUN]
    function = f"{cell.function}_{'own_loop' if option == 'own loop' else 'kernel'}"
    names = {function: getattr(consumer(), function), "x": x, "out": x.copy()}
    return [Call(f"{function}(x, out, {cell.elements // len(x)}); out", names)]
