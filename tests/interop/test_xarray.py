import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import cyact

xr = pytest.importorskip("xarray")
assert_identical = xr.testing.assert_identical


@pytest.fixture
def x():
    values = np.random.default_rng(0).normal(size=(4, 4, 2)).astype(np.float32)
    coords = {"time": [10, 20, 30, 40], "kind": list("abcd"), "rank": ("kind", [4, 3, 2, 1])}
    return xr.DataArray(values, coords, ("time", "kind", "site"), "score", {"source": "test"})


def test_each_kind_of_object_keeps_its_labels(x):
    expected = x.copy(data=cyact.elu(x.data, 2.0))
    assert_identical(cyact.elu(x, 2.0), expected)
    assert_identical(cyact.elu(x.variable, 2.0), expected.variable)
    assert_identical(cyact.elu(x.to_dataset(), 2.0), expected.to_dataset())
    assert_identical(cyact.elu(x[0, 0, 0], 2.0), expected[0, 0, 0])


def test_the_packing_of_the_input_is_not_inherited(x):
    x.encoding = {"dtype": "int16", "scale_factor": 0.1}
    assert cyact.sigmoid(x).encoding == {}
    assert x.encoding


@pytest.mark.parametrize(("names", "axis"), [("kind", 1), (("site", "time"), (2, 0)), (0, 0)])
def test_axis_takes_names(x, names, axis):
    assert_identical(cyact.softmax(x, names), x.copy(data=cyact.softmax(x.data, axis)))
    for keepdims in False, True:
        expected = x.reduce(cyact.logsumexp, axis=axis, keepdims=keepdims, keep_attrs=True)
        assert_identical(cyact.logsumexp(x, names, keepdims=keepdims), expected)


def test_an_unknown_dimension_lists_the_known(x):
    with pytest.raises(ValueError, match=r"'class'.*'time', 'kind', 'site'"):
        cyact.softmax(x, "class")


def test_inputs_are_paired_by_dimension_name(x):
    swapped = x.transpose("kind", "time", "site")
    assert_identical(cyact.tanh_backward(x, swapped), cyact.tanh_backward(x, x.data))
    early = x.time < 25
    expected = cyact.softmax(x, 0, where=early.data[:, None, None])
    assert_identical(cyact.softmax(x, "time", where=early), expected)
    assert cyact.squared_error(x, swapped) == 0


def test_gated_broadcasts_and_its_gradients_come_back(x):
    gate, value = x.isel(time=0, drop=True), x.isel(site=0)
    result = cyact.gated(gate, value, "tanh")
    xr.testing.assert_allclose(result, np.tanh(gate) * value)
    for_gate, for_value = cyact.gated_backward(gate, value, xr.ones_like(result), "linear")
    xr.testing.assert_allclose(for_gate, xr.ones_like(gate) * value.sum("time"))
    xr.testing.assert_allclose(for_value, xr.ones_like(value) * gate.sum("site"))


@pytest.mark.parametrize("axis", [None, "kind"])
def test_prelu_finds_the_axis_of_its_slopes(x, axis):
    alpha = x["rank"] / 10
    expected = cyact.prelu(x, alpha.data, axis="kind")
    assert_identical(cyact.prelu(x, alpha, axis=axis), expected)
    _, for_alpha = cyact.prelu_backward(x, 1.0, alpha, axis=axis)
    xr.testing.assert_allclose(for_alpha, x.clip(max=0).sum(["time", "site"]))


def test_glu_keeps_the_labels_of_the_first_half(x):
    half = cyact.glu(x, "kind")
    assert_identical(half, x[:, :2].copy(data=cyact.glu(x.data, 1)))
    expected = x.copy(data=cyact.glu_backward(x.data, half.data, 1))
    assert_identical(cyact.glu_backward(x, half.T, "kind"), expected)


def test_cross_entropy_along_a_named_dimension(x):
    labels = (x.isel(kind=0, drop=True) > 0).T
    expected = cyact.cross_entropy(x.data, labels.data.T, axis=1, reduction="none")
    result = cyact.cross_entropy(x, labels, axis="kind", reduction="none")
    assert_array_equal(result, expected, strict=True)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: cyact.tanh_backward(x, x[::-1]), "different labels along 'time'"),
        (lambda x: cyact.squared_error(x, x[::-1]), "different labels along 'time'"),
        (lambda x: cyact.glu_backward(x, x[2:], "time"), "different labels along 'time'"),
        (lambda x: cyact.tanh_backward(x, x.rename(time="day")), "must not add"),
        (lambda x: cyact.squared_error(x, x.rename(site="place")), "'site' of scores"),
        (
            lambda x: cyact.cross_entropy(x, x > 9, axis="kind", sample_weight=x["rank"]),
            "'kind' of sample_weight",
        ),
        (lambda x: cyact.tanh_backward(x, x[::-1].drop_indexes("time")), "along 'time'"),
        (lambda x: cyact.prelu(x, x["rank"], axis="time"), "'kind' of alpha"),
        (lambda x: cyact.tanh(x, out=x.rename(time="day")), "out has the dimensions"),
        (lambda x: cyact.gated(x.to_dataset(), x.to_dataset(name="b")), "different variables"),
    ],
)
def test_what_does_not_match_is_refused(x, call, message):
    with pytest.raises(ValueError, match=message):
        call(x)


