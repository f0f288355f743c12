"""The norms, dropout, biases and temperatures on each library's arrays."""

import numpy as np
import pytest
from drawing import normal
from support import assert_close, assert_same_bits, parts

import cyact

CALLS = {
    "layer_norm": lambda x, g, w, t: cyact.layer_norm(x, w, w),
    "rms_norm": lambda x, g, w, t: cyact.rms_norm(x, w),
    "layer_norm_backward": lambda x, g, w, t: cyact.layer_norm_backward(x, g, w),
    "without weights": lambda x, g, w, t: cyact.layer_norm_backward(x, g, axis=0),
    "rms_norm_backward": lambda x, g, w, t: cyact.rms_norm_backward(x, g, axis=(0, 1)),
    "dropout": lambda x, g, w, t: cyact.dropout(x, 0.4, seed=3),
    "dropout_backward": lambda x, g, w, t: cyact.dropout_backward(g, 0.4, seed=3),
    "biased": lambda x, g, w, t: cyact.biased(x, w, "gelu"),
    "biased_backward": lambda x, g, w, t: cyact.biased_backward(x, g, w, "gelu"),
    "bias": lambda x, g, w, t: cyact.softmax(x, bias=w, temperature=2),
    "logsumexp": lambda x, g, w, t: cyact.logsumexp(x, bias=g),
    "temperatures": lambda x, g, w, t: cyact.log_softmax(x, temperature=t),
    "cold": lambda x, g, w, t: cyact.softmax(x, temperature=0, bias=g),
    "greedy": lambda x, g, w, t: cyact.softmax(x, temperature=0),
    "backward": lambda x, g, w, t: cyact.softmax_backward(cyact.softmax(x), g, temperature=t),
    "glu": lambda x, g, w, t: cyact.glu(x, activation="swish", gate="first"),
    "glu_backward": lambda x, g, w, t: cyact.glu_backward(x, 1, activation="gelu", gate="first"),
}
every_call = pytest.mark.parametrize("name", CALLS)


@pytest.fixture
def arrays(rng):
    x, grad = normal(rng, (2, 6, 80), np.float32)
    return x, grad, normal(rng, 80, np.float32), rng.uniform(1, 2, (6, 1))


def check(name, wrapped, arrays, kinds):
    results = parts(CALLS[name](*wrapped))
    for result, expected in zip(results, parts(CALLS[name](*arrays)), strict=True):
        assert isinstance(result, kinds)
        assert_close(np.asarray(result), expected, scale=10)
    return results


@every_call
def test_masked_arrays(name, arrays):
    check(name, map(np.ma.array, arrays), arrays, np.ma.MaskedArray)


def test_masked_entries(arrays):
    x, grad, bias, temperature = arrays
    masked = np.ma.masked_less(x, -3)
    for name in ("dropout", "biased", "bias"):
        assert np.array_equal(CALLS[name](masked, grad, bias, temperature).mask, masked.mask)
    assert_close(
        cyact.biased_backward(masked, grad, bias)[1].data, (grad * ~masked.mask).sum(0), scale=9
    )
    hidden = np.ma.array(-temperature, mask=True)
    assert cyact.softmax(x, temperature=hidden).mask.all()
    with pytest.raises(TypeError, match="x has masked entries, which layer_norm cannot leave out"):
        cyact.layer_norm(masked)
    with pytest.raises(TypeError, match="out only with plain NumPy arrays"):
        cyact.gated_backward(x, x, grad, out=(masked, masked.copy()))


@every_call
def test_pandas(name, arrays):
    pd = pytest.importorskip("pandas")
    index, columns = list("abcdef"), np.arange(80) * 2
    x, grad = (pd.DataFrame(each, index, columns) for each in arrays[:2])
    wrapped = x, grad, pd.Series(arrays[2], columns), pd.DataFrame(arrays[3], index)
    for result in check(name, wrapped, arrays, pd.DataFrame | pd.Series):
        assert list(result.index) == (index if len(result) == 6 else list(columns))
    with pytest.raises(ValueError, match="x and weight have different labels"):
        cyact.layer_norm(x, pd.Series(arrays[2]))


@every_call
def test_xarray(name, arrays):
    xr = pytest.importorskip("xarray")
    coords = {"token": list("abcdef"), "feature": np.arange(80) * 2}
    x, grad = (xr.DataArray(each, coords) for each in arrays[:2])
    weight = xr.DataArray(arrays[2], {"feature": coords["feature"]})
    wrapped = x, grad.T, weight, xr.DataArray(arrays[3][:, 0], dims="token")
    if name == "dropout_backward":
        wrapped = x, grad, weight, None
    for result in check(name, wrapped, arrays, xr.DataArray):
        assert all(result[dim][1] == coords[dim][1] for dim in result.dims)


def test_a_datasets_error_names_the_variable(arrays):
    xr = pytest.importorskip("xarray")
    dataset = xr.Dataset(
        {"scores": (("token", "feature"), arrays[0]), "word": ("token", list("abcdef"))}
    )
    with pytest.raises(TypeError, match=r"variable 'word'.*real numbers"):
        cyact.relu(dataset)
    with pytest.raises(ValueError, match=r"variable 'word'.*'feature'"):
        cyact.layer_norm(dataset, axis="feature")


@every_call
@pytest.mark.parametrize("chunks", [(6, 80), (4, 33), (3, 2)])
def test_dask(name, arrays, chunks):
    da = pytest.importorskip("dask.array")
    wrapped = (
        *(da.from_array(each, chunks) for each in arrays[:2]),
        *(da.from_array(a, 50) for a in arrays[2:]),
    )
    check(name, wrapped, arrays, da.Array)


@pytest.mark.parametrize("chunks", [(1, 9, 300), (2, 4, 131), (3, 9, 1), ((1, 0, 2), 5, 200)])
def test_dropout_does_not_depend_on_chunks(rng, chunks):
    da = pytest.importorskip("dask.array")
    x = normal(rng, (3, 9, 300))
    lazy = cyact.dropout(da.from_array(x, chunks), 0.3, seed=2**63)
    assert_same_bits(lazy.compute(), cyact.dropout(x, 0.3, seed=2**63))


def test_dask_refuses_at_once(arrays):
    da = pytest.importorskip("dask.array")
    x = da.from_array(arrays[0], 3)
    with pytest.raises(ValueError, match="compute_chunk_sizes"):
        cyact.dropout(x[x[:, 0] > 0], 0.1, seed=0)
    with pytest.raises(ValueError, match="rate"):
        cyact.dropout(x, 2, seed=0)
    with pytest.raises(ValueError, match="length 1 along axis"):
        cyact.softmax(x, temperature=np.ones(80))
    with pytest.raises(ValueError, match="compute_chunk_sizes"):
        cyact.layer_norm(x[:, x[0] > 0])


def test_temperatures_as_people_have_them(arrays):
    pd, xr = pytest.importorskip("pandas"), pytest.importorskip("xarray")
    x, temperature = arrays[0], arrays[3]
    frame = pd.DataFrame(x, list("abcdef"))
    series, expected = (
        pd.Series(temperature[:, 0], frame.index),
        cyact.softmax(x, temperature=temperature),
    )
    assert_close(cyact.softmax(frame, temperature=series).to_numpy(), expected)
    assert_close(cyact.softmax(frame.T, 0, temperature=series).to_numpy(), expected.T)
    result = cyact.softmax(xr.DataArray(x), temperature=xr.DataArray(0.5))
    assert_same_bits(result.data, cyact.softmax(x, temperature=0.5))
