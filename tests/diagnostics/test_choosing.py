"""compare, recommend, check_derivative and plot."""

import math
import re
import sys

import numpy as np
import pytest
from numpy import inf
from numpy.testing import assert_allclose

import cyact
from cyact import Activation, get


def naive_sigmoid(x):
    return np.exp(x) / (1 + np.exp(x))  # NaN for large x.


def naive_slope(x):
    return naive_sigmoid(x) * (1 - naive_sigmoid(x))  # Exactly 0 from 37 on.


ASINH = Activation("asinh", np.arcsinh, lambda x: 1 / np.hypot(1, x))  # Unbounded, but barely.

# Activation, bounds, slopes beside 0, saturates, can die.
SHAPES = [
    ("linear", (-inf, inf), (1, 1), False, False),
    ("sigmoid", (0, 1), (0.25, 0.25), True, False),
    ("tanh", (-1, 1), (1, 1), True, False),
    ("softsign", (-1, 1), (1, 1), True, False),
    ("relu", (0, inf), (0, 1), False, True),
    ("relu6", (0, 6), (0, 1), True, True),
    ("swish", (-0.2784645428, inf), (0.5, 0.5), False, False),
    ("gelu", (-0.1699712075, inf), (0.5, 0.5), False, False),
    ("hard_swish", (-0.375, inf), (0.5, 0.5), False, True),
    ("log_sigmoid", (-inf, 0), (0.5, 0.5), False, False),
    ("squareplus", (0, inf), (0.5, 0.5), False, False),
    ("tanh_shrink", (-inf, inf), (0, 0), False, False),
    (get("leaky_relu", alpha=0), (0, inf), (0, 1), False, True),
    (get("leaky_relu", alpha=1e-4), (-inf, inf), (1e-4, 1), False, False),
    (get("elu", alpha=3), (-3, inf), (3, 1), False, False),
    (get("swish", beta=1000), (-0.0002784645428, inf), (0.5, 0.5), False, False),
    (get("hard_tanh", low=-500, high=2e4), (-500, 2e4), (1, 1), True, True),
    (get("threshold", cutoff=1, value=5), (1, inf), (0, 0), False, True),
    (Activation("naive", naive_sigmoid, naive_slope), (0, 1), (0.25, 0.25), True, False),
    (Activation("sine", np.sin, np.cos), (-1, 1), (1, 1), False, False),
    (ASINH, (-inf, inf), (1, 1), False, False),
    (Activation("sign", np.sign, lambda x: 0), (-1, 1), (0, 0), True, True),
    ("squared_relu", (0, inf), (0, 0), False, True),
    ("exponential", (0, inf), (1, 1), False, False),
    ("sparse_plus", (0, inf), (0.5, 0.5), False, True),
    ("sparse_sigmoid", (0, 1), (0.5, 0.5), True, True),
]  # fmt: skip


@pytest.mark.parametrize("shape", SHAPES, ids=lambda shape: str(shape[0]))
def test_compare_finds_the_known_shape(shape):
    activation, bounds, slopes, saturates, can_die = shape
    (row,) = cyact.compare(activation)
    assert_allclose(row.range, bounds, rtol=1e-8)
    assert_allclose((row.slope_left, row.slope_right), slopes)
    assert (row.saturates, row.can_die) == (saturates, can_die)


def test_every_row_of_compare_is_true_of_its_function():
    x = np.concatenate([[-1e12], np.linspace(-10, 10, 20001), [1e12]])
    rows = cyact.compare()
    assert [row.name for row in rows] == cyact.names()
    for row in rows:
        f = get(row.name)
        reached = np.array([f(x).min(), f(x).max()])
        bounds = np.where(abs(reached) > 1e9, np.copysign(inf, reached), reached)
        assert_allclose(row.range, bounds, atol=1e-6)
        quotients = np.diff(f([-1e-7, 0, 1e-7])) / 1e-7
        assert_allclose((row.slope_left, row.slope_right), quotients, atol=1e-6)
        assert row.can_die == (np.count_nonzero(f.derivative(x[1:-1]) == 0) > 1)


def test_a_slope_beside_zero_is_printed_as_its_limit():
    root = Activation("root", np.cbrt, lambda x: np.cbrt(x) ** -2 / 3)
    rows = cyact.compare("squared_relu", root)
    assert [row.cells()[2:4] for row in rows] == [("0", "0"), ("inf", "inf")]


