"""Dask: the same function runs on each chunk, when the result is computed."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import dask
import dask.array as da
import numpy as np

from cyact._calls.layer_call import dropped, gate_is_second
from cyact._ops.gates import gated, gated_backward

from . import dask_split_axis
from ._call import Call, Handlers, Shape, is_python_number, library_of
from .dask_chunks import each, empty_chunk, is_masked, rounded, squeezed

_MAX_PIECES = 32  # Joining rows from n pieces makes about n new tasks for each chunk.
_MAX_JOINED_BYTES = 32 << 20  # Up to here chunks are just put side by side, which takes few tasks.


def _lazy_inputs(call: Call) -> dict[str, Any]:
    if library_of(call.out) == "dask":
        raise TypeError("out cannot be a Dask array, which has no memory to write to")
    return {key: array for key, array in call.inputs.items() if library_of(array) == "dask"}


def _at_once(call: Call) -> Any:
    return call.run(**dask.compute(_lazy_inputs(call))[0])


def _lazily(on_arrays: Callable[[Call], Any], call: Call) -> Any:
    lazy = _lazy_inputs(call)
    if call.out is not None:
        raise TypeError(f"out cannot be used when {next(iter(lazy))} is lazy; use dask.array.store")
    if all(isinstance(array, da.Array) for array in lazy.values()):
        return on_arrays(call)
    return _on_partitions(call)


def _prepared(call: Call) -> tuple[Call, list[Any]]:
    """The call, checked and with its arrays lazy, and the dtypes of its results."""
    call.broadcast_shape()
    dtypes, call = call.result_dtypes(), call.with_channel_axis()
    plain = {
        key: da.from_array(np.asanyarray(array), asarray=False)
        for key, array in call.inputs.items()
        if not isinstance(array, da.Array) and not is_python_number(array)
    }
    return call.changed(**plain), dtypes


def _elementwise(call: Call) -> Any:
    return _on_chunks(*_prepared(call))


def _rows(call: Call) -> Any:
    call, dtypes = _prepared(call)
    lead, axes = da.asanyarray(call.inputs[call.lead]), call.axes
    pieces = math.prod(lead.numblocks[axis] for axis in axes)
    if pieces == 1:
        return _on_whole_rows(call, dtypes)
    row, chunk = math.prod(lead.shape[axis] for axis in axes), math.prod(map(max, lead.chunks))
    # If whole rows fit in chunks of the same size, the kernel repays moving them there.
    fit = pieces <= _MAX_PIECES and 0 < row <= chunk
    if not fit and dask_split_axis.takes(call):
        return dask_split_axis.handle(call, *dtypes)
    if math.isnan(row):
        raise ValueError(
            f"{call.name} needs whole rows, but the chunks of {call.lead} have unknown lengths "
            "along axis. Call its .compute_chunk_sizes()"
        )
    joined = dict.fromkeys(axes, -1)
    joined_lead = lead.rechunk(joined)
    if math.prod(map(max, joined_lead.chunks)) * lead.dtype.itemsize > _MAX_JOINED_BYTES:
        layout = tuple(joined.get(axis, "auto") for axis in range(lead.ndim))
        joined_lead = lead.rechunk(layout, block_size_limit=max(chunk, 1) * lead.dtype.itemsize)
    result = _on_whole_rows(call.changed(**{call.lead: joined_lead}), dtypes)
    return result.rechunk(lead.chunks) if call.result_shape == "full" else result


def _on_whole_rows(call: Call, dtypes: list[Any]) -> Any:
    """The first input's rows are whole, and the others must not split them again."""
    along = [axis - len(call.shape) for axis in call.axes]
    changes = {}
    for key, array in _lazy_inputs(call).items():
        own = [k for k, axis in enumerate(call.placements[key]) if axis in along]
        if split := [axis for axis in own if array.numblocks[axis] > 1]:
            changes[key] = array.rechunk(dict.fromkeys(split, -1))
    return _on_chunks(call.changed(**changes), dtypes)


def _on_chunks(call: Call, dtypes: list[Any]) -> Any:
    if call.gradients_for:
        return _gradients(call, dtypes)
    (dtype,) = dtypes
    if not call.operation.reduces_rows:
        return _blockwise(call, dtype)
    kept = _blockwise(call.changed(keepdims=True), dtype, adjust_chunks=dict.fromkeys(call.axes, 1))
    return kept if call.arguments["keepdims"] else squeezed(kept, call.axes)


def _run(function: Callable[..., Any], keys: tuple[str, ...], fixed: Any, *chunks: Any) -> Any:
    return function(**fixed, **dict(zip(keys, chunks, strict=True)))


def _blockwise(call: Call, dtype: Any, **options: Any) -> da.Array:
    """The call on each set of matching chunks."""
    arrays, ndim = _lazy_inputs(call), len(call.broadcast_shape())
    fixed = {key: value for key, value in call.arguments.items() if key not in arrays}
    indexed = [
        item
        for key, array in arrays.items()
        for item in (array, tuple(ndim + axis for axis in call.placements[key]))
    ]
    task = partial(_run, call.function, tuple(arrays), fixed)
    meta = empty_chunk(ndim, dtype, any(map(is_masked, arrays.values())))
    return da.blockwise(task, tuple(range(ndim)), *indexed, meta=meta, token=call.name, **options)


