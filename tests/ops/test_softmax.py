"""The softmax family: any axes, masks and temperatures, and rows that are not finite."""

from itertools import product

import numpy as np
import pytest
from catalogue import SOFTMAX_FAMILY, arguments
from drawing import GEOMETRIES, any_layout, normal, pick
from support import assert_close, assert_is_gradient, assert_same_bits, wide

import cyact
from cyact import reference

INF, NAN = np.inf, np.nan
FORWARDS = ["softmax", "log_softmax", "logsumexp"]
BACKWARDS = ["softmax_backward", "log_softmax_backward"]
every_geometry = pytest.mark.parametrize("geometry", GEOMETRIES)
# Each takes another path through the kernels: (rows, length), and the axis is last or first.
every_path = pytest.mark.parametrize(
    ("length", "axis"), [(3, -1), (70, -1), (90, -1), (5000, -1), (70_000, -1), (3, 0), (5000, 0)]
)


def draw_mask(rng, shape):
    """No mask, or one that broadcasts to the shape and keeps few, half or most of the entries."""
    broadcast = tuple(pick(rng, n, n, 1) for n in shape)[rng.integers(len(shape)) :]
    mask_shape = pick(rng, None, shape, broadcast)
    return mask_shape and any_layout(rng, rng.random(mask_shape) < pick(rng, 0.05, 0.5, 0.95))


def spoiled(rng, x, where):
    """x in any layout, with values that would show at the entries that are left out."""
    if where is not None:
        x = np.where(where, x, rng.choice([NAN, INF, -INF, 6e4], x.shape).astype(x.dtype))
    return any_layout(rng, x)


def check_forward(name, x, axis, **options):
    result = getattr(cyact, name)(x, axis, **options)
    expected = getattr(reference, name)(x, axis, **options)
    if name == "logsumexp":
        return assert_close(result, expected, ulps=8, scale=4)
    log = np.abs(np.log(np.abs(wide(expected)).clip(1e-300)))
    assert_close(result, expected, ulps=16 + 4 * log)


@every_geometry
@pytest.mark.parametrize("name", FORWARDS)
def test_forward_agrees_with_the_reference(rng, name, geometry, dtype):
    for _ in range(5):
        shape, axis = GEOMETRIES[geometry](rng)
        x = normal(rng, shape, spread=pick(rng, 0.1, 3, 30)) + pick(rng, 0, 0, -200, 1000)
        x[rng.random(shape) < pick(rng, 0, 0, 0.3)] = -INF
        options = {"where": draw_mask(rng, shape)}
        if name == "logsumexp":
            options["keepdims"] = pick(rng, False, True)
        else:
            options["temperature"] = pick(rng, 1.0, 1.0, 0.3, 7.0)
        print(shape, axis, options)
        check_forward(name, spoiled(rng, x.astype(dtype), options["where"]), axis, **options)


@every_geometry
@pytest.mark.parametrize("name", ["softmax", "log_softmax"])
def test_backward_agrees_with_the_reference(rng, name, geometry, dtype):
    for _ in range(4):
        shape, axis = GEOMETRIES[geometry](rng)
        where, temperature = draw_mask(rng, shape), pick(rng, 1.0, 1.0, 0.3, 7.0)
        options = {"where": where, "temperature": temperature}
        print(shape, axis, options)
        y = getattr(cyact, name)(normal(rng, shape, dtype), axis, **options)
        grad = normal(rng, shape, dtype, spread=1)
        p, size = wide(y) if name == "softmax" else np.exp(wide(y)), np.abs(wide(grad))
        size = size * p if name == "softmax" else size
        terms = (size + p * size.sum(axis, keepdims=True)) / temperature
        terms += 1e-30  # A term may underflow before it is divided by the temperature.

        inputs = spoiled(rng, y, where), spoiled(rng, grad, where), axis
        expected = getattr(reference, f"{name}_backward")(*inputs, **options)
        assert_close(getattr(cyact, f"{name}_backward")(*inputs, **options), expected, 16, terms)


@pytest.mark.parametrize("name", FORWARDS)
def test_every_short_length(rng, name, precision):
    for length in range(1, 110):
        x = normal(rng, (19, length), precision)
        check_forward(name, x, -1)
        check_forward(name, x[:3], -1)
        check_forward(name, x, 0)


