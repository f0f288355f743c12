"""Time cyact beside its peers, and save the figures for `python -m benchmarks.report`."""

import argparse
import os
import random
import sys
import time
from contextlib import closing
from fnmatch import fnmatch
from pathlib import Path

import cyact

from . import RESULTS, store
from .cell import Cell, Result, duration
from .measure import Workers, measure
from .suites import DEFAULT, PEER_MODULES, SUITES, cells_of

PEER_NAMES = {module.removeprefix("with_"): peer for peer, module in PEER_MODULES.items()}


def make_parser() -> argparse.ArgumentParser:
    suites = [f"  {name:12} {s.title} ({len(s.cells)} cells)" for name, s in SUITES.items()]
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks",
        description=__doc__,
        epilog="\n".join(["suites:", *suites]),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("suites", nargs="*", metavar="suite", help="default: all but sweep")
    add("-f", "--function", nargs="+", help="names or patterns, such as gelu or '*_backward'")
    add("-d", "--dtype", nargs="+", help="such as float32")
    add("-s", "--size", nargs="+", help="nominal shapes, such as 1e5 or 1e4x10")
    add("-t", "--threads", nargs="+", choices=["1", "all"])
    add("-p", "--peer", nargs="*", choices=PEER_NAMES, default=list(PEER_NAMES))
    add("--seed", type=int, default=random.randrange(10_000), help="default: a new one")
    add("--effort", type=float, default=1, help="multiplies the rounds; 0 is one, as a check")
    add("--results", type=Path, default=RESULTS, help="the folder to save this run in")
    add("--list", action="store_true", help="show the chosen cells, and time nothing")
    return parser


def wanted(cell: Cell, options: argparse.Namespace) -> bool:
    filters = [
        (cell.function, options.function),
        (cell.dtype, options.dtype),
        (cell.size, options.size),
        ("1" if cell.threads == 1 else "all", options.threads),
    ]
    return all(any(fnmatch(value, p) for p in patterns or ["*"]) for value, patterns in filters)


def describe(result: Result) -> str:
    seconds, peer = result.seconds, result.best_peer
    words = [f"{result.ratio:5.2f}×" if peer else " " * 6, f"{duration(seconds['cyact']):>8}"]
    if not result.cell.is_program and result.cell.family != "output_layer":
        words.append(f"{1e9 * seconds['cyact'] / result.cell.elements:7.3f} ns/el")
    words += [f"{peer} {duration(seconds[peer])}"] if peer else []
    words += [f"{result.over(role):.2f} of {role}" for role in result.yardsticks]
    words += [f"{role} outside {duration(time)}" for role, time in result.outside.items()]
    if result.extra_mib.get("cyact", 0) >= 1:
        words.append(f"+{result.extra_mib['cyact']:.0f} MiB")
    return "\n    FAULT: ".join(["  ".join(words), *result.faults])


def main() -> int:
    parser = make_parser()
    options = parser.parse_args()
    if unknown := set(options.suites) - set(SUITES):
        parser.error(f"no suite {', '.join(unknown)}; there are {', '.join(SUITES)}")
    suites, threads = options.suites or DEFAULT, cyact.get_num_threads()
    cells = (cell for name in suites for cell in cells_of(name, options.seed, threads))
    cells = [cell for cell in dict.fromkeys(cells) if wanted(cell, options)]
    if not cells:
        parser.error("no cell matches; --list without the filters shows what there is")
    if options.list:
        print(*(f"{cell.suite:12} {cell.size:16} {cell}" for cell in cells), sep="\n")
        return 0

    if forced := [name for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE") if name in os.environ]:
        print(f"Ignoring {' and '.join(forced)}, which can slow NumPy's products")
        for name in forced:
            del os.environ[name]
    print(f"{cyact.__file__}, {cyact.config()['isa']}, seed {options.seed}")
    peers = [PEER_NAMES[name] for name in options.peer]
    results: list[Result] = []
    start = time.monotonic()
    try:
        with closing(Workers()) as workers:
            for number, cell in enumerate(cells, 1):
                try:
                    results.append(measure(cell, workers, peers, options.effort))
                    line = describe(results[-1])
                except RuntimeError as error:
                    line = f"FAULT: cyact failed: {error}"
                progress = f"[{number}/{len(cells)} {time.monotonic() - start:3.0f}s]"
                print(f"{progress} {cell!s:54} {line}", flush=True)
    finally:  # An interrupted run keeps what it has.
        about = {"seed": options.seed, "peers": peers, "effort": options.effort}
        print("Saved", store.save(options.results, results, **about))

    if ratios := [result.ratio for result in results if result.ratio]:
        print(f"{sum(ratio < 1 for ratio in ratios)} of {len(ratios)} cells are under 1×")
    faulty = len(cells) - sum(not result.faults for result in results)
    if faulty:
        print(f"{faulty} cells had a FAULT", file=sys.stderr)
    return 1 if faulty else 0


if __name__ == "__main__":
    sys.exit(main())
