"""get, names and Activation."""

import math
import pickle
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import cyact

X = np.linspace(-7, 7, 29, dtype=np.float32)
SINE = cyact.Activation("sine", np.sin, np.cos)


@pytest.mark.parametrize("name", cyact.names())
def test_get_gives_the_three_functions(name):
    activation = cyact.get(name)
    assert (activation.name, activation.parameters, activation.builtin) == (name, {}, True)
    assert cyact.get(getattr(cyact, name)) == activation
    assert_array_equal(activation(X), getattr(cyact, name)(X), strict=True)
    assert_array_equal(activation.forward(X), activation(X))
    assert_array_equal(activation.derivative(X), getattr(cyact, f"{name}_derivative")(X))
    assert_array_equal(activation.backward(X, X), getattr(cyact, f"{name}_backward")(X, X))


@pytest.mark.parametrize(
    ("spelling", "name"),
    [
        ("LeakyReLU", "leaky_relu"),
        (" leaky-relu\n", "leaky_relu"),
        ("Hard Swish", "hard_swish"),
        ("Tanhshrink", "tanh_shrink"),
        ("soft_sign", "softsign"),
        ("SiLU", "swish"),
        ("Identity", "linear"),
        ("relu2", "squared_relu"),
        ("exp", "exponential"),
        ("GELU_new", "gelu_tanh"),
    ],
)
def test_spellings(spelling, name):
    assert cyact.get(spelling) == cyact.get(name)


def test_parameters_reach_the_functions_that_take_them():
    leaky = cyact.get("leaky_relu", alpha=0.5)
    assert (leaky(-2), leaky.derivative(-2), leaky.backward(-2, 6)) == (-1, 0.5, 3)
    relu = cyact.get("relu", at_zero=0.5)
    assert (relu(0), relu.derivative(0), relu.backward(0, 6)) == (0, 0.5, 3)
    assert leaky != cyact.get("leaky_relu")


def test_cyacts_own_function_stands_for_its_name():
    assert cyact.get(cyact.silu) == cyact.get("swish")
    assert cyact.get(cyact.elu, alpha=2) == cyact.get("elu", alpha=2)
    assert cyact.get(partial(cyact.elu, alpha=2)) == cyact.get("elu", alpha=2)
    assert_array_equal(cyact.gated(X, X, cyact.gelu), cyact.gated(X, X, "gelu"), strict=True)
    assert_array_equal(
        cyact.gated_backward(X, X, X, cyact.gelu), cyact.gated_backward(X, X, X, "gelu")
    )


def test_without_a_derivative_only_the_backward_pass_is_refused():
    sine = pickle.loads(pickle.dumps(cyact.Activation("sine", np.sin)))
    assert_array_equal(cyact.gated(X, 2, sine), 2 * np.sin(X))
    with pytest.raises(TypeError, match=r"'sine' has no derivative.*Activation\(name"):
        cyact.gated_backward(X, X, X, sine)


@pytest.mark.parametrize("function", [math.tanh, lambda x: max(x, 0), lambda x: x if x > 0 else 0])
def test_a_function_of_one_number_is_told_to_use_numpy(function):
    activation = cyact.Activation("mine", function, function)
    for call in (
        activation,
        partial(activation.backward, X),
        partial(cyact.gated, X, activation=activation),
    ):
        with pytest.raises(TypeError, match=r"takes one number.*np\.tanh for math\.tanh"):
            call(X)


def test_a_functions_own_error_is_left_as_it_is():
    with pytest.raises(ValueError, match="could not be broadcast"):
        cyact.Activation("scaled", lambda x: x * np.ones(3))(X)


def test_get_takes_an_activation_and_leaves_it_unchanged():
    assert cyact.get(SINE) is SINE
    low = cyact.get("hard_tanh", low=-2)
    both = cyact.get(low, high=3)
    low.parameters.clear()
    assert (str(low), str(both)) == ("hard_tanh(low=-2)", "hard_tanh(low=-2, high=3)")
    with pytest.raises(AttributeError):
        cyact.get("relu").name = "mine"


