"""Sentence embeddings in NumPy: find the sentences that are nearest in meaning to a query.

The first run downloads Sentence Transformers' all-MiniLM-L6-v2 (90 MB) from Hugging Face.
"""

import argparse

import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file
from tokenizers import Padding, Tokenizer

import cyact

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
LAYERS, HEADS, EPS = 6, 12, 1e-12  # From the model's config.json.
QUERY = "What should I cook tonight?"
SENTENCES = [
    "The train to the coast leaves at seven.",
    "Lentil soup makes a quick dinner, and needs only one pot.",
    "Interest rates rose again.",
    "After three weeks of fog, the lighthouse keeper saw a ship on the horizon.",
    "Knead the dough until it is smooth.",
]

Weights = dict[str, np.ndarray]


def dense(w: Weights, name: str, x: np.ndarray, activation: str = "linear") -> np.ndarray:
    return cyact.biased(x @ w[f"{name}.weight"].T, w[f"{name}.bias"], activation)


def norm(w: Weights, name: str, x: np.ndarray) -> np.ndarray:
    return cyact.layer_norm(x, w[f"{name}.LayerNorm.weight"], w[f"{name}.LayerNorm.bias"], eps=EPS)


def attend(w: Weights, name: str, x: np.ndarray, mask: np.ndarray) -> np.ndarray:
    query, key, value = (  # Each is (sentences, heads, tokens, features).
        dense(w, f"{name}.self.{part}", x).reshape(*mask.shape, HEADS, -1).swapaxes(1, 2)
        for part in ("query", "key", "value")
    )
    attention = cyact.softmax(
        query @ key.mT, where=mask[:, None, None], temperature=key.shape[-1] ** 0.5
    )
    return dense(w, f"{name}.output.dense", (attention @ value).swapaxes(1, 2).reshape(x.shape))


def embed(w: Weights, ids: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Return a unit vector for each row of `ids`. `mask` is 1 for a token and 0 for padding."""
    x = w["embeddings.word_embeddings.weight"][ids]
    x += w["embeddings.token_type_embeddings.weight"][0]
    x += w["embeddings.position_embeddings.weight"][: ids.shape[1]]
    x = norm(w, "embeddings", x).reshape(ids.size, -1)  # One large product beats many small ones.
    for layer in range(LAYERS):
        name = f"encoder.layer.{layer}"
        x = norm(w, f"{name}.attention.output", x + attend(w, f"{name}.attention", x, mask))
        wide = dense(w, f"{name}.intermediate.dense", x, "gelu")
        x = norm(w, f"{name}.output", x + dense(w, f"{name}.output.dense", wide))
    total = x.reshape(*ids.shape, -1).sum(axis=1, where=mask[..., None] == 1)
    return total / np.linalg.norm(total, axis=1, keepdims=True)


def load_weights() -> Weights:
    return load_file(hf_hub_download(MODEL, "model.safetensors"))


def tokenize(sentences: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """Return the ids and the attention mask, padded to the longest sentence."""
    batch = Tokenizer.from_pretrained(MODEL).compile().encode_batch(sentences, padding=Padding())
    return np.array([each.ids for each in batch]), np.array([each.attention_mask for each in batch])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("query", nargs="?", default=QUERY)
    query = parser.parse_args().query

    vectors = embed(load_weights(), *tokenize([query, *SENTENCES]))
    similarities = vectors[1:] @ vectors[0]
    print(query)
    for index in np.argsort(-similarities):
        print(f"{similarities[index]:6.2f}  {SENTENCES[index]}")


if __name__ == "__main__":
    main()
