"""Makes `f`, `f_derivative` and `f_backward` from each activation's formulas and table row."""

import inspect
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from .._spec import ACTIVATIONS, ALIASES, FROM_OUTPUT, Parameter
from . import formulas
from ._arrays import Array, narrow, parameter, quietly, result_dtype, times, widen

Function = Callable[..., Array]


def evaluate(formula: Function, x: Array, *parameters: Array) -> Array:
    """The formula at x, and NaN where x is."""
    return np.where(np.isnan(x), np.nan, formula(x, *parameters))


def _function(
    name: str,
    formula_name: str,
    inputs: tuple[str, ...],
    parameters: tuple[Parameter, ...],
    flat: bool = False,
) -> Function:
    """The formula of the first input, times the second if there is one."""
    formula = getattr(formulas, formula_name)
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    signature = inspect.Signature(
        [inspect.Parameter(argument, kind) for argument in inputs]
        + [inspect.Parameter(p.name, kind, default=p.default) for p in parameters]
    )

    @quietly
    def function(*args: Any, **kwargs: Any) -> Array:
        bound = signature.bind(*args, **kwargs)
        bound.apply_defaults()
        arrays, scalars = bound.args[: len(inputs)], bound.args[len(inputs) :]
        result = evaluate(formula, widen(arrays[0]), *(parameter(s, *arrays) for s in scalars))
        for grad in arrays[1:]:
            result = times(result, widen(grad)) if flat else result * widen(grad)
        return narrow(result, result_dtype(*arrays))

    function.__name__ = function.__qualname__ = name
    function.__module__ = "cyact.reference"
    function.__doc__ = f"`cyact.{name}` in plain NumPy."
    function.__signature__ = signature  # type: ignore[attr-defined]
    return function


def _functions() -> Iterator[Function]:
    rows = {row.name: row for row in ACTIVATIONS}
    for name in [*rows, *ALIASES]:
        row = rows[ALIASES.get(name, name)]
        slope = f"{row.name}_slope"
        yield _function(name, row.name, ("x",), row.parameters)
        yield _function(f"{name}_derivative", slope, ("x",), row.slope_parameters)
        yield _function(f"{name}_backward", slope, ("x", "grad"), row.slope_parameters, row.flat)
    for name, parameters in FROM_OUTPUT.items():
        slope = f"{name}_slope_from_output"
        yield _function(f"{name}_backward_from_output", slope, ("y", "grad"), parameters)


FUNCTIONS = {function.__name__: function for function in _functions()}
