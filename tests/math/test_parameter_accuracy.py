"""The bounds of docs/accuracy.md for parameters other than the defaults."""

import numpy as np
import pytest
from accuracy import sample
from accuracy.bounds import error_of, rule_for
from accuracy.truth import exact_values

import cyact

# Each activation whose parameter is more than a kink's place, with the x that it makes of a z.
SCALED_INPUTS = {
    "leaky_relu": lambda z, alpha: z / alpha,
    "elu": lambda z, alpha: z - np.log(abs(alpha)) * (z < -40),
    "celu": lambda z, alpha: z * alpha,
    "swish": lambda z, beta: z / beta,
    "softplus": lambda z, beta: z / beta,
    "squareplus": lambda z, b: z * np.sqrt(b),
}
SIGNED = ("leaky_relu", "elu", "swish")
VALUE_ULPS, DERIVATIVE_ULPS, ABSOLUTE_EPS = 5, 8, 2


def parameters(rng, name, precision):
    reach = 0.97 * np.log10(float(np.finfo(precision).max))
    sizes = [1.702, 10**reach, 10**-reach, *10 ** rng.uniform(-reach, reach, 3)]
    sizes += list(10 ** rng.uniform(-2, 2, 4))
    return [*sizes, *(np.negative(sizes[::2]) if name in SIGNED else [])]


@pytest.mark.parametrize("suffix", ["", "_derivative"])
@pytest.mark.parametrize("name", SCALED_INPUTS)
@np.errstate(all="ignore")
def test_any_parameter_is_within_bounds(rng, name, suffix, precision):
    rule = rule_for(name + suffix, precision)
    for seed, parameter in enumerate(parameters(rng, name, precision)):
        z, parameter = sample(precision, 120, seed), float(precision.type(parameter))
        stretched = SCALED_INPUTS[name](np.append(z, 2 * z[-50:]).astype(float), parameter)
        x = np.append(z[::3], stretched).astype(precision)
        result = getattr(cyact, name + suffix)(x, parameter).astype(float)
        truth = exact_values(name + suffix, x, [parameter])
        z = x.astype(float) * parameter  # Where swish's derivative crosses zero depends on this.
        absolute = (rule.absolute_from <= z) & (z <= rule.absolute_to)
        bound = np.where(absolute, ABSOLUTE_EPS, DERIVATIVE_ULPS if suffix else VALUE_ULPS)
        excess = error_of(z, result, *truth, rule) - bound
        excess[abs(result - truth.value) <= 2 * rule.smallest_normal] = 0  # A term may be flushed.
        assert excess.max() <= 0, (parameter, x[excess.argmax()])


@pytest.mark.parametrize(
    ("name", "x", "parameter", "expected"),
    [
        ("softplus", -9e7, 1e-6, 8.1940145e-34),
        ("squareplus", 1.1189804e19, 1e37, 1.1408931e19),
        ("swish", -50, 1.702, -5.5018547e-36),
    ],
)
def test_known_values(name, x, parameter, expected):
    result = getattr(cyact, name)(np.float32(x), parameter)
    assert result == pytest.approx(expected, rel=5e-7, abs=0)
