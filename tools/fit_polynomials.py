"""Fit the math's polynomials and tables, and write polynomials.pxd and tables.pxd in cyact/_math.

Each is a weighted least-squares fit at Chebyshev nodes, which comes close to the minimax one.
Coefficients are rounded one at a time, and the rest refitted to make up for it.
"""

from collections.abc import Callable
from pathlib import Path
from textwrap import indent, wrap
from typing import NamedTuple

import mpmath as mp
import numpy as np

mp.mp.dps = 80
MATH = Path(__file__).parents[1] / "cyact" / "_math"
POLYNOMIALS_HEADER = """\
# cython: language_level=3, cdivision=True, boundscheck=False, wraparound=False
# Written by tools/fit_polynomials.py. Each error is the fit's share of the final relative error.

from cyact._math.arithmetic cimport affine, horner, plus
from cyact._simd.primitives cimport mul_add, real, real32
"""
TABLES = '''\
# Written by tools/fit_polynomials.py. Each row is a table for `lookup`.

cdef extern from *:
    """
{definitions}
    """
{declarations}
'''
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
    double: Fit | None = None  # Some serve floats alone.
    unsplit: int = 2  # The lowest terms decide the rounding error, so they stay in Horner's form.


def half_coth_excess(x: mp.mpf) -> mp.mpf:
    return (mp.sqrt(x) * mp.coth(mp.sqrt(x)) - 1) / x


def decay_factor() -> float:
    """The float32 just below 1 whose quotients of the powers 2^(k/32) are nearest to floats."""
    factors = np.arange(0.9375, 0.984375, 2.0**-24)
    quotients = 2 ** (np.arange(32) / 32) / factors[:, None]
    return float(factors[abs(quotients.astype(np.float32) / quotients - 1).max(1).argmin()])


DECAY_FACTOR = decay_factor()
CUBIC_FACTOR = mp.sqrt(8 / mp.pi) * mp.mpf("0.044715")

POLYNOMIALS = (
    Polynomial(
        "exp_poly", "(e^x − 1 − x) / x²",
        lambda x: (mp.expm1(x) - x) / x**2, lambda x: x * x / mp.exp(x),
        Fit(-0.3467, 0.3467, 5), Fit(-0.3467, 0.3467, 10), unsplit=0,
    ),
    Polynomial(
        "fine_exp_poly", "(e^x − 1) / x, within a 32nd or a 16th of an octave",
        lambda x: mp.expm1(x) / x, lambda x: x / mp.exp(x),
        Fit(-0.01084, 0.01084, 2), Fit(-0.02167, 0.02167, 6),
    ),
    Polynomial(
        "decay_poly", "DECAY_FACTOR·e^−x, likewise",
        lambda x: DECAY_FACTOR * mp.exp(-x), mp.exp,
        Fit(-0.01084, 0.01084, 3), Fit(-0.02167, 0.02167, 7),
    ),
    Polynomial(
        "eighths_exp_poly", "(e^x − 1) / x, within an eighth of an octave",
        lambda x: mp.expm1(x) / x, lambda x: x / mp.exp(x),
        Fit(-0.04333, 0.04333, 3),
    ),
    Polynomial(
        "exp2_poly", "2^−40·(2^x − 1) / x",
        lambda x: (2**x - 1) / x / 2**40, lambda x: 2**40 * x / 2**x,
        Fit(-0.58, 0.58, 6),
    ),
    Polynomial(
        "coth_poly", "(r·coth(r/2) − 2) / r², for x = r²",
        lambda x: (mp.sqrt(x) * mp.coth(mp.sqrt(x) / 2) - 2) / x, lambda x: x / 2,
        Fit(0, 0.1202, 2), Fit(0, 0.1202, 5),
    ),
    Polynomial(
        "half_coth_poly", "(h·coth h − 1) / h², for x = h²",
        half_coth_excess, lambda x: x,
        Fit(0, 0.0301, 2), Fit(0, 0.0301, 5),
    ),
    Polynomial(
        "atanh_poly", "(2·atanh(w/2) − w) / w³, for x = w²",
        lambda x: (2 * mp.atanh(mp.sqrt(x) / 2) / mp.sqrt(x) - 1) / x, lambda x: x,
        Fit(0, 0.4445, 4), Fit(0, 0.4445, 9),
    ),
    Polynomial(
        "wide_coth_poly", "half_coth_poly, for |h| up to 1",
        half_coth_excess, lambda x: x,
        Fit(0, 1, 5), Fit(0, 1, 10),
    ),
    Polynomial(
        "tanh_poly", "(a − tanh a) / a³, for x = a²",
        lambda x: (1 - mp.tanh(mp.sqrt(x)) / mp.sqrt(x)) / x, lambda x: 3 + x,
        Fit(0, 1, 8), Fit(0, 1, 16),
    ),
    Polynomial(
        "bell_poly", "(e^(−x/2) − 1) / x",
        lambda x: mp.expm1(-x / 2) / x, lambda x: x * mp.exp(x / 2),
        Fit(-0.6934, 0.6934, 6), Fit(-0.6934, 0.6934, 11), unsplit=1,
    ),
    Polynomial(
        "cubic_coth_poly", "w·coth(c·w/2), for x = w² and gelu_tanh's c",
        lambda x: mp.sqrt(x) * mp.coth(CUBIC_FACTOR * mp.sqrt(x) / 2),
        lambda x: CUBIC_FACTOR**2 * mp.sqrt(x) / 2,
        Fit(0, 23.61, 3), Fit(0, 23.61, 6),
    ),
)  # fmt: skip


