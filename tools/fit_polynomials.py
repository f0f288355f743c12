"""Fit the polynomials of the scalar math, and write cyact/_math/polynomials.pxd.

Each is a weighted least-squares fit at Chebyshev nodes, which comes close to the minimax one.
Coefficients are rounded one at a time, and the rest refitted to make up for it.
"""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import mpmath as mp
import numpy as np

mp.mp.dps = 80
TARGET = Path(__file__).parents[1] / "cyact" / "_math" / "polynomials.pxd"
HEADER = """\
# cython: language_level=3, cdivision=True, boundscheck=False, wraparound=False
# Written by tools/fit_polynomials.py. Each error is the fit's share of the final relative error.

from cython cimport floating

from cyact._math.arithmetic cimport affine, horner
from cyact._math.primitives cimport mul_add
"""
LONGEST_CHAIN = 8  # Longer polynomials run as an even and an odd half, which overlap in the CPU.

Function = Callable[[mp.mpf], mp.mpf]


class Fit(NamedTuple):
    """The interval and the number of coefficients, for one precision."""

    low: float
    high: float
    terms: int


class Polynomial(NamedTuple):
    name: str
    meaning: str
    function: Function
    weight: Function  # What an error in the polynomial does to the result, relatively.
    single: Fit
    double: Fit
    unsplit: int = 2  # The lowest terms decide the rounding error, so they stay in Horner's form.


def half_coth_excess(x: mp.mpf) -> mp.mpf:
    return (mp.sqrt(x) * mp.coth(mp.sqrt(x)) - 1) / x


def scaled_tail(a: mp.mpf) -> mp.mpf:
    return mp.ncdf(-a) * mp.exp(a * a / 2)


def exponent_over_u(scaled: Function) -> Function:
    """log(scaled(a)) / u, as a function of x = u − 4, where u = 8a / (a + 4)."""
    return lambda x: mp.log(scaled(4 * (4 + x) / (4 - x))) / (x + 4)


def scaled_slope(a: mp.mpf) -> mp.mpf:
    return scaled_tail(a) - a * mp.npdf(0)


SLOPE_ZERO = mp.findroot(scaled_slope, 0.75)

POLYNOMIALS = (
    Polynomial(
        "exp_series", "(e^x − 1 − x) / x²",
        lambda x: (mp.expm1(x) - x) / x**2, lambda x: x * x / mp.exp(x),
        Fit(-0.3467, 0.3467, 5), Fit(-0.3467, 0.3467, 10), unsplit=0,
    ),
    Polynomial(
        "coth_series", "(r·coth(r/2) − 2) / r², for x = r²",
        lambda x: (mp.sqrt(x) * mp.coth(mp.sqrt(x) / 2) - 2) / x, lambda x: x / 2,
        Fit(0, 0.1202, 2), Fit(0, 0.1202, 5),
    ),
    Polynomial(
        "half_coth_series", "(h·coth h − 1) / h², for x = h²",
        half_coth_excess, lambda x: x,
        Fit(0, 0.0301, 2), Fit(0, 0.0301, 5),
    ),
    Polynomial(
        "atanh_series", "(2·atanh(w/2) − w) / w³, for x = w²",
        lambda x: (2 * mp.atanh(mp.sqrt(x) / 2) / mp.sqrt(x) - 1) / x, lambda x: x,
        Fit(0, 0.4445, 4), Fit(0, 0.4445, 9),
    ),
    Polynomial(
        "wide_coth_series", "half_coth_series, for |h| up to 1",
        half_coth_excess, lambda x: x,
        Fit(0, 1, 5), Fit(0, 1, 10),
    ),
    Polynomial(
        "tanh_series", "(a − tanh a) / a³, for x = a²",
        lambda x: (1 - mp.tanh(mp.sqrt(x)) / mp.sqrt(x)) / x, lambda x: 3 + x,
        Fit(0, 1, 8), Fit(0, 1, 16),
    ),
    Polynomial(
        "gelu_series", "(log((a/2 + 2)·Φ(−a)) + a²/2) / u, for u = 8a / (a + 4) = x + 4",
        exponent_over_u(lambda a: (a / 2 + 2) * scaled_tail(a)), lambda x: x + 4,
        Fit(-4, 2.23, 9), Fit(-4, 3.24, 24),
    ),
    Polynomial(
        "gelu_slope_series", "(log(2·gelu'(−a) / (1 − a/0.7518)) + a²/2) / u, for the same u and x",
        exponent_over_u(lambda a: 2 * scaled_slope(a) / (1 - a / SLOPE_ZERO)), lambda x: x + 4,
        Fit(-4, 2.23, 8), Fit(-4, 3.24, 21),
    ),
)  # fmt: skip


