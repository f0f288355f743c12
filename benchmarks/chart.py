"""The headline's chart: a row for each function, and a dot for each of its cells."""

from pathlib import Path

from matplotlib.figure import Figure

from .cell import Result
from .selection import by_function, mean, measured, where


def draw(results: list[Result], path: Path) -> None:
    rows = by_function(measured(results, where(suite="networks")))
    figure = Figure(figsize=(8, 1.2 + 0.21 * len(rows)), layout="constrained")
    axes = figure.subplots()
    for y, pairs in enumerate(rows.values()):
        ratios, middle = [ratio for ratio, _ in pairs], mean(pairs)
        colours = ["tab:red" if ratio < 1 else "tab:blue" for ratio in ratios]
        axes.scatter(ratios, [y] * len(ratios), 18, colours, alpha=0.6)
        axes.plot([middle, middle], [y - 0.4, y + 0.4], "k", linewidth=2)
        axes.text(1.01, y, f"{middle:.1f}×", transform=axes.get_yaxis_transform(), va="center")
    axes.axvline(1, color="grey", linewidth=1)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}×")
    axes.set_yticks(range(len(rows)), list(rows))
    axes.invert_yaxis()
    axes.grid(alpha=0.3)
    axes.set_xlabel("Fastest peer's time over cyact's\n(dot: one cell; bar: geometric mean)")
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=110)
