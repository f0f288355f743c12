"""prelu, gated and glu."""

import numpy as np
import pytest
from drawing import ONE_AXIS, ROWS, any_layout, normal, parameter_sets, special_values
from support import assert_close, assert_is_gradient, assert_same_bits

import cyact
from cyact import reference

PRELU_SHAPES = [  # Of x and alpha, and the axis.
    ((7,), (), None),
    ((7,), (7,), None),
    ((4, 5), (1,), None),
    ((5, 5), (5,), None),
    ((5, 5), (5,), 0),
    ((4, 5), (4, 1), None),
    ((4, 5), (4, 5), None),
    ((2, 3, 4), (3,), None),
    ((3, 3, 4), (3,), None),
    ((3, 4, 3), (3,), None),
    ((2, 3, 4), (2, 1, 4), None),
    ((2, 3, 3), (1,), None),
    ((2, 3, 3), (1,), 1),
    ((2, 3, 3, 3), (3,), 1),
    ((2, 3, 3, 3), (3,), -1),
    ((2, 3, 3, 3), (3, 1, 1), None),
]


def check_prelu(x, grad, alpha, axis):
    assert_close(cyact.prelu(x, alpha, axis=axis), reference.prelu(x, alpha, axis=axis), ulps=2)
    for_x, for_alpha = cyact.prelu_backward(x, grad, alpha, axis=axis)
    expected = reference.prelu_backward(x, grad, alpha, axis=axis)
    _, terms = reference.prelu_backward(x, -np.abs(grad.astype(float)), alpha, axis=axis)
    assert_close(for_x, expected[0], ulps=2)
    assert_close(for_alpha, expected[1], ulps=8, scale=terms)


@pytest.mark.parametrize(("shape", "alpha_shape", "axis"), PRELU_SHAPES, ids=str)
def test_prelu_for_each_shape_of_alpha(rng, shape, alpha_shape, axis, dtype):
    x, grad = normal(rng, shape, dtype), normal(rng, shape, dtype)
    check_prelu(x, grad, normal(rng, alpha_shape), axis)


@pytest.mark.parametrize("geometry", ONE_AXIS)
def test_prelu_along_any_axis(rng, geometry, dtype):
    for _ in range(3):
        shape, axis = ONE_AXIS[geometry](rng)
        x, grad = (any_layout(rng, normal(rng, shape, dtype, spread=1)) for _ in range(2))
        check_prelu(x, grad, any_layout(rng, normal(rng, shape[axis], dtype)), axis)


@pytest.mark.parametrize(("shape", "alpha_shape", "axis"), PRELU_SHAPES, ids=str)
def test_prelu_backward_agrees_with_finite_differences(rng, shape, alpha_shape, axis):
    x, grad, alpha = normal(rng, shape), normal(rng, shape), normal(rng, alpha_shape)
    for_x, for_alpha = cyact.prelu_backward(x, grad, alpha, axis=axis)
    assert_is_gradient(for_x, lambda x: np.vdot(cyact.prelu(x, alpha, axis=axis), grad), x)
    assert_is_gradient(for_alpha, lambda a: np.vdot(cyact.prelu(x, a, axis=axis), grad), alpha)


@pytest.mark.parametrize("alpha", [0.25, 0.0, -2.0])
def test_prelu_with_one_slope_is_leaky_relu(alpha, dtype):
    x = special_values(dtype)
    slopes = np.full(x.shape, alpha)
    assert_close(cyact.prelu(x, slopes), cyact.leaky_relu(x, alpha), ulps=0)
    for grad in (1.0, np.inf):
        for_x, _ = cyact.prelu_backward(x, grad, slopes)
        assert_close(for_x, cyact.leaky_relu_backward(x, grad, alpha), ulps=0)


@pytest.mark.parametrize("shape", [(3, 5), (16, 256), (300, 1000), (16, 70_000)], ids=str)
def test_prelus_gradient_for_alpha_may_be_infinite(shape, precision):
    x, grad = np.full(shape, -1, precision), np.ones(shape, precision)
    grad[0, 0] = np.inf
    _, for_alpha = cyact.prelu_backward(x, grad, np.full(shape[1], 0.1))
    assert for_alpha.tolist() == [-np.inf] + [-shape[0]] * (shape[1] - 1)


def test_prelus_gradient_for_alpha_does_not_drift():
    x = np.full((2_000_000, 2), -0.1, np.float32)
    _, for_alpha = cyact.prelu_backward(x, np.ones_like(x), [0.25, 0.25])
    assert_close(for_alpha, x[0] * len(x), ulps=8)


@pytest.mark.parametrize(
    ("shape", "alpha_shape", "axis", "named"),
    [
        ((2, 3, 4, 3), (3,), None, "axis"),
        ((3, 4, 2, 2), (3,), None, "axis"),
        ((2, 4, 3, 2), (3,), None, "axis"),
        ((2, 3, 4), (5,), None, "alpha"),
        ((2, 3, 4), (4,), 1, "alpha"),
        ((2, 3, 4), (3, 4), 1, "alpha"),
        ((2, 3, 4), (4,), 3, "axis"),
        ((3, 1), (3, 4), None, "alpha"),
        ((4,), (2, 4), None, "alpha"),
    ],
    ids=str,
)
def test_prelu_refuses_an_alpha_that_does_not_fit_or_fits_twice(shape, alpha_shape, axis, named):
    x, alpha = np.ones(shape), np.ones(alpha_shape)
    with pytest.raises(ValueError, match=named):
        cyact.prelu(x, alpha, axis=axis)
    with pytest.raises(ValueError, match=named):
        cyact.prelu_backward(x, x, alpha, axis=axis)


