"""A cell's arguments, under the names that the spellings use. Every process makes the same ones."""

import math
from functools import cache
from typing import Any

import ml_dtypes  # noqa: F401  It teaches NumPy the name "bfloat16".
import numpy as np

from cyact._spec import Operand

from .cell import HALVES, Cell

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


def lead_shape(cell: Cell) -> tuple[int, ...]:
    """A cell's shape is that of one half, if the first argument has two."""
    halves = 2 if cell.operation.kind == "halves" else 1
    return (*cell.shape[:-1], halves * cell.shape[-1])


def arguments(cell: Cell) -> dict[str, np.ndarray]:
    """The arrays that the call reads, in the order of cyact's signature."""
    shape, operation, option = cell.shape, cell.operation, cell.option
    single = "float32" if cell.dtype in HALVES else cell.dtype

    def normal(seed: int, shape: tuple[int, ...] = shape, dtype: str = cell.dtype) -> np.ndarray:
        return np.resize(noise(seed, dtype, cell.data if seed == 0 else "ordinary"), shape)

    def labels(classes: int, shape: tuple[int, ...]) -> np.ndarray:
        return np.random.default_rng(0).integers(classes, size=shape)

    def probabilities(seed: int) -> np.ndarray:
        e = np.exp(normal(seed, dtype=single))
        return e / e.sum(cell.axis, keepdims=True)

    if operation.kind == "output_layer":
        samples, features, classes = shape
        return {
            "x": normal(0, (samples, features)) / 2,
            "weights": normal(1, (classes, features)) / (2 * math.sqrt(features)),
            "labels": labels(classes, (samples,)),
            "bias": normal(2, (classes,)),
        }

    def output() -> np.ndarray:
        if operation.kind == "rows":
            y = probabilities(0)
            return {"softmax": y, "log_softmax": np.log(y)}[operation.stem].astype(cell.dtype)
        y = np.tanh(normal(0))
        return abs(y) if operation.stem == "sigmoid" else y

    arrays = {}
    for operand in operation.operands:
        match operand:
            case Operand(required=False):
                pass
            case Operand(holds="outputs"):
                arrays["x"] = output()
            case Operand(relation="lead"):
                arrays["x"] = normal(0, lead_shape(cell))
            case Operand(relation="channels" | "along_axis"):
                arrays[operand.name] = np.linspace(0.1, 0.3, shape[-1]).astype(cell.dtype)
            case Operand(relation="labels") if option == "probabilities":
                arrays[operand.name] = probabilities(2)
            case Operand(relation="labels"):
                arrays["labels"] = labels(shape[1], (shape[0], *shape[2:]))
            case Operand(relation="same"):
                arrays[operand.name] = (normal(2, dtype=single) > 0).astype(single)
            case _:
                arrays[operand.name] = normal(2 if operand.relation == "mutual" else 1)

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
    shape = lead_shape(cell) if cell.operation.results[-1].shape == "full" else cell.shape
    widens = cell.family == "losses" and cell.dtype in HALVES
    spare = filled(shape, "float32" if widens else cell.dtype)
    return {"out": x if cell.style == "in place" else spare, "tmp": spare}
