"""Judge the saved results against the targets, and write the performance page."""

import argparse
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from . import CHECKOUT, RESULTS, store
from .cell import Cell, Result, duration
from .suites import DEFAULT, PEER_MODULES, SUITES, Suite, cells_of
from .targets import targets, verdict

YARDSTICKS = {
    "floor": "the floor",
    "plain": "its time without the option",
    "ordinary": "its time on ordinary data",
    "NumPy": "the NumPy one-liner's",
}


def table(header: list[str], rows: Iterable[list[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def shown_ratio(result: Result) -> str:
    if result.ratio is None:
        return "–"
    return f"**{result.ratio:.2f}**" if result.ratio < 1 else f"{result.ratio:.1f}"


def column(cell: Cell) -> str:
    dtype = cell.dtype.replace("float", "f")
    return " ".join([dtype, f"{cell.threads}t", cell.size.replace("x", "×"), *cell.unusual])


def pivot(suite: Suite, results: list[Result]) -> str:
    """Rows of functions. Those that were timed in the same columns share a table."""
    entries: dict[tuple[str, str], dict[str, dict[str, str]]] = defaultdict(dict)
    for result in results:
        cell, over = result.cell, result.over(suite.yardstick)
        text = shown_ratio(result) + (f" ({over:.2f})" if over else "")
        entries[cell.stem, cell.option].setdefault(cell.form, {})[column(cell)] = text

    tables: dict[tuple[str, ...], list[list[str]]] = defaultdict(list)
    for (stem, option), forms in entries.items():
        for columns in dict.fromkeys(tuple(texts) for texts in forms.values()):
            alike = [form for form in forms if tuple(forms[form]) == columns]
            first, *others = alike
            names = [stem if first == "forward" else f"{stem}_{first}", *(f"_{f}" for f in others)]
            label = " / ".join(f"`{name}`" for name in names) + (f", {option}" if option else "")
            texts = [" / ".join(forms[form][c] for form in alike) for c in columns]
            tables[columns].append([label, *texts])

    parts = []
    if any(suite.yardstick in result.seconds for result in results):
        parts.append(f"In brackets: cyact's time over {YARDSTICKS[suite.yardstick]}.")
    for columns, rows in tables.items():
        header, *body = [["", *columns], *rows]
        if len(columns) > max(len(rows), 12):  # Too wide for a page.
            header, *body = map(list, zip(header, *body, strict=True))
        parts.append(table(header, body))
    return "\n\n".join(parts)


def listing(results: list[Result]) -> str:
    """A row for each cell, with every contestant's time and extra memory."""
    roles = list(dict.fromkeys(role for result in results for role in result.seconds))

    def entry(result: Result, role: str) -> str:
        time = duration(result.seconds[role]) if role in result.seconds else ""
        mib = result.extra_mib.get(role, 0)
        return time + (f", +{mib:.0f} MiB" if mib >= 1 else "")

    def last(result: Result) -> str:
        return shown_ratio(result) if peers else f"{result.over(result.yardsticks[0]):.2f}"

    peers = not all(result.yardsticks and not result.ratio for result in results)
    rows = [[str(r.cell), *(entry(r, role) for role in roles), last(r)] for r in results]
    return table(["", *roles, "Ratio" if peers else "cyact's time over the other"], rows)


def losses(results: list[Result]) -> str:
    lost = sorted((r for r in results if r.ratio and r.ratio < 1), key=lambda r: r.ratio)
    rows = [
        [
            str(r.cell),
            duration(r.seconds["cyact"]),
            f"{r.best_peer}, {duration(r.seconds[r.best_peer])}",
            duration(r.seconds["floor"]) if "floor" in r.seconds else "",
            f"{r.ratio:.2f}",
        ]
        for r in lost
    ]
    count = f"{len(lost)} of {sum(r.ratio is not None for r in results)}."
    header = ["", "cyact", "Fastest peer", "Floor", "Ratio"]
    return f"{count}\n\n{table(header, rows)}" if lost else count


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
        help="write performance.md and its chart (default folder: docs)",
    )  # fmt: skip
    options = parser.parse_args()
    runs, results = store.load(options.results)
    if not results:
        parser.error(f"no results in {options.results}; run `python -m benchmarks` first")

    places = planned(SUITES, runs[-1])
    results.sort(key=lambda result: places.get(result.cell._replace(shape=()), len(places)))
    verdicts = [verdict(target, results) for target in targets()]
    judged = table(["Target", "Goal", "Figure", "Met", "Cells"], verdicts)
    if options.write:
        from . import chart

        sections = [
            f"### {suite.title}\n\n{pivot(suite, own) if suite.pivot else listing(own)}"
            for name, suite in SUITES.items()
            if (own := [result for result in results if result.cell.suite == name])
        ]
        page = Path(__file__).with_name("page.md.in").read_text("utf-8")
        page = page.format(
            machine=conditions(runs, results),
            targets=judged,
            tables="\n\n".join(sections),
            losses=losses(results),
        )
        chart.draw(results, options.write / "images" / "performance.png")
        (options.write / "performance.md").write_text(page, "utf-8")
    print(conditions(runs, results), judged, sep="\n\n")


if __name__ == "__main__":
    main()
