"""Weights and targets as they come: of any shape that broadcasts, wide, missing or a little off."""

import numpy as np
import pytest
from catalogue import LOSSES
from drawing import LAYOUTS, normal
from problems import ELEMENT_LOSSES, PROBABILITY_LOSSES, suited
from support import assert_close, assert_same_bits

import cyact
from cyact import reference

every_loss = pytest.mark.parametrize("loss", LOSSES)


def draw_target(rng, loss, shape):
    return suited(loss, cyact.softmax(normal(rng, shape)))


def check(loss, scores, target, **options):
    """The loss itself, and the output layer whose scores these are."""
    name, identity = f"{loss}_and_gradient", np.eye(scores.shape[-1], dtype=scores.dtype)
    result = getattr(cyact, name)(scores, target, **options)
    assert_close(result, getattr(reference, name)(scores, target, **options), scale=1)
    layer = cyact.output_gradients(scores, identity, target, loss=loss, **options)
    expected = reference.output_gradients(scores, identity, target, loss=loss, **options)
    assert_close(layer, expected, scale=1)
    assert all(np.isfinite(part).all() for part in result)


@every_loss
@pytest.mark.parametrize("shape", [(), (1,), (3,), (3, 3), (1, 3), (3, 1)], ids=str)
def test_weights_with_fewer_axes_lie_along_the_first(rng, loss, shape):
    scores, target = normal(rng, (3, 3, 3)), draw_target(rng, loss, (3, 3, 3))
    weights = rng.random(shape)
    check(loss, scores, target, sample_weight=weights)
    function = getattr(cyact, loss)
    unweighted = function(scores, target, reduction="none")
    expected = (unweighted.T * np.transpose(weights)).T
    assert_close(function(scores, target, sample_weight=weights, reduction="none"), expected)


@pytest.mark.parametrize("loss", ELEMENT_LOSSES)
@pytest.mark.parametrize("shape", [(1, 1, 4), (2, 1, 4), (1, 3, 1), (1, 1, 1)], ids=str)
def test_weights_with_every_axis_broadcast(rng, loss, shape):
    check(loss, normal(rng, (2, 3, 4)), rng.random((2, 3, 4)), sample_weight=rng.random(shape))


@pytest.mark.parametrize("shape", [(4,), (3, 1), (3, 4), (2, 1, 1), (1, 1, 4), (2, 3, 4)], ids=str)
def test_positive_weight_broadcasts_as_in_numpy(rng, shape):
    scores, target = normal(rng, (2, 3, 4)), rng.random((2, 3, 4))
    check("logistic_loss", scores, target, positive_weight=3 * rng.random(shape))


@pytest.mark.parametrize("samples", [(90_000,), (300, 300)], ids=str)
@pytest.mark.parametrize("option", ["sample_weight", "positive_weight"])
def test_broadcast_weights_follow_the_output_layers_chunks(rng, samples, option):
    scores, target = normal(rng, (*samples, 2)), rng.random((*samples, 2))
    for shape in (1,) * len(samples) + (2,), (*samples, 1), (1, *samples[1:], 1):
        check("logistic_loss", scores, target, **{option: rng.random(shape)})


@every_loss
@pytest.mark.parametrize("reduction", ["sum", "none"])
def test_sample_weights_may_be_negative(rng, loss, reduction):
    scores, options = normal(rng, (5, 3)), {"sample_weight": [1, -2, 0, -0.5, 1.5]}
    check(loss, scores, draw_target(rng, loss, (5, 3)), reduction=reduction, **options)
    check("cross_entropy", scores, [0, 1, 2, 0, 1], reduction=reduction, **options)


@every_loss
@pytest.mark.parametrize("missing", [np.nan, np.inf, -100])
def test_a_target_with_no_weight_may_hold_anything(rng, loss, missing, precision):
    scores, target = normal(rng, (4, 3), precision), draw_target(rng, loss, (4, 3))
    target[2] = missing
    options = {"class_weight": [1, 2, 3]} if loss == "cross_entropy" else {}
    check(loss, scores, target, sample_weight=[1, 2, 0, 1], **options)
    np.testing.assert_equal(target[2], missing)


def test_a_label_with_no_weight_may_be_nan(rng):
    check("cross_entropy", normal(rng, (3, 2)), [1, np.nan, 0], sample_weight=[1, 0, 2])


@pytest.mark.parametrize("loss", PROBABILITY_LOSSES)
def test_a_probability_may_be_a_rounding_error_out_of_range(loss, dtype):
    step = {"float16": 2**-10, "bfloat16": 2**-7}.get(dtype.name, 2**-22)
    scores, function = np.array([[-0.5, 0.5]]), getattr(cyact, loss)
    result = function(scores, np.array([[1 + step, -step]], dtype))
    assert result == pytest.approx(function(scores, [[1, 0]]), abs=2 * step)


def test_such_a_probability_does_not_make_the_logistic_loss_negative():
    scores, target = np.float32([100, -100]), np.float32([1 + 2**-22, -(2**-22)])
    values, gradient = cyact.logistic_loss_and_gradient(scores, target, reduction="none")
    assert values.min() >= 0 and values.max() < 1e-37 and abs(gradient).max() < 1e-37


@pytest.mark.parametrize("kind", [np.int32, np.uint32, np.int64, np.uint64, np.float64, ">f8"])
@pytest.mark.parametrize("length", [1, 100_003])
def test_a_wide_target_is_subtracted_before_it_is_rounded(kind, length):
    scores, target = np.zeros(length, np.float32), np.zeros(length, kind)
    scores[length // 2], target[length // 2] = 1.7e9, 1_700_000_050
    gradient = np.where(scores, np.float32(-100), np.float32(0))
    assert cyact.squared_error(scores, target, reduction="sum") == 2500
    assert_same_bits(cyact.squared_error_gradient_and_hessian(scores, target)[0], gradient)
    layer = cyact.output_gradients(
        scores[:, None], np.float32([[1]]), target, loss="squared_error", reduction="sum"
    )
    assert layer.loss == 2500
    result = cyact.squared_error_and_gradient(scores, target, reduction="sum", out=scores)
    assert_same_bits(result, (np.float32(2500), gradient))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_wide_targets_close_to_the_scores_in_any_layout(rng, layout, dtype):
    scores = normal(rng, (70, 130), dtype)
    target = LAYOUTS[layout](scores.astype(float) + 1e-9)
    options = {"reduction": "none", "sample_weight": rng.random(70)}
    expected = reference.squared_error_and_gradient(scores, target, **options)
    assert_close(cyact.squared_error_and_gradient(scores, target, **options), expected, ulps=4)


@pytest.mark.parametrize("loss", PROBABILITY_LOSSES)
def test_a_wide_probability_close_to_one_keeps_its_complement(loss):
    scores, target = np.float32([[30, -30]]), np.array([[1 - 1e-10, 1e-10]])
    name = f"{loss}_and_gradient"
    expected = getattr(reference, name)(scores, target, reduction="none")
    assert_close(getattr(cyact, name)(scores, target, reduction="none"), expected)
