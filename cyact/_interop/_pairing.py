"""Which axes of a call's inputs run together, so that their labels can be compared."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any

from ._call import Call, shape_of

Roles = dict[str, Sequence[Hashable]]


def _broadcast_roles(call: Call) -> Roles:
    return {key: range(-len(call.broadcasting_shape(key)), 0) for key in call.inputs}


def _loss_roles(call: Call) -> Roles:
    scores: list[Hashable] = list(range(len(call.shape)))
    samples, classes = scores, scores[-1:]
    roles: Roles = {"scores": scores}
    if call.lead == "hidden":
        samples, classes = scores[:-1], ["outputs"]
        scores = [*samples, *classes]
        roles = {"hidden": [*samples, "features"], "weights": ["outputs", "features"]}
    elif call.name.startswith("cross_entropy"):
        samples, classes = [axis for axis in scores if axis not in call.axes], list(call.axes)
    has_every_axis = len(shape_of(call.inputs["target"])) >= len(scores)
    return roles | {
        "target": scores if has_every_axis or not samples else samples,
        "sample_weight": samples,
        **dict.fromkeys(("bias", "class_weight", "positive_weight"), classes),
    }


def paired_labels(
    call: Call, labels: Mapping[str, Sequence[Any]]
) -> Iterator[tuple[str, Any, str, Any]]:
    """(input, label, other input, label) for axes that run together.

    `labels` has one label, or None, for each axis of the inputs that it names.
    """
    roles = _loss_roles(call) if call.is_loss else _broadcast_roles(call)
    first: dict[Hashable, tuple[str, Any]] = {}
    for key, own in labels.items():
        for role, label in zip(roles[key], own, strict=False):
            if label is not None and first.setdefault(role, (key, label))[0] != key:
                yield *first[role], key, label
