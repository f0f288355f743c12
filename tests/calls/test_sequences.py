"""A sequence becomes the array that NumPy would make of it, with floats in double precision."""

from collections import deque, namedtuple

import numpy as np
import pytest

import cyact
from cyact._ops.common import checked_array

SEQUENCES = [
    [0.1, -0.0, np.inf, np.nan],
    [np.float32(0.1), np.float64(0.1), 2**53 + 1, np.int64(-3)],
    [1, np.int64(2**62 + 1), -(2**63)],
    [1, 2.5],
    [1, True],
    [True, False],
    [2**63, 2**63 + 1],
    [-1, 2**63],
    [0.5, np.float16(0.1), np.int8(3), np.array(2.0)],
    [(1.0, 2.0, 3.0), [4.0, 5.0, 6.0]],
    [[[1], [2]], [[3], [4]], [[5], [6]]],
    [[1.0, 2.0], np.ones(2), range(2)],
    [[], []],
    (),
    range(5, -9, -3),
    range(0),
    deque([[1.5], [2.5]]),
    namedtuple("Pair", "a b")(1.0, 2.0),
    np.ones((1,) * 40).tolist(),
]


@pytest.mark.parametrize("sequence", SEQUENCES, ids=range(len(SEQUENCES)))
def test_a_sequence_is_read_as_numpy_reads_it(sequence):
    actual, expected = checked_array(sequence, "x"), np.asarray(sequence)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    assert actual.tobytes() == expected.tobytes()


def test_ragged_sequences_are_refused():
    endless = []
    endless.append(endless)
    vast = [[[[0.0] * 10**5] + [0] * 10**5] + [0] * 10**5] + [0] * 10**5
    for ragged in ([[1], [2, 3]], [[1.0, 2.0], [3.0]], [[1], 2], [1.0, [2.0]], endless, vast):
        with pytest.raises(ValueError, match="ragged"):
            cyact.relu(ragged)


@pytest.mark.parametrize("item", [None, "2", 1j, np.ma.array(1.0, mask=True)], ids=repr)
@pytest.mark.filterwarnings("ignore:.*converting a masked element")
def test_a_late_item_that_is_no_real_number_is_refused(item):
    with pytest.raises(TypeError, match=r"real numbers|masked"):
        cyact.relu([[1.0, 2.0], [3.0, item]])
