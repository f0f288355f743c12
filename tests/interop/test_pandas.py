import numpy as np
import pytest
from numpy.testing import assert_array_equal

import cyact

pd = pytest.importorskip("pandas")
assert_frame_equal, assert_series_equal = (
    pd.testing.assert_frame_equal,
    pd.testing.assert_series_equal,
)


@pytest.fixture
def frame():
    values = np.random.default_rng(0).normal(size=(4, 4)).astype(np.float32)
    return pd.DataFrame(values, pd.Index([7, 3, 5, 1], name="id"), list("abcd"))


def like(frame, values):
    return pd.DataFrame(values, frame.index, frame.columns)


@pytest.mark.parametrize("name", ["gelu", "relu_derivative", "softmax", "log_softmax"])
def test_results_keep_the_labels(frame, name):
    function = getattr(cyact, name)
    assert_frame_equal(function(frame), like(frame, function(frame.to_numpy())))
    expected = pd.Series(function(frame["b"].to_numpy()), frame.index, name="b")
    assert_series_equal(function(frame["b"]), expected)


def test_an_index_and_an_extension_array_stay_so():
    pd.testing.assert_index_equal(
        cyact.relu(pd.Index([-1, 2], name="n")), pd.Index([0.0, 2], name="n")
    )
    pd.testing.assert_extension_array_equal(cyact.relu(pd.array([-1, None])), pd.array([0.0, None]))


def test_axes_by_name_and_results_of_other_shapes(frame):
    values = frame.to_numpy()
    assert_frame_equal(cyact.softmax(frame, "index"), like(frame, cyact.softmax(values, 0)))
    assert_series_equal(cyact.logsumexp(frame), pd.Series(cyact.logsumexp(values), frame.index))
    assert list(cyact.logsumexp(frame, 0).index) == list("abcd")
    assert list(cyact.logsumexp(frame, 0, keepdims=True).columns) == list("abcd")
    assert cyact.logsumexp(frame, None) == cyact.logsumexp(values, None)
    half = cyact.glu(frame)
    assert_frame_equal(half, like(frame[["a", "b"]], cyact.glu(values)))
    expected = like(frame, cyact.glu_backward(values, half.to_numpy()))
    assert_frame_equal(cyact.glu_backward(frame, half), expected)


def test_each_gradient_has_the_labels_of_its_input(frame):
    alpha = pd.Series([0.1, 0.2, 0.3, 0.4], frame.index)
    for_x, for_alpha = cyact.prelu_backward(frame, frame, alpha, axis=0)
    expected = cyact.prelu_backward(frame.values, frame.values, alpha.values, axis=0)
    assert_frame_equal(for_x, like(frame, expected[0]))
    assert_series_equal(for_alpha, pd.Series(expected[1], frame.index))


def test_a_series_runs_along_the_columns(frame):
    where = pd.Series([True, False, True, True], frame.columns)
    expected = like(frame, cyact.softmax(frame.values, where=where.values))
    assert_frame_equal(cyact.softmax(frame, where=where), expected)


@pytest.mark.parametrize(
    "call",
    [
        lambda f: cyact.tanh_backward(f, f.sort_index()),
        lambda f: cyact.tanh_backward(f, f[list("dcba")]),
        lambda f: cyact.tanh_backward(f["a"], f["a"].reset_index(drop=True)),
        lambda f: cyact.gated(f, f["a"]),
        lambda f: cyact.prelu(f, f.iloc[0], axis=0),
        lambda f: cyact.softmax(f, where=f.sort_index() > 0),
        lambda f: cyact.glu_backward(f, f[["b", "a"]]),
        lambda f: cyact.squared_error(f["a"], f["b"].sort_index()),
        lambda f: cyact.squared_error(f[["a"]], f["b"].sort_index()),
        lambda f: cyact.squared_error(f["a"], f[["b"]].sort_index()),
        lambda f: cyact.squared_error(
            f["a"].values, f["b"], sample_weight=f["c"].sort_index() ** 2
        ),
        lambda f: cyact.cross_entropy(f, pd.Series([0, 1, 2, 3])),
        lambda f: cyact.cross_entropy(f, pd.Series([0, 1, 2, 3], f.index), axis=0),
        lambda f: cyact.cross_entropy(f, [0, 1, 2, 3], class_weight=pd.Series(1.0, list("dcba"))),
        lambda f: cyact.output_gradients(f, np.ones((4, 4)), pd.Series([0, 1, 2, 3])),
        lambda f: cyact.output_gradients(f, f[list("dcba")], [0, 1, 2, 3]),
    ],
)
def test_different_labels_are_never_paired(frame, call):
    with pytest.raises(ValueError, match="different labels"):
        call(frame)