def fit(polynomial: Polynomial, spec: Fit, dtype: type[np.floating]) -> tuple[list[str], float]:
    """Return the coefficients, lowest power first, and the largest error in units of eps."""
    middle, radius = mp.mpf(spec.high + spec.low) / 2, mp.mpf(spec.high - spec.low) / 2
    count = 6 * spec.terms
    nodes = [middle + radius * mp.cospi(mp.mpf(2 * i + 1) / (2 * count)) for i in range(count)]
    columns = [
        mp.matrix([polynomial.weight(x) * x**power for x in nodes]) for power in range(spec.terms)
    ]
    residual = mp.matrix([polynomial.weight(x) * polynomial.function(x) for x in nodes])
    gram = mp.matrix([[mp.fdot(left, right) for right in columns] for left in columns])
    coefficients = []
    for power in range(spec.terms):
        moments = mp.matrix([mp.fdot(column, residual) for column in columns[power:]])
        rounded = dtype(mp.lu_solve(gram[power:, power:], moments)[0])
        residual -= columns[power] * float(rounded)
        coefficients.append(str(rounded))
    return coefficients, float(mp.norm(residual, mp.inf)) / float(np.finfo(dtype).eps)


def chain(name: str, variable: str, coefficients: list[str]) -> list[str]:
    """Horner's rule, as lines of Cython."""
    highest, second, *rest = reversed(coefficients)
    steps = [f"{name} = horner({name}, {variable}, {c})" for c in rest]
    return [f"{name} = affine({variable}, {highest}, {second})", *steps]


def evaluation(coefficients: list[str], unsplit: int) -> list[str]:
    if len(coefficients) <= LONGEST_CHAIN:
        return chain("p", "x", coefficients)
    even, odd = coefficients[unsplit::2], coefficients[unsplit + 1 :: 2]
    lowest = [f"p = horner(p, x, {c})" for c in reversed(coefficients[:unsplit])]
    halves = chain("p", "x * x", even) + chain("odd", "x * x", odd)
    return [*halves, "p = mul_add(odd, x, p)", *lowest]


def source(polynomial: Polynomial) -> str:
    body = []
    for branch, spec, dtype in (
        ("if floating is float:", polynomial.single, np.float32),
        ("else:", polynomial.double, np.float64),
    ):
        coefficients, error = fit(polynomial, spec, dtype)
        body.append(f"{branch}  # On [{spec.low}, {spec.high}], within {error:.2f} eps.")
        body += [f"    {line}" for line in evaluation(coefficients, polynomial.unsplit)]
    variables = "p, odd" if polynomial.double.terms > LONGEST_CHAIN else "p"
    lines = [f"# {polynomial.meaning}", f"cdef floating {variables}", *body, "return p"]
    signature = f"cdef inline floating {polynomial.name}(floating x) noexcept nogil:\n"
    return signature + "".join(f"    {line}\n" for line in lines)


if __name__ == "__main__":
    TARGET.write_text("\n\n".join([HEADER, *map(source, POLYNOMIALS)]), encoding="utf-8")
