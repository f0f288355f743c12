"""xarray: inputs are paired by the names of their dimensions, and results keep the labels."""

from collections.abc import Hashable
from itertools import combinations
from typing import Any

import numpy as np
import xarray as xr

from ._call import Call, library_of
from ._pairing import paired_labels

Dims = tuple[Hashable, ...]


def handle(call: Call) -> Any:
    given = call.inputs | {"out": call.out}
    objects = {key: array for key, array in given.items() if library_of(array) == "xarray"}
    if any(isinstance(array, xr.Dataset) for array in objects.values()):
        return _for_each_variable(call, objects)
    arrays = {key: _data_array(array) for key, array in objects.items()}
    call = _with_axis_numbers(call, arrays)
    _check_indexes(call, arrays)
    out = arrays.pop("out", None)
    dims = tuple(dict.fromkeys(dim for array in arrays.values() for dim in array.dims))
    if call.is_loss:
        dims = arrays[call.lead].dims if call.lead in arrays else ()
        data = _loss_data(call, arrays)
    else:
        data = {key: _spread(call, key, array, dims) for key, array in arrays.items()}
    if out is not None:
        data["out"] = _out_data(out, dims)

    result = call.run(**data)
    if call.is_loss:
        return result if out is None else (result[0], call.out)
    if call.out is not None:
        return call.out
    if call.gradients_for:
        pairs = zip(call.gradients_for, result, strict=True)
        return tuple(_gradient(objects.get(key), part, dims) for key, part in pairs)
    if call.name == "logsumexp" and call.lead not in arrays:
        return result
    template = _template(call, arrays, dims)
    if template.shape != result.shape:  # A plain input made it larger than any labels.
        return result
    labelled = _filled(template, result)
    return labelled.variable if isinstance(next(iter(objects.values())), xr.Variable) else labelled


def _for_each_variable(call: Call, objects: dict[str, Any]) -> xr.Dataset:
    datasets = {key: array for key, array in objects.items() if isinstance(array, xr.Dataset)}
    (first_key, first), *others = datasets.items()
    if call.is_loss or call.gradients_for or call.out is not None:
        raise TypeError(f"{first_key} is a Dataset, but this call needs one of its variables")
    for key, other in others:
        if set(other) != set(first):
            raise ValueError(
                f"{first_key} and {key} have different variables: {list(first)} and {list(other)}"
            )
    return xr.Dataset(
        {name: call.run(**{key: each[name] for key, each in datasets.items()}) for name in first},
        attrs=first.attrs,
    )


def _data_array(array: Any) -> xr.DataArray:
    return array if isinstance(array, xr.DataArray) else xr.DataArray(array)


def _first_half(call: Call, array: xr.DataArray) -> xr.DataArray:
    dims = getattr(call.inputs["x"], "dims", array.dims)
    return array.isel({dims[call.axes[0]]: slice(call.half_length())})


def _check_indexes(call: Call, arrays: dict[str, xr.DataArray]) -> None:
    if call.name.startswith("glu"):
        whole = ("x",) if call.name == "glu" else ("x", "out")
        arrays = {
            key: _first_half(call, array) if key in whole else array
            for key, array in arrays.items()
        }
    for (key, array), (other_key, other) in combinations(arrays.items(), 2):
        for name, index in array.xindexes.items():
            if name in other.xindexes and not index.equals(other.xindexes[name]):
                raise ValueError(
                    f"{key} and {other_key} have different labels along {name!r}. "
                    "Match them with xarray.align()"
                )


def _with_axis_numbers(call: Call, arrays: dict[str, xr.DataArray]) -> Call:
    """Turns names in `axis` into numbers."""
    axis = call.arguments.get("axis")
    lead = arrays[call.lead].dims if call.lead in arrays else ()

    def number(axis: Any) -> Any:
        if not isinstance(axis, str):
            return axis
        if axis not in lead:
            raise ValueError(f"axis is {axis!r}, but the dimensions of {call.lead} are {lead}")
        return lead.index(axis)

    if isinstance(axis, tuple | list):
        return call.changed(axis=tuple(map(number, axis)))
    return call.changed(axis=number(axis)) if isinstance(axis, str) else call


