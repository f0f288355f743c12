"""The project's speed targets, each judged from the cells that bear on it."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from statistics import geometric_mean
from typing import NamedTuple

from .cell import Cell, Result
from .suites import FLOATS

Chosen = Callable[[Cell], bool]
Figure = Callable[[Result], float | None]


def both(first: Chosen, second: Chosen) -> Chosen:
    return lambda cell: first(cell) and second(cell)


def suite(*names: str) -> Chosen:
    return lambda cell: cell.suite in names


def having(**fields: object) -> Chosen:
    return lambda cell: all(getattr(cell, name) == value for name, value in fields.items())


def is_activation(cell: Cell) -> bool:
    return cell.family == "activations"


def long_rows(cell: Cell) -> bool:
    return cell.suite == "softmax" and cell.shape[1] >= 1000


GROUPS: dict[str, Chosen] = {
    "Activations forward": having(suite="common", form="forward"),
    "Activations backward": having(suite="common", form="backward"),
    "Softmax and losses": suite("softmax", "losses"),
}
SETTINGS: dict[str, Chosen] = {
    "float32, one thread": having(dtype="float32", threads=1),
    "float64, one thread": having(dtype="float64", threads=1),
    "float32, all threads": lambda c: c.dtype == "float32" and c.threads > 1,
}


class Target(NamedTuple):
    """A bound on the worst cell's figure, or on the geometric mean."""

    what: str
    chosen: Chosen
    figure: Figure
    at_least: float | None = None
    at_most: float | None = None
    mean: bool = False
    by_function: bool = False  # In the mean each function weighs the same, and not each cell.
    unit: str = "×"
    excused: Callable[[Result], bool] = lambda result: False

    def holds(self, figure: float) -> bool:
        return figure >= self.at_least if self.at_most is None else figure <= self.at_most


def ratio(result: Result) -> float | None:
    return result.ratio


def over(role: str) -> Figure:
    return lambda result: result.over(role)


def extra_mib(result: Result) -> float | None:
    return result.extra_mib.get("cyact")


def extra_nanoseconds(result: Result) -> float:
    return 1e9 * (result.seconds["cyact"] - result.seconds["kernel"]) / (result.cell.elements / 16)


def near_floor(result: Result, factor: float) -> bool:
    return "floor" in result.seconds and result.over("floor") <= factor


