"""The example programs, with cyact's functions or with their own NumPy formulas."""

import json
import runpy
from pathlib import Path

import numpy as np

import cyact

from .. import CHECKOUT
from ..cell import Cell
from ..inputs import noise
from . import Call


def training_steps(cell: Cell) -> Call:
    example = runpy.run_path(str(CHECKOUT / "examples" / "digits.py"))
    features, *_, classes = example["SIZES"]
    samples = cell.elements * example["BATCH"]
    names = {
        "train": example["train"],
        "functions": example["LIBRARIES"][cell.role],
        "x": np.resize(noise(0, cell.dtype), (samples, features)) / 4,
        "labels": np.arange(samples) % classes,
    }
    return Call("train(functions, x, labels, epochs=1)[-1]", names)


def next_token(cell: Cell) -> Call:
    example = runpy.run_path(str(CHECKOUT / "examples" / "gpt2.py"))
    download, model = example["hf_hub_download"], example["MODEL"]
    config = json.loads(Path(download(model, "config.json")).read_text())
    weights = example["load_file"](download(model, "model.safetensors"))
    functions = {
        "cyact": (cyact.gelu_tanh, cyact.softmax),
        "NumPy": (example["numpy_gelu"], example["numpy_softmax"]),
    }
    names = {
        "model": example["GPT2"](config, weights, *functions[cell.role]),
        "tokens": np.random.default_rng(0).integers(config["vocab_size"], size=cell.shape).tolist(),
    }
    return Call("model.next_scores(tokens)", names)


def calls(cell: Cell) -> list[Call]:
    return [{"mlp": training_steps, "gpt2": next_token}[cell.function](cell)]
