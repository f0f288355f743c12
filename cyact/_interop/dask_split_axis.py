"""The softmax family on a Dask array whose rows are too long, or in too many pieces, to join.

No task sees a whole row. Reductions find one or two numbers for each row, and then each chunk is
finished alone. Sums over chunks are in float64.
"""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import dask.array as da
import numpy as np

from cyact._calls.row_call import as_bools
from cyact._ops.activations import exponential
from cyact._ops.softmax import logsumexp

from ._call import Call
from .dask_chunks import each, is_masked, quietly, rounded, squeezed

# Above this log-probability, which only one entry of a row can be, 1 − p cancels.
_DOMINANT = -1 / 32


class Rows:
    """The axes of a row, and the entries that count."""

    def __init__(self, call: Call, inputs: dict[str, da.Array]) -> None:
        self.axes = call.axes
        self.mask = self.kept = None
        if masked := list(filter(is_masked, inputs.values())):
            self.mask = each(_any_masked, inputs[call.lead], *masked, dtype=bool)
            self.kept = ~self.mask
        if call.mask_name in inputs:
            where = each(_where, inputs[call.mask_name], dtype=bool)
            if self.kept is not None:  # `&` fails for expression arrays whose chunks differ.
                where = each(np.logical_and, where, self.kept, dtype=bool)
            self.kept = where

    def only(self, values: da.Array, otherwise: float) -> da.Array:
        """As plain floats, with the entries that are left out replaced."""
        values = values if values.dtype.kind == "f" else values.astype(np.float64)
        if self.kept is None:
            return values
        return each(partial(_kept_or, otherwise), values, self.kept, dtype=values.dtype)

    def reduce(self, function: Callable[..., Any], array: da.Array) -> da.Array:
        """By a function that can be applied to its own partial results."""
        step = partial(_reduced, function)
        return da.reduction(array, step, step, self.axes, True, array.dtype, meta=array._meta)


def takes(call: Call) -> bool:
    """Rows with a bias, or with a temperature that is 0 or their own, are joined instead."""
    has_arrays = any(call.operands[key].holds == "parameters" for key in call.inputs)
    return call.name in FUNCTIONS and not has_arrays and call.arguments.get("temperature") != 0


def handle(call: Call, dtype: Any) -> da.Array:
    inputs = {key: da.asanyarray(array) for key, array in call.inputs.items()}
    rows, reduces = Rows(call, inputs), call.operation.reduces_rows
    arrays = {key: array for key, array in inputs.items() if key != call.mask_name}
    parameters = {each.name: float(call.arguments[each.name]) for each in call.operation.parameters}
    result = rounded(FUNCTIONS[call.name](rows, **arrays, **parameters), dtype)
    if rows.mask is not None:
        mask = rows.reduce(np.all, rows.mask) if reduces else rows.mask
        result = each(np.ma.MaskedArray, result, mask, dtype=dtype, masked=True)
    return squeezed(result, rows.axes) if reduces and not call.arguments["keepdims"] else result


def _any_masked(*chunks: Any) -> Any:
    return reduce(np.logical_or, map(np.ma.getmaskarray, chunks))


def _where(chunk: Any) -> Any:
    return as_bools(np.ma.filled(chunk, 0))


def _kept_or(otherwise: float, values: Any, kept: Any) -> Any:
    return np.where(kept, np.ma.getdata(values), otherwise)


def _reduced(function: Callable[..., Any], chunk: Any, axis: Any, keepdims: bool) -> Any:
    return quietly(function, chunk, axis=axis, keepdims=keepdims)


def _logsumexp(rows: Rows, x: da.Array) -> da.Array:
    return rows.reduce(logsumexp, rows.only(x, -np.inf).astype(np.float64))


def _forward(
    finish: Callable[..., Any], left_out: float, rows: Rows, x: da.Array, temperature: float
) -> da.Array:
    x = rows.only(x, -np.inf)
    first, later = (
        partial(_reduced, partial(step, temperature)) for step in (_summary, _merged_summaries)
    )
    meta = np.empty((0,) * x.ndim, complex)
    summary = da.reduction(x, first, later, rows.axes, True, meta.dtype, meta=meta)
    # Shifting again spares the cluster from holding a copy of x in the meantime.
    dtype = _shifted(temperature, x._meta, x._meta).dtype
    return rows.only(each(partial(finish, temperature), x, summary, dtype=dtype), left_out)