def check_gated(gate, value, grad, activation):
    expected = reference.gated(gate, value, activation)
    assert_close(cyact.gated(gate, value, activation), expected, scale=1)
    expected = reference.gated_backward(gate, value, grad, activation)
    assert_close(cyact.gated_backward(gate, value, grad, activation), expected, scale=4)


@pytest.mark.parametrize("name", [*ROWS, "silu"])
def test_gated_takes_every_activation(rng, name, dtype):
    gate = np.append(normal(rng, 5000), [np.inf, -np.inf, np.nan]).astype(dtype)
    check_gated(gate, normal(rng, gate.shape, dtype, 1), normal(rng, gate.shape, dtype, 1), name)


@pytest.mark.parametrize("name", [n for n in ROWS if ROWS[n].parameters])
def test_gated_takes_an_activation_with_parameters(rng, name):
    for parameters in parameter_sets(ROWS[name].parameters):
        check_gated(*normal(rng, (3, 100), np.float32), cyact.get(name, **parameters))


def test_gated_takes_a_users_own_activation(rng):
    check_gated(*normal(rng, (3, 100), np.float32), cyact.Activation("sine", np.sin, np.cos))


def test_gated_is_swiglu_by_default(rng):
    gate, value = normal(rng, (2, 100))
    assert_close(cyact.gated(gate, value), cyact.swish(gate) * value)


@pytest.mark.parametrize("name", ["swish", "gelu", "relu"])
@pytest.mark.parametrize("shapes", [((3, 4), (3, 4)), ((3, 1), (3, 4)), ((3, 4), (4,))], ids=str)
def test_gated_backward_agrees_with_finite_differences(rng, name, shapes):
    gate, value, grad = (normal(rng, shape) for shape in (*shapes, (3, 4)))
    for_gate, for_value = cyact.gated_backward(gate, value, grad, name)
    assert_is_gradient(for_gate, lambda g: np.vdot(cyact.gated(g, value, name), grad), gate)
    assert_is_gradient(for_value, lambda v: np.vdot(cyact.gated(gate, v, name), grad), value)


@pytest.mark.parametrize(
    "activation", ["relu", cyact.Activation("same", np.positive, np.ones_like)]
)
def test_sums_over_a_batch_are_at_least_float32(activation, dtype):
    x, one = np.ones((64, 3, 64, 64), dtype), np.ones((3, 1, 1), dtype)
    total = np.full(one.shape, 64.0**3, np.promote_types(dtype, np.float32))
    assert_same_bits(cyact.prelu_backward(-x, x, one), (x, -total))
    assert_same_bits(cyact.gated_backward(one, x, x, activation), (total, x))
    assert_same_bits(cyact.gated_backward(x, one, x, activation), (x, total))


def test_gated_broadcasts_in_more_than_32_dimensions(rng):
    gate, value = normal(rng, (3,) + (1,) * 39), normal(rng, 4)
    check_gated(gate, value, gate + value, "swish")


def test_a_closed_relu_gate_stops_any_gradient():
    for_gate, _ = cyact.gated_backward([-1.0, -1.0], [np.inf, 1.0], [1.0, np.nan], "relu")
    assert for_gate.tolist() == [0, 0]


def test_gated_refuses_an_unknown_name_and_unequal_shapes():
    with pytest.raises(ValueError, match="swihs"):
        cyact.gated([1.0], [1.0], "swihs")
    with pytest.raises(ValueError, match=r"(?s)\(3,\).*\(2,\)|\(2,\).*\(3,\)"):
        cyact.gated(np.ones(3), np.ones(2))


@pytest.mark.parametrize("geometry", ONE_AXIS)
def test_glu_along_any_axis(rng, geometry, dtype):
    for _ in range(2):
        shape, axis = ONE_AXIS[geometry](rng)
        value, gate, grad = normal(rng, (3, *shape), dtype)
        x, grad = any_layout(rng, np.concatenate([value, gate], axis)), any_layout(rng, grad)
        assert_same_bits(cyact.glu(x, axis), cyact.gated(gate, value, "sigmoid"))
        assert_close(cyact.glu_backward(x, grad, axis), reference.glu_backward(x, grad, axis))


@pytest.mark.parametrize("axis", [0, 1])
def test_glu_backward_agrees_with_finite_differences(rng, axis):
    x = normal(rng, (4, 6))
    grad = normal(rng, cyact.glu(x, axis).shape)
    result = cyact.glu_backward(x, grad, axis)
    assert_is_gradient(result, lambda x: np.vdot(cyact.glu(x, axis), grad), x)


def test_glu_needs_an_axis_of_even_length():
    for function in (cyact.glu, lambda x, axis: cyact.glu_backward(x, 1.0, axis)):
        with pytest.raises(ValueError, match="even"):
            function(np.ones((4, 5)), 1)
        with pytest.raises(np.exceptions.AxisError):
            function(np.ones((4, 6)), 2)
        with pytest.raises(TypeError, match="axis"):
            function(np.ones((4, 6)), 1.0)
