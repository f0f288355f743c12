"""Calls that other libraries have got wrong, with results that do not come from the reference."""

import numpy as np
import pytest

import cyact
from cyact import reference

INF, NAN = np.inf, np.nan


@pytest.fixture(params=[cyact, reference], ids=["compiled", "reference"])
def library(request):
    return request.param


def assert_digits(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=2e-6)


def test_the_sigmoid_table(library):
    x = [-5, -2, 0, 2, 5]
    assert library.sigmoid(x).round(3).tolist() == [0.007, 0.119, 0.5, 0.881, 0.993]
    assert library.sigmoid_derivative(x).round(3).tolist() == [0.007, 0.105, 0.25, 0.105, 0.007]


@pytest.mark.parametrize("name", ["gelu", "gelu_tanh", "swish", "mish", "hard_swish", "squareplus"])
def test_a_smooth_relu_has_relus_limits(library, name, dtype):
    x = np.array([-INF, INF], dtype)
    assert getattr(library, name)(x).tolist() == [0, INF]
    assert getattr(library, f"{name}_derivative")(x).tolist() == [0, 1]


@pytest.mark.parametrize(
    ("name", "x", "expected"),
    [
        ("gelu", -7, -8.958688e-12),
        ("sigmoid", -20, 2.061154e-9),
        ("sigmoid_derivative", -20, 2.061154e-9),
        ("sigmoid_derivative", 20, 2.061154e-9),
        ("tanh_derivative", 10, 4 * 2.061154e-9),
        ("softplus", -20, 2.061154e-9),
        ("log_sigmoid", 20, -2.061154e-9),
        ("swish", -91, -91 * np.exp(-91.0)),
        ("elu", -1e-20, -1e-20),
        ("tanh_shrink", 1e-5, 1e-15 / 3),
        ("squareplus", -1e10, 1e-10),
        ("softplus", 200, 200),
        ("gelu_tanh", 12, 12),
        ("mish", 200, 200),
        ("squareplus", 1e30, 1e30),
    ],
)
def test_float32_tails_neither_cancel_nor_overflow(library, name, x, expected):
    assert_digits(getattr(library, name)(np.float32(x)), expected)


def test_relu_keeps_nan_and_drops_the_sign_of_zero(library, dtype):
    result = library.relu(np.array([NAN, -0.0] * 20, dtype)).astype(float)
    assert np.isnan(result[::2]).all()
    assert (result[1::2] == 0).all() and not np.signbit(result[1::2]).any()


def test_a_masked_entry_does_not_set_the_shift(library):
    for score in (500, 5000):
        assert library.softmax([0, 0, score], where=[True, True, False]).tolist() == [0.5, 0.5, 0]


def test_integers_do_not_wrap_around(library):
    assert_digits(library.softmax(np.uint8([0, 2])), [0.1192029, 0.8807971])
    assert_digits(library.log_softmax(np.int8([-128, 127]))[0], -255)
    assert_digits(library.sigmoid(np.uint8(2)), 0.8807971)
    assert_digits(library.squared_error(np.uint8([0]), np.uint8([200])), 40_000)


def test_a_small_rest_is_not_lost_beside_one(library, precision):
    x, rest = np.array([0, -50], precision), 1.928750e-22
    assert_digits(library.logsumexp(x), rest)
    assert_digits(library.log_softmax(x), [-rest, -50])
    assert_digits(library.cross_entropy(x, 0), rest)
    assert_digits(library.cross_entropy_and_gradient(x, 0)[1], [-rest, rest])


def test_an_ignored_row_of_minus_infs_with_smoothing(library):
    scores = [[0, 1], [-INF, -INF]]
    value, gradient = library.cross_entropy_and_gradient(scores, [1, -100], label_smoothing=0.1)
    assert_digits(value, 0.3632617)
    assert_digits(gradient, [[0.2189414, -0.2189414], [0, 0]])


def test_the_logistic_loss_far_out(library):
    values, gradient = library.logistic_loss_and_gradient([-INF, -800], [0, 1], reduction="none")
    assert (values.tolist(), gradient.tolist()) == ([0, 800], [0, -1])


def test_logsumexp_of_empty_rows(library):
    assert library.logsumexp(np.empty((3, 0))).tolist() == [-INF] * 3
    assert library.logsumexp(np.empty((0, 3)), 0, keepdims=True).tolist() == [[-INF] * 3]
    assert library.logsumexp([]) == -INF
