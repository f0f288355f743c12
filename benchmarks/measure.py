"""Time one cell: its contestants take turns, each in its own process."""

import math
import os
import pickle
import signal
import subprocess
import sys
import time
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from .cell import HALVES, LARGE, PEERS, Cell, Result
from .suites import SUITES
from .worker import FirstRun

THREAD_LIMITS = ("CYACT", "OMP", "OPENBLAS", "MKL", "NUMBA")


class Worker:
    """A library's process. It is suspended between requests, so its idle threads cannot spin."""

    def __init__(self, module: str, threads: int) -> None:
        limits = {f"{name}_NUM_THREADS": str(threads) for name in THREAD_LIMITS}
        huge_pages = {"THP_MEM_ALLOC_ENABLE": "1"}  # For PyTorch; NumPy asks for them by itself.
        program = f"from {__package__}.worker import serve; serve({module!r}, {threads})"
        self.process = subprocess.Popen(
            [sys.executable, "-c", program],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | limits | huge_pages,
            process_group=0,  # Then the kernel ends it if it is orphaned while suspended.
        )

    def ask(self, method: str, *arguments: Any) -> Any:
        self.process.send_signal(signal.SIGCONT)
        try:
            os.write(self.process.stdin.fileno(), pickle.dumps((method, arguments)))
            reply = pickle.load(self.process.stdout)
        except (BrokenPipeError, EOFError):
            sys.exit(
                f"A worker ended with status {self.process.wait()}. If a library is missing, "
                "install the bench extra or choose the peers with --peer."
            )
        self.process.send_signal(signal.SIGSTOP)
        if isinstance(reply, Exception):
            raise reply
        return reply


class Workers(dict[tuple[str, int], Worker]):
    """The processes by module and thread count, each started when first needed."""

    def __missing__(self, key: tuple[str, int]) -> Worker:
        return self.setdefault(key, Worker(*key))

    def close(self) -> None:
        for worker in self.values():
            worker.process.kill()
            worker.process.communicate()


@dataclass
class Entry:
    """One spelling in the race."""

    role: str
    worker: Worker
    number: int
    first: FirstRun
    seconds: float


def agree(ours: list[np.ndarray], theirs: list[np.ndarray], cell: Cell) -> bool:
    """Loose enough for any library's rounding; tight enough to tell the two GELUs apart."""
    tolerance = 0.1 if cell.dtype in HALVES else 1e-4 + 2e-9 * max(cell.shape)  # Long sums drift.
    return len(ours) == len(theirs) and all(
        np.linalg.norm(a - b) <= tolerance * np.linalg.norm(a)
        for a, b in zip(ours, theirs, strict=True)
    )


def race(entries: list[Entry], rounds: int, batch: float, large: bool) -> None:
    """cyact's entry comes first. Slow cells stop early, after two rounds at least."""
    start = time.perf_counter()
    for done in range(rounds):
        best_peer = min((e.seconds for e in entries if e.role in PEERS), default=math.inf)
        # A peer far behind both the best peer and cyact cannot change a ratio, so it retires.
        # A first run is cold, and says little unless the cell is large.
        pace = max(best_peer, entries[0].seconds)
        limit = 1.6 * pace if done else max(3 * pace, 0.06 if large else math.inf)
        for entry in entries:
            if entry.role not in PEERS or entry.seconds <= limit:
                seconds = entry.worker.ask("time", entry.role, entry.number, batch)
                entry.seconds = min(entry.seconds, seconds)
        if done and time.perf_counter() - start > 0.2 * rounds:
            break


def measure(cell: Cell, workers: Workers, peers: Collection[str], effort: int) -> Result:
    """A peer that fails or disagrees is left out, with a fault. If cyact fails, this raises."""
    entries: list[Entry] = []
    suite, faults = SUITES[cell.suite], []
    parts = [  # New workers start here, and import side by side.
        (role, workers[module, cell.threads], variant)
        for role, (module, variant) in suite.contestants(cell).items()
        if role not in PEERS or role.removesuffix(" chunked") in peers
    ]
    for _, worker, _ in parts:  # Waits for them, and frees what a failed cell left.
        worker.ask("release")
    for role, worker, variant in parts:
        try:
            runs = worker.ask("prepare", role, variant)
        except RuntimeError as error:
            if role == "cyact":
                raise
            faults.append(f"{role} failed: {error}")
            continue
        for number, run in enumerate(runs):
            # On awkward data a peer is timed even if it overflows.
            checked = role in PEERS and cell.data == "ordinary"
            if checked and not agree(entries[0].first.samples, run.samples, cell):
                faults.append(f"{role} disagrees: {run.label}")
            else:
                entries.append(Entry(role, worker, number, run, run.seconds))
    if cell.option != "memory only":
        race(entries, suite.rounds * effort, suite.batch, cell.elements >= LARGE)
    for _, worker, _ in parts:
        worker.ask("release")

    best = {entry.role: entry for entry in sorted(entries, key=lambda entry: -entry.seconds)}
    best = {entry.role: best[entry.role] for entry in entries}
    return Result(
        cell,
        {role: entry.seconds for role, entry in best.items()},
        {r: e.first.extra_mib for r, e in best.items() if e.first.extra_mib is not None},
        {role: entry.first.label for role, entry in best.items()},
        faults,
    )
