"""No load or store passes either end of an array, which here lies against an unmapped page."""

import ctypes
import mmap
import sys

import numpy as np
import pytest
from catalogue import FUNCTIONS, ONE_OF_EACH_KIND, arguments
from support import assert_same_bits, parts

import cyact
from cyact._spec import OPERATIONS

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs mprotect")

ROOM = 128 * mmap.PAGESIZE
SHAPES = [
    *((n,) for n in (2, 6, 14, 30, 34, 62, 66, 130, 5002)),
    *((rows, n) for rows in (1, 3, 9, 17, 67) for n in (2, 6, 10, 26, 50, 106)),
    (5, 1014),
    (2, 9002),
    (70, 302),
]


class Fence:
    """Memory between two pages that any access faults on."""

    def __init__(self):
        self.memory = np.frombuffer(mmap.mmap(-1, ROOM + 2 * mmap.PAGESIZE), np.uint8)
        for start in (0, ROOM + mmap.PAGESIZE):
            address = ctypes.c_void_p(self.memory.ctypes.data + start)
            assert ctypes.CDLL(None).mprotect(address, ctypes.c_size_t(mmap.PAGESIZE), 0) == 0

    def copy(self, x, at_end, order):
        start = mmap.PAGESIZE + (ROOM - x.nbytes) * at_end
        placed = self.memory[start : start + x.nbytes].view(x.dtype).reshape(x.shape, order=order)
        placed[...] = x
        return placed


@pytest.fixture(scope="module")
def fences():
    return [Fence() for _ in range(8)]


def check(fences, name, given, at_end, order):
    function, unused = getattr(cyact, name), iter(fences)
    expected = function(**{key: np.array(x, order=order) for key, x in given.items()})
    fenced = {key: next(unused).copy(np.asarray(x), at_end, order) for key, x in given.items()}
    assert_same_bits(function(**fenced), expected)
    if OPERATIONS[name].takes_out and not isinstance(expected, tuple):
        out = next(unused).copy(np.zeros_like(expected), at_end, order)
        np.testing.assert_allclose(
            parts(function(**fenced, out=out))[0].astype(float), expected.astype(float), 1e-2, 1e-5
        )


@pytest.mark.parametrize("name", ONE_OF_EACH_KIND)
@pytest.mark.parametrize("order", ["C", "F"])
def test_every_route_stays_inside(rng, fences, name, order, dtype):
    takes_mask = any(operand.holds == "mask" for operand in OPERATIONS[name].operands)
    for shape in SHAPES:
        given = arguments(rng, name, shape, dtype)
        for at_end in (False, True):
            check(fences, name, given, at_end, order)
            if takes_mask:
                check(fences, name, given | {"where": rng.random(shape) < 2}, at_end, order)


@pytest.mark.parametrize("name", sorted(set(FUNCTIONS) - set(ONE_OF_EACH_KIND)))
def test_every_activation_stays_inside(rng, fences, name, precision):
    for length in (1, 7, 37, 301):
        check(fences, name, arguments(rng, name, (length,), precision), True, "C")