@pytest.mark.parametrize(
    "activation", [cyact.get("gelu"), cyact.get("elu", alpha=2), SINE], ids=str
)
def test_pickle_and_out(activation):
    copy = pickle.loads(pickle.dumps(activation))
    assert copy == activation and hash(copy) == hash(activation)
    out = np.empty_like(X)
    assert copy(X, out=out) is out
    assert_array_equal(out, activation(X))
    assert copy.backward(X, 2, out=out) is out
    assert_array_equal(out, 2 * activation.derivative(X))


def test_a_users_activation_is_its_own_whatever_its_name():
    double = cyact.Activation("relu", lambda x: 2 * x, lambda x: 2)
    assert not double.builtin and double != cyact.get("relu")
    assert_array_equal(double([-1, 2]), [-2.0, 4.0], strict=True)
    assert_array_equal(double.backward([-1, 2], 3), [6.0, 6.0], strict=True)
    assert_array_equal(cyact.gated([-1, 2], [3, 3], double), [-6, 12])


@pytest.mark.parametrize(
    ("name", "parameters", "error", "message"),
    [
        ("sigmiod", {}, ValueError, r"'sigmiod'\. Did you mean 'sigmoid'.*cyact\.names\(\)"),
        ("", {}, ValueError, r"unknown activation ''\. cyact\.names\(\)"),
        ("Softmax", {}, ValueError, r"Call cyact\.softmax"),
        ("SwiGLU", {}, ValueError, r"Call cyact\.gated"),
        (None, {}, TypeError, "a name such as 'relu', .* or an Activation, not None"),
        (cyact.softmax, {}, ValueError, r"Call cyact\.softmax"),
        (cyact.gelu_backward, {}, TypeError, "such as cyact.relu .* function, gelu_backward"),
        (np.tanh, {}, TypeError, "other function, tanh. Wrap your own"),
        ("gelu_approx", {}, ValueError, "Take 'gelu_tanh'.*'quick_gelu'"),
        ("ApproximateGELU", {}, ValueError, "Take 'gelu_tanh'.*'quick_gelu'"),
        ("gelu_neww", {}, ValueError, "Did you mean 'gelu_tanh'"),
        ("quik_gelu", {}, ValueError, "Did you mean 'quick_gelu'"),
        (np.sin, {}, TypeError, r"Activation\(name, forward, derivative\)"),
        ("leaky_relu", {"negative_slope": 0.2}, TypeError, "'negative_slope'; it takes alpha"),
        ("gelu", {"alpha": 1}, TypeError, "it takes none"),
        ("softplus", {"beta": 0}, ValueError, "beta"),
        ("elu", {"alpha": np.nan}, ValueError, "alpha"),
        (SINE, {"alpha": 1}, TypeError, "not built in"),
    ],
)
def test_a_mistake_says_what_to_do(name, parameters, error, message):
    with pytest.raises(error, match=message):
        cyact.get(name, **parameters)


def test_an_activation_needs_a_name_and_two_functions():
    with pytest.raises(TypeError, match="derivative must be a function"):
        cyact.Activation("sine", np.sin, 1.0)
    with pytest.raises(TypeError, match="name must be a string"):
        cyact.Activation(np.sin, np.cos, "sine")


@pytest.mark.parametrize(
    "item",
    [
        cyact.get("gelu"),
        cyact.get("elu", alpha=2),
        cyact.Activation("own", cyact.tanh, cyact.get("elu", alpha=2).derivative),
        cyact.Activation("gate", cyact.gated, cyact.softmax),
        cyact.output_gradients([1.0], [[1.0]], [1.0], loss="squared_error"),
    ],
    ids=str,
)
def test_a_pickle_names_only_what_is_public(item):
    assert b"cyact" in pickle.dumps(item)
    assert b"cyact._" not in pickle.dumps(item)