def test_class_weights_in_order_of_frequency_are_refused():
    labels = pd.Series([1, 1, 0])
    scores, weights = np.arange(6.0).reshape(3, 2), 1 / labels.value_counts()
    with pytest.raises(ValueError, match="sort_index"):
        cyact.cross_entropy(scores, labels, class_weight=weights)
    expected = cyact.cross_entropy(scores, [1, 1, 0], class_weight=[1, 0.5])
    assert cyact.cross_entropy(scores, labels, class_weight=weights.sort_index()) == expected


@pytest.mark.parametrize("dtype", ["int64", "Int64", "category"])
def test_losses_give_numpy_results(frame, dtype):
    labels, weight = pd.Series([0, 3, 1, 1], frame.index, dtype), frame["a"].abs()
    loss, gradient = cyact.cross_entropy_and_gradient(frame, labels, sample_weight=weight)
    expected = cyact.cross_entropy_and_gradient(
        frame.values, [0, 3, 1, 1], sample_weight=weight.values
    )
    assert loss == expected[0]
    assert_array_equal(gradient, expected[1], strict=True)
    layer = cyact.output_gradients(frame, np.eye(4, dtype=np.float32), labels, sample_weight=weight)
    assert layer.loss == pytest.approx(loss)


def test_single_columns_may_have_different_names(frame):
    expected = cyact.squared_error(frame["a"].values, frame["b"].values)
    assert cyact.squared_error(frame[["a"]], frame[["b"]]) == expected


@pytest.mark.parametrize(("given", "returned"), [("Int8", "Float64"), ("Float32", "Float32")])
def test_missing_values_stay_missing(given, returned):
    x = pd.Series([0, None, 0], dtype=given)
    assert_series_equal(cyact.sigmoid(x), pd.Series([0.5, None, 0.5], dtype=returned))
    assert_series_equal(cyact.softmax(x), pd.Series([0.5, None, 0.5], dtype=returned))
    assert_series_equal(cyact.sigmoid(x[:1]), pd.Series([0.5], dtype=returned))
    assert cyact.logsumexp(x[1:2]) is pd.NA
    with pytest.raises(ValueError, match=r"target has missing values.*sample_weight"):
        cyact.squared_error(np.zeros(3), x)


def test_columns_of_mixed_dtypes():
    frame = pd.DataFrame({"flag": [True, False], "count": [-2, 3], "x": [np.nan, 0.5]})
    assert_frame_equal(cyact.relu(frame), frame.astype(float).clip(0))
    frame["count"] = pd.array([None, 3], "Int64")
    assert cyact.relu(frame)["count"].tolist() == [pd.NA, 3]
    assert cyact.softmax(frame[["flag", "count"]]).iloc[0].tolist() == [1, pd.NA]
    with pytest.raises(TypeError, match="column 'city'"):
        cyact.relu(frame.assign(city="Oslo"))


@pytest.mark.parametrize("values", [["1.5"], pd.to_datetime(["2020-01-01"]), [1j]])
def test_what_is_not_a_real_number_is_refused(values):
    with pytest.raises(TypeError):
        cyact.relu(pd.Series(values))


def test_a_masked_partner_gives_missing_values():
    result = cyact.relu_backward(pd.Series([1.0, 2.0]), np.ma.array([3.0, 4.0], mask=[1, 0]))
    assert result.tolist() == [pd.NA, 4]


def test_out(frame):
    out = np.empty(frame.shape, np.float32)
    assert cyact.tanh(frame, out=out) is out
    assert_array_equal(out, cyact.tanh(frame.values))
    with pytest.raises(TypeError, match="out must be a NumPy array"):
        cyact.tanh(frame, out=frame)


OUT_OF_ORDER = [
    pd.Index([1, 0]),
    pd.Index([1, 2]),
    pd.RangeIndex(1, -1, -1),
    pd.Index([1.0, 0.0]),
    pd.Index([True, False]),
    pd.Index([1, 0], dtype="Int64"),
    pd.Index([1, 0], dtype=object),
    pd.CategoricalIndex([1, 0]),
    pd.MultiIndex.from_arrays([[1, 0]]),
    pd.MultiIndex.from_product([["score"], [1, 0]]),
]


