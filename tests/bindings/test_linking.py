"""cyact.scalar and cyact.kernels, from a module that is compiled against them."""

import sys
from ctypes import PYFUNCTYPE, c_char_p, c_int, c_ssize_t, c_void_p, py_object, pythonapi
from functools import cache, partial

import numpy as np
import pytest
from accuracy import FUNCTIONS, check, sample, true_values, worst_errors, worst_inputs
from accuracy.bounds import Truth
from accuracy.formulas import mp
from consumers import (
    BUILDING_BLOCKS,
    EVERY_BUILD,
    FORMS,
    LAYERS,
    ROLES,
    build,
    load,
    slow,
    warnings_in,
)
from numpy.testing import assert_allclose, assert_array_equal
from support import assert_close, parts

import cyact
from cyact import kernels
from cyact._spec import exports

pytest.importorskip("setuptools")

STRICT = ["-g0", "-Wall", "-Wextra"]
OPENMP = ["-fopenmp"] if sys.platform == "linux" else []
DOCUMENTED = ["-O3", "-march=native", "-fno-trapping-math", "-fno-math-errno", "-funroll-loops"]
BUILDS = [
    pytest.param(([] if sys.platform == "win32" else ["-O0", *STRICT], "c"), id="O0"),
    pytest.param((["-O2", *STRICT, *OPENMP], "c++"), id="O2-c++"),
    pytest.param((["-O3", "-march=native", *STRICT], "c"), id="O3-native"),
    pytest.param(([*DOCUMENTED, *STRICT, *OPENMP], "c"), id="documented"),
]
each = partial(pytest.mark.parametrize, ids=lambda row: row.name)


