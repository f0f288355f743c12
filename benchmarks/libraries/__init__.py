"""One module for each contestant, whose `calls(cell)` lists its ways to compute that cell.

A spelling is source text, as for `timeit`, so that no wrapper is timed and the results can show it.
Statements are joined by "; ", and the last one is the result.
"""

import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from ..cell import HALVES, Cell

Spellings = Mapping[str, str | tuple[str, ...]]
JAX_GENERATOR = "philox2x32"  # Its quickest on a CPU.


class Call(NamedTuple):
    """A spelling, and the names that it uses."""

    source: str
    names: dict[str, Any]
    setup: str = ""  # If there is one, it runs before each call, untimed.
    to_numpy: Callable[[Any], Any] = lambda result: result
    label: str = ""  # What to show, if not the source.
    repeats: int = 1  # How many calls the source makes.
    outside: Callable[[], float] | None = None  # Runs a program: seconds outside its products.


def define(source: str, names: dict[str, Any], parameters: str = "") -> Callable[..., Any]:
    """The spelling as a function."""
    *steps, last = source.split("; ")
    exec(f"def spelled({parameters}): {'; '.join([*steps, f'return {last}'])}", names)
    return names.pop("spelled")


def look_up(table: Spellings, key: str) -> tuple[str, ...]:
    found = table.get(key, ())
    return (found,) if isinstance(found, str) else found


def allocating(source: str) -> str:
    """The spelling without its output buffers."""
    source = re.sub(r", (out|grad_input)=(out|tmp|spare)\b", "", source)
    return source.replace(".grad_input(", ".default(")


def widened(source: str, cell: Cell, cast: str) -> str:
    """Losses of half-precision scores are float32, so a peer casts first."""
    if cell.family == "losses" and cell.dtype in HALVES:
        return f"wide = {cast}; " + re.sub(r"\bx\b", "wide", source)
    return source


def other_axes(cell: Cell) -> tuple[int, ...]:
    """Those that a weight's gradient is summed over."""
    return tuple(axis for axis in range(len(cell.shape)) if axis != cell.axis % len(cell.shape))


def repeats_for(cell: Cell) -> int:
    """Enough calls from compiled code that entering it from Python does not count."""
    return max(1, 1_000_000 // (cell.elements + 5000))
