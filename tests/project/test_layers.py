"""No import or cimport runs upward, in the package's sources or in its templates."""

import re
from importlib.util import resolve_name
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[2] / "cyact"
pytestmark = pytest.mark.skipif(not PACKAGE.is_dir(), reason="needs the sources")

LOWEST_FIRST = ["_spec", "_simd", "_math", "scalar", "_kernels"]
LOWEST_FIRST += ["_runtime", "_engine", "_calls", "_ops"]
# What each part may import, besides itself.
BELOW = {layer: set(LOWEST_FIRST[:height]) for height, layer in enumerate(LOWEST_FIRST)}
BELOW |= {side: set(LOWEST_FIRST) for side in ("_bindings", "_interop", "_diagnostics")}
BELOW |= {"reference": {"_spec"}, "kernels": {*LOWEST_FIRST, "_bindings"}}
BELOW |= {"__init__": set(BELOW)}

SOURCES = sorted(
    path.relative_to(PACKAGE).as_posix()
    for path in PACKAGE.rglob("*")
    if path.suffix in (".py", ".pyx", ".pxd", ".in", ".tempita")
)
IMPORT = re.compile(r"^[ \t]*(?:from (\S+) )?c?import (\([^)]*\)|.*)", re.MULTILINE)
BY_NAME = re.compile(r"""(?:import_module|__import__)\(f?["']([\w.]+)""")


def imported_parts(source, text):
    """The parts of cyact that a file's text imports. The package itself is "__init__"."""
    package = ".".join(["cyact", *source.split("/")[:-1]])
    modules = BY_NAME.findall(text)
    for origin, listed in IMPORT.findall(text):
        listed = re.sub(r"#.*|\bas \w+", "", listed)
        prefix = origin and resolve_name(origin, package) + "."
        modules += [prefix + name for name in re.findall(r"[\w.*{}]+", listed)]
    paths = [[*module.split("."), ""] for module in modules]
    return {path[1] if path[1] in BELOW else "__init__" for path in paths if path[0] == "cyact"}


@pytest.mark.parametrize("source", SOURCES)
def test_a_file_imports_only_from_below(source):
    own = re.split(r"[./]", source)[0]
    imported = imported_parts(source, (PACKAGE / source).read_text("utf-8"))
    assert imported - {own} <= BELOW[own]


@pytest.mark.parametrize(
    ("line", "parts"),
    [
        ("import numpy, cyact", {"__init__"}),
        ("from cyact import relu", {"__init__"}),
        ("    from cyact import _interop as glue", {"_interop"}),
        ("from cyact import (\n    _spec,  # and\n    _ops,\n)", {"_spec", "_ops"}),
        ("from cyact._calls.{{module}} cimport *", {"_calls"}),
        ("cimport cyact.kernels as kernels", {"kernels"}),
        ("from .._ops.common import Array", {"_ops"}),
        ("from . import rows", {"_engine"}),
        ('glue = import_module("cyact._interop")', {"_interop"}),
        ("from libc.math cimport NAN", set()),
    ],
)
def test_every_spelling_of_an_import_is_seen(line, parts):
    assert imported_parts("_engine/maps.pyx", line) == parts
