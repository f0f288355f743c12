"""The softmax family with a bias, a temperature for each row, and masks that have long runs."""

from fractions import Fraction

import numpy as np
import pytest
from catalogue import arguments
from drawing import GEOMETRIES, any_layout, normal, pick
from support import assert_close, assert_same_bits, wide

import cyact
from cyact import reference

forward = pytest.mark.parametrize("name", ["softmax", "log_softmax"])


def check(name, *given, scale=4, **options):
    cyact.set_num_threads(1)
    result = getattr(cyact, name)(*given, **options)
    assert_close(
        result, getattr(reference, name)(*given, **options), scale=scale * (name != "softmax")
    )
    cyact.set_num_threads(3)
    assert_same_bits(getattr(cyact, name)(*given, **options), result)
    return result


def some_axes_of(rng, shape):
    return tuple(pick(rng, n, n, 1) for n in shape)[rng.integers(len(shape)) :]


@pytest.mark.parametrize("name", ["softmax", "log_softmax", "logsumexp"])
@pytest.mark.parametrize("geometry", GEOMETRIES)
def test_a_bias_on_any_axes_and_layouts(rng, name, geometry, dtype):
    for _ in range(2):
        shape, axis = GEOMETRIES[geometry](rng)
        bias = normal(rng, some_axes_of(rng, shape), pick(rng, dtype, np.float64), 1)
        options = {"bias": any_layout(rng, np.where(bias > -1, bias, -np.inf).astype(bias.dtype))}
        options["where"] = pick(rng, None, None, rng.random(shape) < 0.8)
        if name != "logsumexp":
            rows = np.zeros(shape).sum(axis, keepdims=True).shape
            options["temperature"] = pick(rng, 1, 0.7, 8.0, rng.uniform(0.5, 3, rows))
        check(name, any_layout(rng, normal(rng, shape, dtype, 2)), axis, **options)


@pytest.mark.parametrize(
    "name", ["softmax", "log_softmax", "softmax_backward", "log_softmax_backward"]
)
@pytest.mark.parametrize("geometry", GEOMETRIES)
def test_a_temperature_for_each_row(rng, name, geometry, dtype):
    shape, axis = GEOMETRIES[geometry](rng)
    x, grad = normal(rng, (2, *shape), dtype, 2)
    rows = some_axes_of(rng, np.zeros(shape).sum(axis, keepdims=True).shape)
    temperature = any_layout(rng, rng.uniform(0.5, 3, rows).astype(pick(rng, dtype, np.float64)))
    given = [getattr(cyact, name[:-9])(x, axis), grad] if name.endswith("backward") else [x]
    check(name, *given, axis, temperature=temperature, scale=100)


@forward
@pytest.mark.parametrize("n", [3, 70, 70_001])
def test_a_temperature_of_zero_gives_the_limit(rng, name, n, precision):
    x = normal(rng, (9, n), precision)
    x[::2, 0] = x[::2, 2] = 99
    tops = x == x.max(1, keepdims=True)
    limit = tops / tops.sum(1, keepdims=True)
    with np.errstate(divide="ignore"):
        limit = (limit if name == "softmax" else np.log(limit)).astype(precision)
    for zero in (0, -0.0, np.zeros((9, 1)), [[0]] * 9):
        assert_close(check(name, x, temperature=zero), limit)
    check(name, x, temperature=np.resize([0, 1, 1e-30, 1e30, 2], (9, 1)))


@forward
@pytest.mark.parametrize("temperature", [0, 1e-300, 1e-36, 1e-4, [[0], [1.0]]])
def test_a_bias_after_a_tiny_temperature(name, temperature, dtype):
    x = np.array([[9000, 500, 500, 1], [0, 1, 2, 3]], dtype)
    bias = np.array([-np.inf, 0, np.log(3), 0])
    result = wide(check(name, x, temperature=temperature, bias=bias))
    assert np.allclose(
        (result if name == "softmax" else np.exp(result))[0], [0, 0.25, 0.75, 0], 1e-2
    )


@pytest.mark.parametrize("kind", [np.float32, np.float64])
def test_additive_masks(rng, kind):
    x, kept = normal(rng, (3, 70, 70), np.float32), np.tri(70, dtype=bool)
    for low in (-np.inf, -1e4, np.finfo(kind).min):
        result = cyact.softmax(x, bias=np.where(kept, 0, low).astype(kind))
        assert_close(result, cyact.softmax(x, where=kept))
    # As in other libraries, a row of the lowest float is not NaN.
    padding = cyact.softmax(x, bias=np.full(70, np.finfo(kind).min))
    assert_close(padding, np.full_like(x, 1 / 70))