def chebyshev_nodes(spec: Fit) -> list[mp.mpf]:
    middle, radius = mp.mpf(spec.high + spec.low) / 2, mp.mpf(spec.high - spec.low) / 2
    count = 6 * spec.terms
    return [middle + radius * mp.cospi(mp.mpf(2 * i + 1) / (2 * count)) for i in range(count)]


def solve(columns: list[mp.matrix], residual: mp.matrix, dtype: type) -> tuple[list[str], float]:
    """Return each column's coefficient, and the largest error in units of eps."""
    gram = mp.matrix([[mp.fdot(left, right) for right in columns] for left in columns])
    coefficients = []
    for k in range(len(columns)):
        moments = mp.matrix([mp.fdot(column, residual) for column in columns[k:]])
        rounded = dtype(mp.lu_solve(gram[k:, k:], moments)[0])
        residual -= columns[k] * float(rounded)
        coefficients.append(str(rounded))
    return coefficients, float(mp.norm(residual, mp.inf)) / float(np.finfo(dtype).eps)


def fit(function: Function, weight: Function, spec: Fit, dtype: type) -> tuple[list[str], float]:
    """A polynomial's coefficients, lowest power first, and its error."""
    nodes = chebyshev_nodes(spec)
    columns = [mp.matrix([weight(x) * x**power for x in nodes]) for power in range(spec.terms)]
    return solve(columns, mp.matrix([weight(x) * function(x) for x in nodes]), dtype)


def fit_ratio(
    function: Function, weight: Function, top: float, degree: int, dtype: type
) -> tuple[list[str], list[str], float]:
    """On [0, top]: a numerator of one degree less, a monic denominator, and the error.

    Loeb's iteration makes the problem linear, by dividing by the last round's denominator.
    """
    nodes = [4 * t / (1 - t) for t in chebyshev_nodes(Fit(0, top / (top + 4), 2 * degree))]
    values, below = [function(x) for x in nodes], [1.0] * degree
    for _ in range(6):
        scales = [weight(x) / mp.polyval([1, *map(mp.mpf, below[::-1])], x) for x in nodes]
        rows = [
            [scale * x**power * factor for power in range(degree + 1) for factor in (-value, 1)]
            for x, value, scale in zip(nodes, values, scales, strict=True)
        ]
        *columns, leading, _ = map(mp.matrix, zip(*rows, strict=True))
        coefficients, error = solve(columns, -leading, dtype)
        below, above = coefficients[::2], coefficients[1::2]
    return above, below, error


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


def function_source(name: str, meaning: str, names: str, *bodies: list[str]) -> str:
    """Each body starts with a comment. The second, if any, is for doubles."""
    lines = bodies[0]
    if len(bodies) == 2:
        lines = []
        for branch, (comment, *steps) in zip(("if real is real32:", "else:"), bodies, strict=True):
            lines += [f"{branch}  {comment}", *(f"    {step}" for step in steps)]
    lines = [f"# {meaning}", f"cdef real {names}", *lines, "return p"]
    signature = f"cdef inline real {name}(real x) noexcept nogil:\n"
    return signature + "".join(f"    {line}\n" for line in lines)


def polynomial_source(polynomial: Polynomial) -> str:
    bodies = []
    for spec, dtype in (polynomial.single, np.float32), (polynomial.double, np.float64):
        if spec:
            coefficients, error = fit(polynomial.function, polynomial.weight, spec, dtype)
            comment = f"# On [{spec.low}, {spec.high}], within {error:.2f} eps."
            bodies.append([comment, *evaluation(coefficients, polynomial.unsplit)])
    split = (polynomial.double or polynomial.single).terms > LONGEST_CHAIN
    return function_source(polynomial.name, polynomial.meaning, "p" + ", odd" * split, *bodies)


def hazard(a: mp.mpf) -> mp.mpf:
    return mp.exp(-a * a / 2) / mp.erfc(a / mp.sqrt(2))