def targets() -> Iterator[Target]:
    yield Target(
        "What networks spend their time in, each function weighing the same",
        suite("networks"), ratio, 1.2, mean=True, by_function=True,
    )  # fmt: skip
    for group, in_group in GROUPS.items():
        for setting, in_setting in SETTINGS.items():
            yield Target(f"{group}, {setting}", both(in_group, in_setting), ratio, 2, mean=True)
    yield Target(
        "Every cell (within 5% is a tie if it is within 1.25× of the floor)",
        having(), ratio, 1, excused=lambda r: r.ratio >= 0.95 and near_floor(r, 1.25),
    )  # fmt: skip

    core = both(suite("common", "softmax"), SETTINGS["float32, one thread"])
    what = "Common activations, softmax and cross-entropy, float32, one thread"
    yield Target(what, core, ratio, 1.5, mean=True)
    yield Target(what, core, ratio, 0.9)
    at_1e5 = both(suite("common", "others"), having(size="1e5"))
    yield Target("Every activation at 10⁵ elements", at_1e5, ratio, 1)
    yield Target(
        "`gated` (or within 1.15× of the floor)",
        having(suite="gates", function="gated"),
        ratio, 1.5, excused=lambda r: near_floor(r, 1.15),
    )  # fmt: skip

    with_gradient = both(GROUPS["Softmax and losses"], having(form="and_gradient"))
    family = both(suite("softmax"), lambda c: c.family == "softmax")
    for what, chosen, goal in (
        ("Loss with gradient", with_gradient, 2.5),
        ("Softmax family, short rows", both(family, lambda c: c.shape[-1] < 16), 2),
        ("Softmax family, middle axis", both(family, lambda c: len(c.shape) == 3), 2),
        ("`softmax`, long rows", both(having(function="softmax"), long_rows), 1.2),
    ):
        for dtype in FLOATS:
            typed = both(chosen, having(dtype=dtype))
            yield Target(f"{what}, {dtype}", typed, ratio, goal, mean=True)

    streaming = both(suite("large"), lambda c: c.function in ("sigmoid", "tanh", "swish"))
    small, own_loop = having(size="32x64x10"), having(option="own loop")
    layers = both(suite("output"), lambda c: not small(c))
    for what, chosen, role, goal in (
        ("Masks, weights and smoothing, over the plain call", suite("options"), "plain", 2),
        ("Sigmoid, tanh and swish from 10⁷ elements, over the floor", streaming, "floor", 1.25),
        ("An activation on 50 elements, over `np.tanh`", is_activation, "np.tanh", 1),
        ("Any other call on 50 elements, over it", lambda c: not is_activation(c), "np.tanh", 1),
        ("Any call, over the NumPy one-liner", having(), "NumPy", 1),
        ("Awkward data, over ordinary data", suite("awkward"), "ordinary", 1.5),
        ("Ten times the elements, over the time before", suite("large"), "a tenth", 12),
        ("All threads between matrix products, over one", suite("threading"), "one thread", 1.05),
        ("`output_gradients`, over its three products", layers, "products", 1.2),
        ("A Cython loop over `cyact.scalar`, over the kernel", own_loop, "kernel", 1.3),
        ("An array in Numba, over the Python call", suite("numba"), "Python call", 1.1),
        ("A scalar loop in Numba, over the same with `math`", suite("numba"), "math", 1),
    ):
        yield Target(what, chosen, over(role), at_most=goal)
    yield Target(
        "A small `output_gradients`, NumPy's time over ours (or within 1.5× of the products)",
        small, lambda r: r.over("NumPy") and 1 / r.over("NumPy"), 3,
        excused=lambda r: r.over("products") <= 1.5,
    )  # fmt: skip
    yield Target(
        "A kernel call on 16 elements, beyond their share of a long run",
        having(option="calls on 16"), extra_nanoseconds, at_most=50, unit=" ns",
    )  # fmt: skip
    yield Target("`output_gradients`, extra memory", layers, extra_mib, at_most=96, unit=" MiB")
    arrays = suite("common", "others", "gates", "softmax", "losses", "half", "styles", "large")
    yield Target("Any other large call, extra memory", arrays, extra_mib, at_most=4, unit=" MiB")


def mean(target: Target, measured: list[tuple[float, Result]]) -> float:
    groups = defaultdict(list)
    for figure, result in measured:
        groups[result.cell.function if target.by_function else None].append(figure)
    return geometric_mean(map(geometric_mean, groups.values()))


def verdict(target: Target, results: list[Result]) -> list[str]:
    """A row of the table: what, goal, figure, met, worst cell."""
    bound = f"≥ {target.at_least}" if target.at_most is None else f"≤ {target.at_most}"
    goal = f"{'mean' if target.mean else 'each'} {bound}{target.unit}"
    measured = [(target.figure(r), r) for r in results if target.chosen(r.cell)]
    measured = [(figure, result) for figure, result in measured if figure is not None]
    if not measured:
        return [target.what, goal, "", "not measured", ""]
    short = [(f, r) for f, r in measured if not (target.holds(f) or target.excused(r))]
    worst, result = (min if target.at_most is None else max)(short or measured, key=lambda m: m[0])
    figure = mean(target, measured) if target.mean else worst
    met = target.holds(figure) if target.mean else not short
    where = f"{result.cell} ({worst:.2f}{target.unit})" if target.mean else str(result.cell)
    cells = f"{len(short)} of {len(measured)} short; worst: {where}"
    return [target.what, goal, f"{figure:.2f}{target.unit}", "yes" if met else "**no**", cells]
