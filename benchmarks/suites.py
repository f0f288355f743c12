"""Which cells there are, and who is timed in each."""

import random
from collections.abc import Callable, Iterable, Iterator
from itertools import product
from typing import Any, NamedTuple

from cyact._spec import ACTIVATIONS, FROM_OUTPUT, OPERATIONS, OperationSpec

from .cell import ATTENTION, HALVES, LARGE, Cell

Contestants = dict[str, tuple[str, Cell]]  # For each role, a module in libraries/ and its cell.
PEER_MODULES = {
    "NumPy": "with_numpy",
    "PyTorch": "with_torch",
    "JAX": "with_jax",
    "ONNX Runtime": "with_onnx",
    "XNNPACK": "with_xnnpack",
}


def declared(chosen: Callable[[OperationSpec], bool]) -> list[str]:
    return [name for name, operation in OPERATIONS.items() if chosen(operation)]


def has_classes(operation: OperationSpec) -> bool:
    return any(operand.relation == "labels" for operand in operation.operands)


EVERY = [row.name for row in ACTIVATIONS]
COMMON = [
    "relu", "leaky_relu", "sigmoid", "tanh", "elu", "swish", "gelu", "gelu_tanh", "softplus", "mish"
]  # fmt: skip
OTHERS = [name for name in EVERY if name not in COMMON]
GATES = declared(lambda operation: operation.family == "gates")
ROW_FUNCTIONS = declared(lambda operation: operation.kind == "rows")
CLASS_LOSSES = declared(lambda operation: operation.kind == "loss" and has_classes(operation))
ELEMENT_LOSSES = declared(lambda operation: operation.kind == "loss" and not has_classes(operation))
SIZES = ["50", "1e4", "1e5", "5e6"]
ROWS = ["5x10", "5e4x2", "1e4x10", "1e3x100", "100x1e3", "100x5e4", "4x2.5e5", "4x20x1e4"]
FLOATS = ["float32", "float64"]
ALL = 0  # Stands for all threads.
SETTINGS = [("float32", 1), ("float64", 1), ("float32", ALL)]


def forms(stems: Iterable[str], suffixes: Iterable[str] = ("", "_backward")) -> list[str]:
    return [stem + suffix for stem, suffix in product(stems, suffixes)]


def with_gradient(losses: Iterable[str]) -> list[str]:
    return [name for name in losses if OPERATIONS[name].suffix == "_and_gradient"]


def grid(functions: Any, sizes: Any, settings: Any = SETTINGS[:1], **more: Any) -> list[Cell]:
    """Every combination. A word stands for a list of one."""
    choices = {"function": functions, "setting": settings, **more, "size": sizes}
    cells = []
    for values in product(*([c] if isinstance(c, str) else c for c in choices.values())):
        fields = dict(zip(choices, values, strict=True))
        fields["dtype"], fields["threads"] = fields.pop("setting")
        cell = Cell(**fields)
        cells.append(cell if cell.takes_out else cell._replace(style="allocating"))
    return cells


def with_peers(cell: Cell) -> Contestants:
    roles = {"cyact": ("ours", cell)} | {peer: (m, cell) for peer, m in PEER_MODULES.items()}
    if cell.elements >= LARGE and cell.layout == "C" and "float" in cell.dtype:
        roles["floor"] = "floor", cell
    if cell.size in ("50", "5x10") and cell.layout == "C":
        roles["np.tanh"] = "with_numpy", cell._replace(function="tanh")
    return roles


def with_variant(role: str, **changes: Any) -> Callable[[Cell], Contestants]:
    """The peers, and cyact itself on a changed cell."""
    return lambda cell: with_peers(cell) | {role: ("ours", cell._replace(**changes))}


