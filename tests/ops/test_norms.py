"""The norms: against the reference, finite differences and PyTorch, and on hard rows."""

from fractions import Fraction

import numpy as np
import pytest
from drawing import GEOMETRIES, any_layout, normal, pick
from support import assert_close, assert_is_gradient, assert_same_bits, parts, wide

import cyact
from cyact import reference

each_norm = pytest.mark.parametrize("name", ["layer_norm", "rms_norm"])
EPS = {"layer_norm": 1e-5, "rms_norm": 1e-6}


def row_shape(shape, axis):
    axes = range(len(shape)) if axis is None else np.atleast_1d(axis) % len(shape)
    return tuple(shape[k] for k in sorted(axes))


def draw(rng, name, shape, axis, dtype):
    """x, grad and the weights. Some rows are far from centred, and so take a second pass."""
    offset = normal(rng, shape).mean(axis, keepdims=True) > 0
    x = (normal(rng, shape) + pick(rng, 0, 30) * offset).astype(dtype)
    weights = [
        pick(rng, None, normal(rng, row_shape(shape, axis), pick(rng, dtype, np.float64), 1))
        for _ in range(1 + (name == "layer_norm"))
    ]
    laid_out = [each if each is None else any_layout(rng, each) for each in weights]
    return any_layout(rng, x), any_layout(rng, normal(rng, shape, dtype, 1)), laid_out


@each_norm
@pytest.mark.parametrize("geometry", GEOMETRIES)
def test_any_axes_layouts_and_threads(rng, name, geometry, dtype):
    for _ in range(3):
        shape, axis = GEOMETRIES[geometry](rng)
        x, grad, weights = draw(rng, name, shape, axis, dtype)
        rows = x.size / np.prod(row_shape(shape, axis))
        slope = 1 / np.sqrt(wide(x).var(axis, keepdims=True) + EPS[name])
        for function, given, scales in [
            (name, (x, *weights), [4]),
            (f"{name}_backward", (x, grad, weights[0]), [4 * slope, rows**0.5, rows**0.5]),
        ]:
            cyact.set_num_threads(1)
            result = getattr(cyact, function)(*given, axis=axis)
            expected = parts(getattr(reference, function)(*given, axis=axis))
            for part, truth, scale in zip(parts(result), expected, scales, strict=False):
                assert_close(part, truth, 16, scale)
            cyact.set_num_threads(3)
            assert_same_bits(getattr(cyact, function)(*given, axis=axis), result)


@each_norm
def test_gradients_match_finite_differences(rng, name):
    x, grad, weight, bias = (normal(rng, shape) for shape in [(3, 4, 5)] * 2 + [(3, 5)] * 2)
    given = [x, weight, bias][: 2 + (name == "layer_norm")]
    options = {"axis": (0, 2), "eps": 0.1}
    gradients = getattr(cyact, f"{name}_backward")(x, grad, weight, **options)
    for k, gradient in enumerate(gradients):

        def loss(changed, k=k):
            return np.sum(
                getattr(cyact, name)(*given[:k], changed, *given[k + 1 :], **options) * grad
            )

        assert_is_gradient(gradient, loss, given[k])


@each_norm
@pytest.mark.parametrize("shape", [(7,), (5, 576), (3, 70, 33), (2, 9, 4, 10)])
def test_they_agree_with_pytorch(rng, name, shape, precision):
    torch = pytest.importorskip("torch")
    for depth in range(1, len(shape) + 1):
        x, grad = normal(rng, (2, *shape), precision)
        given = [x, *normal(rng, (1 + (name == "layer_norm"), *shape[-depth:]), precision)]
        tensors = [torch.tensor(wide(each), requires_grad=True) for each in given]
        y = getattr(torch.nn.functional, name)(
            tensors[0], shape[-depth:], *tensors[1:], eps=EPS[name]
        )
        y.backward(torch.tensor(wide(grad)))
        axis = tuple(range(-depth, 0))
        ours = [getattr(cyact, name)(*given, axis=axis)]
        ours += getattr(cyact, f"{name}_backward")(x, grad, given[1], axis=axis)
        for part, theirs in zip(ours, [y.detach(), *(each.grad for each in tensors)], strict=True):
            assert_close(part, theirs.numpy().astype(precision), scale=10)


