"""Each example runs as a script, and shows what it says it does."""

import os
import re
import runpy
import subprocess
import sys
from itertools import count
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import cyact

EXAMPLES = Path(__file__).parents[2] / "examples"
BOOSTING = ("sklearn", "xgboost", "lightgbm")
PRETRAINED = ("huggingface_hub", "safetensors", "tokenizers")

downloads = pytest.mark.skipif(
    os.environ.get("CYACT_TEST_DOWNLOADS") != "1",
    reason="downloads a model; set CYACT_TEST_DOWNLOADS=1",
)


def require(packages):
    for package in packages:
        pytest.importorskip(package)


@pytest.fixture
def run(tmp_path):
    def run(name, needs=(), arguments=()):
        require(needs)
        script = subprocess.run(
            [sys.executable, EXAMPLES / name, *arguments],
            cwd=tmp_path,
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},  # Its threads crawl on a busy machine.
            capture_output=True,
            text=True,
        )
        assert script.returncode == 0, script.stderr
        return script.stdout

    return run


def load(name, needs=()):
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
    example = load("gpt2.py", PRETRAINED)
    x = np.random.default_rng(0).standard_normal((3, 9, 9), np.float32) * 4
    causal = np.tri(9, dtype=bool)
    assert_allclose(example["numpy_gelu"](x), cyact.get("gelu_new")(x), atol=2e-6)
    assert_allclose(example["numpy_softmax"](x, causal), cyact.softmax(x, where=causal), atol=1e-6)


@downloads
def test_gpt2_on_the_real_weights(run):
    printed = run("gpt2.py", PRETRAINED)
    assert "Same tokens: True" in printed
    assert "and saw the lighthouse keeper." in printed


def random_bert(rng, layers, width=48, wide=80, tokens=30):
    shapes = {"embeddings.LayerNorm": (width,)}
    for table in ("word", "position", "token_type"):
        shapes[f"embeddings.{table}_embeddings"] = (tokens, width)
    parts = {"intermediate.dense": (wide, width), "output.dense": (width, wide)}
    parts |= {"attention.output.LayerNorm": (width,), "output.LayerNorm": (width,)}
    for part in ("self.query", "self.key", "self.value", "output.dense"):
        parts[f"attention.{part}"] = (width, width)
    shapes |= {f"encoder.layer.{i}.{part}": parts[part] for i in range(layers) for part in parts}
    w = {}
    for name, shape in shapes.items():
        w[f"{name}.weight"] = rng.standard_normal(shape, np.float32) / 8 + ("Norm" in name)
        w[f"{name}.bias"] = rng.standard_normal(shape[0], np.float32) / 8
    return w


def pytorchs_embeddings(weights, ids, mask):
    """MiniLM from PyTorch's own encoder layers, with the mean over the tokens."""
    torch = pytest.importorskip("torch")
    functional = torch.nn.functional
    w, mask = {name: torch.tensor(each) for name, each in weights.items()}, torch.tensor(mask)
    word, position, kind = (
        w[f"embeddings.{table}_embeddings.weight"] for table in ("word", "position", "token_type")
    )
    x = word[ids] + position[: ids.shape[1]] + kind[0]
    norm = w["embeddings.LayerNorm.weight"], w["embeddings.LayerNorm.bias"]
    x = functional.layer_norm(x, x.shape[-1:], *norm, eps=1e-12)
    sources = {
        "self_attn.in_proj_": [f"attention.self.{part}" for part in ("query", "key", "value")],
        "self_attn.out_proj.": ["attention.output.dense"],
        "norm1.": ["attention.output.LayerNorm"],
        "linear1.": ["intermediate.dense"],
        "linear2.": ["output.dense"],
        "norm2.": ["output.LayerNorm"],
    }
    wide, width = w["encoder.layer.0.intermediate.dense.weight"].shape
    layer = torch.nn.TransformerEncoderLayer(width, 12, wide, 0.0, "gelu", 1e-12, batch_first=True)
    for i in range(6):
        state = {
            name + part: torch.cat([w[f"encoder.layer.{i}.{each}.{part}"] for each in theirs])
            for name, theirs in sources.items()
            for part in ("weight", "bias")
        }
        layer.load_state_dict(state)
        x = layer(x, src_key_padding_mask=mask == 0).detach()
    return functional.normalize((x * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)).numpy()


