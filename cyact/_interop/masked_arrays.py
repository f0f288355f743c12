"""Masked arrays: a result is masked wherever an input that it comes from is."""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np
from numpy.ma import isMA
from numpy.typing import NDArray

from cyact._calls.row_call import as_bools

from ._call import Call, Handlers, is_python_number, shape_of

Mask = NDArray[np.bool_]
Masks = dict[str, Mask]
Data = dict[str, Any]

# These are checked, and what is hidden in them must pass.
_FILLS = {"slopes": 0, "mask": 0, "parameters": 1}


def _handle(masking: Callable[[Call, Masks, Data], Mask], call: Call) -> Any:
    """`masking` gives the result's mask. It may change the data that the call is made on."""
    masked = {key: array for key, array in call.inputs.items() if isMA(array)}
    masks = {key: np.ma.getmaskarray(array) for key, array in masked.items()}
    data = {
        key: array.filled(_FILLS[holds])
        if (holds := call.operands[key].holds) in _FILLS
        else array.data
        for key, array in masked.items()
    }
    if call.out is not None and not isMA(call.out):
        raise TypeError(
            f"out must be a masked array, to keep the mask of {next(iter(masked))}, "
            f"not {type(call.out).__name__}"
        )
    mask = masking(call, masks, data)
    if call.gradients_for:
        return _gradients(call.changed(**data), masks, mask)
    if call.out is None:
        return _with_mask(call.run(**data), mask)
    call.run(**data, out=call.out.data)
    call.out.mask = mask
    return call.out


def _with_mask(result: Any, mask: Any) -> Any:
    if result.ndim == 0:
        return np.ma.masked if mask else result
    return np.ma.MaskedArray(result, mask)


def _union(call: Call, masks: Masks) -> Mask:
    """A new mask with the shape that the inputs broadcast to."""
    if masks and len({getattr(array, "shape", None) for array in call.inputs.values()}) == 1:
        first, *others = masks.values()
        return reduce(np.logical_or, others, first.copy("K"))
    union = np.zeros(call.broadcast_shape(), bool)
    for key, mask in masks.items():
        union |= mask.reshape(call.broadcasting_shape(key))
    return union


def _elementwise(call: Call, masks: Masks, data: Data) -> Mask:
    return _union(call, masks)


def _halves(call: Call, masks: Masks, data: Data) -> Mask:
    call.half_length()
    (axis,) = call.axes
    halves = np.split(masks.get(call.lead, np.zeros(call.shape, bool)), 2, axis)
    mask = halves[0] | halves[1]
    for key in masks.keys() - {call.lead}:
        mask |= masks[key]
    return mask if call.result_shape == "half" else np.concatenate([mask, mask], axis)


def _rows(call: Call, masks: Masks, data: Data) -> Mask:
    mask = _union(call, masks)
    if call.mask_name:
        where = (call.inputs | data).get(call.mask_name)
        data[call.mask_name] = ~mask if where is None else as_bools(where) & ~mask
    elif hiding := [key for key, own in masks.items() if own.any()]:
        raise TypeError(
            f"{hiding[0]} has masked entries, which {call.name} cannot leave out. Fill them"
        )
    if call.operation.reduces_rows:
        mask = np.asarray(mask.all(call.axes, keepdims=call.arguments["keepdims"]) & bool(masks))
    return mask


def _gradients(call: Call, masks: Masks, mask: Mask) -> tuple[Any, ...]:
    """An input that was broadcast gets a sum, to which masked entries must add nothing."""
    cleared = {key: _cleared(call.inputs[key], own) for key, own in masks.items()}
    grad, dtypes = call.inputs["grad"], call.result_dtypes()
    if is_python_number(grad):  # As a float64 array, it would set the working precision.
        grad = np.promote_types(dtypes[0], np.float32).type(grad)
    gradients = call.run(**cleared | {"grad": _cleared(np.asarray(grad), mask)})
    with np.errstate(all="ignore"):
        return tuple(
            _with_mask(
                gradient.astype(dtype, copy=False),
                np.reshape(mask.all(call.repeated_axes(key, mask.ndim)), shape_of(gradient)),
            )
            for key, gradient, dtype in zip(call.gradients_for, gradients, dtypes, strict=True)
        )


def _cleared(array: NDArray[Any], mask: Mask) -> NDArray[Any]:
    return np.where(mask, np.zeros((), array.dtype), array)


def _loss(call: Call) -> Any:
    given = call.inputs | {"out": call.out}
    masked = {key: array for key, array in given.items() if isMA(array)}
    for key, array in masked.items():
        if np.ma.is_masked(array):
            raise TypeError(
                f"{key} has masked entries, which a loss does not take. "
                "Fill them, and give those samples a sample_weight of 0"
            )
    result = call.run(**{key: array.data for key, array in masked.items()})
    return (result[0], call.out) if "out" in masked else result


HANDLERS: Handlers = {
    "elementwise": partial(_handle, _elementwise),
    "numbered": partial(_handle, _elementwise),
    "halves": partial(_handle, _halves),
    "rows": partial(_handle, _rows),
    "loss": _loss,
    "output_layer": _loss,
}
