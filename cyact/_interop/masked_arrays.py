"""Masked arrays: a result is masked wherever an input that it comes from is."""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cyact._calls.row_call import as_bools

from ._call import Call, Handlers, is_python_number, shape_of

Mask = NDArray[np.bool_]
Masks = dict[str, Mask]

# These are checked, and what is hidden in them must pass.
_FILLS = {"slopes": 0, "mask": 0, "parameters": 1}


def _handle(masking: Callable[[Call, Masks], tuple[Call, Mask]], call: Call) -> Any:
    """`masking` gives the call to make on the inputs' data, and the mask of its result."""
    masked = {key: array for key, array in call.inputs.items() if np.ma.isMA(array)}
    masks = {key: np.ma.getmaskarray(array) for key, array in masked.items()}
    data = {
        key: array.filled(_FILLS[holds])
        if (holds := call.operands[key].holds) in _FILLS
        else array.data
        for key, array in masked.items()
    }
    if call.out is not None and not np.ma.isMA(call.out):
        raise TypeError(
            f"out must be a masked array, to keep the mask of {next(iter(masked))}, "
            f"not {type(call.out).__name__}"
        )
    plain, mask = masking(call.changed(**data), masks)
    if call.gradients_for:
        return _gradients(plain, masks, mask)
    if call.out is None:
        return _with_mask(plain.run(), mask)
    plain.run(out=call.out.data)
    call.out.mask = mask
    return call.out


def _with_mask(result: Any, mask: Any) -> Any:
    if np.ndim(result) == 0:
        return np.ma.masked if mask else result
    return np.ma.MaskedArray(result, mask)


def _union(call: Call, masks: Masks) -> Mask:
    """A new mask with the shape that the inputs broadcast to."""
    if masks and all(getattr(array, "shape", None) == call.shape for array in call.inputs.values()):
        first, *others = masks.values()
        return reduce(np.logical_or, others, first.copy("K"))
    union = np.zeros(call.broadcast_shape(), bool)
    for key, mask in masks.items():
        union |= mask.reshape(call.broadcasting_shape(key))
    return union


def _elementwise(call: Call, masks: Masks) -> tuple[Call, Mask]:
    return call, _union(call, masks)


def _halves(call: Call, masks: Masks) -> tuple[Call, Mask]:
    call.half_length()
    (axis,) = call.axes
    halves = np.split(masks.get(call.lead, np.zeros(call.shape, bool)), 2, axis)
    mask = halves[0] | halves[1]
    for key in masks.keys() - {call.lead}:
        mask |= masks[key]
    return call, mask if call.result_shape == "half" else np.concatenate([mask, mask], axis)


def _rows(call: Call, masks: Masks) -> tuple[Call, Mask]:
    mask = _union(call, masks)
    if call.mask_name:
        where = as_bools(call.inputs.get(call.mask_name, True))
        call = call.changed(**{call.mask_name: where & ~mask})
    elif hiding := [key for key, own in masks.items() if own.any()]:
        raise TypeError(
            f"{hiding[0]} has masked entries, which {call.name} cannot leave out. Fill them"
        )
    if call.operation.reduces_rows:
        mask = np.asarray(mask.all(call.axes, keepdims=call.arguments["keepdims"]) & bool(masks))
    return call, mask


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
    masked = {key: array for key, array in given.items() if np.ma.isMA(array)}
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