def test_they_agree_with_pytorch(rng):
    torch = pytest.importorskip("torch")
    x, grad, bias = *normal(rng, (2, 4, 9, 50)), normal(rng, (9, 50))
    temperature, tensor = rng.uniform(0.3, 3, (4, 9, 1)), torch.tensor(x, requires_grad=True)
    for name in ("softmax", "log_softmax"):
        theirs = getattr(torch, name)(tensor / torch.tensor(temperature) + torch.tensor(bias), -1)
        y = getattr(cyact, name)(x, temperature=temperature, bias=bias)
        assert_close(y, theirs.detach().numpy(), scale=1)
        for_x = getattr(cyact, f"{name}_backward")(y, grad, temperature=temperature)
        assert_close(
            for_x, torch.autograd.grad(theirs, tensor, torch.tensor(grad))[0].numpy(), scale=9
        )


@pytest.mark.parametrize("n", [15, 16, 64, 131, 512, 9001, 16_390, 70_001])
def test_masks_with_long_runs(rng, n, dtype):
    rows, position = min(n, 300_000 // n), np.arange(n)
    end = np.linspace(0, n, rows)[:, None]
    for kept in (position < end, position >= end, abs(position - end) < n / 3, position < n / 2):
        x = np.where(kept, normal(rng, (2, rows, n)), pick(rng, np.nan, np.inf, 50)).astype(dtype)
        x[0, rows // 2] = np.nan
        result = check("softmax", x, where=kept, temperature=pick(rng, 1, 8))
        assert_same_bits(np.where(kept, 0, wide(result)), np.zeros(x.shape))
        assert_same_bits(cyact.softmax(x, where=kept), cyact.softmax(x, where=kept, out=x))


def test_any_byte_but_zero_is_true(rng):
    x, raw = normal(rng, (9, 256), np.float32), np.zeros((9, 256), np.uint8)
    raw[:, 3::4] = 128
    raw[1] = np.resize([1, 1, 1, 129], 256)
    assert_same_bits(cyact.softmax(x, where=raw.view(bool)), cyact.softmax(x, where=raw != 0))


@pytest.mark.parametrize("name", ["softmax", "log_softmax", "softmax_backward"])
@pytest.mark.parametrize(
    ("temperature", "message"),
    [
        (np.ones(4), r"shape \(4,\).*length 1 along axis"),
        (np.ones(3), r"shape \(3,\).*\(3, 1\)"),
        (np.ones((2, 3, 1)), "does not broadcast"),
        *(([[1], [bad], [1]], "temperature must be") for bad in (-1, np.nan, np.inf)),
    ],
)
def test_bad_temperatures_change_nothing(rng, name, temperature, message):
    out = np.ones((3, 4))
    with pytest.raises(ValueError, match=message):
        getattr(cyact, name)(**arguments(rng, name, (3, 4)), temperature=temperature, out=out)
    assert (out == 1).all()


def test_other_errors():
    x = np.ones((3, 4))
    for temperature in (1.0, 0):
        with pytest.raises(ValueError, match=r"bias has shape \(3,\)"):
            cyact.softmax(x, bias=np.ones(3), temperature=temperature, out=x)
    with pytest.raises(TypeError, match=r"bias is added.*where="):
        cyact.softmax(x, bias=x > 0, out=x)
    with pytest.raises(ValueError, match="temperature must be positive"):
        cyact.softmax_backward(x, x, temperature=np.zeros((3, 1)), out=x)
    assert (x == 1).all()


def test_a_row_that_is_no_distribution_ignores_its_neighbours(rng):
    y, grad = np.full((2, 100), -9, np.float32), normal(rng, (2, 100), np.float32)
    y[1, :2] = 0.01, 1
    alone = cyact.log_softmax_backward(y, grad)[1]
    y[0, 0] = 0
    assert_same_bits(cyact.log_softmax_backward(y, grad)[1], alone)


@pytest.mark.parametrize("temperature", [1, 1e-4, 0])
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_bias_hides_no_nan(temperature, bad):
    assert np.isnan(
        check("softmax", [bad, 1, 2], bias=[-np.inf, 0, 0], temperature=temperature)
    ).all()


@forward
def test_a_greedy_row_leaves_the_others_alone(rng, name, dtype):
    x, bias = normal(rng, (2, 40), dtype), normal(rng, 40)
    x[0, 0], bias[0] = 6e4, -1e30
    results = [getattr(cyact, name)(x, temperature=[[0.7], [other]], bias=bias) for other in (0, 1)]
    assert_same_bits(results[0][0], results[1][0])


def test_huge_and_odd_temperatures():
    x = np.float32([[1e38, 0]])
    check("softmax", x, temperature=1e39, bias=[0, 0])
    assert_close(cyact.softmax([0, 1], temperature=Fraction(1, 2), bias=[2, 0]), np.full(2, 0.5))
    for beyond in (1e39, 1e-50):
        with pytest.raises(ValueError, match=r"temperature must be.*in float32"):
            cyact.softmax(x, temperature=[[beyond]])