def with_tenth(cell: Cell) -> Contestants:
    tenth = cell._replace(shape=(cell.shape[0] // 10, *cell.shape[1:]))
    return with_peers(cell) | ({"a tenth": ("ours", tenth)} if cell.elements >= 1e8 else {})


def with_products(cell: Cell) -> Contestants:
    if cell.option == "memory only":
        return {"cyact": ("ours", cell)}
    roles = with_peers(cell) | {"products": ("products", cell)}
    roles.pop("floor", None)
    roles.pop("ONNX Runtime")
    return roles | {"PyTorch chunked": ("with_torch", cell._replace(option="chunked"))}


def within(module: str, *roles: str) -> Callable[[Cell], Contestants]:
    """Roles that one module plays."""
    return lambda cell: {role: (module, cell._replace(role=role)) for role in ("cyact", *roles)}


class Suite(NamedTuple):
    title: str
    cells: list[Cell]
    contestants: Callable[[Cell], Contestants] = with_peers
    yardstick: str = "floor"  # The one that the report shows beside each ratio.
    pivot: bool = True  # The report has a row for each function, or else one for each cell.
    rounds: int = 4
    batch: float = 0.0007  # Seconds.
    exact: bool = False  # Its shapes are not drawn.


ONE_THREAD = SETTINGS[:2]
HALF = [(dtype, 1) for dtype in HALVES]
ROW_WISE = ["softmax", "log_softmax", "cross_entropy_and_gradient"]
CROSS_ENTROPY_OPTIONS = ["sample_weight", "class_weight", "smoothing", "probabilities"]

SUITES = {
    "networks": Suite(
        "What networks spend their time in",
        grid(["gelu", "gelu_tanh", "swish", "sigmoid", "tanh"], ["1e5", "1e6"])
        + grid(
            ["softmax", "log_softmax", "softmax_backward"],
            ["1e3x100", "1e4x100", "60x1700", "600x1700"],
        ),
    ),
    "common": Suite("The common activations", grid(forms(COMMON), SIZES, SETTINGS)),
    "others": Suite(
        "The other activations",
        grid(forms(OTHERS), ["50", "1e5"], ONE_THREAD) + grid(forms(OTHERS), "5e6", SETTINGS[2:]),
    ),
    "derivatives": Suite(
        "Derivatives, and backward passes from the output",
        grid(forms(EVERY, ["_derivative"]), "1e5", SETTINGS)
        + grid(forms(FROM_OUTPUT, ["_backward_from_output"]), "1e5", SETTINGS),
    ),
    "gates": Suite("PReLU and the gates", grid(GATES, ["5x10", "100x1e3", "5e3x1e3"], SETTINGS)),
    "softmax": Suite(
        "The softmax family and cross-entropy",
        grid(ROW_FUNCTIONS + CLASS_LOSSES, ROWS, SETTINGS),
    ),
    "losses": Suite("Element-wise losses", grid(ELEMENT_LOSSES, SIZES, SETTINGS)),
    "options": Suite(
        "Masks, weights and smoothing",
        grid("softmax", ["1e4x10", "100x1e3"], ONE_THREAD, option=["mask", "temperature"])
        + grid("softmax", ATTENTION, ONE_THREAD, option="causal")
        + grid(ROW_WISE[2], ["1e4x10", "100x1e3"], ONE_THREAD, option=CROSS_ENTROPY_OPTIONS)
        + grid("logistic_loss_and_gradient", "1e5", ONE_THREAD, option="sample_weight"),
        with_variant("plain", option=""),
        yardstick="plain",
    ),
    "half": Suite(
        "Half precision",
        grid(forms(EVERY) + with_gradient(ELEMENT_LOSSES), "1e5", HALF)
        + grid(GATES + ROW_FUNCTIONS + with_gradient(CLASS_LOSSES), "100x1e3", HALF)
        + grid(["relu", "sigmoid", "gelu"], "5e6", [(dtype, ALL) for dtype in HALVES]),
    ),
    "styles": Suite(
        "Allocating, and in place",
        grid(COMMON, ["50", "1e5", "5e6"], style="allocating")
        + grid(COMMON, ["1e5", "5e6"], style="in place")
        + grid(forms(COMMON, ["_backward"]), ["50", "1e5"], style="allocating")
        + grid(ROW_WISE, "100x1e3", style="allocating")
        + grid(ROW_WISE[:2], "100x1e3", style="in place"),
    ),
    "layouts": Suite(
        "Layouts, integers and scalars, allocating",
        grid(
            forms(["relu", "sigmoid", "tanh", "gelu"]) + ROW_WISE,
            ["5x10", "300x300"],
            layout=["Fortran", "every other", "half rows"],
            style="allocating",
        )
        + grid([*COMMON, "softmax"], ["5x10", "300x300"], [("int64", 1)], style="allocating")
        + grid(COMMON, "1", SETTINGS[1:2], layout="scalar", style="allocating"),
        yardstick="NumPy",
    ),
    "awkward": Suite(
        "Awkward data",
        grid(forms(COMMON), "1e5", ONE_THREAD, data=["saturated", "subnormal", "NaN"])
        + grid(ROW_WISE, ["1e4x10", "100x1e3"], ONE_THREAD, data=["spread", "-inf"])
        + grid("logistic_loss_and_gradient", "1e5", ONE_THREAD, data="saturated"),
        with_variant("ordinary", data="ordinary"),
        yardstick="ordinary",
        rounds=3,
    ),
    "large": Suite(
        "Beyond the caches",
        grid(["relu", "sigmoid", "tanh", "swish"], ["1e7", "1e8"], SETTINGS[2:])
        + grid("swish_backward", "1e7", SETTINGS[2:])
        + grid("softmax", ["1x1e7", "1e6x10", "1e5x1e3"], SETTINGS[2:]),
        with_tenth,
        pivot=False,
    ),
    "threading": Suite(
        "Between matrix products",
        grid(["relu", "sigmoid", "gelu"], ["256x512", "1024x1024"], SETTINGS[2:]),
        within("between_products", "one thread"),
        pivot=False,
        rounds=12,
        batch=0.028,  # Long enough to hold the stalls that rival thread pools cause.
        exact=True,
    ),
    "output": Suite(
        "The output layer, for samples × features × classes",
        grid("output_gradients", "32x64x10")
        + grid("output_gradients", ["8192x128x10000", "1024x768x50257"], SETTINGS[2:])
        + grid(
            "output_gradients",
            ["81920x128x10000", "10240x768x50257"],
            SETTINGS[2:],
            option="memory only",
        ),
        with_products,
        pivot=False,
        exact=True,
    ),
    "cython": Suite(
        "From Cython",
        grid(["relu", "sigmoid", "gelu"], "65536", ONE_THREAD, option=["calls on 16", "own loop"]),
        within("from_cython", "kernel"),
        pivot=False,
        exact=True,
    ),
    "numba": Suite(
        "From Numba",
        grid(["sigmoid", "tanh", "gelu"], "1e5", ONE_THREAD, option=["array", "scalar loop"])
        + grid("softmax", "100x1e3", option="array"),
        lambda cell: within("from_numba", "Python call" if cell.option == "array" else "math")(
            cell
        ),
        pivot=False,
    ),
    "dask": Suite(
        "From Dask",
        grid(["sigmoid", "gelu", "softmax"], "1e4x1e3", SETTINGS[2:], style="allocating"),
        within("from_dask", "NumPy"),
        pivot=False,
    ),
    "programs": Suite(
        "Programs: an MLP's training steps, and GPT-2 on a context of tokens",
        grid("mlp", "50", style="allocating")
        + grid("gpt2", "256", SETTINGS[2:], style="allocating"),
        within("programs", "NumPy"),
        pivot=False,
        exact=True,
    ),
    "sweep": Suite(
        "Every activation at every size",
        grid(forms(EVERY, ["", "_derivative", "_backward"]), SIZES, [*SETTINGS, ("float64", ALL)]),
    ),
}
DEFAULT = [name for name in SUITES if name != "sweep"]


def draw(nominal: str, seed: int, threads: int) -> int:
    """Lengthen a side by up to 15%. In one run, one nominal length is always drawn the same."""
    length = int(float(nominal) * random.Random(f"{seed} {nominal}").uniform(1, 1.15))
    # JAX can be ten times slower on a long side that its threads cannot share equally.
    return length + -length % threads if length >= 10_000 else length


def cells_of(name: str, seed: int, all_threads: int) -> Iterator[Cell]:
    suite = SUITES[name]
    for cell in suite.cells:
        sides = cell.size.split("x")
        shape = tuple(int(side) if suite.exact else draw(side, seed, all_threads) for side in sides)
        yield cell._replace(suite=name, shape=shape, threads=cell.threads or all_threads)
