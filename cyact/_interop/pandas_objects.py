"""pandas: results keep the labels, and pd.NA is treated as a mask."""

from typing import Any

import numpy as np
import pandas as pd

from ._call import Call, Handlers, library_of
from ._classes import preview, with_class_positions
from ._pairing import class_labels, paired_labels

_LABELLED = (pd.Series, pd.DataFrame)
_AXIS_NUMBERS = {"index": 0, "columns": 1}


def _checked(call: Call) -> tuple[Call, dict[str, Any]]:
    """The call with a number for its axis, and its pandas objects, whose labels agree."""
    if library_of(call.out) == "pandas":
        raise TypeError(
            f"out must be a NumPy array, not a {type(call.out).__name__}, whose memory pandas "
            "may share or copy. Assign the result instead"
        )
    axis = call.arguments.get("axis")
    if isinstance(axis, str):
        call = call.changed(axis=_AXIS_NUMBERS.get(axis, axis))
    for name in call.per_row:
        if isinstance(value := call.arguments[name], pd.Series) and len(call.shape) == 2:
            column = value.to_frame()  # Its index is that of the rows, however they lie.
            call = call.changed(**{name: column.T if call.axes == (0,) else column})
    objects = {key: array for key, array in call.inputs.items() if library_of(array) == "pandas"}
    labels = _labels(call, objects) if len(objects) > 1 else {}
    for key, index, other_key, other_index in paired_labels(call, labels):
        if not index.equals(other_index):
            raise ValueError(
                f"{key} and {other_key} have different labels: {preview(index)} and "
                f"{preview(other_index)}. Match them with .reindex() or .align(), or use "
                ".to_numpy() to pair them by position"
            )
    return call, objects


def _keeping_labels(call: Call) -> Any:
    call, objects = _checked(call)
    dtypes = {key: _dtypes(key, array) for key, array in objects.items()}
    result = call.run(**{key: _values(key, array, dtypes[key]) for key, array in objects.items()})
    if call.out is not None:
        return result
    nullable = any(map(_any_nullable, dtypes.values()))
    if call.gradients_for:
        pairs = zip(call.gradients_for, result, strict=True)
        return tuple(_gradient(call, objects, key, part, nullable) for key, part in pairs)
    if call.result_shape != "full":
        return _shortened(call, objects.get(call.lead), result, nullable)
    template = next((array for array in objects.values() if array.shape == result.shape), None)
    return _like(template, result, nullable)


def _loss(call: Call) -> Any:
    call, objects = _checked(call)
    values = {key: _values(key, array, _dtypes(key, array)) for key, array in objects.items()}
    for key, array in values.items():
        if np.ma.isMA(array):
            raise ValueError(
                f"{key} has missing values (pd.NA), which a loss does not take. "
                "Fill them, and give those samples a sample_weight of 0"
            )
    indexes = class_labels(call, _labels(call, objects))
    classes = {key: _levels(index) for key, index in indexes.items()}
    return call.run(**with_class_positions(call, values, classes))


def _labels(call: Call, objects: dict[str, Any]) -> dict[str, list[Any]]:
    """The index along each axis of each object, or None where it pairs with nothing."""
    labels = {
        key: list(array.axes) for key, array in objects.items() if isinstance(array, _LABELLED)
    }
    if call.operation.kind == "halves" and call.lead in labels:
        labels[call.lead] = _first_half(call, labels[call.lead])
    for key, axes in labels.items():
        if len(axes) == 2 and len(axes[1]) == 1:  # A lone column's name says nothing.
            axes[1] = None
        elif (
            len(axes) == 2
            and len(axes[0]) == 1
            and call.operands[key].holds in ("weights", "parameters")
        ):
            axes[0] = None  # This row serves every sample.
    return labels


def _levels(index: pd.Index) -> list[Any]:
    """Those of its levels that may be what identifies an entry."""
    if isinstance(index, pd.RangeIndex) and (index.start, index.step) == (0, 1):
        return []  # These are the positions.
    if not isinstance(index, pd.MultiIndex):
        return [np.asarray(index)]
    levels = map(index.get_level_values, range(index.nlevels))
    return [np.asarray(level) for level in levels if level.is_unique]


def _dtypes(key: str, array: Any) -> set[Any]:
    if not hasattr(array, "to_numpy"):
        raise TypeError(f"{key} must hold real numbers, not {array!r}")
    return set(array.dtypes.values) if isinstance(array, pd.DataFrame) else {array.dtype}


