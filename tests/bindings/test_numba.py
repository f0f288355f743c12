"""Inside @njit, cyact gives what it gives from Python."""

import os
import re
import shutil
import subprocess
import sys
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import assert_close

import cyact
from cyact._spec import all_forms

numba = pytest.importorskip("numba")

FORMS = all_forms()
X = np.random.default_rng(0).normal(0, 3, (4, 5, 6)).astype(np.float32)


def function_of(names, expression):
    return eval(f"lambda {', '.join(names)}: {expression}", {**vars(cyact), "np": np})


def assert_same(calls, **arguments):
    """Each of the calls gives the same, compiled or not."""
    function = function_of(arguments, f"({calls},)")
    results = numba.njit(function)(**arguments)
    for result, expected in zip(results, function(**arguments), strict=True):
        assert isinstance(result, np.ndarray) == isinstance(expected, np.ndarray)
        assert_array_equal(result, expected, strict=isinstance(expected, np.ndarray))


def assert_same_error(function, compiled, *arguments):
    with pytest.raises(ValueError) as expected:
        function(*arguments)
    with pytest.raises(ValueError) as raised:
        compiled(*arguments)
    assert (raised.type, str(raised.value)) == (expected.type, str(expected.value))


def scalar_loop(expression, **options):
    scope = dict(vars(cyact))
    exec(f"def loop(x, out, a):\n for i in range(len(x)): out[i] = {expression}", scope)
    return numba.njit(scope["loop"], **options)


def whole_range(dtype):
    rng, info = np.random.default_rng(1), np.finfo(dtype)
    sizes = 2 ** rng.uniform(info.minexp, info.maxexp - 1, 2000)
    edges = [0, 0.25, 0.5, 1, 3, 6, info.max, np.inf, np.nan]
    half = [sizes, edges, *(rng.uniform(0, reach, 2000) for reach in (4, 40, 110, 760))]
    return np.concatenate([*half, *map(np.negative, half)]).astype(dtype)


def assert_matches_kernel(result, expected, label=""):
    info = np.finfo(expected.dtype)
    # They differ as the loops use tables, or have no fused multiply-add, and flush subnormals.
    finite = np.isfinite(expected)
    assert_array_equal(result[~finite], expected[~finite], label)
    assert_allclose(result[finite], expected[finite], 16 * info.eps, 16 * info.tiny, err_msg=label)


