"""Time one cell: its contestants take turns, each in its own process."""

import math
import os
import pickle
import signal
import subprocess
import sys
import time
from collections.abc import Collection
from dataclasses import dataclass, field
from statistics import median
from typing import Any

import numpy as np

from .cell import HALVES, LARGE, PEERS, RATE, Cell, Result
from .suites import PEER_OF, SUITES, Suite
from .worker import SAMPLE, FirstRun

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
    times: list[float] = field(default_factory=list)
    outside: list[float] = field(default_factory=list)

    @property
    def seconds(self) -> float:
        return median(self.times or [self.first.seconds])


def agree(ours: list[np.ndarray], theirs: list[np.ndarray], cell: Cell) -> bool:
    """Loose enough for any library's rounding; tight enough to tell the two GELUs apart."""
    if len(ours) != len(theirs):
        return False
    summed = cell.elements if cell.family == "losses" else max(cell.shape)
    tolerance = 0.1 if cell.dtype in HALVES else 1e-4 + 2e-9 * summed  # Long sums drift.
    tolerances = [tolerance] * len(ours)
    if cell.is_random:  # The same share is dropped, and what both keep is the same.
        (a,), (b,) = ours, theirs
        deviation = math.sqrt(RATE * (1 - RATE) / min(SAMPLE, cell.elements))
        if abs(np.mean(b == 0) - RATE) > 5 * deviation:
            return False
        ours, theirs = [a * (b != 0)], [b * (a != 0)]
    elif cell.is_program and len(ours) > 1:
        # A ReLU near 0 may open in one library only. The last figure is for different masks.
        tolerances = [0.01] * (len(ours) - 1) + [0.05]
    return all(
        np.linalg.norm(a - b) <= tolerance * np.linalg.norm(a)
        for a, b, tolerance in zip(ours, theirs, tolerances, strict=True)
    )


def race(entries: list[Entry], suite: Suite, rounds: int, large: bool) -> None:
    """cyact's entry comes first. Slow cells stop early, after three rounds at least."""
    start = time.perf_counter()
    for done in range(rounds):
        best_peer = min((e.seconds for e in entries if e.role in PEERS), default=math.inf)
        # A peer far behind both the best peer and cyact cannot change a ratio, so it retires.
        # A first run is cold, and says little unless the cell is large.
        pace = max(best_peer, entries[0].seconds)
        limit = 1.6 * pace if done else max(3 * pace, 0.06 if large else math.inf)
        for entry in entries:
            if entry.role not in PEERS or entry.seconds <= limit or not suite.peers_retire:
                entry.times += entry.worker.ask("time", entry.role, entry.number, suite.batch)
            if entry.first.has_outside:
                entry.outside.append(entry.worker.ask("time_outside", entry.role, entry.number))
        if done >= 2 and time.perf_counter() - start > suite.patience * rounds:
            break


def measure(cell: Cell, workers: Workers, peers: Collection[str], effort: float) -> Result:
    """A peer that fails or disagrees is left out, with a fault. If cyact fails, this raises."""
    entries: list[Entry] = []
    suite, faults = SUITES[cell.suite], []
    parts = [  # New workers start here, and import side by side.
        (role, workers[module, cell.threads], variant)
        for role, (module, variant) in suite.contestants(cell).items()
        if role not in PEERS or PEER_OF.get(role, role) in peers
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
                entries.append(Entry(role, worker, number, run))
    if cell.option != "memory only":
        race(entries, suite, max(1, round(suite.rounds * effort)), cell.elements >= LARGE)
    for _, worker, _ in parts:
        worker.ask("release")

    best = {entry.role: entry for entry in sorted(entries, key=lambda entry: -entry.seconds)}
    best = {entry.role: best[entry.role] for entry in entries}
    return Result(
        cell,
        {role: entry.seconds for role, entry in best.items()},
        {entry.role: median(entry.outside) for entry in entries if entry.outside},
        {r: e.first.extra_mib for r, e in best.items() if e.first.extra_mib is not None},
        {role: entry.first.label for role, entry in best.items()},
        faults,
    )
