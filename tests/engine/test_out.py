"""`out=`: any layout, float type or overlap, and untouched after an error."""

import numpy as np
import pytest
from catalogue import ELEMENTWISE, FUNCTIONS, ONE_OF_EACH_KIND, arguments, with_out, written
from drawing import LAYOUTS, normal
from support import assert_close, assert_same_bits

import cyact

every_kind = pytest.mark.parametrize("name", with_out(ONE_OF_EACH_KIND))


def assert_holds(name, out, expected):
    native = out.astype(out.dtype.name)
    if name in ELEMENTWISE:
        assert_same_bits(native, expected)
    else:  # The order of a row's sum may follow the layout.
        assert_close(native, expected, scale=np.abs(expected.astype(float)).mean())


@pytest.mark.parametrize("name", with_out(FUNCTIONS))
def test_out_in_any_layout_is_filled_and_returned(rng, name, dtype):
    given = arguments(rng, name, dtype=dtype)
    expected = written(name, **given)
    for layout in LAYOUTS.values():
        out = layout(np.full_like(expected, np.nan))
        assert written(name, **given, out=out) is out
        assert_holds(name, out, expected)


@every_kind
def test_nothing_around_out_is_written(rng, name, dtype):
    for shape in [(1, 2), (3, 10), (17, 18), (257, 6), (2, 4100)]:
        given = arguments(rng, name, shape, dtype)
        expected = written(name, **given)
        buffer = np.full(expected.size + 128, 7, expected.dtype)
        written(name, **given, out=buffer[64:-64].reshape(expected.shape))
        assert (buffer[:64] == 7).all() and (buffer[-64:] == 7).all()


@every_kind
@pytest.mark.parametrize("out_dtype", ["float16", "float32", "float64"])
def test_out_of_another_dtype_is_rounded_once_from_the_working_precision(
    rng, name, dtype, out_dtype
):
    given = arguments(rng, name, dtype=dtype).values()
    working = np.promote_types(dtype, np.float32)
    exact = written(name, *(a.astype(working) if a.dtype == dtype else a for a in given))
    out = written(name, *given, out=np.empty(exact.shape, out_dtype))
    if out.itemsize > exact.itemsize:
        assert (out == out.astype(working)).all()
        out = out.astype(working)
    assert_holds(name, out, exact.astype(out.dtype))


def test_a_half_out_is_not_rounded_by_way_of_float32():
    just_over_a_tie = np.full(40, 1 + 2.0**-11 + 2.0**-40)
    assert (cyact.linear(just_over_a_tie, out=np.empty(40, np.float16)) == 1 + 2.0**-10).all()


def test_bfloat16_out(rng, dtype):
    bfloat16 = pytest.importorskip("ml_dtypes").bfloat16
    x = normal(rng, (5, 40), dtype)
    for function in (cyact.gelu, cyact.softmax):
        expected = function(x.astype(np.float64)).astype(bfloat16)
        assert_close(function(x, out=np.empty(x.shape, bfloat16)), expected)


def test_overflow_into_a_narrow_out_is_silent():
    x, out = np.array([1e300, 1e-300]), np.empty(2, np.float16)
    with np.errstate(all="raise"):
        assert cyact.relu(x, out=out).tolist() == [np.inf, 0]
        assert cyact.log_softmax(x, out=out).tolist() == [0, -np.inf]
        assert cyact.squared_error_and_gradient(x, [0, 0], out=out)[1].tolist() == [np.inf, 0]


def test_out_with_no_axes():
    out = np.empty(())
    assert cyact.sigmoid(0.0, out=out) is out and out == 0.5
    assert cyact.logsumexp([3.0], out=out) is out and out == 3


# Each gives an `out` of this size, from a buffer whose input starts at entry 40.
OVERLAPS = {
    "same start": lambda buffer, shape, size: buffer[40:][:size].reshape(shape),
    "one ahead": lambda buffer, shape, size: buffer[41:][:size].reshape(shape),
    "one behind": lambda buffer, shape, size: buffer[39:][:size].reshape(shape),
    "far ahead": lambda buffer, shape, size: buffer[-size:].reshape(shape),
    "reversed": lambda buffer, shape, size: buffer[40:][:size][::-1].reshape(shape),
    "transposed": lambda buffer, shape, size: buffer[40:][:size].reshape(shape[::-1]).T,
}