def hazard_source() -> str:
    bodies = []
    for top, degree, dtype in (14.03, 4, np.float32), (37.94, 10, np.float64):
        slope = float(dtype(mp.sqrt(mp.pi / 2)))
        above, below, error = fit_ratio(
            lambda a, slope=slope: (hazard(a) - 1) / a - slope, lambda a: a / hazard(a),
            top, degree, dtype,
        )  # fmt: skip
        steps = [f"q = horner(q, x, {c})" for c in reversed(below[:-1])]
        comment = f"# On [0, {top}], within {error:.2f} eps."
        bodies.append(
            [comment, *chain("p", "x", above), f"q = plus(x, {below[-1]})", *steps, "p = p / q"]
        )
    return function_source(
        "hazard_excess", "(gelu.pxd's hazard(x) − 1) / x − √(π/2)", "p, q", *bodies
    )


def tail_table(tail: Function, top: float, degree: int) -> np.ndarray:
    """Column k gives tail(k/2 + d) as 2^−40·row 0·2^(row 1·d + row 2·d² + ...), for |d| ≤ 1/4."""
    table = np.zeros((degree + 1, 32), np.float32)
    for k in range(round(2 * top) + 1):
        table[0, k] = tail(mp.mpf(k) / 2) * 2**40

        def exponent_over_d(d: mp.mpf, k: int = k) -> mp.mpf:
            return mp.log(tail(k / 2 + d) * 2**40 / float(table[0, k]), 2) / d

        interval = Fit(-0.25 if k else 0, 0.25, degree)
        table[1:, k] = fit(exponent_over_d, lambda d: d, interval, np.float32)[0]
    return table


def tail_tables(name: str, gate: Function, top: float, degree: int) -> dict[str, np.ndarray]:
    """For x·gate(x) at x = −a: its quotient by a, and its slope's by a less the slope's zero."""

    def slope(a: mp.mpf) -> mp.mpf:
        return mp.diff(lambda x: x * gate(x), -a)

    zero = mp.findroot(slope, 0.75)
    return {
        name: tail_table(lambda a: -gate(-a), top, degree),
        f"{name}_SLOPE": tail_table(lambda a: slope(a) / (a - zero), top, degree),
    }


def tanh_gate(x: mp.mpf) -> mp.mpf:
    return mp.sigmoid(mp.sqrt(8 / mp.pi) * (x + mp.mpf("0.044715") * x**3))


def powers(count: int, dtype: type, factor: mp.mpf = 1) -> np.ndarray:
    """factor·2^(k / count)"""
    return np.array([float(factor * 2 ** (mp.mpf(k) / count)) for k in range(count)], dtype)


def tables() -> dict[str, np.ndarray]:
    # Adding an exponent n, shifted so that its eighths lie below the exponent field, gives 2^n.
    eighths = powers(8, np.float32).view(np.uint32) - (np.arange(1016, 1024, dtype="u4") << 20)
    return {
        "POWERS32": np.stack([powers(32, np.float32), powers(32, np.float32, 2**16)]),
        "POWERS64": np.stack([powers(16, np.float64), powers(16, np.float64, 2**16)]),
        "DECAYS32": powers(32, np.float32, 2**-16 / mp.mpf(DECAY_FACTOR)),
        "DECAYS64": powers(16, np.float64, 2**-16 / mp.mpf(DECAY_FACTOR)),
        "EIGHTHS": eighths,
        "TANH": np.float32([float(mp.tanh(k / 4)) for k in range(32)]),
        **tail_tables("GELU", mp.ncdf, 14.74, 4),
        **tail_tables("GELU_TANH", tanh_gate, 11, 5),
    }


def tables_source() -> str:
    definitions, declarations = [], []
    for name, table in tables().items():
        kind, suffix = {"f": ("float", "f"), "d": ("double", ""), "I": ("unsigned", "u")}[
            table.dtype.char
        ]
        shape = "".join(f"[{length}]" for length in table.shape)
        rows = [", ".join(f"{item!s}{suffix}" for item in row) for row in np.atleast_2d(table)]
        items = ", ".join(f"{{{row}}}" for row in rows) if table.ndim == 2 else rows[0]
        definitions += [
            f"CYTHON_UNUSED static const {kind} cyact_{name}{shape} = {{",
            *(f"    {line}" for line in wrap(items, 92, break_on_hyphens=False)),
            "};",
        ]
        declarations.append(f'const {kind} {name} "cyact_{name}"{shape}')
    return TABLES.format(
        definitions=indent("\n".join(definitions), "    "),
        declarations=indent("\n".join(declarations), "    "),
    )


if __name__ == "__main__":
    sources = [POLYNOMIALS_HEADER, *map(polynomial_source, POLYNOMIALS), hazard_source()]
    polynomials = "\n\n".join(sources)
    (MATH / "polynomials.pxd").write_text(polynomials, encoding="utf-8")
    (MATH / "tables.pxd").write_text(tables_source(), encoding="utf-8")
