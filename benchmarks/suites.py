"""Which cells there are, and who is timed in each."""

import random
from collections.abc import Callable, Iterable, Iterator
from itertools import product
from typing import Any, NamedTuple

from cyact._spec import ACTIVATIONS, FROM_OUTPUT, LOSSES, OPERATIONS, OperationSpec, export_of

from .cell import HALVES, LARGE, Cell

Contestants = dict[str, tuple[str, Cell]]  # For each role, a module in libraries/ and its cell.
PEER_MODULES = {
    "NumPy": "with_numpy",
    "PyTorch": "with_torch",
    "JAX": "with_jax",
    "ONNX Runtime": "with_onnx",
    "XNNPACK": "with_xnnpack",
}
PEER_OF = {"PyTorch chunked": "PyTorch", "torch.compile": "PyTorch"}


def declared(chosen: Callable[[OperationSpec], Any]) -> list[str]:
    return [name for name, operation in OPERATIONS.items() if chosen(operation)]


def family(*names: str) -> list[str]:
    return declared(lambda operation: operation.family in names)


def forms(stems: Iterable[str], suffixes: Iterable[str] = ("", "_backward")) -> list[str]:
    return [stem + suffix for stem, suffix in product(stems, suffixes)]


# What networks use. No other function enters a mean that the page shows.
NETWORKS = {
    "Activations": ["relu", "sigmoid", "tanh", "swish", "gelu", "gelu_tanh"],
    "Their backward passes": forms(["relu", "swish", "gelu"], ["_backward"]),
    "Gates and bias": forms(["gated", "biased"]),
    "Softmax": [*forms(["softmax"]), "log_softmax"],
    "Norms": family("norms"),
    "Dropout": family("dropout"),
    "Losses with gradients": forms(
        ["cross_entropy", "logistic_loss", "squared_error", "kl_divergence"], ["_and_gradient"]
    ),
}
IN_NETWORKS = [name for names in NETWORKS.values() for name in names]
NETWORK_SIZES = ["130x768", "1e3x100", "1e3x1e3", "2e3x4e3"]

EVERY = [row.name for row in ACTIVATIONS]
COMMON = [*NETWORKS["Activations"], "leaky_relu", "elu", "softplus", "mish"]
CLASS_LOSSES = [loss.name for loss in LOSSES if loss.has_classes]
ELEMENT_LOSSES = [loss.name for loss in LOSSES if not loss.has_classes]
WITH_GRADIENT, WITHOUT = ["_and_gradient"], ["", "_gradient_and_hessian"]
ROW_FUNCTIONS = family("softmax") + forms(CLASS_LOSSES, WITH_GRADIENT)
ROW_WISE = ["softmax", "log_softmax", "cross_entropy_and_gradient"]
LAYERS = family("norms", "dropout")
CHAINS = {"relu": "then sigmoid and relu", "gelu": "then softmax and gelu_backward"}

FLOATS = ["float32", "float64"]
ALL = 0  # Stands for all threads.
SINGLE, DOUBLE, THREADED = [("float32", 1)], [("float64", 1)], [("float32", ALL)]
ONE_THREAD = SINGLE + DOUBLE
HALF = [(dtype, 1) for dtype in HALVES]


def grid(functions: Any, sizes: Any, settings: Any = SINGLE, **more: Any) -> list[Cell]:
    """Every combination. Anything but a list stands for a list of one."""
    choices = {"function": functions, "setting": settings, **more, "size": sizes}
    cells = []
    for values in product(*(c if isinstance(c, list) else [c] for c in choices.values())):
        fields = dict(zip(choices, values, strict=True))
        fields["dtype"], fields["threads"] = fields.pop("setting")
        cell = Cell(**fields)
        if cell.family == "bias" and not cell.option:
            cell = cell._replace(option="gelu")
        cells.append(cell if cell.takes_out else cell._replace(style="allocating"))
    return cells


def from_cython() -> list[Cell]:
    """Every kernel but those of the rarer activations, which share their callers' code."""
    names = declared(lambda o: o.exported and (o.family != "activations" or o.name in IN_NETWORKS))
    by_rows = [name for name in names if export_of(OPERATIONS[name]).by_rows]
    flat = [name for name in names if name not in by_rows]
    cells = grid(flat, ["50", "1e5"]) + grid(by_rows, ["5x10", "130x768"])
    return [cell._replace(style="allocating") for cell in cells]


def with_peers(cell: Cell, floor_from: float = LARGE) -> Contestants:
    roles = {"cyact": ("ours", cell)} | {peer: (m, cell) for peer, m in PEER_MODULES.items()}
    if cell.nominal_elements >= floor_from and cell.layout == "C" and "float" in cell.dtype:
        roles["floor"] = "floor", cell
    return roles


