"""Which axes of a call's inputs run together, so that their labels can be compared."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any

from cyact._spec import LOSSES

from ._call import Call, shape_of

CLASSES = "classes"


def _has_classes(call: Call) -> bool:
    name = call.arguments["loss"] if call.operation.kind == "output_layer" else call.operation.stem
    return any(loss.has_classes for loss in LOSSES if loss.name == name)


def score_roles(call: Call) -> list[Hashable]:
    """A role for each axis of a loss's scores."""
    axes = range(len(call.shape))
    if call.operation.kind == "output_layer":
        return [*axes[:-1], CLASSES]
    has_classes = _has_classes(call)
    return [CLASSES if has_classes and axis in call.axes else axis for axis in axes]


def sample_roles(call: Call) -> list[Hashable]:
    """A role for each axis of a loss that is not reduced."""
    has_classes = _has_classes(call)
    return [role for role in score_roles(call) if role != CLASSES or not has_classes]


def roles(call: Call, key: str) -> Sequence[Hashable]:
    """What this input's axes stand for. There may be more roles than it has axes."""
    if not call.is_loss:
        return call.placements[key]
    scores, samples = score_roles(call), sample_roles(call)
    ndim = len(shape_of(call.inputs[key]))
    by_relation: dict[str, Sequence[Hashable]] = {
        "lead": [*scores[:-1], "features"] if call.operation.kind == "output_layer" else scores,
        "matrix": [CLASSES, "features"],
        "same": scores,
        "labels": scores if ndim >= len(scores) else samples,
        "samples": samples,
        "broadcast": scores[-ndim:],
        "along_axis": [CLASSES],
    }
    return by_relation[call.operands[key].relation]


def paired_labels(
    call: Call, labels: Mapping[str, Sequence[Any]]
) -> Iterator[tuple[str, Any, str, Any]]:
    """(input, label, other input, label) for axes that run together.

    `labels` has one label, or None, for each axis of the inputs that it names.
    """
    first: dict[Hashable, tuple[str, Any]] = {}
    for key, own in labels.items():
        for role, label in zip(roles(call, key), own, strict=False):
            if label is not None and first.setdefault(role, (key, label))[0] != key:
                yield *first[role], key, label


def class_labels(call: Call, labels: Mapping[str, Sequence[Any]]) -> dict[str, Any]:
    """Of those same labels, each input's along the classes, if the loss's target names classes."""
    return {
        key: label
        for key, own in (labels.items() if call.operands["target"].holds == "classes" else ())
        for role, label in zip(roles(call, key), own, strict=False)
        if role == CLASSES and label is not None
    }
