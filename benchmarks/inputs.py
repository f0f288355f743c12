"""A cell's arguments, under the names that the spellings use. Every process makes the same ones."""

import math
from functools import cache
from typing import Any

import ml_dtypes  # noqa: F401  It teaches NumPy the name "bfloat16".
import numpy as np

import cyact
from cyact._spec import Operand

from .cell import HALVES, RATE, Cell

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
        classes_of = labels(classes, (samples,))
        if option == "half ignored":
            classes_of[normal(3, (samples,)) > np.median(normal(3, (samples,)))] = -100
        return {
            "x": normal(0, (samples, features)) / 2,
            "weights": normal(1, (classes, features)) / (2 * math.sqrt(features)),
            "labels": classes_of,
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
            case Operand(relation="along_axis", holds="parameters") | Operand(relation="channels"):
                low = 0.9 if operand.name == "weight" else 0.1
                arrays[operand.name] = np.linspace(low, low + 0.2, shape[cell.axis]).astype(
                    cell.dtype
                )
            case Operand(required=False):
                pass
            case Operand(holds="outputs"):
                arrays["x"] = output()
            case Operand(relation="lead"):
                arrays["x"] = normal(0, lead_shape(cell))
            case Operand(relation="labels") if option == "probabilities":
                arrays[operand.name] = probabilities(2)
            case Operand(relation="labels"):
                arrays["labels"] = labels(shape[1], (shape[0], *shape[2:]))
            case Operand(holds="probabilities"):
                arrays[operand.name] = (normal(2, dtype=single) > 0).astype(single)
            case Operand(holds="counts"):
                arrays[operand.name] = abs(normal(2, dtype=single)).round()
            case Operand(relation="same"):
                arrays[operand.name] = normal(2, dtype=single)
            case _:
                arrays[operand.name] = normal(2 if operand.relation == "mutual" else 1)

    if option == "mask":
        arrays["where"] = normal(3) > -1
        arrays["where"][..., 0] = True
    elif option == "causal":
        arrays["where"] = np.tri(shape[-1], dtype=bool)
    elif option == "bias":  # One for each pair of positions, shared by the heads.
        arrays["bias"] = normal(3, shape[-2:])
    elif option == "row temperature":
        arrays["temperature"] = 0.5 + abs(normal(3, (*shape[:-1], 1)))
    elif option in ("sample_weight", "class_weight"):
        arrays[option] = abs(normal(3, (shape[option == "class_weight"],)))
    if cell.layout == "shared grad":  # It broadcasts along the middle axis.
        return arrays | {"grad": arrays["grad"][:, :1].copy()}
    return {name: lay_out(array, cell.layout) for name, array in arrays.items()}


def peer_arguments(cell: Cell) -> dict[str, np.ndarray]:
    """Those, and what a peer's forward pass would have saved, though cyact does without it."""
    arrays = arguments(cell)
    x = arrays["x"]
    if cell.family == "dropout" and not cell.is_random:
        arrays["kept"] = cyact.dropout(np.ones(x.shape, "float32"), RATE, seed=0) != 0
    if cell.family == "norms" and cell.form == "backward":
        wide = x.astype("float32" if cell.dtype in HALVES else cell.dtype, copy=False)
        if cell.stem == "layer_norm":
            arrays["centre"] = wide.mean(cell.axis, keepdims=True)
            wide = wide - arrays["centre"]
        eps = cell.operation.parameters[0].default
        arrays["scale"] = (np.square(wide).mean(cell.axis, keepdims=True) + eps) ** -0.5
    if cell.axis != -1:  # Peers broadcast.
        along = {each.name for each in cell.operation.operands if each.relation == "along_axis"}
        arrays |= {name: arrays[name][:, None] for name in along & arrays.keys()}
    return arrays


def lay_out(array: np.ndarray, layout: str) -> Any:
    if layout == "Fortran":
        return np.asfortranarray(array)
    if layout == "every other":
        return np.repeat(array, 2, axis=-1)[..., ::2]
    if layout == "half rows":
        return np.concatenate([array, array], axis=-1)[..., : array.shape[-1]]
    if layout == "list":
        return list(array)
    return array.item() if layout == "scalar" else array


def buffers(cell: Cell, x: Any, filled: Any = np.ones) -> dict[str, Any]:
    """`out`, and `tmp` for the steps before the last. Their pages are touched beforehand."""
    if cell.style == "allocating":
        return {}
    shape = lead_shape(cell) if cell.operation.results[-1].shape == "full" else cell.shape
    widens = cell.family == "losses" and cell.dtype in HALVES
    spare = filled(shape, "float32" if widens else cell.dtype)
    return {"out": x if cell.style == "in place" else spare, "tmp": spare}
