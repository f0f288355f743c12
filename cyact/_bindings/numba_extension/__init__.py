"""cyact inside Numba's compiled functions. Numba calls `register` through its entry point.

Scalars get the math of cyact.scalar, translated so that it inlines. Arrays go to the kernels.
"""

import inspect
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

from llvmlite.binding import add_symbol
from numba.core.errors import TypingError
from numba.extending import overload

import cyact
from cyact._bindings.from_numba import SYMBOLS, Function
from cyact._spec import ROW_EXPORTS, Parameter, all_forms

from . import aliasing
from .intrinsics import symbol_of
from .overloads import Overload

# A function would otherwise inherit its caller's fastmath, which breaks the math.
_OPTIONS: Any = {"fastmath": False, "forceinline": True}
_functions: list[Function] = []  # Kept alive for the compiled code, which has their addresses.


def _overloads() -> Iterator[Overload]:
    for form in all_forms():
        yield Overload(getattr(cyact, form.name), form.name, form.arrays, form.parameters)
    for export in ROW_EXPORTS:
        if "labels" not in export.inputs:
            reduces = export.outputs == ("totals",)
            parameters = () if reduces else (Parameter("temperature", 1.0, "positive"),)
            public = getattr(cyact, export.name)
            yield Overload(public, export.loops, export.inputs, parameters, True, reduces)


def _offer(offered: Overload) -> None:
    public, names = offered.public, tuple(each.name for each in offered.parameters)
    _functions.append(Function(public, offered.loops, names, offered.by_rows, offered.reduces))
    add_symbol(symbol_of(public.__name__), id(_functions[-1]))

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
            f"cyact.{public.__name__} cannot be compiled; only the activations and the softmax "
            "family can. Call it from Python, or in a numba.objmode block"
        )


def register() -> None:
    """Teach Numba the public functions. Code loaded from its cache needs the symbols too."""
    for symbol, address in SYMBOLS.items():
        add_symbol(symbol, address)
    offered = {each.public: each for each in _overloads()}
    aliasing.register(offered)
    for public in {getattr(cyact, name) for name in vars(cyact).keys() & cyact.__all__}:
        if public in offered:
            _offer(offered[public])
        elif inspect.isfunction(public):
            _refuse(public)
