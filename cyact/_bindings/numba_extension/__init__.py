"""cyact inside Numba's compiled functions. Numba calls `register` through its entry point.

Scalars get the math of cyact.scalar, translated so that it inlines. Arrays go to the kernels.
"""

import inspect
from collections.abc import Callable
from typing import Any, NoReturn

from llvmlite.binding import add_symbol
from numba.core.errors import TypingError
from numba.extending import overload

from cyact._bindings.from_numba import SYMBOLS, Function
from cyact._ops.common import PUBLIC
from cyact._spec import OPERATIONS, OperationSpec

from . import aliasing
from .intrinsics import symbol_of
from .overloads import Overload

# A function would otherwise inherit its caller's fastmath, which breaks the math.
_OPTIONS: Any = {"fastmath": False, "forceinline": True}
_functions: list[Function] = []  # Kept alive for the compiled code, which has their addresses.


def _offer(public: Callable[..., Any], operation: OperationSpec) -> None:
    offered = Overload(public, operation)
    _functions.append(Function(public, operation, operation.required, offered.extras))
    add_symbol(symbol_of(operation.name), id(_functions[-1]))

    @overload(public, jit_options=_OPTIONS, strict=False, target="cpu")
    def implement(*arguments: Any, **keywords: Any) -> Callable[..., Any]:
        try:
            given = inspect.signature(public).bind(*arguments, **keywords).arguments
        except TypeError as error:
            raise TypingError(f"cyact.{public.__name__}: {error}") from None
        return offered.implement(given)


def _refuse(public: Callable[..., Any]) -> None:
    @overload(public, target="cpu")
    def implement(*arguments: Any, **keywords: Any) -> NoReturn:
        raise TypingError(
            f"cyact.{public.__name__} cannot be compiled; only the activations, the softmax "
            "family, the norms and dropout can. Call it from Python, or in a numba.objmode block"
        )


def register() -> None:
    """Teach Numba the public functions. Code loaded from its cache needs the symbols too."""
    for symbol, address in SYMBOLS.items():
        add_symbol(symbol, address)
    for name, operation in OPERATIONS.items():
        if operation.in_numba:
            _offer(PUBLIC[name], operation)
        else:
            _refuse(PUBLIC[name])
    aliasing.register({PUBLIC[name] for name in OPERATIONS})
