"""What the functions that take an activation share: its fused loop, or a way round a user's own."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from cyact._calls.map_call import Elementwise
from cyact._ops.common import Array, checked_array
from cyact._spec import OPERATIONS, ROWS

if TYPE_CHECKING:
    from cyact._ops.registry import Activation


def get(activation: "str | Activation") -> "Activation":
    from cyact._ops import registry  # It is slow to import, and plain names do not need it.

    return registry.get(activation)


def fused(name: str, inputs: tuple[str, ...], **options: int) -> Callable[..., Any]:
    """A function from an activation to this operation's loop and parameters for it.

    That gives None for a user's own activation. The options are those of Elementwise.
    """
    operation, known = OPERATIONS[name], dict[str, tuple[Any, tuple[float, ...]]]()

    def with_defaults(activation: str) -> tuple[Any, tuple[float, ...]]:
        row, kernel = ROWS[activation], operation.kernel.format(activation=activation)
        parameters = row.slope_parameters if operation.suffix else row.parameters
        loop = Elementwise(kernel, inputs, parameters, **options)
        return known.setdefault(activation, (loop, loop.defaults))

    def find(activation: "str | Activation") -> tuple[Any, tuple[float, ...]] | None:
        if type(activation) is str and activation in known:
            return known[activation]
        if type(activation) is str and activation in ROWS:
            return with_defaults(activation)
        chosen = get(activation)
        if not chosen.builtin:
            return None
        loop, defaults = known.get(chosen.name) or with_defaults(chosen.name)
        return loop, tuple(map(chosen.parameters.get, loop.parameter_names, defaults))

    return find


def working(dtype: np.dtype) -> np.dtype:
    return np.dtype(f"f{max(dtype.itemsize, 4)}")


def widened(array: Array, name: str, dtype: np.dtype) -> np.ndarray:
    """The array in the precision that results of this dtype are computed in."""
    return checked_array(array, name).astype(working(dtype), copy=False)


def rounded(result: Array, dtype: np.dtype) -> Array:
    with np.errstate(all="ignore"):
        return np.asarray(result).astype(dtype, copy=False)[()]
