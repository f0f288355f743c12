"""Graphs of activations and their derivatives."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from cyact._diagnostics.arguments import OneOrMore, listed
from cyact._diagnostics.shape import Floats, evaluate
from cyact._ops.registry import Activation, ActivationLike, Function, get, name_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_CLASSICS = ("sigmoid", "tanh", "relu", "elu", "swish")
# Ever sparser, for a line that runs on top of ever more others.
_DASHES = ("-", (0, (4, 4)), (0, (1, 3)), (0, (1, 6)))


def plot(
    *names: OneOrMore,
    ax: "Axes | Sequence[Axes] | None" = None,
    span: tuple[float, float] = (-5.0, 5.0),
) -> "Figure":
    """Draw activations and their derivatives for x in `span`, and return the figure.

    Values and derivatives get a panel each, in a new figure or in a pair of axes given as `ax`.
    If `ax` is one Axes they share it, and the derivatives are dashed. A line breaks where its
    function jumps. Any function of an array may stand for a name, and is drawn without a
    derivative. With no names, five common activations are drawn. Needs matplotlib.
    """
    activations = [_drawable(each) for each in listed(names or _CLASSICS)]
    if len(span) != 2 or not -np.inf < span[0] < span[1] < np.inf:
        raise ValueError(f"span must be two finite numbers, the lower first, not {span}")
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError(
            "cyact.plot needs matplotlib. Install it with `pip install matplotlib`, "
            "or install cyact with its `plot` extra."
        ) from error

    x = np.linspace(*span, 1000)
    curves = [
        [_curve(f, x) for f in (each.forward, each.derivative) if f is not None]
        for each in activations
    ]
    has_slopes = any(each.derivative is not None for each in activations)
    if ax is None:
        figure = pyplot.figure(figsize=(10 if has_slopes else 6, 4), layout="constrained")
        panels = list(figure.subplots(1, 1 + has_slopes, squeeze=False).flat)
    else:
        panels = list(np.asarray(ax, dtype=object).flat)
    if len(panels) not in (1, 2) or not all(isinstance(each, pyplot.Axes) for each in panels):
        raise TypeError(f"ax must be a matplotlib Axes or a pair of them, not {ax!r}")
    values, slopes = panels[0], panels[-1]
    shared = has_slopes and values is slopes

    lines = []
    for index, ((value, *slope), dashes) in enumerate(
        zip(curves, _dashes(activations, x), strict=True)
    ):
        # The default cycle has ten colours.
        color = pyplot.get_cmap("turbo", len(curves))(index) if len(curves) > 10 else None
        width = 1.3 + 2.4 * (1 - (index + 1) / len(curves))  # So that those underneath still show.
        lines += values.plot(*value, color=color, lw=width, ls="-" if shared else dashes)
        for points in slope:
            slopes.plot(
                *points, color=lines[-1].get_color(), lw=width, ls="--" if shared else dashes
            )
    slopes.set(xlabel="x", ylabel="derivative f′(x)")
    values.set(xlabel="x", ylabel="f(x), and f′(x) dashed" if shared else "value f(x)")
    for panel in panels:
        panel.grid(alpha=0.3)
    labels = [str(each) for each in activations]
    if ax is None:
        columns = 1 + (len(lines) - 1) // 16
        legend = values.figure.legend(lines, labels, loc="outside right upper", ncols=columns)
    else:
        legend = values.legend(lines, labels)
    for text in legend.get_texts():
        text.set_parse_math(False)  # A name may contain "$".
    return values.figure


def _drawable(item: ActivationLike) -> Activation:
    try:
        return get(item)
    except TypeError:
        if not callable(item):
            raise
    return Activation(name_of(item), item)


def _dashes(activations: list[Activation], x: Floats) -> list[Any]:
    """Return a line style for each: broken, if it would hide an earlier one, as ELU does ReLU."""
    values = [evaluate(each.forward, x) for each in activations]
    covered = [
        sum(np.isclose(y, earlier, atol=0.02).mean() > 0.3 for earlier in values[:index])
        for index, y in enumerate(values)
    ]
    return [_DASHES[min(count, len(_DASHES) - 1)] for count in covered]


def _curve(function: Function, x: Floats) -> tuple[Floats, Floats]:
    """Return points on the graph, with a NaN at each jump so that no line is drawn across it."""
    y = evaluate(function, x)
    # Halve every step, keeping the half that changes more. Only a jump's change does not shrink.
    left, right = x[:-1], x[1:]
    with np.errstate(invalid="ignore"):
        for _ in range(30):
            points = np.array([left, (left + right) / 2, right])
            first, second = np.abs(np.diff(evaluate(function, points), axis=0))
            left, right = np.where(first > second, points[:2], points[1:])
        height = np.abs(y).max(where=np.isfinite(y), initial=0)
        jumps = np.flatnonzero(np.maximum(first, second) > 1e-5 * height) + 1
    return np.insert(x, jumps, left[jumps - 1]), np.insert(y, jumps, np.nan)
