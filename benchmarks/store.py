"""Each run is one JSON file. Merged, the newest figures for each cell count."""

import csv
import json
import os
import platform
import re
from collections.abc import Collection, Iterable
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import Any

import cyact

from .cell import PEERS, Cell, Result

PACKAGES = (
    "numpy", "scipy", "torch", "jax", "onnxruntime", "ai-edge-litert", "cython", "numba", "dask"
)  # fmt: skip


def machine() -> dict[str, Any]:
    models = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    caches = sorted(Path("/sys/devices/system/cpu/cpu0/cache").glob("index*/size"))
    installed = {
        package.name.lower().replace("_", "-"): package.version
        for package in metadata.distributions()
    }
    return {
        "cpu": models[0] if models else platform.machine(),
        "cores": len(os.sched_getaffinity(0)),
        "last_cache": caches[-1].read_text().strip() if caches else "unknown",
        "threads": cyact.get_num_threads(),
        "isa": cyact.config()["isa"],
        "versions": {"cyact": cyact.config()["version"], "Python": platform.python_version()}
        | {name: installed[name] for name in PACKAGES if name in installed},
    }


def save(folder: Path, results: list[Result], **about: Any) -> Path:
    now = datetime.now(UTC)
    rows = [result._asdict() | {"cell": result.cell._asdict()} for result in results]
    run = {"date": f"{now:%Y-%m-%d}", "machine": machine(), **about, "results": rows}
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{now:%Y%m%d-%H%M%S-%f}.json"
    path.write_text(json.dumps(run, indent=1))
    return path


def load(folder: Path) -> tuple[list[dict[str, Any]], list[Result]]:
    """The runs that still have a cell that counts, and those cells' results."""
    newest = {}
    for path in sorted(folder.glob("*.json")):
        run = json.loads(path.read_text())
        for row in run.pop("results"):
            cell = Cell(**row["cell"] | {"shape": tuple(row["cell"]["shape"])})
            newest[cell._replace(shape=())] = path, run, Result(**row | {"cell": cell})
    runs = {path: run for path, run, _ in newest.values()}
    return [runs[path] for path in sorted(runs)], [result for _, _, result in newest.values()]


def write_csv(results: list[Result], path: Path) -> None:
    """A row for each cell. Times are in microseconds."""
    roles = ("cyact", *PEERS, "floor")

    def microseconds(times: dict[str, float], roles: Iterable[str]) -> list[str]:
        return [f"{1e6 * times[role]:.7g}" if role in times else "" for role in roles]

    def listed(times: dict[str, float], roles: Collection[str]) -> str:
        return "; ".join(map("=".join, zip(roles, microseconds(times, roles), strict=True)))

    fields = ("suite", "function", "option", "dtype", "axis", "threads", "style", "layout", "data")
    more = ("yardsticks (us)", "outside products (us)", "extra memory (MiB)")
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        times = (f"{role} (us)" for role in roles)
        writer.writerow([*fields, "shape", "ratio", "fastest peer", *times, *more])
        for result in results:
            writer.writerow([
                *(getattr(result.cell, field) for field in fields),
                "x".join(map(str, result.cell.shape)),
                f"{result.ratio:.3f}" if result.ratio else "",
                result.best_peer,
                *microseconds(result.seconds, roles),
                listed(result.seconds, [role for role in result.seconds if role not in roles]),
                listed(result.outside, result.outside),
                "; ".join(f"{role}={mib:.1f}" for role, mib in result.extra_mib.items()),
            ])  # fmt: skip
