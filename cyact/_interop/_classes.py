"""A loss knows a class by its position. Labels along the classes must not say otherwise."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._call import Call

# For each input, the sets of labels along its classes. A MultiIndex gives several.
Labels = Mapping[str, list[NDArray[Any]]]


def with_class_positions(call: Call, data: dict[str, Any], labels: Labels) -> dict[str, Any]:
    """`data` has the unwrapped inputs. Adds a target of positions, if the one given has names."""
    if call.operands["target"].holds != "classes":
        return data
    target = data.get("target", call.inputs["target"])
    if _holds_names(target):
        return data | {"target": _positions(np.asarray(target), _names(call, labels))}
    for key, sets in labels.items():
        for own in sets:
            # Probabilities that have the same labels are paired by them.
            is_paired = any(np.array_equal(own, other) for other in labels.get("target", ()))
            if not is_paired and _has_misplaced_numbers(own):
                raise ValueError(
                    f"{key} labels its classes {preview(own)}, but a class is known by its "
                    f"position, 0 to {len(own) - 1}. Put them in that order (.sort_index(), "
                    ".sortby()), name the classes with text here and in target, or drop the "
                    "labels and give positions"
                )
    return data


def preview(labels: Any) -> str:
    shown = ", ".join(map(repr, labels[:5].tolist()))
    return f"[{shown}, ... {len(labels)} in all]" if len(labels) > 5 else f"[{shown}]"


def _holds_names(values: Any) -> bool:
    values = values if hasattr(values, "dtype") else np.asarray(values)
    if values.dtype == object:
        return not all(isinstance(value, Real) for value in np.asarray(values).flat)
    return values.dtype.kind in "SUTM"


def _has_misplaced_numbers(labels: NDArray[Any]) -> bool:
    if labels.dtype == object:
        return any(isinstance(label, Real) and label != k for k, label in enumerate(labels))
    return labels.dtype.kind in "biuf" and labels.tolist() != [*range(len(labels))]


def _names(call: Call, labels: Labels) -> NDArray[Any]:
    for key, sets in labels.items():
        if call.operands[key].holds == "reals":  # Weights may be in another order than the scores.
            for own in sets:
                if _holds_names(own) and len(set(own)) == len(own):
                    return own
    raise TypeError(
        "target must hold real numbers, since the scores have no labels that name each class once. "
        "Label their classes, or give each class's position"
    )


def _positions(target: NDArray[Any], names: NDArray[Any]) -> NDArray[np.int64]:
    places = {name: position for position, name in enumerate(names)}
    positions = np.array([places.get(name, -1) for name in target.flat], np.int64)
    if unknown := target.ravel()[positions < 0][:1].tolist():
        raise ValueError(
            f"target holds {unknown[0]!r}, which is not among the classes {preview(names)}"
        )
    return positions.reshape(target.shape)
