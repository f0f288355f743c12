"""Fills the tables of docs/accuracy.md and draws its figure. The prose there is left alone."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

import cyact

from . import plot, records
from .bounds import ABSOLUTE_EPS, FUNCTIONS, Array, Truth, rule_for, worst_errors
from .peers import PEERS
from .truth import true_values

DOCS = Path(__file__).parents[2] / "docs"
REACH = 10
COMPARED = {"float32": 500_000, "float64": 10_000}
ABSENT = "–"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def figure(error: float) -> str:
    if error <= 0.5:
        return "≤ 0.5"
    error = np.ceil(error * 10) / 10  # So that a broken bound cannot look kept.
    return f"{error:.1f}" if error < 100 else f"{error:.0f}" if error < 1e4 else f"{error:.0e}"


def measured(dtype: str) -> str:
    """The saved worst errors, with a column for each instruction set."""
    saved = [record for record in records.load() if record.dtype == dtype]
    isas = sorted({record.isa for record in saved})
    rows = []
    for name in FUNCTIONS:
        for unit, bound in [("ULP", rule_for(name, dtype).ulps), ("eps", ABSOLUTE_EPS)]:
            found = {r.isa: r for r in saved if (r.function, r.unit) == (name, unit)}
            if found:
                worst = max(found.values(), key=lambda record: record.error)
                at = str(np.dtype(dtype).type(worst.x)) if worst.error > 0.5 else ""
                figures = [figure(found[isa].error) if isa in found else ABSENT for isa in isas]
                rows.append([f"`{name}`", f"{bound} {unit}", *figures, at])
    tried = min(record.tried for record in saved)
    extent = "all 2^32 inputs" if tried == 2**32 else f"{tried:,} inputs or more"
    header = ["Function", "Bound", *isas, "Worst at x"]
    return f"Each function was tried on {extent}.\n\n{table(header, rows)}"


def worst_figures(name: str, x: Array, result: Array | None, truth: Truth) -> str:
    if result is None:
        return ABSENT
    found = worst_errors(name, x, result, truth)
    return ", ".join(figure(w.error) + (" eps" if w.unit == "eps" else "") for w in found)


def compared(dtype: str) -> str:
    """Every library's worst error on one set of ordinary inputs."""
    rng = np.random.default_rng(0)
    half = COMPARED[dtype] // 2
    small = 10 ** rng.uniform(-6, 0, half) * rng.choice([-1, 1], half)
    x = np.concatenate([rng.uniform(-REACH, REACH, half), small]).astype(dtype)
    x = x[x % 0.5 != 0]  # The slope at a kink is a convention, not an error.
    rows = []
    for name in FUNCTIONS:
        results = [getattr(cyact, name)(x), *(evaluate(name, x) for evaluate, _ in PEERS.values())]
        truth = true_values(name, x)
        figures = [worst_figures(name, x, result, truth) for result in results]
        if set(figures) - {figure(0), ABSENT}:
            rows.append([f"`{name}`", *figures])
    peers = [f"{peer} {version}" for peer, (_, version) in PEERS.items()]
    header = ["Function", f"cyact ({cyact.config()['isa']})", *peers]
    return f"{dtype}, {COMPARED[dtype]:,} inputs:\n\n{table(header, rows)}"


def write() -> None:
    """Replaces what lies between `<!-- measured float32 -->` and `<!-- end -->`, and so on."""

    def section(marker: re.Match[str]) -> str:
        make = {"measured": measured, "compared": compared}[marker[2]]
        return f"{marker[1]}\n{make(marker[3])}\n\n<!-- end -->"

    page = DOCS / "accuracy.md"
    pattern = r"(?s)(<!-- (measured|compared) (\w+) -->).*?<!-- end -->"
    page.write_text(re.sub(pattern, section, page.read_text("utf-8")), "utf-8")
    plot.draw(DOCS / "images" / "accuracy.png", REACH)
