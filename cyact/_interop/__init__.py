"""Other libraries' arrays. Each library has a module here, imported when its arrays first come.

A module takes off its own wrapping and calls the public function again, which comes back here if
there is another layer, such as Dask inside xarray.
"""

from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any

from ._call import Call, library_of

_OUTERMOST_FIRST = {
    "xarray": "xarray_objects",
    "pandas": "pandas_objects",
    "dask": "dask_arrays",
    "numpy.ma": "masked_arrays",
}


@cache
def _handler(library: str) -> Callable[[Call], Any]:
    return import_module(f"{__name__}.{_OUTERMOST_FIRST[library]}").handle


def call(function: Callable[..., Any], arguments: dict[str, Any]) -> Any:
    """`function(**arguments)`, for a public function and arrays of which some are not plain."""
    pending = Call(function, arguments)
    present = {library_of(array) for array in (*pending.inputs.values(), pending.out)}
    if {"xarray", "pandas"} <= present:
        raise TypeError(
            f"{pending.name} got both pandas and xarray objects, whose labels cannot be compared. "
            "Convert one with .to_xarray() or .to_pandas()"
        )
    if pending.is_loss and "dask" in present:  # Computing a Dask frame reveals labels to compare.
        return _handler("dask")(pending)
    for library in _OUTERMOST_FIRST:
        if library in present:
            return _handler(library)(pending)
    raise TypeError(f"{pending.name} takes plain numbers for its parameters, not arrays")
