import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import run_python

import cyact

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")

X, GRAD = np.random.default_rng(0).normal(0, 3, (2, 6, 4, 10)).astype(np.float32)
CHUNKS = (4, 2, 3)


@pytest.fixture(autouse=True)
def nothing_is_computed_unasked():
    def refuse(*args, **kwargs):
        raise AssertionError("a lazy array was computed")

    with dask.config.set(scheduler=refuse):
        yield


def lazy(array, chunks=CHUNKS):
    return da.from_array(array, chunks, asarray=False)


def computed(result):
    """Through plain pickle, as if on another machine, and true to what it declared."""
    values = pickle.loads(pickle.dumps(result)).compute(scheduler="sync")
    assert (values.shape, values.dtype) == (result.shape, result.dtype)
    return values


@pytest.mark.parametrize("name", cyact.names())
def test_activations_give_the_same_bits(name):
    forward, backward = getattr(cyact, name), getattr(cyact, f"{name}_backward")
    assert_array_equal(computed(forward(lazy(X))), forward(X), strict=True)
    assert_array_equal(computed(backward(lazy(X), lazy(GRAD, 5))), backward(X, GRAD), strict=True)


@pytest.mark.parametrize("grad", [2.0, np.float64(2), GRAD[0], GRAD[:, :1], list(range(10))])
def test_plain_partners_broadcast_and_promote(grad):
    result = cyact.elu_backward(lazy(X), grad, 0.5)
    assert_array_equal(computed(result), cyact.elu_backward(X, grad, 0.5), strict=True)


def test_calls_that_differ_in_a_parameter_are_different_tasks():
    x = lazy(X)
    difference = cyact.leaky_relu(x, 0.5) - cyact.leaky_relu(x, 0.25)
    assert_allclose(computed(difference), np.minimum(X, 0) / 4)


def test_unknown_chunk_sizes():
    x = lazy(X.ravel(), 50)
    for function in cyact.tanh, cyact.softmax, cyact.logsumexp:
        result = function(x[x > 7]).compute(scheduler="sync")
        assert_allclose(result, function(X[X > 7]), rtol=1e-6)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: cyact.softplus(x, -1), ValueError, "beta"),
        (lambda x: cyact.softmax(x, temperature=-1), ValueError, "temperature"),
        (lambda x: cyact.softmax(x, 3), np.exceptions.AxisError, "axis"),
        (lambda x: cyact.softmax(x, where=x), TypeError, "where"),
        (lambda x: cyact.tanh(x * 1j), TypeError, "complex"),
        (lambda x: cyact.gated(x, x, "swsh"), ValueError, "swish"),
        (lambda x: cyact.tanh_backward(x[:1], x), ValueError, r"grad has shape \(6, 4, 10\)"),
        (lambda x: cyact.glu(x[..., :5]), ValueError, "even length"),
        (lambda x: cyact.glu_backward(x[:1], x[..., :5]), ValueError, "grad has shape"),
        (lambda x: cyact.prelu(x[..., :4], np.ones(4)), ValueError, "axis"),
        (lambda x: cyact.prelu(x, [np.nan] * 10), ValueError, "alpha"),
        (lambda x: cyact.tanh(x, out=np.empty_like(X)), TypeError, "out"),
        (lambda x: cyact.tanh(dask.delayed(X)), TypeError, "needs Dask arrays"),
        (lambda x: cyact.tanh(X, out=x), TypeError, "out"),
    ],
)
def test_mistakes_raise_at_the_call(call, error, message):
    with pytest.raises(error, match=message):
        call(lazy(X))


@pytest.mark.parametrize("chunks", [CHUNKS, (2, 4, 10)])
@pytest.mark.parametrize("axis", [-1, (1, 2), None])
@pytest.mark.parametrize("where", [None, GRAD[0] > -2])
def test_the_softmax_family(chunks, axis, where):
    options = {"where": where, "temperature": 0.7}
    lazy_options = options | {"where": where if where is None else lazy(where, 3)}
    for name in "softmax", "log_softmax":
        forward, backward = getattr(cyact, name), getattr(cyact, f"{name}_backward")
        y = forward(X, axis, **options)
        assert_allclose(computed(forward(lazy(X, chunks), axis, **lazy_options)), y, rtol=2e-5)
        result = computed(backward(lazy(y, chunks), GRAD[0], axis, **lazy_options))
        assert_allclose(result, backward(y, GRAD[0], axis, **options), rtol=1e-5, atol=1e-5)
    for keepdims in False, True:
        result = computed(cyact.logsumexp(lazy(X, chunks), axis, where=where, keepdims=keepdims))
        expected = cyact.logsumexp(X, axis, where=where, keepdims=keepdims)
        assert_allclose(result, expected, rtol=1e-6, strict=True)