def test_embeddings_of_a_padded_batch_are_pytorchs():
    example, rng = load("embeddings.py", PRETRAINED), np.random.default_rng(0)
    w, ids = random_bert(rng, example["LAYERS"]), rng.integers(30, size=(4, 19))
    mask = (np.arange(19) < [[19], [1], [7], [16]]).astype(np.int64)
    vectors = example["embed"](w, ids, mask)
    assert vectors.dtype == np.float32
    assert_allclose(vectors, pytorchs_embeddings(w, ids, mask), rtol=0, atol=1e-5)


@downloads
def test_embeddings_on_the_real_weights(run):
    assert "Lentil soup" in run("embeddings.py", PRETRAINED).splitlines()[1]
    example = load("embeddings.py")
    w, (ids, mask) = example["load_weights"](), example["tokenize"](example["SENTENCES"])
    assert not mask.all()
    expected = pytorchs_embeddings(w, ids, mask)
    assert_allclose(example["embed"](w, ids, mask), expected, rtol=0, atol=1e-5)


def test_transformer(run):
    progress, sample = run("transformer.py", arguments=["--steps", "120"]).split("\n\n")
    steps, losses = np.array(re.findall(r"step +(\d+) +loss ([\d.]+)", progress), float).T
    assert steps.tolist() == [1, 100, 120]
    assert losses[0] > 4 and losses[-1] < 2.7  # The letters' frequencies alone give 3.2.
    assert len(sample) > 400 and len(sample.split()) > 30


def test_without_dropout_the_transformers_loss_follows_pytorchs():
    torch = pytest.importorskip("torch")
    functional = torch.nn.functional
    example, rng = load("transformer.py"), np.random.default_rng(0)
    weights = example["initial_weights"](20, rng)
    batches = rng.integers(3, size=(30, 2, example["CONTEXT"] + 1)).cumsum(axis=-1) % 20
    w = {name: torch.tensor(each, requires_grad=True) for name, each in weights.items()}

    def norm(x, name):
        return functional.rms_norm(x, x.shape[-1:], w[name], eps=1e-6)

    def loss_of(batch):
        x = w["tokens"][batch[:, :-1]] + w["positions"]
        for i in range(example["LAYERS"]):
            packed = norm(x, f"{i}.attention.norm") @ w[f"{i}.attention.in"]
            parts = packed.unflatten(-1, (3, example["HEADS"], -1)).permute(2, 0, 3, 1, 4)
            mixed = functional.scaled_dot_product_attention(*parts, is_causal=True)
            x = x + mixed.transpose(1, 2).flatten(2) @ w[f"{i}.attention.out"]
            gate, value = (norm(x, f"{i}.swiglu.norm") @ w[f"{i}.swiglu.in"]).chunk(2, -1)
            x = x + (functional.silu(gate) * value) @ w[f"{i}.swiglu.out"]
        return functional.cross_entropy((norm(x, "norm") @ w["output"].T).mT, batch[:, 1:])

    adam = torch.optim.Adam(w.values(), example["LEARNING_RATE"], (0.9, 0.99))
    schedule = torch.optim.lr_scheduler.LambdaLR(adam, lambda i: min((i + 1) / 3, 1 - i / 30))
    expected = []
    for batch in torch.tensor(batches):
        adam.zero_grad()
        loss = loss_of(batch)
        loss.backward()
        adam.step()
        schedule.step()
        expected.append(loss.item())
    assert expected[-1] < expected[0] / 2
    assert_allclose(list(example["train"](weights, batches, rate=0.0)), expected, rtol=1e-5)


def test_with_dropout_the_transformers_gradients_match_finite_differences():
    # Adam is blind to a gradient's scale, and PyTorch's masks are not cyact's.
    example, rng = load("transformer.py"), np.random.default_rng(0)
    w = {name: each.astype(float) for name, each in example["initial_weights"](20, rng).items()}
    batch = rng.integers(20, size=(2, example["CONTEXT"] + 1))

    def at(weights):
        return example["loss_and_gradients"](weights, batch, 0.3, count())

    _, grads = at(w)
    for name, each in w.items():
        step = 1e-6 * rng.standard_normal(each.shape)
        above, below = at(w | {name: each + step})[0], at(w | {name: each - step})[0]
        assert np.vdot(grads[name], step) == pytest.approx((above - below) / 2, 1e-5), name
