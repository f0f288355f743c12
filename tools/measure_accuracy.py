"""Finds the worst error of each value and derivative, on each instruction set of this machine.

    python tools/measure_accuracy.py float32 --save           all 2^32 inputs
    python tools/measure_accuracy.py float32 gelu --stride 99 a quick look
    python tools/measure_accuracy.py float64 --save           dense samples, against mpmath
    python tools/measure_accuracy.py docs                     rewrites docs/accuracy.md

It needs the `accuracy` extra, and exits with 1 if a bound is broken.
"""

import argparse
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType

import numpy as np
from accuracy import FUNCTIONS, Worst, builds, records, sample, true_values, worst_errors

import cyact

Builds = dict[str, ModuleType]


def search(name: str, loaded: Builds, options: argparse.Namespace) -> tuple[np.ndarray, int]:
    """The inputs to judge against an independent truth, and how many were tried to find them."""
    known = records.worst_inputs(name, options.dtype)
    if options.dtype == "float64":
        return np.append(sample("float64", options.samples, options.seed), known), options.samples
    from accuracy.sweep import suspects  # Only this needs Numba.

    functions = [getattr(build, name) for build in loaded.values()]
    found = suspects(name, getattr(cyact, name), functions, options.stride)
    return np.concatenate([sample("float32", 1000), known, found]), 2**32 // options.stride


def measure(
    name: str, loaded: Builds, options: argparse.Namespace
) -> Iterator[tuple[records.Record, Worst]]:
    x, tried = search(name, loaded, options)
    truth = true_values(name, x)
    for isa, build in loaded.items():
        for worst in worst_errors(name, x, getattr(build, name)(x), truth):
            key = name, options.dtype, isa, worst.unit
            yield records.Record(*key, worst.error, worst.x, tried), worst


def run(options: argparse.Namespace) -> int:
    """Prints each worst error, and counts the broken bounds."""
    broken = 0
    cyact.set_num_threads(1)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        loaded = {isa: builds.load(isa, Path(scratch)) for isa in options.isas}
        for name in options.functions or FUNCTIONS:
            for record, worst in measure(name, loaded, options):
                over = worst.error > worst.bound
                broken += over
                print(
                    f"{name:24} {record.isa:9}{worst.error:11.5g} of {worst.bound} {worst.unit}"
                    f" at {np.dtype(options.dtype).type(worst.x)!s}{'  BROKEN' if over else ''}",
                    flush=True,
                )
                if options.save:
                    records.save([record])
    return broken


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    available = cyact.config()["available_isas"]
    parser.add_argument("dtype", choices=["float32", "float64", "docs"])
    parser.add_argument("functions", nargs="*", help="such as gelu or gelu_derivative; default all")
    parser.add_argument("--isas", nargs="+", choices=available, default=available)
    parser.add_argument("--stride", type=positive, default=1, help="float32: try every nth input")
    parser.add_argument("--samples", type=positive, default=50_000, help="float64: how many")
    parser.add_argument("--seed", type=int, default=1, help="float64: which")
    parser.add_argument("--save", action="store_true", help="update tools/accuracy/worst.csv")
    options = parser.parse_intermixed_args()
    if unknown := set(options.functions) - set(FUNCTIONS):
        parser.error(f"no function named {', '.join(unknown)}; choose from {', '.join(FUNCTIONS)}")

    if options.dtype == "docs":
        from accuracy import report  # Only this needs the peers.

        report.write()
    elif broken := run(options):
        sys.exit(f"{broken} bounds are broken")


if __name__ == "__main__":
    main()
