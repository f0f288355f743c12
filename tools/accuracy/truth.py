"""True results that share no code with the kernels, and the check against them."""

import math

import numpy as np

from cyact import reference

from .bounds import Array, Truth, default_parameters, worst_errors
from .formulas import FORMULAS, mp

BEYOND_FLOATS = mp.mpf(2) ** 2400  # Stands for infinity: results there round to the limits.


def exact_values(name: str, x: Array, parameters: list[float] | None = None) -> Truth:
    """From mpmath, at the default parameters unless others are given."""
    formula = FORMULAS[name.removesuffix("_derivative")][name.endswith("_derivative")]
    parameters = parameters or default_parameters(name, x.dtype)
    values, corrections = np.full(len(x), np.nan), np.zeros(len(x))
    for i, point in enumerate(x.tolist()):
        if math.isnan(point):
            continue
        argument = mp.sign(point) * BEYOND_FLOATS if math.isinf(point) else mp.mpf(point)
        exact = mp.mpf(formula(argument, *parameters))
        values[i] = value = float(exact)
        if 0 < abs(value) < math.inf:
            corrections[i] = exact / value - 1
    return Truth(values, corrections)


@np.errstate(invalid="ignore")  # Widening a signalling NaN.
def true_values(name: str, x: Array) -> Truth:
    """From mpmath for float64. For narrower types, the NumPy reference has digits to spare."""
    if x.dtype == np.float64:
        return exact_values(name, x)
    return Truth(getattr(reference, name)(np.float64(x), *default_parameters(name, x.dtype)))


def check(name: str, x: Array, result: Array, truth: Truth | None = None) -> None:
    """Raises AssertionError unless `result`, the function of this name at 1-d x, is in bounds."""
    for worst in worst_errors(name, x, result, truth or true_values(name, x)):
        if worst.error > worst.bound:
            raise AssertionError(
                f"{x.dtype} {name}({worst.x!r}) is off by {worst.error:.4g} {worst.unit}, "
                f"and the bound is {worst.bound}"
            )
