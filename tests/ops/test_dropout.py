"""Dropout's masks: what they depend on, how random they are, and that they never change."""

import zlib

import numpy as np
import pytest
from cyact._calls.layer_call import dropped
from drawing import LAYOUTS, normal, special_values
from support import assert_close, assert_same_bits

import cyact
from cyact import reference
from cyact.reference.masks import draws, philox

SEEDS = [0, 1, 2**32, 2**64 - 1, 0x0123456789ABCDEF]


def kept(shape, rate=0.5, seed=0):
    return cyact.dropout(np.ones(shape, np.float32), rate, seed=seed) != 0


def test_the_generator_gives_random123s_known_answers():
    ones = [2**32 - 1] * 4
    assert philox([0] * 4, [0] * 2).tolist() == [0x5F6FB709, 0x0D893F64, 0x4F121F81, 0x4F730A48]
    assert philox(ones, ones[:2]).tolist() == [0x5207DDC2, 0x45165E59, 0x4D8EE751, 0x8C52F662]
    pi = [0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344, 0xA4093822, 0x299F31D0]
    assert philox(pi[:4], pi[4:]).tolist() == [0x4DFCCABA, 0x190A87F0, 0xC47362BA, 0xB6B5242A]


def test_masks_never_change():
    assert "".join(map(str, kept(32).astype(int))) == "10010000111100000100011000100000"
    assert [zlib.crc32(kept((37, 1001), 0.1, seed)) for seed in SEEDS] == [
        3809121439,
        1117707065,
        3942649520,
        2369046898,
        2645748541,
    ]


@pytest.mark.parametrize("name", ["dropout", "dropout_backward"])
@pytest.mark.parametrize("shape", [(), (0, 3), (1,), (127,), (3, 5, 38), (129, 3, 2), (301, 257)])
def test_the_mask_depends_on_neither_dtype_nor_layout_nor_threads(rng, name, shape, dtype):
    function, x, seed = getattr(cyact, name), normal(rng, shape, dtype), int(rng.integers(2**63))
    result = function(x, 0.3, seed=seed)
    assert_close(result, getattr(reference, name)(x, 0.3, seed=seed), 1)
    for threads, layout in enumerate(LAYOUTS.values() if shape else (), 1):
        cyact.set_num_threads(threads)
        assert_same_bits(function(layout(x), 0.3, seed=seed), result)
        assert_same_bits(function(x, 0.3, seed=seed, out=layout(x)).astype(dtype), result)
        in_place = layout(x)
        assert function(in_place, 0.3, seed=seed, out=in_place) is in_place
        assert_same_bits(in_place.astype(dtype), result)


def test_any_kind_of_input_and_seed():
    expected = cyact.dropout(np.ones(300), 0.25, seed=7)
    for x in ([1] * 300, np.ones(300, bool), np.broadcast_to(1.0, 300)):
        assert_same_bits(cyact.dropout(x, np.float32(0.25), seed=np.uint8(7)), expected)


def test_an_out_that_overlaps_x(rng):
    memory = normal(rng, 9001)
    expected = cyact.dropout(memory[:-1], 0.5, seed=3)
    assert_same_bits(cyact.dropout(memory[:-1], 0.5, seed=3, out=memory[1:]), expected)


@pytest.mark.parametrize("seed", SEEDS)
def test_indices_beyond_32_bits(seed):
    whole, corner = (2**20, 2**30), (2**19 + 1, 2**30 - 200)
    index = np.ravel_multi_index(np.indices((3, 200)) + np.array(corner)[:, None, None], whole)
    part = dropped(np.ones((3, 200)), "x", 0.5, seed, None, corner, whole)
    assert np.array_equal(part.ravel() != 0, draws(index.ravel(), seed) >= 2**15)


def test_a_dropped_entry_is_zero_whatever_it_held(dtype):
    x = np.resize(special_values(dtype), 1000)
    assert_same_bits(cyact.dropout(x, 1, seed=0), np.zeros_like(x))
    assert_close(cyact.dropout(x, 0, seed=0), x, 0)
    assert_same_bits(cyact.dropout(x, 0.5, seed=0)[~kept(1000)], np.zeros_like(x)[~kept(1000)])


def assert_fair(z):
    """These scores are standard normal: none is extreme, and they spread neither more nor less."""
    __tracebackhide__ = True
    assert np.abs(z).max() < 5
    assert abs(np.mean(np.square(z)) - 1) < 5 * np.sqrt(2 / np.size(z))


@pytest.mark.parametrize("rate", [2**-9, 0.1, 0.5, 0.9])
def test_the_rate_holds_along_each_axis(rate):
    mask = kept((64, 200, 256), rate, seed=5)
    for others in [(1, 2), (0, 2), (0, 1), (0, 1, 2)]:
        count = np.prod([mask.shape[axis] for axis in others])
        assert_fair((1 - mask.mean(others) - rate) / np.sqrt(rate * (1 - rate) / count))


def test_the_rate_is_realised_to_16_bits():
    drawn = draws(np.arange(2**18), 9)
    for step in (1, 2, 6554, 65535):
        for rate in (step - 0.4, step + 0.4):
            assert np.array_equal(kept(2**18, rate / 2**16, 9), drawn >= step)


def correlation(a, b):
    return (2 * np.mean(a == b) - 1) * np.sqrt(a.size)


def test_entries_are_independent():
    mask = kept(2**20, seed=11)
    lags = [*range(1, 300), *(2**k for k in range(9, 20))]
    assert_fair([correlation(mask[lag:], mask[:-lag]) for lag in lags])
    for stride in (1, 16, 128):  # Along counters, along a counter's draws, and along groups.
        counts = np.bincount(np.packbits(mask.reshape(-1, 8, stride), 1).ravel(), minlength=256)
        assert_fair((counts - 512) / np.sqrt(512))


def test_neighbouring_seeds_are_independent():
    masks = np.array([kept(2**14, seed=seed) for seed in range(400)])
    for step in (1, 2, 16):
        assert_fair(list(map(correlation, masks[step:], masks)))
    assert_fair([correlation(masks[0], kept(2**14, seed=2**bit)) for bit in range(64)])
    assert_fair((2 * masks[:, :500].mean(0) - 1) * 20)
    for shift in (1, 16, 128):  # The next seed is not the same stream, further on.
        assert_fair(list(map(correlation, masks[1:, :-shift], masks[:, shift:])))


@pytest.mark.parametrize(
    ("rate", "seed", "error", "message"),
    [
        *(
            (rate, 0, ValueError, r"rate must lie in \[0, 1\]")
            for rate in (-1e-9, 1.01, np.nan, 10)
        ),
        *((rate, 0, TypeError, "rate") for rate in (None, "0.1", [0.1])),
        *((0.1, seed, ValueError, "seed must be from 0") for seed in (-1, 2**64)),
        *((0.1, seed, TypeError, "seed") for seed in (None, 1.0, True, np.random.default_rng(0))),
    ],
)
def test_bad_arguments_change_nothing(rate, seed, error, message):
    x = np.ones(9)
    with pytest.raises(error, match=message):
        cyact.dropout(x, rate, seed=seed, out=x)
    assert (x == 1).all()