def test_the_labels_of_where_do_not_pass_to_another_axis(x):
    assert type(cyact.logsumexp(x.data[..., 0], where=x["rank"] > 1)) is np.ndarray


def test_pandas_is_not_paired_with_xarray(x):
    with pytest.raises(TypeError, match="both pandas and xarray"):
        cyact.gated(x["rank"], x["rank"].to_pandas())


def test_out_is_matched_by_name(x):
    out = xr.zeros_like(x.T)
    assert cyact.tanh(x, out=out) is out
    assert_array_equal(out.T, cyact.tanh(x.data))


def test_dask_inside_stays_lazy(x):
    pytest.importorskip("dask.array")
    lazy = x.chunk(time=2, kind=3)
    for function in cyact.softmax, cyact.logsumexp, cyact.glu:
        result = function(lazy, "kind")
        assert result.chunks is not None
        assert result.dims == function(x, "kind").dims
        assert_allclose(result, function(x, "kind"), rtol=1e-6)
    assert cyact.gelu(lazy).chunks == lazy.chunks


def test_a_dataset_keeps_the_coordinates_that_no_variable_uses(x):
    edges = ("time", "edge"), np.arange(8).reshape(4, 2)
    dataset = x.to_dataset().assign_coords(depth=[1, 2, 3], edges=edges)
    assert_identical(cyact.tanh(dataset).coords, dataset.coords)
    assert_identical(cyact.gated(x.to_dataset(), dataset).coords, dataset.coords)
    assert_identical(cyact.glu(dataset, "time").coords, dataset.isel(time=slice(2)).coords)
    assert_identical(cyact.logsumexp(dataset, "time").coords, dataset.drop_dims("time").coords)
    assert_identical(cyact.logsumexp(dataset, "kind").coords, dataset.drop_dims("kind").coords)


def test_a_result_has_the_coordinates_of_every_input(x):
    bare = xr.DataArray(x.data, dims=x.dims)
    assert_identical(cyact.tanh_backward(bare, x).coords, x.coords)
    assert_identical(cyact.gated(bare[:, 0], x).transpose(*x.dims).coords, x.coords)
    assert_identical(cyact.tanh_backward(x, x.sel(kind="a")).coords, x.coords)


@pytest.mark.parametrize(
    "label",
    [
        lambda array: array.assign_coords(kind=[1, 0]),
        lambda array: array.assign_coords(kind=[1.0, 2.0]),
        lambda array: array.assign_coords(kind=[1, 0]).drop_indexes("kind"),
        lambda array: array.assign_coords(code=("kind", [1, 0])),
        lambda array: array.assign_coords(code=("kind", [1, 0]), one=("kind", [7, 7])).set_index(
            kind=["one", "code"]
        ),
    ],
)
def test_numeric_classes_must_be_their_positions(label):
    scores = xr.DataArray([[9.0], [0.0]], dims=("kind", "sample"))
    with pytest.raises(ValueError, match="scores labels its classes"):
        cyact.cross_entropy(label(scores), [1], axis="kind")
    with pytest.raises(ValueError, match="class_weight labels its classes"):
        cyact.cross_entropy(scores.T, [1], class_weight=label(scores[:, 0]))
    with pytest.raises(ValueError, match="weights labels its classes"):
        cyact.output_gradients([[1.0]], label(scores), [1])
    loss = cyact.cross_entropy(label(scores), label(scores / 9), axis="kind")
    assert loss == pytest.approx(np.log1p(np.exp(-9)))


def test_a_target_may_name_the_classes(x):
    positions = np.array([[3, 0, 1, 1], [2, 2, 0, 3]])
    names = xr.DataArray(x.kind.data[positions], dims=("site", "time"))
    expected = cyact.cross_entropy(x.data, positions.T, axis=1)
    assert cyact.cross_entropy(x, names, axis="kind") == expected


@pytest.mark.parametrize("key", ["sample_weight", "positive_weight"])
@pytest.mark.parametrize("dims", [["time"], ["kind"], ["site", "time"], ["kind", "time"]])
def test_weights_are_paired_by_dimension_name(x, key, dims):
    weight = abs(x).sum(set(x.dims) - set(dims)).transpose(*dims)
    full = {key: weight.broadcast_like(x).transpose(*x.dims).data}
    expected = cyact.logistic_loss(x.data, x.data > 0, **full)
    assert cyact.logistic_loss(x, x > 0, **{key: weight}) == pytest.approx(expected)
    matrix = xr.DataArray(np.eye(2, dtype="f"), dims=("output", "site"))
    if "site" not in dims:
        layer = cyact.output_gradients(x, matrix, x.data > 0, loss="logistic_loss", **{key: weight})
        assert layer.loss == pytest.approx(2 * expected)


def test_where_may_hold_integers(x):
    assert_identical(
        cyact.softmax(x, 1, where=x["rank"] % 2), cyact.softmax(x, 1, where=x["rank"] % 2 == 1)
    )
