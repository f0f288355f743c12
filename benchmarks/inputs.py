"""A cell's arguments, under the names that the spellings use. Every process makes the same ones."""

import math
from functools import cache
from typing import Any

import ml_dtypes  # noqa: F401  It teaches NumPy the name "bfloat16".
import numpy as np

from .cell import HALVES, LOSSES, Cell

PERIOD = 500_009  # Far more than a branch predictor can learn; repeating it is quick.


@cache
def noise(seed: int, dtype: str, data: str = "ordinary") -> np.ndarray:
    random = np.random.default_rng(seed)
    x = 2 * random.standard_normal(PERIOD)
    if data == "saturated":  # Out to where e^-|x| has passed through the subnormals.
        x = np.sign(x) * random.uniform(10, 1.25 * math.log(np.finfo(dtype).max), PERIOD)
    elif data == "spread":
        x *= 100
    elif data == "subnormal":
        x *= float(np.finfo(dtype).smallest_normal) / 16
    elif data == "-inf":
        x[random.random(PERIOD) < 0.5] = -np.inf
    elif data == "NaN":
        x[random.random(PERIOD) < 0.1] = np.nan
    x = x.astype(dtype)
    if dtype in HALVES:  # Libraries differ at the kinks, and half precision lands on them.
        x[x.astype("float32") % 0.5 == 0] = 0.3
    return x


def arguments(cell: Cell) -> dict[str, np.ndarray]:
    """The arrays that the call reads, in the order of cyact's signature."""
    shape, stem, option = cell.shape, cell.stem, cell.option
    single = "float32" if cell.dtype in HALVES else cell.dtype

    def normal(seed: int, shape: tuple[int, ...] = shape, dtype: str = cell.dtype) -> np.ndarray:
        return np.resize(noise(seed, dtype, cell.data if seed == 0 else "ordinary"), shape)

    def labels(classes: int, shape: tuple[int, ...]) -> np.ndarray:
        return np.random.default_rng(0).integers(classes, size=shape)

    def probabilities(seed: int) -> np.ndarray:
        e = np.exp(normal(seed, dtype=single))
        return e / e.sum(cell.axis, keepdims=True)

    if stem == "output_gradients":
        samples, features, classes = shape
        return {
            "x": normal(0, (samples, features)) / 2,
            "weights": normal(1, (classes, features)) / (2 * math.sqrt(features)),
            "labels": labels(classes, (samples,)),
            "bias": normal(2, (classes,)),
        }

    arrays = {"x": normal(0, (*shape[:-1], 2 * shape[-1]) if stem == "glu" else shape)}
    if stem.endswith("softmax") and cell.form == "backward":
        y = probabilities(0)
        arrays["x"] = (y if stem == "softmax" else np.log(y)).astype(cell.dtype)
    if cell.form == "backward_from_output":
        y = np.tanh(arrays["x"])
        arrays["x"] = abs(y) if stem == "sigmoid" else y
    if stem == "gated":
        arrays["value"] = normal(2)
    if cell.form.startswith("backward"):
        arrays["grad"] = normal(1)
    if stem == "prelu":
        arrays["alpha"] = np.linspace(0.1, 0.3, shape[-1]).astype(cell.dtype)

    if option == "probabilities":
        arrays["target"] = probabilities(2)
    elif stem == "cross_entropy":
        arrays["labels"] = labels(shape[1], (shape[0], *shape[2:]))
    elif stem in LOSSES:
        arrays["target"] = (normal(2, dtype=single) > 0).astype(single)

    if option == "mask":
        arrays["where"] = normal(3) > -1
        arrays["where"][..., 0] = True
    elif option == "causal":
        arrays["where"] = np.tri(shape[-1], dtype=bool)
    elif option in ("sample_weight", "class_weight"):
        arrays[option] = abs(normal(3, (shape[option == "class_weight"],)))
    return {name: lay_out(array, cell.layout) for name, array in arrays.items()}


def lay_out(array: np.ndarray, layout: str) -> Any:
    if layout == "Fortran":
        return np.asfortranarray(array)
    if layout == "every other":
        return np.repeat(array, 2, axis=-1)[..., ::2]
    if layout == "half rows":
        return np.concatenate([array, array], axis=-1)[..., : array.shape[-1]]
    return array.item() if layout == "scalar" else array


def buffers(cell: Cell, x: Any, filled: Any = np.ones) -> dict[str, Any]:
    """`out`, and `tmp` for the steps before the last. Their pages are touched beforehand."""
    if cell.style == "allocating":
        return {}
    shape = x.shape if cell.function == "glu_backward" else cell.shape
    spare = filled(shape, "float32" if cell.stem in LOSSES and cell.dtype in HALVES else cell.dtype)
    return {"out": x if cell.style == "in place" else spare, "tmp": spare}