def hard_rows(rng, n, dtype):
    info, noise = np.finfo(dtype), rng.standard_normal(n)
    largest, eps, one_hot = float(info.max), float(info.eps), np.arange(n) == n // 2
    yield from (noise + mean for mean in (0, 1.3, 1.5, 1e4, -0.1 / eps))
    yield from (
        noise * size for size in (largest / 8, 4 * largest**0.5, 1e-3, float(info.tiny) * 99)
    )
    yield from (size * (1 + eps * one_hot) for size in (1 / 3, 1e10 / 3, largest / 3))
    yield np.sign(noise) * largest
    yield np.where(one_hot, largest, noise)
    yield np.sort(noise) ** 3


def exactly(name, x, eps):
    """In rationals, but for the root."""
    values = [Fraction(value) for value in x.tolist()]
    mean = sum(values) / len(values) if name == "layer_norm" else 0
    total = sum((value - mean) ** 2 for value in values) / len(values) + Fraction(float(eps))
    return np.array([float((v - mean) ** 2 / total) ** 0.5 * (-1) ** (v < mean) for v in values])


def assert_within_bound(result, truth):
    __tracebackhide__ = True
    error = np.abs(wide(result) - truth) / np.maximum(1, np.abs(truth))
    assert error.max() <= 8 * np.finfo(result.dtype).eps


@each_norm
@pytest.mark.parametrize("n", [2, 3, 17, 100])
def test_the_bound_holds_on_hard_rows(rng, name, n, precision):
    x = np.array(list(hard_rows(rng, n, precision)), precision)
    for eps in (EPS[name], float(np.finfo(precision).tiny), 1e30):
        truth = np.array([exactly(name, row, precision.type(eps)) for row in x])
        for layout in (x, x.copy("F")):
            assert_within_bound(getattr(cyact, name)(layout, eps=eps), truth)
        assert_within_bound(getattr(reference, name)(x, eps=eps), truth)


@each_norm
@pytest.mark.parametrize("n", [577, 4099, 70_001, 10**7])
def test_the_bound_holds_on_long_rows(rng, name, n):
    rows = hard_rows(rng, n, np.float32)
    if n == 10**7:
        rows = [rng.standard_normal(n, np.float32) + 1e4, np.append(np.full(n, 3e9), 3e9 + 256)]
    for row in rows:
        x = row.astype(np.float32)
        assert_within_bound(getattr(cyact, name)(x), getattr(reference, name)(wide(x)))


@each_norm
@pytest.mark.parametrize("n", [5, 100, 70_001])
def test_gradients_on_hard_rows(rng, name, n):
    for row in hard_rows(rng, n, np.float32):
        x, grad = row.astype(np.float32), normal(rng, n, np.float32)
        for_x, for_weight, *_ = getattr(cyact, f"{name}_backward")(x, grad)
        truth = getattr(reference, f"{name}_backward")(x, grad)
        spread = np.sqrt(
            np.mean((wide(x) - wide(x).mean() * (name == "layer_norm")) ** 2) + EPS[name]
        )
        r = np.maximum(1, np.abs(getattr(reference, name)(wide(x))))
        assert_close(for_x, truth[0], 8, np.abs(grad).max() / spread * r + 1e-30)
        assert_close(for_weight, truth[1], 8, np.abs(grad))