def _any_nullable(dtypes: set[Any]) -> bool:
    # A plain column's `.array` has a numpy_dtype too, but in it NaN is just NaN.
    return any(hasattr(dtype, "numpy_dtype") and dtype.na_value is pd.NA for dtype in dtypes)


def _values(key: str, array: Any, dtypes: set[Any]) -> Any:
    """A NumPy array, masked only if pd.NA occurs."""
    if isinstance(array, pd.DataFrame):
        if len(dtypes) > 1 or _any_nullable(dtypes):  # Converted whole, these may become objects.
            columns = [_numeric_column(key, name, column) for name, column in array.items()]
            return (np.ma if any(map(np.ma.isMA, columns)) else np).stack(columns).T
    elif _any_nullable(dtypes) and (dtype := array.dtype.numpy_dtype).kind in "biuf":
        values, missing = array.to_numpy(dtype, na_value=dtype.type(0)), np.array(pd.isna(array))
        return np.ma.MaskedArray(values, missing) if missing.any() else values
    return array.to_numpy()


def _numeric_column(key: str, name: Any, column: pd.Series) -> Any:
    values = _values(key, column, {column.dtype})
    if values.dtype.kind not in "biuf":
        raise TypeError(f"{key} must hold real numbers, but its column {name!r} is {column.dtype}")
    return values


def _first_half(call: Call, labels: list[pd.Index]) -> list[pd.Index]:
    half = call.half_length()
    return [index[:half] if axis in call.axes else index for axis, index in enumerate(labels)]


def _shortened(call: Call, x: Any, result: Any, nullable: bool) -> Any:
    """A result that is halved or reduced, with the labels of x that still apply."""
    if result is np.ma.masked:
        return pd.NA
    if result.ndim == 0 and nullable and library_of(result) != "dask":
        return pd.NA if _nullable(result.reshape(1)).isna()[0] else result
    if not isinstance(x, _LABELLED) or result.ndim == 0:
        return result
    if call.result_shape == "half":
        labels = _first_half(call, x.axes)
    elif call.arguments["keepdims"]:
        labels = [None if axis in call.axes else index for axis, index in enumerate(x.axes)]
    else:
        labels = [index for axis, index in enumerate(x.axes) if axis not in call.axes]
    return _labelled(result, labels, x.name if x.ndim == 1 else None, nullable)


def _gradient(call: Call, objects: dict[str, Any], key: str, part: Any, nullable: bool) -> Any:
    lead = objects.get(call.lead)
    if key in call.inputs or not isinstance(lead, _LABELLED) or not part.ndim:
        return _like(objects.get(key), part, nullable)
    return _labelled(part, [lead.axes[axis] for axis in call.placements[key]], None, nullable)


def _like(template: Any, result: Any, nullable: bool) -> Any:
    if template is None:
        return result
    name = getattr(template, "name", None) if template.ndim == 1 else None
    if isinstance(template, _LABELLED):
        return _labelled(result, template.axes, name, nullable)
    series = _labelled(result, [None], name, nullable)
    return pd.Index(series) if isinstance(template, pd.Index) else series.array


def _labelled(result: Any, labels: list[Any], name: Any, nullable: bool) -> Any:
    if library_of(result) == "dask":  # pandas would compute it.
        return result
    if not nullable and not np.ma.isMA(result):
        if result.ndim == 1:
            return pd.Series(result, *labels, name=name, copy=False)
        return pd.DataFrame(result, *labels, copy=False)
    if result.ndim == 1:
        return pd.Series(_nullable(result), *labels, name=name, copy=False)
    frame = pd.DataFrame(dict(enumerate(map(_nullable, result.T))), labels[0], copy=False)
    return frame if labels[1] is None else frame.set_axis(labels[1], axis=1)


def _nullable(column: Any) -> Any:
    values = np.ascontiguousarray(column, np.promote_types(column.dtype, np.float32))
    # This constructor applies pandas' own rule on whether NaN is missing.
    array = pd.array(values, values.dtype.name.capitalize())
    if np.ma.is_masked(column):
        array[column.mask] = pd.NA
    return array


HANDLERS: Handlers = {
    "elementwise": _keeping_labels,
    "numbered": _keeping_labels,
    "halves": _keeping_labels,
    "rows": _keeping_labels,
    "loss": _loss,
    "output_layer": _loss,
}
