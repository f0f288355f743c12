"""xarray: inputs are paired by the names of their dimensions, and results keep the labels."""

from collections.abc import Hashable
from itertools import combinations
from typing import Any

import numpy as np
import xarray as xr

from ._call import Call, Handlers, library_of
from ._classes import with_class_positions
from ._pairing import class_labels, loss_roles, paired_labels, roles

Dims = tuple[Hashable, ...]
Arrays = dict[str, xr.DataArray]


def _objects(call: Call) -> dict[str, Any]:
    given = call.inputs | {"out": call.out}
    return {key: array for key, array in given.items() if library_of(array) == "xarray"}


def _checked(call: Call, objects: dict[str, Any]) -> tuple[Call, Arrays]:
    """The call with numbers for its axes, and its DataArrays, whose labels agree."""
    arrays = {key: _data_array(key, array) for key, array in objects.items()}
    call = _with_axis_numbers(call, arrays)
    _check_indexes(call, arrays)
    return call, arrays


def _keeping_labels(call: Call) -> Any:
    objects = _objects(call)
    datasets = {key: array for key, array in objects.items() if isinstance(array, xr.Dataset)}
    if datasets and not call.gradients_for and call.out is None:
        return _for_each_variable(call, datasets)
    call, arrays = _checked(call, objects)
    out = arrays.pop("out", None)
    dims = tuple(dict.fromkeys(dim for array in arrays.values() for dim in array.dims))
    data = {key: _spread(call, key, array, dims) for key, array in arrays.items()}
    if out is not None:
        data["out"] = _out_data(out, dims)

    result = call.run(**data)
    if call.out is not None:
        return call.out
    if call.gradients_for:
        pairs = zip(call.gradients_for, result, strict=True)
        sources = _first_rows(call, objects) | objects
        return tuple(_gradient(sources.get(key), part, dims) for key, part in pairs)
    if call.operation.reduces_rows and call.lead not in arrays:
        return result
    template = _template(call, arrays, dims)
    if template.shape != result.shape:  # A plain input made it larger than any labels.
        return result
    labelled = _filled(template, result)
    return labelled.variable if isinstance(next(iter(objects.values())), xr.Variable) else labelled


def _for_each_variable(call: Call, datasets: dict[str, xr.Dataset]) -> xr.Dataset:
    (first_key, first), *others = datasets.items()
    for key, other in others:
        if set(other) != set(first):
            raise ValueError(
                f"{first_key} and {key} have different variables: {list(first)} and {list(other)}"
            )
    result = xr.Dataset(
        {name: _on_variable(call, datasets, name) for name in first}, attrs=first.attrs
    )
    # A coordinate that no variable uses may still lie along an axis that was shortened.
    used = {dim for variable in first.values() for dim in variable.dims}
    shortened = [dim for dim in used if result.sizes.get(dim, 0) < first.sizes[dim]]
    for dataset in datasets.values():
        coords = dataset.coords.to_dataset()
        if call.operation.reduces_rows:
            coords = coords.drop_dims(shortened, errors="ignore")
        else:
            halves = {dim: slice(result.sizes[dim]) for dim in shortened}
            coords = coords.isel(halves, missing_dims="ignore")
        result = _with_coords_of(coords, result)
    return result


def _on_variable(call: Call, datasets: dict[str, xr.Dataset], name: Hashable) -> xr.DataArray:
    try:
        return call.run(**{key: each[name] for key, each in datasets.items()})
    except (TypeError, ValueError) as error:
        raise type(error)(f"in the variable {name!r}: {error}") from None


def _with_coords_of(source: Any, labelled: Any) -> Any:
    """With those coordinates of the source that it lacks."""
    taken = [
        name
        for name, coord in source.coords.items()
        if name in labelled.coords or (name in labelled.dims and coord.dims != (name,))
    ]
    return labelled.assign_coords(source.drop_vars(taken).coords)


def _data_array(key: str, array: Any) -> xr.DataArray:
    if not isinstance(array, xr.DataArray | xr.Variable):
        raise TypeError(
            f"{key} is a {type(array).__name__}, but this call needs one of its variables"
        )
    return array if isinstance(array, xr.DataArray) else xr.DataArray(array)


def _first_half(call: Call, array: xr.DataArray) -> xr.DataArray:
    dims = getattr(call.inputs[call.lead], "dims", array.dims)
    return array.isel({dims[call.axes[0]]: slice(call.half_length())})


def _check_indexes(call: Call, arrays: Arrays) -> None:
    if call.operation.kind == "halves":
        whole = (call.lead, "out") if call.result_shape == "full" else (call.lead,)
        arrays = {
            key: _first_half(call, array) if key in whole else array
            for key, array in arrays.items()
        }
    for (key, array), (other_key, other) in combinations(arrays.items(), 2):
        for name in array.coords:
            if name in other.coords and _differ(name, array, other):
                raise ValueError(
                    f"{key} and {other_key} have different labels along {name!r}. "
                    "Match them with xarray.align()"
                )


def _differ(name: Hashable, array: xr.DataArray, other: xr.DataArray) -> bool:
    index, other_index = array.xindexes.get(name), other.xindexes.get(name)
    if index is not None and other_index is not None:
        return not index.equals(other_index)
    labels_both = name in array.dims and name in other.dims  # It needs no index for that.
    return labels_both and not array[name].variable.equals(other[name].variable)


