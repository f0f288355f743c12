"""The norms, dropout, and softmax's bias and temperatures inside Numba."""

import numpy as np
import pytest
from cyact._runtime.memory import cache_state
from drawing import normal
from support import assert_same_bits

import cyact

numba = pytest.importorskip("numba")


def norms(x, grad, weight):
    y = cyact.rms_norm(cyact.layer_norm(x, weight, bias=weight, eps=0.1), axis=(0, 1))
    return y, *cyact.layer_norm_backward(x, grad, weight), *cyact.rms_norm_backward(x, grad, axis=0)


def attention(x, bias, temperature):
    y = cyact.softmax(x, bias=bias, temperature=temperature)
    return (
        y,
        cyact.softmax_backward(y, x, temperature=temperature + 1),
        cyact.logsumexp(x, bias=bias),
    )


def dropping(x, rate, seed):
    return cyact.dropout(x, rate, seed=seed), cyact.dropout_backward(x.T, 0.5, seed=7)


def test_norms(rng):
    compiled = numba.njit(norms)
    for shape in [(3, 7), (300, 131), (0, 5)]:
        x, grad = normal(rng, (2, *shape), np.float32)
        weight = normal(rng, shape[1], np.float32)
        assert_same_bits(compiled(x, grad, weight), norms(x, grad, weight))
    with pytest.raises(ValueError, match=r"weight has shape \(4,\)"):
        compiled(x, grad, weight[:4])


def test_a_bias_and_temperatures(rng):
    compiled, x = numba.njit(attention), normal(rng, (9, 70), np.float32)
    for bias, temperature in [
        (x[0], 2.0),
        (x[0], 0.0),
        (np.full(70, np.finfo(float).min), rng.uniform(1, 2, (9, 1))),
    ]:
        assert_same_bits(compiled(x, bias, temperature), attention(x, bias, temperature))
    with pytest.raises(ValueError, match="temperature must be"):
        compiled(x, bias, -temperature)


def test_dropout(rng):
    compiled, x = numba.njit(dropping), normal(rng, (90, 70))
    for seed in (5, np.uint64(2**64 - 1)):
        assert_same_bits(compiled(x, 0.3, seed), dropping(x, 0.3, seed))
    with pytest.raises(ValueError, match="seed must be from 0"):
        compiled(x, 0.3, -1)
    with pytest.raises(ValueError, match="rate must lie"):
        compiled(x, 1.5, 1)


def test_writes_through_the_first_of_several_results_are_kept(rng):
    def doubled(x, out):
        for_x, for_weight = cyact.rms_norm_backward(x, x, out=out)
        for row in numba.prange(len(x)):
            for_x[row, 0] = 2
        return for_weight

    x, out = normal(rng, (2, 5, 6))
    expected = cyact.rms_norm_backward(x, x)
    expected[0][:, 0] = 2
    assert_same_bits((out, numba.njit(doubled, parallel=True)(x, out)), expected)
    # An `out` that overlaps x takes the way through Python.
    memory = normal(rng, (6, 6))
    expected = cyact.rms_norm_backward(memory[1:], memory[1:])[1]
    assert_same_bits(numba.njit(doubled)(memory[1:], memory[:-1]), expected)


@pytest.mark.parametrize("nogil", [False, True])
def test_large_results_use_the_cache_where_the_gil_is_held(rng, nogil):
    compiled = numba.njit(lambda x: cyact.relu(cyact.gelu(x)), nogil=nogil)
    x, limit = normal(rng, (300, 200)), cyact.config()["memory_cache"]
    for given in (x, x.T):
        cyact.set_memory_cache(0)
        cyact.set_memory_cache(limit)
        result = compiled(given)
        assert (cache_state()["idle"] >= x.nbytes) != nogil
        assert result.strides == given.strides
        assert_same_bits(result, cyact.relu(cyact.gelu(given)))
