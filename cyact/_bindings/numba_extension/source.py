"""Reads the math from the .pxd files that the kernels are compiled from.

What an activation reaches without a table keeps to a subset of Cython that a few substitutions turn
into Python's syntax:

- `cdef inline T f(T a, ...) noexcept nogil:`, where T is real, mask, double or bint;
- `cdef T a, b`, `cdef T a = ...`, `=`, `if`, `elif`, `else` and `return`;
- `+ - * /` and `a if c else b` between values of one type, unary minus, single comparisons, `&`,
  `|`, `and`, `or`, casts, calls by position, and `real is real32`;
- `from cyact._math... cimport` without `as`, and the names that primitives.py knows.
"""

import ast
import re
from functools import cache
from importlib.resources import files
from typing import NamedTuple

_FUNCTION = re.compile(
    r"^cdef inline (\w+) (\w+)\(([^)]*)\) noexcept nogil:\n((?:(?: .*)?\n)+)", re.MULTILINE
)
_CIMPORT = re.compile(r"^from (cyact\._math\S+) cimport (\([^)]*\)|.*)", re.MULTILINE)


class TranslationError(Exception):
    """The math has left the subset of Cython that can be translated."""


class Definition(NamedTuple):
    """An inline function. Types are given by their names in Cython."""

    module: str
    name: str
    returns: str
    parameters: dict[str, str]
    variables: dict[str, str]
    body: list[ast.stmt]


@cache
def _text(module: str) -> str:
    path = files("cyact").joinpath(module.removeprefix("cyact.").replace(".", "/") + ".pxd")
    return re.sub(r" *#.*", "", path.read_text("utf-8"))


@cache
def _origins(module: str) -> dict[str, str]:
    """The module that defines each function which this one can call."""
    origins: dict[str, str] = {}
    for origin, names in _CIMPORT.findall(_text(module)):
        origins |= (
            _origins(origin) if names == "*" else dict.fromkeys(re.findall(r"\w+", names), origin)
        )
    return origins | {match[2]: module for match in _FUNCTION.finditer(_text(module))}


@cache
def find(module: str, name: str) -> Definition:
    """The function that `name` means in a module."""
    origin = _origins(module).get(name, module)
    for match in _FUNCTION.finditer(_text(origin)):
        if match[2] == name:
            return parse(origin, *match.groups())
    raise TranslationError(f"{module} neither defines nor cimports an inline function {name}")


def parse(module: str, returns: str, name: str, parameters: str, body: str) -> Definition:
    """A function, from the parts of its text."""
    variables: dict[str, str] = {}

    def declare(match: re.Match[str]) -> str:
        kind, names, assigns = match.groups()
        variables.update(dict.fromkeys(names.split(", "), kind))
        return f"{names} =" if assigns else "pass"

    declared = [parameter.split() for parameter in parameters.split(",") if parameter.strip()]
    if "**" in body or any(len(words) != 2 for words in declared):
        raise TranslationError(f"{module}.{name} has a power, or a parameter that is not plain")
    body = re.sub(r"\bcdef (\w+) (\w+(?:, \w+)*)( =)?", declare, body)
    body = re.sub(r"<(\w+)>", r"\1 ** ", body)  # A power binds its right side as a cast does.
    body = re.sub(r"\b(0x[0-9A-Fa-f]+)U(LL)?\b", r"\1", body)
    try:
        [function] = ast.parse(f"def {name}():\n{body}").body
    except SyntaxError as error:
        raise TranslationError(f"{module}.{name}: cannot translate {error.text!r}") from None
    assert isinstance(function, ast.FunctionDef)
    types = {parameter: kind for kind, parameter in declared}
    return Definition(module, name, returns, types, variables, function.body)