def _with_axis_numbers(call: Call, arrays: Arrays) -> Call:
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
    """The input's data, as the operation pairs it with arrays of these dimensions."""
    relation = call.operands[key].relation
    if relation == "along_axis" or (
        relation == "channels" and call.arguments["axis"] is not None and array.ndim == 1
    ):
        lead = getattr(call.inputs[call.lead], "dims", ())
        _check_dims(call, {call.lead: lead, key: array.dims})
        return array.data
    if array.dims == dims or not array.dims:
        return array.data
    if key == call.lead and all(each.relation != "mutual" for each in call.operands.values()):
        raise ValueError(
            f"{key} has the dimensions {array.dims}, and the other inputs must not add to them, "
            f"but together they have {dims}"
        )
    return _along(dims, array)


def _along(dims: Dims, array: xr.DataArray) -> Any:
    """The data with its axes in the order of `dims`, and length 1 along those that it lacks."""
    ordered = array.variable.transpose(*dims, missing_dims="ignore").data
    return ordered[tuple(slice(None) if dim in array.dims else None for dim in dims)]


def _loss(call: Call) -> Any:
    call, arrays = _checked(call, _objects(call))
    out = arrays.pop("out", None)
    order = arrays[call.lead].dims if call.lead in arrays else ()
    if "target" in arrays and arrays["target"].dims != order[: arrays["target"].ndim]:
        arrays["target"] = arrays["target"].transpose(*order, ..., missing_dims="ignore")
    weights = _spread_weights(call, arrays)
    dims = {key: array.dims for key, array in arrays.items() if key not in weights}
    _check_dims(call, dims)
    data = {key: array.data for key, array in arrays.items()} | weights
    if out is not None:
        data["out"] = _out_data(out, order)
    classes = {
        key: _labels_along(dim, arrays[key]) for key, dim in class_labels(call, dims).items()
    }
    result = call.run(**with_class_positions(call, data, classes))
    return result if out is None else (result[0], call.out)


def _spread_weights(call: Call, arrays: Arrays) -> dict[str, Any]:
    """The data of those weights that broadcast, and whose dimensions the other inputs place."""
    weights = {
        key: array
        for key, array in arrays.items()
        if call.operands[key].relation in ("samples", "broadcast")
    }
    if not weights:
        return {}
    names = {
        role: dim
        for key, array in arrays.items()
        if key not in weights
        for role, dim in zip(roles(call, key, array.ndim), array.dims, strict=False)
    }
    spread = {}
    for key, array in weights.items():
        own = loss_roles(call)[call.operands[key].relation]
        dims = tuple(names.get(role, object()) for role in own)
        if array.dims and set(array.dims) <= set(dims):
            spread[key] = _along(dims, array)
    return spread


def _labels_along(dim: Hashable, array: xr.DataArray) -> list[Any]:
    """The dimension's own coordinate, or else the others that may identify its entries."""
    coords = array.coords.variables
    if dim in coords and not getattr(coords[dim], "level_names", None):
        return [coords[dim].values]
    others = [each.values for name, each in coords.items() if each.dims == (dim,) != (name,)]
    return [each for each in others if each.dtype.kind != "f" and len(set(each)) == len(each)]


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


def _template(call: Call, arrays: Arrays, dims: Dims) -> xr.DataArray:
    """An array with the labels of the result."""
    template, *others = arrays.values()
    if template.dims != dims:
        template = xr.broadcast(template, *others)[0]
    for other in others:
        if set(other.coords) <= set(template.coords):
            continue
        # The other inputs of an operation on halves are too short to label a whole.
        halved = [dim for dim in other.dims if other.sizes[dim] != template.sizes[dim]]
        coords = other.coords.to_dataset().drop_dims(halved, errors="ignore")
        template = _with_coords_of(coords, template)
    if call.result_shape == "full":
        return template
    if call.result_shape == "half":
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


def _first_rows(call: Call, objects: dict[str, Any]) -> dict[str, Any]:
    """Something with the labels of a row, for each gradient whose argument was not given."""
    if call.lead not in objects or not (absent := set(call.gradients_for) - set(call.inputs)):
        return {}
    lead = _data_array(call.lead, objects[call.lead])
    dims = [lead.dims[axis] for axis in call.row_placement]
    coords = {name: each for name, each in lead.coords.items() if set(each.dims) <= set(dims)}
    row = xr.DataArray(np.broadcast_to(0, [lead.sizes[dim] for dim in dims]), coords, dims)
    return dict.fromkeys(absent, row)


def _gradient(source: Any, gradient: Any, dims: Dims) -> Any:
    """Undoes `_spread`, and gives the gradient the labels of its input."""
    if source is None:
        return gradient
    if gradient.ndim == len(dims):
        gradient = gradient[tuple(slice(None) if dim in source.dims else 0 for dim in dims)]
        own = [dim for dim in dims if dim in source.dims]
        gradient = gradient.transpose([own.index(dim) for dim in source.dims])
    return _filled(source, gradient)


HANDLERS: Handlers = {
    "elementwise": _keeping_labels,
    "numbered": _keeping_labels,
    "halves": _keeping_labels,
    "rows": _keeping_labels,
    "loss": _loss,
    "output_layer": _loss,
}
