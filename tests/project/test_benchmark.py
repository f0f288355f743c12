"""The benchmark runs, reports, and refuses a peer whose formula is wrong."""

import csv
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from cyact._spec import OPERATIONS

pytest.importorskip("scipy")
pytest.importorskip("ml_dtypes")

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the benchmark needs Linux")


@pytest.fixture
def checkout(tmp_path):
    """The benchmark beside a cyact/ that cannot be imported, as in a fresh clone."""
    shutil.copytree(BENCHMARKS, tmp_path / "benchmarks", ignore=shutil.ignore_patterns("results"))
    (tmp_path / "cyact").mkdir()
    (tmp_path / "cyact" / "__init__.py").write_text("raise ImportError('not built')")
    return tmp_path


def run(checkout, command):
    words = [sys.executable, "-m", *command.split()]
    return subprocess.run(words, cwd=checkout, capture_output=True, encoding="utf-8")


def append(checkout, module, line):
    with (checkout / "benchmarks" / "libraries" / f"{module}.py").open("a") as file:
        file.write(f"{line}\n")


def saved_run(checkout):
    (path,) = (checkout / "benchmarks" / "results").iterdir()
    return path, json.loads(path.read_text())


def test_separate_runs_are_merged_into_one_report(checkout):
    for cells in ("chained -f relu -s 330x384 1300x384", "softmax -f softmax -s 1e4x10"):
        timed = run(checkout, f"benchmarks {cells} -d float32 -p numpy --effort 0")
        assert timed.returncode == 0, timed.stdout + timed.stderr

    report = run(checkout, "benchmarks.report").stdout
    assert "Cells: 3." in report
    assert "timed without PyTorch, JAX, ONNX Runtime, XNNPACK" in report
    assert "too few rounds" in report
    rows = {line.split(" | ")[0]: line for line in report.splitlines()}
    assert "of 2 short" in rows["| Three chained calls that allocate, over “with out”"]
    assert "not measured" in rows["| The headline"]


def test_every_operation_has_a_cell(checkout):
    listed = run(checkout, "benchmarks --list").stdout
    assert {line.split()[2].rstrip(",") for line in listed.splitlines()} >= OPERATIONS.keys()


def test_a_wrong_formula_is_a_fault_and_is_not_timed(checkout):
    append(checkout, "with_numpy", 'SPELLINGS["gelu"] = SPELLINGS["gelu_tanh"]')
    # One drops nothing, and the other does not scale what it keeps.
    append(checkout, "with_numpy", 'SPELLINGS["dropout"] = "x / 0.9", "x * (abs(x) > 0.25)"')

    timed = run(checkout, "benchmarks networks -f gelu dropout -s 130x768 -p numpy")
    assert timed.returncode == 1
    assert timed.stdout.count("NumPy disagrees") == 3
    assert not any("NumPy" in row["seconds"] for row in saved_run(checkout)[1]["results"])


def test_a_program_must_have_the_same_gradients(checkout):
    command = "benchmarks programs -f mlp -p numpy --effort 0"
    timed = run(checkout, command)
    assert timed.returncode == 0, timed.stdout + timed.stderr
    assert list(saved_run(checkout)[1]["results"][0]["outside"]) == ["cyact", "NumPy"]

    # It is right at a rate of 0, so only the run with dropout can show it.
    append(checkout, "programs/formulas", "dropout_backward = lambda grad, rate, seed: grad")
    assert "NumPy disagrees" in run(checkout, command).stdout


def test_xnnpack_is_timed_only_where_its_delegate_runs(checkout):
    pytest.importorskip("ai_edge_litert")
    cells = "benchmarks networks -s 130x768 -p xnnpack --effort 0 -f"
    timed = run(checkout, f"{cells} gelu *softmax* *_norm biased")
    assert timed.returncode == 0, timed.stdout + timed.stderr
    rows = saved_run(checkout)[1]["results"]
    assert {row["cell"]["function"] for row in rows if "XNNPACK" in row["seconds"]} == {
        *("gelu", "softmax", "layer_norm", "rms_norm", "biased")
    }

    append(checkout, "with_xnnpack", 'MODELS["softmax"][0].options.beta = 1.000001')
    assert "did not give the whole model" in run(checkout, f"{cells} softmax").stdout


def test_the_headline_weighs_functions_alike_and_leaves_out_small_calls(checkout):
    pytest.importorskip("matplotlib")
    cells = "networks overhead activations -f tanh gelu mish -s 130x768 1e3x100 5x10 1e5"
    assert run(checkout, f"benchmarks {cells} -t 1 -p numpy --effort 0").returncode == 0
    path, figures = saved_run(checkout)
    rows = figures["results"]
    del rows[0]  # Now tanh has one cell in the headline, and gelu two.
    for row in rows:
        peer = {"tanh": 4, "gelu": 0.5}.get(row["cell"]["function"])
        row["seconds"] = {"cyact": 1, "NumPy": peer if row["cell"]["suite"] == "networks" else 99}
    path.write_text(json.dumps(figures))

    report = run(checkout, "benchmarks.report --write docs")
    assert "| The headline | mean ≥ 2× | 1.41× | **no**" in report.stdout, report.stderr
    page = (checkout / "docs" / "performance.md").read_text("utf-8")
    assert "**1.41×** as fast" in page and "Goal" not in page
    assert "| `gelu` | 2 |" in page
    with (checkout / "docs" / "performance.csv").open(encoding="utf-8") as file:
        ratios = [float(row["ratio"]) for row in csv.DictReader(file)]
    assert sorted(ratios) == sorted(row["seconds"]["NumPy"] for row in rows)
