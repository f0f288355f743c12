"""What is measured (a cell), and what came of it (a result)."""

import math
from typing import NamedTuple

from cyact._spec import OPERATIONS, OperationSpec

PEERS = ("NumPy", "PyTorch", "PyTorch chunked", "torch.compile", "JAX", "ONNX Runtime", "XNNPACK")
HALVES = ("float16", "bfloat16")
LARGE = 4_000_000  # From here on a cell has the floor beside it, and its memory is measured.
RATE = 0.1  # Dropout's.


class Cell(NamedTuple):
    """One call, to be timed in every library."""

    function: str
    size: str  # The nominal shape, such as "1e4x10".
    dtype: str = "float32"
    threads: int = 1
    style: str = "out"  # Or "in place" or "allocating".
    data: str = "ordinary"
    layout: str = "C"
    option: str = ""
    axis: int = -1
    suite: str = ""
    role: str = "cyact"  # For a module that plays several.
    shape: tuple[int, ...] = ()  # As drawn for this run.

    @property
    def is_program(self) -> bool:
        return self.function not in OPERATIONS

    @property
    def operation(self) -> OperationSpec:
        return OPERATIONS[self.function]

    @property
    def family(self) -> str:
        return "programs" if self.is_program else self.operation.family

    @property
    def stem(self) -> str:
        """The function without its form: "relu" for relu_backward."""
        return self.function if self.is_program else self.operation.stem

    @property
    def form(self) -> str:
        return self.function.removeprefix(self.stem).lstrip("_") or "forward"

    @property
    def name(self) -> str:
        """The key in each library's table of spellings."""
        return f"{self.function}, {self.option}" if self.option else self.function

    @property
    def elements(self) -> int:
        return math.prod(self.shape)

    @property
    def nominal_elements(self) -> float:
        return math.prod(map(float, self.size.split("x")))

    @property
    def takes_out(self) -> bool:
        """Whether it is timed with `out=`, which does not pay for one value a row."""
        return not self.is_program and self.operation.takes_out and not self.operation.reduces_rows

    @property
    def is_random(self) -> bool:
        """Whether each library draws a mask of its own."""
        return self.family == "dropout" and self.form == "forward"

    @property
    def unusual(self) -> list[str]:
        implied = not self.takes_out or self.layout != "C"
        words = ("out" if implied else self.style, self.data, self.layout, f"axis {self.axis}")
        return [word for word in words if word not in ("out", "ordinary", "C", "axis -1")]

    def __str__(self) -> str:
        shape = "×".join(map(str, self.shape))
        return " ".join([self.name, self.dtype, shape, f"{self.threads}t", *self.unusual])


class Result(NamedTuple):
    """A cell's figures, keyed by "cyact", the peers, and yardsticks such as "floor"."""

    cell: Cell
    seconds: dict[str, float]  # Medians.
    outside: dict[str, float]  # A program's seconds outside its products and its optimiser.
    extra_mib: dict[str, float]  # Peak memory beyond inputs and results.
    spellings: dict[str, str]  # The fastest one.
    faults: list[str]

    @property
    def best_peer(self) -> str | None:
        peers = [peer for peer in PEERS if peer in self.seconds]
        return min(peers, key=self.seconds.__getitem__, default=None)

    @property
    def ratio(self) -> float | None:
        """The fastest peer's time over ours."""
        return self.seconds[self.best_peer] / self.seconds["cyact"] if self.best_peer else None

    @property
    def yardsticks(self) -> list[str]:
        return [role for role in self.seconds if role not in ("cyact", *PEERS)]

    def over(self, role: str) -> float | None:
        """Our time over that of a yardstick or a peer."""
        return self.seconds["cyact"] / self.seconds[role] if role in self.seconds else None

    def outside_ratio(self, *peers: str) -> float | None:
        """The least time that any of these spends outside products, over ours."""
        times = [self.outside[peer] for peer in peers if peer in self.outside]
        return min(times) / self.outside["cyact"] if times else None


def duration(seconds: float) -> str:
    units = (("s", 1), ("ms", 1e-3), ("µs", 1e-6))
    unit, scale = next((pair for pair in units if seconds >= 0.9995 * pair[1]), ("ns", 1e-9))
    return f"{seconds / scale:.3g} {unit}"
