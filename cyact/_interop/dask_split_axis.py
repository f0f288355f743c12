"""The softmax family on a Dask array whose rows are split over chunks.

No task sees a whole row. A reduction finds one or two numbers for each row, and then each chunk
is finished alone. The steps between are in float64, so that the result is rounded once.
"""

from collections.abc import Callable
from functools import partial, reduce
from operator import or_
from typing import Any

import dask.array as da
import numpy as np
from dask.array.core import elemwise

import cyact

from ._call import Call


def handle(call: Call, meta: Any) -> da.Array:
    inputs = {key: da.asanyarray(array) for key, array in call.inputs.items()}
    masks = [da.ma.getmaskarray(array) for array in inputs.values() if np.ma.isMA(array._meta)]
    data = {key: da.ma.getdata(a) if np.ma.isMA(a._meta) else a for key, a in inputs.items()}
    everywhere = da.ones_like(data[call.lead], dtype=bool)
    kept = everywhere & data["where"] if "where" in data else everywhere
    if masks:
        mask = reduce(or_, masks, ~everywhere)
        kept &= ~mask

    if call.name == "logsumexp":
        keepdims = call.arguments["keepdims"]
        scores = _each(_only, kept, data["x"], -np.inf)
        result = _over_rows(cyact.logsumexp, scores, call, keepdims)
        mask = mask.all(call.axes, keepdims=keepdims) if masks else None
    else:
        result = _backward(call, data, kept) if "grad" in data else _forward(call, data["x"], kept)
        result = _each(_only, kept, result, -np.inf if call.name == "log_softmax" else 0.0)
    result = _each(partial(np.asarray, dtype=meta.dtype), result, dtype=meta.dtype)
    return da.ma.masked_array(result, mask) if masks else result


def _forward(call: Call, x: da.Array, kept: da.Array) -> da.Array:
    scores = _each(_only, kept, x, -np.inf)
    top = _over_rows(partial(np.max, initial=-np.inf), scores, call)
    z = _each(_shifted, scores, top, float(call.arguments["temperature"]))
    # With the largest z at 0, this keeps its relative accuracy however small it is.
    log_total = _over_rows(cyact.logsumexp, z, call)
    return _each(_share if call.name == "softmax" else np.subtract, z, log_total)


def _backward(call: Call, data: dict[str, da.Array], kept: da.Array) -> da.Array:
    y, grad = _each(_only, kept, data["y"], 0.0), _each(_only, kept, data["grad"], 0.0)
    temperature = float(call.arguments["temperature"])
    if call.name == "softmax_backward":
        mean = _over_rows(np.sum, _each(np.multiply, y, grad), call)
        return _each(_softmax_gradient, y, grad, mean, temperature)
    return _each(_log_softmax_gradient, y, grad, _over_rows(np.sum, grad, call), temperature)


def _only(kept: Any, values: Any, otherwise: float) -> Any:
    return np.where(kept, np.asarray(values, np.float64), otherwise)


def _shifted(scores: Any, top: Any, temperature: float) -> Any:
    return (scores - top) / temperature


def _share(z: Any, log_total: Any) -> Any:
    return np.exp(z) / np.exp(log_total)  # z − log_total would be rounded, and exp magnifies that.


def _softmax_gradient(y: Any, grad: Any, mean: Any, temperature: float) -> Any:
    return y * (grad - mean) / temperature


def _log_softmax_gradient(y: Any, grad: Any, total: Any, temperature: float) -> Any:
    return (grad - np.exp(y) * total) / temperature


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
    return da.reduction(array, step, step, call.axes, keepdims, np.float64, meta=array._meta)
