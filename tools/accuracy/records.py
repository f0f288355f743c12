"""The worst errors found so far. They are kept in worst.csv, for the tests and the docs."""

import csv
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from .bounds import Array

PATH = Path(__file__).with_name("worst.csv")


class Record(NamedTuple):
    """The worst error of one function on one instruction set, among `tried` inputs."""

    function: str
    dtype: str
    isa: str
    unit: str
    error: float
    x: float
    tried: int


def load() -> list[Record]:
    with PATH.open(newline="") as file:
        _, *rows = csv.reader(file)
    return [Record(*key, float(error), float(x), int(tried)) for *key, error, x, tried in rows]


def save(records: Iterable[Record]) -> None:
    """Replaces the saved records that were measured again, and keeps the others."""
    latest = {record[:4]: record for record in [*load(), *records]}
    with PATH.open("w", newline="") as file:
        rows = [record._replace(error=round(record.error, 6)) for record in latest.values()]
        csv.writer(file, lineterminator="\n").writerows([Record._fields, *sorted(rows)])


def worst_inputs(name: str, dtype: DTypeLike) -> Array:
    """Where this function did worst, on any instruction set."""
    key = name, np.dtype(dtype).name
    return np.array([record.x for record in load() if record[:2] == key], dtype)