@pytest.mark.parametrize("name", ["softmax", "log_softmax", *BACKWARDS])
def test_every_short_length_in_place_leaves_its_neighbours_alone(rng, name, precision):
    function = getattr(cyact, name)
    for length, rows in product(range(1, 110), (3, 9)):
        given = [normal(rng, (rows, length), precision) for _ in range(1 + (name in BACKWARDS))]
        memory = np.full((rows, length + 2), np.nan, precision)
        inside = memory[:, 1:-1]
        inside[...] = given[-1]
        function(*given[:-1], inside, out=inside)
        assert_same_bits(inside, function(*given))
        assert np.isnan(memory[:, [0, -1]]).all()


@pytest.mark.parametrize("name", ["softmax", "log_softmax"])
@pytest.mark.parametrize("axis", [0, 1, -1, (0, 2), None, ()], ids=str)
@pytest.mark.parametrize("masked", [False, True])
def test_backward_agrees_with_finite_differences(rng, name, axis, masked):
    x, grad = normal(rng, (2, 2, 3, 4))
    where = rng.random(x.shape) < 0.7 if masked else None
    options = {"axis": axis, "where": where, "temperature": 0.7}
    forward, kept = getattr(cyact, name), where if masked else ...
    result = getattr(cyact, f"{name}_backward")(forward(x, **options), grad, **options)
    assert_is_gradient(result, lambda x: np.vdot(forward(x, **options)[kept], grad[kept]), x)


@pytest.mark.parametrize("name", FORWARDS)
@pytest.mark.parametrize("tokens", [5, 17, 130])
def test_a_causal_mask_over_attention_scores(rng, name, tokens, dtype):
    check_forward(name, normal(rng, (2, 3, tokens, tokens), dtype), -1, where=np.tri(tokens) > 0)


def rows_along(axis, rows):
    return rows if axis == -1 else rows.T.copy()