def with_floor(cell: Cell) -> Contestants:
    return with_peers(cell, floor_from=9e4)


def with_tanh(cell: Cell) -> Contestants:
    tanh = Cell("tanh", cell.size, cell.dtype, style=cell.style, shape=cell.shape)
    return with_peers(cell) | {"np.tanh": ("with_numpy", tanh)}


def with_variant(role: str, **changes: Any) -> Callable[[Cell], Contestants]:
    """The peers, and cyact itself on a changed cell."""
    return lambda cell: with_peers(cell, float("inf")) | {role: ("ours", cell._replace(**changes))}


def with_activation(cell: Cell) -> Contestants:
    alone = cell._replace(function=cell.option + cell.operation.suffix, option="", axis=-1)
    return with_peers(cell) | {"activation alone": ("ours", alone)}


def with_tenth(cell: Cell) -> Contestants:
    tenth = cell._replace(shape=(cell.shape[0] // 10, *cell.shape[1:]))
    return with_peers(cell) | ({"a tenth": ("ours", tenth)} if cell.elements >= 1e8 else {})


def with_products(cell: Cell) -> Contestants:
    roles = {"cyact": ("ours", cell)}
    if cell.option == "half ignored":
        return roles | {"plain": ("ours", cell._replace(option=""))}
    if cell.option != "memory only":
        roles |= {peer: (PEER_MODULES[peer], cell) for peer in ("NumPy", "PyTorch", "JAX")}
        roles["products"] = "products", cell
    if cell.size == "8192x128x10000" and not cell.option:  # On the others it takes many seconds.
        roles["PyTorch chunked"] = "with_torch", cell._replace(option="chunked")
    return roles


def within(module: str, *roles: str) -> Callable[[Cell], Contestants]:
    """Roles that one module plays."""
    return lambda cell: {role: (module, cell._replace(role=role)) for role in ("cyact", *roles)}


def beside_python(module: str) -> Callable[[Cell], Contestants]:
    def contestants(cell: Cell) -> Contestants:
        others = {"Python call": ("ours", cell), "NumPy": ("with_numpy", cell)}
        return {"cyact": (module, cell)} | others

    return contestants


def in_programs(cell: Cell) -> Contestants:
    modules = {"cyact": "with_numpy", "torch.compile": "with_torch"} | PEER_MODULES
    roles = ("cyact", "NumPy", "PyTorch", "torch.compile", "JAX")
    return {role: (f"programs.{modules[role]}", cell._replace(role=role)) for role in roles}


class Suite(NamedTuple):
    title: str
    cells: list[Cell]
    contestants: Callable[[Cell], Contestants] = with_peers
    rounds: int = 4
    batch: float = 0.0005  # Seconds.
    patience: float = 0.05  # Seconds for each round, beyond which a cell has only three.
    peers_retire: bool = True
    exact: bool = False  # Its shapes are not drawn.


SUITES = {
    "networks": Suite(
        "The headline: what networks use, from 10⁵ elements",
        grid(IN_NETWORKS, NETWORK_SIZES) + grid(IN_NETWORKS, NETWORK_SIZES[2:], THREADED),
        with_floor,
    ),
    "overhead": Suite(
        "Calls on about 50 elements",
        grid(forms(EVERY) + family("gates", "bias", "softmax") + LAYERS, "5x10", style="allocating")
        + grid(forms(CLASS_LOSSES, WITHOUT + WITH_GRADIENT), "5x10", style="allocating")
        + grid(forms(ELEMENT_LOSSES, WITHOUT + WITH_GRADIENT), "50", style="allocating"),
        with_tanh,
    ),
    "activations": Suite(
        "Every activation",
        grid(forms(EVERY), "1e5", ONE_THREAD)
        + grid([name for name in EVERY if name not in IN_NETWORKS], "5e6", THREADED)
        + grid(forms(["linear", "leaky_relu", "relu6", "elu"], ["_backward"]), "5e6", THREADED)
        + grid(NETWORKS["Activations"], "1e4")
        + grid(NETWORKS["Activations"], "1e5", THREADED)
        + grid(forms(["relu", "gelu"]), "5e6", DOUBLE),
    ),
    "derivatives": Suite(
        "Derivatives, and backward passes from the output",
        grid(forms(EVERY, ["_derivative"]) + forms(FROM_OUTPUT, ["_backward_from_output"]), "1e5")
        + grid(forms(["linear", "relu", "gelu"], ["_derivative"]), "1e5", DOUBLE),
    ),
    "gates": Suite(
        "PReLU and the gates",
        grid(family("gates"), "100x1e3", ONE_THREAD)
        + grid(forms(["prelu", "glu"]), "4e3x1e3", THREADED)
        + grid("prelu", "4e3x1e3")
        + grid(forms(["glu"]), ["100x1e3", "4e3x1e3"], option="swiglu", style="allocating"),
    ),
    "bias": Suite(
        "A bias with its activation",
        grid(family("bias"), ["1e4x10", "130x768", "1e3x1e3"], option=["linear", "relu", "gelu"])
        + grid(family("bias"), "130x768", DOUBLE + HALF)
        + grid(family("bias"), "4x20x1e4", axis=1),
        with_activation,
    ),
    "layers": Suite(
        "The norms and dropout, at the sizes of well-known models",
        grid(LAYERS, ["1x576", "1x4096", "128x768", "2048x768", "4096x4096"])
        + grid(family("norms"), "4096x4096", THREADED)
        + grid(LAYERS, "128x768", DOUBLE + HALF)
        + grid(family("norms"), "8x96x784", axis=1),
        with_floor,
        exact=True,
    ),
    "softmax": Suite(
        "The softmax family, and losses over classes",
        grid(ROW_FUNCTIONS, ["5e4x2", "1e4x10", "100x1e3", "4x2.5e5"], ONE_THREAD)
        + grid(ROW_FUNCTIONS, ["100x1e3", "4x2.5e5"], THREADED)
        + grid(ROW_FUNCTIONS, "100x5e4")
        + grid(ROW_FUNCTIONS, "4x20x1e4", ONE_THREAD + THREADED, axis=1)
        + grid(forms(CLASS_LOSSES, WITHOUT), ["1e4x10", "100x1e3"], ONE_THREAD)
        + grid(family("norms"), ["1e4x10", "4x2.5e5"]),
        with_floor,
    ),
    "losses": Suite(
        "Element-wise losses",
        grid(forms(ELEMENT_LOSSES, WITH_GRADIENT), ["1e5", "4e6"], ONE_THREAD)
        + grid(forms(ELEMENT_LOSSES, WITHOUT), "1e5", ONE_THREAD),
        with_floor,
    ),
    "attention": Suite(
        "Attention's softmax",
        grid("softmax", ["1x512x512", "12x512x512"], option=["causal", "bias", "row temperature"]),
        with_variant("plain", option=""),
        exact=True,
    ),
    "options": Suite(
        "Masks, weights and smoothing",
        grid(
            "softmax",
            ["1e4x10", "100x1e3"],
            option=["mask", "temperature", "bias", "row temperature"],
        )
        + grid("softmax", "100x1e3", DOUBLE, option="mask")
        + grid("softmax", "12x200x200", ONE_THREAD, option="causal")
        + grid(
            "cross_entropy_and_gradient",
            ["1e4x10", "100x1e3"],
            option=["sample_weight", "class_weight", "smoothing", "probabilities"],
        )
        + grid("logistic_loss_and_gradient", "1e5", option="sample_weight")
        + grid("focal_loss_and_gradient", "1e5", option="gamma 1.5"),
        with_variant("plain", option=""),
    ),
    "half": Suite(
        "Half precision",
        grid(forms([*COMMON, "linear"]) + forms(ELEMENT_LOSSES, WITH_GRADIENT), "1e5", HALF)
        + grid(family("gates") + ROW_FUNCTIONS, "100x1e3", HALF)
        + grid(["relu", "gelu"], "5e6", [(dtype, ALL) for dtype in HALVES]),
    ),
    "styles": Suite(
        "Allocating, and in place",
        grid(NETWORKS["Activations"], "1e5", style=["allocating", "in place"])
        + grid(["relu", "gelu"], "5e6", style=["allocating", "in place"])
        + grid([*ROW_WISE[:2], "layer_norm"], "100x1e3", style="allocating")
        + grid(ROW_WISE[:2], "100x1e3", style="in place"),
    ),
    "chained": Suite(
        "Three chained calls that allocate, on 0.5 to 50 MiB",
        [
            cell
            for first, rest in CHAINS.items()
            for cell in grid(
                first,
                ["330x384", "1300x384", "5e3x384", "26e3x384"],
                option=rest,
                style="allocating",
            )
        ],
        with_variant("with out", style="out"),
        batch=0.002,
    ),
    "after": Suite(
        "Straight after a matrix product",
        grid("gelu", ["1400x1400", "2e3x2e3"], THREADED)
        + grid(["softmax", "layer_norm", "biased"], "2e3x1400", THREADED),
        within("after_product", "one thread", "product", "product after one thread"),
        batch=0.012,  # Long enough to hold the stalls that rival thread pools cause.
        patience=1,
    ),
    "layouts": Suite(
        "Layouts, integers, lists and scalars",
        grid(
            forms(["relu", "sigmoid", "gelu"]) + ROW_WISE + ["layer_norm", "dropout", "biased"],
            ["5x10", "300x300"],
            layout=["Fortran", "every other", "half rows"],
            style="allocating",
        )
        + grid(forms(["relu"]) + ROW_WISE[:1], "3e4x4", layout="half rows", style="allocating")
        + grid("relu_backward", "1e6x3x2", layout="shared grad", style="allocating")
        + grid([*COMMON, "softmax"], ["5x10", "300x300"], [("int64", 1)], style="allocating")
        + grid(["relu", "tanh"], "1e3", layout="list", style="allocating")
        + grid(COMMON, "1", DOUBLE, layout="scalar", style="allocating"),
    ),
    "awkward": Suite(
        "Awkward data",
        grid(forms(COMMON), "1e5", ONE_THREAD, data=["saturated", "subnormal", "NaN"])
        + grid(ROW_WISE, ["1e4x10", "100x1e3"], ONE_THREAD, data=["spread", "-inf"])
        + grid(family("norms"), "130x768", data=["subnormal", "NaN"])
        + grid(forms(["logistic_loss", "focal_loss"], WITH_GRADIENT), "1e5", data="saturated"),
        with_variant("ordinary", data="ordinary"),
        rounds=3,
    ),
    "large": Suite(
        "Beyond the caches",
        grid("sigmoid", "1e8", THREADED)
        + grid("softmax", ["1x1e7", "1e6x10", "3e4x1e3"], THREADED),
        with_tenth,
    ),
    "output": Suite(
        "The output layer, for samples × features × classes",
        grid(family("output_layer"), "32x64x10")
        + grid("output_gradients", ["8192x128x10000", "1024x768x50257"], THREADED)
        + grid("output_loss", "2048x768x50257", THREADED, option=["", "half ignored"])
        + grid("output_gradients", "1024x768x50257", THREADED, option="half ignored")
        + grid("output_gradients", "81920x128x10000", THREADED, option="memory only"),
        with_products,
        exact=True,
    ),
    "cython": Suite("Kernels from Cython", from_cython(), beside_python("from_cython")),
    "scalar": Suite(
        "Cython's calls on 16 elements, and its loops over cyact.scalar",
        grid(["relu", "sigmoid", "gelu"], "65536", ONE_THREAD, option=["calls on 16", "own loop"]),
        within("from_cython", "kernel"),
        exact=True,
    ),
    "numba": Suite(
        "Arrays in Numba",
        grid(
            declared(lambda o: o.in_numba and (o.family != "activations" or o.name in IN_NETWORKS)),
            ["5x10", "130x768"],
            style="allocating",
        ),
        beside_python("from_numba"),
    ),
    "loops": Suite(
        "Scalar loops in Numba",
        grid(["sigmoid", "tanh", "gelu"], "1e5", ONE_THREAD, option="own loop"),
        within("from_numba", "math"),
    ),
    "dask": Suite(
        "From Dask",
        grid(
            ["sigmoid", "gelu", "softmax", "layer_norm", "dropout", "biased", "huber_loss"],
            "4e3x1e3",
            THREADED,
            layout="row chunks",
        )
        + grid(["softmax", "layer_norm"], "4e3x1e3", THREADED, layout="split rows"),
        within("from_dask", "NumPy"),
        peers_retire=False,
    ),
    "programs": Suite(
        "Whole programs",
        grid("minilm", "16x128", THREADED)
        + grid("transformer", "16x128", THREADED)
        + grid("mlp", "512x784", THREADED),
        in_programs,
        rounds=5,
        batch=0.01,
        patience=5,
        peers_retire=False,
        exact=True,
    ),
    "sweep": Suite(
        "Every activation at every size",
        grid(
            forms(EVERY, ["", "_derivative", "_backward"]),
            ["50", "1e4", "1e5", "5e6"],
            [*ONE_THREAD, *THREADED, ("float64", ALL)],
        )
        + grid(forms(EVERY), "1e5", HALF),
    ),
}
DEFAULT = [name for name in SUITES if name != "sweep"]


def draw(nominal: str, seed: int, threads: int) -> int:
    """Lengthen a side by up to 15%. In one run, one nominal length is always drawn the same."""
    length = int(float(nominal) * random.Random(f"{seed} {nominal}").uniform(1, 1.15))
    # JAX can be ten times slower on a long side that its threads cannot share equally.
    return length + -length % threads if length >= 1000 else length


def cells_of(name: str, seed: int, all_threads: int) -> Iterator[Cell]:
    suite = SUITES[name]
    for cell in suite.cells:
        sides = cell.size.split("x")
        shape = tuple(int(side) if suite.exact else draw(side, seed, all_threads) for side in sides)
        yield cell._replace(suite=name, shape=shape, threads=cell.threads or all_threads)