@pytest.mark.parametrize(
    "given",
    [
        (cyact.relu, cyact.gelu),
        (["relu", "gelu"],),
        (np.array(["ReLU", "GELU"]),),
        ("relu", (get("gelu"),)),
        ({"relu": 1, cyact.gelu: 2}.keys(),),
    ],
)
def test_compare_takes_functions_and_collections(given):
    assert cyact.compare(*given) == cyact.compare("relu", "gelu")


def test_an_empty_list_is_not_taken_for_every_activation():
    with pytest.raises(ValueError, match="is empty"):
        cyact.compare([])


@pytest.mark.parametrize(
    "tool",
    [
        cyact.compare,
        cyact.check_derivative,
        lambda f: cyact.diagnose(f, np.eye(2)),
        lambda f: cyact.gradient_flow(f, [np.eye(2)], np.eye(2)),
    ],
)
def test_each_tool_takes_cyacts_function_and_says_what_another_lacks(tool):
    assert tool(cyact.tanh) == tool("tanh")
    with pytest.raises(TypeError, match="'sine' has no derivative"):
        tool(Activation("sine", np.sin))
    for functions in ((math.sin, np.cos), (np.sin, math.cos)):
        with pytest.raises(TypeError, match="takes one number"):
            tool(Activation("sine", *functions))


def test_a_users_name_is_only_text_in_the_table():
    table = cyact.compare(
        "relu", Activation("relu", np.sin, np.cos), Activation("{a}%s", abs, np.sign)
    )
    assert [row.suits for row in table] == ["most hidden layers", "", ""]
    assert repr(table).splitlines()[-1].split()[:4] == ["{a}%s", "0", "to", "inf"]


def test_a_function_that_is_not_element_wise_is_refused():
    with pytest.raises(ValueError, match="element by element"):
        cyact.compare(Activation("steps", np.diff, np.diff))


@pytest.mark.parametrize(
    "task",
    ["Multi-Label", "non-negative regression", "robust", "quantile", "Poisson", "transformer"],
)
def test_recommend_names_real_functions_and_a_reason(task):
    advice = cyact.recommend(task)
    assert all(hasattr(cyact, name) for name in (*advice.hidden, *advice.output, advice.loss))
    assert advice.reason in " ".join(repr(advice).split())


@pytest.mark.parametrize(
    ("spelling", "task"),
    [
        ("classification", "multiclass"),
        ("Binary classification", "binary"),
        ("multi-label classification", "multilabel"),
        ("CNN", "image"),
        ("lstm", "recurrent"),
        ("LLM", "transformer"),
    ],
)
def test_recommend_knows_what_people_call_a_task(spelling, task):
    assert cyact.recommend(spelling).task == task


def test_an_unknown_task_lists_the_known_ones():
    with pytest.raises(
        ValueError, match=r"Did you mean 'regression'.*one of 'image', .*'transformer'"
    ):
        cyact.recommend("regresion")
    with pytest.raises(ValueError, match=r"depends on what it predicts\. Choose one of"):
        cyact.recommend("MLP")
    with pytest.raises(TypeError, match="Choose one of"):
        cyact.recommend(None)


@pytest.mark.parametrize(
    "activation",
    [
        *cyact.names(),
        *(shape[0] for shape in SHAPES if not isinstance(shape[0], str)),
        Activation("log", np.log, lambda x: 1 / x),
        Activation("offset", lambda x: 1e6 + np.sin(x), np.cos),
        Activation("in place", lambda x: np.maximum(x, 0, out=x), lambda x: x > 0),
        Activation("float32", lambda x: cyact.gelu(np.float32(x)), cyact.gelu_derivative),
    ],
    ids=str,
)
def test_a_right_derivative_passes(activation):
    assert cyact.check_derivative(activation).points > 900


@pytest.mark.parametrize(
    ("forward", "derivative", "between"),
    [
        (cyact.gelu, cyact.gelu_tanh_derivative, (-3, 3)),  # Off by under 1e-3.
        (cyact.relu6, cyact.relu_derivative, (6, 31)),
        (cyact.leaky_relu, cyact.relu_derivative, (-31, 0)),
        (np.sin, lambda x: np.cos(x) + (abs(x - 2) < 0.02), (1.98, 2.02)),
        (np.sin, lambda x: np.where(x < -20, np.nan, np.cos(x)), (-31, -20)),
        (lambda x: 1e-9 * np.tanh(x), lambda x: 2e-9 * cyact.tanh_derivative(x), (-0.1, 0.1)),
    ],
)
def test_a_wrong_derivative_raises_with_the_worst_x(forward, derivative, between):
    with pytest.raises(ValueError, match=r"derivative of mine is wrong.*Correct its") as caught:
        cyact.check_derivative(Activation("mine", forward, derivative))
    assert between[0] < float(re.search(r"x = (\S+),", str(caught.value))[1]) < between[1]


