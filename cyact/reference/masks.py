"""Dropout, and the generator of its masks."""

import numpy as np
from numpy.typing import ArrayLike

from ._arrays import Array, narrow, quietly, result_dtype, widen

__all__ = ["dropout", "dropout_backward"]

ROTATIONS = ((10, 26), (11, 21), (13, 27), (23, 5), (6, 20), (17, 11), (25, 10), (18, 20))


def threefry(counter: ArrayLike, key: ArrayLike) -> Array:
    """Threefry-4x32-13. The counter's four words lie along its first axis, as the result's do."""
    keys = np.array(key, np.uint32)
    keys = np.append(keys, np.bitwise_xor.reduce(keys) ^ np.uint32(0x1BD11BDA))
    x = np.array(counter, np.uint32).reshape(4, -1) + keys[:4, None]
    for turn in range(13):
        pairs = ((0, 3), (2, 1)) if turn % 2 else ((0, 1), (2, 3))
        for (a, b), bits in zip(pairs, ROTATIONS[turn % 8], strict=True):
            x[a] += x[b]
            x[b] = (x[b] << bits | x[b] >> 32 - bits) ^ x[a]
        if turn % 4 == 3:
            x += np.roll(keys, -(turn // 4 + 1))[:4, None]
            x[3] += turn // 4 + 1
    return x.reshape(np.shape(counter))


def draws(index: Array, seed: int) -> Array:
    """A number from 0 to 65,535 for each index of a 1-d array."""
    group, number = index // 128, index // 16 % 8
    counter = [index % 16, group % 2**32, group // 2**32, 0 * index]
    words = threefry(counter, [int(seed) % 2**32, int(seed) // 2**32, 0, 0])
    return words[number // 2, np.arange(index.size)] >> 16 * (number % 2) & 0xFFFF


@quietly
def dropout(x: ArrayLike, rate: float, *, seed: int) -> Array:
    """0 with probability `rate`, and otherwise x / (1 − rate)."""
    drawn = draws(np.arange(np.size(x)), seed).reshape(np.shape(x))
    dropped = drawn < np.floor(float(rate) * 2**16 + 0.5)
    return narrow(np.where(dropped, 0, widen(x) / (1 - float(rate))), result_dtype(x))


def dropout_backward(grad: ArrayLike, rate: float, *, seed: int) -> Array:
    """The gradient for x."""
    return dropout(grad, rate, seed=seed)
