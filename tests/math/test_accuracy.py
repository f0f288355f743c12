"""The bounds of docs/accuracy.md, on the instruction set that CYACT_ISA picks."""

import ml_dtypes
import numpy as np
import pytest
from accuracy import FUNCTIONS, check, sample, true_values, worst_errors, worst_inputs
from accuracy.samples import extremes
from accuracy.truth import exact_values

import cyact

every_function = pytest.mark.parametrize("name", FUNCTIONS)
both_precisions = pytest.mark.parametrize("dtype", ["float32", "float64"])


@every_function
@pytest.mark.parametrize(("dtype", "count"), [("float32", 100_000), ("float64", 1500)])
def test_a_sample_is_within_bounds(name, dtype, count):
    x = sample(dtype, count)
    truth = true_values(name, x)
    check(name, x, getattr(cyact, name)(x), truth)
    if name.endswith("_derivative"):
        backward = getattr(cyact, name.replace("_derivative", "_backward"))
        check(name, x, backward(x, np.ones_like(x)), truth)


@every_function
@both_precisions
def test_the_worst_inputs_found_are_within_bounds(name, dtype):
    x = worst_inputs(name, dtype)
    assert x.size, f"run: python tools/measure_accuracy.py {dtype} {name} --save"
    check(name, x, getattr(cyact, name)(x), exact_values(name, x))


@every_function
@both_precisions
def test_extreme_inputs(name, dtype):
    x = extremes(dtype)
    result, truth = getattr(cyact, name)(x), exact_values(name, x)
    check(name, x, result, truth)
    with np.errstate(over="ignore"):
        rounded = truth.value.astype(dtype)
    np.testing.assert_array_equal(np.isinf(result), np.isinf(rounded))
    np.testing.assert_array_equal(result[~np.isfinite(x)], rounded[~np.isfinite(x)])
    assert not result[(x == 0) & (rounded == 0)].any()


@pytest.mark.parametrize("name", ["gelu", "gelu_derivative"])
def test_every_float32_where_the_tail_is_barely_normal(name):
    """A term that underflows on the way spoils so few of these that a sample would miss it."""
    x = np.arange(*np.float32([-12.75, -13.5]).view(np.uint32), dtype=np.uint32).view(np.float32)
    check(name, x, getattr(cyact, name)(x), true_values(name, x))


@every_function
@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_every_half_precision_input_is_within_one_ulp(name, dtype):
    x = np.arange(2**16, dtype=np.uint16).view(dtype)
    check(name, x, getattr(cyact, name)(x))


# The rest checks the judge, since one that is too lenient would pass all of the above.


def off_by(steps, name, x):
    """The correctly rounded result, moved by so many floats."""
    rounded = exact_values(name, x).value.astype(x.dtype)
    return (rounded.view(f"i{x.itemsize}") + steps).view(x.dtype)


@pytest.mark.parametrize(
    ("name", "x", "bound"),
    [
        ("sigmoid", np.float32([-80]), 4),
        ("gelu", np.float64([-37]), 4),
        ("gelu_derivative", np.float32([-3.001]), 8),
        ("tanh_derivative", np.float64([300]), 8),
        ("sigmoid", np.float16([-14]), 1),
    ],
)
def test_the_check_fails_just_past_the_bound(name, x, bound):
    check(name, x, off_by(bound - 1, name, x))
    with pytest.raises(AssertionError, match=f"ULP, and the bound is {bound}"):
        check(name, x, off_by(bound + 1, name, x))


@pytest.mark.parametrize(
    ("name", "x", "result", "allowed"),
    [
        ("sigmoid", np.float32(-88), 0, True),
        ("sigmoid", np.float32(-87), 0, False),
        ("sigmoid", np.float32(-88), 1e-40, False),
        ("sigmoid", np.float16(-14), 0, False),
        ("gelu_derivative", np.float32(-0.7517915), 2e-7, True),
        ("gelu_derivative", np.float32(-0.7517915), 3e-7, False),
        ("swish", np.float64(-np.inf), np.nan, False),
        ("swish", np.float64(1e300), np.inf, False),
        ("relu", np.float32(np.nan), 0, False),
        ("hard_sigmoid", np.float32(np.nan), 0, False),
    ],
)
def test_allowances_reach_no_further_than_stated(name, x, result, allowed):
    x = np.array([x])
    (worst,) = worst_errors(name, x, np.full_like(x, result), true_values(name, x))
    assert (worst.error <= worst.bound) == allowed


def test_float64_errors_are_measured_to_a_fraction_of_a_ulp():
    x = np.float64([0.5])  # softsign gives 1/3, which is a third of a ULP from a float.
    (worst,) = worst_errors("softsign", x, x / 1.5, true_values("softsign", x))
    assert worst.error == pytest.approx(1 / 3)


def test_the_sweep_finds_one_wrong_result():
    pytest.importorskip("numba")
    from accuracy.sweep import suspects

    stride = 4099
    planted = np.uint32(260_000 * stride).view(np.float32)

    def nearly_tanh(x, out):
        cyact.tanh(x, out=out)
        out[x == planted] *= 1 + 1e-6

    assert planted not in suspects("tanh", cyact.tanh, [cyact.tanh], stride)
    assert planted in suspects("tanh", cyact.tanh, [cyact.tanh, nearly_tanh], stride)
