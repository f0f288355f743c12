"""What every public function shares."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, TypeAlias

from cyact._calls.arguments import ForeignArray, checked_array

__all__ = ["Array", "Axis", "ForeignArray", "Reduction", "checked_array", "unwrapped"]

# Anything array-like comes in. What comes out follows it: an array, a scalar, a DataFrame...
Array: TypeAlias = Any
Axis: TypeAlias = int | Sequence[int] | None
Reduction: TypeAlias = Literal["mean", "sum", "none"]


def unwrapped(function: Callable[..., Any], variables: dict[str, Any]) -> Any:
    """Repeat a call that met a ForeignArray. `variables` are the function's locals()."""
    from cyact import _interop

    code = function.__code__
    names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    arguments = {name: variables[name] for name in names}
    return _interop.call(function, arguments | variables.get("options", {}))
