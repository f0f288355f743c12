"""Dask: the same function runs on each chunk, when the result is computed."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import dask
import dask.array as da
import numpy as np

import cyact

from . import dask_split_axis
from ._call import Call, broadcast_axes, library_of, shape_of

_MOST_PIECES = 32  # Joining rows from n pieces makes about n new tasks for each chunk.


def handle(call: Call) -> Any:
    if library_of(call.out) == "dask":
        raise TypeError("out cannot be a Dask array, which has no memory to write to")
    lazy = {key: array for key, array in call.inputs.items() if library_of(array) == "dask"}
    if call.is_loss:
        return call.run(**dask.compute(lazy)[0])
    if call.out is not None:
        raise TypeError(f"out cannot be used when {next(iter(lazy))} is lazy; use dask.array.store")
    if not all(isinstance(array, da.Array) for array in lazy.values()):
        return _on_partitions(call)

    if call.name.startswith("glu"):
        return _glu(call)
    shape, dtype = call.broadcast_shape(), call.result_dtype()
    call = call.changed(**{key: _lazy(array) for key, array in call.inputs.items()})
    masked = any(np.ma.isMA(getattr(array, "_meta", None)) for array in call.inputs.values())
    meta = (np.ma if masked else np).empty((0,) * len(shape), dtype)
    if call.gradients_for:
        return _gradients(call, meta)
    if call.is_softmax_family:
        return _softmax_family(call, meta)
    return _on_chunks(_slopes_in_place(call), meta)


def _lazy(array: Any) -> Any:
    """Python numbers stay, since they take the dtype of the other inputs."""
    if isinstance(array, da.Array) or type(array) in (bool, int, float):
        return array
    return da.from_array(np.asanyarray(array), asarray=False)


def _run(function: Callable[..., Any], keys: tuple[str, ...], fixed: Any, *chunks: Any) -> Any:
    return function(**fixed, **dict(zip(keys, chunks, strict=True)))


def _on_chunks(call: Call, meta: Any, **options: Any) -> da.Array:
    """The call on each set of matching chunks, with the inputs broadcast against each other."""
    arrays = {key: array for key, array in call.inputs.items() if isinstance(array, da.Array)}
    fixed = {key: value for key, value in call.arguments.items() if key not in arrays}
    axes = tuple(range(meta.ndim))
    indexed = [
        item for array in arrays.values() for item in (array, axes[meta.ndim - array.ndim :])
    ]
    task = partial(_run, call.function, tuple(arrays), fixed)
    return da.blockwise(task, axes, *indexed, meta=meta, token=call.name, **options)


def _slopes_in_place(call: Call) -> Call:
    """Gives prelu's alpha as many axes as x, as a chunk's shape cannot show where it belongs."""
    if not isinstance(call.inputs.get("alpha"), da.Array):
        return call
    shape = call.broadcasting_shape("alpha")
    alpha = call.inputs["alpha"].reshape((1,) * (len(call.shape) - len(shape)) + shape)
    return call.changed(alpha=alpha, axis=None)


def _softmax_family(call: Call, meta: Any) -> da.Array:
    lead, axes = da.asanyarray(call.inputs[call.lead]), call.axes
    pieces = math.prod(lead.numblocks[axis] for axis in axes)
    if pieces > 1:
        row, chunk = math.prod(lead.shape[axis] for axis in axes), math.prod(lead.chunksize)
        if pieces > _MOST_PIECES or not 0 < row <= chunk:
            return dask_split_axis.handle(call, meta)
        # Whole rows fit in chunks of the same size, and the kernel repays moving them there.
        layout = [-1 if axis in axes else "auto" for axis in range(lead.ndim)]
        joined = lead.rechunk(tuple(layout), block_size_limit=chunk * lead.itemsize)
        result = _softmax_family(call.changed(**{call.lead: joined}), meta)
        return result if call.name == "logsumexp" else result.rechunk(lead.chunks)
    whole_rows = {
        key: array.rechunk(
            {axis - lead.ndim: -1 for axis in axes if lead.ndim - axis <= array.ndim}
        )
        for key, array in call.inputs.items()
        if key != call.lead and isinstance(array, da.Array)
    }
    call = call.changed(**whole_rows)
    if call.name != "logsumexp":
        return _on_chunks(call, meta)
    kept = _on_chunks(call.changed(keepdims=True), meta, adjust_chunks=dict.fromkeys(axes, 1))
    return kept if call.arguments["keepdims"] else kept.squeeze(axes)


def _gradients(call: Call, meta: Any) -> tuple[da.Array, ...]:
    """Each chunk gives a pair of gradients. Those of a broadcast input are summed over chunks."""
    ndim = meta.ndim
    per_chunk = _slopes_in_place(call)
    pairs = _on_chunks(per_chunk, meta)
    gradients = []
    for position, key in enumerate(call.gradients_for):
        repeated = broadcast_axes(shape_of(per_chunk.inputs[key]), ndim)
        chunks = [
            (1,) * len(lengths) if axis in repeated else lengths
            for axis, lengths in enumerate(pairs.chunks)
        ]
        gradient = pairs.map_blocks(_part, position, ndim, chunks=chunks, meta=meta)
        if any(pairs.numblocks[axis] > 1 for axis in repeated):
            gradient = gradient.sum(repeated, np.float64, keepdims=True).astype(meta.dtype)
        gradients.append(gradient.reshape(shape_of(call.inputs[key])))
    return tuple(gradients)


def _part(pair: tuple[Any, Any], position: int, ndim: int) -> Any:
    return np.array(pair[position], ndmin=ndim, copy=None, subok=True)


def _glu(call: Call) -> da.Array:
    """The halves may lie in different chunks, so they are paired as the inputs of `gated`."""
    x, half = da.asanyarray(call.inputs["x"]), call.half_length()
    before = (slice(None),) * call.axes[0]
    value, gate = x[*before, :half], x[*before, half:]
    if call.name == "glu":
        return cyact.gated(gate, value, "sigmoid")
    for_gate, for_value = cyact.gated_backward(gate, value, call.inputs["grad"], "sigmoid")
    return da.concatenate([for_value, for_gate], *call.axes)


def _on_partitions(call: Call) -> Any:
    """A Dask DataFrame or Series, whose partitions are pandas objects."""
    frame = call.inputs[call.lead]
    within_rows = "axis" not in call.arguments or (
        getattr(frame, "ndim", 0) == 2 and call.arguments["axis"] in (1, -1, "columns")
    )
    if len(call.inputs) > 1 or not within_rows or not hasattr(type(frame), "map_partitions"):
        raise TypeError(
            f"{call.name} takes a Dask DataFrame or Series only as its one array, and only to "
            "work within rows. Otherwise it needs Dask arrays: use .to_dask_array(lengths=True)"
        )
    fixed = {key: value for key, value in call.arguments.items() if key != call.lead}
    task = partial(_run, call.function, (call.lead,), fixed)
    return frame.map_partitions(task, meta=task(frame._meta))
