"""Renders the templates, and compiles the inner loops once for each instruction set."""

import os
import re
import runpy
import subprocess
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy
from Cython import Tempita
from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.command.sdist import sdist

PACKAGE = Path("cyact")
AVX2 = ["-mavx2", "-mfma", "-mf16c"]
AVX512 = [*AVX2, "-mavx512f", "-mavx512dq", "-mavx512bw", "-mavx512vl", "-mprefer-vector-width=512"]
WIDE_FLAGS = {"avx2": AVX2, "avx512": AVX512}
MSVC_WIDE_FLAGS = {"avx2": ["/arch:AVX2"], "avx512": ["/arch:AVX512"]}
# Never -ffast-math: it breaks NaN and inf. Without contraction, only mul_add fuses.
FLAGS = ["-O3", "-g0", "-ffp-contract=off", "-fno-trapping-math", "-fno-math-errno"]
# These let GCC unroll a step's vectors and interleave them, which clang does by itself.
GCC_FLAGS = [
    "-fopenmp-simd",
    "-fno-tree-loop-distribute-patterns",
    "--param=max-completely-peeled-insns=2000",
    "-fschedule-insns",
    "-fsched-pressure",
]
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
    raise LookupError(f"{name} is in cyact/_spec.py, but no file in cyact/_math defines it")


def render_templates() -> None:
    context = {"names": names, "doubles": doubles, "math_module": math_module}
    for tables in "_spec.py", "_kernels/formulas.py":
        context.update(runpy.run_path(str(PACKAGE / tables)))
    for template in PACKAGE.rglob("*.in"):
        renderer = Tempita.Template(template.read_text("utf-8"), name=str(template))
        # With one namespace for globals and locals, comprehensions see the template's variables.
        renderer.default_namespace = dict(context)
        text = renderer.substitute(renderer.default_namespace)
        rendered = template.with_suffix("")
        if not rendered.exists() or rendered.read_text("utf-8") != text:  # Or all is rebuilt.
            rendered.write_text(text, "utf-8")


def extensions() -> list[Extension]:
    slowest_first = sorted(PACKAGE.rglob("*.pyx"), key=lambda p: (p.parent.name != "_kernels", p))
    return [
        Extension(
            ".".join(source.with_suffix("").parts),
            [source.as_posix()],
            include_dirs=[numpy.get_include()],
            define_macros=[("NPY_NO_DEPRECATED_API", "NPY_2_0_API_VERSION")],
            depends=["setup.py"],  # It holds the flags.
        )
        for source in slowest_first
    ]


def isa_of(extension: Extension) -> str:
    return extension.name.rpartition(".")[2]


def targets_x86(platform: str) -> bool:
    """Whether the build is for x86-64, or partly so. On macOS, ARCHFLAGS overrules Python."""
    if platform.startswith("macosx"):
        platform = os.environ.get("ARCHFLAGS") or platform
    return any(name in platform for name in ("x86_64", "amd64", "universal2"))


def compile_flags(isa: str, compiler: str, platform: str) -> list[str]:
    if compiler == "msvc":
        return ["/O2", "/fp:precise", *MSVC_WIDE_FLAGS.get(isa, [])]
    wide = WIDE_FLAGS.get(isa, [])
    if platform.startswith("macosx"):  # A universal build compiles the same file for Arm too.
        wide = [word for flag in wide for word in ("-Xarch_x86_64", flag)]
    if compiler == "gcc" and isa in ("baseline", *WIDE_FLAGS):
        wide = [*GCC_FLAGS, *wide]
    prefix = "/clang:" if compiler == "clang-cl" else ""
    return [prefix + flag for flag in (*FLAGS, *wide)]


class BuildExtensions(build_ext):
    def finalize_options(self) -> None:
        super().finalize_options()
        self.parallel = self.parallel or os.cpu_count()
        if not targets_x86(self.plat_name):
            self.extensions = [each for each in self.extensions if isa_of(each) not in WIDE_FLAGS]

    def build_extensions(self) -> None:
        compiler = self.compiler.compiler_type
        if compiler == "msvc":
            if not self.compiler.initialized:  # Or the parallel jobs would race to do it.
                self.compiler.initialize(self.plat_name)
            if "clang-cl" in os.environ.get("CC", ""):  # Here setuptools ignores CC.
                compiler, self.compiler.cc = "clang-cl", os.environ["CC"]
                self.compiler.compile_options.remove("/GL")
        elif b"__clang__" not in subprocess.check_output(
            [*self.compiler.compiler_so, "-dM", "-E", "-x", "c", os.devnull]
        ):
            compiler = "gcc"
        translated = cythonize(
            self.extensions,
            build_dir="build",
            compiler_directives=DIRECTIVES,
            nthreads=self.parallel,
        )
        for extension, in_c in zip(self.extensions, translated, strict=True):
            extension.sources = in_c.sources
            extension.extra_compile_args = compile_flags(
                isa_of(extension), compiler, self.plat_name
            )
        super().build_extensions()


class SourcesOnly(sdist):
    def make_release_tree(self, base_dir: str, files: list[str]) -> None:
        unrendered = [file for file in files if not Path(f"{file}.in").exists()]
        super().make_release_tree(base_dir, unrendered)


if __name__ == "__main__":
    render_templates()
    setup(ext_modules=extensions(), cmdclass={"build_ext": BuildExtensions, "sdist": SourcesOnly})
