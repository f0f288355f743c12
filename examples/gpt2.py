"""GPT-2 in NumPy, with cyact's GELU and masked softmax, then with the NumPy formulas.

The first run downloads distilgpt2 (350 MB) from Hugging Face.
"""

import argparse
import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file
from tokenizers import Tokenizer

import cyact

MODEL = "distilbert/distilgpt2"
PROMPT = (
    "The lighthouse keeper had not seen a ship for three weeks. On the morning after the storm he "
    "climbed the stairs, wiped the salt from the glass, looked out over the water, and saw"
)


@dataclass
class GPT2:
    config: dict[str, Any]
    weights: dict[str, np.ndarray]
    gelu: Callable
    softmax: Callable

    def affine(self, name: str, x: np.ndarray, product: Callable = np.matmul) -> np.ndarray:
        weight, bias = (self.weights[f"transformer.{name}.{part}"] for part in ("weight", "bias"))
        return product(x, weight) + bias

    def norm(self, name: str, x: np.ndarray) -> np.ndarray:
        spread = np.sqrt(x.var(axis=-1, keepdims=True) + self.config["layer_norm_epsilon"])
        return self.affine(name, (x - x.mean(axis=-1, keepdims=True)) / spread, np.multiply)

    def attend(self, name: str, x: np.ndarray) -> np.ndarray:
        packed = self.affine(f"{name}.c_attn", x).reshape(len(x), 3, self.config["n_head"], -1)
        query, key, value = packed.transpose(1, 2, 0, 3)  # Each is (heads, tokens, features).
        scores = query @ key.mT / key.shape[-1] ** 0.5
        attention = self.softmax(scores, where=np.tri(len(x), dtype=bool))  # No looking ahead.
        return self.affine(f"{name}.c_proj", (attention @ value).swapaxes(0, 1).reshape(x.shape))

    def next_scores(self, tokens: list[int]) -> np.ndarray:
        embeddings = self.weights["transformer.wte.weight"]
        x = embeddings[tokens] + self.weights["transformer.wpe.weight"][: len(tokens)]
        for layer in range(self.config["n_layer"]):
            x += self.attend(f"h.{layer}.attn", self.norm(f"h.{layer}.ln_1", x))
            wide = self.affine(f"h.{layer}.mlp.c_fc", self.norm(f"h.{layer}.ln_2", x))
            x += self.affine(f"h.{layer}.mlp.c_proj", self.gelu(wide))
        return embeddings @ self.norm("ln_f", x[-1])

    def generate(self, prompt: list[int], count: int) -> list[int]:
        tokens = list(prompt)
        for _ in range(count):
            context = tokens[-self.config["n_positions"] :]
            tokens.append(int(self.next_scores(context).argmax()))
        return tokens


def numpy_gelu(x: np.ndarray) -> np.ndarray:
    return 0.5 * x * (1 + np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x * x * x)))


def numpy_softmax(x: np.ndarray, where: np.ndarray) -> np.ndarray:
    x = np.where(where, x, -np.inf)
    powers = np.exp(x - x.max(axis=-1, keepdims=True))
    return powers / powers.sum(axis=-1, keepdims=True)


@dataclass
class Timed:
    function: Callable
    seconds: float = 0.0

    def __call__(self, *args: Any, **kwargs: Any) -> np.ndarray:
        start = perf_counter()
        result = self.function(*args, **kwargs)
        self.seconds += perf_counter() - start
        return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompt", nargs="?", default=PROMPT)
    parser.add_argument("--tokens", type=int, default=20, help="how many to generate")
    options = parser.parse_args()

    config = json.loads(Path(hf_hub_download(MODEL, "config.json")).read_text())
    weights = load_file(hf_hub_download(MODEL, "model.safetensors"))
    tokenizer = Tokenizer.from_pretrained(MODEL).compile()
    prompt = tokenizer.encode(options.prompt).ids or [config["bos_token_id"]]

    libraries = {
        "cyact": (cyact.get(config["activation_function"]), cyact.softmax),
        "NumPy": (numpy_gelu, numpy_softmax),
    }
    results = []
    for name, functions in libraries.items():
        GPT2(config, weights, *functions).generate(prompt, 1)  # So that neither pays to warm up.
        gelu, softmax = map(Timed, functions)
        generate = Timed(GPT2(config, weights, gelu, softmax).generate)
        results.append(generate(prompt, options.tokens))
        print(
            f"{name}: GELU {gelu.seconds * 1e3:.1f} ms, softmax {softmax.seconds * 1e3:.1f} ms, "
            f"overall {generate.seconds:.2f} s"
        )
    print(f"Same tokens: {results[0] == results[1]}\n\n{tokenizer.decode(results[0])}")


if __name__ == "__main__":
    main()
