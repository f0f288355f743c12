import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import cyact


def masked(shape, seed, dtype=np.float32):
    """NaN lies under the mask, so that any use of it shows."""
    rng = np.random.default_rng(seed)
    mask = rng.random(shape) < 0.3
    return np.ma.array(np.where(mask, np.nan, rng.normal(size=shape)).astype(dtype), mask=mask)


def assert_masked(result, expected, mask):
    assert isinstance(result, np.ma.MaskedArray)
    assert result.dtype == expected.dtype
    assert_array_equal(result.mask, mask)
    assert_array_equal(result.data[~mask], expected[~mask])


@pytest.mark.parametrize("name", cyact.names())
def test_activations_keep_the_mask(name):
    x, grad = masked((5, 6), 0), masked(6, 1)
    for function in getattr(cyact, name), getattr(cyact, f"{name}_derivative"):
        assert_masked(function(x), function(x.data), x.mask)
    backward = getattr(cyact, f"{name}_backward")
    assert_masked(backward(x, grad), backward(x.data, grad.data), x.mask | grad.mask)


def test_the_result_has_a_mask_of_its_own():
    x = np.ma.array([1.0, 2.0], mask=[True, False])
    cyact.tanh(x)[:] = np.ma.masked
    assert x.mask.tolist() == [True, False]


def test_scalars_and_arrays_with_nothing_masked():
    assert cyact.tanh(np.ma.masked) is np.ma.masked
    assert cyact.relu(np.ma.array(2.0)) == 2
    assert cyact.threshold(np.ma.array([0, 3]), 1.0, value=7).tolist() == [7, 3]


def test_a_masked_out_gets_the_mask():
    x, out = masked(20, 0), masked(20, 1)
    expected = cyact.elu(x.data, 2.0)
    assert cyact.elu(x, 2.0, out=out) is out
    assert_masked(out, expected, x.mask)
    assert_masked(cyact.elu(x, 2.0, out=x), expected, out.mask)
    assert cyact.relu(np.ones(20), out=out).tolist() == [1] * 20


def test_a_plain_out_would_lose_the_mask():
    out = np.zeros(4)
    with pytest.raises(TypeError, match="out must be a masked array"):
        cyact.sigmoid(masked(4, 0), out=out)
    assert not out.any()


def test_an_error_leaves_out_and_its_mask_alone():
    out = np.ma.array([1.0, 2.0], mask=[False, True])
    with pytest.raises(ValueError, match="beta"):
        cyact.softplus(np.ma.array([1.0, 2.0], mask=[True, False]), -1, out=out)
    with pytest.raises(ValueError, match=r"grad has shape \(3,\)"):
        cyact.tanh_backward(out, np.ones(3), out=out)
    assert out.tolist() == [1, None]


@pytest.mark.parametrize("axis", [0, -1, None])
def test_the_softmax_family_leaves_masked_entries_out(axis):
    x, grad, where = masked((6, 5), 0), masked((6, 5), 1), np.arange(5) != 2
    x[3] = np.ma.masked
    for name in "softmax", "log_softmax":
        forward, backward = getattr(cyact, name), getattr(cyact, f"{name}_backward")
        y = forward(x, axis, where=where)
        assert_masked(y, forward(x.data, axis, where=where & ~x.mask), x.mask)
        both = x.mask | grad.mask
        assert_masked(backward(y, grad, axis), backward(y.data, grad.data, axis, where=~both), both)
    expected = cyact.logsumexp(x.data, axis, where=~x.mask, keepdims=True)
    assert_masked(
        cyact.logsumexp(x, axis, keepdims=True), expected, x.mask.all(axis, keepdims=True)
    )


def test_an_additive_mask_is_still_refused():
    with pytest.raises(TypeError, match="where"):
        cyact.softmax(masked(2, 0), where=np.array([0, -np.inf]))


def test_prelu_sums_only_what_is_not_masked():
    x, alpha = masked((4, 3, 5), 0), np.ma.masked_invalid([0.1, np.nan, 0.3])
    mask = x.mask | alpha.mask[:, None]
    assert_masked(cyact.prelu(x, alpha, axis=1), cyact.prelu(x.data, alpha.filled(0), axis=1), mask)
    for_x, for_alpha = cyact.prelu_backward(x, 2.0, alpha, axis=1)
    assert_masked(for_x, cyact.prelu_backward(x.data, 2.0, alpha.filled(0), axis=1)[0], mask)
    assert_array_equal(for_alpha.mask, alpha.mask)
    assert_allclose(for_alpha[::2], 2 * np.minimum(x, 0).sum((0, 2))[::2], rtol=1e-6)


def test_gated_sums_only_what_is_not_masked():
    gate, value, grad = masked((9, 4), 0), np.float32([1, 2, 3, 4]), masked((9, 4), 1)
    assert_masked(cyact.gated(gate, value), cyact.gated(gate.data, value), gate.mask)
    for_gate, for_value = cyact.gated_backward(gate, value, grad, "sigmoid")
    assert_array_equal(for_gate.mask, gate.mask | grad.mask)
    assert_allclose(for_value, (cyact.sigmoid(gate) * grad).sum(0), atol=1e-6)


