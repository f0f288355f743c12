"""What a user's type checker and editor make of cyact."""

import ast
import inspect
import os
import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

import cyact
from cyact._spec import OPERATIONS

HERE, PACKAGE = Path(__file__).parent, Path(cyact.__file__).parent
STUB = ast.parse((PACKAGE / "__init__.pyi").read_text("utf-8")).body
NEEDS = {"with_numpy.py": ["mypy"], "with_other_arrays.py": ["mypy", "dask", "pandas", "xarray"]}


@pytest.mark.parametrize("sample", NEEDS)
def test_mypy_reports_the_mistakes_and_nothing_else(sample, tmp_path_factory):
    if missing := [name for name in NEEDS[sample] if not find_spec(name)]:
        pytest.skip(f"needs {', '.join(missing)}")
    # From another folder, mypy finds cyact as a user's does, without the project's settings.
    run = subprocess.run(
        [sys.executable, "-m", "mypy", "--strict", HERE / sample],
        cwd=tmp_path_factory.getbasetemp(),
        env=os.environ | {"PYTHONPATH": str(PACKAGE.parent)},
        capture_output=True,
        text=True,
    )
    reported = set(re.findall(r"(\w+\.pyi?:\d+): error:", run.stdout))
    lines = enumerate((HERE / sample).read_text("utf-8").splitlines(), 1)
    expected = {f"{sample}:{number}" for number, line in lines if line.endswith("# error")}
    assert reported == expected, run.stdout + run.stderr


def test_the_stub_exports_every_public_name():
    (listed,) = (node for node in STUB if ast.unparse(node).startswith("__all__"))
    assert ast.literal_eval(listed.value) == sorted(cyact.__all__)


def test_each_operation_keeps_its_arguments_and_its_docstring():
    for name in OPERATIONS:
        function = getattr(cyact, name)
        overloads = [node for node in STUB if getattr(node, "name", "") == name]
        assert ast.get_docstring(overloads[0]) == inspect.getdoc(function)
        for overload in overloads:
            taken = [node.arg for node in ast.walk(overload.args) if isinstance(node, ast.arg)]
            assert taken == list(inspect.signature(function).parameters)
