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

import cyact

from .cell import LARGE, Cell
from .libraries import Call, define

SAMPLE = 997  # Elements of each result that are compared.
SLOW = 0.03  # Seconds. A call this long needs no warming, and is timed once in a turn.


class FirstRun(NamedTuple):
    """What the first run of a call showed."""

    label: str
    seconds: float
    extra_mib: float | None
    samples: list[np.ndarray]
    has_outside: bool


def memory(field: str) -> int:
    return 1024 * int(re.findall(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[0])


def forget_peak() -> int:
    """Give freed memory back, since reusing it would not show, and return what is in use."""
    limit = cyact.config()["memory_cache"]
    cyact.set_memory_cache(0)
    cyact.set_memory_cache(limit)
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    return memory("VmRSS")


def first_run(call: Call, cell: Cell, weighed: bool) -> FirstRun:
    function = define(call.source, call.names)
    exec(call.setup, call.names)
    before = forget_peak() if weighed else None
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
    return FirstRun(
        call.label or call.source, seconds / call.repeats, extra, samples, call.outside is not None
    )


class Stopwatch:
    """The calls of the cell in hand, by role and number."""

    def __init__(self, module: str) -> None:
        self.library = importlib.import_module(f"{__package__}.libraries.{module}")
        self.timers: dict[tuple[str, int], tuple[timeit.Timer, Call]] = {}

    def prepare(self, role: str, cell: Cell) -> list[FirstRun]:
        calls = self.library.calls(cell)
        for number, call in enumerate(calls):
            timer = timeit.Timer(call.source, call.setup or "pass", globals=call.names)
            self.timers[role, number] = timer, call
        # Weighing takes time, and only the output layer's memory is compared with the peers'.
        weighed = cell.elements >= LARGE and (role == "cyact" or cell.family == "output_layer")
        return [first_run(call, cell, weighed) for call in calls]

    def time(self, role: str, number: int, batch: float) -> list[float]:
        """Seconds per call, in each of a few batches that last about `batch` seconds."""
        timer, call = self.timers[role, number]
        times = [timer.timeit(1)]  # This wakes the threads and fills the caches.
        if times[0] >= SLOW:
            return [times[0] / call.repeats]
        end = time.perf_counter() + 3 * batch
        while len(times) < 2 or time.perf_counter() < end:
            count = 1 if call.setup else max(1, int(batch / times[-1]))
            times.append(timer.timeit(count) / count)
        return [seconds / call.repeats for seconds in times[1:]]

    def time_outside(self, role: str, number: int) -> float:
        return self.timers[role, number][1].outside()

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
