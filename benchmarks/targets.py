"""The project's speed targets, each judged from the cells that bear on it."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from .cell import LARGE, Cell, Result
from .selection import RIVALS, Chosen, Figure, mean, measured, next_product, over, ratio, where
from .suites import COMMON, FLOATS, NETWORKS


class Target(NamedTuple):
    """A bound on the worst cell's figure, or on the mean."""

    what: str
    chosen: Chosen
    figure: Figure
    at_least: float | None = None
    at_most: float | None = None
    mean: bool = False
    unit: str = "×"
    excused: Callable[[Result], bool] = lambda result: False

    def holds(self, figure: float) -> bool:
        return figure >= self.at_least if self.at_most is None else figure <= self.at_most


def extra_mib(result: Result) -> float | None:
    return result.extra_mib.get("cyact")


def extra_nanoseconds(result: Result) -> float:
    return 1e9 * (result.seconds["cyact"] - result.seconds["kernel"]) / (result.cell.elements / 16)


def near_floor(result: Result) -> bool:
    return "floor" in result.seconds and result.over("floor") <= 1.25


def one_row(cell: Cell) -> bool:
    return cell.shape[0] == 1


def long_rows(cell: Cell) -> bool:
    return cell.shape[cell.axis] >= 1000


def against_peers() -> Iterator[Target]:
    def each(what: str, chosen: Chosen, goal: float) -> Target:
        return Target(
            f"{what} (or within 1.25× of the floor)", chosen, ratio, goal, excused=near_floor
        )

    yield Target("The headline", where(suite="networks"), ratio, 2, mean=True)
    for group, names in NETWORKS.items():
        yield each(f"The headline's cells: {group}", where(suite="networks", function=names), 2)
    yield Target(
        "Every cell (within 5% is a tie if it is within 1.25× of the floor)",
        where(), ratio, 1, excused=lambda r: r.ratio >= 0.95 and near_floor(r),
    )  # fmt: skip
    yield Target("Any call, over the NumPy one-liner", where(), over("NumPy"), at_most=1)
    for name in ("cython", "numba", "dask"):
        yield Target(f"The same in {name.title()}", where(suite=name), over("NumPy"), at_most=1)
    for dtype in FLOATS:
        common = where(suite="activations", stem=COMMON, size="1e5", dtype=dtype, threads=1)
        yield Target(f"Common activations at 10⁵, {dtype}", common, ratio, 2, mean=True)
        rows = where(suite="softmax", family="softmax", dtype=dtype)
        for what, chosen, goal in (
            ("Softmax family, short rows", where(rows, size=["5e4x2", "1e4x10"]), 2),
            ("Softmax family, middle axis", where(rows, axis=1), 2),
            ("`softmax`, long rows", where(rows, long_rows, function="softmax"), 1.2),
        ):
            yield Target(f"{what}, {dtype}", chosen, ratio, goal, mean=True)
        losses = where(suite=["softmax", "losses"], form="and_gradient", dtype=dtype)
        yield each(f"Each loss with its gradient, {dtype}", losses, 2.5)

    single = where(suite="layers", dtype="float32", axis=-1)
    yield each("The norms, both ways", where(single, family="norms"), 2)
    yield Target("`dropout`", where(single, function="dropout"), ratio, 8)
    yield Target("The norms and dropout on one row", where(single, one_row), ratio, 5)
    others = where(lambda cell: not single(cell), suite="layers")
    yield Target("The same in float64, half precision or along a middle axis", others, ratio, 1)
    programs = where(suite="programs")
    for what, peers, goal in (("PyTorch's and JAX's", RIVALS, 2), ("NumPy's", ("NumPy",), 4)):
        what = f"Programs outside products: {what} time over ours"
        yield Target(what, programs, lambda r, peers=peers: r.outside_ratio(*peers), goal)


