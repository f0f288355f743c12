"""Other libraries' arrays. Each library has a module here, imported when its arrays first come.

A module has a handler for each kind of operation that it knows. That takes off the library's
wrapping and calls the public function again, which comes back here if there is another layer, such
as Dask inside xarray.
"""

from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np

from ._call import Call, Handlers, library_of

_OUTERMOST_FIRST = {
    "xarray": "xarray_objects",
    "pandas": "pandas_objects",
    "dask": "dask_arrays",
    "numpy.ma": "masked_arrays",
}
_RELATIONS = {"lead", "mutual", "broadcast", "channels", "along_axis"}
_LOSS_RELATIONS = {"lead", "broadcast", "along_axis", "same", "labels", "samples", "matrix"}


@cache
def _handlers(library: str) -> Handlers:
    return import_module(f"{__name__}.{_OUTERMOST_FIRST[library]}").HANDLERS


def _hides_an_array(value: Any) -> bool:
    """Such as a netCDF variable, which reads a masked array from its file at every request."""
    return not isinstance(value, (np.ndarray, np.generic)) and hasattr(value, "__array__")


def _unknown_to(library: str, pending: Call) -> str | None:
    """What the operation declares that this library's glue would have to guess at."""
    if pending.operation.kind not in _handlers(library):
        return f"an operation of kind {pending.operation.kind!r}"
    for key in pending.inputs:
        relation = pending.operands[key].relation
        if relation not in (_LOSS_RELATIONS if pending.is_loss else _RELATIONS):
            return f"{key}, an operand of relation {relation!r}"
    return None


def call(function: Callable[..., Any], arguments: dict[str, Any]) -> Any:
    """`function(**arguments)`, for a public function and arrays of which some are not plain."""
    pending = Call(function, arguments)
    outs = pending.out if isinstance(pending.out, (tuple, list)) else [pending.out]
    present = set(map(library_of, outs))
    for key, array in pending.inputs.items():
        if not (library := library_of(array)) and _hides_an_array(array):
            pending = pending.changed(**{key: np.asanyarray(array)})
            library = library_of(pending.inputs[key])
        present.add(library)
    if {"xarray", "pandas"} <= present:
        raise TypeError(
            f"{pending.name} got both pandas and xarray objects, whose labels cannot be compared. "
            "Convert one with .to_xarray() or .to_pandas()"
        )
    library = next(filter(present.__contains__, _OUTERMOST_FIRST), None)
    if library is None:
        raise TypeError(f"{pending.name} takes plain numbers for its parameters, not arrays")
    if pending.out is not None and pending.gradients_for:
        raise TypeError(
            f"{pending.name} takes out only with plain NumPy arrays, not those of {library}, since "
            "it has several results. Leave out unset"
        )
    if pending.is_loss and "dask" in present:  # Computing a Dask frame reveals labels to compare.
        library = "dask"
    if unknown := _unknown_to(library, pending):
        raise TypeError(
            f"{pending.name} cannot take the arrays of {library}, since cyact has no rule there "
            f"for {unknown}. Pass NumPy arrays"
        )
    return _handlers(library)[pending.operation.kind](pending)
