"""Renders the templates, and compiles the inner loops once for each instruction set."""

import os
import re
import runpy
import sysconfig
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy
from Cython import Tempita
from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

PACKAGE = Path("cyact")
AVX2 = ["-mavx2", "-mfma", "-mf16c"]
AVX512 = [*AVX2, "-mavx512f", "-mavx512dq", "-mavx512bw", "-mavx512vl", "-mprefer-vector-width=512"]
WIDE_FLAGS = {"avx2": AVX2, "avx512": AVX512}
MSVC_WIDE_FLAGS = {"avx2": ["/arch:AVX2"], "avx512": ["/arch:AVX512"]}
# Never -ffast-math: it breaks NaN and inf. Without contraction, only mul_add fuses.
FLAGS = ["-O3", "-g0", "-ffp-contract=off", "-fno-trapping-math", "-fno-math-errno", "-fopenmp-simd"]
DIRECTIVES = {
    "language_level": 3,
    "cdivision": True,
    "boundscheck": False,
    "wraparound": False,
    "initializedcheck": False,
    "auto_pickle": False,
    "binding": False,
    "freethreading_compatible": True,
}


def names(parameters: Iterable[Any]) -> str:
    return "".join(f", {parameter.name}" for parameter in parameters)


def doubles(parameters: Iterable[Any]) -> str:
    return "".join(f", double {parameter.name}" for parameter in parameters)


def math_module(name: str) -> str:
    """The file in cyact/_math that defines a function."""
    for path in sorted(PACKAGE.glob("_math/*.pxd")):
        if re.search(rf"^cdef inline floating {name}\(", path.read_text("utf-8"), re.MULTILINE):
            return path.stem
    raise LookupError(f"{name} is in cyact/_table.py, but no file in cyact/_math defines it")


def render_templates() -> None:
    context = runpy.run_path(str(PACKAGE / "_table.py"))
    context.update(names=names, doubles=doubles, math_module=math_module)
    for template in PACKAGE.rglob("*.in"):
        renderer = Tempita.Template(template.read_text("utf-8"), name=str(template))
        # With one namespace for globals and locals, comprehensions see the template's variables.
        renderer.default_namespace = dict(context)
        text = renderer.substitute(renderer.default_namespace)
        rendered = template.with_suffix("")
        if not rendered.exists() or rendered.read_text("utf-8") != text:  # Or all is rebuilt.
            rendered.write_text(text, "utf-8")


def extensions() -> list[Extension]:
    is_x86 = sysconfig.get_platform().endswith(("x86_64", "amd64"))
    return [
        Extension(
            ".".join(source.with_suffix("").parts),
            [str(source)],
            include_dirs=[numpy.get_include()],
            define_macros=[("NPY_NO_DEPRECATED_API", "NPY_2_0_API_VERSION")],
        )
        for source in sorted(PACKAGE.rglob("*.pyx"), key=lambda path: path.parent.name != "_loops")
        if is_x86 or source.stem not in WIDE_FLAGS
    ]


class BuildExtensions(build_ext):
    def build_extension(self, ext: Extension) -> None:
        isa = ext.name.rpartition(".")[2]
        if self.compiler.compiler_type == "msvc":
            ext.extra_compile_args = ["/O2", "/fp:precise", *MSVC_WIDE_FLAGS.get(isa, [])]
        else:
            ext.extra_compile_args = [*FLAGS, *WIDE_FLAGS.get(isa, [])]
        super().build_extension(ext)


if __name__ == "__main__":
    render_templates()
    setup(
        ext_modules=cythonize(
            extensions(), build_dir="build", compiler_directives=DIRECTIVES, nthreads=os.cpu_count()
        ),
        cmdclass={"build_ext": BuildExtensions},
        options={"build_ext": {"parallel": os.cpu_count()}},
    )
