"""One dot for each cell's ratio."""

from pathlib import Path
from statistics import geometric_mean

import numpy as np
from matplotlib.figure import Figure

from .cell import Result
from .suites import SUITES
from .targets import GROUPS, SETTINGS, both, suite

MORE = (
    "networks",
    "others",
    "derivatives",
    "gates",
    "options",
    "half",
    "styles",
    "layouts",
    "awkward",
    "large",
)


def draw(results: list[Result], path: Path) -> None:
    chosen = {f"{g}: {s}": both(GROUPS[g], SETTINGS[s]) for g in GROUPS for s in SETTINGS}
    chosen |= {SUITES[name].title: suite(name) for name in MORE}
    rows = {
        label: np.array(ratios)
        for label, belongs in chosen.items()
        if (ratios := [r.ratio for r in results if r.ratio and belongs(r.cell)])
    }
    figure = Figure(figsize=(9, 1.2 + 0.3 * len(rows)), layout="constrained")
    axes = figure.subplots()
    jitter = np.random.default_rng(0)
    for y, ratios in enumerate(rows.values()):
        colours = np.where(ratios < 1, "tab:red", "tab:blue")
        axes.scatter(ratios, y + jitter.uniform(-0.25, 0.25, len(ratios)), 9, colours, alpha=0.55)
        mean = geometric_mean(ratios)
        axes.plot([mean, mean], [y - 0.4, y + 0.4], "k", linewidth=2)
        axes.text(1.01, y, f"{mean:.1f}×", transform=axes.get_yaxis_transform(), va="center")
    axes.axvline(1, color="grey", linewidth=1)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}×")
    axes.set_yticks(range(len(rows)), list(rows))
    axes.invert_yaxis()
    axes.grid(axis="x", alpha=0.3)
    axes.set_xlabel("Fastest peer's time over cyact's\n(dot: one cell; bar: geometric mean)")
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=110)