def against_yardsticks() -> Iterator[Target]:
    small, activations = where(suite="overhead"), where(family="activations")
    scoring = where(option=["bias", "row temperature"])
    layers = where(lambda cell: cell.elements >= LARGE, suite="output")
    for what, chosen, role, goal in (
        ("A causal mask at 512 × 512", where(suite="attention", option="causal"), "plain", 1),
        ("`bias=`, or a temperature for each row", scoring, "plain", 1.2),
        ("Any mask, weights or smoothing", where(suite="options"), "plain", 2),
        ("`biased`", where(function="biased"), "activation alone", 1.15),
        ("Three chained calls that allocate", where(suite="chained"), "with out", 1.2),
        ("All threads straight after a product", where(suite="after"), "one thread", 0.7),
        ("`relu_backward` with a broadcast grad", where(layout="shared grad"), "NumPy", 1),
        ("Sigmoid on 10⁸ elements", where(suite="large", function="sigmoid"), "floor", 1.25),
        ("Ten times the elements", where(suite="large"), "a tenth", 12),
        ("An activation on 50 elements", where(small, activations), "np.tanh", 1),
        ("Any other call on 50 elements", where(small, lambda c: not activations(c)), "np.tanh", 1),
        ("Awkward data", where(suite="awkward"), "ordinary", 1.5),
        ("`output_gradients`", where(layers, function="output_gradients"), "products", 1.2),
        ("`output_loss`", where(layers, function="output_loss"), "products", 1.25),
        ("The output layer with half its labels ignored", layers, "plain", 0.6),
        ("A Cython loop over `cyact.scalar`", where(option="own loop"), "kernel", 1.3),
        ("An array in Cython or Numba", where(suite=["cython", "numba"]), "Python call", 1.1),
        ("A scalar loop in Numba", where(suite="loops"), "math", 1),
    ):  # fmt: skip
        yield Target(f"{what}, over “{role}”", chosen, over(role), at_most=goal)
    yield Target(
        "The next product, over the same after one thread",
        where(suite="after"),
        next_product,
        at_most=1.05,
    )
    yield Target(
        "A small `output_gradients`, NumPy's time over ours (or within 1.5× of the products)",
        where(function="output_gradients", size="32x64x10"),
        lambda r: r.over("NumPy") and 1 / r.over("NumPy"), 3,
        excused=lambda r: r.over("products") <= 1.5,
    )  # fmt: skip
    yield Target(
        "A kernel call on 16 elements, beyond their share of a long run",
        where(option="calls on 16"), extra_nanoseconds, at_most=50, unit=" ns",
    )  # fmt: skip
    arrays = where(lambda cell: cell.suite not in ("output", "chained", "after", "dask"))
    for what, chosen, goal in (
        ("The output layer", layers, 96),
        ("A packed `glu_backward`", where(function="glu_backward", option="swiglu"), 4),
        ("Any other large call", arrays, 4),
    ):
        yield Target(f"{what}, extra memory", chosen, extra_mib, at_most=goal, unit=" MiB")


def verdict(target: Target, results: list[Result]) -> list[str]:
    """A row of the table: what, goal, figure, met, worst cell."""
    bound = f"≥ {target.at_least}" if target.at_most is None else f"≤ {target.at_most}"
    goal = f"{'mean' if target.mean else 'each'} {bound}{target.unit}"
    pairs = measured(results, target.chosen, target.figure)
    if not pairs:
        return [target.what, goal, "", "not measured", ""]
    short = [(f, r) for f, r in pairs if not (target.holds(f) or target.excused(r))]
    worst, result = (min if target.at_most is None else max)(short or pairs, key=lambda m: m[0])
    figure = mean(pairs) if target.mean else worst
    met = target.holds(figure) if target.mean else not short
    cell = f"{result.cell} ({worst:.2f}{target.unit})" if target.mean else str(result.cell)
    cells = f"{len(short)} of {len(pairs)} short; worst: {cell}"
    return [target.what, goal, f"{figure:.2f}{target.unit}", "yes" if met else "**no**", cells]


def verdicts(results: list[Result]) -> list[list[str]]:
    return [verdict(target, results) for target in (*against_peers(), *against_yardsticks())]