def test_glu_is_masked_where_either_half_is():
    x, grad = masked((8, 3), 0), masked((4, 3), 1)
    mask = x.mask[:4] | x.mask[4:]
    assert_masked(cyact.glu(x, 0), cyact.glu(x.data, 0), mask)
    expected = cyact.glu_backward(x.data, grad.data, 0)
    assert_masked(cyact.glu_backward(x, grad, 0), expected, np.tile(mask | grad.mask, (2, 1)))


@pytest.mark.parametrize("argument", ["scores", "target", "sample_weight"])
@pytest.mark.parametrize("loss", ["squared_error", "logistic_loss_and_gradient", "cross_entropy"])
def test_losses_take_a_masked_array_only_if_nothing_is_masked(loss, argument):
    arguments = {"scores": np.ones((2, 2)), "target": np.eye(2), "sample_weight": np.ones(2)}
    expected = getattr(cyact, loss)(**arguments)
    arguments[argument] = np.ma.array(arguments[argument], mask=False)
    np.testing.assert_equal(getattr(cyact, loss)(**arguments), expected)
    arguments[argument][0] = np.ma.masked
    with pytest.raises(TypeError, match=f"{argument} has masked entries.*sample_weight"):
        getattr(cyact, loss)(**arguments)


def test_the_output_layer_points_to_sample_weight():
    with pytest.raises(TypeError, match=r"hidden has masked entries.*sample_weight"):
        cyact.output_gradients(masked((2, 3), 0), np.ones((4, 3)), [0, 1])


def test_a_loss_writes_to_a_masked_out_with_nothing_masked():
    out = np.ma.zeros(2)
    assert cyact.squared_error_and_gradient([1, 2], [0, 0], out=out)[1] is out
    assert out.tolist() == [1, 2]


@pytest.mark.parametrize("dtype", [np.int64, np.uint8])
def test_an_integer_where_is_taken_as_it_is_without_masks(dtype):
    x, where = masked((6, 5), 0), np.array([1, 0, 1, 1, 0], dtype)
    assert_masked(cyact.softmax(x, where=where), cyact.softmax(x, where=where == 1).data, x.mask)
    with pytest.raises(ValueError, match="where must hold"):
        cyact.softmax(x, where=2 * where)
    hidden = np.ma.masked_equal(np.array([1, 9, 1, 0], dtype), 9)
    assert cyact.softmax(np.zeros(4), where=hidden).tolist() == [0.5, None, 0.5, 0]


@pytest.mark.parametrize("grad", [3.1, np.full((4000, 2), 3, np.float16)])
def test_half_precision_sums_are_float32(grad):
    x = np.ma.array(np.full((4000, 2), -20, np.float16))
    x[0] = np.ma.masked
    kept = grad if np.isscalar(grad) else grad[1:]
    for backward in (
        lambda x, grad: cyact.prelu_backward(x, grad, [0.1, 0.2]),
        lambda x, grad: cyact.gated_backward(x, np.float16([1, 2]), grad, "linear"),
        lambda x, grad: cyact.gated_backward(np.float16([1, 2]), x, grad, "linear")[::-1],
    ):
        (whole, summed), expected = backward(x, grad), backward(x.data[1:], kept)
        assert (whole.dtype, summed.dtype) == (np.float16, np.float32)
        assert_array_equal(whole[1:], expected[0])
        assert_allclose(summed, expected[1], rtol=1e-6)


class Variable:
    """As netCDF's, which reads its file again at each request."""

    def __init__(self, array):
        self.array, self.dtype, self.shape, self.reads = array, array.dtype, array.shape, 0

    def __array__(self, dtype=None, copy=None):
        self.reads += 1
        return self.array


@pytest.mark.parametrize(
    "call",
    [
        cyact.tanh,
        cyact.softmax,
        cyact.glu,
        lambda x: cyact.elu_backward(np.ones((5, 6)), x),
        lambda x: cyact.prelu_backward(x, 1.0, 0.1)[0],
        lambda x: cyact.gated(np.ones(6), x, cyact.Activation("sine", np.sin, np.cos)),
        cyact.Activation("sine", np.sin, np.cos),
    ],
)
def test_an_object_that_gives_a_masked_array_is_that_array(call):
    x = masked((5, 6), 0)
    variable, expected = Variable(x), call(x)
    assert_masked(call(variable), expected.data, expected.mask)
    assert variable.reads <= 2


def test_such_an_object_in_a_loss_and_in_a_diagnosis():
    x = np.ma.masked_greater([[-1.0], [5.0]], 0)
    assert cyact.diagnose("relu", Variable(x)).dead_units == (0,)
    assert cyact.squared_error(Variable(x[:1]), [[1.0]]) == 4
    with pytest.raises(TypeError, match="target has masked entries"):
        cyact.squared_error(x.data, Variable(x))
