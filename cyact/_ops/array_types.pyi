"""Arguments and results, as a type checker sees them. None of this exists at run time.

Other libraries' arrays are described by their methods. An import of a library that is absent or
untyped would be Any, which every argument matches.
"""

from collections.abc import Hashable, Sequence
from typing import Any, Protocol, TypeAlias, TypeVar, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

class _Pandas(Protocol):
    def isna(self) -> Any: ...

class _DataFrame(Protocol):
    def itertuples(self) -> Any: ...

class _DaskOrXarray(Protocol):
    def __dask_graph__(self) -> Any: ...

# What a result may be wrapped as.
Foreign: TypeAlias = _Pandas | _DataFrame | _DaskOrXarray | np.ma.MaskedArray[Any, Any]
# Those whose type does not name a dtype, so that a result has the very same one.
Kept = TypeVar("Kept", bound=_DataFrame | _DaskOrXarray)

Number: TypeAlias = float | np.floating[Any] | np.integer[Any]
Plain: TypeAlias = NDArray[Any] | Sequence[Any] | Number
Data: TypeAlias = ArrayLike | Foreign
NamedAxis: TypeAlias = Hashable | Sequence[Hashable]

# NumPy has no type for bfloat16, and a result's dtype depends on several arguments.
Floats: TypeAlias = NDArray[Any]

class Scalar(float, np.floating[Any]):  # type: ignore[misc]
    """A NumPy float of any precision. It may be used as a Python float."""

class OfOne(Protocol):
    """An element-wise function of x."""

    @overload
    def __call__(self, x: Kept, /) -> Kept: ...
    @overload
    def __call__(self, x: Foreign, /) -> Any: ...
    @overload
    def __call__(self, x: Number, /) -> Scalar: ...
    @overload
    def __call__(self, x: Data, /, *, out: Data | None = None) -> Floats: ...