def _summary(temperature: float, x: Any, axis: Any, keepdims: bool, logs: Any = None) -> Any:
    """The largest x, and log Σ exp((x − that) / temperature + logs), as one complex number.

    With the largest term at 0, the logarithm keeps its relative accuracy however small it is.
    """
    top = np.max(x, axis, keepdims=keepdims, initial=-np.inf)
    z = _shifted(temperature, x, np.where(top == -np.inf, np.zeros_like(top), top))
    summary = top.astype(complex)
    summary.imag = logsumexp(z, axis, bias=logs, keepdims=keepdims)
    return summary


def _merged_summaries(temperature: float, summaries: Any, axis: Any, keepdims: bool) -> Any:
    return _summary(temperature, summaries.real, axis, keepdims, summaries.imag)


def _shifted(temperature: float, x: Any, top: Any) -> Any:
    if temperature == 1:  # The kernels round this difference too.
        return np.subtract(x, top, dtype=np.promote_types(x.dtype, np.float32))
    z = x.astype(np.float64)
    if temperature > 1:  # The difference may overflow where the quotient does not.
        z, top, temperature = np.divide(z, 2, out=z), top / np.float64(2), temperature / 2
    z -= top
    return np.divide(z, temperature, out=z)


def _probabilities(temperature: float, x: Any, summary: Any) -> Any:
    z = _shifted(temperature, x, summary.real)
    # z less the logarithm would be rounded, and exp would magnify that.
    return np.multiply(exponential(z, out=z), np.exp(-summary.imag).astype(z.dtype), out=z)


def _log_probabilities(temperature: float, x: Any, summary: Any) -> Any:
    z = _shifted(temperature, x, summary.real)
    return np.subtract(z, summary.imag.astype(z.dtype), out=z)


def _mul_no_nan(factor: Any, other: Any) -> Any:
    """A zero factor wins, even against inf and NaN."""
    return np.where(factor == 0, 0, np.multiply(factor, other, dtype=np.float64))


def _softmax_backward(rows: Rows, y: da.Array, grad: da.Array, temperature: float) -> da.Array:
    y = rows.only(y, 0)
    grad = rows.only(grad, 0)
    # If y adds up to 1, grad may be shifted. This shift keeps a dominant entry from cancelling.
    total = rows.reduce(np.sum, each(partial(np.abs, dtype=np.float64), y))
    shift = each(_shift, total, rows.reduce(np.sum, each(_dominant_grad, y, grad)))
    mean = rows.reduce(np.sum, each(_weighted, y, grad, shift))
    return each(partial(_softmax_gradient, temperature), y, grad, shift, mean)


def _dominant_grad(y: Any, grad: Any) -> Any:
    return np.where(y > np.exp(_DOMINANT), grad, np.float64(0))


def _shift(total: Any, dominant_grad: Any) -> Any:
    return np.where(abs(total - 1) < 2**-8, dominant_grad, 0)  # As in the kernel.


def _weighted(y: Any, grad: Any, shift: Any) -> Any:
    return _mul_no_nan(y, grad - shift)


def _softmax_gradient(temperature: float, y: Any, grad: Any, shift: Any, mean: Any) -> Any:
    return _mul_no_nan(y, grad - shift - mean) / temperature


def _log_softmax_backward(rows: Rows, y: da.Array, grad: da.Array, temperature: float) -> da.Array:
    y, grad = rows.only(y, -np.inf), rows.only(grad, 0)
    sums = [rows.reduce(np.sum, each(partial(_share, side), y, grad)) for side in (True, False)]
    return each(partial(_log_softmax_gradient, temperature), y, grad, *sums)


def _share(dominant: bool, y: Any, grad: Any) -> Any:
    return np.where((y > _DOMINANT) == dominant, grad, np.float64(0))


def _log_softmax_gradient(temperature: float, y: Any, grad: Any, dominant: Any, rest: Any) -> Any:
    y, total = y.astype(np.float64), dominant + rest
    others = rest + (dominant - grad)
    without_cancelling = -others - np.expm1(y) * total
    plain = grad - np.exp(y) * total
    return np.where(y > _DOMINANT, without_cancelling, plain) / temperature


# The rows of any other operation are joined, however long they are.
FUNCTIONS: dict[str, Callable[..., da.Array]] = {
    "softmax": partial(_forward, _probabilities, 0),
    "log_softmax": partial(_forward, _log_probabilities, -np.inf),
    "logsumexp": _logsumexp,
    "softmax_backward": _softmax_backward,
    "log_softmax_backward": _log_softmax_backward,
}