@pytest.mark.parametrize("n", [1, 3, 49, 1000, 200_003])
def test_a_constant_row_gives_exactly_the_bias(rng, n, precision):
    info = np.finfo(precision)
    values = np.array([0, 0.1, -1e4 / 3, 1e-25, 1e25, info.max, -info.max / 3, info.tiny * 3])
    x, (weight, bias) = (
        np.repeat(values[:, None], n, 1).astype(precision),
        normal(rng, (2, n), precision),
    )
    for layout in (x, x.copy("F")):
        assert not cyact.layer_norm(layout).any()
        assert_same_bits(cyact.layer_norm(layout, weight, bias), np.broadcast_to(bias, x.shape))
    grad = normal(rng, x.shape, precision)
    assert_close(
        cyact.layer_norm_backward(x, grad), reference.layer_norm_backward(x, grad), scale=3e3
    )


@each_norm
@pytest.mark.parametrize("n", [1, 9, 300, 70_001])
@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_a_row_that_is_not_finite_is_nan_and_alone_in_that(rng, name, n, bad, dtype):
    x = normal(rng, (9, n), dtype)
    clean = getattr(cyact, name)(x), getattr(cyact, f"{name}_backward")(x, 1)[0]
    x[3, n // 2] = bad
    results = getattr(cyact, name)(x), getattr(cyact, f"{name}_backward")(x, 1)[0]
    for result, expected in zip(results, clean, strict=True):
        expected[3] = np.nan
        assert_same_bits(result, expected)


@pytest.mark.parametrize("shape", [(100, 4), (10**6, 4), (10**5, 70)])
def test_sums_over_the_batch_do_not_drift(shape):
    x, grad = np.resize(np.float32([1, -1]), shape), np.float32(0.1)
    _, for_weight, for_bias = cyact.layer_norm_backward(x, grad, eps=1e-30)
    total = np.full(shape[1], float(grad) * shape[0], np.float32)
    assert_close((for_weight, for_bias), (total * x[0], total), 4)
    assert_close(cyact.biased_backward(x, grad, x[0])[1], total, 4)


@each_norm
def test_out_may_be_an_input(rng, name):
    for shape in [(5, 9), (90, 300), (2, 70_001)]:
        x, grad = normal(rng, (2, *shape), np.float32) + 9
        backward, expected = getattr(cyact, f"{name}_backward"), getattr(cyact, name)(x, x[0])
        for k in range(2):
            given = [x.copy(), grad.copy()]
            results = backward(*given, given[k][0], out=given[k])
            assert results[0] is given[k]
            assert_same_bits(results, backward(x, grad, (x, grad)[k][0]))
        assert_same_bits(getattr(cyact, name)(x, x[0], out=x), expected)


@pytest.mark.parametrize(
    "name", ["layer_norm", "rms_norm", "layer_norm_backward", "rms_norm_backward"]
)
@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"weight": np.ones(3)}, ValueError, r"weight has shape \(3,\).*\(4,\)"),
        ({"weight": np.ones((1, 4))}, ValueError, "weight has shape"),
        ({"weight": 2.0}, ValueError, "weight has shape"),
        ({"weight": np.ones(4), "axis": (0, 1)}, ValueError, r"weight.*\(3, 4\)"),
        ({"axis": 2}, np.exceptions.AxisError, "axis"),
        ({"eps": "small"}, TypeError, "eps"),
        *(({"eps": eps}, ValueError, "eps must be") for eps in (0, -1e-5, np.nan, np.inf, 1e-50)),
    ],
)
def test_bad_arguments_change_nothing(name, options, error, message):
    x, out = np.ones((2, 3, 4), np.float32)
    with pytest.raises(error, match=message):
        getattr(cyact, name)(*[x] * (1 + name.endswith("backward")), **options, out=out)
    assert (out == 1).all()


@each_norm
@pytest.mark.parametrize(("size", "grad", "eps"), [(1e10, 1e29, 1e-5), (1e-3, 1e33, 1e-37)])
def test_a_gradient_that_fits_does_not_overflow_on_the_way(name, size, grad, eps):
    given = np.float32([1, 2, 4]) * np.float32(size), np.float32([grad, 0, 0])
    expected = getattr(reference, f"{name}_backward")(*given, eps=eps)
    assert_close(getattr(cyact, f"{name}_backward")(*given, eps=eps), expected)
