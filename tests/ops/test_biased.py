"""An activation after a bias, and the gates with their options."""

import numpy as np
import pytest
from drawing import ONE_AXIS, ROWS, any_layout, normal, parameter_sets, pick
from support import assert_close, assert_is_gradient, assert_same_bits, extra_bytes

import cyact
from cyact import reference

CUBE = cyact.Activation("cube", lambda x: x**3, lambda x: 3 * x**2)


@pytest.mark.parametrize("name", ROWS)
def test_it_is_the_activation_of_the_sum(rng, name, precision):
    x, grad, bias = *normal(rng, (2, 70, 131), precision), normal(rng, 131, precision)
    for parameters in parameter_sets(ROWS[name].slope_parameters):
        f = cyact.get(name, **parameters)
        assert_same_bits(cyact.biased(x, bias, f), f(x + bias))
        assert_same_bits(cyact.biased(x.T, bias, f, axis=0), f(x + bias).T)
        assert_same_bits(cyact.biased_backward(x, grad, bias, f)[0], f.backward(x + bias, grad))


@pytest.mark.parametrize("geometry", ONE_AXIS)
def test_any_axis_layout_and_threads(rng, geometry, dtype):
    for _ in range(4):
        (shape, axis), f = ONE_AXIS[geometry](rng), pick(rng, "relu", "gelu", "linear", "tanh")
        x, grad = (any_layout(rng, normal(rng, shape, dtype)) for _ in range(2))
        bias = any_layout(rng, normal(rng, shape[axis], pick(rng, dtype, np.float64, np.int8)))
        cyact.set_num_threads(1)
        y, gradients = (
            cyact.biased(x, bias, f, axis=axis),
            cyact.biased_backward(x, grad, bias, f, axis=axis),
        )
        for_x, for_bias = reference.biased_backward(x, grad, bias, f, axis=axis)
        assert_close(y, reference.biased(x, bias, f, axis=axis), scale=1)
        assert_close(gradients[0], for_x, scale=1)
        assert_close(gradients[1], for_bias, scale=np.sqrt(x.size / bias.size))
        cyact.set_num_threads(3)
        assert_same_bits(cyact.biased(x, bias, f, axis=axis), y)
        assert_same_bits(cyact.biased_backward(x, grad, bias, f, axis=axis), gradients)


