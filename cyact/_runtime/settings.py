"""Threads, the memory cache, the instruction set, and where Cython finds cyact."""

import os
import sys
from itertools import product
from math import ceil
from operator import index
from typing import TypedDict

from cyact._runtime.cyact_pool import get_limit, set_limit
from cyact._runtime.isa import AVAILABLE, CHOSEN
from cyact._runtime.memory import cache_state, set_cache_limit

__all__ = ["config", "get_include", "get_num_threads", "set_memory_cache", "set_num_threads"]

VERSION = "0.2.0"
DEFAULT_MEMORY_CACHE = 256 * 2**20


class Config(TypedDict):
    version: str
    isa: str
    available_isas: list[str]
    threads: int
    memory_cache: int


def set_num_threads(n: int) -> None:
    """Let each call use up to n threads, the caller's included. Results do not depend on it."""
    if not _is_whole(n):
        raise TypeError(f"n must be a whole number of threads; got {n!r}")
    if not 1 <= index(n) < 2**31:
        raise ValueError(f"n must be at least 1 thread, and below 2**31; got {n}")
    set_limit(index(n))


def get_num_threads() -> int:
    """Return the most threads that a call uses."""
    return get_limit()


def set_memory_cache(size: int) -> None:
    """Keep at most `size` bytes of freed results for reuse. 0 frees them, and keeps none."""
    if not _is_whole(size):
        raise TypeError(f"size must be a whole number of bytes; got {size!r}")
    if not 0 <= index(size) <= sys.maxsize:
        raise ValueError(f"size must be from 0 to {sys.maxsize} bytes; got {size}")
    set_cache_limit(index(size))


def config() -> Config:
    """Return the version, the instruction set in use, those this CPU has, and the limits."""
    return {
        "version": VERSION,
        "isa": CHOSEN,
        "available_isas": list(AVAILABLE),
        "threads": get_num_threads(),
        "memory_cache": cache_state()["limit"],
    }


def get_include() -> str:
    """Return the folder in which Cython finds cyact.scalar and cyact.kernels."""
    return os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))


def default_threads() -> int:
    """From CYACT_NUM_THREADS, else OMP_NUM_THREADS, else the CPUs that this process may use."""
    if own := os.environ.get("CYACT_NUM_THREADS", "").strip():
        if not _is_count(own):
            raise ValueError(f"CYACT_NUM_THREADS must be a whole number of at least 1; got {own!r}")
        return int(own)
    borrowed = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    if _is_count(borrowed):
        return int(borrowed)
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min([cpus or 1, *cpu_quotas()])


def default_memory_cache() -> int:
    """From CYACT_MEMORY_CACHE, if that is set."""
    text = os.environ.get("CYACT_MEMORY_CACHE", "").strip() or str(DEFAULT_MEMORY_CACHE)
    if not text.isdecimal() or len(text) > 19 or int(text) > sys.maxsize:
        raise ValueError(
            f"CYACT_MEMORY_CACHE must be a whole number of bytes, from 0 to {sys.maxsize}; "
            f"got {text!r}"
        )
    return int(text)


def cpu_quotas(membership: str = "/proc/self/cgroup", root: str = "/sys/fs/cgroup") -> list[int]:
    """The CPU limits of this process's control groups and their parents, rounded up."""
    quotas = []
    for line in _read(membership).splitlines():
        _, controllers, path = line.split(":", 2)
        if controllers and "cpu" not in controllers.split(","):
            continue
        # The mount's name may list the controllers in another order, or "cpu" alone.
        mounts = {controllers, "cpu,cpuacct", "cpuacct,cpu", "cpu"} if controllers else {""}
        parts = path.split("/")
        for mount, depth in product(mounts, range(1, len(parts) + 1)):
            folder = f"{root}/{mount}{'/'.join(parts[:depth])}"
            names = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
            numbers = " ".join(_read(f"{folder}/{name}") for name in names).split()
            if len(numbers) == 2 and all(map(_is_count, numbers)):  # No limit is "max" or -1.
                quotas.append(ceil(int(numbers[0]) / int(numbers[1])))
    return quotas


def _is_whole(value: object) -> bool:
    return hasattr(value, "__index__") and not isinstance(value, bool)


def _is_count(text: str) -> bool:
    return text.isdecimal() and len(text) < 10 and int(text) > 0


def _read(path: str) -> str:
    try:
        with open(path, encoding="utf-8", errors="surrogateescape") as file:
            return file.read()
    except OSError:
        return ""


set_num_threads(default_threads())
set_memory_cache(default_memory_cache())
