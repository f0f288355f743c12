"""Renders the templates, and compiles the kernels once for each instruction set."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterable, Mapping, Sequence
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Any, NamedTuple

import numpy
from Cython import Tempita
from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.command.sdist import sdist

PACKAGE = Path("cyact")
KERNELS = PACKAGE / "_kernels"
AVX2 = ["-mavx2", "-mfma", "-mf16c"]
AVX512 = [*AVX2, "-mavx512f", "-mavx512dq", "-mavx512bw", "-mavx512vl", "-mprefer-vector-width=512"]
WIDE_FLAGS = {"avx2": AVX2, "avx512": AVX512}
ISAS = ("baseline", *WIDE_FLAGS)
MSVC_WIDE_FLAGS = {"avx2": ["/arch:AVX2"], "avx512": ["/arch:AVX512"]}
# Never -ffast-math: it breaks NaN and inf. Without contraction, only mul_add fuses.
FLAGS = ["-O3", "-g0", "-ffp-contract=off", "-fno-trapping-math", "-fno-math-errno"]
# These make GCC interleave a turn's vectors, and keep a short copy from becoming a call.
GCC_FLAGS = [
    "-fschedule-insns",
    "-fsched-pressure",
    "-fno-tree-loop-distribute-patterns",
    "--param=max-completely-peeled-insns=2000",
    "--param=max-peel-branches=200",
]
# The kernels are unrolled and specialised by hand. More copies would only swell the wheel.
GCC_FLAGS += ["-fno-ipa-cp-clone", "-fno-inline-functions", "-fno-split-paths", "-fno-split-loops"]
GCC_FLAGS += ["-fno-unswitch-loops", "-fno-inline-functions-called-once"]
GCC_FLAGS += ["-fno-asynchronous-unwind-tables", "-falign-jumps=1", "-falign-functions=4"]
GCC_SMALL_FLAGS = ["-fpeel-loops", "-fno-reorder-blocks-and-partition", "-falign-jumps=1"]
# clang must unroll every loop over a kernel's fields.
CLANG_FLAGS = ["-mllvm", "-unroll-threshold=1200"]
# On x86 it would keep a turn's vectors in the order of the source.
CLANG_X86_FLAGS = ["-mllvm", "-pre-RA-sched=list-ilp", "-mllvm", "-enable-misched=false"]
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


def typed(options: Iterable[Any]) -> str:
    return "".join(f", {option.in_c} {option.name}" for option in options)


class Loop(NamedTuple):
    """An element-wise kernel, as map_loops.tempita takes it."""

    name: str
    inputs: tuple[str, ...]
    parameters: tuple[Any, ...]
    outputs: list[str]  # An expression for each.
    halves: bool = False  # It also gets loops that convert float16 and bfloat16 as they go.
    may_sum: bool = False
    scaled: Sequence[str] = ()  # For each output, an expression of `factor` and `outputs`.
    # Other names for it, each with whether it then takes a shift, and a factor.
    variants: Mapping[str, tuple[bool, bool]] = {}


def render(template: Path, context: dict[str, Any]) -> str:
    renderer = Tempita.Template(template.read_text("utf-8"), name=str(template))
    # With one namespace for globals and locals, comprehensions see the template's variables.
    renderer.default_namespace = dict(context)
    return renderer.substitute(renderer.default_namespace)


def declarations() -> dict[str, Any]:
    """The names in cyact._spec, loaded apart from the package, which is not built yet."""
    spec = spec_from_file_location("cyact_spec", PACKAGE / "_spec" / "__init__.py")
    sys.modules[spec.name] = module = module_from_spec(spec)
    spec.loader.exec_module(module)
    return vars(module)


def render_templates() -> None:
    context = declarations() | {
        "names": names,
        "doubles": doubles,
        "typed": typed,
        "Loop": Loop,
        "map_loops": lambda loops: render(KERNELS / "map_loops.tempita", {"loops": loops}),
        "kernel_modules": sorted({path.name.partition(".")[0] for path in KERNELS.glob("*.pyx*")}),
    }
    # The stub goes last, since it reads the rendered functions' signatures.
    for template in sorted(PACKAGE.rglob("*.in"), key=lambda path: ".pyi" in path.suffixes):
        text, rendered = render(template, context), template.with_suffix("")
        if not rendered.exists() or rendered.read_text("utf-8") != text:  # Or all is rebuilt.
            rendered.write_text(text, "utf-8")


def extension_of(source: Path, package: Path) -> Extension:
    is_kernel = source.parent == KERNELS
    macro = (
        ("CYACT_VECTORS", None) if is_kernel else ("NPY_NO_DEPRECATED_API", "NPY_2_0_API_VERSION")
    )
    headers = [path.as_posix() for path in PACKAGE.glob("_simd/*.h") if is_kernel]
    return Extension(
        ".".join([*package.parts, source.stem]),
        [source.as_posix()],
        include_dirs=["." if is_kernel else numpy.get_include()],
        define_macros=[macro],
        depends=["setup.py", *headers],  # This file holds the flags.
    )


def extensions() -> list[Extension]:
    """Largest first, so that the cores finish together."""
    sources = sorted(PACKAGE.rglob("*.pyx"), key=lambda p: (p.parent != KERNELS, -p.stat().st_size))
    return [
        extension_of(source, package)
        for source in sources
        for package in (
            [KERNELS / isa for isa in ISAS] if source.parent == KERNELS else [source.parent]
        )
    ]


def isa_of(extension: Extension) -> str:
    """The name of its package, which for a kernel is its instruction set."""
    return extension.name.split(".")[-2]


def translate(extensions: list[Extension], threads: int) -> None:
    """Cython to C, once for each source. Each instruction set then compiles a copy of its own."""
    sources = sorted({extension.sources[0] for extension in extensions})
    in_c = cythonize(sources, build_dir="build", compiler_directives=DIRECTIVES, nthreads=threads)
    translations = {source: each.sources[0] for source, each in zip(sources, in_c, strict=True)}
    for extension in extensions:
        translation = Path(translations[extension.sources[0]])
        if isa_of(extension) in ISAS:
            folder = translation.with_name(isa_of(extension))
            folder.mkdir(exist_ok=True)
            translation = Path(shutil.copy2(translation, folder))
        extension.sources = [translation.as_posix()]


def targets_x86(platform: str) -> bool:
    """Whether the build is for x86-64, or partly so. On macOS, ARCHFLAGS overrules Python."""
    if platform.startswith("macosx"):
        platform = os.environ.get("ARCHFLAGS") or platform
    return any(name in platform for name in ("x86_64", "amd64", "universal2"))


def is_clang(command: list[str]) -> bool:
    """Its macros would tell too, but clang refuses to list them beside two -arch flags."""
    return b"clang" in subprocess.check_output([*command, "--version"])


def compile_flags(isa: str, compiler: str, platform: str) -> list[str]:
    if compiler == "msvc":
        return ["/O2", "/fp:precise", *MSVC_WIDE_FLAGS.get(isa, [])]
    wide = WIDE_FLAGS.get(isa, [])
    if platform.startswith("macosx"):  # A universal build compiles the same file for Arm too.
        wide = [word for flag in wide for word in ("-Xarch_x86_64", flag)]
    if isa not in ISAS:  # Here the rest of -O3 adds only size.
        wide = ["-O2", *GCC_SMALL_FLAGS * (compiler == "gcc")]
    elif compiler == "gcc":
        wide = [*GCC_FLAGS, *wide]
    else:
        is_x86 = wide or platform.endswith(("x86_64", "amd64"))
        wide = [*CLANG_FLAGS, *(CLANG_X86_FLAGS if is_x86 else []), *wide]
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
        elif not is_clang(self.compiler.compiler_so):
            compiler = "gcc"
        translate(self.extensions, self.parallel)
        for extension in self.extensions:
            extension.extra_compile_args = compile_flags(
                isa_of(extension), compiler, self.plat_name
            )
            if isa_of(extension) != "avx2" and self.compiler.compiler_type != "msvc":
                extension.extra_link_args = ["-Wl,-x"]  # A test reads AVX2's local symbols.
        super().build_extensions()


class SourcesOnly(sdist):
    def make_release_tree(self, base_dir: str, files: list[str]) -> None:
        unrendered = [file for file in files if not Path(f"{file}.in").exists()]
        super().make_release_tree(base_dir, unrendered)


if __name__ == "__main__":
    render_templates()
    setup(ext_modules=extensions(), cmdclass={"build_ext": BuildExtensions, "sdist": SourcesOnly})
