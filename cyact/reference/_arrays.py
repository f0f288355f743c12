"""What the reference functions share: the way into float64 and back, and 0·inf = 0."""

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.typing import ArrayLike, DTypeLike, NDArray

Array = NDArray[Any]
Axes = int | tuple[int, ...] | None

# A decorator. The formulas let overflow and inf − inf happen, then select around them.
quietly = np.errstate(all="ignore")


def result_dtype(*inputs: ArrayLike) -> np.dtype:
    """The widest float type among the inputs. Integers count as float64, Python numbers not."""
    dtypes = {np.asarray(x).dtype for x in inputs if type(x) not in (bool, int, float)}
    names = {dtype.name if "float" in dtype.name else "float64" for dtype in dtypes}
    if not names or "float64" in names:
        return np.dtype(np.float64)
    return np.dtype(names.pop() if len(names) == 1 else np.float32)


def working_dtype(*inputs: ArrayLike) -> np.dtype:
    """The precision of parameters and of losses: the result's, but at least float32."""
    return np.promote_types(result_dtype(*inputs), np.float32)


def widen(x: ArrayLike) -> Array:
    """A float64 copy of x."""
    return np.array(x, dtype=np.float64)


def parameter(value: ArrayLike, *inputs: ArrayLike) -> Array:
    """The value as a computation on these inputs sees it."""
    return widen(np.asarray(value).astype(working_dtype(*inputs)))


def narrow(x: ArrayLike, dtype: DTypeLike) -> Array:
    """x rounded to the dtype, and a scalar if it has no axes."""
    return np.asarray(x).astype(dtype)[()]


def _other_axes(ndim: int, axis: Axes) -> tuple[int, ...]:
    own = range(ndim) if axis is None or not ndim else normalize_axis_tuple(axis, ndim)
    return tuple(k for k in range(ndim) if k not in own)


def along(values: Array, shape: tuple[int, ...], axis: Axes) -> Array:
    """Values with the shape of a row along `axis`, ready to broadcast."""
    return np.expand_dims(values, _other_axes(len(shape), axis))


def sum_across(terms: Array, axis: Axes) -> Array:
    """The sum of the rows that lie along `axis`."""
    return np.sum(terms, _other_axes(np.ndim(terms), axis))


def times(factor: ArrayLike, x: ArrayLike) -> Array:
    """factor·x, where a factor of 0 gives 0 against inf and NaN too."""
    return np.where(np.equal(factor, 0), 0.0, np.multiply(factor, x))
