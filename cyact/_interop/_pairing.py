"""Which axes of a call's inputs run together, so that their labels can be compared."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any

from ._call import Call, Shape

CLASSES = "classes"

Roles = Sequence[Hashable]


@cache
def _roles_by_relation(
    ndim: int, class_axes: Shape, has_classes: bool, is_layer: bool
) -> dict[str, Roles]:
    scores = tuple(CLASSES if axis in class_axes else axis for axis in range(ndim))
    return {
        "lead": (*scores[:-1], "features") if is_layer else scores,
        "matrix": (CLASSES, "features"),
        "same": scores,
        "broadcast": scores,
        "samples": tuple(role for role in scores if role != CLASSES or not has_classes),
        "along_axis": (CLASSES,),
    }


def loss_roles(call: Call) -> dict[str, Roles]:
    """For each relation to a loss's scores, what the axes of a whole input stand for."""
    ndim, has_classes = len(call.shape), bool(call.loss and call.loss.has_classes)
    is_layer = call.operation.kind == "output_layer"
    class_axes = (ndim - 1,) if is_layer else call.axes if has_classes else ()
    return _roles_by_relation(ndim, class_axes, has_classes, is_layer)


def roles(call: Call, key: str, ndim: int) -> Roles:
    """What this input's `ndim` axes stand for. There may be more roles than that."""
    if not call.is_loss:
        return call.placements[key]
    by_relation, relation = loss_roles(call), call.operands[key].relation
    if relation == "labels":
        return by_relation["same" if ndim >= len(by_relation["same"]) else "samples"]
    return by_relation[relation][-ndim:] if relation == "broadcast" else by_relation[relation]


def paired_labels(
    call: Call, labels: Mapping[str, Sequence[Any]]
) -> Iterator[tuple[str, Any, str, Any]]:
    """(input, label, other input, label) for axes that run together.

    `labels` has one label, or None, for each axis of the inputs that it names.
    """
    first: dict[Hashable, tuple[str, Any]] = {}
    for key, own in labels.items():
        for role, label in zip(roles(call, key, len(own)), own, strict=False):
            if label is not None and first.setdefault(role, (key, label))[0] != key:
                yield *first[role], key, label


def class_labels(call: Call, labels: Mapping[str, Sequence[Any]]) -> dict[str, Any]:
    """Of those same labels, each input's along the classes, if the loss's target names classes."""
    return {
        key: label
        for key, own in (labels.items() if call.operands["target"].holds == "classes" else ())
        for role, label in zip(roles(call, key, len(own)), own, strict=False)
        if role == CLASSES and label is not None
    }
