"""Each activation in the table, with its derivative and backward, at all kinds of parameters."""

import inspect

import numpy as np
import pytest
from catalogue import FUNCTIONS
from drawing import ROWS, normal, parameter_sets, special_values
from support import assert_close, assert_same_bits

import cyact
from cyact import reference
from cyact._spec import ALIASES, FROM_OUTPUT

every_activation = pytest.mark.parametrize("name", ROWS)
with_parameters = pytest.mark.parametrize("name", [n for n in ROWS if ROWS[n].slope_parameters])


def calls(name, x, grad):
    """The activation's three functions by name, each with its inputs and each set of parameters."""
    row = ROWS[name]
    for parameters in parameter_sets(row.parameters):
        yield name, (x,), parameters
    for parameters in parameter_sets(row.slope_parameters):
        yield f"{name}_derivative", (x,), parameters
        yield f"{name}_backward", (x, grad), parameters


def check_call(function, inputs, parameters, **tolerance):
    print(function, parameters)
    expected = getattr(reference, function)(*inputs, **parameters)
    assert_close(getattr(cyact, function)(*inputs, **parameters), expected, **tolerance)


def check(name, x, grad, **tolerance):
    for call in calls(name, x, grad):
        check_call(*call, **tolerance)


@every_activation
def test_agrees_with_the_reference(rng, name, dtype):
    eighths = np.arange(-64, 65) / 8  # Every kink is among these.
    x = np.concatenate([eighths, normal(rng, 1000)]).astype(dtype)
    check(name, x, normal(rng, x.shape, dtype, spread=1), ulps=16, scale=1)


@every_activation
def test_tails_and_tiny_inputs_keep_their_digits_at_any_parameters(name, precision):
    sizes = np.concatenate([np.geomspace(1e-12, 1e-3, 30), np.linspace(12, 30, 30)])
    x = np.concatenate([sizes, -sizes]).astype(precision)
    check(name, x, np.full_like(x, -0.75), ulps=256)


@every_activation
def test_limits_extremes_and_nan(name, dtype):
    x = special_values(dtype)
    for function, inputs, parameters in calls(name, x, np.ones_like(x)):
        # Times a parameter, an input this small may underflow onto a kink.
        kept = ~((x != 0) & (np.abs(x.astype(float)) < 1e-37)) if parameters else ...
        check_call(function, [a[kept] for a in inputs], parameters, ulps=256)


@every_activation
def test_nan_in_gives_nan_out(name, dtype):
    x = np.array([np.nan, -np.nan] * 20, dtype)
    for function, inputs, parameters in calls(name, x, np.zeros_like(x)):
        assert np.isnan(getattr(cyact, function)(*inputs, **parameters)).all()


@every_activation
def test_derivative_agrees_with_finite_differences(name):
    function, derivative = getattr(cyact, name), getattr(cyact, f"{name}_derivative")
    x, h = np.arange(-64, 65) / 8 + 0.01, 1e-6
    for parameters in parameter_sets(ROWS[name].parameters):
        differences = (function(x + h, **parameters) - function(x - h, **parameters)) / (2 * h)
        np.testing.assert_allclose(derivative(x, **parameters), differences, atol=1e-7)


@every_activation
def test_an_infinite_or_nan_grad_passes_except_where_the_function_is_flat(rng, name, dtype):
    x = rng.uniform(-8, 8, 200).astype(dtype)
    x = x[x != -1.5]  # hard_swish has its minimum there: a slope of 0, but not flat.
    for parameters in parameter_sets(ROWS[name].slope_parameters):
        slope = getattr(reference, f"{name}_derivative")(x.astype(float), **parameters)
        for grad in (np.inf, -np.inf, np.nan):
            result = getattr(cyact, f"{name}_backward")(x, np.full_like(x, grad), **parameters)
            steep = np.abs(slope) > 1e-30
            np.testing.assert_array_equal(result[steep].astype(float), slope[steep] * grad)
            if ROWS[name].flat:
                assert (result[slope == 0] == 0).all()


@pytest.mark.parametrize(
    ("name", "kinks", "slopes"),
    [
        ("relu", [0.0, -0.0], [0, 0]),
        ("leaky_relu", [0.0, -0.0], [0.01, 0.01]),
        ("elu", [0], [1]),
        ("selu", [0], [1.7580993408473768]),
        ("relu6", [0, 6], [0, 0]),
        ("hard_tanh", [-1, 1], [0, 0]),
        ("hard_sigmoid", [-3, 3], [0, 0]),
        ("hard_swish", [-3, 3], [0, 1]),
        ("soft_shrink", [-0.5, 0.5], [0, 0]),
        ("hard_shrink", [-0.5, 0.5], [0, 0]),
        ("threshold", [1], [0]),
    ],
)
def test_slopes_at_kinks(name, kinks, slopes, dtype):
    x, expected = np.array(kinks, dtype), np.array(slopes, dtype)
    assert_close(getattr(cyact, f"{name}_derivative")(x), expected, ulps=2)
    assert_close(getattr(cyact, f"{name}_backward")(x, 1), expected, ulps=2)


def test_relu_takes_its_slope_at_zero():
    x = [-1e-320, -0.0, 0.0, 1e-320]
    assert cyact.relu_derivative(x, at_zero=0.5).tolist() == [0, 0.5, 0.5, 1]
    assert cyact.relu_backward(x, 4, at_zero=1).tolist() == [0, 4, 4, 4]


