"""The accuracy bounds with their allowances, and the one definition of a result's error."""

from typing import Any, NamedTuple

import ml_dtypes
import numpy as np
from numpy.typing import DTypeLike, NDArray

from cyact._spec import ACTIVATIONS

Array = NDArray[Any]

# Every value and derivative, with its parameters.
FUNCTIONS = {
    name: parameters
    for row in ACTIVATIONS
    for name, parameters in [
        (row.name, row.parameters),
        (f"{row.name}_derivative", row.slope_parameters),
    ]
}

VALUE_ULPS, DERIVATIVE_ULPS, HALF_ULPS, ABSOLUTE_EPS = 4, 8, 1, 2

# Near a zero crossing no relative bound can hold, so for x in these ranges it is absolute.
ABSOLUTE_RANGES = {
    "swish_derivative": (-3.0, 0.0),
    "gelu_derivative": (-3.0, 0.0),
    "gelu_tanh_derivative": (-3.0, 0.0),
    "mish_derivative": (-3.0, 0.0),
    "hard_sigmoid": (-np.inf, np.inf),
    "hard_swish_derivative": (-np.inf, np.inf),
}
NOWHERE = (np.inf, -np.inf)
EXPONENT_BITS = 0x7FF << 52


class Rule(NamedTuple):
    """How one function is judged in one precision."""

    ulps: float
    absolute_from: float
    absolute_to: float
    may_vanish_below: float
    smallest_normal: float
    largest: float
    eps: float


class Truth(NamedTuple):
    """True results, as value·(1 + correction): a float64 alone is too coarse to judge float64."""

    value: Array
    correction: Array | float = 0.0


class Worst(NamedTuple):
    """A largest error, in "ULP" or absolute "eps", and the input that gave it."""

    error: float
    unit: str
    x: float
    bound: float


def rule_for(name: str, dtype: DTypeLike) -> Rule:
    """The half types get 1 ULP and none of the allowances."""
    info = ml_dtypes.finfo(dtype)
    limits = float(info.smallest_normal), float(info.max), float(info.eps)
    if info.bits == 16:
        return Rule(HALF_ULPS, *NOWHERE, 0.0, *limits)
    ulps = DERIVATIVE_ULPS if name.endswith("_derivative") else VALUE_ULPS
    return Rule(ulps, *ABSOLUTE_RANGES.get(name, NOWHERE), limits[0], *limits)


def default_parameters(name: str, dtype: DTypeLike) -> list[float]:
    """The defaults, rounded as a call in this precision rounds them."""
    working = np.promote_types(dtype, np.float32).type
    return [float(working(parameter.default)) for parameter in FUNCTIONS[name]]


# The next three take float64 arrays here, and scalars when the sweep compiles them.


def select(condition: Any, a: Any, b: Any) -> Any:
    return np.where(condition, a, b)


def is_absolute(x: Any, rule: Rule) -> Any:
    everywhere = rule.absolute_from == -np.inf  # At NaN too.
    return everywhere | ((rule.absolute_from <= x) & (x <= rule.absolute_to))


def error_of(x: Any, result: Any, value: Any, correction: Any, rule: Rule) -> Any:
    """In eps where the bound is absolute, else in ULP of the true result. A stray NaN is inf."""
    # Overflow counts as the largest number, so that the bound also holds next to it.
    result = select(np.abs(result) > rule.largest, np.copysign(rule.largest, result), result)
    value = select(np.abs(value) > rule.largest, np.copysign(rule.largest, value), value)
    size = select(np.abs(value) > rule.smallest_normal, np.abs(value), rule.smallest_normal)
    size = select(is_absolute(x, rule), 1.0, size)
    # 2 / 2^floor(log2 size), from the exponent's bits.
    exponent = np.float64(size).view(np.int64) & EXPONENT_BITS
    scale = np.int64(EXPONENT_BITS - exponent).view(np.float64)
    error = np.abs((result - value) * scale - value * scale * correction) * (0.5 / rule.eps)

    vanished = (result == 0) & (np.abs(value) < rule.may_vanish_below)
    both_nan = (result != result) & (value != value)
    return select(vanished | both_nan, 0.0, select(error == error, error, np.inf))


@np.errstate(all="ignore")
def errors(name: str, x: Array, result: Array, truth: Truth) -> Array:
    """The error of each result of the function of this name."""
    if result.dtype != x.dtype or result.shape != x.shape:
        raise ValueError(f"{name} gave {result.dtype}{result.shape} for {x.dtype}{x.shape}")
    return error_of(np.float64(x), np.float64(result), *truth, rule_for(name, x.dtype))


@np.errstate(all="ignore")
def worst_errors(name: str, x: Array, result: Array, truth: Truth) -> list[Worst]:
    """The worst error under each of the bounds, relative and absolute, that these inputs meet."""
    rule = rule_for(name, x.dtype)
    error = errors(name, x, result, truth)
    absolute = is_absolute(np.float64(x), rule)
    found = []
    for unit, bound, among in [("ULP", rule.ulps, ~absolute), ("eps", ABSOLUTE_EPS, absolute)]:
        if among.any():
            at = np.where(among, error, -1).argmax()
            found.append(Worst(float(error[at]), unit, float(x[at]), bound))
    return found
