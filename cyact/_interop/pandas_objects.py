"""pandas: results keep the labels, and pd.NA is treated as a mask."""

from typing import Any

import numpy as np
import pandas as pd

from ._call import Call, library_of
from ._pairing import paired_labels

_LABELLED = (pd.Series, pd.DataFrame)
_AXIS_NUMBERS = {"index": 0, "columns": 1}


def handle(call: Call) -> Any:
    if library_of(call.out) == "pandas":
        raise TypeError(
            f"out must be a NumPy array, not a {type(call.out).__name__}, whose memory pandas "
            "may share or copy. Assign the result instead"
        )
    axis = call.arguments.get("axis")
    if isinstance(axis, str):
        call = call.changed(axis=_AXIS_NUMBERS.get(axis, axis))
    objects = {key: array for key, array in call.inputs.items() if library_of(array) == "pandas"}
    if len(objects) > 1:
        _check_labels(call, objects)
    dtypes = {key: _dtypes(key, array) for key, array in objects.items()}
    values = {key: _values(key, array, dtypes[key]) for key, array in objects.items()}
    if call.is_loss:
        _check_loss_inputs(objects, values)

    result = call.run(**values)
    if call.is_loss or call.out is not None:
        return result
    nullable = any(map(_any_nullable, dtypes.values()))
    if call.gradients_for:
        pairs = zip(call.gradients_for, result, strict=True)
        return tuple(_like(objects.get(key), part, nullable) for key, part in pairs)
    if call.name in ("logsumexp", "glu"):
        return _shortened(call, objects.get("x"), result, nullable)
    template = next((array for array in objects.values() if array.shape == result.shape), None)
    return _like(template, result, nullable)


def _check_labels(call: Call, objects: dict[str, Any]) -> None:
    labels = {
        key: list(array.axes) for key, array in objects.items() if isinstance(array, _LABELLED)
    }
    if call.name == "glu_backward" and "x" in labels:
        labels["x"] = _first_half(call, labels["x"])
    for axes in labels.values():
        if len(axes) == 2 and len(axes[1]) == 1:  # A lone column's name pairs it with nothing.
            axes[1] = None
    for key, index, other_key, other_index in paired_labels(call, labels):
        if not index.equals(other_index):
            raise ValueError(
                f"{key} and {other_key} have different labels: {_preview(index)} and "
                f"{_preview(other_index)}. Match them with .reindex() or .align(), or use "
                ".to_numpy() to pair them by position"
            )


def _preview(index: pd.Index) -> str:
    shown = ", ".join(map(repr, index[:5].tolist()))
    return f"[{shown}, ... {len(index)} in all]" if len(index) > 5 else f"[{shown}]"


def _check_loss_inputs(objects: dict[str, Any], values: dict[str, Any]) -> None:
    for key, array in values.items():
        if isinstance(array, np.ma.MaskedArray):
            raise ValueError(
                f"{key} has missing values (pd.NA), which a loss does not take. "
                "Fill them, and give those samples a sample_weight of 0"
            )
    # Weights made from value_counts() come in order of frequency, not of class.
    weights = objects.get("class_weight")
    if isinstance(weights, pd.Series) and not isinstance(objects.get("scores"), _LABELLED):
        classes = weights.index
        if classes.dtype.kind in "biuf" and not classes.is_monotonic_increasing:
            raise ValueError(
                f"class_weight has its classes out of order: {_preview(classes)}. Use .sort_index()"
            )


def _dtypes(key: str, array: Any) -> set[Any]:
    if not hasattr(array, "to_numpy"):
        raise TypeError(f"{key} must hold real numbers, not {array!r}")
    return set(array.dtypes.values) if isinstance(array, pd.DataFrame) else {array.dtype}


def _any_nullable(dtypes: set[Any]) -> bool:
    return any(hasattr(dtype, "numpy_dtype") for dtype in dtypes)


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
    """The result of glu or logsumexp, with the labels of x that still apply."""
    if result is np.ma.masked:
        return pd.NA
    if not isinstance(x, _LABELLED) or result.ndim == 0:
        return result
    if call.name == "glu":
        labels = _first_half(call, x.axes)
    elif call.arguments["keepdims"]:
        labels = [None if axis in call.axes else index for axis, index in enumerate(x.axes)]
    else:
        labels = [index for axis, index in enumerate(x.axes) if axis not in call.axes]
    return _labelled(result, labels, x.name if x.ndim == 1 else None, nullable)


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
    return pd.arrays.FloatingArray(values, np.ma.getmaskarray(column).copy())
