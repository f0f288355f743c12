"""Every loss, and output_loss, on masked arrays, pandas, xarray and Dask."""

import numpy as np
import pytest
from catalogue import LOSSES
from support import assert_close

import cyact


@pytest.fixture(
    params=["numpy.ma.array", "pandas.DataFrame", "xarray.DataArray", "dask.array.array"]
)
def wrap(request):
    module, _, name = request.param.rpartition(".")
    return getattr(pytest.importorskip(module), name)


@pytest.mark.parametrize("loss", LOSSES)
def test_wrapped_arrays_give_the_plain_result(rng, wrap, loss):
    scores, target, weight = rng.normal(size=(5, 3)), rng.random((5, 3)), rng.random(5)
    function = getattr(cyact, f"{loss}_and_gradient")
    expected = function(scores, target, sample_weight=weight)
    assert_close(function(wrap(scores), wrap(target), sample_weight=weight), expected)
    layer = {"weights": np.eye(3), "loss": loss, "sample_weight": weight}
    expected = cyact.output_loss(scores, target=target, **layer)
    assert_close(cyact.output_loss(wrap(scores), target=wrap(target), **layer), expected)


@pytest.mark.parametrize("loss", LOSSES)
def test_masked_entries_are_refused(rng, loss):
    with pytest.raises(TypeError, match="target has masked entries"):
        getattr(cyact, loss)(np.zeros((2, 2)), np.ma.array(rng.random((2, 2)), mask=np.eye(2)))


def test_a_teacher_and_weights_are_paired_by_their_dimensions(rng):
    xr = pytest.importorskip("xarray")
    scores, target = (
        xr.DataArray(a, dims=("class", "x", "y")) for a in rng.normal(size=(2, 3, 3, 3))
    )
    weight = xr.DataArray(rng.random(3), dims="y")
    result = cyact.kl_divergence(scores, target.T, axis="class", sample_weight=weight)
    assert result == cyact.kl_divergence(
        scores.data, target.data, axis=0, sample_weight=weight.data[None]
    )
    with pytest.raises(ValueError, match="dimension"):
        cyact.kl_divergence(scores, target, axis="class", sample_weight=weight.rename(y="class"))


def test_a_teachers_classes_must_be_in_the_students_order(rng):
    pd = pytest.importorskip("pandas")
    frame = pd.DataFrame(rng.normal(size=(3, 3)), columns=list("abc"))
    with pytest.raises(ValueError, match="different labels"):
        cyact.kl_divergence(frame, frame[list("cba")])
    with pytest.raises(ValueError, match="different labels"):
        cyact.output_loss(np.eye(3), frame.T, frame[list("cba")], loss="kl_divergence")
