import sys

from Cython.Build import cythonize
from setuptools import Extension, setup

import cyact

# These let the compiler vectorise your own loops. Leave out -march=native for a wheel that must
# run on other machines: cyact.kernels picks its instruction set at run time either way.
FLAGS = ["-O3", "-march=native", "-fno-trapping-math", "-fno-math-errno", "-funroll-loops"]
OPENMP = ["-fopenmp"] if sys.platform == "linux" else []  # Without it, prange is a plain loop.

extension = Extension(
    "fused_layers",
    ["fused_layers.pyx"],
    extra_compile_args=["/openmp"] if sys.platform == "win32" else FLAGS + OPENMP,
    extra_link_args=OPENMP,
)
setup(ext_modules=cythonize(extension, include_path=[cyact.get_include()], build_dir="build"))
