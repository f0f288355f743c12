"""Judge the saved results against the targets, and write the performance page."""

import argparse
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from . import CHECKOUT, RESULTS, store
from .cell import Cell, Result
from .page import page, table
from .suites import DEFAULT, PEER_MODULES, SUITES, cells_of
from .targets import verdicts


def planned(names: Iterable[str], run: dict[str, Any]) -> dict[Cell, int]:
    """The place of each of these suites' cells, without its drawn shape."""
    cells = (cell for name in names for cell in cells_of(name, 0, run["machine"]["threads"]))
    return {cell._replace(shape=()): place for place, cell in enumerate(cells)}


def conditions(runs: list[dict[str, Any]], results: list[Result]) -> str:
    """The machines, and anything that makes the figures less than complete."""
    lines = []
    for run in runs:
        machine = run["machine"]
        versions = ", ".join(f"{name} {version}" for name, version in machine["versions"].items())
        lines.append(
            f"Measured on {run['date']}: {machine['cpu']}, {machine['cores']} cores, last cache "
            f"{machine['last_cache']}, cyact's {machine['isa']} loops. {versions}."
        )
        if absent := [peer for peer in PEER_MODULES if peer not in run["peers"]]:
            lines.append(f"**Some cells were timed without {', '.join(absent)}.**")
        if run["effort"] < 1:
            lines.append("**Some cells had too few rounds to be trusted.**")
    seeds = dict.fromkeys(str(run["seed"]) for run in runs)
    lines.append(f"Cells: {len(results)}. Shapes drawn with `--seed` {', '.join(seeds)}.")
    if missing := planned(DEFAULT, runs[-1]).keys() - {r.cell._replace(shape=()) for r in results}:
        suites = ", ".join(sorted({cell.suite for cell in missing}))
        lines.append(f"**Not measured: {len(missing)} cells, in the suites {suites}.**")
    lines += [f"**{r.cell}:** {fault}" for r in results for fault in r.faults]
    return "\n\n".join(dict.fromkeys(lines))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.report", description=__doc__)
    parser.add_argument("--results", type=Path, default=RESULTS, help="the folder of saved runs")
    parser.add_argument(
        "--write", type=Path, nargs="?", const=CHECKOUT / "docs", metavar="FOLDER",
        help="write performance.md, its chart and its CSV file (default folder: docs)",
    )  # fmt: skip
    options = parser.parse_args()
    runs, results = store.load(options.results)
    if not results:
        parser.error(f"no results in {options.results}; run `python -m benchmarks` first")

    places = planned(SUITES, runs[-1])
    results.sort(key=lambda result: places.get(result.cell._replace(shape=()), len(places)))
    about = conditions(runs, results)
    if folder := options.write:
        from . import chart

        chart.draw(results, folder / "images" / "performance.png")
        store.write_csv(results, folder / "performance.csv")
        isas = {run["machine"]["isa"] for run in runs}
        (folder / "performance.md").write_text(page(results, about, isas), "utf-8")
    header = ["Target", "Goal", "Figure", "Met", "Cells"]
    print(about, table(header, verdicts(results)), sep="\n\n")


if __name__ == "__main__":
    main()
