"""Builds Cython modules against the installed cyact."""

import os
import re
import subprocess
import sys
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path

import pytest

from cyact import _spec as table

EVERY_BUILD = os.environ.get("CYACT_TEST_BUILDS") == "1"
slow = pytest.mark.skipif(not EVERY_BUILD, reason="set CYACT_TEST_BUILDS=1 to run")

FORMS = table.all_forms() + [
    form._replace(name=alias + form.suffix)
    for alias, name in table.ALIASES.items()
    for form in table.forms(table.ROWS[name])
]
ELEMENT_LOSSES = [export for export in table.exports("loss") if not export.by_rows]
LAYERS = [export for export in table.exports("elementwise", "rows") if export.per_column]
ROW_EXPORTS = [
    each for each in table.exports("rows", "loss") if each.by_rows and each not in LAYERS
]
LOW, HIGH = table.Parameter("low", -1.0), table.Parameter("high", 2.0)
BUILDING_BLOCKS = [
    *(table.Form(name, "", ("x",), ()) for name in ("exp", "expm1", "log1p")),
    table.Form("at_least", "", ("x",), (LOW,)),
    table.Form("at_most", "", ("x",), (HIGH,)),
    table.Form("clamp", "", ("x",), (LOW, HIGH)),
    table.Form("times", "", ("factor", "x"), ()),
]
# Which argument of the consumer's `rows` and `element_loss` each array of a kernel is.
ROLES = {
    **dict.fromkeys(["x", "y", "scores"], "first"),
    **dict.fromkeys(["grad", "target"], "second"),
    **dict.fromkeys(["out", "gradient"], "result"),
    **{name: name for name in ("hessian", "labels", "totals")},
}

SETUP = """
import cyact
from Cython.Build import cythonize
from setuptools import Extension, setup
extension = Extension({name!r}, [{name!r} + ".pyx"], **{options!r})
modules = cythonize(extension, include_path=[cyact.get_include()])
setup(ext_modules=modules, script_args=["build_ext", "--inplace"])
"""


def run(*command, **options):
    """All that a command prints, provided that it succeeds."""
    done = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace", **options
    )
    assert done.returncode == 0, done.stdout[-5000:]
    return done.stdout


def build(folder, flags, language="c", python=sys.executable):
    """Builds consumer.pyx.in as a module named after the folder, and returns what was printed."""
    template = Path(__file__).with_name("consumer.pyx.in").read_text("utf-8")
    source = pytest.importorskip("Cython.Tempita").sub(
        template,
        forms=FORMS,
        blocks=BUILDING_BLOCKS,
        losses=ELEMENT_LOSSES,
        rows=ROW_EXPORTS,
        layers=LAYERS,
        roles=ROLES,
    )
    (folder / f"{folder.name}.pyx").write_text(source, "utf-8")
    options = {
        "language": language,
        "extra_compile_args": flags,
        "extra_link_args": [flag for flag in flags if flag == "-fopenmp"],
    }
    script = SETUP.format(name=folder.name, options=options)
    return run(python, "-c", script, cwd=folder)


def load(folder):
    (binary,) = (path for path in folder.iterdir() if path.suffix in (".so", ".pyd"))
    spec = spec_from_file_location(folder.name, binary)
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def warnings_in(log):
    """From the compilers. Cython's own code for an error in prange draws one about clineno."""
    found = re.findall(r".*\.(?:c|cpp|h|pyx|pxd):.*", log)
    return [
        line
        for line in found
        if re.search("warning:|performance hint:", line) and "__pyx_clineno" not in line
    ]
