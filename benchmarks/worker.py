"""The process that holds one library: it prepares a cell's calls, and times them when told to."""

import ctypes
import importlib
import os
import pickle
import re
import sys
import time
import timeit
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .cell import LARGE, Cell
from .libraries import Call, define

SAMPLE = 997  # Elements of each result that are compared.


class FirstRun(NamedTuple):
    """What the first run of a call showed."""

    label: str
    seconds: float
    extra_mib: float | None
    samples: list[np.ndarray]


def memory(field: str) -> int:
    return 1024 * int(re.findall(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[0])


def forget_peak() -> int:
    """Give freed memory back, since reusing it would not show, and return what is in use."""
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    return memory("VmRSS")


def first_run(call: Call, cell: Cell) -> FirstRun:
    function = define(call.source, call.names)
    exec(call.setup, call.names)
    before = forget_peak() if cell.elements >= LARGE else None
    start = time.perf_counter()
    result = function()
    seconds = time.perf_counter() - start
    peak = memory("VmHWM")
    parts = result if isinstance(result, tuple) else (result,)
    arrays = [np.asarray(call.to_numpy(part)) for part in parts if part is not None]
    extra = None
    if before is not None:
        results = sum(array.nbytes for array in arrays) if cell.style == "allocating" else 0
        extra = max(peak - before - results, 0) / 2**20
    samples = [a.flat[np.linspace(0, a.size - 1, SAMPLE).astype(int)] for a in arrays]
    samples = [sample.astype(np.float64) for sample in samples]
    return FirstRun(call.label or call.source, seconds, extra, samples)


class Stopwatch:
    """The calls of the cell in hand, by role and number."""

    def __init__(self, module: str) -> None:
        self.library = importlib.import_module(f"{__package__}.libraries.{module}")
        self.timers: dict[tuple[str, int], tuple[timeit.Timer, bool]] = {}

    def prepare(self, role: str, cell: Cell) -> list[FirstRun]:
        calls = self.library.calls(cell)
        for number, call in enumerate(calls):
            timer = timeit.Timer(call.source, call.setup, globals=call.names)
            self.timers[role, number] = timer, cell.style == "in place"
        return [first_run(call, cell) for call in calls]

    def time(self, role: str, number: int, batch: float) -> float:
        """Seconds per call, in the best of a few batches that each last about `batch` seconds."""
        timer, spoils_input = self.timers[role, number]
        best = timer.timeit(1)  # This also wakes the threads and fills the caches.
        if best < 0.03:
            for _ in range(3 if best < 2 * batch else 1):
                count = 1 if spoils_input else max(1, int(batch / best))
                best = min(best, timer.timeit(count) / count)
        return best

    def release(self) -> None:
        self.timers.clear()


def serve(module: str, threads: int) -> None:
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What a library prints must not land among the replies.
    stopwatch = Stopwatch(module)
    # Affinity is the one limit that JAX obeys. It sizes its pool later, at its first array.
    cpus = sorted(os.sched_getaffinity(0))[-threads:]
    for thread in os.listdir("/proc/self/task"):
        os.sched_setaffinity(int(thread), cpus)
    while sys.stdin.buffer.peek(1):
        method, arguments = pickle.load(sys.stdin.buffer)
        try:
            reply: Any = getattr(stopwatch, method)(*arguments)
        except Exception as error:
            reply = RuntimeError(f"{type(error).__name__}: {error}")
        pickle.dump(reply, replies)
        replies.flush()
