"""The softmax family on a Dask array whose rows are too long, or in too many pieces, to join.

No task sees a whole row. Reductions find one or two numbers for each row, and then each chunk is
finished alone. The steps between are in float64, so that the result is rounded once.
"""

from collections.abc import Callable
from functools import partial, reduce
from operator import and_, or_
from typing import Any

import dask.array as da
import numpy as np
from dask.array.core import elemwise

import cyact
from cyact._calls.row_call import as_bools

from ._call import Call


def handle(call: Call, meta: Any) -> da.Array:
    inputs = {key: da.asanyarray(array) for key, array in call.inputs.items()}
    masks = [da.ma.getmaskarray(array) for array in inputs.values() if np.ma.isMA(array._meta)]
    data = {key: da.ma.getdata(a) if np.ma.isMA(a._meta) else a for key, a in inputs.items()}
    conditions = [~mask for mask in masks]
    if "where" in data:
        conditions.append(data["where"].map_blocks(as_bools, dtype=bool))

    def only(values: da.Array, otherwise: float) -> da.Array:
        """As floats, with the entries that are left out replaced."""
        values = values if values.dtype.kind == "f" else values.astype(np.float64)
        return da.where(reduce(and_, conditions), values, otherwise) if conditions else values

    keepdims = call.arguments.get("keepdims", True)
    if call.name == "logsumexp":
        scores = only(data["x"], -np.inf).astype(np.float64)
        result = _over_rows(cyact.logsumexp, scores, call, keepdims)
    elif "grad" in data:
        grad = data["grad"] * da.ones_like(data["y"], dtype=np.float64)
        result = only(_backward(call, only(data["y"], 0), only(grad, 0)), 0)
    else:
        left_out = 0 if call.name == "softmax" else -np.inf
        result = only(_forward(call, only(data["x"], -np.inf)), left_out)
    result = _each(partial(np.asarray, dtype=meta.dtype), result, dtype=meta.dtype)
    if not masks:
        return result
    mask = reduce(or_, masks, da.zeros_like(data[call.lead], dtype=bool))
    if call.name == "logsumexp":
        mask = mask.all(call.axes, keepdims=keepdims)
    return da.ma.masked_array(result, mask)


def _forward(call: Call, x: da.Array) -> da.Array:
    top = _over_rows(partial(np.max, initial=-np.inf), x, call)
    shifting = x, top, float(call.arguments["temperature"])
    # With the largest term at 0, this keeps its relative accuracy however small it is.
    log_total = _over_rows(cyact.logsumexp, _each(_shifted, *shifting), call)
    # Shifting again spares the cluster from holding a float64 copy of x in the meantime.
    return _each(_softmax if call.name == "softmax" else _log_softmax, log_total, *shifting)


def _backward(call: Call, y: da.Array, grad: da.Array) -> da.Array:
    temperature = float(call.arguments["temperature"])
    if call.name == "softmax_backward":
        mean = _over_rows(np.sum, _each(np.multiply, y, grad), call)
        return _each(_softmax_gradient, y, grad, mean, temperature)
    return _each(_log_softmax_gradient, y, grad, _over_rows(np.sum, grad, call), temperature)


def _shifted(x: Any, top: Any, temperature: float) -> Any:
    z = x.astype(np.float64)
    z -= top
    return z if temperature == 1 else np.divide(z, temperature, out=z)


def _softmax(log_total: Any, *shifting: Any) -> Any:
    z = _shifted(*shifting)
    # z − log_total would be rounded, and exp would magnify that.
    return np.multiply(np.exp(z, out=z), np.exp(-log_total), out=z)


def _log_softmax(log_total: Any, *shifting: Any) -> Any:
    return _shifted(*shifting) - log_total


def _softmax_gradient(y: Any, grad: Any, mean: Any, temperature: float) -> Any:
    return y * (grad - mean) / temperature


def _log_softmax_gradient(y: Any, grad: Any, total: Any, temperature: float) -> Any:
    return (grad - np.exp(y, dtype=np.float64) * total) / temperature


def _quietly(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    with np.errstate(all="ignore"):
        return function(*args, **kwargs)


def _each(function: Callable[..., Any], *args: Any, dtype: Any = np.float64) -> da.Array:
    return elemwise(partial(_quietly, function), *args, dtype=dtype)


def _reduced(function: Callable[..., Any], chunk: Any, axis: Any, keepdims: bool) -> Any:
    return _quietly(function, chunk, axis=axis, keepdims=keepdims)


def _over_rows(
    function: Callable[..., Any], array: da.Array, call: Call, keepdims: bool = True
) -> da.Array:
    """A reduction that can be applied to its own partial results."""
    step = partial(_reduced, function)
    return da.reduction(array, step, step, call.axes, keepdims, array.dtype, meta=array._meta)
