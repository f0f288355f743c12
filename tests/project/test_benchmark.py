"""The benchmark runs, reports, and refuses a peer whose formula is wrong."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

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


def test_separate_runs_are_merged_into_one_report(checkout):
    for cells in ("common -f gelu_backward -s 50 1e4", "softmax -f softmax -s 1e4x10"):
        timed = run(checkout, f"benchmarks {cells} -d float32 -t 1 -p numpy")
        assert timed.returncode == 0, timed.stdout + timed.stderr

    report = run(checkout, "benchmarks.report").stdout
    assert "Cells: 3." in report
    assert "timed without PyTorch, JAX, ONNX Runtime, XNNPACK" in report
    rows = {line.split(" | ")[0]: line for line in report.splitlines()}
    assert "of 2 short" in rows["| Activations backward, float32, one thread"]
    assert "not measured" in rows["| Activations forward, float32, one thread"]


def test_a_wrong_formula_is_a_fault_and_is_not_timed(checkout):
    spellings = checkout / "benchmarks" / "libraries" / "with_numpy.py"
    with spellings.open("a") as file:
        file.write('SPELLINGS["gelu"] = SPELLINGS["gelu_tanh"]\n')

    timed = run(checkout, "benchmarks common -f gelu -s 1e4 -d float32 -t 1 -p numpy")
    assert timed.returncode == 1
    assert "NumPy disagrees" in timed.stdout
    (saved,) = (checkout / "benchmarks" / "results").iterdir()
    assert list(json.loads(saved.read_text())["results"][0]["seconds"]) == ["cyact"]


def test_xnnpack_is_timed_only_where_its_delegate_runs(checkout):
    pytest.importorskip("ai_edge_litert")
    cells = "benchmarks networks gates -s 1e5 1e3x100 5x10 -d float32 -t 1 -p xnnpack"
    timed = run(checkout, cells)
    assert timed.returncode == 0, timed.stdout + timed.stderr
    assert {
        line.split("] ")[1].split()[0] for line in timed.stdout.splitlines() if "XNN" in line
    } == {*("gelu", "gelu_tanh", "swish", "sigmoid", "tanh", "softmax", "prelu", "gated")}

    with (checkout / "benchmarks" / "libraries" / "with_xnnpack.py").open("a") as file:
        file.write('MODELS["softmax"][0].options.beta = 1.000001\n')
    assert "did not give the whole model" in run(checkout, f"{cells} -f softmax").stdout


def test_each_function_weighs_the_same_in_the_target_for_networks(checkout):
    assert run(checkout, "benchmarks networks -f tanh softmax -p numpy").returncode == 0
    (saved,) = (checkout / "benchmarks" / "results").iterdir()
    figures = json.loads(saved.read_text())
    for row in figures["results"]:
        row["seconds"] = {"cyact": 1, "NumPy": 4 if row["cell"]["function"] == "tanh" else 0.5}
    saved.write_text(json.dumps(figures))
    assert "the same | mean ≥ 1.2× | 1.41× | yes" in run(checkout, "benchmarks.report").stdout