def _spread(call: Call, key: str, array: xr.DataArray, dims: Dims) -> Any:
    """The data with its axes in the order of `dims`, and length 1 along those that it lacks."""
    if key == "alpha" and call.arguments["axis"] is not None and array.ndim == 1:
        _check_dims(call, {"x": getattr(call.inputs["x"], "dims", ()), key: array.dims})
        return array.data
    if array.dims == dims or not array.dims:
        return array.data
    if key == call.lead != "gate":
        raise ValueError(
            f"{key} has the dimensions {array.dims}, and the other inputs must not add to them, "
            f"but together they have {dims}"
        )
    ordered = array.variable.transpose(*dims, missing_dims="ignore").data
    return ordered[tuple(slice(None) if dim in array.dims else None for dim in dims)]


def _loss_data(call: Call, arrays: dict[str, xr.DataArray]) -> dict[str, Any]:
    if call.lead in arrays:
        order = arrays[call.lead].dims
        arrays = arrays | {
            key: arrays[key].transpose(*order, ..., missing_dims="ignore")
            for key in arrays.keys() & {"target", "sample_weight"}
        }
    _check_dims(call, {key: array.dims for key, array in arrays.items()})
    return {key: array.data for key, array in arrays.items()}


def _check_dims(call: Call, dims: dict[str, Dims]) -> None:
    for key, dim, other_key, other_dim in paired_labels(call, dims):
        if dim != other_dim:
            raise ValueError(
                f"this call pairs the dimension {dim!r} of {key} with {other_dim!r} of "
                f"{other_key}. Transpose or rename one, or use .data to pair them by position"
            )


def _out_data(out: xr.DataArray, dims: Dims) -> Any:
    if out.data is not out.data:
        raise TypeError("out is read from a file each time, so a result would be lost; .load() it")
    if dims and not set(out.dims) <= set(dims):
        raise ValueError(f"out has the dimensions {out.dims}, but the inputs have {dims}")
    return out.variable.transpose(*dims, ..., missing_dims="ignore").data


def _template(call: Call, arrays: dict[str, xr.DataArray], dims: Dims) -> xr.DataArray:
    """An array with the labels of the result."""
    template = next(iter(arrays.values()))
    if template.dims != dims:
        template = xr.broadcast(*arrays.values())[0]
    if call.name not in ("glu", "logsumexp"):
        return template
    if call.name == "glu":
        return _first_half(call, template)
    along = [dims[axis] for axis in call.axes]
    stale = [name for name, coord in template.coords.items() if set(coord.dims) & set(along)]
    kept = call.arguments["keepdims"]
    sizes = {
        dim: 1 if dim in along else template.sizes[dim] for dim in dims if kept or dim not in along
    }
    return xr.DataArray(
        np.broadcast_to(0, tuple(sizes.values())),
        template.drop_vars(stale).coords,
        tuple(sizes),
        template.name,
        template.attrs,
    )


def _filled(template: Any, result: Any) -> Any:
    labelled = template.copy(deep=False, data=result)
    labelled.encoding = {}  # It may pack the input's range into integers.
    return labelled


def _gradient(source: Any, gradient: Any, dims: Dims) -> Any:
    """Undoes `_spread`, and gives the gradient the labels of its input."""
    if source is None:
        return gradient
    if gradient.ndim == len(dims):
        gradient = gradient[tuple(slice(None) if dim in source.dims else 0 for dim in dims)]
        own = [dim for dim in dims if dim in source.dims]
        gradient = gradient.transpose([own.index(dim) for dim in source.dims])
    return _filled(source, gradient)