@every_kind
@pytest.mark.parametrize("shape", [(300, 6), (50, 50), (40, 7000)], ids=str)
def test_out_may_overlap_any_input(rng, name, shape):
    cyact.set_num_threads(3)
    given = arguments(rng, name, shape)
    expected = written(name, **given)
    for argument, value in given.items():
        for overlap in OVERLAPS.values():
            memory = np.zeros(2 * max(value.nbytes, expected.nbytes) + 1000, np.uint8)
            buffer = memory.view(np.float32)[: max(value.size, expected.size) + 80]
            inside = memory[160:][: value.nbytes].view(value.dtype).reshape(value.shape)
            inside[...] = value
            out = overlap(buffer, expected.shape, expected.size)
            assert_holds(name, written(name, **given | {argument: inside}, out=out), expected)


@pytest.mark.parametrize("name", [n for n in with_out(FUNCTIONS) if n != "logsumexp"])
def test_in_place(rng, name, dtype):
    given = arguments(rng, name, dtype=dtype)
    expected = written(name, **given, out=np.empty(written(name, **given).shape, dtype))
    inputs = [a for a, value in given.items() if value.shape == expected.shape]
    for argument in inputs:
        out = given[argument].copy()
        assert_holds(name, written(name, **given | {argument: out}, out=out), expected)


def test_a_wider_out_may_start_where_its_input_does(rng):
    for name in ("tanh", "softmax"):
        out = np.empty((50, 300), np.float32)
        x = out.ravel().view(np.float16)[: out.size].reshape(out.shape)
        x[...] = normal(rng, x.shape)
        expected = written(name, x.astype(np.float32))
        assert_holds(name, written(name, x, out=out), expected)


def test_out_may_overlap_a_weight(rng):
    scores, labels = normal(rng, (300, 300)), rng.integers(300, size=300)
    for option in ("sample_weight", "class_weight"):
        out = rng.random(scores.shape)
        expected = cyact.cross_entropy_and_gradient(scores, labels, **{option: out[1].copy()})
        result = cyact.cross_entropy_and_gradient(scores, labels, **{option: out[1]}, out=out)
        assert_same_bits(result, expected)


@every_kind
def test_an_unfit_out_is_refused_and_left_alone(rng, name):
    given = arguments(rng, name)
    shape = written(name, **given).shape
    read_only = np.full(shape, 7.0)
    read_only.flags.writeable = False
    for out in [
        read_only,
        np.full(shape, 7),
        np.full(shape, 7 + 0j),
        np.full(shape, 7.0).tolist(),
        np.full(shape[::-1], 7, np.float32),
        np.full(shape[1:], 7, np.float32),
        np.full((1, *shape), 7, np.float32),
        np.full((2, *shape), 7, np.float32),
        np.full(np.prod(shape), 7, np.float32),
    ]:
        with pytest.raises((TypeError, ValueError), match=r"\bout\b"):
            written(name, **given, out=out)
        assert np.all(np.equal(out, 7))


@every_kind
def test_a_bad_argument_leaves_out_alone(rng, name):
    given = arguments(rng, name)
    out = np.full_like(written(name, **given), 7)
    for argument, value in given.items():
        for bad in (value.astype(complex), np.zeros((2, 7))):
            with pytest.raises((TypeError, ValueError)):
                written(name, **given | {argument: bad}, out=out)
            assert (out == 7).all()


def draw_strided(rng, memory, shape):
    """A view with any strides, and the bytes that each of its items covers."""
    strides = rng.integers(-12, 13, len(shape)) * rng.choice([2, 4, 8])
    start = len(memory) // 2 + 4 * rng.integers(-8, 9)
    view = np.ndarray(shape, np.float32, memory, start, strides)
    return view, (start + np.tensordot(strides, np.indices(shape), 1))[..., None] + np.arange(4)


def test_out_is_refused_exactly_when_it_overlaps_itself(rng):
    memory = np.zeros(4096, np.uint8)
    for _ in range(3000):
        shape = tuple(rng.integers(1, 5, rng.integers(1, 4)))
        (x, _), (out, covered) = (draw_strided(rng, memory, shape) for _ in range(2))
        memory[:] = rng.integers(1, 100, len(memory))
        expected = cyact.softsign(x)
        if len(np.unique(covered)) < covered.size:
            with pytest.raises(ValueError, match="overlaps itself"):
                cyact.softsign(x, out=out)
        else:  # And x, which lies in the same memory, is read before it is overwritten.
            assert_same_bits(cyact.softsign(x, out=out), expected)


@every_kind
def test_a_sliding_window_with_gaps_is_no_out(rng, name):
    given = arguments(rng, name)
    shape = written(name, **given).shape
    memory = np.zeros(1000 * sum(shape))
    strides = (8000,) * len(shape) if len(shape) > 1 else (0,)
    with pytest.raises(ValueError, match="overlaps itself"):
        written(name, **given, out=np.lib.stride_tricks.as_strided(memory, shape, strides))
