"""The figures of the performance page, set into page.md.in."""

from collections.abc import Iterable
from pathlib import Path
from statistics import median

from .cell import LARGE, PEERS, Result, duration
from .selection import (
    RIVALS,
    Chosen,
    Measured,
    by_function,
    function_means,
    mean,
    measured,
    next_product,
    over,
    threaded,
    where,
)
from .suites import IN_NETWORKS, NETWORK_SIZES, NETWORKS

PROGRAMS = {"minilm": "MiniLM", "transformer": "Transformer", "mlp": "MLP"}
SHOWN_LOSSES = 8
TIE = 0.95  # From here to 1, a loss is within the noise.


def table(header: list[str], rows: Iterable[list[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def shown(ratio: float | None) -> str:
    if ratio is None:
        return "–"
    return f"**{ratio:.2f}×**" if ratio < 1 else f"{ratio:.1f}×"


def shown_mean(pairs: Measured) -> str:
    return shown(mean(pairs) if pairs else None)


def headline(results: list[Result]) -> str:
    pairs = measured(results, where(suite="networks"))
    if not pairs:
        return "Not measured."
    means, floors = function_means(pairs), measured(results, where(suite="networks"), over("floor"))
    return (
        f"On the {len(means)} functions that networks use, from 10⁵ float32 elements, cyact is "
        f"**{mean(pairs):.2f}×** as fast as the fastest peer. The median function has "
        f"{median(means):.2f}×. Of the {len(pairs)} cells, {sum(v >= 2 for v, _ in pairs)} reach "
        f"2× and {sum(v < 1 for v, _ in pairs)} are under 1×. In "
        f"{sum(v <= 1.25 for v, _ in floors)}, cyact is within 1.25× of just copying the arrays."
    )


def throughput(results: list[Result]) -> str:
    *small, medium, large = NETWORK_SIZES
    columns = {
        "10⁵ elements": where(threads=1, size=small),
        "10⁶": where(threads=1, size=medium),
        "10⁷": where(threads=1, size=large),
        "10⁶, all threads": where(threaded, size=medium),
        "10⁷, all threads": where(threaded, size=large),
    }

    def row(names: list[str]) -> list[str]:
        chosen = (where(each, suite="networks", function=names) for each in columns.values())
        return [shown_mean(measured(results, each)) for each in chosen]

    groups = NETWORKS | {"All": IN_NETWORKS}
    return table(["", *columns], ([group, *row(names)] for group, names in groups.items()))


def programs(results: list[Result]) -> str:
    roles, rows = ["cyact", "NumPy", *RIVALS], []
    for result in (result for result in results if result.cell.is_program):
        name = PROGRAMS[result.cell.function]
        for label, times, ratio in (
            (f"{name}, outside products", result.outside, result.outside_ratio(*PEERS)),
            (f"{name}, whole", result.seconds, result.ratio),
        ):
            texts = (duration(times[role]) if role in times else "–" for role in roles)
            rows.append([label, *texts, shown(ratio)])
    return table(["", *roles, "Ratio"], rows)


def overhead(results: list[Result]) -> str:
    pairs = measured(results, where(suite="overhead", function=IN_NETWORKS))
    if not pairs:
        return "Not measured."
    times = sorted(result.seconds["cyact"] for _, result in pairs)
    return (
        f"On about 50 elements, the same functions take {duration(times[0])} to "
        f"{duration(times[-1])} a call, result included, and their ratio is {shown_mean(pairs)}. "
        "That measures the way into a library, and is no part of the figures above."
    )


def costs(results: list[Result]) -> str:
    def large(*names: str) -> Chosen:
        return where(lambda cell: cell.elements >= 10_000, suite=list(names))

    lines = {
        ("Three chained calls that allocate, 0.5–50 MiB", "the same with `out=`"):
            (large("chained"), over("with out")),
        ("All threads, straight after a matrix product", "one thread"):
            (large("after"), over("one thread")),
        ("The product that follows those threads", "one that follows one thread"):
            (large("after"), next_product),
        ("`softmax` with a causal mask, 512 × 512", "no mask"):
            (where(suite="attention", option="causal"), over("plain")),
        ("Other masks, biases, weights and smoothing", "the plain call"):
            (large("options"), over("plain")),
        ("`biased`", "its activation alone"):
            (where(function="biased"), over("activation alone")),
        ("Saturated, subnormal or NaN data", "ordinary data"):
            (large("awkward"), over("ordinary")),
        ("A large `output_gradients` or `output_loss`", "its products alone"):
            (where(lambda cell: cell.elements >= LARGE, suite="output"), over("products")),
        ("Arrays in Cython or Numba", "the call from Python"):
            (large("cython", "numba"), over("Python call")),
        ("A Cython loop over `cyact.scalar`", "the kernel"):
            (where(option="own loop"), over("kernel")),
        ("A Cython kernel's calls on 16 elements", "one long call"):
            (where(option="calls on 16"), over("kernel")),
        ("A scalar loop in Numba", "the same with `math`"):
            (large("loops"), over("math")),
        ("Dask arrays", "NumPy's formulas in Dask"):
            (large("dask"), over("NumPy")),
    }  # fmt: skip
    rows = [
        [*labels, f"{median(values):.2f}×", f"{max(values):.2f}×"]
        for labels, (chosen, figure) in lines.items()
        if (values := [value for value, _ in measured(results, chosen, figure)])
    ]
    return table(["The time of", "Over that of", "Median", "Worst"], rows)


def losses(results: list[Result]) -> str:
    pairs = measured(results, where())
    lost = sorted((pair for pair in pairs if pair[0] < 1), key=lambda pair: pair[0])
    clear = [pair for pair in lost if pair[0] < TIE]
    slower = [value for value, _ in measured(results, where(), over("NumPy")) if value > 1]
    text = (
        f"{len(lost)} of all {len(pairs):,} cells are under 1×, {len(clear)} of them by more than "
        f"{1 - TIE:.0%}. NumPy's formula is faster in {len(slower)}."
    )
    if not clear:
        return text
    groups, rows = list(by_function(clear).items()), []
    for name, group in groups[:SHOWN_LOSSES]:
        value, worst = group[0]
        cell = str(worst.cell).removeprefix(name).lstrip(", ")
        rows.append([f"`{name}`", str(len(group)), cell, worst.best_peer, f"{value:.2f}×"])
    header = ["", "Clear losses", "The worst", "To", "Ratio"]
    text += f"\n\n{table(header, rows)}"
    if rest := groups[SHOWN_LOSSES:]:
        text += f"\n\n{len(rest)} more functions lose by less; the CSV file has them."
    return text


def page(results: list[Result], conditions: str, isas: Iterable[str]) -> str:
    template = Path(__file__).with_name("page.md.in").read_text("utf-8")
    return template.format(
        conditions=conditions,
        isas=" and ".join(f"`{isa}`" for isa in sorted(isas)),
        headline=headline(results),
        throughput=throughput(results),
        programs=programs(results),
        overhead=overhead(results),
        costs=costs(results),
        losses=losses(results),
    )
