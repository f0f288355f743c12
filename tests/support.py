"""Comparisons and probes that several test modules use."""

import os
import subprocess
import sys
import textwrap
import tracemalloc
from pathlib import Path

import numpy as np

import cyact

# The reference is itself float64, so there it cannot vouch for the last three digits.
FLOAT64_SLACK = 1000
HALF_EPS_AND_STEP = {"float16": (2.0**-10, 2.0**-24), "bfloat16": (2.0**-7, 2.0**-133)}


def parts(result):
    """The arrays that a function returned, be it one or several."""
    return [p for p in result if p is not None] if isinstance(result, tuple) else [result]


def wide(x):
    return np.asarray(x).astype(np.float64)


def _assert_all(is_right, actual, expected):
    __tracebackhide__ = True
    if not is_right.all():
        first = tuple(np.argwhere(~is_right)[0].tolist())
        raise AssertionError(
            f"{np.sum(~is_right)} of {is_right.size} differ. "
            f"At {first}: {actual[first]}, expected {expected[first]}"
        )


def _pairs(actual, expected):
    """Each pair of arrays in float64, and their dtype. Shapes and dtypes must match."""
    for a, e in zip(parts(actual), parts(expected), strict=True):
        assert (a.shape, a.dtype) == (e.shape, e.dtype)
        yield wide(a), wide(e), a.dtype


@np.errstate(all="ignore")
def assert_close(actual, expected, ulps=64, scale=0.0):
    """Within ulps·eps·(|expected| + scale) in the working precision, plus a half type's rounding.

    `scale` is the size of the terms that the result is a difference of. NaN and inf must match.
    """
    __tracebackhide__ = True
    for a, e, dtype in _pairs(actual, expected):
        working = np.finfo(np.promote_types(dtype, np.float32))
        relative = ulps * float(working.eps) * (FLOAT64_SLACK if dtype == np.float64 else 1)
        half_eps, half_step = HALF_EPS_AND_STEP.get(dtype.name, (0, float(working.tiny)))
        allowed = relative * (np.abs(e) + scale) + half_eps * np.abs(e)
        allowed = np.fmax(allowed, max(half_step, float(working.tiny)))
        same = (a == e) | (np.isnan(a) & np.isnan(e))
        _assert_all(same | (np.isfinite(e) & (np.abs(a - e) <= allowed)), a, e)


@np.errstate(all="ignore")
def assert_same_bits(actual, expected):
    """Equal, the sign of zero too. One NaN is as good as another."""
    __tracebackhide__ = True
    for a, e, _ in _pairs(actual, expected):
        _assert_all((a.view(np.int64) == e.view(np.int64)) | (np.isnan(a) & np.isnan(e)), a, e)


def assert_is_gradient(gradient, function, x):
    """Compares with central differences of a scalar function, one entry of x at a time."""
    __tracebackhide__ = True
    steps = 1e-6 * np.eye(x.size).reshape(x.size, *x.shape)
    differences = [(function(x + step) - function(x - step)) / 2e-6 for step in steps]
    assert gradient.shape == x.shape
    np.testing.assert_allclose(gradient.ravel(), differences, rtol=1e-6, atol=1e-6)


def extra_bytes(function, *args, **kwargs):
    """The most memory that a call held at once, beyond what it returned, its scratch space too."""
    tracemalloc.start()
    try:
        _held = function(*args, **kwargs)
        returned, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    return peak - returned


def run_python(code, **environment):
    """What the code prints in a new interpreter that exits cleanly. None unsets a variable."""
    path = os.pathsep.join([str(Path(cyact.__file__).parents[1]), *sys.path])
    variables = os.environ | {"PYTHONPATH": path} | environment
    done = subprocess.run(
        [sys.executable, "-P", "-c", textwrap.dedent(code)],
        env={name: value for name, value in variables.items() if value is not None},
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()