@pytest.mark.parametrize("where", [None, [False, False, True, True], [False] * 4])
@pytest.mark.parametrize("name", ["softmax", "log_softmax", "logsumexp"])
def test_awkward_rows_split_over_chunks(name, where):
    inf, nan = np.inf, np.nan
    rows = [
        [-inf, -inf, 1, 2],
        [-inf, -inf, -inf, -inf],
        [inf, 0, 1, 2],
        [nan, 0, 1, 2],
        [0, -50, -60, -inf],
        [1e300, 0, 1e300, -1e300],
        [1e9, 1e9 + 1, 1e9 + 2, 1e9 + 3],
    ]
    function, x = getattr(cyact, name), np.array(rows)
    assert_allclose(
        computed(function(lazy(x, (1, 2)), where=where)), function(x, where=where), rtol=2e-14
    )


@pytest.mark.parametrize("temperature", [1.0, 0.3])
def test_split_rows_keep_the_float64_bounds(temperature):
    from accuracy.formulas import mp

    x = np.random.default_rng(1).normal(0, [[1], [5], [20]], (3, 200))
    p = computed(cyact.softmax(lazy(x, 30), temperature=temperature))
    for row, results in zip(x, p, strict=True):
        terms = [mp.exp(mp.mpf(score) / temperature) for score in row]
        total = mp.fsum(terms)
        errors = [
            float(abs(result - term / total)) for result, term in zip(results, terms, strict=True)
        ]
        bounds = 8 - np.log(results) * (1 if temperature == 1 else 4)
        assert (errors <= bounds * np.spacing(results)).all()


def test_a_tiny_temperature_shares_ties_between_chunks():
    result = cyact.softmax(lazy(np.float32([3, 1, 2, 3]), 2), temperature=1e-300)
    assert computed(result).tolist() == [0.5, 0, 0, 0.5]


def test_rows_that_fit_in_a_chunk_come_back_in_the_same_chunks():
    result = cyact.softmax(lazy(X))
    assert result.chunks == lazy(X).chunks
    assert_allclose(computed(result), cyact.softmax(X), rtol=1e-6)


def test_no_task_holds_a_whole_row():
    from dask.callbacks import Callback

    sizes = []
    result = cyact.softmax(da.ones(4000, chunks=100))
    with Callback(posttask=lambda key, value, *_: sizes.append(np.size(value))):
        total = result.sum().compute(scheduler="sync", optimize_graph=False)
    assert total == pytest.approx(1)
    assert max(sizes) == 100


@pytest.mark.parametrize("chunks", [CHUNKS, (3, 1, 3), (2, 4, 10)])
@pytest.mark.parametrize("name", ["tanh", "softmax", "logsumexp", "glu"])
def test_masked_chunks(name, chunks):
    x = np.ma.masked_where(GRAD > 1, X)
    x[0, 0] = np.ma.masked
    result, expected = computed(getattr(cyact, name)(lazy(x, chunks))), getattr(cyact, name)(x)
    assert_array_equal(result.mask, expected.mask)
    assert_allclose(result.compressed(), expected.compressed(), rtol=1e-5)


@pytest.mark.parametrize(
    "call",
    [
        lambda x, grad: [cyact.prelu(x, [0.1, 0.2, 0.3, 0.4], axis=1), cyact.prelu(x, 0.1)],
        lambda x, grad: cyact.prelu_backward(x, grad, [0.1, 0.2, 0.3, 0.4], axis=1),
        lambda x, grad: cyact.prelu_backward(x, grad, GRAD[:, :1, :]),
        lambda x, grad: cyact.prelu_backward(x, grad, 0.1),
        lambda x, grad: [cyact.gated(x[0], grad, cyact.get("elu", alpha=2))],
        lambda x, grad: cyact.gated_backward(x, grad, 1.0, "gelu"),
        lambda x, grad: cyact.gated_backward(x[:, :1], X[0], grad),
        lambda x, grad: [cyact.glu(x), cyact.glu_backward(x, grad[:3], 0)],
        lambda x, grad: [cyact.softmax_backward(X, grad), cyact.glu_backward(X, grad[..., :5])],
    ],
)
def test_functions_of_several_arrays(call):
    for result, expected in zip(call(lazy(X), lazy(GRAD, 3)), call(X, GRAD), strict=True):
        assert_allclose(computed(result), expected, rtol=1e-5, atol=1e-5, strict=True)


def test_losses_compute_their_inputs():
    with dask.config.set(scheduler="sync"):
        assert cyact.squared_error(lazy(X), lazy(GRAD)) == cyact.squared_error(X, GRAD)


def test_a_dask_frame_stays_one():
    pytest.importorskip("pyarrow")
    pd, dd = pytest.importorskip("pandas"), pytest.importorskip("dask.dataframe")
    frame = pd.DataFrame(X[..., 0], columns=list("abcd"))
    parts = dd.from_pandas(frame, npartitions=2)
    for function in cyact.gelu, cyact.softmax, cyact.logsumexp:
        assert function(parts).compute(scheduler="sync").equals(function(frame))
    with pytest.raises(TypeError, match="to_dask_array"):
        cyact.softmax(parts["a"])