def run_script(folder, **environment):
    run = subprocess.run(
        [sys.executable, "script.py"],
        cwd=folder,
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stderr
    return run


def test_every_scalar_function_matches_its_kernel(precision, rng):
    calls = ""
    for row, form in enumerate(FORMS):
        parameters = [f"p[{row}, {k}]" for k in range(len(form.parameters))]
        calls += f"{form.name}({', '.join(['x', 'grad'][: len(form.arrays)] + parameters)}), "
    compiled = numba.njit(function_of(["x", "grad", "p"], f"({calls})"))
    x = whole_range(precision)
    grad = rng.uniform(-1, 1, len(x)).astype(precision)
    grad[::7] = np.nan
    defaults = [[*(each.default for each in form.parameters), 0, 0][:2] for form in FORMS]
    for p in np.array(defaults, float), np.tile([0.3, 3.0], (len(FORMS), 1)):
        results = np.array([compiled(*pair, p) for pair in zip(x, grad, strict=True)], precision)
        for form, result, row in zip(FORMS, results.T, p, strict=True):
            arguments = *(x, grad)[: len(form.arrays)], *row[: len(form.parameters)]
            expected = getattr(cyact, form.name)(*arguments)
            crossing = (x > -10) & (x < 0) & bool(form.suffix)  # Where a slope may pass zero.
            assert_matches_kernel(result[~crossing], expected[~crossing], form.name)
            assert_close(result[crossing], expected[crossing], ulps=4, scale=1)
    assert str(compiled.nopython_signatures[0].return_type.dtype) == precision.name


@pytest.mark.parametrize(
    ("expression", "fastmath"),
    [
        ("relu(x[i])", False),
        ("celu(x[i], a)", False),
        ("gelu(x[i])", True),
        ("silu(x[i], a)", True),
    ],
)
def test_a_scalar_loop_vectorises_and_ignores_fastmath(expression, fastmath):
    x, loop = whole_range(np.float32), scalar_loop(expression, fastmath=fastmath)
    result = np.empty_like(x)
    loop(x, result, 1.0)
    assert_matches_kernel(result, function_of("xia", expression)(x, ..., 1.0))
    assert re.search(r"fcmp \w+ <(vscale x )?\d+ x float>", loop.inspect_llvm(loop.signatures[0]))


def test_scalars_of_each_type():
    calls = "silu(f), elu(i, 2), tanh(b), hard_tanh(u, high=9), relu_backward(f, f), elu(-1.5)"
    arguments = {"f": np.float32(0.3), "i": np.int8(-3), "b": True, "u": np.uint64(2**63)}
    function = function_of(arguments, f"({calls}, relu_backward(f, np.float64(f)))")
    compiled = numba.njit(function)
    expected = function(**arguments)
    assert compiled(**arguments) == pytest.approx(expected, rel=1e-6)
    returned = compiled.nopython_signatures[0].return_type
    assert [str(kind) for kind in returned] == [each.dtype.name for each in expected]


@pytest.mark.parametrize(
    "x",
    [
        X,
        X.T.astype(np.float64),
        X[::-1, 1:, ::2],
        np.broadcast_to(X[0, 0], (3, 6)),
        np.frombuffer(b"-" + X.tobytes(), np.float32, offset=1),
        (9 * X[0]).astype(np.int16),
        np.array(True),
    ],
    ids=["C", "F", "sliced", "broadcast", "unaligned", "int16", "0-d"],
)
def test_arrays_of_any_type_and_layout(x):
    assert_same("elu_backward(x, x, alpha=0.5), softmax(x, 0)", x=x)


def test_a_fortran_result_stays_so():
    assert numba.njit(lambda x: cyact.relu(x))(X.T).flags.f_contiguous


def test_large_and_empty_arrays(rng):
    compiled = numba.njit(lambda x: (cyact.gelu(x), cyact.logsumexp(x)))
    for shape in (1100, 1001), (3, 0), (0, 3):
        x = rng.standard_normal(shape, np.float32)
        for result, function in zip(compiled(x), (cyact.gelu, cyact.logsumexp), strict=True):
            assert_array_equal(result, function(x), strict=True)


def test_grad_is_broadcast_and_promoted():
    assert_same(
        "tanh_backward(x, 0.1), tanh_backward(x, row), tanh_backward_from_output(x, grad=whole)",
        x=X,
        row=X[0, :, :1],
        whole=np.arange(6, dtype=np.uint8),
    )


def test_the_softmax_family():
    assert_same(
        "softmax(x, (0, -1), where=mask, temperature=0.5), log_softmax(x, axis=None), "
        "logsumexp(x, 1, where=mask), logsumexp(x, (2, 0), keepdims=True), logsumexp(x, None), "
        "softmax_backward(x, x[0], 1), log_softmax_backward(x, 2.0, temperature=3)",
        x=X,
        mask=X[0] > 0,
    )


def test_out_is_returned_and_may_overlap():
    elements = numba.njit(lambda x, grad, out: cyact.mish_backward(x, grad, out=out))
    rows = numba.njit(lambda x, grad, out: cyact.softmax_backward(x, grad, out=out))
    places = np.s_[:4, :10:2], np.s_[1:5, :10:2], np.s_[3::-1, :5], np.s_[:4, 1:11:2], np.s_[6:, :5]
    for compiled, place in product((elements, rows), places):
        memory = X.reshape(10, 12).copy()
        x, grad, out = memory[places[0]], memory[0, :10:2], memory[place]
        for second in grad, X[0, :, 0]:
            expected = compiled.py_func(x.copy(), second.copy(), None)
            assert compiled(x, second, out) is out
            assert_array_equal(out, expected)


def test_out_of_another_type():
    assert_same(
        "sigmoid(x, out=np.empty(x.shape)), sigmoid(2, out=np.empty((), np.float32)), "
        "logsumexp(x, out=np.empty((5, 4)).T), sigmoid(x, out=None)",
        x=X,
    )


@pytest.mark.parametrize(
    "expression", ["elu(x, a)", "celu(x, a)", "soft_shrink(x, a)", "hard_tanh(x, 1e-50, a)"]
)
def test_parameters_are_checked_as_in_python(expression):
    function = function_of("xa", expression)
    compiled, x, refused = numba.njit(function, fastmath=True), np.float32(-2), 0
    for a in np.nan, np.inf, -np.inf, 1e39, -1e39, -1.0, -1e-60, 0.0, 1e-60, 1e-40, 2.0:
        try:
            expected = function(x, a)
        except ValueError:
            assert_same_error(function, compiled, x, a)
            refused += 1
        else:
            assert compiled(x, a) == pytest.approx(expected, rel=1e-6, abs=1e-37)
    assert refused >= 4


def test_bad_values_raise_as_in_python_and_write_nothing():
    function = function_of(
        ["grad", "axis", "where", "t", "out"],
        "softmax_backward(np.ones((2, 3)), grad, axis, where=where, temperature=t, out=out)",
    )
    compiled, out = numba.njit(function), np.zeros((2, 6))
    good = [np.ones(3), (0, 1), np.ones(3, bool), 1.0, out[:, ::2]]
    repeating = np.lib.stride_tricks.as_strided(out, (2, 3), (0, 8))
    bad = [(0, np.ones(2)), (0, np.ones(0)), (1, (0, 2)), (1, (-3, 0)), (1, (0, -2))]
    bad += [(2, np.ones(4, bool)), (3, 0.0), (3, np.nan), (4, out[:, ::3]), (4, repeating)]
    for place, value in bad:
        assert_same_error(function, compiled, *good[:place], value, *good[place + 1 :])
    assert not out.any()


@pytest.mark.parametrize(
    "expression",
    ["softplus(x, -1.0)", "relu_backward(1.0, x)", "relu(x, out=x[0])", "logsumexp(x, 3)"],
)
def test_other_bad_values(expression):
    function = function_of("x", expression)
    assert_same_error(function, numba.njit(function), X.copy())


def test_compiled_code_can_catch_an_error():
    @numba.njit
    def attempt(x, beta):
        try:
            return cyact.softplus(x, beta)
        except Exception:
            return x

    assert attempt(X, -1.0) is X
    assert_array_equal(attempt(X, 2.0), cyact.softplus(X, 2.0))


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("relu(x * 1j)", "x must be a real number or an array"),
        ("relu([1.0])", "x must be a real number or an array"),
        ("elu(x, x)", "alpha must be a real number"),
        ("elu(x, beta=1)", "unexpected keyword argument 'beta'"),
        ("tanh(x, x)", "too many positional arguments"),
        ("tanh(x, out=x > 0)", "out must be a writable float32 or float64 array"),
        ("tanh(x, out=frozen)", "out must be a writable float32 or float64 array"),
        ("softmax(x, where=x)", "where must be a bool array"),
        ("softmax(x, True)", "axis must be an integer"),
        ("logsumexp(x, keepdims=x.size > 1)", "keepdims must be a constant"),
        ("cross_entropy(x, x)", "cyact.cross_entropy cannot be compiled"),
    ],
)
def test_what_is_not_supported_is_a_typing_error(expression, message):
    function = function_of(["x", "frozen"], expression)
    with pytest.raises(numba.TypingError, match=message):
        numba.njit(function)(X, np.broadcast_to(X, X.shape))