def test_a_derivative_of_the_output_is_recognised():
    with pytest.raises(ValueError, match="make it take x"):
        cyact.check_derivative(Activation("tanh", np.tanh, lambda y: 1 - y * y))


@pytest.mark.parametrize("tool", [cyact.check_derivative, cyact.compare])
def test_a_forward_that_returns_nothing_cannot_pass(tool):
    with pytest.raises(ValueError, match="check its forward function"):
        tool(Activation("forgot", lambda x: None, np.cos))


@pytest.fixture
def pyplot():
    pyplot = pytest.importorskip("matplotlib.pyplot")
    pyplot.switch_backend("agg")
    yield pyplot
    pyplot.close("all")


@pytest.mark.parametrize(
    ("activation", "value_jumps", "slope_jumps"),
    [
        ("relu", [], [0]),
        (get("relu", at_zero=0.5), [], [0]),
        (get("leaky_relu", alpha=0.99), [], [0]),
        ("hard_swish", [], [-3, 3]),
        ("hard_shrink", [-0.5, 0.5], [-0.5, 0.5]),
        ("elu", [], []),
        (get("swish", beta=200), [], []),
    ],
    ids=str,
)
def test_lines_break_at_jumps_and_nowhere_else(pyplot, activation, value_jumps, slope_jumps):
    f = get(activation)
    panels = zip(cyact.plot(f).axes, (f, f.derivative), (value_jumps, slope_jumps), strict=True)
    for ax, function, jumps in panels:
        x, y = ax.lines[0].get_data()
        gap = np.isnan(y)
        assert_allclose(x[gap], jumps, atol=1e-6)
        assert_allclose(y[~gap], function(x[~gap]))
        assert ax.get_xlabel() and ax.get_ylabel()


def test_plot_draws_into_given_axes_with_names_as_plain_text(pyplot):
    figure, ax = pyplot.subplots()
    name = r"_$\nonsense^$"
    assert cyact.plot("ReLU", Activation(name, np.sin, np.cos), ax=ax, span=(0, 2)) is figure
    figure.canvas.draw()  # As mathtext, the name would fail here.
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["relu", name]
    assert [line.get_linestyle() for line in ax.lines] == ["-", "--", "-", "--"]
    assert ax.lines[0].get_xdata()[[0, -1]].tolist() == [0, 2]


def test_plot_needs_no_derivative(pyplot):
    figure = cyact.plot([np.sin, Activation("cube", lambda x: x**3), cyact.relu])
    assert [text.get_text() for text in figure.legends[0].get_texts()] == ["sin", "cube", "relu"]
    values, slopes = figure.axes
    assert [line.get_color() for line in slopes.lines] == [values.lines[2].get_color()]
    (only,) = cyact.plot(np.sin).axes
    x, y = only.lines[0].get_data()
    assert_allclose(y, np.sin(x))


def test_relu_shows_through_elu_in_the_default_plot(pyplot):
    from matplotlib.colors import to_rgba

    figure = cyact.plot()
    figure.canvas.draw()
    image = np.asarray(figure.canvas.buffer_rgba())[::-1] / 255
    x = np.linspace(0.5, 3, 200)
    for ax, y in zip(figure.axes, (x, np.ones_like(x)), strict=True):
        columns, rows = ax.transData.transform(np.c_[x, y]).astype(int).T
        for line in ax.lines[2:4]:
            its_own = abs(image[rows, columns] - to_rgba(line.get_color())).max(axis=1) < 0.2
            assert its_own.mean() > 0.25


def test_a_bad_plot_leaves_no_figure(pyplot):
    with pytest.raises(ValueError, match="Did you mean 'relu'"):
        cyact.plot("tanh", "rellu")
    with pytest.raises(ValueError, match="span must be"):
        cyact.plot("tanh", span=(1, -1))
    with pytest.raises(TypeError, match="ax must be"):
        cyact.plot("tanh", ax="left")
    with pytest.raises(TypeError, match="tanh takes one number"):
        cyact.plot(math.tanh)
    assert not pyplot.get_fignums()


def test_plot_without_matplotlib_says_how_to_get_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(ImportError, match="pip install matplotlib"):
        cyact.plot("relu")
