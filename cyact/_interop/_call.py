"""What the glue for every library needs to know about a call."""

import math
from collections.abc import Callable, Iterable
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from cyact._calls.layer_call import shaped_slopes
from cyact._spec import LOSSES, OPERATIONS, Kind, Operand, OperationSpec

Shape = tuple[int, ...]
Handlers = dict[Kind, Callable[["Call"], Any]]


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
    shape = getattr(array, "shape", None)
    return np.shape(array) if shape is None else shape


def is_python_number(value: Any) -> bool:
    """Such a one takes the dtype of the other inputs, as an array would not."""
    return type(value) in (bool, int, float)


def _padded(shape: Shape, ndim: int) -> Shape:
    return (1,) * (ndim - len(shape)) + shape


def _hollow(shape: Shape) -> Any:
    """Zeros that take no memory. An unknown length counts as 1."""
    return np.broadcast_to(0.0, [1 if math.isnan(length) else length for length in shape])


def _stand_in(array: Any) -> Any:
    """A few ones that have the array's dtype, and broadcast as it does."""
    if is_python_number(array):
        return array
    typed = array if hasattr(array, "dtype") else np.asarray(array)
    return np.ones([1 if length == 1 else 2 for length in typed.shape], typed.dtype)


_LOSSES = {loss.name: loss for loss in LOSSES}


def _by_name(arguments: Iterable[Any]) -> dict[str, Operand]:
    return {each.name: each for each in arguments if isinstance(each, Operand)}


class _Declared(NamedTuple):
    """What all the calls of a function share."""

    operation: OperationSpec
    operands: dict[str, Operand]
    per_row: list[str]  # The parameters that may be arrays.
    gradients_for: list[str]  # The arguments whose gradients are returned together.
    mask_name: str | None  # The operand with which it leaves entries out, if it can.


@cache
def _declared(function: Callable[..., Any]) -> _Declared:
    operation = OPERATIONS[function.__name__]
    return _Declared(
        operation,
        _by_name(operation.arguments),
        [each.name for each in operation.parameters if each.per_row],
        [each.of for each in operation.results if each.of],
        next((each.name for each in operation.operands if each.holds == "mask"), None),
    )


class Call:
    """A public function with all its arguments, by name."""

    def __init__(self, function: Callable[..., Any], arguments: dict[str, Any]) -> None:
        self.function, self.arguments, self.name = function, arguments, function.__name__
        operation, operands, self.per_row, self.gradients_for, self.mask_name = _declared(function)
        for name in self.per_row:
            value = arguments[name]
            if type(value) is not float and (library_of(value) or shape_of(value)):
                operands = operands | {name: Operand(name, "broadcast", "parameters")}
        self.is_loss = operation.kind in ("loss", "output_layer")
        self.loss = _LOSSES.get(operation.stem)
        if operation.kind == "output_layer" and isinstance(arguments["loss"], str):
            self.loss = _LOSSES.get(arguments["loss"])
            if self.loss:
                operands = operands | _by_name((self.loss.target, *self.loss.options))
        self.operation, self.operands, self.lead = operation, operands, next(iter(operands))
        self.inputs = {
            key: arguments[key]
            for key, operand in operands.items()
            if operand.required or arguments.get(key) is not None
        }
        self.out: Any = arguments.get("out")

    def run(self, **changes: Any) -> Any:
        return self.function(**self.arguments | changes)

    def changed(self, **changes: Any) -> "Call":
        return Call(self.function, self.arguments | changes)

    @property
    def result_shape(self) -> str:
        """That of the first result, as it is declared."""
        return self.operation.results[0].shape

    @property
    def shape(self) -> Shape:
        return shape_of(self.inputs[self.lead])

    @cached_property
    def axes(self) -> Shape:
        """The `axis` argument, as non-negative numbers."""
        axis, ndim = self.arguments.get("axis", -1), len(self.shape)
        if axis is None or ndim == 0:
            return tuple(range(ndim))
        return normalize_axis_tuple(axis, ndim, "axis")

    @cached_property
    def placements(self) -> dict[str, Shape]:
        """The axes, counted from the end, along which each input's axes lie. Not for a loss."""
        rows = {
            each.of: self.row_placement for each in self.operation.results if each.shape == "row"
        }
        return rows | {key: self._placement(key) for key in self.inputs}

    @property
    def row_placement(self) -> Shape:
        return tuple(axis - len(self.shape) for axis in sorted(self.axes))

    def shape_for(self, key: str) -> Shape:
        """That of an input, or of a gradient for one that was not given."""
        if key in self.inputs:
            return shape_of(self.inputs[key])
        return tuple(self.shape[axis] for axis in self.placements[key])

    def _placement(self, key: str) -> Shape:
        array, relation = self.inputs[key], self.operands[key].relation
        shape = shape_of(array)
        trailing = tuple(range(-len(shape), 0))
        match relation:
            case "channels":
                slopes = _hollow(shape) if library_of(array) else array
                axis, dtype = self.arguments["axis"], np.dtype(float)
                shaped = shaped_slopes(slopes, _hollow(self.shape), axis, dtype)
                return (-shaped.ndim,) if len(shape) == 1 else trailing
            case "along_axis":
                if shape != (row := tuple(self.shape[axis] for axis in self.row_placement)):
                    raise ValueError(
                        f"{key} has shape {shape}, but needs that of a row, {row}"
                        + ". Call .compute_chunk_sizes() on x" * math.isnan(sum(row))
                    )
                return self.row_placement
        return trailing

    def with_channel_axis(self) -> "Call":
        """With `axis` given, where it would be told from shapes that a part does not have."""
        for key, array in self.inputs.items():
            if self.operands[key].relation == "channels" and len(shape_of(array)) == 1:
                return self.changed(axis=self.placements[key][0])
        return self

    def broadcasting_shape(self, key: str) -> Shape:
        """This input's shape, with the 1s that put its axes in their places."""
        lengths = dict(zip(self.placements[key], self.shape_for(key), strict=True))
        return tuple(lengths.get(axis, 1) for axis in range(min(lengths, default=0), 0))

    def repeated_axes(self, key: str, ndim: int) -> Shape:
        """The axes along which this input is repeated when it is broadcast."""
        shape = _padded(self.broadcasting_shape(key), ndim)
        return tuple(axis for axis, length in enumerate(shape) if length == 1)

    def half_length(self) -> int:
        """The length of each of the two halves of the first input."""
        (axis,) = self.axes
        length = self.shape[axis]
        if math.isnan(length):
            raise ValueError(
                f"{self.lead} cannot be halved along axis {axis}, where its length is unknown. "
                "Call its .compute_chunk_sizes()"
            )
        if length % 2:
            raise ValueError(
                f"{self.lead} needs an even length along axis {axis}, but has {length}"
            )
        return length // 2

    def broadcast_shape(self) -> Shape:
        """The shape that the inputs broadcast to."""
        shapes = {key: self.broadcasting_shape(key) for key in self.inputs}
        full = self.shape
        for key, shape in shapes.items():
            if self.operands[key].relation == "mutual":
                ndim = max(len(full), len(shape))
                pairs = zip(_padded(full, ndim), _padded(shape, ndim), strict=True)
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

    def result_dtypes(self) -> list[np.dtype[Any]]:
        """Found by a small trial, which also raises for a bad parameter, axis or dtype."""
        stand_ins = {key: _stand_in(array) for key, array in self.inputs.items()}
        results = self.with_channel_axis().run(**stand_ins)
        return [each.dtype for each in (results if isinstance(results, tuple) else [results])]
