"""Beyond the caches, results are written another way. They must be what smaller calls give."""

from functools import partial

import numpy as np
import pytest
from support import assert_same_bits, parts

import cyact

BYTES = 17 << 20  # In each array, so that a call's arrays pass 32 MiB.
PIECES = 9


def large(rng, dtype):
    count = BYTES // dtype.itemsize + 7
    return np.resize(rng.random(10_007).astype(dtype), count)


def call_between_guards(function, arrays, shift):
    """The results, with `out` in used memory and `shift` items past the start of a cache line."""
    x = arrays[0]
    memory = np.full(x.size + 64, np.nan, x.dtype)
    start = -memory.ctypes.data % 64 // x.itemsize + 16 + shift
    results = function(*arrays, out=memory[start : start + x.size].reshape(x.shape))
    assert np.isnan(memory[:start]).all()
    assert np.isnan(memory[start + x.size :]).all()
    return parts(results)


def in_pieces(function, arrays):
    pieces = zip(*(np.array_split(array, PIECES) for array in arrays), strict=True)
    return [parts(function(*piece)) for piece in pieces]


@pytest.mark.parametrize("shift", [0, 3])
@pytest.mark.parametrize(("name", "inputs"), [("sigmoid", 1), ("relu_backward", 2)])
def test_an_activation(rng, name, inputs, shift, precision):
    function, arrays = getattr(cyact, name), [large(rng, precision) for _ in range(inputs)]
    (result,) = call_between_guards(function, arrays, shift)
    assert_same_bits(result, np.concatenate([y for (y,) in in_pieces(function, arrays)]))


@pytest.mark.parametrize("loss", ["squared_error", "logistic_loss"])
def test_a_loss_does_not_depend_on_where_its_gradient_lies(rng, loss, precision):
    def function(*arrays, out=None):
        return getattr(cyact, f"{loss}_and_gradient")(*arrays, reduction="sum", out=out)

    arrays = [large(rng, precision) for _ in range(2)]
    values, gradients = zip(*in_pieces(function, arrays), strict=True)
    value, gradient = call_between_guards(function, arrays, 0)
    assert value == pytest.approx(np.sum(values, dtype=np.float64), rel=1e-6)
    assert_same_bits(gradient, np.concatenate(gradients))
    for shift in 3, 4:
        assert_same_bits(tuple(call_between_guards(function, arrays, shift)), (value, gradient))


@pytest.mark.parametrize("shift", [0, 4])
def test_a_bias_that_repeats(rng, shift, precision):
    x, bias = large(rng, precision), rng.random(10)
    x = x[: x.size // 10 * 10].reshape(-1, 10)
    function = partial(cyact.biased, bias=bias, activation="relu")
    (result,) = call_between_guards(function, [x], shift)
    assert_same_bits(result, np.maximum(x + bias.astype(precision), 0))


@pytest.mark.parametrize("length", [1024, 4099, 16384 + 40, 50_001])
@pytest.mark.parametrize(
    ("name", "inputs"), [("log_softmax", 1), ("rms_norm", 1), ("softmax_backward", 2)]
)
def test_long_rows(rng, name, inputs, length, precision):
    arrays = [large(rng, precision) for _ in range(inputs)]
    arrays = [array[: array.size // length * length].reshape(-1, length) for array in arrays]
    function = getattr(cyact, name)
    (result,) = call_between_guards(function, arrays, 1)
    assert_same_bits(result, np.concatenate([y for (y,) in in_pieces(function, arrays)]))