@pytest.mark.parametrize("classes", OUT_OF_ORDER, ids=repr)
def test_numeric_classes_must_be_their_positions(classes):
    scores, each = pd.DataFrame([[9.0, 0.0]], columns=classes), pd.Series([1.0, 2.0], classes)
    for name, call in [
        ("scores", lambda: cyact.cross_entropy(scores, pd.Series([1]))),
        ("scores", lambda: cyact.cross_entropy_gradient_and_hessian(scores.T, [1], axis="index")),
        ("scores", lambda: cyact.cross_entropy(scores, [[0.0, 1.0]])),
        ("scores", lambda: cyact.cross_entropy(each, 1)),
        ("class_weight", lambda: cyact.cross_entropy(scores.values, [1], class_weight=each)),
        ("weights", lambda: cyact.output_gradients([[1.0]], scores.T, [1])),
        ("bias", lambda: cyact.output_gradients([[1.0]], scores.values.T, [1], bias=each)),
    ]:
        with pytest.raises(ValueError, match=f"{name} labels its classes.*position, 0 to 1"):
            call()
    probabilities = pd.DataFrame([[1.0, 0.0]], columns=classes)
    assert cyact.cross_entropy(scores, probabilities) == pytest.approx(np.log1p(np.exp(-9)))
    assert cyact.squared_error(scores, [[9, 0]]) == 0


@pytest.mark.parametrize("classes", [[0, 1], [0.0, 1.0], [False, True]])
def test_numeric_classes_in_order_are_taken(classes):
    scores = pd.DataFrame([[0.0, 9.0]], columns=classes)
    assert cyact.cross_entropy(scores, [1]) == pytest.approx(np.log1p(np.exp(-9)))


@pytest.mark.parametrize(
    "wrap",
    [list, np.array, pd.Categorical, pd.Series, lambda names: pd.Series(names, dtype="category")],
)
def test_a_target_may_name_the_columns(wrap):
    scores = pd.DataFrame(np.arange(9.0).reshape(3, 3) ** 2, columns=["dog", "eel", "cat"])
    names, weights = wrap(["cat", "dog", "cat"]), pd.Series([1.0, 2, 3], scores.columns)
    np.testing.assert_equal(
        cyact.cross_entropy_and_gradient(scores, names, class_weight=weights),
        cyact.cross_entropy_and_gradient(scores.values, [2, 0, 2], class_weight=[1, 2, 3]),
    )
    expected = cyact.output_gradients(np.eye(3), scores.values.T, [2, 0, 2])
    assert cyact.output_gradients(np.eye(3), scores.T, names).loss == expected.loss
    with pytest.raises(ValueError, match=r"'cow', which is not among the classes \['dog'"):
        cyact.cross_entropy(scores, wrap(["cat", "cow", "cat"]))
    with pytest.raises(TypeError, match="no labels that name each class"):
        cyact.cross_entropy(scores.values, pd.Series(names), class_weight=weights)


def test_weights_are_paired_as_they_broadcast(frame):
    target, by_column, by_row = frame > 0, frame.iloc[:1].abs(), frame[["a"]].abs()
    for key in "sample_weight", "positive_weight":
        for weight in by_column, by_row, frame.abs():
            expected = cyact.logistic_loss(frame.values, target.values, **{key: weight.values})
            assert cyact.logistic_loss(frame, target, **{key: weight}) == expected
            with pytest.raises(ValueError, match="different labels"):
                cyact.logistic_loss(frame, target, **{key: weight.iloc[::-1, ::-1]})
    for key, series in ("sample_weight", by_column.iloc[0]), ("positive_weight", by_row["a"]):
        with pytest.raises(ValueError, match="different labels"):
            cyact.logistic_loss(frame, target, **{key: series})


@pytest.mark.parametrize("dtype", ["int64", "Int8"])
def test_where_may_hold_integers(frame, dtype):
    where = pd.Series([1, 0, 1, 1], frame.columns, dtype)
    assert_frame_equal(cyact.softmax(frame, where=where), cyact.softmax(frame, where=where == 1))


def test_a_nan_result_is_missing_as_pandas_has_it():
    x = pd.Series([np.inf, 1.0], dtype="Float64")
    assert cyact.softmax(x).isna().all()
    assert cyact.softmax(x.to_frame(), 0).isna().all(axis=None)
    assert cyact.logsumexp([np.nan], where=pd.array([True])) is pd.NA


def test_the_array_of_a_plain_column_is_not_nullable():
    x = pd.Series([np.nan, 1.0, 1.0])
    pd.testing.assert_extension_array_equal(cyact.relu(x.array), x.array)
    assert np.isnan(cyact.softmax(x.array).to_numpy()).all()
