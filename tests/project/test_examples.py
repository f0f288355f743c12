"""Each example runs as a script, and shows what it says it does."""

import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import cyact

EXAMPLES = Path(__file__).parents[2] / "examples"
BOOSTING = ("sklearn", "xgboost", "lightgbm")
GPT2 = ("huggingface_hub", "safetensors", "tokenizers")


def require(packages):
    for package in packages:
        pytest.importorskip(package)


@pytest.fixture
def run(tmp_path):
    def run(name, needs=()):
        require(needs)
        script = subprocess.run(
            [sys.executable, EXAMPLES / name],
            cwd=tmp_path,
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},  # Its threads crawl on a busy machine.
            capture_output=True,
            text=True,
        )
        assert script.returncode == 0, script.stderr
        return script.stdout

    return run


def load(name, needs):
    require(needs)
    return runpy.run_path(str(EXAMPLES / name))


def test_digits(run):
    printed = run("digits.py", ["sklearn"])
    assert f"Instruction set: {cyact.config()['isa']}" in printed
    accuracy = dict(re.findall(r"(\w+): ([\d.]+)% .* in [\d.]+ s", printed))
    assert float(accuracy["cyact"]) >= 96
    assert float(accuracy["NumPy"]) == pytest.approx(float(accuracy["cyact"]), abs=0.5)


def test_xor(run):
    xor, linear, collapsed, tanh = (line.split()[-4:] for line in run("xor.py").splitlines())
    assert linear == collapsed == ["0.50"] * 4
    assert tanh == xor == ["0.00", "1.00", "1.00", "0.00"]


def test_gradients(run, tmp_path):
    printed = run("gradients.py", ["matplotlib"])
    verdicts = re.findall(r"the gradient is (\w+)", printed)
    assert verdicts == ["vanishing", "healthy", "exploding", "healthy"]
    dead, dead_when_leaky = map(int, re.findall(r"dead units +(\d+)", printed))
    assert dead > 32 and dead_when_leaky == 0
    loss, loss_when_leaky = map(float, re.findall(r"the loss is (\d+\.\d+)", printed))
    assert loss_when_leaky < loss / 5
    assert (tmp_path / "gradients.png").read_bytes().startswith(b"\x89PNG")


def test_boosting(run):
    printed = run("boosting.py", BOOSTING).replace("%", "")
    rare, interval = ([line.split() for line in t.splitlines()[1:]] for t in printed.split("\n\n"))
    recall, _precision, ranking = np.array([row[2:] for row in rare], float).T
    assert all(recall[1::2] > recall[::2] + 5) and ranking.min() > 50
    enclosed, calm, noisy = np.array([row[1:] for row in interval], float).T
    assert_allclose(enclosed, 80, atol=5)
    assert_allclose(noisy / calm, 4, rtol=0.15)


def test_data_parallel(run):
    printed = run("data_parallel.py", ["sklearn", "distributed"])
    alone, shared = map(float, re.findall(r"loss ([\d.]+)", printed))
    assert "2 workers" in printed
    assert shared == pytest.approx(alone, abs=1e-10) and alone < 0.5
    assert float(printed.split()[-1]) < 1e-12


def test_gpt2s_numpy_formulas_are_cyacts_functions():
    example = load("gpt2.py", GPT2)
    x = np.random.default_rng(0).standard_normal((3, 9, 9), np.float32) * 4
    causal = np.tri(9, dtype=bool)
    assert_allclose(example["numpy_gelu"](x), cyact.get("gelu_new")(x), atol=2e-6)
    assert_allclose(example["numpy_softmax"](x, causal), cyact.softmax(x, where=causal), atol=1e-6)


@pytest.mark.skipif(
    os.environ.get("CYACT_TEST_DOWNLOADS") != "1",
    reason="downloads 350 MB; set CYACT_TEST_DOWNLOADS=1",
)
def test_gpt2_on_the_real_weights(run):
    printed = run("gpt2.py", GPT2)
    assert "Same tokens: True" in printed
    assert "and saw the lighthouse keeper." in printed