def _gradients(call: Call, dtypes: list[Any]) -> tuple[da.Array, ...]:
    """Each chunk gives all the gradients. Those of a broadcast input are summed over chunks."""
    # A chunk with one sample would not know that its gradient is a term of a sum, and round it.
    widened = {
        key: array.astype(np.float32)
        for key, array in _lazy_inputs(call).items()
        if array.dtype.name in ("float16", "bfloat16")
    }
    working = np.promote_types(dtypes[0], np.float32)
    together = _blockwise(call.changed(**widened), working)
    ndim, gradients = together.ndim, []
    for position, (key, dtype) in enumerate(zip(call.gradients_for, dtypes, strict=True)):
        repeated = call.repeated_axes(key, ndim)
        absent = tuple(axis for axis in range(ndim) if axis - ndim not in call.placements[key])
        gradient = each(
            partial(_part, position, absent, working),
            together,
            dtype=working,
            masked=is_masked(together),
            adjust_chunks=dict.fromkeys(repeated, 1),
        )
        if any(together.numblocks[axis] > 1 for axis in repeated):
            gradient = gradient.sum(repeated, np.float64, keepdims=True)
        gradients.append(squeezed(rounded(gradient, dtype), absent))
    return tuple(gradients)


def _part(position: int, absent: Shape, dtype: Any, gradients: tuple[Any, ...]) -> Any:
    # np.ma.masked is float64, whatever it stands for.
    return np.expand_dims(gradients[position], absent).astype(dtype, copy=False)


def _halves(call: Call) -> da.Array:
    """The halves may lie in different chunks, so they are paired as the inputs of `gated`."""
    x, half = da.asanyarray(call.inputs[call.lead]), call.half_length()
    before = (slice(None),) * call.axes[0]
    order = -1 if gate_is_second(call.arguments["gate"]) else 1
    gate, value = (x[*before, :half], x[*before, half:])[::order]
    if call.result_shape == "half":
        return gated(gate, value, call.arguments["activation"])
    parts = gated_backward(gate, value, call.inputs["grad"], call.arguments["activation"])
    return da.concatenate(parts[::order], call.axes[0], allow_unknown_chunksizes=True)


def _numbered(call: Call) -> da.Array:
    """Each chunk is told where it lies."""
    (dtype,), x = call.result_dtypes(), call.inputs[call.lead]
    if math.isnan(x.size):
        raise ValueError(
            f"{call.name} needs each element's index, but the chunks of {call.lead} have unknown "
            "lengths. Call its .compute_chunk_sizes()"
        )
    axes = tuple(range(x.ndim))
    starts = [da.from_array(np.cumsum((0, *lengths[:-1])), 1) for lengths in x.chunks]
    indexed = [item for axis in axes for item in (starts[axis], (axis,))]
    task = partial(_drop, call.arguments["rate"], call.arguments["seed"], x.shape)
    return da.blockwise(
        task, axes, x, axes, *indexed, align_arrays=False, adjust_chunks=dict(enumerate(x.chunks)),
        meta=empty_chunk(x.ndim, dtype, is_masked(x)), token=call.name,
    )  # fmt: skip


def _drop(rate: float, seed: int, whole: Shape, chunk: Any, *starts: Any) -> Any:
    corner = tuple(int(start[0]) for start in starts)
    result = dropped(np.ma.getdata(chunk), "x", rate, seed, None, corner, whole)
    return np.ma.MaskedArray(result, chunk.mask.copy()) if np.ma.isMA(chunk) else result


def _on_partitions(call: Call) -> Any:
    """A Dask DataFrame or Series, whose partitions are pandas objects."""
    frame = call.inputs[call.lead]
    within_rows = call.operation.kind == "elementwise" or (
        getattr(frame, "ndim", 0) == 2 and call.arguments.get("axis") in (1, -1, "columns")
    )
    if len(call.inputs) > 1 or not within_rows or not hasattr(type(frame), "map_partitions"):
        raise TypeError(
            f"{call.name} takes a Dask DataFrame or Series only as its one array, and only to "
            "work within rows. Otherwise it needs Dask arrays: use .to_dask_array(lengths=True)"
        )
    fixed = {key: value for key, value in call.arguments.items() if key != call.lead}
    task = partial(_run, call.function, (call.lead,), fixed)
    return frame.map_partitions(task, meta=task(frame._meta))


HANDLERS: Handlers = {
    "elementwise": partial(_lazily, _elementwise),
    "numbered": partial(_lazily, _numbered),
    "halves": partial(_lazily, _halves),
    "rows": partial(_lazily, _rows),
    "loss": _at_once,
    "output_layer": _at_once,
}