def test_a_difference_that_overflows_before_the_temperature_divides_it():
    x = np.array([1.7e308, -1.7e308, 0, 1e308])
    for function, temperature in (cyact.log_softmax, 1e10), (cyact.softmax, 1e308):
        result = computed(function(lazy(x, 1), temperature=temperature))
        assert_allclose(result, function(x, temperature=temperature), rtol=1e-14)


@pytest.mark.parametrize("chunks", [1, 4])
def test_where_may_hold_integers(chunks):
    x, where = lazy(X[0, 0, :4], chunks), np.array([1, 0, 0, 1])
    for function in cyact.softmax, cyact.logsumexp:
        expected = computed(function(x, where=where == 1))
        for given in where, lazy(where, 3):
            assert_array_equal(computed(function(x, where=given)), expected)
        with pytest.raises(ValueError, match="where must hold"):
            computed(function(x, where=lazy(2 * where, 3)))


def test_a_zero_probability_wins_in_a_split_row():
    y, grad = np.array([0.25, 0, 0.75]), np.array([1, np.inf, -1])
    assert computed(cyact.softmax_backward(lazy(y, 1), grad)).tolist() == [0.375, 0, -0.375]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_dominant_entry_of_a_split_row_does_not_cancel(dtype):
    y, small = cyact.log_softmax(np.array([0, -50, -np.inf], dtype)), np.exp(-50)
    result = computed(cyact.log_softmax_backward(lazy(y, 1), np.array([-1, 0, 0], dtype)))
    assert_allclose(result, [-small, small, 0], rtol=1e-5)
    result = computed(cyact.log_softmax_backward(lazy(y, 1), np.array([1, 1e-20, 0], dtype)))
    assert_allclose(result, [small - 1e-20, 1e-20 - small, 0], rtol=1e-5)


@pytest.mark.parametrize("chunks", [(1, 2), (3, 1), (5, 2)])
@pytest.mark.parametrize("wrap", [np.array, np.ma.array])
@pytest.mark.parametrize(
    "backward",
    [
        lambda x: cyact.prelu_backward(x, x, [0.1, 0.2]),
        lambda x: cyact.gated_backward(x, x[:1] / 7, x, "linear"),
        lambda x: cyact.gated_backward(x[0] / 7, x, x, "linear")[::-1],
    ],
)
def test_half_precision_sums_are_float32(backward, wrap, chunks):
    x = np.full((5, 2), -301, np.float16)
    (whole, summed), expected = backward(lazy(wrap(x), chunks)), backward(x)
    assert (whole.dtype, summed.dtype) == (np.float16, np.float32)
    with np.errstate(over="ignore"):  # Dask joins masked chunks with a fill value of 1e20.
        assert_array_equal(whole.compute(scheduler="sync"), expected[0], strict=True)
    assert_allclose(summed.compute(scheduler="sync"), expected[1], rtol=1e-6, strict=True)


SEVERAL_ARRAYS = [
    lambda x: cyact.gated_backward(x, x, x),
    lambda x: cyact.gated_backward(x, X[0, 0], 1.0),
    lambda x: cyact.prelu_backward(x, x, X[0, :, 0]),
    lambda x: cyact.prelu_backward(x, x, 0.1),
    lambda x: [cyact.prelu(x, X[0, 0]), cyact.tanh_backward(x, x)],
    lambda x: [cyact.glu(x), cyact.glu_backward(x, x[..., :5])],
    lambda x: [cyact.softmax_backward(x / 9, x, where=x > 0), cyact.log_softmax_backward(x, x, 0)],
    lambda x: [cyact.softmax(x, where=GRAD[0] > -2)],
    lambda x: [cyact.softmax(x), cyact.log_softmax(x, 0), cyact.logsumexp(x, (0, 2), where=x > 0)],
]


@pytest.mark.parametrize("chunks", [CHUNKS, (2, 4, 10), (6, 4, 10)])
@pytest.mark.parametrize("call", SEVERAL_ARRAYS)
def test_several_arrays_with_unknown_chunk_sizes(call, chunks):
    chosen = X[:, 0, 0] > -1
    results = call(lazy(X, chunks)[lazy(chosen, chunks[0])])
    for result, expected in zip(results, call(X[chosen]), strict=True):
        assert_allclose(result.compute(scheduler="sync"), expected, 1e-5, 1e-4, strict=True)


def test_an_unknown_length_cannot_be_halved():
    x = lazy(X.ravel(), 50)
    with pytest.raises(ValueError, match="compute_chunk_sizes"):
        cyact.glu(x[x > 0])


def test_expression_arrays():
    pytest.importorskip("dask", "2025.12")
    code = """
        from test_dask import *

        assert "expr" in da.Array.__module__
        for array in X, np.ma.masked_greater(X, 5):
            for chunks in CHUNKS, (2, 4, 10), (3, 1, 3):
                for call in SEVERAL_ARRAYS:
                    for result, expected in zip(call(lazy(array, chunks)), call(array)):
                        assert_allclose(result.compute(scheduler="sync"), expected, 1e-5, 1e-4)
        print("equal")
    """
    assert run_python(code, **{"DASK_ARRAY__QUERY_PLANNING": "True"}) == "equal"
