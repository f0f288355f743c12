"""What every public function shares."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, TypeAlias, TypeVar

from cyact._calls.arguments import ForeignArray, checked_array

__all__ = [
    "Array",
    "Axis",
    "ForeignArray",
    "Gate",
    "Reduction",
    "checked_array",
    "public",
    "unwrapped",
]

# Anything array-like comes in. What comes out follows it: an array, a scalar, a DataFrame...
Array: TypeAlias = Any
Axis: TypeAlias = int | Sequence[int] | None
Gate: TypeAlias = Literal["first", "second"]
Reduction: TypeAlias = Literal["mean", "sum", "none"]

Named = TypeVar("Named", bound=Callable[..., Any])

PUBLIC: dict[str, Callable[..., Any]] = {}

# It takes a function and its arguments. The package sets it, since it lies in a higher layer.
call_with_foreign_arrays: Callable[[Callable[..., Any], dict[str, Any]], Any]


def public(item: Named) -> Named:
    """Record a function or class of `cyact`, and have pickles find it there and not here."""
    item.__module__ = "cyact"
    PUBLIC[item.__name__] = item
    return item


def unwrapped(function: Callable[..., Any], variables: dict[str, Any]) -> Any:
    """Repeat a call that met a ForeignArray. `variables` are the function's locals()."""
    code = function.__code__
    names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    arguments = {name: variables[name] for name in names}
    return call_with_foreign_arrays(function, arguments | variables.get("options", {}))  # noqa: F821
