"""The declarations match the functions, and are all that other libraries' arrays go by."""

import inspect
import pickle

import numpy as np
import pytest
from catalogue import FUNCTIONS, arguments
from numpy.testing import assert_allclose
from support import parts

import cyact
from cyact import _spec
from cyact._interop._call import _declared
from cyact._ops.common import PUBLIC, unwrapped
from cyact._spec import OPERATIONS, Operand, OperationSpec, Parameter

X = np.random.default_rng(0).normal(size=(4, 80))
WEIGHT = np.linspace(1, 2, 80)


def test_every_function_of_arrays_is_declared():
    others = {"Activation", "OutputGradients", "get", "names", "objective"}
    assert PUBLIC.keys() - OPERATIONS.keys() <= others
    assert OPERATIONS.keys() <= set(cyact.__all__) & set(dir(cyact.reference))


@pytest.mark.parametrize("name", OPERATIONS)
def test_a_signature_is_as_declared(name):
    function = getattr(cyact, name)
    taken = inspect.signature(function).parameters.values()
    assert [(each.name, each.default) for each in taken if each.kind != each.VAR_KEYWORD] == [
        (each.name, inspect.Parameter.empty if getattr(each, "required", 0) else each.default)
        for each in OPERATIONS[name].arguments
    ]
    assert pickle.loads(pickle.dumps(function)) is function


@pytest.mark.parametrize("name", FUNCTIONS)
def test_results_have_their_declared_shapes(name, rng):
    given = arguments(rng, name, (3, 8))
    shapes = {"full": (3, 8), "half": (3, 4), "per_row": (3,), "row": (8,), "loss": ()}
    assert [part.shape for part in parts(getattr(cyact, name)(**given))] == [
        given[result.of].shape if result.shape == "operand" else shapes[result.shape]
        for result in OPERATIONS[name].results
    ]


def new_norm(x, weight=None, *, axis=-1, eps=1e-6):
    """An operation that only its declaration tells cyact about."""
    if not all(type(array) is np.ndarray for array in (x, weight) if array is not None):
        return unwrapped(new_norm, locals())
    scaled = x / np.sqrt(np.mean(x * x, axis, keepdims=True) + eps)
    return scaled if weight is None else (scaled.swapaxes(axis, -1) * weight).swapaxes(axis, -1)


def declare(monkeypatch, kind="rows", relation="along_axis"):
    taken = _spec.X, Operand("weight", relation, required=False), _spec.AXIS, Parameter("eps", 1e-6)
    declared = OperationSpec("new_norm", "", "norms", kind, taken, _spec.FULL, kernel="new_norm")
    monkeypatch.setitem(OPERATIONS, "new_norm", declared)
    _declared.cache_clear()


@pytest.mark.parametrize("chunks", [(2, 80), (4, 40), (1, 2)])
def test_dask_gives_a_new_row_operation_whole_rows(monkeypatch, chunks):
    da = pytest.importorskip("dask.array")
    declare(monkeypatch)
    x, weight, expected = da.from_array(X, chunks), da.from_array(WEIGHT, 7), new_norm(X, WEIGHT)
    assert_allclose(new_norm(x, weight), expected)
    assert_allclose(new_norm(X, weight), expected)
    assert_allclose(new_norm(x.T, WEIGHT, axis=0), expected.T)
    assert_allclose(new_norm(x[x[:, 0] > 0]), new_norm(X[X[:, 0] > 0]))
    with pytest.raises(ValueError, match=r"weight has shape \(4,\)"):
        new_norm(x, WEIGHT[:4])


def test_a_row_operation_that_cannot_leave_entries_out_refuses_them(monkeypatch):
    declare(monkeypatch)
    assert_allclose(new_norm(np.ma.array(X), WEIGHT), new_norm(X, WEIGHT))
    with pytest.raises(TypeError, match="x has masked entries, which new_norm cannot leave out"):
        new_norm(np.ma.masked_less(X, 0))


@pytest.fixture(
    params=["numpy.ma.array", "pandas.DataFrame", "xarray.DataArray", "dask.array.array"]
)
def wrap(request):
    module, _, name = request.param.rpartition(".")
    return getattr(pytest.importorskip(module), name)


def test_a_new_row_operation_returns_the_kind_that_it_got(monkeypatch, wrap):
    declare(monkeypatch)
    result = new_norm(wrap(X.T), WEIGHT, axis=0)
    assert type(result) is type(wrap(X))
    assert_allclose(result, new_norm(X, WEIGHT).T)


def test_an_unknown_kind_of_operation_is_refused(monkeypatch, wrap):
    declare(monkeypatch, kind="by_index")
    with pytest.raises(TypeError, match=r"new_norm cannot take.*kind 'by_index'"):
        new_norm(wrap(X))


def test_an_unknown_relation_is_refused(monkeypatch, wrap):
    declare(monkeypatch, relation="matrix")
    with pytest.raises(TypeError, match="weight, an operand of relation 'matrix'"):
        new_norm(wrap(X), wrap(X))