@pytest.mark.parametrize(
    "body",
    [
        "return x * 2",
        "return mul_add(x, x, 0.5)",
        "return x ** x",
        "return unknown(x)",
        "return x if 0 < x < 1 else x",
        "while x > 0:\n        x = -x\n    return x",
        "cdef real* p = &x\n    return x",
        "cdef int k = 1\n    return x",
        "y = x\n    return y",
        "if x > 0:\n        return x",
    ],
)
def test_the_translator_refuses_what_it_does_not_know(body):
    from llvmlite import ir

    from cyact._bindings.numba_extension import source, translation

    def translate(body):
        definition = source.parse("cyact._math.activations", "real", "f", "real x", f"    {body}\n")
        return translation.translate(ir.Module(), definition, translation.FLOAT, True)

    assert "fmul float" in str(translate("return mul_add(x, x, x) * constant(x, 2)"))
    with pytest.raises(source.TranslationError):
        translate(body)


CACHED = """
import numba
import numpy as np
import cyact

@numba.njit(cache=True, parallel=True)
def layer(x, beta):
    out = cyact.softplus(x, beta)
    for i in numba.prange(len(x)):
        cyact.softmax(out[i], out=out[i])
        out[i, 0] = cyact.gelu(x[i, 0]) + cyact.logsumexp(x[i])
    return out

x = np.random.default_rng(0).normal(size=(300, 50))
np.testing.assert_allclose(layer(x, 2.0), layer.py_func(x, 2.0), 1e-12)
try:
    layer(x, -1.0)
except ValueError as error:
    print(error)
print(len(layer.stats.cache_hits))
"""


