"""Seeded problems for the losses: scores, a target of any kind, and any mix of options."""

import numpy as np
from drawing import any_layout, normal, pick

from cyact._spec import LOSSES

ELEMENT_LOSSES = [loss.name for loss in LOSSES if not loss.has_classes]
ROW_LOSSES = [loss.name for loss in LOSSES if loss.has_classes]
BINARY_LOSSES = [loss.name for loss in LOSSES if loss.target.holds == "probabilities"]
PROBABILITY_LOSSES = [*BINARY_LOSSES, "cross_entropy"]


def suited(loss, probabilities):
    """A target for any loss. The divergence takes raw scores, and refuses probabilities."""
    return probabilities * 2 if loss == "kl_divergence" else probabilities


def _weights(rng, shape):
    """Weights in eighths, some of them 0, as any of the types that they may come in."""
    weights = np.asarray(rng.integers(0, 24, shape) / 8)
    return any_layout(rng, weights.astype(pick(rng, np.float64, np.float32, np.float16, int, bool)))


def _sample_weight(rng, shape):
    return pick(rng, None, None, _weights(rng, shape), _weights(rng, shape[:1]))


def _floats(rng, values):
    """Values that float32 holds exactly, so that the working precision does not round them."""
    return values.astype(np.float32).astype(pick(rng, np.float64, np.float32, np.float16))


def _squared_error(rng, shape, axis):
    whole = rng.integers(-9, 9, shape).astype(pick(rng, np.int8, np.int64))
    target = pick(rng, whole, _floats(rng, normal(rng, shape)))
    return target, {"sample_weight": _sample_weight(rng, shape)}


def _logistic_loss(rng, shape, axis):
    hard = (rng.random(shape) < 0.4).astype(pick(rng, bool, np.uint8, np.int64, np.float32))
    per_column = _weights(rng, shape[-1:] if len(shape) > 1 else ())
    return pick(rng, hard, _floats(rng, rng.random(shape))), {
        "sample_weight": _sample_weight(rng, shape),
        "positive_weight": pick(rng, 1.0, 2.5, per_column),
    }


def _huber_loss(rng, shape, axis):
    target, options = _squared_error(rng, shape, axis)
    return target, options | {"delta": pick(rng, 1.0, 0.3125, 4.1875)}


def _quantile_loss(rng, shape, axis):
    target, options = _squared_error(rng, shape, axis)
    return target, options | {"quantile": pick(rng, 0.5, 0.05, 0.999, 0, 1)}


def _poisson_loss(rng, shape, axis):
    target, options = _squared_error(rng, shape, axis)
    return np.abs(target), options


def _focal_loss(rng, shape, axis):
    target, options = _logistic_loss(rng, shape, axis)
    del options["positive_weight"]
    return target, options | {"gamma": pick(rng, 2, 2.0, 0, 0.5, 3), "alpha": pick(rng, None, 0.25)}


def _kl_divergence(rng, shape, axis):
    return _floats(rng, normal(rng, shape) - 3), {
        "axis": axis,
        "sample_weight": _sample_weight(rng, tuple(np.delete(shape, axis))),
        "temperature": pick(rng, 1.0, 0.7, 4),
    }


def _cross_entropy(rng, shape, axis):
    classes, rows = shape[axis], tuple(np.delete(shape, axis))
    labels = rng.integers(classes, size=rows)
    options = {
        "axis": axis,
        "sample_weight": _sample_weight(rng, rows),
        "class_weight": pick(rng, None, _weights(rng, classes)),
        "label_smoothing": pick(rng, 0.0, 0.0, 0.1, 1.0),
    }
    kind = pick(rng, "labels", "labels", "ignored", "one-hot", "probabilities")
    if kind == "one-hot" and classes > 1:
        one_hot = np.moveaxis(labels[..., None] == np.arange(classes), -1, axis)
        return one_hot.astype(pick(rng, bool, np.int64, np.float32)), options
    if kind == "probabilities" and classes > 1:
        mass = rng.random(shape) ** 4
        return _floats(rng, 0.99 * mass / mass.sum(axis, keepdims=True)), options
    if kind == "ignored":
        options["ignore_index"] = pick(rng, -100, -1, 0, 255) if classes > 1 else -100
        labels = np.where(rng.random(rows) < 0.3, options["ignore_index"], labels)
    labels = labels.astype(pick(rng, np.int64, np.int32, np.float32, np.float64))
    return pick(rng, labels, np.expand_dims(labels, axis)), options


def draw_problem(rng, loss, shape, axis=-1, dtype=np.float64):
    """Scores, a target and options for the loss."""
    target, options = globals()[f"_{loss}"](rng, shape, axis)
    offset = pick(rng, 0, 0, 100) if loss in ROW_LOSSES else 0
    scores = (normal(rng, shape) + offset).astype(dtype)
    print(loss, shape, "target", target.shape, target.dtype, options)
    return any_layout(rng, scores), any_layout(rng, target), options