@every_path
def test_rows_that_are_not_finite_spoil_only_themselves(rng, length, axis, dtype):
    for position in (0, length // 2, length - 1):
        rows = normal(rng, (6, length), dtype)
        rows[[1, 2, 3], position] = NAN, INF, -INF
        rows[4] = -INF
        x = rows_along(axis, rows)
        for name, of_minus_inf in [("softmax", 0), ("log_softmax", -INF)]:
            result = rows_along(axis, wide(getattr(cyact, name)(x, axis)))
            assert np.isnan(result[[1, 2, 4]]).all() and not np.isnan(result[[0, 3, 5]]).any()
            assert result[3, position] == of_minus_inf
        np.testing.assert_equal(wide(cyact.logsumexp(x, axis))[[1, 2, 4]], [NAN, INF, -INF])


@every_path
@pytest.mark.parametrize("name", FORWARDS)
def test_one_entry_among_minus_infs_or_left_alone_by_a_mask(name, length, axis, precision):
    kept = np.zeros((4, length), bool)
    kept[[0, 1, 2], [0, length // 2, length - 1]] = True
    kept = rows_along(axis, kept)
    check_forward(name, np.where(kept, -1e30, -INF).astype(precision), axis)
    check_forward(name, np.where(kept, -1e30, NAN).astype(precision), axis, where=kept)


@every_path
def test_logsumexp_of_inf_beside_nan_is_nan(length, axis):
    rows = np.zeros((2, length))
    rows[:, [0, -1]] = [[INF, NAN], [NAN, INF]]
    assert np.isnan(cyact.logsumexp(rows_along(axis, rows), axis)).all()


@every_path
def test_a_row_with_nothing_left(length, axis, dtype):
    x = rows_along(axis, np.full((2, length), NAN, dtype))
    for where in (False, np.zeros(x.shape, bool)):
        assert (cyact.softmax(x, axis, where=where) == 0).all()
        assert (cyact.log_softmax(x, axis, where=where) == -INF).all()
        assert (cyact.logsumexp(x, axis, where=where) == -INF).all()
        assert (cyact.softmax_backward(x, x, axis, where=where) == 0).all()
        assert (cyact.log_softmax_backward(x, x, axis, where=where) == 0).all()


@every_path
def test_entries_left_out_stay_out_of_a_nan_row(length, axis):
    x, where = rows_along(axis, np.full((2, length), NAN)), np.ones((2, length), bool)
    where[:, 1] = False
    where = rows_along(axis, where)
    np.testing.assert_equal(cyact.softmax(x, axis, where=where), np.where(where, NAN, 0))
    np.testing.assert_equal(cyact.log_softmax(x, axis, where=where), np.where(where, NAN, -INF))
    np.testing.assert_equal(
        cyact.softmax_backward(x, x, axis, where=where), np.where(where, NAN, 0)
    )


@every_path
@pytest.mark.parametrize("temperature", [1e-30, 1e-44, 1e-300, 5e-324])
def test_a_tiny_temperature_gives_the_arg_max(rng, length, axis, temperature, precision):
    rows = rng.random((2, length)).astype(precision)
    rows[0, -1] = rows[1, 0] = rows[1, -1] = 1e10
    x = rows_along(axis, rows)
    expected = (x == 1e10) / (x == 1e10).sum(axis, keepdims=True)
    np.testing.assert_equal(cyact.softmax(x, axis, temperature=temperature), expected)
    log_p = cyact.log_softmax(x, axis, temperature=temperature)
    np.testing.assert_allclose(np.exp(wide(log_p)), expected, rtol=1e-6)


@pytest.mark.parametrize("temperature", [1e30, 1e300])
def test_a_huge_temperature_shares_evenly_among_finite_entries(temperature, precision):
    x = np.array([3, -INF, -5], precision)
    assert cyact.softmax(x, temperature=temperature).tolist() == [0.5, 0, 0.5]


@pytest.mark.parametrize("name", FORWARDS)
def test_the_largest_finite_scores(name, precision):
    top = np.finfo(precision).max
    check_forward(name, np.array([[top, -top, top], [-top, -top, -top], [0, 1, top]], precision), 1)


def test_a_true_in_a_mask_is_any_nonzero_byte():
    where = np.array([2, 0, 255] * 20, np.uint8).view(bool)
    np.testing.assert_allclose(cyact.softmax(np.zeros(60), where=where), [1 / 40, 0, 1 / 40] * 20)


@pytest.mark.parametrize("name", SOFTMAX_FAMILY)
@pytest.mark.parametrize(
    ("option", "value", "error"),
    [
        ("axis", 2, np.exceptions.AxisError),
        ("axis", -3, np.exceptions.AxisError),
        ("axis", (0, 2), np.exceptions.AxisError),
        ("axis", (1, -1), ValueError),
        ("axis", 1.0, TypeError),
        ("where", np.array([0, -INF, 0, 0]), TypeError),
        ("where", np.ones(4), TypeError),
        ("where", [1, 0, 2, 1], ValueError),
        ("where", [0, 0, -10_000, 0], ValueError),
        ("where", np.ones(3, bool), ValueError),
        ("where", np.ones((2, 3, 4), bool), ValueError),
        *(("temperature", value, ValueError) for value in (0, -1.0, INF, NAN)),
        *(("temperature", value, TypeError) for value in ("2", None, 1j)),
    ],
    ids=str,
)
def test_a_bad_option_is_named_and_leaves_out_alone(rng, name, option, value, error):
    if name == "logsumexp" and option == "temperature":
        error = TypeError  # It has none.
    elif option == "temperature" and value == 0 and not name.endswith("backward"):
        value = -1e-300
    out = np.full(3 if name == "logsumexp" else (3, 4), 7, np.float32)
    with pytest.raises(error, match=option):
        getattr(cyact, name)(**arguments(rng, name, (3, 4)), **{option: value}, out=out)
    assert (out == 7).all()


@pytest.mark.parametrize("kind", [np.int64, np.uint8, ">i4", list])
def test_a_mask_of_zeros_and_ones_keeps_the_ones(rng, kind):
    x, where = normal(rng, (3, 4)), np.array([True, True, False, True])
    integers = [1, 1, 0, 1] if kind is list else where.astype(kind)
    for function in cyact.softmax, cyact.log_softmax, cyact.logsumexp:
        np.testing.assert_equal(function(x, where=integers), function(x, where=where))
    for function in cyact.softmax_backward, cyact.log_softmax_backward:
        np.testing.assert_equal(
            function(-(x**2), x, where=integers), function(-(x**2), x, where=where)
        )
    assert not cyact.softmax(x, where=0).any()


@pytest.mark.parametrize(
    ("where", "advice"), [([1.0, 0.0], "mask == value"), ([0, -INF], "bias="), ([0, -9], "bias=")]
)
def test_the_advice_for_other_masks_cannot_invert_them(where, advice):
    with pytest.raises((TypeError, ValueError), match=advice) as error:
        cyact.softmax([1.0, 2.0], where=where)
    assert "== 0" not in str(error.value)


@every_path
@pytest.mark.parametrize("gap", [50, 12, 5])
def test_backward_does_not_cancel_at_a_dominant_entry(rng, length, axis, gap, precision):
    rows, peaks = np.full((19, length), -gap - np.log(length)), rng.integers(length, size=19)
    rows[::2] = normal(rng, (10, length), spread=0.1)  # These have no such entry.
    rows[range(19), peaks] = 0
    x, at_peaks = rows_along(axis, rows.astype(precision)), (np.arange(1, 19, 2), peaks[1::2])
    grad = np.zeros(rows.shape, precision)
    grad[range(19), peaks] = -1
    rest = -np.expm1(rows_along(axis, reference.log_softmax(wide(x), axis))[at_peaks])
    for name, expected in [("log_softmax", -rest), ("softmax", -rest * (1 - rest))]:
        y = getattr(cyact, name)(x, axis)
        result = getattr(cyact, f"{name}_backward")(y, rows_along(axis, grad), axis)
        np.testing.assert_allclose(rows_along(axis, result)[at_peaks], expected, 2e-5)


@every_path
@pytest.mark.parametrize("name", ["softmax", "log_softmax"])
def test_a_rows_gradient_does_not_depend_on_how_confident_the_others_are(
    rng, name, length, axis, precision
):
    count = min(3_000_000 // length, 700)
    x, grad = normal(rng, (2, count, length), precision, spread=1)
    x[:, 0], grad[::7] = -INF, 0  # A zero's sign counts too.
    confident = np.repeat(rng.random(count) < 0.5, 5)[:count] | (np.arange(count) == 0)
    confident[-1] = False
    mixed = x + 40 * np.outer(confident, np.arange(length) == length - 1).astype(precision)

    def gradient(scores):
        y = getattr(cyact, name)(rows_along(axis, scores), axis)
        return rows_along(axis, getattr(cyact, f"{name}_backward")(y, rows_along(axis, grad), axis))

    assert_same_bits(gradient(mixed)[~confident], gradient(x)[~confident])


def test_a_nan_in_log_probabilities_spoils_only_its_own_gradient(rng):
    y = reference.log_softmax(40 * np.eye(70)[[3] * 70] + normal(rng, (70, 70), spread=1))
    np.fill_diagonal(y, np.nan)
    grad = normal(rng, y.shape)
    expected = grad - np.exp(y) * grad.sum(1, keepdims=True)
    np.testing.assert_allclose(cyact.log_softmax_backward(y, grad), expected, 1e-9, 1e-9)


def test_the_gradient_of_a_confident_prediction():
    result = cyact.log_softmax_backward(cyact.log_softmax([0, -50]), [-1, 0])
    np.testing.assert_allclose(result, [-np.exp(-50), np.exp(-50)], 1e-14)


@every_path
def test_a_zero_probability_wins_against_an_infinite_grad(rng, length, axis, dtype):
    rows = normal(rng, (19, length), dtype, spread=1)
    rows[range(0, 19, 2), rng.integers(length, size=10)] = -INF
    y = cyact.softmax(rows_along(axis, rows), axis)
    grad = np.where(y == 0, INF, normal(rng, y.shape)).astype(dtype)  # As entropy's is.
    expected = cyact.softmax_backward(y, np.where(y == 0, 0, grad).astype(dtype), axis)
    assert_close(cyact.softmax_backward(y, grad, axis), expected, scale=wide(y) * 10)


@every_path
@pytest.mark.parametrize("name", BACKWARDS)
def test_backward_follows_its_formula_for_a_y_that_is_no_distribution(rng, name, length, axis):
    y, grad = rng.choice([0, 0, 0.01, 0.5, 1, 2], (19, length)), normal(rng, (19, length))
    y[0], y[1] = np.eye(1, length) * 2, np.eye(1, length) - 0.5
    if name == "softmax_backward":
        expected = y * (grad - (y * grad).sum(1, keepdims=True))
    else:
        expected = grad - np.exp(y) * grad.sum(1, keepdims=True)
    for module in (cyact, reference):
        result = getattr(module, name)(rows_along(axis, y), rows_along(axis, grad), axis)
        np.testing.assert_allclose(rows_along(axis, result), expected, 1e-9, 1e-9)