@pytest.fixture(scope="module", params=BUILDS if EVERY_BUILD else BUILDS[:1])
def built(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("consumer")
    return folder, build(folder, *request.param)


@pytest.fixture(scope="module")
def consumer(built):
    return load(built[0])


def call(function, name, x, grad=None, parameters=()):
    out = np.empty_like(x)
    function(name, x, grad, out, parameters)
    return out


@slow  # Opt-in, as another compiler may warn of Cython's own code.
def test_the_build_prints_no_warning(built):
    assert warnings_in(built[1]) == []


@each("form", FORMS)
def test_an_activation_matches_the_python_call(consumer, form, precision, rng):
    x, grad = rng.normal(0, 3, (2, 203)).astype(precision)
    x[:3] = np.nan, np.inf, -np.inf
    parameters = [1.25 * each.default + 0.125 for each in form.parameters]
    expected = getattr(cyact, form.name)(*(x, grad)[: len(form.arrays)], *parameters)
    assert_array_equal(call(consumer.kernel, form.name, x, grad, parameters), expected)
    close = 32 * np.finfo(precision).eps
    inline = call(consumer.each_scalar, form.name, x, grad, parameters)
    assert_allclose(inline, expected, rtol=close, atol=close)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_scalar_function_holds_its_bound(consumer, name, precision):
    x, truth = judged_inputs(name, precision)
    defaults = [each.default for each in FUNCTIONS[name]]
    check(name, x, call(consumer.each_scalar, name, x, parameters=defaults), truth)


@cache
def judged_inputs(name, precision):
    x = sample(precision, 20_000 if precision == np.float32 else 300, seed=5)
    x = np.append(x, worst_inputs(name, precision))
    return x, true_values(name, x)


@pytest.mark.parametrize("name", ["exp", "expm1", "log1p"])
def test_exp_expm1_and_log1p_are_within_two_ulp(consumer, name, precision):
    x = sample(precision, 3000)
    x = np.concatenate([x, -x, np.expm1(-np.abs(x))])
    with np.errstate(all="ignore"):
        value = getattr(np, name)(np.float64(x))
    correction = np.zeros_like(value)
    for i in np.flatnonzero(np.isfinite(value) & (value != 0) & np.isfinite(x)):
        correction[i] = getattr(mp, name)(float(x[i])) / float(value[i]) - 1
    result = call(consumer.each_scalar, name, x)
    (worst,) = worst_errors(name, x, result, Truth(value, correction))
    assert worst.error <= 2, worst
    assert_array_equal(result[np.isinf(value)], value[np.isinf(value)])


def test_clamps_keep_nan_and_zero_times_anything_is_zero(consumer, precision):
    x = np.array([np.nan, -np.inf, -3, 0, 1.5, 7], precision)
    other = np.array([1, 2, 3, np.nan, 2, np.inf], precision)
    expected = {
        "at_least": [np.nan, -1, -1, 0, 1.5, 7],
        "at_most": [np.nan, -np.inf, -3, 0, 1.5, 2],
        "clamp": [np.nan, -1, -1, 0, 1.5, 2],
        "times": [np.nan, -np.inf, -9, 0, 3, np.inf],
    }
    for name, _, _, parameters in BUILDING_BLOCKS[3:]:
        bounds = [each.default for each in parameters]
        assert_array_equal(call(consumer.each_scalar, name, x, other, bounds), expected[name])


def problem(export, precision, rng, columns=13):
    """The consumer's arguments for a row function or a loss, with every output filled with 7."""
    shape = (37, columns) if export.by_rows else (203,)
    arrays = {
        "first": rng.normal(0, 3, shape).astype(precision),
        "second": rng.random(shape).astype(precision),
        "result": np.full(shape, 7, precision),
        "hessian": np.full(shape, 7, precision),
        "labels": rng.integers(columns, size=shape[0]),
        "totals": np.full(shape[0], 7, precision),
    }
    arrays["labels"][5] = -100
    return arrays


def solve(consumer, export, arrays, parameters=None):
    function = consumer.rows if export.by_rows else consumer.element_loss
    defaults = [np.nan if each.default is None else each.default for each in export.parameters]
    returned = function(export.name, *arrays.values(), parameters or defaults)
    return [returned] * export.is_loss + [arrays[ROLES[name]] for name in export.outputs]


def assert_refused(consumer, export, arrays, message, parameters=None):
    before = {role: array.copy() for role, array in arrays.items()}
    with pytest.raises(ValueError, match=message):
        solve(consumer, export, arrays, parameters)
    np.testing.assert_equal(arrays, before)


EXPORTS = [export for export in exports("rows", "loss") if export not in LAYERS]
WRITING = [export for export in EXPORTS if export.outputs]


@each("export", EXPORTS)
@pytest.mark.parametrize("columns", [2, 13, 5000])
@pytest.mark.parametrize("in_place", [False, True])
def test_rows_and_losses_match_the_python_call(consumer, export, columns, in_place, precision, rng):
    arrays = problem(export, precision, rng, columns)
    options = {"reduction": "sum"} if export.is_loss else {}
    expected = getattr(cyact, export.name)(*(arrays[ROLES[a]] for a in export.inputs), **options)
    expected = expected if isinstance(expected, tuple) else [expected]
    if in_place:
        arrays["result"] = arrays["first"]
    for got, wanted in zip(solve(consumer, export, arrays), expected, strict=True):
        assert_array_equal(precision.type(got), wanted)


@each("export", [export for export in exports("loss") if export.parameters])
def test_a_losses_parameters_are_used_and_checked(consumer, export, precision, rng):
    arrays, values = problem(export, precision, rng), [0.75, 0.25][: len(export.parameters)]
    for k, parameter in enumerate(export.parameters):
        assert_refused(consumer, export, arrays, parameter.name, [*values[:k], -1, 0])
    options = dict(zip([each.name for each in export.parameters], values, strict=True))
    options |= {"reduction": "sum"} if export.is_loss else {}
    expected = parts(getattr(cyact, export.name)(arrays["first"], arrays["second"], **options))
    for got, wanted in zip(solve(consumer, export, arrays, values), expected, strict=True):
        assert_array_equal(precision.type(got), wanted)


@each("export", [export for export in EXPORTS if export.target in ("counts", "logits")])
def test_negative_counts_and_a_teachers_probabilities_are_refused(consumer, export, precision, rng):
    arrays = problem(export, precision, rng)
    if export.target == "counts":
        arrays["second"][-1] = -1
    else:
        arrays["second"] = cyact.softmax(arrays["second"])
    assert_refused(consumer, export, arrays, "target must")


@each("export", EXPORTS)
def test_no_rows_are_no_work(consumer, export, precision, rng):
    whole = problem(export, precision, rng)
    results = solve(consumer, export, {role: array[:0] for role, array in whole.items()})
    assert not export.is_loss or results[0] == 0
    assert (whole["result"] == 7).all()


@each("export", EXPORTS)
def test_each_mismatched_shape_is_refused(consumer, export, precision, rng):
    for name in (export.inputs + export.outputs)[1:]:
        arrays = problem(export, precision, rng)
        whole = arrays[ROLES[name]]
        for cut in (whole[:-1], whole[..., :-1].copy()):
            assert_refused(consumer, export, arrays | {ROLES[name]: cut}, f"^{name} has length")


@each("export", WRITING)
def test_a_partial_overlap_is_refused(consumer, export, precision, rng):
    for name in export.outputs:
        arrays = problem(export, precision, rng)
        first, output = arrays["first"], arrays[ROLES[name]]
        shared = np.append(first, first)
        arrays["first"] = shared[: first.size].reshape(first.shape)
        arrays[ROLES[name]] = shared[1 : 1 + output.size].reshape(output.shape)
        assert_refused(consumer, export, arrays, "overlaps")


@each("export", [export for export in EXPORTS if len(export.outputs) == 2])
def test_one_array_cannot_be_two_outputs(consumer, export, precision, rng):
    arrays = problem(export, precision, rng)
    assert_refused(consumer, export, arrays | {"hessian": arrays["result"]}, "overlaps")


@each("export", [export for export in EXPORTS if export.labels])
@pytest.mark.parametrize("label", [-1, 13, 2**40])
def test_a_bad_label_is_refused(consumer, export, label, precision, rng):
    arrays = problem(export, precision, rng)
    arrays["labels"][30] = label
    assert_refused(consumer, export, arrays, f"{label} at index 30")


@each("export", [export for export in EXPORTS if export.target == "probabilities"])
@pytest.mark.parametrize("target", [-1, 1.5, np.nan])
def test_a_bad_logistic_target_is_refused(consumer, export, target, precision, rng):
    arrays = problem(export, precision, rng)
    arrays["second"][-1] = target
    assert_refused(consumer, export, arrays, r"\[0, 1\]")


@pytest.mark.parametrize("size", [0, 1, 15, 16, 17, 5000])
def test_an_activation_may_write_over_either_input_and_no_further(consumer, size, precision, rng):
    for position in (0, 1):
        both = rng.normal(size=(2, size + 1)).astype(precision)
        x, grad = both[:, :size]
        expected = both.copy()
        expected[position, :size] = cyact.gelu_backward(x, grad)
        consumer.kernel("gelu_backward", x, grad, both[position, :size], ())
        assert_array_equal(both, expected)


@pytest.mark.parametrize(
    ("name", "grad", "out", "parameters", "message"),
    [
        ("sigmoid", np.s_[20:30], np.s_[40:49], (), "out has length 9 .* 10"),
        ("sigmoid_backward", np.s_[20:31], np.s_[40:50], (), "grad has length 11 .* 10"),
        ("sigmoid", np.s_[20:30], np.s_[9:19], (), "overlaps"),
        ("sigmoid_backward", np.s_[20:30], np.s_[11:21], (), "overlaps"),
        ("leaky_relu", np.s_[20:30], np.s_[40:50], (np.nan,), "alpha"),
        ("softplus", np.s_[20:30], np.s_[40:50], (0,), "beta"),
        ("hard_tanh", np.s_[20:30], np.s_[40:50], (1, -1), "high"),
    ],
)
def test_an_activation_refuses_bad_arguments(
    consumer, name, grad, out, parameters, message, precision
):
    memory = np.arange(50, dtype=precision)
    with pytest.raises(ValueError, match=message):
        consumer.kernel(name, memory[:10], memory[grad], memory[out], parameters)
    assert_array_equal(memory, np.arange(50))


@pytest.mark.parametrize("name", ["softmax", "log_softmax", "softmax_backward"])
def test_empty_rows_need_no_memory(name):
    capsule = kernels.__pyx_capi__[f"{name}_f32"]
    label = PYFUNCTYPE(c_char_p, py_object)(("PyCapsule_GetName", pythonapi))(capsule)
    find = PYFUNCTYPE(c_void_p, py_object, c_char_p)(("PyCapsule_GetPointer", pythonapi))
    arrays = label.count(b"float")
    function = PYFUNCTYPE(c_int, *[c_void_p] * arrays, c_ssize_t, c_ssize_t)(find(capsule, label))
    assert function(*[None] * arrays, 3, 0) == 0


def test_one_ignored_label_among_more_than_float32_can_count(consumer):
    scores, labels = np.zeros((2**24 + 4, 1), np.float32), np.zeros(2**24 + 4, np.int64)
    scores[5], labels[5] = np.nan, -100
    assert consumer.rows("cross_entropy", *[scores] * 4, labels, scores[:, 0]) == 0


def test_kernels_run_and_raise_in_prange(consumer, rng):
    scores, labels = rng.normal(size=(64, 40, 300)), rng.integers(300, size=(64, 40))
    gradient = np.empty_like(scores)
    loss, expected = cyact.cross_entropy_and_gradient(scores, labels, reduction="sum")
    assert consumer.parallel_loss(scores, labels, gradient) == pytest.approx(loss, rel=1e-13)
    assert_allclose(gradient, expected, rtol=1e-13)
    labels[::3, 7] = 300
    with pytest.raises(ValueError, match="300 at index 7"):
        consumer.parallel_loss(scores, labels, gradient)


def layer_arrays(rng, shape, precision):
    x, grad, out = rng.normal(1, 3, (3, *shape)).astype(precision)
    weight, bias, for_weight, for_bias = rng.normal(0, 1, (4, shape[1])).astype(precision)
    names = "x", "grad", "weight", "bias", "out", "for_weight", "for_bias"
    return dict(zip(names, (x, grad, weight, bias, out, for_weight, for_bias), strict=True))


@each("export", LAYERS)
@pytest.mark.parametrize("shape", [(0, 5), (3, 0), (1, 70), (37, 13), (300, 131)])
@pytest.mark.parametrize("in_place", [False, True])
def test_a_layer_matches_the_python_call(consumer, export, shape, in_place, precision, rng):
    arrays = layer_arrays(rng, shape, precision)
    options = {"activation": "elu"} if export.options else {"eps": 0.25}
    expected = parts(getattr(cyact, export.name)(*map(arrays.get, export.inputs), **options))
    if in_place:
        arrays["out"] = arrays["x"]
    consumer.layer(export.name, *arrays.values(), 0.25, b"elu")
    for name, wanted in zip(export.outputs, expected, strict=True):
        assert_close(arrays.get(name, arrays["out"]), wanted, scale=50 * (wanted.ndim == 1))


@each("export", LAYERS)
def test_a_layer_refuses_bad_arguments(consumer, export, rng):
    arrays = layer_arrays(rng, (6, 6), np.float32)
    column, before = export.per_column[0], arrays["out"].copy()
    for changes, options, message in [
        ({}, (0, b"gleu"), "eps must be positive|activation must be"),
        ({column: arrays[column][:5]}, (1, b"silu"), f"{column} has length 5"),
        ({column: arrays["out"][2]}, (1, b"silu"), "overlaps"),
        *(({name: arrays["x"][0]}, (1, b"silu"), "overlaps") for name in export.outputs[1:]),
    ]:
        with pytest.raises(ValueError, match=message):
            consumer.layer(export.name, *(arrays | changes).values(), *options)
    assert_array_equal(arrays["out"], before)


@pytest.mark.parametrize("backward", [False, True])
def test_dropout_matches_the_python_call(consumer, backward, precision, rng):
    x, out = rng.normal(0, 3, (2, 9001)).astype(precision)
    consumer.dropout(x, out, 0.3, 2**64 - 1, backward)
    assert_array_equal(out, cyact.dropout(x, 0.3, seed=2**64 - 1))
    with pytest.raises(ValueError, match="rate"):
        consumer.dropout(x, out, 1.5, 0, backward)
    with pytest.raises(ValueError, match="overlaps"):
        consumer.dropout(x[1:], x[:-1], 0.5, 0, backward)
