"""Choosing cells, and the figures that are drawn from their results."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from statistics import geometric_mean

from .cell import Cell, Result

Chosen = Callable[[Cell], bool]
Figure = Callable[[Result], float | None]
Measured = list[tuple[float, Result]]

RIVALS = ("PyTorch", "torch.compile", "JAX")  # In whole programs.


def where(*tests: Chosen, **fields: object) -> Chosen:
    """The cells that pass the tests, and have each field's value, or one in its list."""
    lists = {name: v if isinstance(v, list) else [v] for name, v in fields.items()}
    return lambda cell: (
        all(getattr(cell, name) in values for name, values in lists.items())
        and all(test(cell) for test in tests)
    )


def threaded(cell: Cell) -> bool:
    return cell.threads > 1


def ratio(result: Result) -> float | None:
    return result.ratio


def over(role: str) -> Figure:
    return lambda result: result.over(role)


def next_product(result: Result) -> float:
    """The time of a product that follows cyact's threads, over one that follows one thread."""
    return result.seconds["product"] / result.seconds["product after one thread"]


def measured(results: Iterable[Result], chosen: Chosen, figure: Figure = ratio) -> Measured:
    pairs = ((figure(result), result) for result in results if chosen(result.cell))
    return [(value, result) for value, result in pairs if value is not None]


def by_function(pairs: Measured) -> dict[str, Measured]:
    groups = defaultdict(list)
    for pair in pairs:
        groups[pair[1].cell.function].append(pair)
    return groups


def function_means(pairs: Measured) -> list[float]:
    return [geometric_mean(value for value, _ in group) for group in by_function(pairs).values()]


def mean(pairs: Measured) -> float:
    """The geometric mean, in which each function weighs the same."""
    return geometric_mean(function_means(pairs))
