"""Runs through the float32 inputs, with the float64 kernels as the truth.

Those are held to mpmath, so their own error is about 2^-27 of a float32 ULP.
"""

from collections.abc import Callable, Iterable
from typing import Any

import numba
import numpy as np
from numba.extending import overload, register_jitable

from . import bounds
from .bounds import Array, Rule, Truth, error_of, is_absolute

BLOCK = 16384  # Its four arrays fit in a 512 KiB cache.


@overload(bounds.select)
def _select(condition: Any, a: Any, b: Any) -> Any:
    def select(condition: Any, a: Any, b: Any) -> Any:
        return a if condition else b

    return select


register_jitable(is_absolute)
register_jitable(error_model="numpy", forceinline=True)(error_of)


@numba.njit
def _fill(bits: Array, wide: Array, first: int, stride: int) -> None:
    for i in range(BLOCK):
        pattern = np.uint32(first + i * stride)
        bits[i], wide[i] = pattern, np.uint32(pattern).view(np.float32)


@numba.njit(error_model="numpy")
def _beats(x: Array, result: Array, truth: Array, fields: Array, ulps: float, eps: float) -> bool:
    """Whether any error is above these. An early exit from the loops would not vectorise."""
    misrounded = False
    for i in range(BLOCK):
        misrounded |= result[i] != np.float32(truth[i])
    if not misrounded:  # Most blocks end here.
        return False
    rule = Rule(fields[0], fields[1], fields[2], fields[3], fields[4], fields[5], fields[6])
    above = False
    for i in range(BLOCK):
        error = error_of(x[i], np.float64(result[i]), truth[i], 0.0, rule)
        above |= error > (eps if is_absolute(x[i], rule) else ulps)
    return above


@np.errstate(invalid="ignore")
def suspects(
    name: str, true_function: Callable[..., Array], functions: Iterable[Callable], stride: int
) -> Array:
    """Tries every `stride`-th bit pattern. Returns inputs that include each function's worst.

    Errors of a correctly rounded block, which are at most half a ULP, are passed over.
    """
    bits, result = np.empty(BLOCK, np.uint32), np.empty(BLOCK, np.float32)
    x, wide, truth = bits.view(np.float32), np.empty(BLOCK), np.empty(BLOCK)
    parameters = bounds.default_parameters(name, np.float32)
    rule = np.array(bounds.rule_for(name, np.float32))
    records = [(function, {"ULP": 0.0, "eps": 0.0}) for function in functions]
    found = []
    # In random order, few blocks set a record and need a closer look.
    for first in np.random.default_rng(0).permutation(range(0, 2**32, BLOCK * stride)).tolist():
        _fill(bits, wide, first, stride)
        true_function(wide, *parameters, out=truth)
        for function, record in records:
            function(x, out=result)
            if _beats(wide, result, truth, rule, record["ULP"], record["eps"]):
                for worst in bounds.worst_errors(name, x, result, Truth(truth)):
                    record[worst.unit] = max(record[worst.unit], worst.error)
                    found.append(worst.x)
    return np.array(found, np.float32)