def test_prange_and_the_cache_across_an_upgrade(tmp_path):
    (tmp_path / "script.py").write_text(CACHED, "utf-8")
    error = "beta must be positive in float64; got -1.0"
    assert run_script(tmp_path, NUMBA_CACHE_DIR="cache").stdout.splitlines() == [error, "0"]

    # The next release has the extension under another name, and its table in another order.
    package = shutil.copytree(Path(cyact.__file__).parent, tmp_path / "cyact")
    (package / "_bindings/numba_extension").rename(package / "_bindings/moved")
    (package / "_bindings/numba_extension.py").write_text("from .moved import register")
    with (package / "_spec" / "activations.py").open("a", encoding="utf-8") as table:
        table.write("ACTIVATIONS = ACTIVATIONS[::-1]\n")
    assert run_script(tmp_path, NUMBA_CACHE_DIR="cache").stdout.splitlines() == [error, "1"]


def test_an_error_on_a_worker_of_prange_is_not_lost(tmp_path):
    script = """
import numba, numpy as np, cyact
@numba.njit(parallel=True)
def loop(x):
    for i in numba.prange(len(x)):
        x[i] = cyact.celu(1.0, x[i])
loop(np.array([1.0, 1.0, 1.0, -1.0]))
"""
    (tmp_path / "script.py").write_text(script, "utf-8")
    run = run_script(tmp_path, NUMBA_THREADING_LAYER="workqueue")
    assert "alpha must be positive" in run.stderr


def test_a_cpu_without_fused_multiply_add(tmp_path):
    script = """
import numba, numpy as np, cyact
x = np.linspace(-9, 9, 9999, dtype=np.float32)
result = numba.vectorize(lambda x: cyact.gelu_tanh(x))(x)
np.testing.assert_array_max_ulp(result, cyact.gelu_tanh(np.float64(x)).astype(np.float32), 4)
"""
    (tmp_path / "script.py").write_text(script, "utf-8")
    run_script(tmp_path, NUMBA_CPU_NAME="generic")


@pytest.mark.parametrize(
    "call",
    [
        "cyact.relu(x, out=out)",
        "tanh_backward(x, x, out=out)",
        "cyact.softmax(x, out=out[:])",
        "cyact.logsumexp(x, (), out=cyact.elu(x, out=out))",
    ],
)
@pytest.mark.parametrize("out", ["given", "np.empty_like(x)"])
def test_parallel_code_knows_that_the_result_is_out(call, out):
    scope = {"cyact": cyact, "tanh_backward": cyact.tanh_backward, "np": np, "numba": numba}
    source = f"""
def double(x, given):
    out = {out}
    y = {call}
    for i in numba.prange(len(y)):
        y[i] = 2 * x[i]
    return out
"""
    exec(source, scope)
    x = X.ravel()
    assert_array_equal(numba.njit(scope["double"], parallel=True)(x, np.empty_like(x)), 2 * x)


def test_an_out_of_none_is_not_taken_for_the_result():
    compiled = numba.njit(lambda x, out: cyact.relu(x, out=out) + 1, parallel=True)
    assert_array_equal(compiled(X, None), cyact.relu(X) + 1)


def test_integer_masks_are_checked_as_in_python():
    function = function_of(["x", "mask"], "softmax(x, where=mask)")
    compiled, mask = numba.njit(function), np.arange(X.shape[-1]) % 2
    assert_array_equal(compiled(X, mask), cyact.softmax(X, where=mask == 1))
    assert_same_error(function, compiled, X, 2 * mask)


def test_an_out_that_overlaps_itself_is_refused_as_in_python():
    function = function_of(["x", "out"], "relu(x, out=out)")
    compiled = numba.njit(function)
    for step in 1, 3:
        out = np.lib.stride_tricks.sliding_window_view(
            np.zeros(4 * step)[::step], 2, writeable=True
        )
        assert_same_error(function, compiled, np.ones((3, 2)), out)


def test_hard_tanh_takes_infinite_bounds():
    compiled = numba.njit(function_of(["x", "low", "high"], "hard_tanh(x, low, high)"))
    assert (compiled(-5.0, -np.inf, 1.0), compiled(5.0, 0.0, np.inf)) == (-5, 5)
    assert_array_equal(compiled(X, -np.inf, np.inf), X)