@pytest.mark.parametrize("period", [1, 2, 7, 16, 100, 2048, 2049, 8192, 8193])
def test_an_input_that_repeats_stays_in_step(rng, period, dtype):
    x, bias = normal(rng, (70_000 // period, period), dtype), normal(rng, period, dtype)
    for start in (0, 1):  # Whether or not it is on a cache line.
        out = np.empty(x.size + 1, dtype)[start:][: x.size].reshape(x.shape)
        assert_same_bits(
            cyact.biased(x, bias, out=out), (x.astype(float) + bias.astype(float)).astype(dtype)
        )
        assert_same_bits(
            cyact.relu_backward(x, bias, out=out), cyact.relu_backward(x, np.resize(bias, x.shape))
        )


@pytest.mark.parametrize("activation", ["swish", cyact.gelu, CUBE], ids=["name", "function", "own"])
def test_gradients_match_finite_differences(rng, activation):
    x, grad, bias = *normal(rng, (2, 3, 4, 2), spread=1), normal(rng, 4, spread=1)
    for_x, for_bias = cyact.biased_backward(x, grad, bias, activation, axis=1)
    assert_is_gradient(for_x, lambda x: np.sum(cyact.biased(x, bias, activation, axis=1) * grad), x)
    assert_is_gradient(
        for_bias, lambda b: np.sum(cyact.biased(x, b, activation, axis=1) * grad), bias
    )
    for gate in ("first", "second"):
        options = {"axis": 1, "activation": activation, "gate": gate}
        assert_close(cyact.glu(x, **options), reference.glu(x, **options))
        assert_is_gradient(
            cyact.glu_backward(x, grad[:, :2], **options),
            lambda x, options=options: np.sum(cyact.glu(x, **options) * grad[:, :2]),
            x,
        )


def test_they_agree_with_pytorch(rng, precision):
    torch = pytest.importorskip("torch")
    x, grad, bias = *normal(rng, (2, 50, 96), precision), normal(rng, 96, precision)
    tx, tbias = (torch.tensor(each, requires_grad=True) for each in (x, bias))
    torch.nn.functional.gelu(tx + tbias).backward(torch.tensor(grad))
    assert_close(
        cyact.biased_backward(x, grad, bias, "gelu"), (tx.grad.numpy(), tbias.grad.numpy()), scale=9
    )
    gate, value = tx.chunk(2, -1)
    (for_x,) = torch.autograd.grad(
        torch.nn.functional.silu(gate) * value, tx, torch.tensor(grad[:, :48])
    )
    assert_close(
        cyact.glu_backward(x, grad[:, :48], activation="silu", gate="first"), for_x.numpy(), scale=9
    )


@pytest.mark.parametrize("activation", ["gelu", CUBE], ids=str)
def test_dtypes_and_out(rng, activation, dtype):
    x, grad, bias = *normal(rng, (2, 40, 70), dtype, 1), normal(rng, 70, spread=1)
    y, gradients = (
        cyact.biased(x, bias, activation),
        cyact.biased_backward(x, grad, bias, activation),
    )
    assert_close(y, reference.biased(x, bias, activation), scale=1)
    assert_close(gradients, reference.biased_backward(x, grad, bias, activation), scale=50)
    results = cyact.biased_backward(x, grad, bias, activation, out=grad)
    assert results[0] is grad
    assert_same_bits(results, gradients)
    assert cyact.biased(x, bias, activation, out=x) is x
    assert_same_bits(x, y)


@pytest.mark.parametrize("bias", [np.ones(3), np.ones((1, 4)), np.ones(1), 1.0])
def test_a_bias_of_another_shape_changes_nothing(bias):
    x = np.ones((3, 4))
    with pytest.raises(ValueError, match=r"bias has shape.*must have shape \(4,\)"):
        cyact.biased(x, bias, out=x)
    with pytest.raises(ValueError, match="bias has shape"):
        cyact.biased_backward(x, x, bias, out=x)
    assert (x == 1).all()


@pytest.mark.parametrize("activation", ["swish", CUBE], ids=str)
@pytest.mark.parametrize("rows", [5, 1])
def test_gated_backward_writes_to_a_pair(rng, activation, rows):
    packed, grad = normal(rng, (5, 12)), normal(rng, (5, 6))
    gate, value = packed[:, :6], packed[:rows, 6:]
    expected, before = cyact.gated_backward(gate, value, grad, activation), packed.copy()
    for out, error in [
        ((gate, packed[:rows, 5:11]), ValueError),
        ((gate, packed[:2, 6:]), ValueError),
        (packed, TypeError),
        ((gate,), TypeError),
    ]:
        with pytest.raises(error, match="out"):
            cyact.gated_backward(gate, value, grad, activation, out=out)
    assert_same_bits(packed, before)
    results = cyact.gated_backward(gate, value, grad, activation, out=(gate, value))
    assert results[0] is gate
    assert results[1] is value
    assert_same_bits(results, expected)


def test_a_packed_backward_allocates_only_its_result():
    x, grad = np.ones((512, 2048), np.float32), np.ones((512, 1024), np.float32)
    assert extra_bytes(cyact.glu_backward, x, grad, activation="swish", gate="first") < 10_000
    assert extra_bytes(cyact.glu_backward, x, grad, activation="swish", out=x) < 10_000


@pytest.mark.parametrize("gate", ["left", 0, None])
def test_the_gate_is_the_first_or_the_second(gate):
    with pytest.raises(ValueError, match="gate must be 'first' or 'second'"):
        cyact.glu(np.ones(4), gate=gate)


@pytest.mark.parametrize("dtype", ["bfloat16"], indirect=True)
def test_a_bfloat16_bias_keeps_its_subnormals_at_any_size(dtype):
    for rows in (10, 9000):
        assert cyact.biased(np.zeros((rows, 4), np.float32), np.full(4, 1e-39, dtype)).all()
