"""Arrays of more than 2^31 elements. They need 4 GiB, so they run only if CYACT_TEST_HUGE=1."""

import os

import numpy as np
import pytest

import cyact

pytestmark = pytest.mark.skipif(
    os.environ.get("CYACT_TEST_HUGE") != "1", reason="set CYACT_TEST_HUGE=1 to run"
)

SIZE = 2**31 + 2**20


@pytest.fixture
def x():
    """Zeros, then a 3 at the very end."""
    zeros = np.zeros(SIZE, np.float16)
    zeros[-1] = 3
    return zeros


def assert_all_but_the_last(array, value):
    bits = array[:-1].view(np.uint16)
    assert bits.min() == bits.max() == np.float16(value).view(np.uint16)


def test_an_activation(x):
    cyact.sigmoid(x, out=x)
    assert_all_but_the_last(x, 0.5)
    assert x[-1] == cyact.sigmoid(np.float16(3))


@pytest.mark.parametrize(("shape", "axis"), [((-1, 16), 1), ((-1, 4096), 1), ((16, -1), 0)])
def test_many_rows(x, shape, axis):
    rows = x.reshape(shape)
    length = rows.shape[axis]
    last = np.moveaxis(rows, axis, 1)[-1]
    cyact.softmax(rows, axis, out=rows)
    assert last[-1] == pytest.approx(np.exp(3) / (np.exp(3) + length - 1), rel=1e-3)
    last[:] = 1 / length
    assert_all_but_the_last(x, 1 / length)


def test_one_row_and_a_label_at_its_end(x):
    x[-1] = 22
    expected = np.log(SIZE - 1 + np.exp(22))
    assert cyact.logsumexp(x, out=np.empty((), np.float32)) == pytest.approx(expected, rel=1e-6)
    assert cyact.cross_entropy(x, SIZE - 1) == pytest.approx(expected - 22, rel=1e-5)


def test_a_mean(x):
    assert cyact.squared_error(x, np.zeros(SIZE, bool)) == pytest.approx(9 / SIZE, rel=1e-6, abs=0)
