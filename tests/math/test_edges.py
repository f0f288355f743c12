"""Extreme weights and parameters, and arguments that are easily misread."""

from collections import deque

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal

import cyact
from cyact import reference

half, single = np.float16, np.float32
OWN = cyact.Activation("own", cyact.tanh, cyact.tanh_derivative)


def test_a_broadcast_half_gradient_is_summed_before_it_is_rounded():
    cancelling = cyact.gated_backward(half([300, 300]), half(1), half([300, -300]))[1]
    assert cancelling == 0 and cancelling.dtype == np.float32
    tiny = half([1e-4] * 4096)
    total = cyact.gated_backward(tiny, half([1]), tiny, "linear")[1]
    assert_array_equal(total, single([4096 * float(tiny[0]) ** 2]))


@pytest.mark.parametrize("gate", [1.0, half([0.1]), single([0.1]), np.array([1])])
@pytest.mark.parametrize("value", [3.0, half([3]), single([3, 4])])
def test_an_activation_of_ones_own_follows_the_same_dtype_rules(gate, value):
    ours, builtin = (
        (cyact.gated(gate, value, f), *cyact.gated_backward(gate, value, 1.0, f))
        for f in (OWN, "tanh")
    )
    for got, expected in zip(ours, builtin, strict=True):
        assert_allclose(got, expected, rtol=3e-7, strict=True)


@pytest.mark.parametrize("ignored", [False, np.True_, 1.0])
def test_ignore_index_must_be_an_integer(ignored):
    with pytest.raises(TypeError, match="ignore_index"):
        cyact.cross_entropy([[0.0, 1.0]], [0], ignore_index=ignored)


def test_a_saturated_sample_adds_nothing_to_the_weights_gradient():
    result = cyact.output_gradients([[np.inf], [1]], [[1.0]], [[1], [0]], loss="logistic_loss")
    assert_allclose(result.weights, [[cyact.sigmoid(1.0) / 2]])


@pytest.mark.parametrize("weight", [1e-310, 1e-50, 1e50, 1e308])
@pytest.mark.parametrize("dtype", [single, np.float64])
def test_a_mean_does_not_depend_on_the_scale_of_the_weights(weight, dtype):
    assert cyact.squared_error(dtype([1, 2]), [0, 0], sample_weight=[weight] * 2) == 2.5


@pytest.mark.parametrize(
    ("loss", "target", "options"),
    [
        (cyact.cross_entropy_and_gradient, [1, 1], {"class_weight": [1, 1e-40]}),
        (cyact.cross_entropy_and_gradient, [1, -100], {"sample_weight": [1e-50, 1]}),
        (cyact.logistic_loss_and_gradient, np.eye(2), {"positive_weight": 1e39}),
        (
            cyact.squared_error_and_gradient,
            np.eye(2),
            {"sample_weight": [1e39, 1], "reduction": "sum"},
        ),
    ],
)
def test_weights_beyond_float32_are_refused_before_anything_is_written(loss, target, options):
    out = np.full((2, 2), 7, single)
    with pytest.raises(ValueError, match="weights"):
        loss(single([[0, 1], [0, 1]]), target, out=out, **options)
    assert (out == 7).all()
    assert np.isfinite(loss([[0.0, 1.0], [0.0, 1.0]], target, **options)[1]).all()


def test_extreme_parameters_keep_results_that_are_normal():
    assert cyact.celu(single(-1), 1e38) == -1
    assert_allclose(cyact.swish(single(-352), 0.25), -352 * np.exp(-88.0), rtol=1e-6)
    assert cyact.prelu_backward(single([-1]), np.ones(1), 1e300)[0] == 1e300


@pytest.mark.parametrize(("offset", "side"), [(0.0, 1), (1.0, -1)])
def test_a_kink_at_zero_is_no_wider_than_zero(precision, offset, side):
    tiny = side * np.finfo(precision).smallest_normal
    slopes = cyact.hard_sigmoid_derivative(np.array([tiny, 0, -tiny], precision), 0.25, offset)
    assert slopes.tolist() == [0.25, 0, 0]


@pytest.mark.parametrize("library", [cyact, reference])
@pytest.mark.parametrize("loss", ["squared_error", "cross_entropy"])
def test_a_layer_without_outputs_has_no_loss(library, loss):
    result = library.output_gradients(np.ones((3, 2)), np.ones((0, 2)), np.ones((3, 0)), loss=loss)
    assert result.loss == 0
    assert result.hidden.tolist() == [[0, 0]] * 3


def test_masks_in_a_deque_are_not_dropped():
    with pytest.raises(TypeError, match="masked"):
        cyact.relu(deque([np.ma.array([1.0], mask=True)] * 2))


def test_an_out_that_overlaps_itself_is_refused():
    with pytest.raises(ValueError, match="overlaps itself"):
        cyact.relu(np.ones((3, 2)), out=sliding_window_view(np.zeros(4), 2, writeable=True))


@pytest.mark.parametrize("axis", [np.array(0.0), np.array([0]), np.True_])
def test_an_axis_must_be_an_integer(axis):
    with pytest.raises(TypeError, match="axis"):
        cyact.softmax(np.ones((2, 2)), axis)


def test_an_integer_beyond_float64_is_named():
    with pytest.raises(ValueError, match="x must be finite"):
        cyact.relu([10**400])
