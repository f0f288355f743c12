"""What the glue for every library needs to know about a call."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from cyact._ops.gates import _slopes

Shape = tuple[int, ...]

_ARRAYS = frozenset(
    {"x", "y", "grad", "where", "gate", "scores", "target", "hidden", "weights", "bias"}
    | {"sample_weight", "class_weight", "positive_weight"}
)
# The gradients of these come as a pair, each shaped like one input.
_GRADIENTS_FOR = {"prelu_backward": ("x", "alpha"), "gated_backward": ("gate", "value")}


@cache
def _library_of_type(kind: type) -> str | None:
    for base in kind.__mro__:  # A subclass may live anywhere.
        for library in ("xarray", "pandas", "dask", "numpy.ma"):
            # dask_expr is where Dask's frames were defined during 2024.
            if f"{base.__module__}.".startswith((f"{library}.", f"{library}_expr.")):
                return library
    return None


def library_of(array: Any) -> str | None:
    """Which library's array this is, found without importing any."""
    kind: type = type(array)
    return _library_of_type(kind)


def shape_of(array: Any) -> Shape:
    return array.shape if hasattr(array, "shape") else np.shape(array)


def _padded(shape: Shape, ndim: int) -> Shape:
    return (1,) * (ndim - len(shape)) + shape


def _hollow(shape: Shape) -> Any:
    """Zeros that take no memory. An unknown length counts as 1."""
    return np.broadcast_to(0.0, [1 if math.isnan(length) else length for length in shape])


def _stand_in(array: Any) -> Any:
    """One element with the array's dtype and number of axes."""
    if type(array) in (bool, int, float):  # These take the other inputs' dtype.
        return array
    typed = array if hasattr(array, "dtype") else np.asarray(array)
    return np.zeros((1,) * typed.ndim, typed.dtype)


def broadcast_axes(shape: Shape, ndim: int) -> Shape:
    """The axes along which an array of this shape is repeated when it is broadcast."""
    return tuple(axis for axis, length in enumerate(_padded(shape, ndim)) if length == 1)


class Call:
    """A public function with all its arguments, by name."""

    def __init__(self, function: Callable[..., Any], arguments: dict[str, Any]) -> None:
        self.function, self.arguments = function, arguments
        self.name = name = function.__name__
        self.out: Any = arguments.get("out")
        self.is_loss = "target" in arguments
        self.is_softmax_family = "where" in arguments
        self.gradients_for = _GRADIENTS_FOR.get(name, ())
        # For other functions, these two names are scalar parameters.
        extra = "value" if "gate" in arguments else "alpha" if name.startswith("prelu") else None
        self.lead = next(key for key in ("x", "y", "gate", "scores", "hidden") if key in arguments)
        self.inputs = {self.lead: arguments[self.lead]} | {
            key: value
            for key, value in arguments.items()
            if (key in _ARRAYS or key == extra) and value is not None
        }

    def run(self, **changes: Any) -> Any:
        return self.function(**self.arguments | changes)

    def changed(self, **changes: Any) -> "Call":
        return Call(self.function, self.arguments | changes)

    @property
    def shape(self) -> Shape:
        return shape_of(self.inputs[self.lead])

    @property
    def axes(self) -> Shape:
        """The `axis` argument, as non-negative numbers."""
        axis, ndim = self.arguments.get("axis", -1), len(self.shape)
        if axis is None or ndim == 0:
            return tuple(range(ndim))
        return normalize_axis_tuple(axis, ndim, "axis")

    def broadcasting_shape(self, key: str) -> Shape:
        """This input's shape, with the trailing 1s that put prelu's alpha on its axis."""
        array = self.inputs[key]
        if key != "alpha":
            return shape_of(array)
        alpha = _hollow(array.shape) if library_of(array) else array
        return _slopes(alpha, _hollow(self.shape), self.arguments["axis"], np.dtype(float)).shape

    def half_length(self) -> int:
        """The length of each of the two halves that glu makes."""
        (axis,) = self.axes
        length = self.shape[axis]
        if length % 2:  # An unknown length too.
            raise ValueError(f"x needs an even length along axis {axis}, but has {length}")
        return length // 2

    def broadcast_shape(self) -> Shape:
        """The shape of an element-wise result. Only `value` may enlarge the first input."""
        shapes = {key: self.broadcasting_shape(key) for key in self.inputs}
        full = self.shape
        if "value" in shapes:
            ndim = max(len(full), len(shapes["value"]))
            pairs = zip(_padded(full, ndim), _padded(shapes["value"], ndim), strict=True)
            full = tuple(other if length == 1 else length for length, other in pairs)
        for key, shape in shapes.items():
            # A Dask array's length may be unknown, which is NaN and passes this test.
            if len(shape) > len(full) or any(
                length != 1 and abs(length - wanted) > 0
                for length, wanted in zip(shape[::-1], full[::-1], strict=False)
            ):
                raise ValueError(
                    f"{key} has shape {shape_of(self.inputs[key])}, "
                    f"which does not broadcast to {full}"
                )
        return full

    def result_dtype(self) -> np.dtype[Any]:
        """Found by a trial on one element, which also raises for a bad parameter, axis or dtype."""
        result = self.run(**{key: _stand_in(array) for key, array in self.inputs.items()})
        return (result[0] if self.gradients_for else result).dtype
