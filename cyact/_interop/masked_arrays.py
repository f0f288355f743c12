"""Masked arrays: a result is masked wherever an input that it comes from is."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._call import Call, Shape, broadcast_axes, shape_of

Mask = NDArray[np.bool_]


def handle(call: Call) -> Any:
    masked = {
        key: array for key, array in call.inputs.items() if isinstance(array, np.ma.MaskedArray)
    }
    if call.is_loss:
        raise TypeError(
            f"{next(iter(masked), 'out')} is a masked array, which a loss does not take. "
            "Fill it, and give the masked samples a sample_weight of 0"
        )
    masks = {key: np.ma.getmaskarray(array) for key, array in masked.items()}
    plain = call.changed(**{key: array.data for key, array in masked.items()})
    if "alpha" in masked:  # A NaN under its mask would be refused.
        plain = plain.changed(alpha=masked["alpha"].filled(0))
    if call.gradients_for:
        return _gradients(plain, masks)

    keeps_masks = isinstance(call.out, np.ma.MaskedArray)
    if call.out is not None and not keeps_masks:
        raise TypeError(
            f"out must be a masked array, to keep the mask of {next(iter(masked))}, "
            f"not {type(call.out).__name__}"
        )
    mask = _glu_mask(plain, masks) if call.name.startswith("glu") else _union(plain, masks)
    changes = {"out": call.out.data} if keeps_masks else {}
    if call.is_softmax_family and masks:
        changes["where"] = _left_in(plain, mask)
    result = plain.run(**changes)
    if call.name == "logsumexp" and masks:
        mask = np.asarray(mask.all(call.axes, keepdims=call.arguments["keepdims"]))
    if keeps_masks:
        call.out.mask = mask if masks else False
        return call.out
    return _with_mask(result, mask)


def _with_mask(result: Any, mask: Any) -> Any:
    if np.ndim(result) == 0:
        return np.ma.masked if mask else result
    return np.ma.MaskedArray(result, mask)


def _union(call: Call, masks: dict[str, Mask]) -> Mask:
    """A new mask with the shape that the inputs broadcast to."""
    if len(call.inputs) == len(masks) == 1:
        return masks[call.lead].copy("K")
    union = np.zeros(call.broadcast_shape(), bool)
    for key, mask in masks.items():
        union |= mask.reshape(call.broadcasting_shape(key))
    return union


def _left_in(call: Call, mask: Mask) -> Any:
    return np.where(mask, False, call.inputs.get("where", True))  # It keeps its dtype.


def _glu_mask(call: Call, masks: dict[str, Mask]) -> Mask:
    call.half_length()
    halves = np.split(masks.get("x", np.zeros(call.shape, bool)), 2, *call.axes)
    mask = halves[0] | halves[1]
    if call.name == "glu":
        return mask
    mask |= masks.get("grad", False)
    return np.concatenate([mask, mask], call.axes[0])


def _gradients(call: Call, masks: dict[str, Mask]) -> tuple[Any, ...]:
    """An input that was broadcast gets a sum, to which masked entries must add nothing."""
    mask = _union(call, masks)
    cleared = {key: _cleared(call.inputs[key], own) for key, own in masks.items()}
    grad = call.inputs["grad"]
    if type(grad) in (bool, int, float):  # As an array, it would make float32 results float64.
        grad = call.result_dtype().type(grad)
    gradients = call.run(**cleared | {"grad": _cleared(np.asarray(grad), mask)})
    return tuple(
        _with_mask(gradient, _all_onto(mask, call.broadcasting_shape(key), shape_of(gradient)))
        for key, gradient in zip(call.gradients_for, gradients, strict=True)
    )


def _cleared(array: NDArray[Any], mask: Mask) -> NDArray[Any]:
    return np.where(mask, np.zeros((), array.dtype), array)


def _all_onto(mask: Mask, broadcasting_shape: Shape, shape: Shape) -> Mask:
    return np.reshape(mask.all(broadcast_axes(broadcasting_shape, mask.ndim)), shape)
