"""diagnose and gradient_flow."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import cyact


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64, np.int8])
def test_a_unit_is_dead_only_if_no_sample_gives_it_a_slope(dtype):
    x = np.full((50, 4), -3, dtype)
    x[17, 0], x[:, 2] = 1, 2
    found = cyact.diagnose("relu", x)
    assert (found.dead_units, found.dead_share, found.saturated_share) == ((1, 3), 0.5, 0)
    assert found.mean_slope == pytest.approx(51 / 200)
    assert "2 of 4 (50%)" in repr(found) and "leaky_relu" in found.findings[0]
    assert cyact.diagnose("leaky_relu", x).dead_units == ()


@pytest.mark.parametrize(
    ("name", "shift"),
    [
        *((name, 8) for name in ("relu", "gelu", "gelu_tanh", "elu", "selu", "softplus")),
        *((name, 12) for name in ("swish", "mish", "squareplus", "sigmoid")),
        ("log_sigmoid", -8),
        ("exponential", 8),
    ],
)
def test_a_slope_that_has_faded_for_the_whole_batch_is_dead(name, shift):
    found = cyact.diagnose(name, normal(256, 64) - shift * (np.arange(64) < 48))
    assert found.dead_units == tuple(range(48))
    assert found.findings


@pytest.mark.parametrize("alpha", [0.01, 1e-6])
def test_a_leaky_unit_is_not_dead(alpha):
    assert not cyact.diagnose(cyact.get("leaky_relu", alpha=alpha), normal(256, 64) - 8).dead_units


def test_every_axis_but_the_units_counts_as_samples():
    images = normal(2, 5, 6, 7)
    images[:, 3] = -1
    found = cyact.diagnose("relu", images, axis=1)
    assert (found.samples, found.units, found.dead_units) == (84, 5, (3,))
    assert found == cyact.diagnose("relu", images.transpose(0, 2, 3, 1).tolist(), axis=-1)
    assert cyact.diagnose("relu", images[0]).units == 7  # Sequences have their features last.


@pytest.mark.parametrize(
    ("name", "x", "share"),
    [
        ("sigmoid", [-5.01, -4.99, 0, 4.99, 5.01], 0.4),
        ("tanh", [-2.51, -2.49, 0, 2.49, 2.51], 0.4),
        ("hard_tanh", [-2, 0, 0.9, 2], 0.5),
        ("relu6", [-9, -1, 3, 7], 0.25),
        ("gelu", [-9, -0.7518, 0, 9], 0),  # Its slope crosses 0, but it does not squash.
    ],
)
def test_saturated_share(name, x, share):
    assert cyact.diagnose(name, np.c_[x]).saturated_share == share


@pytest.mark.parametrize(
    "name",
    [
        "sigmoid",
        "tanh",
        "relu",
        "relu6",
        "elu",
        "gelu",
        "hard_swish",
        "squared_relu",
        "exponential",
        "sparse_plus",
    ],
)
def test_standardised_values_are_healthy(name):
    assert cyact.diagnose(name, normal(200, 16)).findings == ()


@pytest.mark.parametrize(
    ("name", "x", "finding"),
    [
        ("sigmoid", 10 * normal(200, 16), "saturated"),
        ("leaky_relu", normal(200, 16) - 8, "nearly 0"),
        ("relu", 1e6 * normal(200, 16), "very large"),
        ("gelu", np.full((200, 16), 6e4, np.float16), "very large, 6e+04"),
        ("linear", np.full((200, 16), 1e308), "very large"),
        ("exponential", 10 + normal(200, 16), "very steep"),
        ("relu", normal(16), "batch this small"),
        ("relu", np.full((20, 2), np.nan), "NaN or infinite"),
    ],
)
def test_findings(name, x, finding):
    assert finding in cyact.diagnose(name, x).findings[-1]


def test_nan_is_reported_and_masked_entries_are_left_out():
    x = np.array([[1, -1], [1, 5], [np.nan, -1], [-1, -1]])
    found = cyact.diagnose("relu", x)
    assert (found.nonfinite_share, found.mean_slope, found.dead_units) == (1 / 8, 3 / 7, ())
    found = cyact.diagnose("relu", np.ma.array(x, mask=np.isnan(x) | (x == 5)))
    assert (found.nonfinite_share, found.mean_slope, found.dead_units) == (0, 2 / 6, (1,))


def test_a_data_frame_is_a_batch():
    x = normal(30, 3) - [0, 9, 0]
    frame = pytest.importorskip("pandas").DataFrame(x, columns=["a", "_mask", "_data"])
    assert cyact.diagnose("relu", frame) == cyact.diagnose("relu", x)
    with_gaps = frame.convert_dtypes().mask(x > 1)
    assert cyact.diagnose("relu", with_gaps) == cyact.diagnose("relu", np.where(x > 1, np.nan, x))


def test_xarray_names_the_units_axis():
    x = normal(3, 30) - [[0], [9], [0]]
    named = pytest.importorskip("xarray").DataArray(x, dims=("unit", "sample"))
    assert cyact.diagnose("relu", named, "unit").dead_units == (1,)


def test_text_among_the_weights_is_named():
    with pytest.raises(TypeError, match=r"weights\[1\] must hold real numbers"):
        cyact.gradient_flow("relu", [[[1]], [["1"]]], [1])


@pytest.mark.parametrize(
    ("x", "axis", "error", "message"),
    [
        (1.0, -1, ValueError, r"shape \(\)"),
        (np.empty((0, 3)), -1, ValueError, r"shape \(0, 3\)"),
        (np.ma.masked_all((2, 3)), -1, ValueError, "all masked"),
        (np.ones((2, 3)), 2, np.exceptions.AxisError, "axis 2"),
        (np.ones((2, 3)), "unit", TypeError, "axis must be an int"),
        (np.ones((2, 3, 4, 4)), None, ValueError, "axis=1 for images"),
        ([[1j]], -1, TypeError, "complex"),
    ],
)
def test_diagnose_refuses(x, axis, error, message):
    with pytest.raises(error, match=message):
        cyact.diagnose("relu", x, axis)


@pytest.mark.parametrize("names", [["swish"] * 3, ["tanh", cyact.gelu, "linear"]])
def test_norms_follow_the_chain_rule(names):
    # With one output and one sample, the gradient at the output is ±1.
    weights, biases, x = (
        [normal(5, 3), normal(4, 5), normal(1, 4)],
        [normal(5), normal(4), [2]],
        normal(3),
    )

    def from_layer(start, h):
        for name, matrix, bias in [*zip(names, weights, biases, strict=True)][start:]:
            h = cyact.get(name)(h @ matrix.T + bias)
        return h

    expected, h = [], x
    for index, (matrix, bias) in enumerate(zip(weights, biases, strict=True)):
        step = 1e-6 * np.eye(len(h))
        change = from_layer(index, h + step) - from_layer(index, h - step)
        expected.append(np.linalg.norm(change) / 2e-6)
        h = cyact.get(names[index])(matrix @ h + bias)
    flow = cyact.gradient_flow(names, weights, x, biases=biases)
    assert_allclose(flow.norms, expected, 1e-6)
    assert [layer.name for layer in flow.layers] == [cyact.get(name).name for name in names]


def test_one_activation_serves_every_layer_and_a_bias_may_be_missing():
    weights, x = normal(2, 3, 3), normal(5, 3)
    flow = cyact.gradient_flow("elu", weights, x, biases=[np.ones(3), None])
    assert flow == cyact.gradient_flow(["elu"] * 2, weights, x, biases=[np.ones(3), np.zeros(3)])
    with pytest.raises(ValueError, match=r"lists 1, but weights has 2 layers.*'linear'"):
        cyact.gradient_flow(["elu"], weights, x)


@pytest.mark.parametrize(
    ("factor", "depth", "verdict"),
    [
        (0.1, 2, "healthy"),  # Too few layers for a trend.
        (0.4, 3, "healthy"),
        (0.4, 4, "vanishing"),
        (0.6, 13, "healthy"),
        (0.6, 14, "vanishing"),
        (2.5, 3, "healthy"),
        (2.5, 4, "exploding"),
    ],
)
def test_the_trend_counts_as_well_as_the_total(factor, depth, verdict):
    flow = cyact.gradient_flow("linear", [factor * np.eye(4)] * depth, normal(8, 4))
    assert (flow.verdict, flow.trend) == (verdict, pytest.approx(factor))


@pytest.mark.parametrize(
    ("names", "gain", "advice"),
    [
        (["sigmoid"] * 4, 1, "at most 0.25"),
        (["sigmoid"] * 3 + ["linear"], 1, "at most 0.25"),
        (["relu"] * 3 + ["sigmoid"], 0.2, "too small"),
    ],
)
def test_a_shallow_network_is_told_the_real_cause(names, gain, advice):
    flow = cyact.gradient_flow(names, normal(4, 64, 64) * gain / 8, normal(32, 64))
    assert flow.verdict == "vanishing" and advice in flow.advice


@pytest.mark.parametrize(
    ("name", "gain", "bias", "verdict", "advice"),
    [
        ("relu", 2**0.5, 0, "healthy", "every layer"),
        ("tanh", 1, 0, "healthy", "every layer"),
        ("sigmoid", 1, 0, "vanishing", "at most 0.25"),
        ("relu", 0.1, 0, "vanishing", "too small"),
        ("relu", 1, -9, "vanishing", "dead"),
        ("tanh", 1, 9, "vanishing", "saturated"),
        ("relu", 8, 0, "exploding", "too large"),
        ("relu", 1e100, 0, "exploding", "too large"),
    ],
)
def test_verdict_and_its_cause(name, gain, bias, verdict, advice):
    weights, biases = normal(10, 64, 64) * gain / 8, np.full((10, 64), bias)
    flow = cyact.gradient_flow(name, weights, normal(4, 8, 64), biases=biases)
    assert flow.verdict == verdict and advice in flow.advice
    assert len(flow.norms) == len(flow.layers) == 10 and verdict in repr(flow)


@pytest.mark.parametrize(
    ("weights", "biases", "message"),
    [
        ([], None, "one matrix for each layer"),
        (np.ones((3, 3)), None, "one matrix for each layer"),
        ([np.ones((3, 5))], None, r"weights\[0\] has shape \(3, 5\).*transpose"),
        ([np.ones((5, 3)), np.ones((2, 4))], None, r"weights\[1\].*\(outputs, 5\)"),
        ([np.full((2, 3), np.nan)], None, r"weights\[0\] has NaN"),
        ([np.ones((0, 3))], None, r"weights\[0\] is empty"),
        ([np.ones((2, 3))], [], "biases lists 0, but weights has 1"),
        ([np.ones((2, 3))], [np.ones(3)], r"biases must have shapes \[\(2,\)\]"),
    ],
)
def test_gradient_flow_refuses(weights, biases, message):
    with pytest.raises(ValueError, match=message):
        cyact.gradient_flow("relu", weights, np.ones((8, 3)), biases=biases)
