"""The manual's code runs, and its tables are true."""

import ast
import doctest
import inspect
import os
import re
import subprocess
import sys
from fractions import Fraction
from importlib.util import find_spec
from pathlib import Path
from textwrap import dedent

import numpy as np
import pytest

import cyact
from cyact._spec import ACTIVATIONS

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])

# On these pages, each ```text block is what the code above it prints.
SHOW_THEIR_OUTPUT = {"choosing.md"}


def blocks(page, language):
    fenced = rf"^ *```{language}\n(.*?)^ *```"
    return [dedent(body) for body in re.findall(fenced, page.read_text("utf-8"), re.M | re.S)]


def imported_packages(code):
    for node in ast.walk(ast.parse(code)):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module.partition(".")[0]


def table_under(page, header):
    """The cells of the table whose header starts so, without their backticks."""
    text = (ROOT / "docs" / page).read_text("utf-8")
    lines = text[text.index(header) :].split("\n\n")[0].replace("`", "").splitlines()[2:]
    return [
        [cell.strip().replace(r"\|", "|") for cell in re.split(r"(?<!\\)\|", line)[1:-1]]
        for line in lines
    ]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name
)
def test_a_page_runs_from_top_to_bottom(page, tmp_path):
    code = "\n".join(blocks(page, "python"))
    if missing := {name for name in imported_packages(code) if not find_spec(name)}:
        pytest.skip(f"needs {', '.join(missing)}")
    # In a process of its own, since a page may change the number of threads or write files.
    (tmp_path / "page.py").write_text(code, "utf-8")
    run = subprocess.run(
        [sys.executable, "-X", "utf8", "page.py"],
        cwd=tmp_path,
        env=os.environ | {"MPLBACKEND": "agg"},
        capture_output=True,
        encoding="utf-8",
    )
    assert run.returncode == 0, run.stderr
    if page.name in SHOW_THEIR_OUTPUT:
        assert run.stdout == "".join(blocks(page, "text"))


def test_the_reference_lists_every_activation_as_it_is():
    documented = table_under("activations.md", "| Name | Formula |")
    assert [cells[0] for cells in documented] == [row.name for row in ACTIVATIONS]
    limits = {"real": "", "positive": "> 0", "nonnegative": "≥ 0", "bound": "", "ordered": "≥ low"}
    for (_, formula, parameters, kinks), row in zip(documented, ACTIVATIONS, strict=True):
        assert (formula, kinks) == (row.formula, row.kinks)
        found = re.findall(r"(\w+)=([-\d./]+)(?: \((.*?)\))?", parameters)
        assert [(name, float(Fraction(default)), limit) for name, default, limit in found] == [
            (each.name, each.default, limits[each.domain]) for each in row.parameters
        ]


@pytest.mark.parametrize("name", ["activations.md", "layers.md", "softmax.md"])
def test_the_signatures_in_tables_are_the_functions(name):
    rows = re.findall(r"^\| `(\w\w+)\(([^<`]*)\)`", (ROOT / "docs" / name).read_text("utf-8"), re.M)
    assert rows
    for function, written in rows:
        signature = inspect.signature(getattr(cyact, function))
        bare = [each.replace(annotation=each.empty) for each in signature.parameters.values()]
        assert inspect.signature(eval(f"lambda {written}: 0")) == inspect.Signature(bare), function


def test_the_listed_spellings_are_known():
    for spellings, function in table_under("choosing.md", "| Spellings |"):
        assert {str(cyact.get(each)) for each in spellings.split(", ")} == {function}


def test_the_table_of_tasks_is_what_recommend_says():
    for tasks, hidden, output, loss in table_under("choosing.md", "| Task |"):
        for task in tasks.split(", "):
            advice = cyact.recommend(task.strip('"'))
            assert advice.hidden == tuple(
                w for w in re.findall(r"\w+", hidden) if w in cyact.names()
            )
            assert advice.output == tuple(output.split(" or "))
            assert advice.loss == loss.split(" or ")[0]


def test_the_examples_in_docstrings_are_right():
    public = {name: getattr(cyact, name) for name in cyact.__all__}
    runner = doctest.DocTestRunner(verbose=False)
    for name, item in public.items():
        scope = public | {"np": np, "cyact": cyact}
        runner.run(doctest.DocTestParser().get_doctest(item.__doc__ or "", scope, name, None, 0))
    assert runner.tries and not runner.failures