@every_activation
def test_bits_do_not_depend_on_length_or_position(rng, name, dtype):
    x = rng.permutation(np.concatenate([special_values(dtype), normal(rng, 5000, dtype, 8)]))
    pieces = [slice(n, 2 * n) for n in (*range(1, 35), 63, 65, 129, 1025, 2500)]
    for suffix, inputs in [("", [x]), ("_derivative", [x]), ("_backward", [x, x[::-1].copy()])]:
        function = getattr(cyact, name + suffix)
        whole = function(*inputs)
        separately = [function(*(a[piece] for a in inputs)) for piece in pieces]
        assert_same_bits(np.concatenate(separately), np.concatenate([whole[p] for p in pieces]))
        scalars = [function(*(a[i] for a in inputs)) for i in range(20)]
        assert_same_bits(np.array(scalars), whole[:20])


@with_parameters
def test_parameters_go_by_position_or_keyword_as_any_real_scalar(rng, name):
    x = normal(rng, 50, np.float32)
    for function_name, inputs, parameters in calls(name, x, x):
        function = getattr(cyact, function_name)
        expected = function(*inputs, **parameters)
        for kind in (float, np.float16, np.float32, np.float64, np.array):
            assert_same_bits(function(*inputs, *map(kind, parameters.values())), expected)
        whole = [int(8 * value) for value in parameters.values()]
        assert_same_bits(function(*inputs, *whole), function(*inputs, *map(float, whole)))


def test_parameters_are_rounded_to_the_working_precision():
    assert float(np.float32(0.1)) > 0.1
    assert cyact.threshold(np.float32(0.1), cutoff=0.1, value=-1) == -1
    # The working precision of float16 is float32, where this cutoff is finite and below 1.
    assert cyact.threshold(np.float16(1), cutoff=0.9999) == 1
    assert cyact.hard_tanh(np.float16(5), high=1e10) == 5


@with_parameters
def test_parameters_outside_their_domain_raise(name):
    x, out = np.ones(3, np.float32), np.full(3, 7, np.float32)
    outside = {
        "real": [],
        "positive": [0, -0.0, -1, 1e-40, 1e-60],  # In float32, the last are subnormal and 0.
        "nonnegative": [-1, -1e-30],
        "bound": [],
        "ordered": [-1e30, -np.inf],
    }
    for suffix, inputs in [("", [x]), ("_derivative", [x]), ("_backward", [x, x])]:
        function = getattr(cyact, name + suffix)
        for parameter in ROWS[name].slope_parameters if suffix else ROWS[name].parameters:
            infinite = [] if parameter.domain in ("bound", "ordered") else [np.inf, -np.inf, 1e60]
            for value in [np.nan, *infinite, *outside[parameter.domain]]:
                with pytest.raises(ValueError, match=rf"\b{parameter.name}\b"):
                    function(*inputs, **{parameter.name: value}, out=out)
            for value in ["1", None, 1j, np.complex64(1), [1.0, 2.0], x]:
                with pytest.raises((TypeError, ValueError), match=rf"\b{parameter.name}\b"):
                    function(*inputs, **{parameter.name: value}, out=out)
    assert (out == 7).all()


def test_hard_tanh_takes_infinite_bounds(dtype):
    x = np.array([-np.inf, -3, 0.5, 3, np.inf], dtype)
    assert cyact.hard_tanh(x, 0, np.inf).tolist() == [0, 0, 0.5, 3, np.inf]
    assert cyact.hard_tanh(x, -np.inf, 1).tolist() == [-np.inf, -3, 0.5, 1, 1]
    assert cyact.hard_tanh_backward(x, 2, 0, np.inf).tolist() == [0, 0, 2, 2, 2]
    assert cyact.hard_tanh_derivative(x, -np.inf, 1).tolist() == [1, 1, 1, 0, 0]


def test_a_parameter_too_big_for_float32_is_fine_in_float64():
    assert cyact.leaky_relu(-1.0, 1e60) == -1e60


@pytest.mark.parametrize("name", FROM_OUTPUT)
def test_backward_from_output_agrees_with_backward(rng, name, precision):
    x = np.append(normal(rng, 500), [0, np.inf, -np.inf, np.nan]).astype(precision)
    grad = normal(rng, x.shape, precision, spread=1)
    for parameters in parameter_sets(FROM_OUTPUT[name]):
        y = getattr(cyact, name)(x, **parameters)
        result = getattr(cyact, f"{name}_backward_from_output")(y, grad, **parameters)
        assert_close(result, getattr(cyact, f"{name}_backward")(x, grad, **parameters), scale=1)


def test_elu_backward_from_output_needs_an_output_that_shows_the_sign():
    with pytest.raises(ValueError, match="alpha"):
        cyact.elu_backward_from_output([1.0], [1.0], alpha=-1)


@pytest.mark.parametrize("alias", ALIASES)
def test_aliases(rng, alias):
    x = normal(rng, 50)
    for function, inputs, parameters in calls(ALIASES[alias], x, x):
        other = getattr(cyact, function.replace(ALIASES[alias], alias))
        expected = getattr(cyact, function)(*inputs, **parameters)
        assert_same_bits(other(*inputs, **parameters), expected)


@pytest.mark.parametrize("name", [*FUNCTIONS, "output_gradients"])
def test_is_exported_and_documented_with_the_references_signature(name):
    function = getattr(cyact, name)
    assert name in cyact.__all__ and name in reference.__all__ and function.__doc__
    ours = inspect.signature(function).parameters
    for p in inspect.signature(getattr(reference, name)).parameters.values():
        if p.kind != p.VAR_KEYWORD:
            assert (ours[p.name].kind, ours[p.name].default) == (p.kind, p.default)
