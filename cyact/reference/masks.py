"""Dropout, and the generator of its masks."""

import numpy as np
from numpy.typing import ArrayLike

from ._arrays import Array, narrow, quietly, result_dtype, widen

__all__ = ["dropout", "dropout_backward"]


def philox(counter: ArrayLike, key: ArrayLike) -> Array:
    """Philox-4x32-7. The counter's four words lie along its first axis, as the result's do."""
    x, keys = np.array(counter, np.uint64), np.array(key, np.uint64)
    for _ in range(7):
        high, low = divmod(np.array([x[2] * 0xCD9E8D57, x[0] * 0xD2511F53]), 2**32)
        x = np.array([high[0] ^ x[1] ^ keys[0], low[0], high[1] ^ x[3] ^ keys[1], low[1]])
        keys = (keys + np.array([0x9E3779B9, 0xBB67AE85], np.uint64)) % 2**32
    return x.astype(np.uint32)


def draws(index: Array, seed: int) -> Array:
    """A number from 0 to 65,535 for each index of a 1-d array."""
    group, number = index // 128, index // 16 % 8
    counter = [index % 16, group % 2**32, 0 * index, group // 2**32]
    words = philox(counter, [int(seed) % 2**32, int(seed) // 2**32])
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
