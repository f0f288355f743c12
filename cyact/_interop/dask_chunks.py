"""Steps on the chunks of Dask arrays, made of what its expression arrays also have."""

from collections.abc import Callable, Collection
from functools import partial
from typing import Any

import dask.array as da
import numpy as np


def is_masked(array: Any) -> bool:
    return isinstance(array, da.Array) and np.ma.isMA(array._meta)


def quietly(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    with np.errstate(all="ignore"):
        return function(*args, **kwargs)


def each(
    function: Callable[..., Any],
    *arrays: da.Array,
    dtype: Any = np.float64,
    masked: bool = False,
    **options: Any,
) -> da.Array:
    """The function on each set of matching chunks, with the arrays broadcast together."""
    axes = tuple(range(max(array.ndim for array in arrays)))
    indexed = [item for array in arrays for item in (array, axes[len(axes) - array.ndim :])]
    meta = empty_chunk(len(axes), dtype, masked)
    return da.blockwise(partial(quietly, function), axes, *indexed, meta=meta, **options)


def empty_chunk(ndim: int, dtype: Any, masked: bool) -> Any:
    return (np.ma if masked else np).empty((0,) * ndim, dtype)


def rounded(array: da.Array, dtype: Any) -> da.Array:
    """As `astype`, which warns of overflow."""
    if array.dtype == dtype:
        return array
    return each(partial(np.asanyarray, dtype=dtype), array, dtype=dtype, masked=is_masked(array))


def squeezed(array: da.Array, axes: Collection[int]) -> da.Array:
    return array[tuple(0 if axis in axes else slice(None) for axis in range(array.ndim))]
