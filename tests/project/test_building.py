"""The build's choices for platforms that it is not running on, and what it leaves to users."""

import re
import runpy
import shutil
import subprocess
import sys
from importlib.machinery import EXTENSION_SUFFIXES
from importlib.metadata import distribution
from pathlib import Path
from zipfile import ZipFile

import pytest
from consumers import build, run, slow, warnings_in

import cyact

ROOT = Path(__file__).parents[2]
PACKAGE = Path(cyact.__file__).parent


@pytest.fixture(scope="module")
def setup():
    pytest.importorskip("Cython")
    pytest.importorskip("setuptools")
    return runpy.run_path(str(ROOT / "setup.py"))


@pytest.mark.parametrize(
    ("platform", "archflags", "expected"),
    [
        ("linux-x86_64", "", True),
        ("linux-aarch64", "", False),
        ("win-amd64", "", True),
        ("win-arm64", "", False),
        ("win32", "", False),
        ("macosx-11.0-arm64", "", False),
        ("macosx-11.0-arm64", "-arch x86_64", True),
        ("macosx-10.9-x86_64", "-arch arm64", False),
        ("macosx-10.9-universal2", "", True),
        ("macosx-10.9-universal2", "-arch arm64", False),
        ("macosx-10.9-universal2", "-arch arm64 -arch x86_64", True),
    ],
)
def test_wide_loops_are_built_for_x86_targets(setup, monkeypatch, platform, archflags, expected):
    monkeypatch.setenv("ARCHFLAGS", archflags)
    assert setup["targets_x86"](platform) == expected


def test_each_compiler_gets_flags_in_its_own_dialect(setup):
    flags = setup["compile_flags"]
    assert "/arch:AVX2" in flags("avx2", "msvc", "win-amd64")
    assert "/clang:-mavx2" in flags("avx2", "clang-cl", "win-amd64")
    assert "-Xarch_x86_64 -mavx2" in " ".join(flags("avx2", "unix", "macosx-10.9-universal2"))
    for compiler in ("unix", "msvc", "clang-cl"):
        assert "avx" not in " ".join(flags("baseline", compiler, "x86_64")).lower()


@pytest.mark.skipif(not shutil.which("clang"), reason="needs clang")
def test_the_compiler_is_recognised_beside_two_architectures(setup):
    command = "clang -target arm64-apple-macos11 -arch arm64 -arch x86_64"
    assert setup["is_clang"](command.split())


def test_an_unbuilt_checkout_says_what_to_do(tmp_path):
    built = shutil.ignore_patterns(*(f"*{suffix}" for suffix in EXTENSION_SUFFIXES))
    shutil.copytree(PACKAGE, tmp_path / "cyact", ignore=built)
    # With -S, an editable install cannot lend its binaries.
    command = [sys.executable, "-S", "-E", "-c", "import cyact"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert "is not built. Run `pip install -e .`" in done.stderr


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """The installed cyact as a wheel again, which saves compiling it."""
    folder = tmp_path_factory.mktemp("wheel")
    installed = distribution("cyact")
    if installed.locate_file("cyact") != PACKAGE:
        pytest.skip("needs cyact installed, and not in editable mode")
    tag = installed.read_text("WHEEL").split("Tag: ")[1].split()[0]
    path = folder / f"cyact-{installed.version}-{tag}.whl"
    with ZipFile(path, "w") as archive:
        for file in installed.files:
            if file.suffix != ".pyc":
                archive.write(file.locate(), file)
    return path


@pytest.fixture(scope="module", params=["Cython==3.0.*", "Cython"])
def clean_python(request, wheel, tmp_path_factory):
    """An environment with nothing but the wheel and what building a consumer takes."""
    folder = tmp_path_factory.mktemp("environment")
    run(sys.executable, "-m", "venv", folder)
    python = folder / "bin" / "python"
    run(python, "-m", "pip", "install", "--no-compile", wheel, request.param, "setuptools>=80")
    return python


@slow
@pytest.mark.parametrize("language", ["c", "c++"])
def test_the_example_package_builds_cleanly_and_runs(clean_python, language, tmp_path, monkeypatch):
    leftovers = shutil.ignore_patterns("build", "*.egg-info")
    package = shutil.copytree(ROOT / "examples" / "linking", tmp_path / "linking", ignore=leftovers)
    source = package / "fused_layers.pyx"
    source.write_text(f"# distutils: language={language}\n{source.read_text('utf-8')}", "utf-8")
    for variable in ("CFLAGS", "CXXFLAGS"):
        monkeypatch.setenv(variable, "-Wall -Wextra")
    monkeypatch.delenv("PIP_QUIET", raising=False)
    log = run(clean_python, "-m", "pip", "install", "-v", "--no-build-isolation", package)
    assert ("fused_layers.cpp" in log) == (language == "c++")
    assert warnings_in(log) == []
    assert run(clean_python, package / "demo.py").count("agree with Python") == 2
    (binary,) = package.glob("build/lib*/*.so")
    # Only its loop over gelu divides floats, so a packed division means that it is vectorised.
    assert re.search(r"divps|fdiv\s+v\d", run("objdump", "-d", binary))


@slow
def test_the_whole_interface_builds_cleanly(clean_python, tmp_path_factory):
    folder = tmp_path_factory.mktemp("consumer")
    assert warnings_in(build(folder, ["-O0", "-g0", "-Wall", "-Wextra"], python=clean_python)) == []
    run(clean_python, "-c", f"import {folder.name}", cwd=folder)
